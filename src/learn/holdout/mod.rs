//! Which rows a model is measured on, so that its score holds on new ones.

mod deal;
mod overlap;
mod periods;
mod suspects;

pub use deal::{Deal, Groups};
pub use overlap::overlap;
pub use periods::Periods;
pub use suspects::{entity_column, has_time_column, leaking_column, time_column};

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
