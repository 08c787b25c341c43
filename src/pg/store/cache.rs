//! The compiled models that a backend keeps.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::rc::Rc;

use hashbrown::HashMap;
use pgrx::pg_sys::Oid;

use super::{Compiled, Export, ModelTable, Need, damaged};
use crate::lifecycle::Version;
use crate::pg::errors::{ERRCODE_INVALID_PARAMETER_VALUE, Result};
use crate::pg::ffi::jsonb::Jsonb;
use crate::pg::ffi::{Call, Relation, changes, server, settings};
use crate::pg::visibility::{StatementKey, Witness, edits};
use crate::runtime::random;

/// The cache may take one part in this many of `vkf.max_memory`.
const PARTS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    /// A table, and a version's number unless it is the active one.
    Stored(Oid, Option<i32>),
    Exported(Export),
}

struct Entry {
    compiled: Rc<Compiled>,
    /// The last statement that was shown to see this model and to have the right to it.
    /// `definition` is the number of the table's definition before that check.
    statement: StatementKey,
    definition: u64,
    /// The digest of the rows that the model was compiled from.
    digest: u64,
    witness: Option<Witness>,
    bytes: usize,
}

#[derive(Default)]
struct Cache {
    entries: HashMap<Key, Box<Entry>>,
    bytes: usize,
    evictions: u64,
}

thread_local! {
    // The cache is never dropped, since the server's memory is gone by the time a thread ends.
    static CACHE: RefCell<ManuallyDrop<Cache>> = RefCell::default();
}

/// Removes an entry while it is checked, so that an error cannot leave it half updated.
fn take(key: Key, need: Need) -> Option<Box<Entry>> {
    let entry = CACHE.with_borrow_mut(|cache| {
        cache.entries.remove(&key).inspect(|entry| cache.bytes -= entry.bytes)
    });
    entry.filter(|entry| entry.compiled.serves(need))
}

/// Evicts at random. Models that are used in turn and do not all fit then mostly stay, where
/// evicting the least recently used would lose each just before its turn.
fn put(key: Key, mut entry: Box<Entry>) -> Rc<Compiled> {
    let compiled = entry.compiled.clone();
    entry.bytes = compiled.bytes();
    CACHE.with_borrow_mut(|cache| {
        let Cache { entries, bytes, evictions } = &mut **cache;
        while !entries.is_empty() && *bytes + entry.bytes > settings::max_memory() / PARTS {
            *evictions += 1;
            let mut generator = random::generator(0, *evictions);
            let evicted = entries.extract_if(|_, _| random::below(&mut generator, 32) == 0);
            *bytes -= evicted.map(|(_, entry)| entry.bytes).sum::<usize>();
        }
        *bytes += entry.bytes;
        *bytes -= entries.insert(key, entry).map_or(0, |replaced| replaced.bytes);
    });
    compiled
}

/// A model as the running statement sees it. Each statement checks the user's right to it.
pub fn stored_model(
    call: &Call,
    oid: Oid,
    number: Option<i32>,
    need: Need,
) -> Result<Rc<Compiled>> {
    let key = Key::Stored(oid, number);
    let mut cached = take(key, need);
    if let Some(entry) = cached.take_if(|entry| entry.statement == StatementKey::current()) {
        return Ok(put(key, entry));
    }
    // Taking a lock accepts invalidations too, but not if the transaction holds the lock already.
    server::AcceptInvalidationMessages();
    let (relation, statement) = (Relation::open(oid)?, StatementKey::current());
    // Inside a statement that writes the table, one snapshot sees more edits from row to row.
    if edits::may_be_under_way(&relation) {
        changes::assume();
    }
    let (oid, definition) = (relation.oid(), changes::definition(relation.oid()));
    if let Some(entry) = &mut cached
        && (entry.statement.user, entry.definition) == (statement.user, definition)
        && entry.witness.as_mut().map_or(Ok(false), |it| it.holds(&relation))?
    {
        entry.statement = statement;
        return Ok(put(key, cached.expect("it has just been checked")));
    }
    // If the table were open twice, it would look as if it were being written.
    drop(relation);
    let table = ModelTable::open(call, oid)?;
    let number = table.find(number)?.number;
    let rows = table.rows(number)?;
    let digest = rows.digest(table.relation.catalog_entry().relfilenode);
    let compiled = match cached.filter(|entry| entry.digest == digest) {
        Some(entry) => entry.compiled,
        None => Rc::new(Compiled::load(&table, number, need)?),
    };
    let witness = Witness::new(call, &table.relation, &table.snapshot, rows.headers[0])?;
    Ok(put(key, Box::new(Entry { compiled, statement, definition, digest, witness, bytes: 0 })))
}

/// `export` is the digest of `model`.
pub fn exported_model(export: Export, model: Jsonb, need: Need) -> Result<Rc<Compiled>> {
    let key = Key::Exported(export);
    if let Some(entry) = take(key, need) {
        return Ok(put(key, entry));
    }
    let text = model.text();
    let hint =
        "Pass a value of vkf_export() or vkf_fit() as it is. To edit a model, import it first.";
    let version = Version::import(text.within_budget()?)
        .map_err(|error| damaged("exported model", error, ERRCODE_INVALID_PARAMETER_VALUE, hint))?;
    let compiled = Rc::new(Compiled::new(version, None, need)?);
    let (statement, definition, digest, witness, bytes) = Default::default();
    Ok(put(key, Box::new(Entry { compiled, statement, definition, digest, witness, bytes })))
}
