//! The losses of a quantity. Each works on standardised targets, so none depends on their unit.

use std::ops::Range;

use super::{Derivatives, Loss, Losses, State};
use crate::evaluate::HeldOut;
use crate::learn::weighted::data::Layout;
use crate::objective::{Estimate, Link, Objective, Standard, weighted_quantile};
use crate::runtime::simd;

/// Residuals below this, in standard deviations, are lost in the rounding of weights.
const PRECISION: f64 = 3e-4;

pub struct Regression<'a> {
    pub row: Objective,
    pub layout: &'a Layout,
    /// Standardised, by position.
    pub targets: &'a [f32],
    pub standard: Standard,
}

impl Regression<'_> {
    /// The best prediction for all of these targets or residuals, with their weights.
    fn best_constant(&self, rows: impl Iterator<Item = (f32, f32)>) -> f64 {
        match self.row.estimate() {
            Estimate::Mean => {
                let add = |(sum, total), (value, weight): (f32, f32)| {
                    (sum + f64::from(value * weight), total + f64::from(weight))
                };
                let (sum, total) = rows.fold((0.0, 0.0), add);
                sum / total.max(f64::MIN_POSITIVE)
            }
            Estimate::Quantile(share) => weighted_quantile(
                rows.map(|(value, weight)| (value.into(), weight.into())).collect(),
                share,
            ),
        }
    }
}

impl Loss for Regression<'_> {
    fn outputs(&self) -> usize {
        1
    }

    fn priors(&self, is_fitted: &dyn Fn(usize) -> bool) -> Vec<f64> {
        let fitted = (0..self.targets.len()).filter(|&position| is_fitted(position));
        let best = self.best_constant(fitted.map(|it| (self.targets[it], self.layout.weight(it))));
        vec![if self.is_multiplicative() { libm::log(best.max(1e-9)) } else { best }]
    }

    fn state(&self, priors: &[f64]) -> Vec<f32> {
        vec![if self.is_multiplicative() { libm::exp(priors[0]) } else { priors[0] } as f32]
    }

    fn is_multiplicative(&self) -> bool {
        self.row.link() == Link::Log
    }

    fn is_squared(&self) -> bool {
        self.row == Objective::Squared
    }

    fn shift(&self, state: &mut State, _: usize, rows: Range<usize>, changes: &[f32]) {
        let is_multiplicative = self.is_multiplicative();
        simd::dispatch(
            #[inline(always)]
            || {
                for (prediction, change) in state.values[rows].iter_mut().zip(changes) {
                    *prediction = match is_multiplicative {
                        true => (*prediction * change).clamp(1e-12, 1e12),
                        false => *prediction + change,
                    };
                }
            },
        );
    }

    fn differentiate(&self, state: &State, _: usize, rows: Range<usize>, into: Derivatives) {
        let targets = &self.targets[state.window.clone()][rows.clone()];
        let Derivatives { gradients, curvatures, large_loss } = into;
        self.row.differentiate([targets, &state.values[rows]], large_loss, [gradients, curvatures]);
    }

    fn large_loss(&self, states: &mut dyn Iterator<Item = &State>) -> f32 {
        const SAMPLED_ROWS: usize = 256;
        let stride = self.targets.len().div_ceil(SAMPLED_ROWS);
        let rows = states
            .flat_map(|it| self.targets[it.window.clone()].iter().zip(&it.values).step_by(stride));
        self.row.large_loss(&mut rows.map(|(&target, &it)| self.row.minimised(target, it)))
    }

    fn reach(&self, mass: f64, curvature: f64) -> f64 {
        (mass / curvature).max(PRECISION)
    }

    fn longest_step(&self) -> f64 {
        if self.is_multiplicative() { 2.0 } else { f64::MAX }
    }

    fn predict(&self, state: &State, row: usize, into: &mut Vec<f64>) {
        into.push(self.standard.center + self.standard.spread * f64::from(state.values[row]));
    }

    fn losses(&self, state: &State, positions: &[u32]) -> Losses {
        let (targets, first) = (&self.targets[state.window.clone()], state.window.start);
        let weights = self.layout.weights.get(state.window.clone()).unwrap_or_default();
        let loss = self.row.total([targets, &state.values, weights], positions, first);
        Losses { loss, errors: positions.len() }
    }

    fn dispersion(&self, losses: Losses, rows: usize) -> f64 {
        self.row.dispersion(losses.loss / rows as f64).max(PRECISION * PRECISION)
    }

    /// Fitted rows lie closer to their predictions than new ones will, which moves a quantile.
    fn correction(&self, HeldOut { predictions, .. }: &HeldOut, positions: &[u32]) -> f64 {
        let residual = |(&position, prediction): (&u32, &f64)| {
            let prediction = (prediction - self.standard.center) / self.standard.spread;
            (
                self.targets[position as usize] - prediction as f32,
                self.layout.weight(position as usize),
            )
        };
        match self.row.estimate() {
            Estimate::Mean => 0.0,
            Estimate::Quantile(_) => {
                self.best_constant(positions.iter().zip(predictions).map(residual))
            }
        }
    }
}
