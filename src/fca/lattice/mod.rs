//! The concept lattice of a context, and its implications.

use super::BitSet;

/// Every object that has the premise has all of its closure.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Implication {
    pub premise: BitSet,
    pub closure: BitSet,
    pub support: usize,
}
