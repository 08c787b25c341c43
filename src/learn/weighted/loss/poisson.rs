//! Half of Poisson's deviance, with the logarithm of the mean as the score.

use super::regression::{RowLoss, mean};
use crate::evaluate::poisson_deviance;

pub struct Poisson;

impl RowLoss for Poisson {
    const IS_MULTIPLICATIVE: bool = true;

    fn loss(&self, target: f32, prediction: f32) -> f64 {
        poisson_deviance(target.into(), prediction.into()) / 2.0
    }

    /// The true curvature is the prediction, by which a step towards a far higher target overshoots.
    #[inline(always)]
    fn derivatives(&self, target: f32, prediction: f32, _: f32) -> [f32; 2] {
        let gradient = target - prediction;
        [gradient, prediction + if gradient > 0.0 { gradient / 2.0 } else { 0.0 }]
    }

    fn best_score(&self, rows: Vec<(f32, f32)>) -> f64 {
        libm::log(mean(&rows).max(1e-9))
    }
}
