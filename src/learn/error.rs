//! Why a training gave no model.

use crate::fca;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    Stopped(fca::Error),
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
