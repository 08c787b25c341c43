//! Models and contexts as text: SQL, diagrams, the report and exchange formats.

#[cfg(test)]
mod agreement;
pub mod diagram;

pub mod exchange;
mod identifier;
mod kept;
mod literal;
mod markup;
mod objection;
mod prediction;
mod related;
mod report;
mod rule;
mod slope;
mod term;
mod value;

pub use kept::rules_kept;
pub use literal::quote_literal;
pub use objection::objections;
pub use prediction::{
    LONGEST_COMPILED, prediction_sql, probability_sql, refusing, uncompiled, vote_sql,
};
pub use related::{derived_expression, features_query, joins, step_column};
pub use report::{HistoryEntry, Numbered, Page};
pub use rule::RuleWriter;
