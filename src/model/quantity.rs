//! What a model of a quantity has beyond one of classes.

use super::UNITS_PER_STEP;

/// What the prediction estimates, and so the loss that training minimised.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Objective {
    /// The mean.
    Squared,
    /// The mean, as the exponential of the score.
    Poisson,
    Quantile(f64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantity {
    pub objective: Objective,
    /// Training rounds weights to whole steps of ten to this power.
    pub exponent: i32,
}

impl Quantity {
    /// No target may be larger, so that sums of their squares stay finite.
    pub const LARGEST: f64 = 1e100;

    pub fn is_valid(&self) -> bool {
        (-110..=110).contains(&self.exponent)
            && !matches!(self.objective, Objective::Quantile(it) if !(0.0 < it && it < 1.0))
    }

    /// The nearest float to so many steps.
    pub fn steps(&self, count: f64) -> f64 {
        format!("{count}e{}", self.exponent).parse().unwrap_or_default()
    }

    /// The prediction from the prior and the units of the rules that fire. `step` is one step.
    ///
    /// The server's own functions in the same order give the same bits.
    #[inline(always)]
    pub fn value(&self, prior: f64, units: i64, step: f64) -> f64 {
        let score = self.score(prior, units, step);
        match self.objective {
            Objective::Poisson => {
                score.clamp(-Self::LONGEST_LOGARITHM, Self::LONGEST_LOGARITHM).exp()
            }
            _ => score,
        }
    }

    /// The value, or with the Poisson loss its logarithm.
    #[inline(always)]
    pub(super) fn score(&self, prior: f64, units: i64, step: f64) -> f64 {
        prior + units as f64 / UNITS_PER_STEP as f64 * step
    }

    /// Beyond this the server's `exp` raises an error.
    pub const LONGEST_LOGARITHM: f64 = 700.0;
}
