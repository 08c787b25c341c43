//! A model: its hypotheses, how they score a row, and what each column adds to that.

mod attribution;
mod hypotheses;
mod predictor;
mod quantity;
mod weights;

pub use attribution::{Attribution, Cause, attribute_percentages};
pub use hypotheses::{
    Class, Hypothesis, MAX_TOTAL_WEIGHT, Method, Model, UNITS_PER_WEIGHT, round_weight, to_units,
};
pub use predictor::{Decision, Predictor, Scoring};
pub use quantity::{Objective, Quantity};
pub use weights::UNITS_PER_STEP;
