//! Finds a snapshot under which a relation can be read.
//!
//! A statement takes its snapshot after it has locked the tables that it names, but ours are locked
//! later. If one was reloaded or rewritten in between, the snapshot would see it empty.

use std::collections::HashSet;

use pgrx::pg_sys::{self, Oid};

use crate::pg::errors::{ERRCODE_T_R_SERIALIZATION_FAILURE, Report, Result};
use crate::pg::ffi::catalog::{self, Catalog};
use crate::pg::ffi::compat::unguarded::TransactionIdIsCurrentTransactionId as is_own;
use crate::pg::ffi::{Relation, Snapshot, SnapshotKey, server, uses_one_snapshot};

/// `pg_rewrite`, and its column `ev_class`.
const RULES: Catalog = Catalog { table: Oid::from_u32(2618), index: Oid::from_u32(2693) };
const RULE_RELATION: i16 = 3;

/// The statement's snapshot, unless it is too old for one of these locked relations.
pub fn for_reading(relations: &[Oid]) -> Result<Snapshot> {
    let snapshot = Snapshot::of_statement();
    match first_replaced(&snapshot, relations)? {
        None => Ok(snapshot),
        Some(relation) if uses_one_snapshot() => Err(replaced(&Relation::open(relation)?)),
        Some(_) => substitute(relations),
    }
}

/// Like [`for_reading`], for a table on which all processes of a parallel query must agree. Each
/// takes its own substitute, so the table may have had only one content since the statement began.
pub fn for_reading_alike(table: &Relation) -> Result<Snapshot> {
    let (statement, snapshot) = (Snapshot::of_statement(), for_reading(&[table.oid()])?);
    if !snapshot.is_of_statement() && server::IsInParallelMode() {
        let mut commits = HashSet::new();
        table.for_each_writer(|writer| commits.extend(statement.commit_before(&snapshot, writer)));
        if usize::from(table.has_row(&statement, |_| true)?) + commits.len() > 1 {
            return Err(replaced(table));
        }
    }
    Ok(snapshot)
}

/// A later snapshot, which is the same for all of the statement's reads of these relations.
fn substitute(relations: &[Oid]) -> Result<Snapshot> {
    let statement = SnapshotKey::of_statement();
    for (key, earlier) in Snapshot::kept() {
        if key == statement && first_replaced(&earlier, relations)?.is_none() {
            return Ok(earlier);
        }
    }
    let latest = Snapshot::latest();
    latest.keep(statement);
    Ok(latest)
}

fn first_replaced(snapshot: &Snapshot, relations: &[Oid]) -> Result<Option<Oid>> {
    for &relation in relations {
        if predates_storage(snapshot, relation)? {
            return Ok(Some(relation));
        }
    }
    Ok(None)
}

/// Whether a transaction that the snapshot does not see has changed where the rows come from.
fn predates_storage(snapshot: &Snapshot, relation: Oid) -> Result<bool> {
    let is_later = |writer: Option<_>| writer.is_some_and(|it| snapshot.precedes_end_of(it));
    let Some((now, _)) = catalog::class(relation).filter(|&(_, writer)| is_later(writer)) else {
        return Ok(false);
    };
    if now.relkind as u8 == pg_sys::RELKIND_VIEW {
        let writers =
            catalog::scan(RULES, &[(RULE_RELATION, relation)], None, |it| it.1.inserter())?;
        return Ok(writers.into_iter().any(is_later));
    }
    Ok(match catalog::class_as_of(relation, snapshot)? {
        // A new partition's rows may have come from one that is no longer read.
        None => !(now.relispartition && Relation::open(relation)?.has_no_pages()),
        Some(then) if then.relispartition != now.relispartition => true,
        Some(then) if then.relfilenode == now.relfilenode => false,
        Some(_) => !survived_rewrite(snapshot, &Relation::open(relation)?)?,
    })
}

/// Whether a rewritten table still has the rows that the snapshot sees. `CLUSTER` and `VACUUM FULL`
/// keep all that the primary's snapshots see, and only they leave a row in a new file with its old
/// inserter.
fn survived_rewrite(snapshot: &Snapshot, table: &Relation) -> Result<bool> {
    let is_old = |inserter| !is_own(inserter) && !snapshot.precedes_end_of(inserter);
    Ok(table.is_heap()
        && !server::RecoveryInProgress()
        && table.has_row(snapshot, |row| is_old(row.first_inserter()))?)
}

fn replaced(relation: &Relation) -> Report {
    let name = relation.name();
    let message = format!("could not serialize access due to a concurrent change of \"{name}\"");
    Report::new(ERRCODE_T_R_SERIALIZATION_FAILURE, message)
        .detail("It was created, reloaded or rewritten after the snapshot was taken.")
        .hint("Retry the transaction.")
}
