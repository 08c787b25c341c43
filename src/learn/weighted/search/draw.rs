//! Draws a concept of a sample with the coupled chain.
//!
//! The chain runs on the 64 examples of one word and on the attributes of one of them, the seed.
//! So every extent holds the seed, and a step costs a few instructions.

use super::{Criterion, Literal, Sample};
use crate::fca::chain::{Coupling, Step, couple};
use crate::runtime::random::{self, Generator};
use crate::runtime::{Control, Result};

/// The part of a sample that one draw is made in.
#[derive(Clone, Copy)]
pub struct Scope {
    pub seed: usize,
    /// Of the seed's word.
    pub objects: u64,
    /// A bit for each probe, modulo 64.
    pub probes: u64,
}

#[derive(Default)]
pub struct SeededChain {
    /// The seed's attributes, and the examples that have each.
    literals: Vec<Literal>,
    columns: Vec<u64>,
    objects: u64,
    /// Of the lower and the upper concept.
    extents: [u64; 2],
}

impl SeededChain {
    /// Draws an intent, and returns the number of steps.
    #[inline(always)]
    pub fn draw(
        &mut self,
        Criterion { sample, tuning, .. }: &Criterion,
        scope: Scope,
        intent: &mut Vec<Literal>,
        rng: &mut Generator,
        control: &Control,
    ) -> Result<u64> {
        self.restrict(sample, scope);
        let attributes = self.columns.len();
        let next_step = || match random::below(rng, 64 * tuning.steps_per_object) {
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
    fn restrict(&mut self, sample: &Sample, Scope { seed, objects, probes }: Scope) {
        self.objects = objects;
        self.literals.resize(sample.candidates.len(), Literal::default());
        self.columns.resize(sample.candidates.len(), 0);
        let (mut kept, literals) = (0, &mut self.literals[..]);
        let columns = &mut self.columns[..literals.len()];
        for (index, (candidate, word)) in
            sample.candidates.iter().zip(sample.word_of_each(seed / 64)).enumerate()
        {
            let is_opposite = word >> (seed % 64) & 1 == 0;
            literals[kept] = Literal::new(index, is_opposite);
            columns[kept] = word ^ u64::from(is_opposite).wrapping_neg();
            let is_visible = probes >> (candidate.probe % 64) & 1 == 1;
            kept += usize::from(is_visible & (!is_opposite | candidate.opposite.is_some()));
        }
        self.literals.truncate(kept);
        self.columns.truncate(kept);
    }

    #[inline(always)]
    fn closure(&self, objects: u64) -> u64 {
        let if_shared = |&column: &u64| if objects & !column == 0 { column } else { u64::MAX };
        self.columns.iter().map(if_shared).fold(self.objects, |extent, column| extent & column)
    }
}

impl Coupling for SeededChain {
    #[inline(always)]
    fn restart(&mut self) {
        self.extents = [self.closure(0), self.objects];
    }

    #[inline(always)]
    fn apply(&mut self, step: Step) {
        let [lower, upper] = self.extents;
        self.extents = match step {
            Step::Object(g) if self.objects >> g & 1 == 0 => return,
            Step::Object(g) => [self.closure(lower | 1 << g), self.closure(upper | 1 << g)],
            Step::Attribute(m) => [lower & self.columns[m], upper & self.columns[m]],
        };
    }

    #[inline(always)]
    fn has_met(&self) -> bool {
        self.extents[0] == self.extents[1]
    }
}
