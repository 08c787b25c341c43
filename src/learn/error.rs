//! Why a training gave no model.

use crate::{fca, scale};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq)]
pub enum Error {
    Stopped(fca::Error),
    Scale(scale::Error),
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

impl From<fca::Error> for Error {
    fn from(error: fca::Error) -> Self {
        Self::Stopped(error)
    }
}

impl From<scale::Error> for Error {
    fn from(error: scale::Error) -> Self {
        match error {
            scale::Error::Fca(error) => Self::Stopped(error),
            other => Self::Scale(other),
        }
    }
}
