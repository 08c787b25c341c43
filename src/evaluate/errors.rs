//! How far predicted quantities are from the truth.

use serde::{Deserialize, Serialize};

use super::{Metric, Metrics, Outcomes, Score};
use crate::model::Objective;

/// The groups of rows, by predicted value, that a calibration chart shows.
const CALIBRATION_GROUPS: usize = 10;
/// With fewer rows, a group's mean would give their values away.
const LEAST_GROUP: usize = 5;

pub fn poisson_deviance(actual: f64, predicted: f64) -> f64 {
    let surprise = if actual > 0.0 { actual * libm::log(actual / predicted) } else { 0.0 };
    2.0 * (surprise - actual + predicted)
}

#[inline(always)]
pub fn pinball_loss(quantile: f64, residual: f64) -> f64 {
    residual * if residual > 0.0 { quantile } else { quantile - 1.0 }
}

/// The least value that has this share of the weight at or below it, or 0 if there is none.
pub fn weighted_quantile(mut rows: Vec<(f64, f64)>, quantile: f64) -> f64 {
    let weight = |rows: &[(f64, f64)]| rows.iter().map(|&(_, weight)| weight).sum::<f64>();
    let (mut left, mut rest) = (quantile * weight(&rows), &mut rows[..]);
    while rest.len() > 1 {
        let middle = rest.len() / 2;
        rest.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0));
        let (lower, upper) = rest.split_at_mut(middle);
        (left, rest) = match weight(lower) {
            below if below >= left => (left, lower),
            below => (left - below, upper),
        };
    }
    rest.first().map_or(0.0, |&(value, _)| value)
}

/// Weighted sums, which stay precise where the values are large and their spread is small.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct ErrorSums {
    weight: f64,
    /// Of the true values: their mean, and the sum of their squared distances from it.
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
    fn mean(&self, of: impl Fn(f64, f64) -> f64) -> f64 {
        let rows = || self.values.iter().enumerate();
        let sum: f64 = rows()
            .map(|(row, &[actual, predicted])| self.weight(row) * of(actual, predicted))
            .sum();
        sum / rows().map(|(row, _)| self.weight(row)).sum::<f64>()
    }

    fn average(&self) -> f64 {
        let origin = self.values.first().map_or(0.0, |&[actual, _]| actual);
        origin + self.mean(|actual, _| actual - origin)
    }

    fn quantile(&self, quantile: f64) -> f64 {
        let rows = self.values.iter().zip(0..).map(|(it, row)| (it[0], self.weight(row)));
        weighted_quantile(rows.collect(), quantile)
    }

    pub(super) fn errors(&self, objective: Objective) -> Metrics {
        // The mean loss, and the share of a constant guess's loss that the predictions save.
        let judge = |loss: &dyn Fn(f64, f64) -> f64, guess: f64| {
            let own = self.mean(loss);
            (defined(own), defined(1.0 - own / self.mean(|actual, _| loss(actual, guess))))
        };
        let mut sums = ErrorSums::default();
        for (row, &[actual, predicted]) in self.values.iter().enumerate() {
            sums.add(actual, predicted, self.weight(row));
        }
        let mut metrics = Metrics { rows: self.values.len() as u64, ..Metrics::default() };
        sums.fill(&mut metrics);
        match objective {
            Objective::Squared => {}
            Objective::Poisson if self.values.iter().any(|&[actual, _]| actual < 0.0) => {
                metrics.d2 = None
            }
            Objective::Poisson => {
                (metrics.deviance, metrics.d2) = judge(&poisson_deviance, self.average())
            }
            Objective::Quantile(quantile) => {
                let loss = |actual, predicted| pinball_loss(quantile, actual - predicted);
                (metrics.pinball_loss, metrics.d2) = judge(&loss, self.quantile(quantile));
                metrics.coverage = defined(self.mean(|actual, it| f64::from(actual <= it)));
            }
        }
        metrics
    }

    /// Each is one less a ratio of two sums, whose error the delta method gives.
    pub(super) fn scores_of_values(&self, metrics: &Metrics, objective: Objective) -> Vec<Score> {
        let score = |(metric, objective): (Metric, Objective)| {
            let value = metric.of(metrics)?;
            let loss = |actual: f64, predicted: f64| match objective {
                Objective::Squared => (actual - predicted) * (actual - predicted),
                Objective::Poisson => poisson_deviance(actual, predicted),
                Objective::Quantile(quantile) => pinball_loss(quantile, actual - predicted),
            };
            let guess = match objective {
                Objective::Quantile(quantile) => self.quantile(quantile),
                _ => self.average(),
            };
            let rows = self.values.len();
            let total = self.mean(|actual, _| loss(actual, guess))
                * (0..rows).map(|row| self.weight(row)).sum::<f64>();
            let [_, variance] = self.variances(rows, |row| {
                let [actual, predicted] = self.values[row];
                let surplus = loss(actual, predicted) - (1.0 - value) * loss(actual, guess);
                self.weight(row) / total * surplus
            });
            Some(Score { metric, value, error: variance.sqrt(), baseline: 0.0 })
        };
        [(Metric::R2, Objective::Squared), (Metric::D2, objective)]
            .into_iter()
            .filter_map(score)
            .collect()
    }

    /// For groups of rows by rising prediction: its mean, the true value that it estimates, and
    /// the number of rows.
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
            let actual = match objective {
                Objective::Quantile(quantile) => {
                    let residuals = own
                        .iter()
                        .map(|&([actual, predicted], weight)| (actual - predicted, weight));
                    mean(1) + weighted_quantile(residuals.collect(), quantile)
                }
                _ => mean(0),
            };
            (mean(1), actual, size as u64)
        };
        (1..=groups).rev().map(group).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::random;

    #[test]
    fn a_weighted_quantile_is_that_of_so_many_copies() {
        let mut rng = random::generator(1, 0);
        for rows in 1..60 {
            let mut draw = |bound| random::below(&mut rng, bound);
            let rows: Vec<(usize, usize)> = (0..rows).map(|_| (draw(20), 1 + draw(4))).collect();
            let mut copies: Vec<_> = rows.iter().flat_map(|&(it, count)| vec![it; count]).collect();
            copies.sort_unstable();
            for quantile in [0.0625, 0.5, 0.875] {
                let expected = copies[(quantile * copies.len() as f64).ceil() as usize - 1];
                let rows = rows.iter().map(|&(it, count)| (it as f64, count as f64)).collect();
                assert_eq!(weighted_quantile(rows, quantile), expected as f64);
            }
        }
    }
}
