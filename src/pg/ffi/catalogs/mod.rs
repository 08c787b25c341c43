//! Relations, the snapshots under which they are read, and the system catalogs.

pub mod catalog;
pub mod changes;
pub mod former_names;
pub mod names;
pub(super) mod page;
pub(super) mod page_columns;
mod relation;
pub mod rights;
mod snapshot;
mod stored_row;
pub mod types;

pub use self::page_columns::PageColumn;
pub use self::relation::*;
pub use self::snapshot::*;
pub use self::stored_row::{Address, RowIdentity, StoredRow};
