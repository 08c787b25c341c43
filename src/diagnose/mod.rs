//! Every guess about the data.
//!
//! A guess may choose how a column is read or which rows are held out together, and a [`Finding`]
//! then says so. It never drops a row or alters a target, so nothing here can change a table.

mod arrays;
mod copies;
mod finding;
mod frequencies;
mod groups;
mod identifiers;
mod leak;
mod names;
mod numbers;
mod pairs;
mod prose;
mod target;
mod time;
mod variance;

pub use arrays::{are_vectors, doubt_about_items, has_only_number_arrays, usual_lengths};
pub use copies::Copies;
pub use finding::{Doubt, Finding};
pub use frequencies::is_frequency_table;
pub use groups::{entity_column, key_columns};
pub use identifiers::{Identity, identity};
pub use leak::leaking_column;
pub use names::{is_birth, is_change, is_key, longest_cycle, names_entity};
pub use numbers::{Spelling, likeliest_spelling, spelling, unread_format};
pub use prose::{TELLING_WORDS, is_prose, prose_reading};
pub use target::{TargetRule, TargetType};
pub use time::{has_time_column, is_event, is_time, time_column};
