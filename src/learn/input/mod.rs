//! What a training starts from: its options, its rows and the checks of both.

mod arrange;
mod class_counts;
mod compact;
mod digest;
mod digest_counts;
mod entries;
mod error;
mod frequencies;
mod identifiers;
mod occurrences;
mod options;
mod presample;
mod relay;
mod repeats;
mod roles;
mod row_sample;
mod survey;
mod target;
mod task;
mod thinning;
mod wild;

pub use class_counts::{ClassCounts, class_of};
pub use digest::Terms;
pub(super) use digest::{digests, example_digests};
pub use error::InputError;
pub(super) use frequencies::counted_rows;
pub(super) use identifiers::is_named_like_a_key;
pub use options::{ClassWeight, Effort, LossName, Options, TaskKind};
pub use presample::{Presample, PriorityLimits, Sieve};
pub use relay::Inbox;
pub(super) use repeats::Repeats;
pub use roles::TimeUse;
pub use row_sample::RowSample;
pub(super) use survey::Survey;
pub use target::{Remark, TargetRule, TargetType, has_weight};
pub use task::{ChainCounts, Limits, MAX_CLASSES, Task, Trained};
