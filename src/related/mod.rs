//! Columns that are derived from related tables, as of a moment.
//!
//! A [`Schema`] gives the [`Path`]s from the source to other tables. The rows along a path become
//! [`Events`]. [`Histories`] holds those of a sample and chooses the [`Derived`] columns, and a
//! [`Calculator`] computes them, for a training and for one predicted row alike.

mod additive;
mod calculator;
mod candidates;
mod choice;
mod derivation;
mod error;
mod events;
mod examples;
mod histories;
mod key_index;
mod labels;
mod later_values;
mod links;
mod loader;
mod naming;
mod overwritten;
mod paths;
mod schema;
mod search_rows;
mod series;
mod tally;
mod unsorted;
mod validity;
mod windows;

pub use calculator::{Calculator, Prepared};
pub use choice::MAX_DERIVED;
pub use derivation::{
    AsOf, Clock, Condition, Derivation, Derived, Input, InputKind, Measure, Path, Step, Time,
    Window,
};
pub use error::Error;
pub use events::Events;
pub use examples::Examples;
pub use histories::Histories;
pub use key_index::{Fingerprint, KEY_SEPARATOR, KeyIndex, joined_key};
pub use later_values::Later;
pub use loader::Loader;
pub use schema::{ForeignKey, Hints, Schema, SchemaColumn, SchemaTable};
pub use unsorted::Unsorted;
