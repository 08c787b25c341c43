//! The pinball loss, which a quantile minimises.
//!
//! Its kink is rounded, or a few rows would decide every step. Beyond the rounding the loss has no
//! curvature, so a row gets the curvature of the parabola that has the row's gradient and is least
//! at the row's target.

use super::{Estimate, Measure, RowLoss, Standard, large_value, weighted_quantile};

/// The half-width of the rounded kink for a median, in large residuals. It is narrower for a
/// quantile in a tail.
const SMOOTHING: f32 = 0.28;
/// The floor of `large_loss`. Smaller losses are lost in the rounding of weights.
const LEAST_LARGE_LOSS: f64 = 9e-8;

/// The loss for one quantile, which is given as the share of the rows at or below it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pinball(pub f64);

impl RowLoss for Pinball {
    fn estimate(&self) -> Estimate {
        Estimate::Quantile(self.0)
    }

    fn measure(&self) -> Measure {
        Measure::PinballLoss
    }

    fn standard(&self, targets: &[f64], weights: &[f32], _: f64) -> Standard {
        const SAMPLED_ROWS: usize = 4096;
        let rows = (0..targets.len()).step_by(targets.len().div_ceil(SAMPLED_ROWS));
        let rows = rows.map(|row| (targets[row], weights.get(row).map_or(1.0, |&it| it.into())));
        let center = weighted_quantile(rows.clone().collect(), 0.5);
        let spread = large_value(rows.map(|(target, weight)| ((target - center).abs(), weight)));
        // The sample may have missed the few targets that differ.
        let any = || large_value(targets.iter().map(|it| ((it - center).abs(), 1.0)));
        Standard { center, spread: spread.or_else(any).unwrap_or(1.0) }
    }

    fn loss(&self, target: f64, prediction: f64) -> f64 {
        (target - prediction) * if target > prediction { self.0 } else { self.0 - 1.0 }
    }

    fn minimised(&self, target: f32, prediction: f32) -> f64 {
        Self((self.0 as f32).into()).loss(target.into(), prediction.into())
    }

    /// Capped, since outliers add much to the loss and nothing to its changes. Without outliers the
    /// mean loss is about a quarter of the spread.
    fn dispersion(&self, mean_loss: f64) -> f64 {
        mean_loss.min(0.3)
    }

    /// Capped at twice the mean loss. Rounding the kink adds to every row's loss, so it must be
    /// slight where few rows have any loss.
    fn large_loss(&self, losses: &mut dyn Iterator<Item = f64>) -> f32 {
        let losses = Vec::from_iter(losses);
        let mean = losses.iter().sum::<f64>() / losses.len() as f64;
        let large = large_value(losses.into_iter().map(|it| (it, 1.0)));
        large.map_or(0.01, |it| it.min(2.0 * mean)).max(LEAST_LARGE_LOSS) as f32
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
