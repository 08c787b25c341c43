//! Model tables: reading them as of a snapshot, caching what was read, and writing versions.

mod cache;
mod compiled;
mod freshness;
mod rows;
mod table;
mod write;

pub use cache::{ExportKey, ModelCache, exported_model, stored_model};
pub use compiled::Compiled;
pub use freshness::StatementKey;
pub use table::{ModelTable, damaged};
pub use write::ModelWriter;
