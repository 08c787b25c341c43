//! Finds objects by their names.

use std::ptr;

use pgrx::pg_sys::{self, Datum, Oid};
use xxhash_rust::xxh3::xxh3_64;

use crate::pg::ffi::encoding::{cstring_to_string, server_cstring};
use crate::pg::ffi::{IntoSql, READER_LOCK};

/// The parts of a name as SQL writes it, such as `app."Words"`.
pub fn split(text: &str) -> Option<Vec<String>> {
    let mut list = ptr::null_mut();
    // SAFETY: the function splits a fresh copy of the text into a list of C strings.
    unsafe {
        pg_sys::SplitIdentifierString(server_cstring(text), b'.' as _, &mut list)
            .then(|| strings(list))
    }
}

/// The schema and the name of an object of this catalog.
pub fn of_object(catalog: Oid, object: Oid) -> Option<[String; 2]> {
    let address = pg_sys::ObjectAddress { classId: catalog, objectId: object, objectSubId: 0 };
    let (mut names, mut arguments) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: a catalog look-up, which gives a list of C strings.
    unsafe {
        pg_sys::getObjectIdentityParts(&address, &mut names, &mut arguments, true);
        strings(names).try_into().ok()
    }
}

/// `parts` are a name, perhaps after its schema.
pub fn collation(parts: &[&str]) -> Option<Oid> {
    // SAFETY: a catalog look-up by a list of string nodes.
    found(unsafe { pg_sys::get_collation_oid(name_list(parts), true) })
}

/// A text search configuration. `parts` are its name, perhaps after its schema.
pub fn configuration(parts: &[&str]) -> Option<Oid> {
    // SAFETY: a catalog look-up by a list of string nodes.
    found(unsafe { pg_sys::get_ts_config_oid(name_list(parts), true) })
}

/// Whether the parser and all the dictionaries of a text search configuration came with the server.
pub fn has_only_builtin_parts(configuration: Oid) -> bool {
    let is_builtin = |oid: &Oid| oid.to_u32() < pg_sys::FirstNormalObjectId;
    // SAFETY: the cache raises an error or gives an entry, with `lenmap` lists of `len` OIDs.
    unsafe {
        let entry = &*pg_sys::lookup_ts_config_cache(configuration);
        let lists = (0..entry.lenmap as usize).map(|token| &*entry.map.add(token));
        let mut dictionaries = (lists.filter(|list| list.len > 0))
            .flat_map(|list| std::slice::from_raw_parts(list.dictIds, list.len as usize));
        is_builtin(&entry.prsId) && dictionaries.all(is_builtin)
    }
}

pub fn relation(schema: Oid, name: &str) -> Option<Oid> {
    // SAFETY: a catalog look-up.
    found(unsafe { pg_sys::get_relname_relid(server_cstring(name), schema) })
}

/// The name of a table that may have yet to be made, in the current memory context.
pub struct TableName(*mut pg_sys::RangeVar);

impl TableName {
    /// Raises an error if the name is malformed.
    pub fn parse(name: &str) -> Self {
        let name = name.into_sql().unwrap_or(Datum::null()).cast_mut_ptr();
        // SAFETY: the datum is a `text`, as the function expects.
        Self(unsafe { pg_sys::makeRangeVarFromNameList(pg_sys::textToQualifiedNameList(name)) })
    }

    /// The relation that has the name, locked for reading.
    pub fn find(&self) -> Option<Oid> {
        let (missing_ok, none) = (pg_sys::RVROption::RVR_MISSING_OK, ptr::null_mut());
        // SAFETY: the node is valid. The look-up starts again if another relation takes the name
        // while it waits for the lock.
        found(unsafe {
            pg_sys::RangeVarGetRelidExtended(self.0, READER_LOCK, missing_ok, None, none)
        })
    }

    /// The schema and the name that a new table would get. It raises an error if the user may not
    /// create one there.
    pub fn place(&self) -> (Oid, String) {
        // SAFETY: the node holds a C string.
        unsafe {
            let schema = pg_sys::RangeVarGetAndCheckCreationNamespace(self.0, 0, ptr::null_mut());
            (schema, cstring_to_string((*self.0).relname))
        }
    }
}

/// Makes two sessions that create the same table take turns, and then shows each the other's table.
pub fn lock(schema: Oid, table: &str) {
    /// Sets our locks apart from SQL's advisory locks, which use 1 and 2 in this field.
    const OUR_ADVISORY_LOCKS: u16 = 0x766b;
    // SAFETY: the tag is complete, and the lock is released with the transaction.
    unsafe {
        let tag = pg_sys::LOCKTAG {
            locktag_field1: pg_sys::MyDatabaseId.to_u32(),
            locktag_field2: schema.to_u32(),
            locktag_field3: xxh3_64(table.as_bytes()) as u32,
            locktag_field4: OUR_ADVISORY_LOCKS,
            locktag_type: pg_sys::LockTagType::LOCKTAG_ADVISORY as u8,
            locktag_lockmethodid: pg_sys::USER_LOCKMETHOD as u8,
        };
        pg_sys::LockAcquire(&tag, pg_sys::ExclusiveLock as i32, false, false);
        pg_sys::AcceptInvalidationMessages();
    }
}

fn found(oid: Oid) -> Option<Oid> {
    (oid != Oid::INVALID).then_some(oid)
}

fn name_list(parts: &[&str]) -> *mut pg_sys::List {
    // SAFETY: each node gets a C string of its own.
    parts.iter().fold(ptr::null_mut(), |names, part| unsafe {
        pg_sys::lappend(names, pg_sys::makeString(server_cstring(part)).cast())
    })
}

/// # Safety
/// `list` holds C strings, or is null for an empty one.
unsafe fn strings(list: *const pg_sys::List) -> Vec<String> {
    // SAFETY: the caller promises a list of C strings, or null.
    unsafe {
        let Some(list) = list.as_ref() else { return Vec::new() };
        let cells = std::slice::from_raw_parts(list.elements, list.length as usize);
        cells.iter().map(|cell| cstring_to_string(cell.ptr_value.cast())).collect()
    }
}
