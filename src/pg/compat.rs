//! What differs between PostgreSQL's major versions.

use pgrx::pg_sys::{self, Oid};

/// The columns of a row type, dropped ones included.
///
/// # Safety
/// `description` is valid for `'a`.
pub unsafe fn attributes<'a>(
    description: pg_sys::TupleDesc,
) -> &'a [pg_sys::FormData_pg_attribute] {
    // SAFETY: the description ends in `natts` attributes.
    unsafe { (*description).attrs.as_slice((*description).natts as usize) }
}

pub fn owns_relation(relation: Oid) -> bool {
    // SAFETY: a catalog look-up.
    unsafe { pg_sys::pg_class_ownercheck(relation, pg_sys::GetUserId()) }
}

/// The server functions that pgrx does not declare.
pub mod missing {
    use pgrx::pg_sys;

    unsafe extern "C-unwind" {
        pub static mut bytea_output: std::ffi::c_int;
        pub fn PredicateLockRelation(relation: pg_sys::Relation, snapshot: pg_sys::Snapshot);
    }
}

/// Functions that cannot fail and run for every row, without the cost of pgrx's error guard.
pub mod unguarded {
    use pgrx::pg_sys;

    unsafe extern "C" {
        pub safe fn ActiveSnapshotSet() -> bool;
        pub fn GetActiveSnapshot() -> pg_sys::Snapshot;
        pub safe fn GetTopTransactionIdIfAny() -> pg_sys::TransactionId;
        pub safe fn GetUserId() -> pg_sys::Oid;
        pub safe fn GetCurrentSubTransactionId() -> pg_sys::SubTransactionId;
    }
}
