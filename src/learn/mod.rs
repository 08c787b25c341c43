//! Training: from rows and options to a version of a model.

pub mod classic;
mod cross_validation;
mod error;
mod evidence;
mod fitter;
mod guard;
mod holdout;
mod input;
mod measure;
mod methods;
mod pipeline;
mod private_levels;
mod retention;
mod seal;
pub mod segments;
mod shortfall;
mod version;
mod weighted;

pub use cross_validation::{CrossValidated, CrossValidation};
pub use error::{Error, Result};
pub use evidence::{Basis, Evidence};
pub use guard::{Contest, Guard, Rows};
pub use input::*;
pub use methods::train;
pub use pipeline::Pipeline;
pub use retention::{Standing, expired};
pub use seal::{Inspection, Seal};
pub use version::{Provenance, Quality, RelationName, Source, Training, Version};
pub use weighted::Tuning;
