//! From the server's values to the engine's cells.

pub(super) mod converter;
pub(super) mod decoder;
pub(super) mod equality;
pub(super) mod json_leaves;
pub(super) mod labels;
pub(super) mod money;
pub(super) mod names;
pub(super) mod native;
mod numbers;
pub(super) mod numeric;
pub(super) mod reader;
pub(super) mod size;
mod speller;

mod types;
mod words;

pub use labels::rule_writer;
pub use reader::Reader;
pub use size::push_counted;
pub use types::SqlType;
pub use words::dropped_words;
