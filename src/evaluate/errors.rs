//! How far predicted quantities are from the truth.

use serde::{Deserialize, Serialize};

use super::{Metrics, Outcomes, Score};
use crate::objective::{Estimate, Measure, Metric, Objective, weighted_quantile};

/// The groups of rows, by predicted value, that a calibration chart shows.
const CALIBRATION_GROUPS: usize = 10;
/// The fewest rows of a group. The mean of fewer would give their values away.
const LEAST_GROUP: usize = 5;

/// Weighted sums, which stay precise where the values are large and their spread is small.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct ErrorSums {
    weight: f64,
    /// The mean of the true values. `spread` is the sum of their squared distances from it.
    mean: f64,
    spread: f64,
    squared: f64,
    absolute: f64,
}

impl ErrorSums {
    #[inline(always)]
    pub fn add(&mut self, actual: f64, predicted: f64, weight: f64) {
        let error = (actual - predicted).abs();
        let (squared, absolute) = (weight * error * error, weight * error);
        *self = self.merged(Self { weight, mean: actual, spread: 0.0, squared, absolute });
    }

    /// By the formula of Chan, Golub and LeVeque.
    #[inline(always)]
    pub fn merged(self, other: Self) -> Self {
        if self.weight == 0.0 {
            return other;
        }
        let (weight, gap) = (self.weight + other.weight, other.mean - self.mean);
        let shift = gap * (other.weight / weight);
        Self {
            weight,
            mean: self.mean + shift,
            spread: self.spread + other.spread + gap * shift * self.weight,
            squared: self.squared + other.squared,
            absolute: self.absolute + other.absolute,
        }
    }

    pub fn fill(&self, metrics: &mut Metrics) {
        metrics.rmse = defined((self.squared / self.weight).sqrt());
        metrics.mae = defined(self.absolute / self.weight);
        metrics.r2 = defined(1.0 - self.squared / self.spread);
        metrics.d2 = metrics.r2;
    }
}

fn defined(value: f64) -> Option<f64> {
    value.is_finite().then_some(value)
}

impl Outcomes {
    /// The weighted mean of a function of the true and the predicted value.
    pub fn mean(&self, of: impl Fn(f64, f64) -> f64) -> f64 {
        self.mean_of_rows(self.values.len(), |row| of(self.values[row][0], self.values[row][1]))
    }

    /// The weighted mean of a function of the first `rows` rows.
    pub fn mean_of_rows(&self, rows: usize, of: impl Fn(usize) -> f64) -> f64 {
        let sum: f64 = (0..rows).map(|row| self.weight(row) * of(row)).sum();
        sum / (0..rows).map(|row| self.weight(row)).sum::<f64>()
    }

    /// The best prediction that is the same for all rows.
    fn best_constant(&self, objective: Objective) -> f64 {
        let origin = self.values.first().map_or(0.0, |&[actual, _]| actual);
        match objective.estimate() {
            Estimate::Mean => origin + self.mean(|actual, _| actual - origin),
            Estimate::Quantile(share) => {
                let rows = self.values.iter().zip(0..).map(|(it, row)| (it[0], self.weight(row)));
                weighted_quantile(rows.collect(), share)
            }
        }
    }

    /// What guessing predicts for a row: the best constant, or the overall rate times the row's
    /// exposure.
    fn guess(&self, objective: Objective) -> impl Fn(usize) -> f64 {
        let rate = match self.exposures.len() {
            0 => self.best_constant(objective),
            rows => {
                self.mean(|actual, _| actual) / self.mean_of_rows(rows, |row| self.exposures[row])
            }
        };
        move |row| rate * self.exposures.get(row).unwrap_or(&1.0)
    }

    /// The mean loss of other predictions than the model's.
    fn loss_of(&self, objective: Objective, prediction: impl Fn(usize) -> f64) -> f64 {
        self.mean_of_rows(self.values.len(), |row| {
            objective.loss(self.values[row][0], prediction(row))
        })
    }

