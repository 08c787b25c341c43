//! What the searches for tests have in common: growing a set of attributes until it covers few
//! enough negatives.

use super::Test;
use super::examples::Examples;
use crate::fca::selection::{self, Selection, Word};
use crate::fca::walk::Visit;
use crate::fca::{BitSet, bits};
use crate::runtime::{Buffer, Control, Result};

/// A negative that the set still covers.
#[derive(Clone, Copy, Default)]
struct Pivot {
    negative: usize,
    weight: usize,
    /// The number of candidates that the negative lacks.
    lacking: usize,
}

/// A set of attributes in a search, what it covers, and what may still be added to it.
#[derive(Default)]
pub struct Node {
    pub set: Buffer<u64>,
    pub positives: Selection,
    pub negatives: Selection,
    pub candidates: Buffer<u64>,
    /// The candidates that get a child, last first. A candidate is not offered to the children
    /// after its own.
    pub branches: Buffer<u32>,
    pivots: Buffer<Pivot>,
    candidate_words: Selection,
}

impl Node {
    /// About how many bytes a node of a search among `examples` holds.
    pub fn bytes(examples: &Examples) -> usize {
        let words = examples.positives.objects().len() + 4 * examples.negatives.objects().len();
        words * size_of::<Word>() + 4 * examples.attributes()
    }

    /// Becomes the empty set. Returns whether the empty set has `min_support`.
    pub fn start(
        &mut self,
        examples: &Examples,
        within: &[u64],
        control: &Control,
    ) -> Result<bool> {
        self.set.reset(within.len(), control)?;
        self.candidates.assign(within, control)?;
        self.positives.assign(examples.positives.objects(), control)?;
        self.negatives.assign(examples.negatives.objects(), control)?;
        Ok(selection::weight(&self.positives) >= examples.limits.min_support)
    }

    #[inline(always)]
    pub fn next_branch(&mut self) -> Option<usize> {
        let attribute = self.branches.pop()? as usize;
        bits::remove(&mut self.candidates, attribute);
        Some(attribute)
    }

    /// Becomes `parent` with one more attribute.
    #[inline(always)]
    pub fn extend<F>(
        &mut self,
        parent: &Self,
        attribute: usize,
        examples: &Examples,
        visit: &mut Visit<F>,
    ) -> Result<()> {
        let control = visit.control;
        self.set.assign(&parent.set, control)?;
        bits::insert(&mut self.set, attribute);
        self.candidates.assign(&parent.candidates, control)?;
        let (positives, negatives) = (&examples.positives, &examples.negatives);
        self.positives.assign_within(&parent.positives, positives.column(attribute), control)?;
        self.negatives.assign_within(&parent.negatives, negatives.column(attribute), control)?;
        visit.spend(2 * (parent.positives.len() + parent.negatives.len() + parent.set.len()))
    }

    /// Drops the candidates that would leave too little support, and those that `keep` refuses.
    #[inline(always)]
    pub fn sift<F>(
        &mut self,
        examples: &Examples,
        visit: &mut Visit<F>,
        mut keep: impl FnMut(&mut Self, usize) -> bool,
    ) -> Result<()> {
        for index in 0..self.candidates.len() {
            for attribute in bits::ones(&[self.candidates[index]]).map(|bit| index * 64 + bit) {
                visit.spend(8 + self.positives.len())?;
                let column = examples.positives.column(attribute);
                let frequent =
                    selection::reaches(&self.positives, column, examples.limits.min_support);
                if !(frequent && keep(self, attribute)) {
                    bits::remove(&mut self.candidates, attribute);
                }
            }
        }
        Ok(())
    }

    /// Gives every candidate a child.
    #[inline(always)]
    pub fn branch_on_all(&mut self, control: &Control) -> Result<()> {
        self.branches.clear();
        bits::ones(&self.candidates).try_for_each(|m| self.branches.push(m as u32, control))?;
        self.branches.reverse();
        Ok(())
    }

    /// Gives children only to the candidates that some pivots lack. The pivots are more negatives
    /// than a test may cover, so every test below has one of those candidates.
    #[inline(always)]
    pub fn branch_to_tests<F>(&mut self, examples: &Examples, visit: &mut Visit<F>) -> Result<()> {
        const MAX_PIVOTS: usize = 64;
        self.branch_on_all(visit.control)?;
        let tolerated = examples.limits.max_counter_examples;
        self.find_pivots(examples, tolerated.saturating_add(1).min(MAX_PIVOTS), visit)?;
        let mut weight = 0;
        let enough = self.pivots.iter().position(|pivot| {
            weight += pivot.weight;
            weight > tolerated
        });
        let Some(last) = enough else { return Ok(()) };
        let mut kept = 0;
        for place in 0..self.branches.len() {
            let attribute = self.branches[place];
            let column = examples.negatives.column(attribute as usize);
            self.branches[kept] = attribute;
            kept += usize::from(
                self.pivots[..=last].iter().any(|p| !bits::contains(column, p.negative)),
            );
        }
        self.branches.truncate(kept);
        Ok(())
    }

    /// Finds the `count` covered negatives that lack the fewest candidates.
    #[inline(always)]
    fn find_pivots<F>(
        &mut self,
        examples: &Examples,
        count: usize,
        visit: &mut Visit<F>,
    ) -> Result<()> {
        self.candidate_words.clear();
        for (index, &bits) in self.candidates.iter().enumerate().filter(|(_, bits)| **bits != 0) {
            self.candidate_words
                .push(Word { bits, index: index as u32, shift: 0 }, visit.control)?;
        }
        let (candidates, total) = (&*self.candidate_words, self.branches.len());
        let best = self.pivots.resize(count, visit.control)?;
        best.fill(Pivot { lacking: usize::MAX, ..Pivot::default() });
        for word in self.negatives.chunks(1) {
            visit.spend(word[0].bits.count_ones() as usize * (2 + candidates.len()))?;
            for (negative, weight) in selection::members(word) {
                let row = examples.negatives.row(negative);
                let lacking = total - selection::weight_within(candidates, row);
                if lacking < best[count - 1].lacking {
                    let place = best.partition_point(|pivot| pivot.lacking <= lacking);
                    best[place..].rotate_right(1);
                    best[place] = Pivot { negative, weight, lacking };
                }
            }
            if best[count - 1].lacking == 0 {
                break;
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub fn emit(&self, examples: &Examples, visit: &mut Visit<Vec<Test>>) {
        let test = Test {
            attributes: BitSet::from_words(examples.attributes(), &self.set),
            support: selection::weight(&self.positives),
            counter_examples: selection::weight(&self.negatives),
        };
        visit.emit(test, self.set.len());
    }
}
