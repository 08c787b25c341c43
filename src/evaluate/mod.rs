//! How well a model does: metrics, curves, drift, and the guards of a retraining.

mod charts;
mod digest;
mod guard;
mod metrics;
mod profile;

pub use charts::Charts;
pub use digest::{digest_text, digest32};
pub use guard::{Guard, Metric};
pub use metrics::{Cutoff, HeldOut, Metrics, Outcomes};
pub use profile::{Bins, Labels, Profile, SHARED_BY};
