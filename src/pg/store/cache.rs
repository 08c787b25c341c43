//! The compiled models that a backend keeps between statements.

use std::cell::RefCell;
use std::hash::Hash;
use std::mem::ManuallyDrop;
use std::rc::Rc;

use hashbrown::HashMap;
use pgrx::pg_sys::{self, Datum, Oid};
use xxhash_rust::xxh3::xxh3_128;

use super::freshness::Stamp;
use super::{Compiled, ModelTable, damaged};
use crate::learn::{CHECKSUM_KEY, Version};
use crate::pg::errors::{ERRCODE_INVALID_PARAMETER_VALUE, Result};
use crate::pg::settings;
use crate::pg::sql::jsonb::{Content, JsonText, Node};
use crate::pg::sql::{Call, FromSql, varlena_bytes};

/// Values that each hold a model. Past one part in `PARTS` of `vkf.max_memory`, the least
/// recently used ones are dropped.
pub struct ModelCache<K, V, const PARTS: usize = 4> {
    entries: HashMap<K, Slot<V>>,
    bytes: usize,
    clock: u64,
}

struct Slot<V> {
    value: V,
    bytes: usize,
    stored_at: u64,
}

impl<K, V, const PARTS: usize> Default for ModelCache<K, V, PARTS> {
    fn default() -> Self {
        Self { entries: HashMap::new(), bytes: 0, clock: 0 }
    }
}

impl<K: Hash + Eq, V, const PARTS: usize> ModelCache<K, V, PARTS> {
    /// Removes a value while it is in use, so that an error cannot leave it half updated.
    pub fn take(&mut self, key: &K) -> Option<V> {
        let slot = self.entries.remove(key)?;
        self.bytes -= slot.bytes;
        Some(slot.value)
    }

    pub fn put(&mut self, key: K, value: V, bytes: usize) {
        self.take(&key);
        while !self.entries.is_empty() && self.bytes + bytes > settings::max_memory() / PARTS {
            let mut ages: Vec<u64> = self.entries.values().map(|slot| slot.stored_at).collect();
            let oldest_quarter = *ages.select_nth_unstable(self.entries.len() / 4).1;
            self.entries.retain(|_, slot| slot.stored_at > oldest_quarter);
            self.bytes = self.entries.values().map(|slot| slot.bytes).sum();
        }
        self.clock += 1;
        self.bytes += bytes;
        self.entries.insert(key, Slot { value, bytes, stored_at: self.clock });
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    /// A table, and a version's number unless it is the active one.
    Stored(Oid, Option<i32>),
    /// A digest of the value's bytes.
    Exported(u128),
}

type Cached = (Rc<Compiled>, Option<Stamp>);

thread_local! {
    // It gets less than a statement's cache, since an idle connection keeps it. It is never
    // dropped, since the server's memory is gone by the time a thread ends.
    static CACHE: RefCell<ManuallyDrop<ModelCache<Key, Cached, 16>>> = RefCell::default();
}

fn remember(key: Key, (compiled, stamp): Cached) -> Rc<Compiled> {
    CACHE.with_borrow_mut(|cache| cache.put(key, (compiled.clone(), stamp), compiled.bytes));
    compiled
}

/// A model as the running statement sees it. The user's right to it is checked each time.
pub fn stored_model(call: &Call, oid: Oid, number: Option<i32>) -> Result<Rc<Compiled>> {
    let (table, key) = (ModelTable::open(call, oid)?, Key::Stored(oid, number));
    if let Some((compiled, Some(mut stamp))) = CACHE.with_borrow_mut(|cache| cache.take(&key))
        && stamp.refresh(&table)?
    {
        return Ok(remember(key, (compiled, Some(stamp))));
    }
    let (stamp, number) = (Stamp::of(&table)?, table.find(number)?.number);
    let compiled = Compiled::new(table.load(number)?, Some(number))?;
    Ok(remember(key, (Rc::new(compiled), Some(stamp))))
}

/// # Safety
/// `datum` is a `jsonb`.
pub unsafe fn exported_model(datum: Datum) -> Result<Rc<Compiled>> {
    // SAFETY: as the caller promises.
    let key = Key::Exported(xxh3_128(unsafe { varlena_bytes(datum) }));
    if let Some(cached) = CACHE.with_borrow_mut(|cache| cache.take(&key)) {
        return Ok(remember(key, cached));
    }
    // SAFETY: as above.
    let text = unsafe { JsonText::from_sql(datum) }?;
    let hint =
        "Pass a value of vkf_export() or vkf_fit() as it is. To edit a model, import it first.";
    let version = Version::import(text.within_budget()?)
        .map_err(|error| damaged("exported model", error, ERRCODE_INVALID_PARAMETER_VALUE, hint))?;
    Ok(remember(key, (Rc::new(Compiled::new(version, None)?), None)))
}

/// Tells exported models apart within a statement, in a time that does not grow with their size.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ExportKey(u128, usize);

impl ExportKey {
    /// A stored value is known by its TOAST pointer, and one in memory by its own checksum.
    ///
    /// # Safety
    /// `datum` is a `jsonb`.
    pub unsafe fn of(datum: Datum) -> Self {
        let value = datum.cast_mut_ptr::<pg_sys::varlena>();
        // SAFETY: the header gives the value's form and size.
        unsafe {
            let raw = std::slice::from_raw_parts(value.cast::<u8>(), pgrx::varsize_any(value));
            let is_in_memory = pgrx::varatt_is_4b_u(value);
            let is_stored = !pgrx::varatt_is_1b_e(value)
                || u32::from(pgrx::vartag_1b_e(value)) == pg_sys::vartag_external::VARTAG_ONDISK;
            let checksum =
                is_in_memory.then(|| Node::root(datum).member(CHECKSUM_KEY.as_bytes())).flatten();
            let identity = match checksum.map(|member| member.content()) {
                Some(Content::String(checksum)) => checksum,
                _ if is_stored => raw,
                _ => varlena_bytes(datum),
            };
            Self(xxh3_128(identity), raw.len())
        }
    }
}
