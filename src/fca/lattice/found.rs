//! The two uses of the concept search: counting, which needs no intents, and listing.

use super::Concept;
use super::node::Columns;
use crate::fca::walk::Visit;
use crate::fca::{BitSet, bits};

/// What becomes of the concepts.
pub trait Found: Default + Send + 'static {
    const NEEDS_INTENTS: bool;

    fn record(visit: &mut Visit<Self>, attributes: usize, intent: &[u64], support: u64);

    /// Records the concepts that add the given sets of candidates to `base`.
    fn record_cube(
        visit: &mut Visit<Self>,
        attributes: usize,
        base: &Columns,
        concepts: impl Iterator<Item = (u64, u64)>,
    );
}

impl Found for u64 {
    const NEEDS_INTENTS: bool = false;

    #[inline(always)]
    fn record(visit: &mut Visit<Self>, _: usize, _: &[u64], _: u64) {
        visit.found += 1;
    }

    #[inline(always)]
    fn record_cube(
        visit: &mut Visit<Self>,
        _: usize,
        _: &Columns,
        concepts: impl Iterator<Item = (u64, u64)>,
    ) {
        visit.found += concepts.count() as u64;
    }
}

impl Found for Vec<Concept> {
    const NEEDS_INTENTS: bool = true;

    #[inline(always)]
    fn record(visit: &mut Visit<Self>, attributes: usize, intent: &[u64], support: u64) {
        let concept =
            Concept { intent: BitSet::from_words(attributes, intent), support: support as usize };
        visit.emit(concept, intent.len());
    }

    #[inline(always)]
    fn record_cube(
        visit: &mut Visit<Self>,
        attributes: usize,
        base: &Columns,
        concepts: impl Iterator<Item = (u64, u64)>,
    ) {
        for (candidates, support) in concepts {
            let mut intent = BitSet::from_words(attributes, &base.intent);
            bits::ones(&[candidates])
                .for_each(|k| intent.insert(base.attributes[base.excluded + k] as usize));
            visit.emit(Concept { intent, support: support as usize }, base.intent.len());
        }
    }
}
