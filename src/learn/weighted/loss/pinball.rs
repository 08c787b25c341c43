//! The pinball loss, which a quantile minimises.
//!
//! Its kink is rounded, or a few rows would decide every step. Beyond that it has no curvature, so
//! a row gets that of the parabola which has its gradient and is least at its target.

use super::regression::RowLoss;
use crate::evaluate::{pinball_loss, weighted_quantile};

pub struct Pinball {
    pub quantile: f32,
    /// Half the width of the rounding, per large residual, for a median. A tail is narrower.
    pub smoothing: f32,
}

impl RowLoss for Pinball {
    const IS_ROUNDED: bool = true;

    /// Outliers add much to the loss, and nothing to its changes.
    fn dispersion(mean_loss: f64) -> f64 {
        mean_loss.min(1.0)
    }

    fn loss(&self, target: f32, prediction: f32) -> f64 {
        pinball_loss(self.quantile.into(), f64::from(target) - f64::from(prediction))
    }

    #[inline(always)]
    fn derivatives(&self, target: f32, prediction: f32, large_loss: f32) -> [f32; 2] {
        let (residual, quantile) = (target - prediction, self.quantile);
        let width = self.smoothing * large_loss / (quantile * (1.0 - quantile)).max(1e-12).sqrt();
        let gradient =
            (quantile - 0.5 + residual * (0.5 / width)).min(quantile).max(quantile - 1.0);
        [gradient, if residual.abs() > width { gradient / residual } else { 0.5 / width }]
    }

    fn best_score(&self, rows: Vec<(f32, f32)>) -> f64 {
        let rows = rows.into_iter().map(|(value, weight)| (value.into(), weight.into()));
        weighted_quantile(rows.collect(), self.quantile.into())
    }

    /// Fitted rows lie closer to their predictions than new ones will.
    fn correction(&self, residuals: Vec<(f32, f32)>) -> f64 {
        self.best_score(residuals)
    }
}
