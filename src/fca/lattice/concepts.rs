//! Listing and counting concepts.
//!
//! The search finds the concepts of two objects or more. Leaving out those of one object lets it
//! drop every column with a single cross, which in a sparse context is most of them.

use std::marker::PhantomData;
use std::sync::Arc;

use rayon::prelude::*;

use super::Concept;
use super::found::Found;
use super::root::Root;
use super::search::Search;
use crate::fca::clarified::{Clarified, Distinct};
use crate::fca::crosses::Crosses;
use crate::fca::incidence::Layout;
use crate::fca::{BitSet, Context, Incidence, Members, bits, walk};
use crate::runtime::batches::{self, Batches};
use crate::runtime::{Control, Phase, Result, simd};

/// The concepts with at least `min_support` objects: the top first, the bottom last if it is empty.
pub fn concepts(
    context: &Incidence,
    min_support: usize,
    control: &Control,
) -> Result<Batches<Concept>> {
    let (search, rest) = plan(context, min_support, usize::MAX, control)?;
    Ok(Box::new(walk::batches(search, control).chain(rest)))
}

pub fn concept_count(context: &Incidence, min_support: usize, control: &Control) -> Result<u64> {
    let (search, rest) = plan::<u64>(context, min_support, min_support.max(1), control)?;
    let searched =
        walk::rounds(search, |_| usize::MAX, control).map(|round| Ok(round?.iter().sum()));
    let mut count = 0;
    for found in searched.chain(rest.map(|batch| Ok(batch?.len() as u64))) {
        count += found?;
        control.report(Phase::CountingConcepts, count, None);
    }
    Ok(count)
}

/// The search, and the concepts that it leaves out. Equal rows count up to `max_weight` times.
fn plan<F: Found>(
    context: &Incidence,
    min_support: usize,
    max_weight: usize,
    control: &Control,
) -> Result<(Search<F>, Batches<Concept>)> {
    let search = |root| Search { root, found: PhantomData };
    if min_support > 1 {
        let root = Root::new(context, min_support, max_weight, control)?;
        return Ok((search(root), batches::of(Vec::new())));
    }
    let (root, singles) = match context.layout() {
        Layout::Bits(bits) => {
            let singles = Singles::new(bits, context.supports(), max_weight, control)?;
            let root = Root::of_bits(singles.context.clone(), &context.frequent(0), 2, control)?;
            (root, singles.into_batches(control.clone()))
        }
        Layout::Lists(crosses) => {
            let singles = singles_in_lists(crosses.clone(), control.clone());
            (Root::new(context, 2, max_weight.max(2), control)?, singles)
        }
    };
    let all = Members::from_vec(context.frequent(0));
    let is_empty = min_support == 0 && !context.has_full_row();
    let bottom = Vec::from_iter(is_empty.then_some(Concept { intent: all, support: 0 }));
    Ok((search(root), Box::new(singles.chain(batches::of(bottom)))))
}

/// Calls `concept` for each of the `rows`, with `step` rows in a batch.
fn of_rows(
    rows: usize,
    step: usize,
    concept: impl Fn(usize) -> Result<Option<Concept>> + Send + Sync + 'static,
) -> Batches<Concept> {
    Box::new((0..rows).step_by(step).map(move |start| {
        let rows = (start..rows.min(start + step)).into_par_iter().with_min_len(64);
        rows.filter_map(|row| concept(row).transpose()).collect()
    }))
}

fn singles_in_lists(crosses: Arc<Crosses>, control: Control) -> Batches<Concept> {
    const CROSSES_PER_STEP: usize = 1 << 16;
    let objects = crosses.rows.count();
    let step = CROSSES_PER_STEP / (crosses.rows.items().len() / objects.max(1) + 1) + 1;
    // The index is not built until the search is over.
    batches::flat_map(batches::of(vec![(crosses, control)]), move |(crosses, control)| {
        crosses.index(&control)?;
        Ok(of_rows(objects, step, move |object| {
            control.check()?;
            let is_alone =
                crosses.index(&control)?.extent(crosses.rows.get(object)).nth(1).is_none();
            Ok(is_alone.then(|| Concept { intent: crosses.row(object), support: 1 }))
        }))
    })
}

/// Finds the concepts of one object in a context of bits: the rows that no other row contains.
struct Singles {
    context: Arc<Clarified>,
    distinct: Distinct,
    supports: Vec<u64>,
    /// The most attributes that a row has.
    longest: usize,
    max_weight: usize,
}

impl Singles {
    fn new(
        context: &Context,
        supports: &[u64],
        max_weight: usize,
        control: &Control,
    ) -> Result<Self> {
        let distinct =
            Distinct::new(context.rows().rows(), &BitSet::full(supports.len()), control)?;
        let context = Clarified::new(&distinct, max_weight, control)?.into();
        let longest = (0..distinct.counts().len()).map(|row| bits::count(distinct.row(row))).max();
        Ok(Self {
            context,
            distinct,
            supports: supports.to_vec(),
            longest: longest.unwrap_or(0),
            max_weight,
        })
    }

    fn into_batches(self, control: Control) -> Batches<Concept> {
        const WORDS_PER_STEP: usize = 1 << 20;
        let words_per_row = self.context.objects().len() + self.supports.len() / 8 + self.longest;
        let step = (WORDS_PER_STEP / (words_per_row + 64)).max(1);
        of_rows(self.distinct.counts().len(), step, move |row| {
            control.check().map(|()| self.concept(row))
        })
    }

    fn concept(&self, row: usize) -> Option<Concept> {
        let (count, row) = (self.distinct.counts()[row], self.distinct.row(row));
        let is_single = count.min(self.max_weight) == 1
            && simd::dispatch(
                #[inline(always)]
                || bits::count(row) == self.longest || self.is_alone(row),
            );
        let intent = || bits::ones(row).map(|attribute| attribute as u32).collect();
        is_single.then(|| Concept { intent: intent(), support: 1 })
    }

    /// Whether no other object has all the row's attributes. It intersects their columns a block at
    /// a time, and a few rare columns usually empty the block.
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
