//! The losses of a quantity. Each works on standardised targets, so none depends on their unit.

use std::ops::Range;

use super::{Calibration, Derivatives, Loss, Losses, State};
use crate::evaluate::HeldOut;
use crate::learn::weighted::data::Layout;
use crate::runtime::simd;

/// Residuals below this, in standard deviations, are lost in the rounding of weights.
const PRECISION: f64 = 3e-4;

/// The loss of one row.
pub trait RowLoss: Sync {
    /// Whether the prediction is the exponential of the score.
    const IS_MULTIPLICATIVE: bool = false;
    /// The variance of a residual over the mean loss.
    const DISPERSION: f64 = 2.0;

    fn loss(&self, target: f32, prediction: f32) -> f32;

    /// The gradient and the curvature. `reach` is the mean step that rows last asked for.
    fn derivatives(&self, target: f32, prediction: f32, reach: f32) -> [f32; 2];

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
                    [*gradient, *curvature] = self.row.derivatives(target, prediction, into.reach);
                }
            },
        );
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
            f64::from(
                self.layout.weight(position) * self.row.loss(self.targets[position], prediction),
            )
        };
        let own = positions.iter().map(|&position| loss(position as usize)).sum();
        Losses { own, compared: own, errors: positions.len() }
    }

    fn dispersion(&self, losses: Losses, rows: usize) -> f64 {
        (L::DISPERSION * losses.own / rows as f64).max(PRECISION * PRECISION)
    }

    fn calibration(&self, HeldOut { predictions, .. }: &HeldOut, positions: &[u32]) -> Calibration {
        let residual = |(&position, prediction): (&u32, &f64)| {
            let prediction = (prediction - self.standard.center) / self.standard.spread;
            (
                self.targets[position as usize] - prediction as f32,
                self.layout.weight(position as usize),
            )
        };
        let offset = self.row.correction(positions.iter().zip(predictions).map(residual).collect());
        Calibration { factor: 1.0, offset }
    }
}

pub fn mean(rows: &[(f32, f32)]) -> f64 {
    let sum = |of: fn(&(f32, f32)) -> f32| rows.iter().map(|row| f64::from(of(row))).sum::<f64>();
    sum(|(value, weight)| value * weight) / sum(|&(_, weight)| weight).max(f64::MIN_POSITIVE)
}
