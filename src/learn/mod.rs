//! The training methods, the model and its predictor.

mod attribution;
mod charts;
pub mod classic;
mod cross_validation;
mod digest;
mod error;
mod fit;
mod guard;
mod identifiers;
mod input_error;
mod metrics;
mod model;
mod options;
mod predictor;
mod private_levels;
mod profile;
mod retention;
mod sample;
mod task;
#[cfg(test)]
pub(crate) mod testing;
mod train;
mod version;
mod weighted;
mod weights;

pub use attribution::Attribution;
pub use charts::Charts;
pub use cross_validation::CrossValidation;
pub use digest::digest_text;
pub use error::{Error, Result};
pub use fit::{Fit, FitError};
pub use guard::{Guard, Metric};
pub use identifiers::is_identifier;
pub use input_error::InputError;
pub use metrics::{Cutoff, Metrics, Outcomes};
pub use model::{
    Class, Hypothesis, MAX_TOTAL_WEIGHT, Model, UNITS_PER_WEIGHT, round_weight, to_units,
};
pub use options::{ClassWeight, Method, Options};
pub use predictor::{Decision, Predictor, Scoring};
pub use profile::{Bins, Labels, Profile};
pub use retention::{Standing, expired};
pub use sample::RowSample;
pub use task::{ChainCounts, HeldOut, Limits, MAX_CLASSES, Task, Trained};
pub use train::train;
pub use version::{Provenance, Quality, RelationName, Seal, Source, Training, Version};
