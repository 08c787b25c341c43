//! A model: its hypotheses, and how they score a row.

mod hypotheses;
mod item_index;
mod masks;
mod monotone;
mod predictor;
mod quantity;
mod slope;
mod vote;
mod weights;

pub use hypotheses::{
    Class, Hypothesis, MAX_TOTAL_WEIGHT, Method, Model, UNITS_PER_WEIGHT, round_weight, to_units,
};
pub use monotone::Monotone;
pub use predictor::{BatchScores, Compiler, Decision, Predictor, Scoring};
pub use quantity::Quantity;
pub use slope::{KeyPlace, MAX_SLOPES, MOST_EXPOSURE, MOST_UNITS, Slope};
pub use vote::{Ballot, Undecided};
pub use weights::UNITS_PER_STEP;
