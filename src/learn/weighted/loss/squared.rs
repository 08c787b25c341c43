//! The squared error, which the mean minimises.

use super::regression::{RowLoss, mean};

pub struct Squared;

impl RowLoss for Squared {
    fn loss(&self, target: f32, prediction: f32) -> f64 {
        f64::from((target - prediction) * (target - prediction) / 2.0)
    }

    #[inline(always)]
    fn derivatives(&self, target: f32, prediction: f32, _: f32) -> [f32; 2] {
        [target - prediction, 1.0]
    }

    fn best_score(&self, rows: Vec<(f32, f32)>) -> f64 {
        mean(&rows)
    }
}
