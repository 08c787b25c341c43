//! How well predictions match the truth.

use std::collections::BTreeMap;

use super::ranking::ratio;
use super::{Claim, Outcomes, Ranking};
use crate::model::Decision;
use crate::runtime::{Control, Result};

/// The floor of a probability in the log loss.
const LEAST_PROBABILITY: f64 = 1e-15;

/// A metric is `None` where it is undefined, as precision is when nothing is predicted positive.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metrics {
    pub rows: u64,
    pub accuracy: Option<f64>,
    pub balanced_accuracy: Option<f64>,
    pub precision: Option<f64>,
    pub recall: Option<f64>,
    pub f1: Option<f64>,
    pub auc: Option<f64>,
    pub average_precision: Option<f64>,
    pub log_loss: Option<f64>,
    pub undetermined: u64,
    pub contradictory: u64,
    pub rmse: Option<f64>,
    pub mae: Option<f64>,
    pub r2: Option<f64>,
    /// The share of the best constant's loss that the model saves, by the model's own loss.
    pub d2: Option<f64>,
    pub deviance: Option<f64>,
    pub pinball_loss: Option<f64>,
    /// The share of rows at or below the predicted quantile.
    pub coverage: Option<f64>,
}

/// By class: the weight of the rows that have it, of those predicted to have it, and of those that
/// are both.
pub(super) struct ClassTally(Vec<[f64; 3]>);

impl ClassTally {
    pub fn new(classes: usize) -> Self {
        Self(vec![[0.0; 3]; classes])
    }

    #[inline(always)]
    pub fn add(&mut self, actual: usize, predicted: Option<usize>, weight: f64) {
        self.0[actual][0] += weight;
        if let Some(predicted) = predicted {
            self.0[predicted][1] += weight;
            self.0[actual][2] += if predicted == actual { weight } else { 0.0 };
        }
    }

    /// The classes that some row has.
    fn present(&self) -> impl Iterator<Item = usize> {
        (0..self.0.len()).filter(|&class| self.0[class][0] > 0.0)
    }

    fn total(&self, index: usize) -> f64 {
        self.0.iter().map(|sums| sums[index]).sum()
    }

    /// Precision, recall and F1 are those of `positive`, or else their means over the classes that
    /// are true or predicted for some row.
    pub fn fill(&self, positive: Option<usize>, metrics: &mut Metrics) {
        let occurring = || self.0.iter().filter(|[actual, predicted, _]| actual + predicted > 0.0);
        let averaged = |metric: fn([f64; 3]) -> Option<f64>| match positive {
            Some(class) => metric(self.0[class]),
            None => mean(occurring().map(|&sums| metric(sums).unwrap_or(0.0))),
        };
        let recall = |[actual, _, correct]: [f64; 3]| ratio(correct, actual);
        metrics.accuracy = ratio(self.total(2), self.total(0));
        metrics.balanced_accuracy = mean(self.0.iter().copied().filter_map(recall));
        metrics.precision = averaged(|[_, predicted, correct]| ratio(correct, predicted));
        metrics.recall = averaged(recall);
        metrics.f1 = averaged(|[actual, predicted, both]| ratio(2.0 * both, actual + predicted));
    }
}

/// The log loss of a row whose true class had this probability.
pub(super) fn log_loss(probability: f64) -> f64 {
    -libm::log(probability.max(LEAST_PROBABILITY))
}

impl Outcomes {
    /// The number and the weight of the rows of each pair of a true and a predicted class.
    pub fn confusion(&self) -> BTreeMap<(usize, Option<usize>), (u64, f64)> {
        let mut cells = BTreeMap::<_, (u64, f64)>::new();
        for (row, (&actual, decision)) in self.actual.iter().zip(&self.decisions).enumerate() {
            let (rows, weight) = cells.entry((actual as usize, decision.class())).or_default();
            (*rows, *weight) = (*rows + 1, *weight + self.weight(row));
        }
        cells
    }

    /// Each row's probability of a class.
    pub fn claims(&self, class: usize) -> Vec<Claim> {
        let claim = |(row, &actual): (usize, &u32)| {
            Claim::new(self.probability(row, class), actual as usize == class, self.weight(row))
        };
        self.actual.iter().enumerate().map(claim).collect()
    }

    /// AUC and average precision are those of `positive`, or else their means over the classes that
    /// the rows have.
    pub fn metrics(&self, positive: Option<usize>, control: &Control) -> Result<Metrics> {
        if let Some(objective) = self.objective {
            return Ok(self.errors(objective));
        }
        let mut tally = ClassTally::new(self.classes.len());
        for (row, (&class, decision)) in self.actual.iter().zip(&self.decisions).enumerate() {
            tally.add(class as usize, decision.class(), self.weight(row));
        }
        let of_interest = positive.map_or_else(|| tally.present().collect(), |class| vec![class]);
        let (mut aucs, mut average_precisions) = (Vec::new(), Vec::new());
        let has_probabilities = !self.probabilities.is_empty();
        for &class in of_interest.iter().filter(|_| has_probabilities) {
            let (auc, average_precision) = Ranking::sort(&mut self.claims(class), control)?.areas();
            aucs.extend(auc);
            average_precisions.extend(average_precision);
        }
        let loss = |(row, &class): (usize, &u32)| {
            log_loss(self.probability(row, class as usize)) * self.weight(row)
        };
        let count = |wanted| self.decisions.iter().filter(|&&it| it == wanted).count() as u64;
        let mut metrics = Metrics {
            rows: self.actual.len() as u64,
            auc: mean(aucs.into_iter()),
            average_precision: mean(average_precisions.into_iter()),
            log_loss: has_probabilities
                .then(|| self.actual.iter().enumerate().map(loss).sum::<f64>() / tally.total(0)),
            undetermined: count(Decision::Undetermined),
            contradictory: count(Decision::Contradictory),
            ..Metrics::default()
        };
        tally.fill(positive, &mut metrics);
        Ok(metrics)
    }
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    ratio(sum, count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn metrics_match_values_worked_out_by_hand() {
        let chances = [0.9, 0.6, 0.6, 0.4, 0.2];
        let outcomes = Outcomes {
            classes: vec!["no".into(), "yes".into()],
            actual: vec![1, 1, 0, 0, 1],
            decisions: chances.map(|chance| Decision::Class(usize::from(chance > 0.5))).into(),
            probabilities: chances.iter().flat_map(|&chance| [1.0 - chance, chance]).collect(),
            ..Outcomes::default()
        };
        let metrics = outcomes.metrics(Some(1), &Control::unlimited()).unwrap();
        let pairs = [
            (metrics.accuracy, 0.6),
            (metrics.balanced_accuracy, (0.5 + 2.0 / 3.0) / 2.0),
            (metrics.precision, 2.0 / 3.0),
            (metrics.auc, 3.5 / 6.0),
            (metrics.average_precision, (1.0 + 2.0 / 3.0 + 0.6) / 3.0),
            (metrics.log_loss, -(0.9f64 * 0.6 * 0.4 * 0.6 * 0.2).ln() / 5.0),
        ];
        for (found, expected) in pairs {
            assert!((found.unwrap() - expected).abs() < 1e-12, "{found:?} is not {expected}");
        }
    }
}
