//! The rows that a line of an explanation speaks of.

use std::ops::Range;

use crate::scale::{Scale, Test};

/// Features are named by their indexes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Selection {
    /// A range of values, or one label.
    Levels {
        feature: usize,
        levels: Range<u32>,
    },
    /// Labels of the feature's column or JSON path, which another of its features may have named.
    Labels {
        feature: usize,
        labels: Vec<String>,
    },
    /// Any value but the labels in `but`, and but the numbers if the feature `numbers` reads them.
    /// NULL is no value.
    Others {
        feature: usize,
        but: Vec<String>,
        numbers: Option<usize>,
    },
    Missing {
        feature: usize,
    },
    /// The values on one side of the centre of a column's slope.
    Side {
        column: usize,
        center: i64,
        is_above: bool,
    },
    /// The rows that meet all these conditions, such as having an item, or else all the others.
    Meeting {
        conditions: Vec<(usize, Vec<Test>)>,
        holds: bool,
    },
}

impl Selection {
    /// Any value but the labels at these levels of a feature.
    pub(super) fn others(
        scale: &Scale,
        feature: usize,
        levels: impl IntoIterator<Item = u32>,
    ) -> Self {
        let axis = &scale.features()[feature].axis;
        let but = levels.into_iter().flat_map(|level| axis.labels_at(level)).cloned().collect();
        Self::Others { feature, but, numbers: None }
    }
}
