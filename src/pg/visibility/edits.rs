//! The trigger by which a model table announces its edits.
//!
//! After a command has changed hypotheses of a version, the trigger updates that version's header
//! row, without changing a value. So a snapshot that sees the same header row as an earlier one
//! sees the same hypotheses. Commits, rollbacks and replication treat the two changes alike.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::ffi::CStr;

use pgrx::pg_sys::{self, Datum, Oid};

use crate::pg::errors::{ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED, Report, Result};
use crate::pg::ffi::catalog::{self, Catalog, CatalogRow};
use crate::pg::ffi::compat::{self, unguarded};
use crate::pg::ffi::{
    Call, IntoSql, OwnedDescription, Relation, RowIdentity, Snapshot, StoredRow, Trigger,
    TupleBuffer, rights, server, spi,
};

const FUNCTION: &CStr = c"vkf_announce_edit";
/// Triggers fire in the order of their names, and the user's own may predict.
const TRIGGER: &str = "_vkf_announce_edit";
const AFTER_ANY_ROW: u32 = pg_sys::TRIGGER_TYPE_ROW
    | pg_sys::TRIGGER_TYPE_INSERT
    | pg_sys::TRIGGER_TYPE_UPDATE
    | pg_sys::TRIGGER_TYPE_DELETE;

/// A table, a version in it, and a command that has changed that version.
type Edit = (Oid, i32, u32);

thread_local! {
    /// The edits that one subtransaction has announced.
    static ANNOUNCED: RefCell<([u32; 2], HashSet<Edit>)> = RefCell::default();
    static BEING_WRITTEN: Cell<Option<(Oid, i32)>> = const { Cell::new(None) };
}

sql_functions!(before_update: vkf_announce_edit);

/// What decides which version a row belongs to, and whether it is the active header.
#[derive(Clone, Copy, PartialEq)]
struct Place {
    version: i32,
    is_header: bool,
    is_active: bool,
}

/// Finds the places of one model table's rows.
struct Places {
    /// The positions of `version`, `id` and `active`.
    positions: [usize; 3],
    keys: OwnedDescription,
    buffer: TupleBuffer,
}

impl Places {
    /// `None` unless the table is a model.
    fn of(call: &Call, table: &Relation) -> Option<Self> {
        let fields = table.fields();
        let wanted =
            [("version", pg_sys::INT4OID), ("id", pg_sys::INT4OID), ("active", pg_sys::BOOLOID)];
        let [version, id, active] = wanted.map(|it| {
            fields.iter().find(|field| (&*field.name, field.type_oid) == it).map(|it| it.position)
        });
        let positions = [version?, id?, active?];
        let keys = OwnedDescription::of_first(table.description(), version.max(id)? + 1);
        (Some(table.catalog_entry().reloftype) == catalog::own_type(call, c"vkf_hypothesis"))
            .then(|| Self { positions, keys, buffer: TupleBuffer::default() })
    }

    fn of_row(&mut self, row: StoredRow) -> Option<Place> {
        let [version, id, active] = self.positions;
        let keys = row.first_columns(&self.keys, &mut self.buffer);
        let (version, is_header) = (keys.get(version)?, keys.get(id) == Some(0));
        let is_active = is_header && row.columns(&mut self.buffer).get(active) == Some(true);
        Some(Place { version, is_header, is_active })
    }
}

fn vkf_announce_edit(call: &Call, (): ()) -> Result<Datum> {
    let Some(trigger) = Trigger::of(call) else {
        let message = "function can only be called by a trigger";
        return Err(Report::new(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED, message));
    };
    let Some((rows, command)) = trigger.change() else { return Ok(trigger.unchanged_row()) };
    let [old, new] = {
        let mut site = call.site::<Option<Option<Places>>>();
        if site.is_none() {
            *site = Some(Places::of(call, &Relation::open(trigger.table())?));
        }
        rows.map(|row| site.as_mut()?.as_mut()?.of_row(row?))
    };
    // A changed header announces itself. But a header that is new to its version may duplicate
    // another, or be a second active one.
    let arrived = new.filter(|it| it.is_header && new != old);
    for place in [old, new].into_iter().flatten().filter(|it| !it.is_header).chain(arrived) {
        if is_news((trigger.table(), place.version, command)) || place.is_active {
            touch_headers(trigger.table(), place)?;
        }
    }
    Ok(trigger.unchanged_row())
}

fn is_news((table, version, command): Edit) -> bool {
    // A subscription applies each row in a command of its own, and nobody reads in between.
    let command = if server::is_logical_worker() { 0 } else { command };
    ANNOUNCED.with_borrow_mut(|(subtransaction, announced)| {
        let now = [compat::local_transaction_id(), unguarded::GetCurrentSubTransactionId()];
        if std::mem::replace(subtransaction, now) != now {
            *announced = HashSet::new();
        }
        announced.insert((table, version, command))
    })
}