    pub(super) fn errors(&self, objective: Objective) -> Metrics {
        let mut sums = ErrorSums::default();
        for (row, &[actual, predicted]) in self.values.iter().enumerate() {
            sums.add(actual, predicted, self.weight(row));
        }
        let mut metrics = Metrics { rows: self.values.len() as u64, ..Metrics::default() };
        sums.fill(&mut metrics);
        let reported = match objective.measure() {
            Measure::SquaredError => return metrics,
            Measure::Deviance => &mut metrics.deviance,
            Measure::PinballLoss => &mut metrics.pinball_loss,
        };
        metrics.d2 = None;
        if self.values.iter().all(|&[actual, _]| objective.accepts(actual)) {
            let own = self.mean(|actual, it| objective.loss(actual, it));
            *reported = defined(own);
            metrics.d2 = defined(1.0 - own / self.loss_of(objective, self.guess(objective)));
        }
        if objective.estimate() != Estimate::Mean {
            metrics.coverage = defined(self.mean(|actual, it| f64::from(actual <= it)));
        }
        metrics
    }

    /// R² and D² with their standard errors. D² compares the model with guessing. R² compares it with
    /// the mean, which guessing beats if there is an exposure.
    pub(super) fn scores_of_values(&self, metrics: &Metrics, objective: Objective) -> Vec<Score> {
        if self.values.is_empty() {
            return Vec::new();
        }
        let (squared, guess) = (Objective::Squared, self.guess(objective));
        let mean = self.best_constant(squared);
        let baseline = match self.exposures.is_empty() {
            true => 0.0,
            false => 1.0 - self.loss_of(squared, &guess) / self.loss_of(squared, |_| mean),
        };
        let r2 = self.score_against(metrics, Metric::R2, squared, |_| mean);
        let d2 = self.score_against(metrics, Metric::D2, objective, guess);
        r2.map(|it| Score { baseline, ..it }).into_iter().chain(d2).collect()
    }

    /// A metric that is 1 minus the ratio of the model's loss to that of a `rival`. The delta method
    /// gives its error.
    fn score_against(
        &self,
        metrics: &Metrics,
        metric: Metric,
        objective: Objective,
        rival: impl Fn(usize) -> f64,
    ) -> Option<Score> {
        let (value, rows) = (metric.of(metrics)?, self.values.len());
        let total =
            self.loss_of(objective, &rival) * (0..rows).map(|row| self.weight(row)).sum::<f64>();
        let [_, variance] = self.variances(rows, |row| {
            let [actual, predicted] = self.values[row];
            let surplus = objective.loss(actual, predicted)
                - (1.0 - value) * objective.loss(actual, rival(row));
            self.weight(row) / total * surplus
        });
        Some(Score { metric, value, error: variance.sqrt(), baseline: 0.0 })
    }

    /// For groups of rows by rising prediction: the mean prediction, the true value that it
    /// estimates, and the number of rows.
    pub(super) fn calibration_of_values(&self, objective: Objective) -> Vec<(f64, f64, u64)> {
        let mut rows: Vec<_> =
            self.values.iter().zip(0..).map(|(&it, row)| (it, self.weight(row))).collect();
        let groups = CALIBRATION_GROUPS.min(rows.len() / LEAST_GROUP);
        let mut rest = &mut rows[..];
        let group = |left: usize| {
            let size = rest.len() / left;
            rest.select_nth_unstable_by(size - 1, |a, b| a.0[1].total_cmp(&b.0[1]));
            let own;
            (own, rest) = std::mem::take(&mut rest).split_at_mut(size);
            let weight: f64 = own.iter().map(|&(_, weight)| weight).sum();
            let mean = |side: usize| {
                own.iter().map(|(it, weight)| it[side] * weight).sum::<f64>() / weight
            };
            let actual = match objective.estimate() {
                Estimate::Quantile(quantile) => {
                    let residuals = own
                        .iter()
                        .map(|&([actual, predicted], weight)| (actual - predicted, weight));
                    mean(1) + weighted_quantile(residuals.collect(), quantile)
                }
                Estimate::Mean => mean(0),
            };
            (mean(1), actual, size as u64)
        };
        (1..=groups).rev().map(group).collect()
    }
}
