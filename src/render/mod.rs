//! Models and contexts as text: SQL, diagrams, the report and exchange formats.

pub mod diagram;
mod literal;
mod rule;

pub use literal::quote_literal;
pub use rule::RuleWriter;
