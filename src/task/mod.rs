//! What is to be predicted from which rows, with the user's options and the checks of both.

mod error;
mod input_error;
mod options;
mod request;

pub use error::{Error, Result};
pub use input_error::InputError;
pub use options::{ClassWeight, Effort, LossName, MAX_DRAWS, Options, TaskKind};
pub use request::{Limits, MAX_CLASSES, Task};
