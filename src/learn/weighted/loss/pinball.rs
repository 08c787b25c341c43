//! The pinball loss, which a quantile minimises.
//!
//! It has no curvature, so each row gets that of the parabola which has its gradient and is least
//! at its target. Near the target the gradient fades, or a few rows would decide every step.

use super::regression::RowLoss;
use crate::evaluate::{pinball_loss, weighted_quantile};

pub struct Pinball {
    pub quantile: f32,
    /// The width of the fading, per step that rows ask for.
    pub smoothing: f32,
}

impl RowLoss for Pinball {
    const DISPERSION: f64 = 1.0;

    fn loss(&self, target: f32, prediction: f32) -> f32 {
        pinball_loss(self.quantile.into(), (target - prediction).into()) as f32
    }

    #[inline(always)]
    fn derivatives(&self, target: f32, prediction: f32, reach: f32) -> [f32; 2] {
        let (residual, width) = (target - prediction, self.smoothing * reach);
        let slope = if residual > 0.0 { self.quantile } else { 1.0 - self.quantile };
        let curvature = slope / if residual.abs() > width { residual.abs() } else { width };
        [curvature * residual, curvature]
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
