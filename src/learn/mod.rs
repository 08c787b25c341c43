//! The three methods, which turn a task into a model.

pub mod classic;
mod linear;
mod methods;
mod renumbering;
mod trained;
pub(crate) mod weighted;

pub use linear::Linear;
pub use methods::train;
pub(crate) use renumbering::renumber;
pub use trained::{ChainCounts, Trained};
pub use weighted::{Tuning, refit};
