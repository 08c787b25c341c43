//! Why columns could not be held or scaled.

use crate::runtime;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq)]
pub enum Error {
    Stopped(runtime::Error),
    ScalesNotAnObject,
    /// `problem` is a full sentence.
    InvalidScale {
        column: String,
        problem: String,
    },
    /// The scale has more than `limit` of `what`.
    ScaleTooLarge {
        column: String,
        limit: usize,
        what: &'static str,
    },
    ScaleDoesNotFit {
        column: String,
        scale: &'static str,
        type_name: String,
    },
    ValueNotInOrder {
        column: String,
        value: String,
    },
    TooManyAttributes {
        attributes: usize,
        largest_column: String,
    },
    TooManyJsonPaths {
        column: String,
    },
    ConflictingLabels {
        object: String,
        labels: [String; 2],
    },
    ContextTooLarge,
    /// The text is a full sentence.
    MalformedContext(&'static str),
    UnknownContextFormat(u16),
    /// Two tables cannot be appended; `difference` is a full sentence.
    IncompatibleTables {
        difference: String,
    },
}

impl From<runtime::Error> for Error {
    fn from(error: runtime::Error) -> Self {
        Self::Stopped(error)
    }
}
