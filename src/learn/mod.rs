//! The training methods, the model and its predictor.

pub mod classic;
mod error;
#[cfg(test)]
pub(crate) mod testing;

pub use error::{Error, Result};
