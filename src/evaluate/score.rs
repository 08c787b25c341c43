//! A metric's value with its sampling noise.

use super::metrics::log_loss;
use super::{Metrics, Outcomes};
use crate::objective::Metric;
use crate::runtime::{Control, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Score {
    pub metric: Metric,
    pub value: f64,
    /// One standard error.
    pub error: f64,
    /// The value that guessing gets in the main metrics, if it decides as many rows as the model
    /// does.
    pub baseline: f64,
}

/// Wilson's interval for a share, which stays between 0 and 1. `pull` is z² / n, for an interval of
/// z standard errors and n rows.
pub fn likely_shares(share: f64, pull: f64) -> [f64; 2] {
    let reach = (pull * (share * (1.0 - share) + pull / 4.0)).sqrt();
    [-reach, reach].map(|side| (share + pull / 2.0 + side) / (1.0 + pull))
}

impl Score {
    pub fn lead(&self) -> f64 {
        self.value - self.baseline
    }
}

impl Metric {
    pub fn among(self, scores: &[Score]) -> Option<Score> {
        scores.iter().find(|score| score.metric == self).copied()
    }
}

impl Outcomes {
    /// The scores that these rows define. `metrics` must come from the same rows, for the class
    /// `positive`.
    pub fn scores(&self, metrics: &Metrics, positive: Option<usize>) -> Vec<Score> {
        let scores = match self.objective {
            Some(objective) => self.scores_of_values(metrics, objective),
            None => self.scores_of_classes(metrics, positive),
        };
        scores.into_iter().filter(|it| it.value.is_finite() && it.error.is_finite()).collect()
    }

    /// The scores for the class named `positive`. It is given by name, since two models may number
    /// their classes differently.
    pub fn scores_for(&self, positive: Option<&str>, control: &Control) -> Result<Vec<Score>> {
        let class = positive.and_then(|name| self.class_named(name));
        Ok(self.scores(&self.metrics(class, control)?, class))
    }

    /// The mean of the log loss, the absolute error or else of wrong decisions, and its standard
    /// error. Unlike a squared error, none of these is dominated by a few outliers.
    pub fn plain_loss(&self) -> [f64; 2] {
        let loss = |row: usize| match self.values.get(row) {
            Some([actual, predicted]) => (actual - predicted).abs(),
            None if self.probabilities.is_empty() => {
                1.0 - self.claim(row, self.actual[row] as usize)
            }
            None => log_loss(self.probability(row, self.actual[row] as usize)),
        };
        let (rows, losses) = (self.rows(), Vec::from_iter((0..self.rows()).map(loss)));
        let total: f64 = (0..rows).map(|row| self.weight(row)).sum();
        let mean = self.mean_of_rows(rows, |row| losses[row]);
        [
            mean,
            self.variances(rows, |row| self.weight(row) / total * (losses[row] - mean))[1].sqrt(),
        ]
    }

    fn scores_of_classes(&self, metrics: &Metrics, positive: Option<usize>) -> Vec<Score> {
        let miss = |row: usize| 1.0 - self.claim(row, self.actual[row] as usize);
        // By class: the sums of the weights, of their squares and of the weighted misses.
        let mut sums = vec![[0.0; 3]; self.classes.len()];
        for (row, &class) in self.actual.iter().enumerate() {
            let ([total, squares, misses], weight) = (&mut sums[class as usize], self.weight(row));
            (*total, *squares, *misses) =
                (*total + weight, *squares + weight * weight, *misses + weight * miss(row));
        }
        let inverse_sizes =
            || sums.iter().filter(|it| it[0] > 0.0).map(|it| it[1] / (it[0] * it[0]));
        let classes = inverse_sizes().count() as f64;
        if classes < 2.0 || positive.is_some_and(|class| sums[class][0] == 0.0) {
            return Vec::new();
        }
        let [alone, grouped] = self.variances(self.actual.len(), |row| {
            let [total, _, misses] = sums[self.actual[row] as usize];
            self.weight(row) * (miss(row) - misses / total) / total
        });
        let design_effect = if alone > 0.0 { grouped / alone } else { 1.0 };
        // The inverse of the effective number of rows: for a mean over the classes, and for a
        // single class.
        let of_mean = design_effect * inverse_sizes().sum::<f64>() / (classes * classes);
        let of_class = if positive.is_some() { classes * classes * of_mean } else { of_mean };
        let undecided = (metrics.undetermined + metrics.contradictory) as f64 / metrics.rows as f64;
        let score = |metric: Metric| {
            let value = metric.of(metrics)?;
            let (variance, baseline) = match metric {
                // The larger of the two terms of Hanley and McNeil.
                Metric::Auc => {
                    let area = value.max(1.0 - value);
                    (of_class * area * area * (1.0 - area) / (1.0 + area), 0.5)
                }
                Metric::BalancedAccuracy => {
                    (of_mean * value * (1.0 - value), (1.0 - undecided) / classes)
                }
                _ => (of_class * value * (1.0 - value), 0.0),
            };
            Some(Score { metric, value, error: variance.max(0.0).sqrt(), baseline })
        };
        Metric::ALL.into_iter().filter_map(score).collect()
    }

    /// The variance of a sum of terms with the mean 0: if rows are independent, and if groups are.
    pub(super) fn variances(&self, rows: usize, term: impl Fn(usize) -> f64) -> [f64; 2] {
        let alone: f64 = (0..rows).map(|row| term(row).powi(2)).sum();
        let mut terms: Vec<(u32, f64)> =
            self.groups.iter().copied().zip((0..rows).map(term)).collect();
        terms.sort_by_key(|&(group, _)| group);
        let sums = || {
            terms.chunk_by(|a, b| a.0 == b.0).map(|group| group.iter().map(|it| it.1).sum::<f64>())
        };
        // Few groups give a poor estimate of their spread, so it is widened as in Student's
        // distribution.
        let caution = 1.0 + 6.0 / sums().count().max(1) as f64;
        [alone, alone.max(caution * sums().map(|sum| sum * sum).sum::<f64>())]
    }
}
