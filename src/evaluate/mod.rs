//! How well a model does: metrics with their noise, curves and drift.

mod charts;
mod comparison;
mod digest;
mod errors;
mod headline;
mod intervals;
mod metrics;
mod outcomes;
mod profile;
mod ranking;
mod residuals;
mod running;
mod score;
mod shift;

pub use charts::{Charts, Gain};
pub use comparison::Comparison;
pub use digest::{digest_text, digest32};

pub use headline::Headline;
pub use intervals::{ErrorUnit, Intervals, Knot, Level};
pub use metrics::Metrics;
pub use outcomes::{HeldOut, Outcomes};
pub use profile::{Bins, DetailProfile, Labels, Profile};
pub use ranking::{Claim, Cutoff, Ranking};
pub use residuals::Residuals;
pub use running::{Classes, Meanings, Part, Running};
pub use score::{Score, likely_shares};
pub use shift::{Portion, Shift};