fn touch_headers(table: Oid, Place { version, is_active, .. }: Place) -> Result<()> {
    if BEING_WRITTEN.get() == Some((table, version)) {
        return Ok(());
    }
    let (table, others) = (Relation::open(table)?, if is_active { "OR active" } else { "" });
    let statement = format!(
        "UPDATE ONLY {} SET active = active WHERE id = 0 AND (version = $1 {others})",
        table.sql_name()
    );
    rights::as_upkeep(table.catalog_entry().relowner, || {
        spi::execute(&statement, &[(pg_sys::INT4OID, version.into_sql())])
    });
    Ok(())
}

/// Spares the trigger its work for a version whose header `work` writes last.
pub fn while_writing<T>(table: &Relation, version: i32, work: impl FnOnce() -> T) -> T {
    struct Restore(Option<(Oid, i32)>);
    impl Drop for Restore {
        fn drop(&mut self) {
            BEING_WRITTEN.set(self.0);
        }
    }
    let _restore = Restore(BEING_WRITTEN.replace(Some((table.oid(), version))));
    work()
}

/// Whether this transaction may have written the table's rows.
pub fn may_be_own(table: &Relation) -> bool {
    table.is_locked_by_us(pg_sys::RowExclusiveLock)
}

/// Whether this backend may be between writing a row and announcing it. A statement keeps its table
/// open for that long, except that a foreign key's action leaves its triggers to the outer
/// statement.
pub fn may_be_under_way(table: &Relation) -> bool {
    (table.is_open_elsewhere() || table.has_constraint_triggers() || server::is_logical_worker())
        && may_be_own(table)
}

fn triggers<T>(
    table: &Relation,
    snapshot: &Snapshot,
    read: impl FnMut(&CatalogRow) -> T,
) -> Result<Vec<T>> {
    let index = Oid::from_u32(pg_sys::TriggerRelidNameIndexId);
    let catalog = Catalog { table: pg_sys::TriggerRelationId, index };
    let key = [(pg_sys::Anum_pg_trigger_tgrelid as i16, table.oid())];
    catalog::scan(catalog, &key, Some(snapshot), read)
}

/// The definitions of the table's triggers, as of a snapshot. A transaction that switched ours off
/// shows here as soon as its rows do, which is a moment before it invalidates any cache.
pub fn trigger_rows(table: &Relation, snapshot: &Snapshot) -> Result<Vec<RowIdentity>> {
    triggers(table, snapshot, |row| row.1.identity())
}

fn kind(trigger: &CatalogRow) -> u32 {
    trigger.word(pg_sys::Anum_pg_trigger_tgtype as usize) as u32
}

/// Whether the table has the trigger, and every write fires it.
fn has_trigger(call: &Call, table: &Relation, snapshot: &Snapshot) -> Result<bool> {
    let function = catalog::function(call, FUNCTION, &[]);
    let is_ours = |row: &CatalogRow| {
        Some(row.oid(pg_sys::Anum_pg_trigger_tgfoid as usize)) == function
            && kind(row) == AFTER_ANY_ROW
            && row.byte(pg_sys::Anum_pg_trigger_tgenabled as usize) == pg_sys::TRIGGER_FIRES_ALWAYS
            && row.byte(pg_sys::Anum_pg_trigger_tgdeferrable as usize) == 0
            && row.is_null(pg_sys::Anum_pg_trigger_tgqual as usize)
            && row.has_no_numbers(pg_sys::Anum_pg_trigger_tgattr as usize)
    };
    Ok(triggers(table, snapshot, is_ours)?.contains(&true))
}

/// Whether every edit reaches a header. A rule could drop that update, and so could a BEFORE
/// trigger that fires on replicas.
pub fn are_announced(call: &Call, table: &Relation, snapshot: &Snapshot) -> Result<bool> {
    let before =
        pg_sys::TRIGGER_TYPE_ROW | pg_sys::TRIGGER_TYPE_BEFORE | pg_sys::TRIGGER_TYPE_UPDATE;
    let may_drop = |row: &CatalogRow| {
        let enabled = row.byte(pg_sys::Anum_pg_trigger_tgenabled as usize);
        kind(row) & before == before
            && [pg_sys::TRIGGER_FIRES_ALWAYS, pg_sys::TRIGGER_FIRES_ON_REPLICA].contains(&enabled)
    };
    Ok(has_trigger(call, table, snapshot)?
        && !table.catalog_entry().relhasrules
        && !triggers(table, snapshot, may_drop)?.contains(&true))
}

/// Gives the table its trigger, if that needs no waiting. Readers are right without it, but slower.
pub fn add_trigger(call: &Call, table: Relation) -> Result<()> {
    let may_call = |function| compat::may_execute(function, unguarded::GetUserId());
    if has_trigger(call, &table, &Snapshot::latest())?
        || !catalog::function(call, FUNCTION, &[]).is_some_and(may_call)
        || !table.try_lock_triggers()
    {
        return Ok(());
    }
    let (name, function) = (table.sql_name(), call.qualify(&FUNCTION.to_string_lossy()));
    let statements = format!(
        "CREATE OR REPLACE TRIGGER {TRIGGER} AFTER INSERT OR UPDATE OR DELETE ON {name} \
         FOR EACH ROW EXECUTE FUNCTION {function}(); \
         ALTER TABLE {name} ENABLE ALWAYS TRIGGER {TRIGGER}"
    );
    drop(table);
    spi::execute(&statements, &[]);
    Ok(())
}
