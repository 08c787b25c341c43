//! The chain on few attributes, where an intent fits in registers and closures are remembered.

use super::premise::Premise;
use super::{Step, Steps};
use crate::fca::{BitSet, Context, bits};
use crate::runtime::random::spread;
use crate::runtime::{Control, Result};

const MAX_CLOSURES: usize = 1 << 14;

#[derive(Clone)]
pub(super) struct NarrowPair<'a, const WORDS: usize> {
    rows: &'a [[u64; WORDS]],
    bottom: [u64; WORDS],
    top: [u64; WORDS],
    /// A cache of sets with their closures. A new set replaces the one in its hash slot.
    closures: Vec<[[u64; WORDS]; 2]>,
    misses: usize,
    premise: Premise<'a>,
}

impl<'a, const WORDS: usize> NarrowPair<'a, WORDS> {
    pub const BYTES: usize = 20 * WORDS * MAX_CLOSURES;

    pub fn new(context: &'a Context, top: &BitSet) -> Self {
        Self {
            rows: context.rows().as_arrays(),
            bottom: bits::padded(&BitSet::full(context.attributes())),
            top: bits::padded(top),
            closures: vec![[[0; WORDS]; 2]; 16],
            misses: 0,
            premise: Premise::new(context),
        }
    }

    /// Runs the chain until its concepts meet, and writes their intent.
    #[inline(never)]
    pub fn couple(
        &mut self,
        steps: &mut Steps,
        intent: &mut [u64],
        control: &Control,
    ) -> Result<()> {
        let (mut pair, mut own_steps) = ([self.bottom, self.top], steps.clone());
        while !are_equal(pair[0], pair[1]) {
            match own_steps.next() {
                Step::Object(object) => {
                    for intent in &mut pair {
                        bits::intersect(intent, &self.rows[object]);
                    }
                }
                Step::Attribute(attribute) => {
                    control.check()?;
                    pair = [self.close(pair[0], attribute), self.close(pair[1], attribute)];
                }
            }
        }
        *steps = own_steps;
        intent[..WORDS].copy_from_slice(&{ pair[0] });
        Ok(())
    }

    /// The closure of an intent and one more attribute.
    #[inline(always)]
    fn close(&mut self, mut set: [u64; WORDS], attribute: usize) -> [u64; WORDS] {
        for (index, word) in set.iter_mut().enumerate() {
            *word |= u64::from(attribute / 64 == index) << (attribute % 64);
        }
        let [known, closure] = self.closures[self.slot(set)];
        if are_equal(known, set) { closure } else { self.derive(set) }
    }

    #[inline(always)]
    fn slot(&self, set: [u64; WORDS]) -> usize {
        let hash = set.iter().fold(0_u64, |hash, word| spread(hash.rotate_left(32) ^ word));
        (hash >> (64 - self.closures.len().trailing_zeros())) as usize
    }

    #[cold]
    fn derive(&mut self, set: [u64; WORDS]) -> [u64; WORDS] {
        self.misses += 1;
        if self.misses > self.closures.len() && self.closures.len() < MAX_CLOSURES {
            self.closures = vec![[[0; WORDS]; 2]; 4 * self.closures.len()];
        }
        self.premise.rewrite(false).copy_from_slice(&set);
        self.premise.close_within(&self.bottom);
        let (slot, closure) = (self.slot(set), bits::padded(self.premise.attributes()));
        self.closures[slot] = [set, closure];
        closure
    }
}

/// Unlike `==`, this leaves the sets in registers.
#[inline(always)]
fn are_equal<const WORDS: usize>(a: [u64; WORDS], b: [u64; WORDS]) -> bool {
    (0..WORDS).all(|word| a[word] == b[word])
}
