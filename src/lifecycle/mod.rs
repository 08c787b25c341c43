//! Versions of a model: what one holds, whether it replaces the active one, and when it goes.

mod allowance;
mod baseline;
mod guard;
mod latest_rows;
mod model_changes;
mod objection;
mod retention;
mod seal;
mod source_changes;
mod turnover;
mod version;

pub use allowance::Hold;
pub use baseline::{Baseline, ComparedRows, Fit};
pub use guard::{Active, Guard, Night, Verdict};
pub use objection::{Objection, Rows, Undefined};
pub use retention::{Standing, expired};
pub use seal::{Damage, Inspection, Seal};
pub use turnover::Sketch;
pub use version::{Provenance, RelationName, Retraining, Source, Status, Training, Version};
