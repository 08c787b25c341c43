//! Formal Concept Analysis on binary contexts.

pub mod bits;
mod bitset;
pub mod chain;
mod clarified;
mod context;
mod crosses;
mod incidence;
pub mod jsm;
pub mod lattice;
mod lists;
mod matrix;
#[cfg(test)]
pub(crate) mod naive;
mod nesting;
mod selection;
#[cfg(test)]
pub(crate) mod testing;
mod walk;

pub use bitset::BitSet;
pub use context::Context;
pub use incidence::{Incidence, Matrix, Members};
pub use jsm::minimal_hypotheses;
pub use lattice::Implication;
pub use lists::{Gatherer, Lists};
pub use matrix::BitMatrix;
