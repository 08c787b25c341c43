//! What a training starts from: its options, its rows and the checks of both.

mod arrange;
mod class_counts;
mod compact;
mod digest_counts;
mod entries;
mod frequencies;
mod identifiers;
mod occurrences;
mod presample;
mod relay;
mod repeats;
mod roles;
mod row_sample;
mod survey;
mod suspects;
mod target;
mod thinning;
mod wild;

pub use class_counts::{ClassCounts, class_of};
pub use frequencies::counted_rows;
pub use identifiers::is_named_like_a_key;
pub use presample::{Presample, PriorityLimits, Sieve};
pub use relay::Inbox;
pub use repeats::Repeats;
pub use roles::TimeUse;
pub use row_sample::RowSample;
pub use survey::Survey;
pub use suspects::{entity_column, has_time_column, leaking_column, time_column};
pub use target::{Remark, TargetRule, TargetType, has_weight};
