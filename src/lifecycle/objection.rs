//! Why a retrained version must not replace the active one. `render` puts these into words.

use super::Rows;
use crate::evaluate::Score;
use crate::objective::Metric;

#[derive(Clone, Debug, PartialEq)]
pub enum Objection {
    TooFewRows {
        was: u64,
        now: u64,
    },
    TooFewDistinctRows {
        was: u64,
        now: u64,
    },
    LostClasses(Vec<String>),
    /// These columns mattered, and have lost all or most of their values.
    LostColumns(Vec<String>),
    Undefined {
        metric: Metric,
        rows: u64,
        on: Rows,
        cause: Undefined,
    },
    BelowMinimum {
        score: Score,
        least: f64,
    },
    NoBetterThanGuessing {
        score: Score,
        is_within_noise: bool,
    },
    /// `unused` is a column that mattered and has lost its effect.
    Fell {
        was: Score,
        now: Score,
        on: Rows,
        max_drop: Option<f64>,
        unused: Option<String>,
    },
}

/// Why some rows give no score.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Undefined {
    NoRows,
    ConstantTarget,
    MissingClass,
}
