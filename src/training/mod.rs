//! From an arranged sample to a version with its score, or to the scores of several folds.

mod cross_validation;
mod examples;
mod pipeline;
mod private_levels;
mod refit;
mod unused;

pub use cross_validation::{CrossValidated, CrossValidation};
pub use pipeline::Pipeline;
