//! The losses of a quantity. Each works on standardised targets, so none depends on their unit.

use std::ops::Range;

use super::{Derivatives, Loss, Losses, State};
use crate::evaluate::HeldOut;
use crate::learn::weighted::data::Layout;
use crate::runtime::simd;

/// Residuals below this, in standard deviations, are lost in the rounding of weights.
const PRECISION: f64 = 3e-4;

/// The loss of one row.
pub trait RowLoss: Sync {
    /// Whether the prediction is the exponential of the score.
    const IS_MULTIPLICATIVE: bool = false;
    /// Whether the derivatives depend on the size of the losses.
    const IS_ROUNDED: bool = false;

    /// About the variance of a residual.
    fn dispersion(mean_loss: f64) -> f64 {
        2.0 * mean_loss
    }

    fn loss(&self, target: f32, prediction: f32) -> f64;

    /// The gradient and the curvature.
    fn derivatives(&self, target: f32, prediction: f32, large_loss: f32) -> [f32; 2];

    /// The score that is best for all these targets and their weights.
    fn best_score(&self, rows: Vec<(f32, f32)>) -> f64;

    /// What to add to all scores, given the residuals of held-out rows and their weights.
    fn correction(&self, _residuals: Vec<(f32, f32)>) -> f64 {
        0.0
    }
}

/// A target is `center + spread * standardised`.
#[derive(Clone, Copy)]
pub struct Standard {
    pub center: f64,
    pub spread: f64,
}

pub struct Regression<'a, L> {
    pub row: L,
    pub layout: &'a Layout,
    /// Standardised, by position.
    pub targets: &'a [f32],
    pub standard: Standard,
}

impl<L: RowLoss> Loss for Regression<'_, L> {
    fn outputs(&self) -> usize {
        1
    }

    fn priors(&self, is_fitted: &dyn Fn(usize) -> bool) -> Vec<f64> {
        let fitted = (0..self.targets.len()).filter(|&position| is_fitted(position));
        vec![
            self.row
                .best_score(fitted.map(|it| (self.targets[it], self.layout.weight(it))).collect()),
        ]
    }

    fn state(&self, priors: &[f64]) -> Vec<f32> {
        vec![if L::IS_MULTIPLICATIVE { libm::exp(priors[0]) } else { priors[0] } as f32]
    }

    fn is_multiplicative(&self) -> bool {
        L::IS_MULTIPLICATIVE
    }

    fn shift(&self, state: &mut State, _: usize, rows: Range<usize>, changes: &[f32]) {
        simd::dispatch(
            #[inline(always)]
            || {
                for (prediction, change) in state.values[rows].iter_mut().zip(changes) {
                    *prediction = match L::IS_MULTIPLICATIVE {
                        true => (*prediction * change).clamp(1e-12, 1e12),
                        false => *prediction + change,
                    };
                }
            },
        );
    }

    fn differentiate(&self, state: &State, _: usize, rows: Range<usize>, into: Derivatives) {
        let targets = &self.targets[state.window.clone()][rows.clone()];
        let inputs = targets.iter().zip(&state.values[rows]);
        let outputs = into.gradients.iter_mut().zip(into.curvatures);
        simd::dispatch(
            #[inline(always)]
            || {
                for ((gradient, curvature), (&target, &prediction)) in outputs.zip(inputs) {
                    [*gradient, *curvature] =
                        self.row.derivatives(target, prediction, into.large_loss);
                }
            },
        );
    }

    fn large_loss(&self, states: &mut dyn Iterator<Item = &State>) -> f32 {
        const SAMPLED_ROWS: usize = 256;
        if !L::IS_ROUNDED {
            return 0.0;
        }
        let stride = self.targets.len().div_ceil(SAMPLED_ROWS);
        let rows = states
            .flat_map(|it| self.targets[it.window.clone()].iter().zip(&it.values).step_by(stride));
        let losses: Vec<f64> =
            rows.map(|(&target, &prediction)| self.row.loss(target, prediction)).collect();
        // Rounding costs every row something, so it must be slight where few rows have any loss.
        let mean = losses.iter().sum::<f64>() / losses.len() as f64;
        large_value(losses.into_iter())
            .map_or(0.01, |it| it.min(2.0 * mean))
            .max(PRECISION * PRECISION) as f32
    }

    fn reach(&self, mass: f64, curvature: f64) -> f64 {
        (mass / curvature).max(PRECISION)
    }

    fn longest_step(&self) -> f64 {
        if L::IS_MULTIPLICATIVE { 2.0 } else { f64::MAX }
    }

    fn predict(&self, state: &State, row: usize, into: &mut Vec<f64>) {
        into.push(self.standard.center + self.standard.spread * f64::from(state.values[row]));
    }

    fn losses(&self, state: &State, positions: &[u32]) -> Losses {
        let loss = |position: usize| {
            let prediction = state.values[position - state.window.start];
            f64::from(self.layout.weight(position))
                * self.row.loss(self.targets[position], prediction)
        };
        let loss = positions.iter().map(|&position| loss(position as usize)).sum();
        Losses { loss, errors: positions.len() }
    }

    fn dispersion(&self, losses: Losses, rows: usize) -> f64 {
        L::dispersion(losses.loss / rows as f64).max(PRECISION * PRECISION)
    }

    fn correction(&self, HeldOut { predictions, .. }: &HeldOut, positions: &[u32]) -> f64 {
        let residual = |(&position, prediction): (&u32, &f64)| {
            let prediction = (prediction - self.standard.center) / self.standard.spread;
            (
                self.targets[position as usize] - prediction as f32,
                self.layout.weight(position as usize),
            )
        };
        self.row.correction(positions.iter().zip(predictions).map(residual).collect())
    }
}

/// The one that a tenth of the positive values exceed. Neither ties at 0 nor outliers move it.
pub fn large_value(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.filter(|&it| it > 0.0).collect();
    let rank = values.len().checked_sub(1)? * 9 / 10;
    Some(*values.select_nth_unstable_by(rank, f64::total_cmp).1)
}

pub fn mean(rows: &[(f32, f32)]) -> f64 {
    let sum = |of: fn(&(f32, f32)) -> f32| rows.iter().map(|row| f64::from(of(row))).sum::<f64>();
    sum(|(value, weight)| value * weight) / sum(|&(_, weight)| weight).max(f64::MIN_POSITIVE)
}
