//! The pinball loss, which a quantile minimises.
//!
//! Its kink is rounded, or a few rows would decide every step. Beyond that it has no curvature, so
//! a row gets that of the parabola which has its gradient and is least at its target.

use super::{Estimate, Measure, RowLoss, Standard, large_value};

/// Half the width of the rounding, per large residual, for a median. A tail is narrower.
const SMOOTHING: f32 = 0.28;

/// For the quantile that this share of the rows does not exceed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pinball(pub f64);

impl RowLoss for Pinball {
    fn estimate(&self) -> Estimate {
        Estimate::Quantile(self.0)
    }

    fn measure(&self) -> Measure {
        Measure::PinballLoss
    }

    fn standard(&self, targets: &[f64], _: f64) -> Standard {
        let center = *targets.to_vec().select_nth_unstable_by(targets.len() / 2, f64::total_cmp).1;
        let spread = large_value(targets.iter().map(|it| (it - center).abs())).unwrap_or(1.0);
        Standard { center, spread }
    }

    fn loss(&self, target: f64, prediction: f64) -> f64 {
        (target - prediction) * if target > prediction { self.0 } else { self.0 - 1.0 }
    }

    fn minimised(&self, target: f32, prediction: f32) -> f64 {
        Self((self.0 as f32).into()).loss(target.into(), prediction.into())
    }

    /// Outliers add much to the loss, and nothing to its changes.
    fn dispersion(&self, mean_loss: f64) -> f64 {
        mean_loss.min(1.0)
    }

    fn is_rounded(&self) -> bool {
        true
    }

    #[inline(always)]
    fn derivatives(&self, target: f32, prediction: f32, large_loss: f32) -> [f32; 2] {
        let (residual, quantile) = (target - prediction, self.0 as f32);
        let width = SMOOTHING * large_loss / (quantile * (1.0 - quantile)).max(1e-12).sqrt();
        let gradient =
            (quantile - 0.5 + residual * (0.5 / width)).min(quantile).max(quantile - 1.0);
        [gradient, if residual.abs() > width { gradient / residual } else { 0.5 / width }]
    }
}
