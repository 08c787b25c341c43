//! Draws a concept of a sample with the coupled chain.
//!
//! The chain runs on the 64 examples of one word and on the attributes of one of them, the seed.
//! So every extent holds the seed, and a step costs a few instructions.

use rand::Rng;

use super::{Literal, Sample, Tuning};
use crate::fca::chain::{Coupling, Step, couple};
use crate::runtime::random::{self, Generator};
use crate::runtime::{Control, Result};
use crate::scale::Test;

#[derive(Default)]
pub struct SeededChain {
    /// Attributes of the seed, and the examples that have each.
    literals: Vec<Literal>,
    columns: Vec<u64>,
    objects: u64,
    /// Of the lower and the upper concept.
    extents: [u64; 2],
}

impl SeededChain {
    pub fn attributes(&self) -> &[Literal] {
        &self.literals
    }

    /// Leaves the chain without attributes.
    pub fn forget(&mut self) {
        self.literals.clear();
        self.columns.clear();
    }

    /// Turns to the `objects` of one word of the sample, and to a random seed among them. It takes
    /// one attribute of each probe. With all of them, any two examples would share bounds on every
    /// feature, and hardly any other row would lie within those.
    #[inline(always)]
    pub fn restrict(&mut self, sample: &Sample, word: usize, objects: u64, rng: &mut Generator) {
        let seed = 64 * word + random_one(objects, rng) as usize;
        self.objects = objects;
        self.forget();
        for candidates in sample.by_probe() {
            let first = candidates.start + random::below(rng, candidates.len());
            let mut chosen = None;
            for candidate in (first..candidates.end).chain(candidates.start..first) {
                let Some(literal) = sample.literal_of(candidate, seed) else { continue };
                chosen = Some(literal);
                // The seed's own label says more than any other that it is distinct from.
                if !matches!(sample.attribute(literal).test, Test::Distinct(_)) {
                    break;
                }
            }
            if let Some(literal) = chosen {
                self.literals.push(literal);
                self.columns.push(sample.column(literal.candidate())[word] ^ literal.flip());
            }
        }
    }

    /// Draws a concept, and returns the number of steps.
    #[inline(always)]
    pub fn draw(&mut self, tuning: &Tuning, rng: &mut Generator, control: &Control) -> Result<u64> {
        let attributes = self.columns.len();
        let next_step = || match random::below(rng, 64 * tuning.steps_per_object) {
            object @ 0..64 => Step::Object(object),
            _ => Step::Attribute(random::below(rng, attributes)),
        };
        couple(self, next_step, control)
    }

    /// Steps to the concept of one more example, and tells whether that brought no other with it.
    /// As long as it does not, the intent may still be longer than what the examples are about.
    #[inline(always)]
    pub fn climb(&mut self, rng: &mut Generator) -> bool {
        let others = self.objects & !self.extents[0];
        let named = self.extents[0] | 1 << random_one(others, rng) & others;
        self.extents = [self.closure(named); 2];
        others != 0 && self.extents[0] == named
    }

    /// Writes the intent of the drawn concept.
    #[inline(always)]
    pub fn intent(&self, intent: &mut Vec<Literal>) {
        intent.resize(self.literals.len(), Literal::default());
        let mut kept = 0;
        for (&literal, column) in self.literals.iter().zip(&self.columns) {
            intent[kept] = literal;
            kept += usize::from(self.extents[0] & !column == 0);
        }
        intent.truncate(kept);
    }

    #[inline(always)]
    fn closure(&self, objects: u64) -> u64 {
        let mut extent = self.objects;
        for &column in &self.columns {
            extent &= if objects & !column == 0 { column } else { u64::MAX };
        }
        extent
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

/// The place of the first one from a random place on.
#[inline(always)]
fn random_one(word: u64, rng: &mut Generator) -> u32 {
    let turn = rng.next_u32() % 64;
    (word.rotate_right(turn).trailing_zeros() + turn) % 64
}
