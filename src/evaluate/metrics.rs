//! How well predictions match the truth.

use std::collections::BTreeMap;

use crate::model::{Decision, Method, Model, Predictor};
use crate::runtime::{Control, Result};
use crate::table::{Dictionary, Table};
use rayon::prelude::*;

/// Log loss counts a probability below this as this.
const LEAST_PROBABILITY: f64 = 1e-15;

/// Predictions for rows, each made without fitting to that row.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HeldOut {
    pub rows: Vec<u32>,
    /// For each of `rows`, the probability of each class, or the value.
    pub predictions: Vec<f64>,
}

/// Rows with their true and predicted classes.
#[derive(Clone, Debug, Default)]
pub struct Outcomes {
    /// The model's classes, then any that only the rows have.
    pub classes: Vec<String>,
    pub actual: Vec<u32>,
    pub decisions: Vec<Decision>,
    /// Per row, a probability for each of the model's classes; empty unless it is `weighted`.
    pub probabilities: Vec<f64>,
}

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
}

/// One point of a ROC curve: the rows whose probability of a class is at least some value.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cutoff {
    pub positives: f64,
    pub negatives: f64,
}

impl Outcomes {
    pub fn new(model: &Model) -> Self {
        Self { classes: model.class_names(), ..Self::default() }
    }

    /// Predicts every row of a table that has the model's columns and a class in each row. The
    /// caller reserves [`Self::bytes_per_row`].
    pub fn add(
        &mut self,
        model: &Model,
        predictor: &Predictor,
        table: &Table,
        control: &Control,
    ) -> Result<()> {
        const ROWS_PER_TASK: usize = 4096;
        let (names, labels) =
            table.target.as_ref().map(|it| it.sorted_labels()).unwrap_or_default();
        let mut known: Dictionary = self.classes.iter().collect();
        let indexes: Vec<u32> = names.iter().map(|name| known.intern(name.as_bytes())).collect();
        self.classes.extend((self.classes.len()..known.len()).map(|code| known.text(code as u32)));
        self.actual.extend(labels.iter().map(|&label| indexes[label as usize]));
        let predict = |first: usize| {
            let (mut part, mut scoring, mut probabilities) =
                (Self::default(), predictor.scoring(), Vec::new());
            for row in first..labels.len().min(first + ROWS_PER_TASK) {
                control.check()?;
                predictor.score_row(table, row, &mut scoring);
                part.decisions.push(predictor.decide(&scoring));
                if model.method == Method::Weighted {
                    predictor.probabilities(&scoring, &mut probabilities);
                    part.probabilities.extend_from_slice(&probabilities);
                }
            }
            Ok(part)
        };
        let parts: Result<Vec<Self>> =
            (0..labels.len()).into_par_iter().step_by(ROWS_PER_TASK).map(predict).collect();
        for part in parts? {
            self.decisions.extend(part.decisions);
            self.probabilities.extend(part.probabilities);
        }
        Ok(())
    }

    pub fn bytes_per_row(model: &Model) -> usize {
        48 + if model.method == Method::Weighted { 8 * model.classes.len() } else { 0 }
    }

    /// `boosts` multiply each class's probability, as a correction of the model's priors did.
    pub fn of_held_out(model: &Model, held_out: &HeldOut, labels: &[u32], boosts: &[f64]) -> Self {
        let mut outcomes = Self::new(model);
        for (&row, given) in held_out.rows.iter().zip(held_out.predictions.chunks(boosts.len())) {
            let boosted = given.iter().zip(boosts).map(|(&given, boost)| given * boost);
            let total: f64 = boosted.clone().sum();
            outcomes.probabilities.extend(boosted.map(|odds| odds / total));
            outcomes.actual.push(labels[row as usize]);
        }
        outcomes.decide_again(model, None);
        outcomes
    }

    /// Decides from the probabilities. With a class and a threshold, a row is of that class
    /// exactly when its probability reaches the threshold.
    pub fn decide_again(&mut self, model: &Model, threshold: Option<(usize, f64)>) {
        let weights: Vec<f64> = model.classes.iter().map(|it| libm::exp(it.preference)).collect();
        let decide = |probabilities: &[f64]| {
            let merit =
                |class: usize| match threshold {
                    Some((positive, least)) if class == positive => {
                        if probabilities[class] >= least { f64::INFINITY } else { -1.0 }
                    }
                    _ => probabilities[class] * weights[class],
                };
            let better = |best, next| if merit(next) > merit(best) { next } else { best };
            Decision::Class((1..weights.len()).fold(0, better))
        };
        self.decisions = self.probabilities.chunks(weights.len()).map(decide).collect();
    }

    /// A row's probability of a class; 0 for a class that the model lacks.
    pub fn probability(&self, row: usize, class: usize) -> f64 {
        let known = self.probabilities.len() / self.actual.len();
        if class < known { self.probabilities[row * known + class] } else { 0.0 }
    }

    /// The rows of each pair of a true and a predicted class that occurs.
    pub fn confusion(&self) -> BTreeMap<(usize, Option<usize>), u64> {
        let mut counts = BTreeMap::new();
        for (&actual, decision) in self.actual.iter().zip(&self.decisions) {
            *counts.entry((actual as usize, decision.class())).or_default() += 1;
        }
        counts
    }

    /// Precision, recall, F1, AUC and average precision are those of `positive`, or else their
    /// means over the classes that the rows have. A row of class `c` counts `weight_of(c)` times.
    pub fn metrics(
        &self,
        positive: Option<usize>,
        weight_of: &dyn Fn(usize) -> f64,
        control: &Control,
    ) -> Result<Metrics> {
        let zeros = || vec![0.0; self.classes.len()];
        let (mut actual, mut predicted, mut correct) = (zeros(), zeros(), zeros());
        for ((class, decision), rows) in self.confusion() {
            let rows = rows as f64 * weight_of(class);
            actual[class] += rows;
            if let Some(decision) = decision {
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
                (self.probability(row, class), actual as usize == class, weight_of(actual as usize))
            };
            let claims = self.actual.iter().enumerate().map(claim).collect();
            let (auc, average_precision) = areas(&Cutoff::along(claims, control)?);
            aucs.extend(auc);
            average_precisions.extend(average_precision);
        }
        let loss = |(row, &class): (usize, &u32)| {
            let probability = self.probability(row, class as usize).max(LEAST_PROBABILITY);
            -libm::log(probability) * weight_of(class as usize)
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
        };
        let metrics = outcomes.metrics(Some(1), &|_| 1.0, &Control::unlimited()).unwrap();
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
