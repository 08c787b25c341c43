//! What a model of a quantity has beyond a model of classes.

use super::UNITS_PER_STEP;
use crate::objective::{Estimate, Objective};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantity {
    pub objective: Objective,
    /// Training rounds weights to whole steps of ten to this power.
    pub exponent: i32,
    /// Whether a prediction below 0 becomes 0, since no target was negative.
    pub is_never_negative: bool,
}

impl Quantity {
    /// No target may be larger, so that sums of their squares stay finite.
    pub const LARGEST: f64 = 1e100;
    /// The largest target must be at least this large, or the targets' squares would vanish.
    pub const SMALLEST: f64 = 1e-140;

    /// Weights are kept to four or five digits of the scores' `spread`.
    pub fn new(objective: Objective, spread: f64) -> Self {
        Self {
            objective,
            exponent: libm::log10(spread).floor() as i32 - 4,
            is_never_negative: false,
        }
    }

    #[inline(always)]
    pub fn bounded(&self, prediction: f64) -> f64 {
        if self.is_never_negative { prediction.max(0.0) } else { prediction }
    }

    pub fn is_valid(&self) -> bool {
        (-165..=110).contains(&self.exponent)
            && !matches!(self.objective, Objective::Tweedie(it) if !it.is_valid())
            && !matches!(self.objective.estimate(), Estimate::Quantile(it) if !(0.0 < it && it < 1.0))
    }

    /// The nearest float to `count` steps.
    pub fn steps(&self, count: f64) -> f64 {
        format!("{count}e{}", self.exponent).parse().unwrap_or_default()
    }

    /// The score from the prior and the units of the rules that fire. `step` is one step.
    ///
    /// The server's own operators in the same order give the same bits.
    #[inline(always)]
    pub fn score(&self, prior: f64, units: i64, step: f64) -> f64 {
        prior + units as f64 / UNITS_PER_STEP as f64 * step
    }
}
