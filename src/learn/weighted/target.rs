//! The target as training sees it: strata of rows, a loss, and the way back to the target's units.

use super::Tuning;
use super::data::Layout;
use super::loss::{Loss, Regression, Softmax};
use crate::model::Quantity;
use crate::objective::{Link, Objective, Standard, weighted_mean};
use crate::task::Task;

/// The rows from which the bounds of strata are taken.
const SAMPLED_ROWS: usize = 1000;

pub struct Target {
    pub layout: Layout,
    /// For a quantity: the standardised target at each position.
    pub values: Vec<f32>,
    standard: Standard,
}

impl Target {
    pub fn new(task: &Task, folds: usize, seed: u64, tuning: &Tuning) -> Self {
        let layout = |strata: &[u32], count| {
            Layout::new(strata, count, &task.weights, folds, seed).dealt(task.deal.as_ref(), folds)
        };
        let Some(objective) = task.objective else {
            let layout = layout(&task.labels, task.classes.len()).with_offsets(&task.offsets);
            return Self {
                layout,
                values: Vec::new(),
                standard: Standard { center: 0.0, spread: 1.0 },
            };
        };
        let (strata, count) = strata(&task.values, tuning.strata);
        let layout = layout(&strata, count);
        let standard = standard(&task.values, &task.weights, objective);
        let standardised = |&row: &u32| standard.apply(task.values[row as usize]);
        Self { values: layout.rows.iter().map(standardised).collect(), layout, standard }
    }

    pub fn loss(&self, task: &Task) -> Box<dyn Loss + '_> {
        let (layout, targets, standard) = (&self.layout, &self.values[..], self.standard);
        match task.objective {
            None => Box::new(Softmax { layout }),
            Some(row) => Box::new(Regression { row, layout, targets, standard }),
        }
    }

    /// A score of training is `offset + factor * score` in the model, as `[offset, factor]`.
    pub fn unstandardise(&self, objective: Option<Objective>) -> [f64; 2] {
        match objective.map(|it| it.link()) {
            Some(Link::Log) => [libm::log(self.standard.spread), 1.0],
            _ => [self.standard.center, self.standard.spread],
        }
    }

    pub fn quantity(&self, objective: Objective) -> Quantity {
        let spread = match objective.link() {
            // The logarithms of values that are nearly equal differ as little.
            Link::Log => {
                let deviations = self.values.iter().map(|&it| f64::from((it - 1.0).abs()));
                deviations.fold(1e-7, f64::max).min(1.0)
            }
            Link::Identity => self.standard.spread,
        };
        Quantity::new(objective, spread)
    }
}

/// Each row's stratum, of about equally large ones, and their number.
fn strata(values: &[f64], wanted: usize) -> (Vec<u32>, usize) {
    let mut sample: Vec<f64> =
        values.iter().copied().step_by((values.len() / SAMPLED_ROWS) | 1).collect();
    sample.sort_unstable_by(f64::total_cmp);
    let mut bounds: Vec<f64> =
        (1..wanted).map(|part| sample[part * sample.len() / wanted]).collect();
    bounds.dedup();
    let stratum = |value: &f64| bounds.iter().map(|bound| u32::from(value > bound)).sum();
    (values.iter().map(stratum).collect(), bounds.len() + 1)
}

pub fn standard(values: &[f64], weights: &[f32], objective: Objective) -> Standard {
    // Sums of differences from one value lose nothing to a large offset. A heavy row's value is near the mean.
    let heaviest = (0..weights.len()).max_by(|&a, &b| weights[a].total_cmp(&weights[b]));
    let origin = values[heaviest.unwrap_or(0)];
    let mean = origin + weighted_mean(values.iter().map(|it| it - origin), weights);
    let Standard { center, spread } = objective.standard(values, weights, mean);
    Standard {
        center,
        spread: if spread > Quantity::SMALLEST * f64::EPSILON { spread } else { 1.0 },
    }
}
