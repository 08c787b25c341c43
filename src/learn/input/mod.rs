//! What a training starts from: its options, its rows and the checks of both.

mod arrange;
mod digest;
mod error;
mod frequencies;
mod identifiers;
mod occurrences;
mod options;
mod repeats;
mod roles;
mod row_sample;
mod target;
mod task;
mod wild;

pub(super) use digest::{Terms, digests, example_digests};
pub use error::InputError;
pub(super) use frequencies::counted_rows;
pub(super) use identifiers::is_named_like_a_key;
pub use options::{ClassWeight, Effort, LossName, Options, TaskKind};
pub(super) use repeats::Repeats;
pub use roles::TimeUse;
pub use row_sample::{RowSample, class_of};
pub use target::{Remark, TargetRule, TargetType, has_weight};
pub use task::{ChainCounts, Limits, MAX_CLASSES, Task, Trained};
