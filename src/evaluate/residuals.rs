//! How the errors of a predicted quantity are spread.

use super::Outcomes;
use crate::objective::weighted_quantile;

const QUANTILES: [f64; 5] = [0.1, 0.25, 0.5, 0.75, 0.9];
const MOST_GROUPS: usize = 10;
/// The fewest rows of a group. With fewer, the outer quantiles would be the errors of the most
/// unusual rows.
const LEAST_GROUP: usize = 30;
/// More rows would not change a chart.
const ENOUGH_ROWS: usize = 20_000;

/// The spread of the errors in a group of rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Residuals {
    /// The mean prediction.
    pub predicted: f64,
    /// The first decile, the quartiles and the last decile of the truth less the prediction.
    pub quantiles: [f64; 5],
}

/// A prediction, its error and the row's weight.
type Row = [f64; 3];

impl Residuals {
    fn of(rows: &[Row]) -> Self {
        let errors = Vec::from_iter(rows.iter().map(|&[_, error, weight]| (error, weight)));
        let quantiles = QUANTILES.map(|share| weighted_quantile(errors.clone(), share));
        // Two digits are enough for a chart, and tell little of the row that a quantile fell on.
        let size = quantiles.iter().fold(0.0, |most, it| it.abs().max(most));
        let last = libm::log10(size).floor().clamp(-300.0, 300.0) - 1.0;
        let round = |it: f64| format!("{}e{last}", (it / libm::exp10(last)).round()).parse();
        let sum = |term: fn(&Row) -> f64| rows.iter().map(term).sum::<f64>();
        Self {
            predicted: sum(|it| it[0] * it[2]) / sum(|it| it[2]),
            quantiles: quantiles.map(|it| round(it).unwrap_or(0.0)),
        }
    }
}

impl Outcomes {
    /// The residuals of all rows, and then of equal groups by rising prediction, as far as there
    /// are enough rows.
    pub(super) fn residuals(&self) -> Vec<Residuals> {
        let some = self.values.iter().enumerate().step_by((self.values.len() / ENOUGH_ROWS) | 1);
        let mut rows =
            Vec::from_iter(some.map(|(row, &[actual, predicted])| {
                [predicted, actual - predicted, self.weight(row)]
            }));
        rows.retain(|row| row.iter().all(|it| it.is_finite()));
        rows.sort_by(|a, b| a[0].total_cmp(&b[0]));
        let groups = MOST_GROUPS.min(rows.len() / LEAST_GROUP);
        let mut residuals = Vec::from_iter((groups > 0).then(|| Residuals::of(&rows)));
        // Rows with equal predictions stay in one group, as their order may depend on the true
        // value.
        let (mut start, mut end) = (0, 0);
        for ties in rows.chunk_by(|a, b| a[0] == b[0]).filter(|_| groups > 1) {
            end += ties.len();
            let left = rows.len() - end;
            if left == 0 || end - start >= rows.len() / groups && left >= LEAST_GROUP {
                residuals.push(Residuals::of(&rows[start..end]));
                start = end;
            }
        }
        residuals
    }
}
