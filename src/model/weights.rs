//! Adds up the weights of the hypotheses that fired, exactly and without branching on them.

use std::ops::Range;

use crate::fca::bits;
use crate::runtime::simd::{self, Aligned};

/// Training rounds weights to this many units, so they fit 32-bit lanes.
pub const UNITS_PER_STEP: i64 = 100_000;

/// The weights of one class's slots, which take whole words.
pub(super) struct ClassWeights {
    prior: i64,
    words: Range<usize>,
    steps: Aligned<i32>,
    /// The slots whose weights were edited to something finer or larger, with their units.
    exceptions: Vec<(usize, i64)>,
}

impl ClassWeights {
    /// All in units. `first_slot` starts a word.
    pub fn new(prior: i64, first_slot: usize, weights: &[i64]) -> Self {
        let most_steps = i64::from(i32::MAX) / weights.len().max(1) as i64;
        let mut steps = simd::aligned(weights.len().next_multiple_of(64));
        let mut exceptions = Vec::new();
        for (index, &units) in weights.iter().enumerate() {
            if units % UNITS_PER_STEP == 0 && (units / UNITS_PER_STEP).abs() <= most_steps {
                steps[index] = (units / UNITS_PER_STEP) as i32;
            } else {
                exceptions.push((first_slot + index, units));
            }
        }
        Self { prior, words: first_slot / 64..(first_slot + steps.len()) / 64, steps, exceptions }
    }

    /// The class's score in units, given the slots of all classes that fired.
    #[inline(always)]
    pub fn score(&self, fired: &[u64]) -> i64 {
        let mut lanes = [0i32; 32];
        for (&word, steps) in fired[self.words.clone()].iter().zip(self.steps.as_chunks::<64>().0) {
            let (low, high) = (word as u32, (word >> 32) as u32);
            for lane in 0..32 {
                let mask = |half: u32| -i32::from(half & (1 << lane) != 0);
                lanes[lane] += (steps[lane] & mask(low)) + (steps[32 + lane] & mask(high));
            }
        }
        let exceptions = self.exceptions.iter().filter(|&&(slot, _)| bits::contains(fired, slot));
        self.prior
            + UNITS_PER_STEP * i64::from(lanes.iter().sum::<i32>())
            + exceptions.map(|it| it.1).sum::<i64>()
    }
}
