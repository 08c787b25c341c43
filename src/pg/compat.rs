//! What differs between PostgreSQL's major versions.

use std::slice;

use pgrx::pg_sys::{self, Oid};

/// The columns of a row type, dropped ones included.
///
/// # Safety
/// `description` is valid for `'a`.
pub unsafe fn attributes<'a>(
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
pub unsafe fn settings<'a>() -> &'a [*mut pg_sys::config_generic] {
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

/// Pins a buffer if it still holds this block of the table, which costs no look-up.
///
/// # Safety
/// The table is open, and `buffer` was once a shared buffer's number.
pub unsafe fn pin_again(table: pg_sys::Relation, block: u32, buffer: pg_sys::Buffer) -> bool {
    // SAFETY: as the caller promises.
    unsafe {
        #[cfg(feature = "pg15")]
        let file = (*table).rd_node;
        #[cfg(not(feature = "pg15"))]
        let file = (*table).rd_locator;
        pg_sys::ReadRecentBuffer(file, pg_sys::ForkNumber::MAIN_FORKNUM, block, buffer)
    }
}

/// The transaction that inserted a stored row, unless the row is frozen.
pub fn inserter(row: &pg_sys::HeapTupleHeaderData) -> Option<pg_sys::TransactionId> {
    let frozen = pg_sys::HEAP_XMIN_FROZEN;
    // SAFETY: the fields of both forms of the header are plain numbers.
    (u32::from(row.t_infomask) & frozen != frozen).then_some(unsafe { row.t_choice.t_heap.t_xmin })
}

/// The rows stored on a heap page. From 16 on, the server's accessors are inline functions, which
/// pgrx can only reach through compiled C.
///
/// # Safety
/// The buffer holds this block of this table, and stays pinned and locked while the rows are used.
pub unsafe fn rows_on_page(
    buffer: pg_sys::Buffer,
    block: u32,
    table: Oid,
) -> impl Iterator<Item = pg_sys::HeapTupleData> {
    // SAFETY: line pointers fill the page from its header to `pd_lower`, which is 0 on a new page.
    let (page, items) = unsafe {
        let page = pg_sys::BufferGetPage(buffer);
        let header = &*page.cast::<pg_sys::PageHeaderData>();
        let bytes = usize::from(header.pd_lower).saturating_sub(size_of_val(header));
        (page, header.pd_linp.as_slice(bytes / size_of::<pg_sys::ItemIdData>()))
    };
    let ip_blkid = pg_sys::BlockIdData { bi_hi: (block >> 16) as u16, bi_lo: block as u16 };
    let used = items.iter().zip(1..).filter(|(item, _)| item.lp_flags() == pg_sys::LP_NORMAL);
    used.map(move |(item, ip_posid)| pg_sys::HeapTupleData {
        t_len: item.lp_len(),
        t_self: pg_sys::ItemPointerData { ip_blkid, ip_posid },
        t_tableOid: table,
        // SAFETY: a line pointer in use holds the offset of a row.
        t_data: unsafe { page.add(item.lp_off() as usize).cast() },
    })
}

/// The server functions that pgrx does not declare.
pub mod missing {
    use pgrx::pg_sys;

    unsafe extern "C-unwind" {
        pub static mut bytea_output: std::ffi::c_int;
        /// Without pgrx's error guard, so for callers that own nothing.
        pub fn slot_getsomeattrs_int(slot: *mut pg_sys::TupleTableSlot, columns: std::ffi::c_int);
        pub fn PredicateLockRelation(relation: pg_sys::Relation, snapshot: pg_sys::Snapshot);
        pub fn CheckForSerializableConflictOut(
            relation: pg_sys::Relation,
            writer: pg_sys::TransactionId,
            snapshot: pg_sys::Snapshot,
        );
    }
}

/// Functions that cannot fail and run for every row, without the cost of pgrx's error guard.
pub mod unguarded {
    use pgrx::pg_sys;

    unsafe extern "C" {
        pub safe fn ActiveSnapshotSet() -> bool;
        pub fn GetActiveSnapshot() -> pg_sys::Snapshot;
        pub safe fn GetUserId() -> pg_sys::Oid;
        pub safe fn GetCurrentSubTransactionId() -> pg_sys::SubTransactionId;
    }
}
