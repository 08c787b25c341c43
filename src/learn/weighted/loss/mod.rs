//! What training minimises. The search and the boosting see only gradients and curvatures.

mod regression;
mod softmax;

use std::ops::Range;

use crate::evaluate::HeldOut;
pub use regression::Regression;
pub use softmax::Softmax;

/// A row has a few scores, each the sum of a prior and of the rules that fire. Rows are named by
/// their positions in the layout.
pub trait Loss: Sync {
    /// The scores that rules change. If there is one, they may lower it as well as raise it.
    fn outputs(&self) -> usize;

    /// The best scores without any rule. The first ones are those of the outputs.
    fn priors(&self, is_fitted: &dyn Fn(usize) -> bool) -> Vec<f64>;

    /// The form in which a row with these scores is kept, which saves work in each pass.
    fn state(&self, priors: &[f64]) -> Vec<f32>;

    /// Whether the state holds exponentials, so that a step multiplies it.
    fn is_multiplicative(&self) -> bool;

    /// Whether a gradient grows without bound as a score moves off, and in proportion.
    fn is_squared(&self) -> bool {
        false
    }

    /// Applies each row's change of one output.
    fn shift(&self, state: &mut State, output: usize, rows: Range<usize>, changes: &[f32]);

    /// Undoes the rounding errors of as many shifts as there are outputs.
    fn tidy(&self, _state: &mut State) {}

    /// Minus the first derivative of each row's loss by an output, and about the second.
    fn differentiate(&self, state: &State, output: usize, rows: Range<usize>, into: Derivatives);

    /// The loss of a badly predicted row, if the derivatives depend on it.
    fn large_loss(&self, _states: &mut dyn Iterator<Item = &State>) -> f32 {
        0.0
    }

    /// The positions whose gradient is positive, if they are always the same.
    fn examples(&self, _output: usize) -> Option<Range<usize>> {
        None
    }

    /// The step that a typical row asks for, given the sums of the gradients' sizes and of the
    /// curvatures. Gradients are measured in it, so that all losses look alike.
    fn reach(&self, mass: f64, curvature: f64) -> f64;

    /// No step moves a score further; the quadratic model of the loss does not hold beyond.
    fn longest_step(&self) -> f64;

    /// Adds a row's probability of each class, or its value.
    fn predict(&self, state: &State, row: usize, into: &mut Vec<f64>);

    /// Of increasing positions in the state's window.
    fn losses(&self, state: &State, positions: &[u32]) -> Losses;

    /// The fall in loss that chance allows one free weight, doubled, given the losses of some rows.
    fn dispersion(&self, losses: Losses, rows: usize) -> f64;

    /// What to add to every score, given the predictions for these held-out positions.
    fn correction(&self, _held_out: &HeldOut, _positions: &[u32]) -> f64 {
        0.0
    }
}

/// The scores of a block of rows. Its rows count from the window's start.
#[derive(Clone)]
pub struct State {
    pub window: Range<usize>,
    /// For each value of [`Loss::state`], that of every row.
    values: Vec<f32>,
}

impl State {
    pub fn new(window: Range<usize>, of_a_row: &[f32]) -> Self {
        let values = of_a_row.iter().flat_map(|&it| std::iter::repeat_n(it, window.len()));
        Self { values: values.collect(), window }
    }

    #[inline(always)]
    fn column(&self, index: usize) -> &[f32] {
        &self.values[index * self.window.len()..][..self.window.len()]
    }

    /// The part of some positions that lies in `rows`, counted from the start of those.
    #[inline(always)]
    pub fn within(&self, rows: &Range<usize>, positions: &Range<usize>) -> Range<usize> {
        let start = self.window.start + rows.start;
        let place = |position: usize| position.saturating_sub(start).min(rows.len());
        place(positions.start)..place(positions.end)
    }
}

pub struct Derivatives<'a> {
    pub gradients: &'a mut [f32],
    pub curvatures: &'a mut [f32],
    /// About what [`Loss::large_loss`] gives.
    pub large_loss: f32,
}

/// Sums over some rows.
#[derive(Clone, Copy, Default)]
pub struct Losses {
    pub loss: f64,
    /// The rows that are not predicted right.
    pub errors: usize,
}

impl std::iter::Sum for Losses {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            loss: sum.loss + part.loss,
            errors: sum.errors + part.errors,
        })
    }
}
