//! Formal Concept Analysis on binary contexts.

pub mod bits;
mod bitset;
pub mod chain;
mod context;
mod control;
mod error;
mod matrix;
pub mod random;
pub mod simd;
#[cfg(test)]
pub(crate) mod testing;

pub use bitset::BitSet;
pub use context::Context;
pub use control::{Control, Progress, Reservation};
pub use error::{Error, Result};
pub use matrix::BitMatrix;
