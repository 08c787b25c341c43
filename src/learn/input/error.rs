//! Why a training could not start.

use crate::model::Method;

#[derive(Clone, Debug, PartialEq)]
pub enum InputError {
    UnknownMethod(String),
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
    /// Both `hypotheses` and the theorem's pair, or half of the pair.
    AmbiguousSampleSize,
    UnknownClass {
        option: &'static str,
        class: String,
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
    },
    TooManyClasses {
        target: String,
    },
    NoUsableColumn,
}
