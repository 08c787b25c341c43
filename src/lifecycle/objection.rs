//! Why a retrained version must not replace the active one. `render` puts these into words.

use crate::evaluate::{Comparison, Score, Shift};
use crate::objective::Metric;
use crate::table::ColumnSpec;

#[derive(Clone, Debug, PartialEq)]
pub enum Objection {
    FewerRows {
        was: u64,
        now: u64,
    },
    FewerDistinctRows {
        was: u64,
        now: u64,
    },
    /// The numbers of equal rows that would tell as much as the weighted ones.
    UnevenWeights {
        was: u64,
        now: u64,
    },
    /// The mean or a class's share, in the rows that are later by `time` than the active version's.
    LatestRows {
        time: String,
        rows: usize,
        class: Option<String>,
        expected: f64,
        actual: f64,
    },
    /// A class whose share of the rows has changed.
    Class {
        name: String,
        was: f64,
        now: f64,
    },
    Column {
        shift: Shift,
        is_target: bool,
    },
    /// A column as it was read, and as it is read now.
    OtherReading(Box<[ColumnSpec; 2]>),
    /// `share` is the importance that the column had.
    Leak {
        column: String,
        share: f64,
    },
    /// The active version's score on tonight's rows.
    ActiveFell {
        was: Score,
        now: Score,
    },
    ActiveLoss {
        name: &'static str,
        expected: f64,
        now: f64,
    },
    /// The mean of tonight's target, and the mean that the active version expects.
    ActiveIsOff {
        expected: f64,
        actual: f64,
    },
    Disagreement(Comparison),
    ScoreMoved {
        was: Score,
        now: Score,
        on: Rows,
        max_drop: Option<f64>,
    },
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
}

/// Why some rows give no score.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Undefined {
    NoRows,
    ConstantTarget,
    MissingClass,
}

/// The rows that a score is measured on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rows {
    Source,
    Validation,
    /// The rows that a refit took its weights from.
    Refitted,
}
