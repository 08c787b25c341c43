//! Tells a call site that a new statement has begun.

use pgrx::pg_sys::Oid;

use crate::pg::ffi::compat::unguarded;
use crate::pg::ffi::{SnapshotKey, changes};

/// While this stays the same, so do the models that a call site sees and its rights to them.
/// PL/pgSQL keeps a call site's state from one statement to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StatementKey {
    snapshot: SnapshotKey,
    pub user: Oid,
    catalog_changes: u64,
}

impl StatementKey {
    /// Whether it still holds at a call site that is part of a scan. Such a site ends with its
    /// query, and so never sees another snapshot.
    #[inline(always)]
    pub fn holds_in_scan(&self) -> bool {
        self.catalog_changes == changes::count() && self.user == unguarded::GetUserId()
    }

    #[inline(always)]
    pub fn current() -> Self {
        Self {
            snapshot: SnapshotKey::current(),
            user: unguarded::GetUserId(),
            catalog_changes: changes::count(),
        }
    }
}
