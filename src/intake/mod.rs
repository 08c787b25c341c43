//! From a stream of rows to the table that is learned from.
//!
//! A [`Sample`] passes through four stages, and its type says which it has reached:
//!
//! | stage | what holds | next |
//! | --- | --- | --- |
//! | [`Collecting`] | rows arrive, and are thinned out as `max_rows` and the memory budget ask | `finish` |
//! | [`Collected`] | all rows have been seen | `settle_target` |
//! | [`Settled`] | the target is classes or a quantity. Text may now get its readings | `arrange` |
//! | [`Arranged`] | the rows are in an order that only their values decide, and are diagnosed | |

mod arrange;
mod collect;
mod compact;
mod counts;
mod digest_counts;
mod occurrences;
mod presample;
mod relay;
mod roles;
mod sample;
mod sampler;
mod settle;

pub use arrange::{Arranged, Wishes, source_weights};
pub use collect::{Collecting, Finished};
pub use counts::{RowCounts, class_of, has_weight};
pub use presample::{Presample, PriorityLimits, Sieve};
pub use relay::Inbox;
pub use roles::TimeUse;
pub use sample::{Sample, Stage};
pub use settle::{Collected, Settled};
