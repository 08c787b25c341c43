//! The trigger by which a model table announces its edits.
//!
//! After a statement has written rows, the trigger logs an empty change of the table's first page.
//! So while that page keeps its position in the log, nobody has written. Unlike an invalidation
//! message, that shows before the commit does; unlike a counter in a row, it makes no writer wait
//! for another. Standbys replay it, and subscribers fire the trigger. Only the writer itself can see
//! rows before they are announced.

use std::ffi::CStr;

use pgrx::pg_sys::{self, Datum, Oid, TransactionId};

use super::pages::Buffer;
use crate::pg::catalog::{self, Catalog};
use crate::pg::compat;
use crate::pg::errors::{ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED, Report, Result};
use crate::pg::ffi::{Call, Node, server, spi};
use crate::pg::relation::Relation;
use crate::pg::snapshot::Snapshot;

const FUNCTION: &CStr = c"vkf_announce_edit";
/// Triggers fire in the order of their names, and the user's own may predict.
const TRIGGER: &str = "_vkf_announce_edit";
const AFTER_ANY_ROW: u32 = pg_sys::TRIGGER_TYPE_ROW
    | pg_sys::TRIGGER_TYPE_INSERT
    | pg_sys::TRIGGER_TYPE_UPDATE
    | pg_sys::TRIGGER_TYPE_DELETE;

sql_functions!(before_update: vkf_announce_edit);

fn vkf_announce_edit(call: &Call, (): ()) -> Result<Datum> {
    let Some(trigger) = call.caller().and_then(Node::cast::<pg_sys::TriggerData>) else {
        let message = "function can only be called by a trigger";
        return Err(Report::new(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED, message));
    };
    // SAFETY: this is the function's only state, and the trigger's table is open.
    let (announced, oid) =
        unsafe { (call.site_state::<Option<u32>>(), (*trigger.tg_relation).rd_id) };
    // A statement has written its rows by the first call, but a cascade may add a command later.
    let command = server::GetCurrentCommandId(false);
    if announced.replace(command) != Some(command) {
        let table = Relation::open(oid)?;
        if let Some(page) = table.is_heap().then(|| Buffer::first(&table, &mut None)).flatten() {
            page.log_empty_change(&table);
        }
    }
    // Whoever uses the function in a BEFORE trigger must not lose the row.
    let row =
        if trigger.tg_newtuple.is_null() { trigger.tg_trigtuple } else { trigger.tg_newtuple };
    Ok(row.into())
}

fn triggers(table: &Relation) -> &[pg_sys::Trigger] {
    // SAFETY: the relation is open, and its description holds that many triggers.
    unsafe {
        let all = (*table.raw()).trigdesc.as_ref();
        all.map_or(&[], |all| std::slice::from_raw_parts(all.triggers, all.numtriggers as usize))
    }
}

/// Whether this transaction may have written the table's rows.
pub fn may_be_own(table: &Relation) -> bool {
    // SAFETY: the relation is open.
    unsafe { pg_sys::CheckRelationLockedByMe(table.raw(), pg_sys::RowExclusiveLock as i32, false) }
}

/// Whether this backend may be between writing a row and announcing it. A statement keeps its table
/// open for that long, except that a foreign key's action leaves its triggers to the outer one.
pub fn may_be_under_way(table: &Relation) -> bool {
    // SAFETY: the relation is open.
    let is_open_elsewhere = unsafe { (*table.raw()).rd_refcnt > 1 };
    (is_open_elsewhere || triggers(table).iter().any(|it| it.tgconstrrelid != Oid::INVALID))
        && may_be_own(table)
}

/// Whether the table has the trigger, and every write fires it.
pub fn are_announced(call: &Call, table: &Relation) -> bool {
    let function = catalog::function(call, FUNCTION, &[]);
    triggers(table).iter().any(|trigger| {
        Some(trigger.tgfoid) == function
            && trigger.tgtype as u32 == AFTER_ANY_ROW
            && trigger.tgenabled as u8 == pg_sys::TRIGGER_FIRES_ALWAYS
            && trigger.tgqual.is_null()
            && trigger.tgnattr == 0
            && !trigger.tgdeferrable
    })
}

/// Who wrote the definitions of the table's triggers, as of a snapshot. A transaction that switched
/// ours off shows here as soon as its rows do, which is a moment before it invalidates any cache.
pub fn trigger_writers(
    table: &Relation,
    snapshot: &Snapshot,
) -> Option<Vec<Option<TransactionId>>> {
    let index = Oid::from_u32(pg_sys::TriggerRelidNameIndexId);
    let catalog = Catalog { table: pg_sys::TriggerRelationId, index };
    let key = [(pg_sys::Anum_pg_trigger_tgrelid as i16, table.oid())];
    catalog::scan(catalog, &key, Some(snapshot), |row| row.inserter()).ok()
}

/// Gives the table its trigger, if that needs no waiting. Readers are right without it, but slower.
pub fn announce(call: &Call, table: Relation) {
    let lock = pg_sys::ShareRowExclusiveLock as i32;
    // SAFETY: the relation is open. ALTER TABLE refuses a table that the statement also uses.
    let may_alter = |function| unsafe {
        compat::may_execute(function, pg_sys::GetUserId())
            && (*table.raw()).rd_refcnt == 1
            && !pg_sys::AfterTriggerPendingOnRel(table.oid())
            && pg_sys::ConditionalLockRelationOid(table.oid(), lock)
    };
    if are_announced(call, &table) || !catalog::function(call, FUNCTION, &[]).is_some_and(may_alter)
    {
        return;
    }
    let (name, function) = (table.sql_name(), call.qualify(&FUNCTION.to_string_lossy()));
    let statements = format!(
        "CREATE OR REPLACE TRIGGER {TRIGGER} AFTER INSERT OR UPDATE OR DELETE ON {name} \
         FOR EACH ROW EXECUTE FUNCTION {function}(); \
         ALTER TABLE {name} ENABLE ALWAYS TRIGGER {TRIGGER}"
    );
    drop(table);
    spi::execute(&statements, &[]);
}
