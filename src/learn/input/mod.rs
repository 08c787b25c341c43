//! What a training starts from: its options, its rows and the checks of both.

mod error;
mod identifiers;
mod options;
mod row_sample;
mod target;
mod task;

pub use error::InputError;
pub use identifiers::is_identifier;
pub use options::{ClassWeight, LossName, Options, TaskKind};
pub use row_sample::{RowSample, class_of};
pub use target::{Remark, TargetRule, TargetType};
pub use task::{ChainCounts, Limits, MAX_CLASSES, Task, Trained};
