//! Which rows a model is measured on, so that its score holds on new ones.

mod deal;

mod periods;

pub use deal::{Deal, Groups};

pub use periods::Periods;

use crate::fca::BitSet;

/// Rows to learn from, and others to measure on.
pub struct Split {
    pub fitted: BitSet,
    pub tested: BitSet,
}

impl Split {
    pub fn holding_out(tested: BitSet) -> Self {
        Self { fitted: tested.complement(), tested }
    }
}
