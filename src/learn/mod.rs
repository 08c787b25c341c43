//! The training methods, the model and its predictor.

pub mod classic;
mod error;
mod input_error;
mod metrics;
mod model;
mod options;
mod predictor;
mod task;
#[cfg(test)]
pub(crate) mod testing;
mod train;
mod weighted;

pub use error::{Error, Result};
pub use input_error::InputError;
pub use metrics::{Cutoff, Metrics, Outcomes};
pub use model::{
    Class, Hypothesis, MAX_TOTAL_WEIGHT, Model, UNITS_PER_WEIGHT, round_weight, to_units,
};
pub use options::{ClassWeight, Method, Options};
pub use predictor::{Decision, Predictor, Scoring};
pub use task::{ChainCounts, HeldOut, Limits, MAX_CLASSES, Task, Trained};
pub use train::train;
