//! Poisson's deviance, with the logarithm of the mean as the score.

use super::{Link, Measure, RowLoss, Standard};

pub struct Poisson;

impl RowLoss for Poisson {
    fn link(&self) -> Link {
        Link::Log
    }

    fn measure(&self) -> Measure {
        Measure::Deviance
    }

    fn accepts(&self, target: f64) -> bool {
        target >= 0.0
    }

    fn standard(&self, _: &[f64], _: &[f32], mean: f64) -> Standard {
        Standard { center: 0.0, spread: mean }
    }

    fn loss(&self, target: f64, prediction: f64) -> f64 {
        let surprise = if target > 0.0 { target * libm::log(target / prediction) } else { 0.0 };
        2.0 * (surprise - target + prediction)
    }

    /// The true curvature is the prediction. A step towards a far higher target would overshoot
    /// with it, so half of a positive gradient is added.
    #[inline(always)]
    fn derivatives(&self, target: f32, prediction: f32, _: f32) -> [f32; 2] {
        let gradient = target - prediction;
        [gradient, prediction + if gradient > 0.0 { gradient / 2.0 } else { 0.0 }]
    }
}
