//! The two uses of the concept search: counting, which needs no intents, and listing.

use super::Concept;
use super::node::Columns;
use crate::fca::walk::Visit;
use crate::fca::{Members, bits};

/// What becomes of the concepts.
pub trait Found: Default + Send + 'static {
    const NEEDS_INTENTS: bool;

    /// `intent` is in any order.
    fn record(visit: &mut Visit<Self>, intent: impl Iterator<Item = u32>, support: u64);

    /// Records the concepts that add the given sets of candidates to `base`.
    #[inline(always)]
    fn record_cube(
        visit: &mut Visit<Self>,
        base: &Columns,
        concepts: impl Iterator<Item = (u64, u64)>,
    ) {
        for (candidates, support) in concepts {
            let candidates = [candidates];
            let added = bits::ones(&candidates).map(|it| base.attributes[base.excluded + it]);
            Self::record(visit, base.intent.iter().copied().chain(added), support);
        }
    }
}

impl Found for u64 {
    const NEEDS_INTENTS: bool = false;

    #[inline(always)]
    fn record(visit: &mut Visit<Self>, _: impl Iterator<Item = u32>, _: u64) {
        visit.found += 1;
    }

    #[inline(always)]
    fn record_cube(
        visit: &mut Visit<Self>,
        _: &Columns,
        concepts: impl Iterator<Item = (u64, u64)>,
    ) {
        visit.found += concepts.count() as u64;
    }
}

impl Found for Vec<Concept> {
    const NEEDS_INTENTS: bool = true;

    #[inline(always)]
    fn record(visit: &mut Visit<Self>, intent: impl Iterator<Item = u32>, support: u64) {
        let mut intent = Members::from_iter(intent);
        intent.sort_unstable();
        let words = intent.len() / 2;
        visit.emit(Concept { intent, support: support as usize }, words);
    }
}
