//! Listing and counting concepts.
//!
//! The search finds the concepts of two objects or more. Leaving out those of one object lets it
//! drop every column with a single cross, which in a sparse context is most of them.

use std::marker::PhantomData;
use std::sync::Arc;

use rayon::prelude::*;

use super::Concept;
use super::found::Found;
use super::search::Search;
use crate::fca::clarified::{Clarified, Distinct};
use crate::fca::{BitSet, Context, bits, walk};
use crate::runtime::batches::{self, Batches};
use crate::runtime::{Control, Phase, Result, simd};

/// The concepts with at least `min_support` objects: the top first, the bottom last if it is empty.
pub fn concepts(
    context: &Context,
    min_support: usize,
    control: &Control,
) -> Result<Batches<Concept>> {
    let (search, rest) = plan(context, min_support, usize::MAX, control)?;
    Ok(Box::new(walk::batches(search, control).chain(rest)))
}

pub fn concept_count(context: &Context, min_support: usize, control: &Control) -> Result<u64> {
    let (search, rest) = plan::<u64>(context, min_support, min_support.max(1), control)?;
    let searched = walk::rounds(search, control).map(|round| Ok(round?.iter().sum()));
    let mut count = 0;
    for found in searched.chain(rest.map(|batch| Ok(batch?.len() as u64))) {
        count += found?;
        control.report(Phase::CountingConcepts, count, None);
    }
    Ok(count)
}

/// The search, and the concepts that it leaves out. Equal rows count up to `max_weight` times.
fn plan<F: Found>(
    context: &Context,
    min_support: usize,
    max_weight: usize,
    control: &Control,
) -> Result<(Search<F>, Batches<Concept>)> {
    let supports =
        context.columns().rows().map(|column| control.check().map(|()| bits::count(column)));
    let supports = supports.collect::<Result<Vec<_>>>()?;
    let frequent = (0..supports.len()).filter(|&attribute| supports[attribute] >= min_support);
    let distinct = Distinct::new(
        context.rows().rows(),
        &BitSet::from_members(supports.len(), frequent),
        control,
    )?;
    let clarified = Arc::new(Clarified::new(&distinct, max_weight, control)?);
    let mut rest = batches::of(Vec::new());
    if min_support <= 1 {
        let longest = (0..distinct.counts().len()).map(|row| bits::count(distinct.row(row))).max();
        let bottom = Concept { intent: BitSet::full(supports.len()), support: 0 };
        let has_empty_bottom = min_support == 0 && longest != Some(supports.len());
        let context = clarified.clone();
        let singles =
            Singles { context, distinct, supports, longest: longest.unwrap_or(0), max_weight };
        let bottom = batches::of(Vec::from_iter(has_empty_bottom.then_some(bottom)));
        rest = Box::new(singles.into_batches(control.clone()).chain(bottom));
    }
    let floor = min_support.max(2) as u64;
    Ok((Search { context: clarified, floor, found: PhantomData }, rest))
}

/// Finds the concepts of one object: the rows that no other row contains.
struct Singles {
    context: Arc<Clarified>,
    distinct: Distinct,
    supports: Vec<usize>,
    /// The most attributes that a row has.
    longest: usize,
    max_weight: usize,
}

impl Singles {
    fn into_batches(self, control: Control) -> Batches<Concept> {
        const WORDS_PER_STEP: usize = 1 << 20;
        let words_per_row = self.context.objects().len() + self.supports.len() / 8;
        let step = (WORDS_PER_STEP / (words_per_row + 64)).max(1);
        let rows = self.distinct.counts().len();
        Box::new((0..rows).step_by(step).map(move |start| {
            let rows = (start..rows.min(start + step)).into_par_iter().with_min_len(64);
            let concept = |row| control.check().map(|()| self.concept(row)).transpose();
            rows.filter_map(concept).collect()
        }))
    }

    fn concept(&self, row: usize) -> Option<Concept> {
        let (weight, row) =
            (self.distinct.counts()[row].min(self.max_weight), self.distinct.row(row));
        let is_single = weight == 1
            && simd::dispatch(
                #[inline(always)]
                || bits::count(row) == self.longest || self.is_alone(row),
            );
        is_single
            .then(|| Concept { intent: BitSet::from_words(self.supports.len(), row), support: 1 })
    }

    /// Intersects the row's columns a block at a time. A few rare ones usually empty the block.
    #[inline(always)]
    fn is_alone(&self, row: &[u64]) -> bool {
        const BLOCK: usize = 32;
        let mut attributes: Vec<usize> = bits::ones(row).collect();
        attributes.sort_unstable_by_key(|&attribute| self.supports[attribute]);
        let Some((&rarest, others)) = attributes.split_first() else { return false };
        let mut found = 0;
        for (index, words) in self.context.column(rarest).chunks(BLOCK).enumerate() {
            let block = &mut [0; BLOCK][..words.len()];
            block.copy_from_slice(words);
            let survives = others.iter().all(
                #[inline(always)]
                |&attribute| {
                    bits::intersect(block, &self.context.column(attribute)[index * BLOCK..]);
                    !bits::is_empty(block)
                },
            );
            found += if survives { bits::count(block) } else { 0 };
            if found > 1 {
                return false;
            }
        }
        true
    }
}
