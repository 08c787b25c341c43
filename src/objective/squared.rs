//! The squared error, which the mean minimises.

use super::{Measure, Metric, RowLoss, Standard, weighted_mean};

pub struct Squared;

impl RowLoss for Squared {
    fn measure(&self) -> Measure {
        Measure::SquaredError
    }

    fn metric(&self) -> Metric {
        Metric::R2
    }

    fn standard(&self, targets: &[f64], weights: &[f32], mean: f64) -> Standard {
        let variance = weighted_mean(targets.iter().map(|&it| self.loss(it, mean)), weights);
        Standard { center: mean, spread: variance.sqrt() }
    }

    fn loss(&self, target: f64, prediction: f64) -> f64 {
        (target - prediction) * (target - prediction)
    }

    fn minimised(&self, target: f32, prediction: f32) -> f64 {
        f64::from((target - prediction) * (target - prediction) / 2.0)
    }

    #[inline(always)]
    fn derivatives(&self, target: f32, prediction: f32, _: f32) -> [f32; 2] {
        [target - prediction, 1.0]
    }
}
