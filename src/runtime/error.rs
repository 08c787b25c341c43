//! Why a computation on a context stopped.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    Cancelled,
    /// Both sizes are in bytes.
    OverBudget {
        needed: usize,
        budget: usize,
    },
}
