//! Draws a concept of a sample with the coupled chain.
//!
//! The chain runs on the 64 examples of one word and on the attributes of one of them, the seed.
//! So every extent holds the seed, and a step costs a few instructions.

use super::sample::Sample;
use crate::fca::chain::{Coupling, Step, couple};
use crate::fca::random::{self, Generator};
use crate::fca::{Control, Result};

/// One step in this many adds an object. With more, nearly every draw is the top concept.
const STEPS_PER_OBJECT: usize = 10;

/// A candidate of the sample, or its opposite.
#[derive(Clone, Copy, Default)]
pub struct Literal {
    pub candidate: u32,
    pub is_opposite: bool,
}

#[derive(Default)]
pub struct SeededChain {
    /// The seed's attributes, and the examples that have each.
    literals: Vec<Literal>,
    columns: Vec<u64>,
    /// Of the lower and the upper concept.
    extents: [u64; 2],
}

impl SeededChain {
    /// Draws an intent of the object `seed`, and returns the number of steps.
    #[inline(always)]
    pub fn draw(
        &mut self,
        sample: &Sample,
        seed: usize,
        intent: &mut Vec<Literal>,
        rng: &mut Generator,
        control: &Control,
    ) -> Result<u64> {
        self.restrict(sample, seed);
        let attributes = self.columns.len();
        let next_step = || match random::below(rng, 64 * STEPS_PER_OBJECT) {
            object @ 0..64 => Step::Object(object),
            _ => Step::Attribute(random::below(rng, attributes)),
        };
        let steps = couple(self, next_step, control)?;
        intent.resize(attributes, Literal::default());
        let mut shared = 0;
        for (&literal, column) in self.literals.iter().zip(&self.columns) {
            intent[shared] = literal;
            shared += usize::from(self.extents[0] & !column == 0);
        }
        intent.truncate(shared);
        Ok(steps)
    }

    #[inline(always)]
    fn restrict(&mut self, sample: &Sample, seed: usize) {
        self.literals.resize(sample.candidates.len(), Literal::default());
        self.columns.resize(sample.candidates.len(), 0);
        let mut kept = 0;
        for (index, candidate) in sample.candidates.iter().enumerate() {
            let word = sample.column(index)[seed / 64];
            let is_opposite = word >> (seed % 64) & 1 == 0;
            self.literals[kept] = Literal { candidate: index as u32, is_opposite };
            self.columns[kept] = word ^ u64::from(is_opposite).wrapping_neg();
            kept += usize::from(!is_opposite | candidate.opposite.is_some());
        }
        self.literals.truncate(kept);
        self.columns.truncate(kept);
    }

    #[inline(always)]
    fn closure(&self, objects: u64) -> u64 {
        let if_shared = |&column: &u64| if objects & !column == 0 { column } else { u64::MAX };
        self.columns.iter().map(if_shared).fold(u64::MAX, |extent, column| extent & column)
    }
}

impl Coupling for SeededChain {
    #[inline(always)]
    fn restart(&mut self) {
        self.extents = [self.closure(0), u64::MAX];
    }

    #[inline(always)]
    fn apply(&mut self, step: Step) {
        let [lower, upper] = self.extents;
        self.extents = match step {
            Step::Object(g) => [self.closure(lower | 1 << g), self.closure(upper | 1 << g)],
            Step::Attribute(m) => [lower & self.columns[m], upper & self.columns[m]],
        };
    }

    #[inline(always)]
    fn has_met(&self) -> bool {
        self.extents[0] == self.extents[1]
    }
}
