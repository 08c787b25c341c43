//! Look-ups in the system catalogs.

use std::ffi::CStr;

use pgrx::pg_sys::{self, Datum, Oid, SysCacheIdentifier, TransactionId};

use crate::pg::ffi::report::Result;
use crate::pg::ffi::{Call, FromSql, Relation, Snapshot, StoredRow, Tuple, TupleBuffer};

#[derive(Clone, Copy)]
pub struct Catalog {
    pub table: Oid,
    /// The index whose first columns are the keys of a scan. It is invalid for a scan of the whole
    /// table.
    pub index: Oid,
}

/// A row of a catalog. Columns are numbered from 1.
pub struct CatalogRow<'a>(Tuple<'a>, pub StoredRow<'a>);

impl CatalogRow<'_> {
    pub fn get<T: FromSql>(&self, column: usize) -> Option<T> {
        self.0.get(column - 1)
    }

    /// Whether an `int2vector` is empty: it has a dimension, and nothing follows that.
    pub fn has_no_numbers(&self, column: usize) -> bool {
        self.0
            .bytes(column - 1, pg_sys::INT2VECTOROID)
            .is_none_or(|it| it.len() + pg_sys::VARHDRSZ <= size_of::<pg_sys::int2vector>())
    }

    pub fn is_null(&self, column: usize) -> bool {
        self.0.datum(column - 1).is_none()
    }

    pub fn oid(&self, column: usize) -> Oid {
        Oid::from(self.word(column) as u32)
    }

    pub fn byte(&self, column: usize) -> u8 {
        self.word(column) as u8
    }

    /// The bits of a column that is passed by value.
    pub fn word(&self, column: usize) -> usize {
        self.0.datum(column - 1).map_or(0, Datum::value)
    }
}

/// What `read` makes of each row that has these OIDs in these columns, as of a snapshot or of now.
pub fn scan<T>(
    catalog: Catalog,
    keys: &[(i16, Oid)],
    snapshot: Option<&Snapshot>,
    mut read: impl FnMut(&CatalogRow) -> T,
) -> Result<Vec<T>> {
    let (mut found, mut buffer) = (Vec::new(), TupleBuffer::default());
    Relation::open(catalog.table)?.scan((catalog.index, keys), snapshot, |row| {
        found.push(read(&CatalogRow(row.columns(&mut buffer), row)));
        Ok(true)
    })?;
    Ok(found)
}

/// A relation's present row in `pg_class`, and the transaction that wrote it, unless it is frozen.
pub fn class(relation: Oid) -> Option<(pg_sys::FormData_pg_class, Option<TransactionId>)> {
    // SAFETY: the entry is a row of `pg_class`, and is released after it has been read.
    unsafe {
        let entry = pg_sys::SearchSysCache1(SysCacheIdentifier::RELOID as _, relation.into());
        let header = &*entry.as_ref()?.t_data;
        let is_frozen =
            u32::from(header.t_infomask) & pg_sys::HEAP_XMIN_FROZEN == pg_sys::HEAP_XMIN_FROZEN;
        let writer = (!is_frozen).then_some(header.t_choice.t_heap.t_xmin);
        let row = *pg_sys::heap_tuple_get_struct(entry);
        pg_sys::ReleaseSysCache(entry);
        Some((row, writer))
    }
}

/// A relation's row in `pg_class`, as a snapshot sees it.
pub fn class_as_of(
    relation: Oid,
    snapshot: &Snapshot,
) -> Result<Option<pg_sys::FormData_pg_class>> {
    let index = Oid::from_u32(pg_sys::ClassOidIndexId);
    let (classes, key) = (
        Catalog { table: pg_sys::RelationRelationId, index },
        [(pg_sys::Anum_pg_class_oid as i16, relation)],
    );
    // SAFETY: the catalog's rows start with this structure.
    Ok(scan(classes, &key, Some(snapshot), |row| unsafe { row.1.fixed_part() })?.pop())
}

/// One of the extension's functions, by its exact arguments.
pub fn function(call: &Call, name: &CStr, arguments: &[Oid]) -> Option<Oid> {
    // SAFETY: `buildoidvector` copies the array, which has this length.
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
