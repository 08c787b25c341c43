//! What a version remembers of its own rows, for a later night to be compared with.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::turnover::Sketch;
use crate::evaluate::{Outcomes, Profile, Score};
use crate::fca::BitSet;
use crate::intake::{Arranged, Sample, source_weights};
use crate::model::Model;
use crate::objective::Metric;
use crate::runtime::{Control, Reservation, Result};
use crate::table::{Column, Table};

/// The least and the most rows that are compared. In between, one row in `ROWS_PER_COMPARED` is.
const COMPARED_ROWS: [usize; 2] = [2048, 65_536];
const ROWS_PER_COMPARED: usize = 12;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Baseline {
    pub sketch: Sketch,
    /// The rows of each of the model's classes in the whole source, if a sample spared rare ones.
    pub classes: Vec<u64>,
    /// If the rows have weights: the number of equal rows that would tell as much.
    pub effective_rows: Option<u64>,
    /// The profile of the target, if it is a quantity.
    pub target: Option<Profile>,
    pub prediction: Profile,
    /// How the version does on the compared rows. It has learned from them, so it does better here
    /// than on new rows.
    pub fit: Fit,
}

/// How a model does on some rows.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Fit {
    /// The score by the model's main metric.
    pub score: Option<Score>,
    /// The log loss if there are probabilities, and otherwise the same as `error`. `loss_error` is
    /// its standard error.
    pub loss: f64,
    pub loss_error: f64,
    /// The share of wrong decisions, or the mean absolute error.
    pub error: f64,
    /// For a quantity: the mean prediction. `bias` is the mean error, and `rmse` the root mean
    /// squared error.
    pub mean: f64,
    pub bias: f64,
    pub rmse: f64,
}

/// The first rows of an arranged sample, without copies. The rows' values alone decide which come
/// first, so a row that stays in the source is among them night after night.
pub struct ComparedRows<'s> {
    pub table: Cow<'s, Table>,
    boosts: BTreeMap<String, f64>,
    _memory: Reservation,
}

impl<'s> ComparedRows<'s> {
    pub fn of(sample: &'s Sample<Arranged>, control: &Control) -> Result<Self> {
        let (all, [least, most]) = (&sample.table, COMPARED_ROWS);
        let wanted = (all.rows / ROWS_PER_COMPARED).clamp(least, most);
        Self::among(sample, all.original_rows().take(wanted), control)
    }

    /// The first rows whose key in the column `time` is above `last`, if there are any.
    pub fn later_than(
        sample: &'s Sample<Arranged>,
        time: &Column,
        last: i64,
        control: &Control,
    ) -> Result<Option<Self>> {
        let later = sample.table.original_rows().filter(|&row| time.cells.key(row) > Some(last));
        let rows = Self::among(sample, later.take(COMPARED_ROWS[0]), control)?;
        Ok(Some(rows).filter(|it| it.table.rows > 0))
    }

    fn among(
        sample: &'s Sample<Arranged>,
        rows: impl Iterator<Item = usize>,
        control: &Control,
    ) -> Result<Self> {
        let (all, rows) = (&sample.table, BitSet::from_members(sample.table.rows, rows));
        let is_all = rows.count() == all.rows;
        let bytes = if is_all { 0 } else { all.bytes().div_ceil(all.rows) * rows.count() };
        let memory = control.reserve(bytes + Sketch::BYTES_PER_ROW * rows.count())?;
        let table =
            if is_all { Cow::Borrowed(all) } else { Cow::Owned(all.select(&rows, control)?) };
        Ok(Self { table, boosts: sample.boosts(), _memory: memory })
    }

    /// `table` has these rows, with the model's columns.
    pub fn predict(&self, model: &Model, table: &Table, control: &Control) -> Result<Outcomes> {
        let mut outcomes = Outcomes::of(model, table, control)?;
        outcomes.weights = source_weights(table, &self.boosts);
        Ok(outcomes)
    }
}

impl Baseline {
    /// Returns the baseline, and the model's outcomes on the `rows`.
    pub fn of(
        model: &Model,
        sample: &Sample<Arranged>,
        rows: &ComparedRows,
        control: &Control,
    ) -> Result<(Self, Outcomes)> {
        let quantity = rows.table.target.as_ref().filter(|_| model.quantity.is_some());
        let outcomes = rows.predict(model, &rows.table, control)?;
        let (fit, (sketch, target, prediction)) = rayon::join(
            || Fit::of(model, &outcomes, control),
            || {
                (
                    Sketch::of(&rows.table, control),
                    quantity.map(Profile::of),
                    Profile::of(&outcomes.predictions(model)),
                )
            },
        );
        let spared = model.classes.iter().filter(|_| !rows.boosts.is_empty());
        let classes = spared.map(|class| sample.counts.of(class.name.as_bytes())).collect();
        Ok((
            Self {
                sketch: sketch?,
                classes,
                effective_rows: sample.table.weights.as_ref().map(effective_rows),
                target,
                prediction,
                fit: fit?,
            },
            outcomes,
        ))
    }
}

/// The number of equally weighted rows that would tell as much, by Kish's formula.
fn effective_rows(weights: &Column) -> u64 {
    let largest = weights.numbers().fold(0.0, f64::max);
    let add = |[sum, squares]: [f64; 2], weight: f64| [sum + weight, squares + weight * weight];
    let [sum, squares] = weights.numbers().map(|it| it / largest).fold([0.0; 2], add);
    (sum * sum / squares).round() as u64
}

impl Fit {
    pub fn of(model: &Model, outcomes: &Outcomes, control: &Control) -> Result<Self> {
        let class = model.class_of_interest();
        let metrics = outcomes.metrics(class, control)?;
        let finite = |value: f64| if value.is_finite() { value } else { 0.0 };
        let [loss, loss_error] = outcomes.plain_loss();
        Ok(Self {
            score: Metric::main(model).among(&outcomes.scores(&metrics, class)),
            loss: finite(loss),
            loss_error: finite(loss_error),
            error: metrics.error().unwrap_or(0.0),
            mean: finite(outcomes.mean(|_, predicted| predicted)),
            bias: finite(outcomes.mean(|actual, predicted| actual - predicted)),
            rmse: metrics.rmse.unwrap_or(0.0),
        })
    }
}
