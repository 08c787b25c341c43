//! The rows that a line of an explanation speaks of.

use std::ops::Range;

use crate::scale::Test;

/// Features are named by their indexes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Selection {
    /// A range of values, or one label.
    Levels {
        feature: usize,
        levels: Range<u32>,
    },
    /// Any value but the labels at these increasing levels. NULL is no value.
    Others {
        feature: usize,
        but: Vec<u32>,
    },
    Missing {
        feature: usize,
    },
    /// The rows that meet all these conditions, such as having an item, or else all the others.
    Meeting {
        conditions: Vec<(usize, Vec<Test>)>,
        holds: bool,
    },
}
