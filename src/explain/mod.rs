//! What each column adds to a model's scores: importance, effects, reasons and scorecards.

mod attribution;
mod census;
mod effects;
mod importance;
mod partition;
mod reasons;
mod scorecard;
mod selection;
mod shapley;

pub use attribution::{Attribution, Cause};
pub use census::{Census, Counts};
pub use effects::{Bin, Effect, Effects};
pub use partition::{level_among, levels_by_label};
pub use reasons::{Reason, Reasoner};
pub use scorecard::{PointScale, Scorecard};
pub use selection::Selection;
