//! All that training, measuring and predicting need to know about a loss.

use super::{Link, Metric};
use crate::runtime::simd;

/// What a prediction is meant to be, among the rows that get it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Estimate {
    Mean,
    Quantile(f64),
}

/// The name under which the metrics report the mean of a loss.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    SquaredError,
    Deviance,
    PinballLoss,
}

/// The standardisation of targets: a target is `center + spread * standardised`. Training sees only
/// standardised targets.
#[derive(Clone, Copy)]
pub struct Standard {
    pub center: f64,
    pub spread: f64,
}

impl Standard {
    /// The bound on a standardised target. A target can exceed it only for a quantile or in a row
    /// of nearly no weight, where clamping makes no difference.
    const FARTHEST: f64 = 1e5;

    pub fn apply(&self, target: f64) -> f32 {
        ((target - self.center) / self.spread).clamp(-Self::FARTHEST, Self::FARTHEST) as f32
    }
}

pub trait RowLoss: Sync {
    fn link(&self) -> Link {
        Link::Identity
    }

    fn estimate(&self) -> Estimate {
        Estimate::Mean
    }

    fn measure(&self) -> Measure;

    /// The metric that a training reports.
    fn metric(&self) -> Metric {
        Metric::D2
    }

    /// Whether the loss is defined for this target.
    fn accepts(&self, _target: f64) -> bool {
        true
    }

    /// How to standardise `targets`, whose mean is `mean`. Without `weights`, all count alike.
    fn standard(&self, targets: &[f64], weights: &[f32], mean: f64) -> Standard;

    /// The factor by which a row's loss grows when its target and its prediction are both
    /// multiplied by `factor`. Used only for losses with the log link.
    fn weight_of_factor(&self, factor: f64) -> f64 {
        factor
    }

    /// The loss of one row, as it is reported.
    fn loss(&self, target: f64, prediction: f64) -> f64;

    /// What training minimises: the loss, scaled so that [`Self::derivatives`] needs no constant
    /// factor.
    fn minimised(&self, target: f32, prediction: f32) -> f64 {
        self.loss(target.into(), prediction.into()) / 2.0
    }

    /// About the variance of a residual, given the mean of what training minimises.
    fn dispersion(&self, mean_loss: f64) -> f64 {
        2.0 * mean_loss
    }

    /// The loss of a badly predicted row, estimated from some rows' losses. It is 0 unless the
    /// derivatives depend on it.
    fn large_loss(&self, _losses: &mut dyn Iterator<Item = f64>) -> f32 {
        0.0
    }

    /// The gradient and the curvature: minus the first derivative by the score, and roughly the
    /// second. `large_loss` is the loss of a badly predicted row.
    fn derivatives(&self, target: f32, prediction: f32, large_loss: f32) -> [f32; 2];

    /// [`Self::derivatives`] of many rows. It is compiled anew for each loss, as a kernel.
    fn differentiate(
        &self,
        [targets, predictions]: [&[f32]; 2],
        large_loss: f32,
        [gradients, curvatures]: [&mut [f32]; 2],
    ) {
        let rows = gradients.iter_mut().zip(curvatures).zip(targets.iter().zip(predictions));
        simd::dispatch(
            #[inline(always)]
            || {
                for ((gradient, curvature), (&target, &prediction)) in rows {
                    [*gradient, *curvature] = self.derivatives(target, prediction, large_loss);
                }
            },
        );
    }

    /// What training minimises, summed over the rows at `places`. The lists begin at the place
    /// `first`. Without weights, all rows count alike.
    fn total(
        &self,
        [targets, predictions, weights]: [&[f32]; 3],
        places: &[u32],
        first: usize,
    ) -> f64 {
        let loss = |at: usize| {
            let weight = weights.get(at).map_or(1.0, |&weight| f64::from(weight));
            weight * self.minimised(targets[at], predictions[at])
        };
        places.iter().map(|&place| loss(place as usize - first)).sum()
    }
}
