//! Look-ups in the system catalogs.

use std::ffi::CStr;

use pgrx::pg_sys::{self, Datum, Oid, SysCacheIdentifier, TransactionId};

use super::compat;
use super::errors::Result;
use super::ffi::{Call, FromSql, Tuple};
use super::relation::Relation;
use super::snapshot::Snapshot;

#[derive(Clone, Copy)]
pub struct Catalog {
    pub table: Oid,
    /// Its first columns are the keys of a scan. It is invalid for a scan of the whole table.
    pub index: Oid,
}

/// A row of a catalog. Columns are numbered from 1.
pub struct CatalogRow<'a>(Tuple<'a>, &'a pg_sys::HeapTupleData);

impl CatalogRow<'_> {
    /// # Safety
    /// `T` is the server's structure for this catalog's rows.
    pub unsafe fn fixed_part<T: Copy>(&self) -> T {
        // SAFETY: as the caller promises.
        unsafe { *pg_sys::heap_tuple_get_struct(std::ptr::from_ref(self.1).cast_mut()) }
    }

    pub fn get<T: FromSql>(&self, column: usize) -> Option<T> {
        self.0.get(column - 1)
    }

    /// The transaction that wrote the row, unless it is frozen.
    pub fn inserter(&self) -> Option<TransactionId> {
        // SAFETY: the row's page is pinned.
        compat::inserter(unsafe { &*self.1.t_data })
    }

    pub fn is_null(&self, column: usize) -> bool {
        self.0.datum(column - 1).is_none()
    }

    pub fn oid(&self, column: usize) -> Oid {
        self.0.datum(column - 1).map_or(Oid::INVALID, |datum| Oid::from(datum.value() as u32))
    }

    pub fn byte(&self, column: usize) -> u8 {
        self.0.datum(column - 1).map_or(0, |datum| datum.value() as u8)
    }
}

/// What `read` makes of each row that has these OIDs in these columns, as of a snapshot or of now.
pub fn scan<T>(
    catalog: Catalog,
    keys: &[(i16, Oid)],
    snapshot: Option<&Snapshot>,
    mut read: impl FnMut(&CatalogRow) -> T,
) -> Result<Vec<T>> {
    let mut found = Vec::new();
    Relation::open(catalog.table)?.scan((catalog.index, keys), snapshot, |columns, tuple| {
        found.push(read(&CatalogRow(columns, tuple)));
        Ok(())
    })?;
    Ok(found)
}

/// A relation's present row in `pg_class`, and the transaction that wrote it, unless it is frozen.
pub fn class(relation: Oid) -> Option<(pg_sys::FormData_pg_class, Option<TransactionId>)> {
    // SAFETY: the entry is a row of `pg_class`, and is released after it has been read.
    unsafe {
        let entry = pg_sys::SearchSysCache1(SysCacheIdentifier::RELOID as _, relation.into());
        let writer = compat::inserter(&*entry.as_ref()?.t_data);
        let row = *pg_sys::heap_tuple_get_struct(entry);
        pg_sys::ReleaseSysCache(entry);
        Some((row, writer))
    }
}

/// One of the extension's functions, by its exact arguments.
pub fn function(call: &Call, name: &CStr, arguments: &[Oid]) -> Option<Oid> {
    // SAFETY: it copies the array.
    let arguments = unsafe { pg_sys::buildoidvector(arguments.as_ptr(), arguments.len() as i32) };
    let keys = [name.as_ptr().into(), arguments.into(), call.schema().into()];
    cached_oid(SysCacheIdentifier::PROCNAMEARGSNSP, keys)
}

/// One of the extension's types.
pub fn own_type(call: &Call, name: &CStr) -> Option<Oid> {
    let keys = [name.as_ptr().into(), call.schema().into(), Datum::null()];
    cached_oid(SysCacheIdentifier::TYPENAMENSP, keys)
}

fn cached_oid(cache: SysCacheIdentifier::Type, [a, b, c]: [Datum; 3]) -> Option<Oid> {
    // SAFETY: the keys suit the cache, and a catalog's OID is its first column.
    let oid = unsafe { pg_sys::GetSysCacheOid(cache as _, 1, a, b, c, Datum::null()) };
    (oid != Oid::INVALID).then_some(oid)
}
