//! Versions of a model: what one holds, whether it replaces the active one, and when it goes.

mod guard;
mod objection;
mod retention;
mod seal;
mod shortfall;
mod version;

pub use guard::{Guard, Retraining, Rows};
pub use objection::{Objection, Undefined};
pub use retention::{Standing, expired};
pub use seal::{Damage, Inspection, Seal};
pub use version::{Provenance, RelationName, Source, Status, Training, Version};
