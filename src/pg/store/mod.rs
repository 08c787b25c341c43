//! Model tables: reading them as of a snapshot, caching what was read, and writing versions.

mod binding;
mod cache;
mod compiled;
mod directory;
mod exports;
mod rows;
mod table;
mod write;

pub use binding::Binding;
pub use cache::{exported_model, stored_model};
pub use compiled::{Compiled, Need, Parts};
pub use exports::Export;
pub use table::{Entry, ModelTable, damaged};
pub use write::{Destination, ModelWriter};
