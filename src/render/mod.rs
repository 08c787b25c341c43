//! Models and contexts as text: SQL, diagrams, the report and exchange formats.

pub mod diagram;
mod excerpt;
pub mod exchange;
mod identifier;
mod literal;
mod markup;
mod prediction;
mod report;
mod rule;
pub(crate) mod term;
mod value;

pub use excerpt::excerpt;
pub use literal::quote_literal;
pub use prediction::{LONGEST_COMPILED, prediction_sql, probability_sql, uncompiled};
pub use report::{HistoryEntry, Numbered, Page};
pub use rule::RuleWriter;
