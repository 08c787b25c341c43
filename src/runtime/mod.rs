//! What every long computation needs: cancellation, a memory budget, threads and randomness.

pub mod batches;
mod buffer;
mod checkpoint;
mod control;
mod error;
mod intrinsics;
pub mod parallel;
mod progress;
pub mod random;
pub mod simd;
pub mod sorting;
#[cfg(test)]
pub(crate) mod testing;

pub use buffer::Buffer;
pub use checkpoint::{checkpoint, on_checkpoint};
pub use control::{Control, Reservation, block_bytes};
pub use error::{Error, Result};
pub use progress::{Phase, Progress};
