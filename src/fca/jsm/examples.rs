//! One class against the rest, prepared for searching.

use super::{Limits, Test};
use crate::fca::clarified::{Clarified, Distinct};
use crate::fca::selection::{self, Selection, Word};
use crate::fca::walk::Visit;
use crate::fca::{BitSet, bits};
use crate::runtime::{Control, Result};

pub struct Examples {
    pub positives: Clarified,
    pub negatives: Clarified,
    pub limits: Limits,
}

impl Examples {
    pub fn new<'a>(
        positives: impl Iterator<Item = &'a [u64]>,
        negatives: impl Iterator<Item = &'a [u64]>,
        attributes: &BitSet,
        limits: Limits,
        control: &Control,
    ) -> Result<Self> {
        let too_many = limits.max_counter_examples.saturating_add(1);
        let positives =
            Clarified::new(&Distinct::new(positives, attributes, control)?, usize::MAX, control)?;
        let negatives =
            Clarified::new(&Distinct::new(negatives, attributes, control)?, too_many, control)?;
        Ok(Self { positives, negatives, limits })
    }

    #[inline(always)]
    pub fn attributes(&self) -> usize {
        self.positives.attributes()
    }

    /// Whether a set that covers these `negatives` covers few enough to be a test.
    #[inline(always)]
    pub fn tolerates(&self, negatives: &[Word]) -> bool {
        selection::weight(negatives) <= self.limits.max_counter_examples
    }

    /// Counts what `attributes` cover; counter-examples exactly only while they are tolerated.
    pub fn measure(&self, attributes: BitSet, control: &Control) -> Result<Test> {
        let support = self.positives.support(&attributes, control)?;
        let counter_examples = self.negatives.support(&attributes, control)?;
        Ok(Test { attributes, support, counter_examples })
    }

    /// Whether removing any one attribute from `test` leaves a set that is no test.
    pub fn is_irredundant(&self, test: &BitSet, control: &Control) -> Result<bool> {
        for attribute in test.ones() {
            let mut rest = test.clone();
            rest.remove(attribute);
            if self.negatives.support(&rest, control)? <= self.limits.max_counter_examples {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether the attributes of `intent` that some other positive has are still a test.
    ///
    /// When one positive fails, its attributes are grown to a largest subset of `intent` that is no
    /// test. That rules out at once every positive that has no attribute of `intent` outside that
    /// subset.
    #[inline(always)]
    pub fn can_generalise<F>(&self, intent: &[u64], visit: &mut Visit<F>) -> Result<bool> {
        let control = visit.control;
        let too_many = self.limits.max_counter_examples.saturating_add(1);
        let (mut others, mut negatives) = (Selection::default(), Selection::default());
        let lacks_one = |word: &Word| {
            let shared = |bits, attribute| bits & word.within(self.positives.column(attribute));
            word.bits & !bits::ones(intent).fold(word.bits, shared)
        };
        others.append_kept(self.positives.objects(), lacks_one, control)?;
        let mut shared = intent.to_vec();
        let mut decisive = Vec::new();
        loop {
            let Some((other, _)) = selection::members(&others).next() else { return Ok(false) };
            visit.spend(bits::count(intent) * (others.len() + self.negatives.objects().len()))?;
            shared.copy_from_slice(intent);
            bits::intersect(&mut shared, self.positives.row(other));
            self.negatives.select(&shared, &mut negatives, control)?;
            if self.tolerates(&negatives) {
                return Ok(true);
            }
            decisive.clear();
            for attribute in bits::ones(intent).filter(|&m| !bits::contains(&shared, m)) {
                let column = self.negatives.column(attribute);
                if selection::reaches(&negatives, column, too_many) {
                    negatives.intersect(column);
                } else {
                    decisive.push(self.positives.column(attribute));
                }
            }
            others.keep(|word| decisive.iter().fold(0, |any, column| any | word.within(column)));
        }
    }
}
