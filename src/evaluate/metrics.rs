//! How well predictions match the truth.

use std::collections::BTreeMap;

use super::Outcomes;
use crate::model::Decision;
use crate::runtime::{Control, Result};

/// Log loss counts a probability below this as this.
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

/// One point of a ROC curve: the rows whose probability of a class is at least some value.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cutoff {
    pub positives: f64,
    pub negatives: f64,
}

impl Outcomes {
    /// The rows of each pair of a true and a predicted class that occurs.
    pub fn confusion(&self) -> BTreeMap<(usize, Option<usize>), u64> {
        let mut counts = BTreeMap::new();
        for (&actual, decision) in self.actual.iter().zip(&self.decisions) {
            *counts.entry((actual as usize, decision.class())).or_default() += 1;
        }
        counts
    }

    /// Precision, recall, F1, AUC and average precision are those of `positive`, or else their
    /// means over the classes that the rows have.
    pub fn metrics(&self, positive: Option<usize>, control: &Control) -> Result<Metrics> {
        if let Some(objective) = self.objective {
            return Ok(self.errors(objective));
        }
        let zeros = || vec![0.0; self.classes.len()];
        let (mut actual, mut predicted, mut correct) = (zeros(), zeros(), zeros());
        for (row, (&class, decision)) in self.actual.iter().zip(&self.decisions).enumerate() {
            let (class, rows) = (class as usize, self.weight(row));
            actual[class] += rows;
            if let Some(decision) = decision.class() {
                predicted[decision] += rows;
                correct[class] += if decision == class { rows } else { 0.0 };
            }
        }
        let present: Vec<usize> = (0..actual.len()).filter(|&class| actual[class] > 0.0).collect();
        let of_interest = positive.map_or(present.clone(), |class| vec![class]);
        let averaged = |metric: &dyn Fn(usize) -> Option<f64>| match positive {
            Some(class) => metric(class),
            None => mean(present.iter().map(|&class| metric(class).unwrap_or(0.0))),
        };
        let (mut aucs, mut average_precisions) = (Vec::new(), Vec::new());
        let has_probabilities = !self.probabilities.is_empty();
        for &class in of_interest.iter().filter(|_| has_probabilities) {
            control.check()?;
            let claim = |(row, &actual): (usize, &u32)| {
                (self.probability(row, class), actual as usize == class, self.weight(row))
            };
            let claims = self.actual.iter().enumerate().map(claim).collect();
            let (auc, average_precision) = areas(&Cutoff::along(claims, control)?);
            aucs.extend(auc);
            average_precisions.extend(average_precision);
        }
        let loss = |(row, &class): (usize, &u32)| {
            let probability = self.probability(row, class as usize).max(LEAST_PROBABILITY);
            -libm::log(probability) * self.weight(row)
        };
        let total = actual.iter().sum();
        let count = |wanted| self.decisions.iter().filter(|&&it| it == wanted).count() as u64;
        Ok(Metrics {
            rows: self.actual.len() as u64,
            accuracy: ratio(correct.iter().sum(), total),
            balanced_accuracy: mean(present.iter().map(|&class| correct[class] / actual[class])),
            precision: averaged(&|class| ratio(correct[class], predicted[class])),
            recall: averaged(&|class| ratio(correct[class], actual[class])),
            f1: averaged(&|class| ratio(2.0 * correct[class], actual[class] + predicted[class])),
            auc: mean(aucs.into_iter()),
            average_precision: mean(average_precisions.into_iter()),
            log_loss: has_probabilities
                .then(|| self.actual.iter().enumerate().map(loss).sum::<f64>() / total),
            undetermined: count(Decision::Undetermined),
            contradictory: count(Decision::Contradictory),
            ..Metrics::default()
        })
    }
}

/// The area under the ROC curve, where a tie counts half, and the average precision.
fn areas(cutoffs: &[Cutoff]) -> (Option<f64>, Option<f64>) {
    let (mut area, mut precision, mut last) = (0.0, 0.0, Cutoff::default());
    for &next in cutoffs {
        area += (next.negatives - last.negatives) * (next.positives + last.positives) / 2.0;
        precision +=
            (next.positives - last.positives) * next.positives / (next.positives + next.negatives);
        last = next;
    }
    (ratio(area, last.positives * last.negatives), ratio(precision, last.positives))
}

fn ratio(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| part / whole)
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> Option<f64> {
    let count = values.len() as f64;
    ratio(values.sum(), count)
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
