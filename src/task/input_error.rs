//! Why a training could not start.

use crate::model::Method;

#[derive(Clone, Debug, PartialEq)]
pub enum InputError {
    UnknownMethod(String),
    UnknownLoss(String),
    /// `range` completes the sentence "It must be …".
    OutOfRange {
        option: &'static str,
        range: &'static str,
    },
    OverLimit {
        option: &'static str,
        limit: u64,
    },
    ForAnotherMethod {
        option: &'static str,
        method: Method,
    },
    /// One option is for classes and the other for a quantity, or both name a loss.
    Conflicting([&'static str; 2]),
    /// Both `hypotheses` and the pair of `epsilon` and `delta` were given, or only one of that
    /// pair.
    AmbiguousSampleSize,
    UnknownClass {
        option: &'static str,
        class: String,
        classes: Vec<String>,
    },
    /// The target has more than two classes, so the class of interest must be named.
    NoClassNamed {
        target: String,
        classes: Vec<String>,
    },
    NoTarget,
    NoRows,
    OneClass {
        target: String,
        class: String,
    },
    ContinuousTarget {
        target: String,
        distinct: usize,
        /// The option that needs classes, if one does.
        option: Option<&'static str>,
    },
    TooManyClasses {
        target: String,
    },
    /// Whole numbers that may be classes or a quantity.
    AmbiguousTarget {
        target: String,
        distinct: usize,
    },
    NotAQuantity {
        target: String,
    },
    /// A value of the target is infinite, huge or tiny, or outside the range that the loss accepts.
    UnusableTarget {
        target: String,
        value: f64,
    },
    UnusableWeight {
        column: String,
        weight: Option<f64>,
    },
    NoUsableColumn,
    /// A feature of the model has more levels than any training gives.
    TooManyLevels,
    /// `monotone` names a column that is no feature, or one whose values have no order.
    NotMonotone {
        column: String,
        is_feature: bool,
    },
    /// `monotone` was given, and it is not clear which class's chance it constrains.
    NoPositiveClass {
        target: String,
        classes: [String; 2],
    },
    ForAnotherLoss {
        option: &'static str,
        losses: &'static [&'static str],
    },
    /// The option names a column that is no feature, or is not read as numbers or times.
    NotNumbers {
        option: &'static str,
        column: String,
    },
    UnusableExposure {
        column: String,
        value: Option<f64>,
    },
    /// The option needs two classes or a quantity.
    NeedsOneScore {
        option: &'static str,
        target: String,
        classes: usize,
    },
    /// The column of `order_by` is not read as numbers or times.
    Unordered {
        column: String,
    },
    /// The column of `group_by` or `order_by` cannot split the rows into `needed` parts.
    TooFewValues {
        option: &'static str,
        column: String,
        needed: usize,
    },
}
