//! A model: its hypotheses, how they score a row, and what each column adds to that.

mod attribution;
mod census;
mod effects;
mod hypotheses;
mod item_index;
mod masks;
mod monotone;
mod partition;
mod predictor;
mod quantity;
mod reasons;
mod scorecard;
mod selection;
mod shapley;
mod weights;

pub use attribution::{Attribution, Cause};
pub use census::{Census, Counts};
pub use effects::{Bin, Effect, Effects};
pub use hypotheses::{
    Class, Hypothesis, MAX_TOTAL_WEIGHT, Method, Model, UNITS_PER_WEIGHT, round_weight, to_units,
};
pub use monotone::Monotone;
pub use partition::{level_among, levels_by_label};
pub use predictor::{Compiler, Decision, Predictor, Scoring};
pub use quantity::{Objective, Quantity};
pub use reasons::{Reason, Reasoner};
pub use scorecard::{PointScale, Scorecard};
pub use selection::Selection;
pub use weights::UNITS_PER_STEP;
