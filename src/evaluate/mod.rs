//! How well a model does: metrics, curves, drift, and the guards of a retraining.

mod charts;
mod digest;
mod errors;
mod guard;
mod headline;
mod metrics;
mod outcomes;
mod profile;

pub use charts::Charts;
pub use digest::{digest_text, digest32};
pub use errors::{pinball_loss, poisson_deviance, weighted_quantile};
pub use guard::Guard;
pub use headline::{Headline, Metric};
pub use metrics::{Cutoff, Metrics};
pub use outcomes::{HeldOut, Outcomes};
pub use profile::{Bins, Labels, Profile, SHARED_BY};
