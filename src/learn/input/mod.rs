//! What a training starts from: its options, its rows and the checks of both.

mod error;
mod identifiers;
mod options;
mod row_sample;
mod task;

pub use error::InputError;
pub use identifiers::is_identifier;
pub use options::{ClassWeight, Options};
pub use row_sample::RowSample;
pub use task::{ChainCounts, Limits, MAX_CLASSES, Task, Trained};
