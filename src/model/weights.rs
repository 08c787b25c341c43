//! Adds up the weights of the hypotheses that fired, exactly and without branching on them.

use crate::fca::bits;
use crate::runtime::simd::{self, Aligned};

/// Training rounds weights to this many units, so they fit 32-bit lanes.
pub const UNITS_PER_STEP: i64 = 100_000;

/// The weights of one class's slots, which take whole words.
pub(super) struct ClassWeights {
    prior: i64,
    first_word: usize,
    steps: Aligned<i32>,
    /// The slots whose weights were edited to something finer or larger, with their units.
    exceptions: Vec<(usize, i64)>,
}

impl ClassWeights {
    /// `prior` and `weights` are in units. `first_slot` starts a word.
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
        Self { prior, first_word: first_slot / 64, steps, exceptions }
    }

    /// The class's score in units for each of `ROWS` rows. `fired` has a bit for each slot of every
    /// class. Each row's bits start `stride` words after those of the row before.
    #[inline(always)]
    pub fn scores<const ROWS: usize>(&self, fired: &[u64], stride: usize) -> [i64; ROWS] {
        let mut own = [fired; ROWS];
        for (row, own) in own.iter_mut().enumerate() {
            *own = &fired[row * stride + self.first_word..];
        }
        let mut scores = [self.prior; ROWS];
        for (score, steps) in scores.iter_mut().zip(simd::sum_where(self.steps.as_chunks().0, own))
        {
            *score += UNITS_PER_STEP * i64::from(steps);
        }
        for &(slot, units) in &self.exceptions {
            for (row, score) in scores.iter_mut().enumerate() {
                *score += units * i64::from(bits::contains(&fired[row * stride..], slot));
            }
        }
        scores
    }
}
