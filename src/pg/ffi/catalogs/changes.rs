//! Notices changes of the catalogs, so that what was looked up there can be kept until then.

use std::cell::RefCell;
use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hashbrown::HashMap;
use pgrx::pg_sys::SysCacheIdentifier::{
    AUTHMEMROLEMEM, AUTHOID, CASTSOURCETARGET, COLLOID, DATABASEOID, ENUMOID, PROCOID, TSCONFIGMAP,
    TSCONFIGOID, TSDICTOID, TYPEOID,
};
use pgrx::pg_sys::{self, Datum, Oid};

use crate::pg::ffi::former_names;

static CHANGES: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static DEFINITIONS: RefCell<HashMap<Oid, u64>> = RefCell::default();
}

pub fn watch() {
    // SAFETY: the callbacks stay loaded, and do not call the server.
    unsafe {
        pg_sys::CacheRegisterRelcacheCallback(Some(on_relation), Datum::null());
        for cache in [AUTHOID, AUTHMEMROLEMEM, DATABASEOID] {
            pg_sys::CacheRegisterSyscacheCallback(cache as _, Some(on_role), Datum::null());
        }
        let of_text = [COLLOID, TSCONFIGOID, TSCONFIGMAP, TSDICTOID];
        for cache in [TYPEOID, ENUMOID, CASTSOURCETARGET, PROCOID].into_iter().chain(of_text) {
            pg_sys::CacheRegisterSyscacheCallback(cache as _, Some(on_type), Datum::null());
        }
    }
}

/// A counter that grows whenever a relation, a role, a type or a type's conversion may have
/// changed.
#[inline(always)]
pub fn count() -> u64 {
    CHANGES.load(Relaxed)
}

/// Raises [`count`], so that all that was cached under the old count is looked up again.
pub fn assume() {
    CHANGES.fetch_add(1, Relaxed);
}

/// A number that changes with a table's definition, and with anyone's rights to it.
pub fn definition(table: Oid) -> u64 {
    DEFINITIONS.with_borrow_mut(|numbers| *numbers.entry(table).or_insert_with(count))
}

extern "C-unwind" fn on_relation(_: Datum, table: Oid) {
    former_names::invalidate(table);
    forget_definition(table);
}

fn forget_definition(table: Oid) {
    CHANGES.fetch_add(1, Relaxed);
    // The process may be ending, and the thread-local variable already destroyed.
    let _ = DEFINITIONS.try_with(|numbers| match table {
        Oid::INVALID => numbers.borrow_mut().clear(),
        table => drop(numbers.borrow_mut().remove(&table)),
    });
}

extern "C-unwind" fn on_role(_: Datum, _: c_int, _: u32) {
    forget_definition(Oid::INVALID);
}

extern "C-unwind" fn on_type(_: Datum, _: c_int, _: u32) {
    CHANGES.fetch_add(1, Relaxed);
}
