//! Look-ups in the system catalogs.

use std::ffi::CStr;
use std::ptr;

use pgrx::pg_sys::{self, Datum, Oid, SysCacheIdentifier};

use super::errors::Result;
use super::ffi::{Call, Value};
use super::relation::Relation;

#[derive(Clone, Copy)]
pub struct Catalog {
    pub table: Oid,
    /// Its first columns are the keys of a scan. It is invalid for a scan of the whole table.
    pub index: Oid,
}

/// A row of a catalog. Columns are numbered from 1.
pub struct CatalogRow {
    tuple: pg_sys::HeapTuple,
    values: Vec<Datum>,
    nulls: Vec<bool>,
}

impl CatalogRow {
    /// # Safety
    /// `T` is the server's structure for this catalog's rows.
    pub unsafe fn fixed_part<T: Copy>(&self) -> T {
        // SAFETY: as the caller promises.
        unsafe { *pg_sys::heap_tuple_get_struct(self.tuple) }
    }

    pub fn get(&self, column: usize) -> Value {
        (!*self.nulls.get(column - 1)?).then(|| self.values[column - 1])
    }

    pub fn oid(&self, column: usize) -> Oid {
        self.get(column).map_or(Oid::INVALID, |datum| Oid::from(datum.value() as u32))
    }

    pub fn byte(&self, column: usize) -> u8 {
        self.get(column).map_or(0, |datum| datum.value() as u8)
    }
}

/// What `read` makes of each row that has these OIDs in these columns, as of a snapshot or of now.
pub fn scan<T>(
    catalog: Catalog,
    keys: &[(i16, Oid)],
    snapshot: Option<pg_sys::Snapshot>,
    mut read: impl FnMut(&CatalogRow) -> T,
) -> Result<Vec<T>> {
    let table = Relation::open(catalog.table)?;
    let columns = table.catalog_entry().relnatts as usize;
    let (values, nulls) = (vec![Datum::null(); columns], vec![true; columns]);
    let mut row = CatalogRow { tuple: ptr::null_mut(), values, nulls };
    // SAFETY: the arrays have room for all columns, and a tuple stays pinned until the next.
    unsafe {
        let key = |&(column, oid): &(i16, Oid)| {
            let (mut key, equal) = (Default::default(), pg_sys::BTEqualStrategyNumber as u16);
            pg_sys::ScanKeyInit(&mut key, column, equal, pg_sys::F_OIDEQ.into(), oid.into());
            key
        };
        let mut keys: Vec<pg_sys::ScanKeyData> = keys.iter().map(key).collect();
        let scan = pg_sys::systable_beginscan(
            table.raw(),
            catalog.index,
            catalog.index != Oid::INVALID,
            snapshot.unwrap_or(ptr::null_mut()),
            keys.len() as i32,
            keys.as_mut_ptr(),
        );
        let mut found = Vec::new();
        while let Some(tuple) = pg_sys::systable_getnext(scan).as_mut() {
            let (values, nulls) = (row.values.as_mut_ptr(), row.nulls.as_mut_ptr());
            pg_sys::heap_deform_tuple(tuple, (*table.raw()).rd_att, values, nulls);
            row.tuple = tuple;
            found.push(read(&row));
        }
        pg_sys::systable_endscan(scan);
        Ok(found)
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
