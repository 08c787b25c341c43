//! The concept lattice of a context, and its implications.

mod basis;
mod concepts;
mod covers;
mod cube;
mod dense;
mod factors;
mod found;
mod introducers;
mod node;
mod open_crosses;
#[cfg(test)]
mod part_tests;
mod root;
#[cfg(test)]
mod rule_tests;
mod rules;
mod samples;
mod search;
mod sparse;
#[cfg(test)]
mod tests;

pub use basis::canonical_basis;
pub use concepts::{concept_count, concepts};
pub use covers::{Edge, Stability, edges, stable_concepts};
pub use factors::{Factor, factors};
pub use introducers::{Introducer, Introducers, irreducibles};
pub use rules::{Rule, RuleLimits, association_rules, rule_basis};
pub use samples::samples;

use super::{BitSet, Members};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Concept {
    pub intent: Members,
    /// The size of the extent.
    pub support: usize,
}

/// Every object that has the premise has all of its closure.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Implication {
    pub premise: BitSet,
    pub closure: BitSet,
    pub support: usize,
}
