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

/// The rows stored on a heap page. From 16 on, the server's accessors are inline functions, which
/// pgrx can only reach through compiled C.
///
/// # Safety
/// The page's buffer stays pinned and locked for `'a`.
pub unsafe fn rows_on_page<'a>(
    page: pg_sys::Page,
) -> impl Iterator<Item = &'a pg_sys::HeapTupleHeaderData> {
    // SAFETY: line pointers fill the page from its header to `pd_lower`, which is 0 on a new page.
    let items = unsafe {
        let header = &*page.cast::<pg_sys::PageHeaderData>();
        let bytes = usize::from(header.pd_lower).saturating_sub(size_of_val(header));
        header.pd_linp.as_slice(bytes / size_of::<pg_sys::ItemIdData>())
    };
    let used = items.iter().filter(|item| item.lp_flags() == pg_sys::LP_NORMAL);
    // SAFETY: a line pointer in use holds the offset of a row.
    used.map(move |item| unsafe { &*page.add(item.lp_off() as usize).cast() })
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
