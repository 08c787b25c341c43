//! What a version's scores were measured on, and how far they can be trusted.

use crate::evaluate::{Charts, Metrics, Score};

/// The rows behind a reported score.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Basis {
    /// Rows of the source, drawn at random.
    #[default]
    HeldOut,
    Validation,
    /// Rows that equal no row that was learned from.
    NewRows,
    /// Rows with values of this column that no row that was learned from has.
    NewGroups(String),
    /// The latest rows by this column.
    Latest(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Evidence {
    pub basis: Basis,
    pub scores: Vec<Score>,
    /// On the rows that training usually holds out. These compare from night to night, whatever
    /// causes were seen.
    pub held_out: Vec<Score>,
    /// The rows that were left out as copies. Only versions from release 0.2.0 have any.
    pub copies: u64,
    /// Whether some of the rows that were used seem to be copies of others.
    pub has_copies: bool,
    /// Its rows, with equal ones counted once. After sampling this is an estimate.
    pub distinct: u64,
    /// The rows of the source that are among the validation rows too.
    pub overlap: u64,
    /// A column that alone all but determines the target.
    pub leak: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Quality {
    pub metrics: Metrics,
    pub charts: Charts,
}
