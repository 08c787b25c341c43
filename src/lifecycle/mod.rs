//! Versions of a model: how one is made, whether it replaces the active one, and when it goes.

mod cross_validation;
mod guard;
mod objection;
mod pipeline;
mod private_levels;
mod retention;
mod seal;
mod shortfall;
mod version;

pub use cross_validation::{CrossValidated, CrossValidation};
pub use guard::{Guard, Retraining, Rows};
pub use objection::{Objection, Undefined};
pub use pipeline::Pipeline;
pub use retention::{Standing, expired};
pub use seal::{Damage, Inspection, Seal};
pub use version::{Provenance, RelationName, Source, Training, Version};
