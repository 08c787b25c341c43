//! Which rows a statement sees, and whether a compiled model still is what it sees.
//!
//! `docs/architecture.md` has a worked example.

pub mod edits;
mod freshness;
mod reading;
mod statement;

pub use self::freshness::Witness;
pub use self::reading::{for_reading, for_reading_alike};
pub use self::statement::StatementKey;
