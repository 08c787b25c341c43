//! What a version's scores were measured on, and how far they can be trusted.

use crate::evaluate::{Charts, Metrics, Outcomes, Score};
use crate::model::Model;
use crate::runtime::{Control, Result};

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
    /// The rows that a refit took its weights from, where the score of its training no longer holds.
    Refitted,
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

impl Evidence {
    /// Whether the scores are on validation rows that the source does not have.
    pub fn is_apart(&self) -> bool {
        self.basis == Basis::Validation && self.overlap == 0
    }

    /// A trial never learns the newest rows, so it would miss a change that the model has learned.
    pub fn fairest(&self) -> &[Score] {
        if self.is_apart() || self.held_out.is_empty() { &self.scores } else { &self.held_out }
    }
}

impl Quality {
    /// With the scores. `None` without any rows.
    pub fn of(
        model: &Model,
        outcomes: &Outcomes,
        control: &Control,
    ) -> Result<(Option<Self>, Vec<Score>)> {
        let positive = model.class_of_interest();
        let metrics = outcomes.metrics(positive, control)?;
        let scores = outcomes.scores(&metrics, positive);
        let charts = Charts::of(outcomes, model.classes.len(), positive, control)?;
        Ok(((metrics.rows > 0).then_some(Self { metrics, charts }), scores))
    }
}
