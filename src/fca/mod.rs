//! Formal Concept Analysis on binary contexts.

pub mod batches;
pub mod bits;
mod bitset;
mod buffer;
pub mod chain;
mod checkpoint;
mod clarified;
mod context;
mod control;
mod error;
pub mod jsm;
pub mod lattice;
mod matrix;
#[cfg(test)]
pub(crate) mod naive;
mod progress;
pub mod random;
mod selection;
pub mod simd;
pub mod sorting;
#[cfg(test)]
pub(crate) mod testing;
mod walk;

pub use bitset::BitSet;
pub use checkpoint::{checkpoint, on_checkpoint};
pub use context::Context;
pub use control::{Control, Reservation};
pub use error::{Error, Result};
pub use jsm::minimal_hypotheses;
pub use lattice::Implication;
pub use matrix::BitMatrix;
pub use progress::{Phase, Progress};
