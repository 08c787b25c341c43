//! Why a training gave no model.

use super::InputError;
use crate::{runtime, table};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq)]
pub enum Error {
    Input(InputError),
    Stopped(runtime::Error),
    Scale(table::Error),
    /// The theorem asks for more accepted draws than `limit`.
    SampleTooLarge {
        limit: u64,
    },
    /// No concept of the class is within the limits on support and counter-examples.
    NoHypothesis {
        class: String,
    },
    /// The chain would need too long for the number of hypotheses that was asked for.
    RarelyAccepted {
        class: String,
        accepted: u64,
        draws: u64,
        wanted: u64,
    },
}

impl Error {
    pub fn is_over_budget(&self) -> bool {
        matches!(self, Self::Stopped(runtime::Error::OverBudget { .. }))
    }
}

impl From<InputError> for Error {
    fn from(error: InputError) -> Self {
        Self::Input(error)
    }
}

impl From<runtime::Error> for Error {
    fn from(error: runtime::Error) -> Self {
        Self::Stopped(error)
    }
}

impl From<table::Error> for Error {
    fn from(error: table::Error) -> Self {
        match error {
            table::Error::Stopped(error) => Self::Stopped(error),
            other => Self::Scale(other),
        }
    }
}
