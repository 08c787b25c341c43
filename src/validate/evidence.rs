//! What a version's scores were measured on, and how far they can be trusted.

use crate::evaluate::{Charts, Intervals, Metrics, Outcomes, Score};
use crate::model::Model;
use crate::runtime::{Control, Result};
use crate::scale::Levels;

/// The rows behind a reported score.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Basis {
    /// Rows of the source, drawn at random.
    #[default]
    HeldOut,
    Validation,
    /// Rows that equal no row that was learned from.
    NewRows,
    /// Rows whose value of this column occurs in no row that was learned from.
    NewGroups(String),
    /// The latest rows by this column.
    Latest(String),
    /// The rows that a refit took its weights from, when the score of the original training no
    /// longer holds.
    Refitted,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Evidence {
    pub basis: Basis,
    pub scores: Vec<Score>,
    /// The scores on the rows that training usually holds out. They are comparable from night to
    /// night, whatever basis `scores` has.
    pub held_out: Vec<Score>,
    /// With `order_by`: the main score in each of the periods that were measured, from the earliest on.
    pub periods: Vec<f64>,
    /// The rows that were left out as copies. Only versions from release 0.2.0 have any.
    pub copies: u64,
    /// Whether some of the rows that were used seem to be copies of others.
    pub has_copies: bool,
    /// The source's rows, with equal ones counted once. After sampling this is an estimate.
    pub distinct: u64,
    /// The rows of the source that are among the validation rows too.
    pub overlap: u64,
    /// A column that alone nearly determines the target.
    pub leak: Option<String>,
    /// The columns that got no rules: they have one value at each time, and made forecasts worse.
    pub misleading: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Quality {
    pub metrics: Metrics,
    pub charts: Charts,
    /// The intervals of a quantity, from the same rows as the metrics.
    pub intervals: Option<Intervals>,
    pub earlier: Option<EarlierIntervals>,
}

/// The intervals for rows that are no later than the training's own. A version has them if training
/// noticed a time and measured on the latest rows.
#[derive(Clone, Debug, PartialEq)]
pub struct EarlierIntervals {
    pub column: usize,
    pub last_key: i64,
    pub intervals: Intervals,
}

impl Evidence {
    /// Whether the scores are on validation rows that the source does not have.
    pub fn is_apart(&self) -> bool {
        self.basis == Basis::Validation && self.overlap == 0
    }

    /// The scores by which versions are compared. Those of a trial are avoided: a trial never
    /// learns the newest rows, so it would miss a change that the model has learned.
    pub fn fairest(&self) -> &[Score] {
        if self.is_apart() || self.held_out.is_empty() { &self.scores } else { &self.held_out }
    }
}

impl Quality {
    pub fn intervals_for(&self, model: &Model, row: &Levels) -> Option<&Intervals> {
        let is_earlier = |it: &&EarlierIntervals| {
            model
                .key_place(it.column)
                .is_some_and(|place| place.key(row).is_some_and(|key| key <= it.last_key))
        };
        self.earlier.as_ref().filter(is_earlier).map(|it| &it.intervals).or(self.intervals.as_ref())
    }

    pub fn is_valid(&self) -> bool {
        self.intervals
            .iter()
            .chain(self.earlier.iter().map(|it| &it.intervals))
            .all(Intervals::is_valid)
    }

    /// The `metrics` are those of the `outcomes`. `None` without any rows.
    pub(super) fn new(
        model: &Model,
        outcomes: &Outcomes,
        metrics: Metrics,
        control: &Control,
    ) -> Result<Option<Self>> {
        let charts = Charts::of(outcomes, model.classes.len(), model.class_of_interest(), control)?;
        let intervals = Intervals::of(outcomes, model);
        Ok((metrics.rows > 0).then_some(Self { metrics, charts, intervals, earlier: None }))
    }

    /// The quality of some outcomes, and their scores.
    pub fn of(
        model: &Model,
        outcomes: &Outcomes,
        control: &Control,
    ) -> Result<(Option<Self>, Vec<Score>)> {
        let positive = model.class_of_interest();
        let metrics = outcomes.metrics(positive, control)?;
        let scores = outcomes.scores(&metrics, positive);
        Ok((Self::new(model, outcomes, metrics, control)?, scores))
    }
}
