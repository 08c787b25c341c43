//! What differs between PostgreSQL's major versions.

use std::slice;

use pgrx::pg_sys::{self, Oid};

/// The columns of a row type, dropped ones included.
///
/// # Safety
/// `description` is valid for `'a`.
pub(super) unsafe fn attributes<'a>(
    description: pg_sys::TupleDesc,
) -> &'a [pg_sys::FormData_pg_attribute] {
    // SAFETY: the description ends in `natts` attributes; from 18 on, after as many compact ones.
    unsafe {
        let count = (*description).natts as usize;
        #[cfg(not(feature = "pg18"))]
        let first = &raw const (*description).attrs;
        #[cfg(feature = "pg18")]
        let first = (*description).compact_attrs.as_ptr().add(count);
        slice::from_raw_parts(first.cast(), count)
    }
}

pub fn owns_relation(relation: Oid) -> bool {
    // SAFETY: a catalog look-up.
    unsafe {
        #[cfg(feature = "pg15")]
        return pg_sys::pg_class_ownercheck(relation, pg_sys::GetUserId());
        #[cfg(not(feature = "pg15"))]
        return pg_sys::object_ownercheck(
            pg_sys::RelationRelationId,
            relation,
            pg_sys::GetUserId(),
        );
    }
}

pub fn may_execute(function: Oid, role: Oid) -> bool {
    let execute = pg_sys::ACL_EXECUTE as pg_sys::AclMode;
    // SAFETY: a catalog look-up.
    let result = unsafe {
        #[cfg(feature = "pg15")]
        let result = pg_sys::pg_proc_aclcheck(function, role, execute);
        #[cfg(not(feature = "pg15"))]
        let result = pg_sys::object_aclcheck(pg_sys::ProcedureRelationId, function, role, execute);
        result
    };
    result == pg_sys::AclResult::ACLCHECK_OK
}

/// A number that this backend gives each of its transactions.
#[inline(always)]
pub fn local_transaction_id() -> u32 {
    // SAFETY: a backend that runs a query has a process entry, and only it writes this field.
    unsafe {
        #[cfg(any(feature = "pg15", feature = "pg16"))]
        return (*pg_sys::MyProc).lxid;
        #[cfg(not(any(feature = "pg15", feature = "pg16")))]
        return (*pg_sys::MyProc).vxid.lxid;
    }
}

/// From 18 on, the expressions of GROUP BY stand in an entry of the range table.
pub fn grouping_keys(_entry: &pg_sys::RangeTblEntry) -> Option<*mut pg_sys::Node> {
    #[cfg(feature = "pg18")]
    return Some(_entry.groupexprs.cast());
    #[cfg(not(feature = "pg18"))]
    return None;
}

/// From 17 on, `merge_action()` changes from row to row, though it refers to no variable.
pub fn is_merge_action(_node: &pg_sys::Node) -> bool {
    #[cfg(any(feature = "pg15", feature = "pg16"))]
    return false;
    #[cfg(not(any(feature = "pg15", feature = "pg16")))]
    return _node.type_ == pg_sys::NodeTag::T_MergeSupportFunc;
}

/// Asks for the columns of all indexes that can return rows. From 16 on, that leaves out BRIN.
pub const INDEXED_COLUMNS: pg_sys::IndexAttrBitmapKind::Type = {
    #[cfg(feature = "pg15")]
    let kind = pg_sys::IndexAttrBitmapKind::INDEX_ATTR_BITMAP_ALL;
    #[cfg(not(feature = "pg15"))]
    let kind = pg_sys::IndexAttrBitmapKind::INDEX_ATTR_BITMAP_HOT_BLOCKING;
    kind
};

/// Up to 16, `old_snapshot_threshold` lets the server remove rows that a running query can see.
pub fn may_remove_visible_rows() -> bool {
    #[cfg(any(feature = "pg15", feature = "pg16"))]
    // SAFETY: the setting is fixed when the server starts.
    return unsafe { pg_sys::old_snapshot_threshold } >= 0;
    #[cfg(not(any(feature = "pg15", feature = "pg16")))]
    return false;
}

/// Each backend's process number and progress counters.
pub fn progress_of_backends() -> impl Iterator<Item = (i32, [i64; 20])> {
    #[cfg(feature = "pg15")]
    use pg_sys::pgstat_fetch_stat_local_beentry as backend;
    #[cfg(not(feature = "pg15"))]
    use pg_sys::pgstat_get_local_beentry_by_index as backend;
    // SAFETY: the transaction has its own copy of the entries, which are numbered from 1.
    (1..=unsafe { pg_sys::pgstat_fetch_stat_numbackends() }).filter_map(|index| unsafe {
        let status = &backend(index).as_ref()?.backendStatus;
        Some((status.st_procpid, status.st_progress_param))
    })
}

/// All the settings, with the placeholders for those that no library has defined yet.
///
/// # Safety
/// No setting is defined during `'a`.
pub(super) unsafe fn settings<'a>() -> &'a [*mut pg_sys::config_generic] {
    // SAFETY: the array has this many entries, and stays until a setting is defined.
    unsafe {
        #[cfg(feature = "pg15")]
        let (count, all) = (pg_sys::GetNumConfigOptions(), pg_sys::get_guc_variables());
        #[cfg(not(feature = "pg15"))]
        let (count, all) = {
            let mut count = 0;
            let all = pg_sys::get_guc_variables(&mut count);
            (count, all)
        };
        slice::from_raw_parts(all, count as usize)
    }
}

/// The server functions that pgrx does not declare.
pub(super) mod missing {
    use pgrx::pg_sys;

    unsafe extern "C-unwind" {
        pub static mut bytea_output: std::ffi::c_int;
        /// Declared without pgrx's error guard, so only for callers that own nothing to drop.
        pub fn slot_getsomeattrs_int(slot: *mut pg_sys::TupleTableSlot, columns: std::ffi::c_int);

    }
}

/// Functions that cannot fail and run for every row, without the cost of pgrx's error guard.
pub mod unguarded {
    use pgrx::pg_sys;

    unsafe extern "C" {
        pub safe fn ActiveSnapshotSet() -> bool;
        pub fn GetActiveSnapshot() -> pg_sys::Snapshot;
        pub safe fn GetHeapamTableAmRoutine() -> *const pg_sys::TableAmRoutine;
        pub safe fn TransactionIdIsCurrentTransactionId(id: pg_sys::TransactionId) -> bool;
        pub safe fn GetUserId() -> pg_sys::Oid;
        pub safe fn GetCurrentSubTransactionId() -> pg_sys::SubTransactionId;
    }
}
