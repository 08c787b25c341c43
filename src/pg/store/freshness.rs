//! Tells whether a snapshot sees the same rows of a model table as an earlier one did.
//!
//! Triggers and invalidation messages miss hand edits on standbys and subscribers, so the table
//! itself is consulted, in three steps of rising cost: is the snapshot the same; are the pages
//! unchanged and their transactions finished; are the visible rows the same.

use std::ptr;

use pgrx::pg_sys::{self, TransactionId};

use super::ModelTable;
use crate::pg::compat::{missing, rows_on_page, unguarded};
use crate::pg::errors::Result;

#[inline(always)]
pub fn statement_snapshot() -> pg_sys::Snapshot {
    // SAFETY: there is an active snapshot, or else a transaction to take one in.
    unsafe {
        if unguarded::ActiveSnapshotSet() {
            unguarded::GetActiveSnapshot()
        } else {
            pg_sys::GetTransactionSnapshot()
        }
    }
}

fn is_serializable() -> bool {
    // SAFETY: only the main thread uses the variable.
    unsafe { pg_sys::XactIsoLevel == pg_sys::XACT_SERIALIZABLE as i32 }
}

/// Equal keys see the same rows. For one `xmax`, the running transactions can only become fewer,
/// so their number identifies them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct SnapshotKey([u32; 7]);

impl SnapshotKey {
    #[inline(always)]
    fn of(snapshot: pg_sys::Snapshot) -> Self {
        // SAFETY: the snapshot is in use.
        let snapshot = unsafe { &*snapshot };
        Self([
            snapshot.xmin.into_inner(),
            snapshot.xmax.into_inner(),
            snapshot.xcnt,
            snapshot.subxcnt as u32,
            snapshot.curcid,
            unguarded::GetTopTransactionIdIfAny().into_inner(),
            unguarded::GetCurrentSubTransactionId(),
        ])
    }
}

/// While this stays the same, so do the models that a call site sees and its rights to them.
/// PL/pgSQL keeps a call site's state from one statement to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StatementKey {
    snapshot: SnapshotKey,
    user: pg_sys::Oid,
    catalog_changes: u64,
}

impl StatementKey {
    /// Whether the running statement, whose key is `current`, may use a model that was checked
    /// under this key. A serializable reader must still leave its trace on the table.
    pub fn vouches_for(&self, current: &Self) -> bool {
        self == current && !is_serializable()
    }

    #[inline(always)]
    pub fn current() -> Self {
        Self {
            snapshot: SnapshotKey::of(statement_snapshot()),
            user: unguarded::GetUserId(),
            // SAFETY: only the main thread uses the counter.
            catalog_changes: unsafe { pg_sys::SharedInvalidMessageCounter },
        }
    }
}

/// What one snapshot saw of a model table.
pub struct Stamp {
    file: pg_sys::Oid,
    snapshot: SnapshotKey,
    pages: Option<Pages>,
    rows: u128,
}

/// Each page's position in the write-ahead log, and every transaction that wrote a row.
struct Pages {
    positions: Vec<pg_sys::XLogRecPtr>,
    writers: Vec<TransactionId>,
}

impl Stamp {
    pub fn of(table: &ModelTable) -> Result<Self> {
        Ok(Self {
            file: table.relation.catalog_entry().relfilenode,
            snapshot: SnapshotKey::of(table.snapshot),
            pages: Pages::of(table).filter(|pages| pages.are_settled(table.snapshot)),
            rows: table.row_identities()?,
        })
    }

    /// Whether the table's snapshot sees the same rows. If it does, the stamp is brought up to date.
    pub fn refresh(&mut self, table: &ModelTable) -> Result<bool> {
        if self.file != table.relation.catalog_entry().relfilenode {
            return Ok(false);
        }
        // SAFETY: the relation is open. No scan takes this lock for a serializable reader.
        unsafe {
            pg_sys::ffi::pg_guard_ffi_boundary(|| {
                missing::PredicateLockRelation(table.relation.raw(), table.snapshot)
            });
        }
        let snapshot = SnapshotKey::of(table.snapshot);
        let is_unchanged = |pages: &Pages| {
            pages.are_settled(table.snapshot) && pages.positions == read_pages(table, |_| {})
        };
        // A serializable reader must also meet the writes that its snapshot does not see.
        if snapshot == self.snapshot && !is_serializable()
            || self.pages.as_ref().is_some_and(is_unchanged)
        {
            self.snapshot = snapshot;
            return Ok(true);
        }
        let now = Self::of(table)?;
        let is_same = now.rows == self.rows;
        if is_same {
            *self = now;
        }
        Ok(is_same)
    }
}

impl Pages {
    /// `None` where writes leave no trace in the log, or a writer cannot be told.
    fn of(table: &ModelTable) -> Option<Self> {
        // With `wal_level = minimal`, the transaction that made the table's file does not log.
        let (relation, maker_lock) = (table.relation.raw(), pg_sys::AccessExclusiveLock as i32);
        // SAFETY: the relation is open.
        let may_be_new = unsafe { pg_sys::CheckRelationLockedByMe(relation, maker_lock, false) };
        if may_be_new || !table.relation.is_logged() {
            return None;
        }
        let (mut writers, mut are_known) = (Vec::new(), true);
        // SAFETY: the buffer is pinned, and it is locked while its rows are read.
        let positions = read_pages(table, |buffer| unsafe {
            pg_sys::LockBuffer(buffer, pg_sys::BUFFER_LOCK_SHARE as i32);
            for row in rows_on_page(pg_sys::BufferGetPage(buffer)) {
                are_known &= add_writers(row, &mut writers);
            }
            pg_sys::LockBuffer(buffer, pg_sys::BUFFER_LOCK_UNLOCK as i32);
        });
        are_known.then_some(Self { positions, writers })
    }

    /// Whether every writer had finished when the snapshot was taken. All such snapshots agree.
    fn are_settled(&self, snapshot: pg_sys::Snapshot) -> bool {
        // SAFETY: the snapshot is in use.
        self.writers.iter().all(|&writer| unsafe {
            !pg_sys::TransactionIdIsCurrentTransactionId(writer)
                && !pg_sys::XidInMVCCSnapshot(writer, snapshot)
        })
    }
}

/// Returns false for a row whose deleter is hidden in a group of lockers.
fn add_writers(row: &pg_sys::HeapTupleHeaderData, writers: &mut Vec<TransactionId>) -> bool {
    // SAFETY: a row on a page has the transaction fields.
    let (fields, flags) = (unsafe { row.t_choice.t_heap }, u32::from(row.t_infomask));
    let is_frozen = flags & pg_sys::HEAP_XMIN_FROZEN == pg_sys::HEAP_XMIN_FROZEN;
    let is_deleted = flags & (pg_sys::HEAP_XMAX_INVALID | pg_sys::HEAP_XMAX_LOCK_ONLY) == 0;
    for (writer, matters) in [(fields.t_xmin, !is_frozen), (fields.t_xmax, is_deleted)] {
        if matters && !writers.iter().rev().take(8).any(|&known| known == writer) {
            writers.push(writer);
        }
    }
    !(is_deleted && flags & pg_sys::HEAP_XMAX_IS_MULTI != 0)
}

/// Each page's position in the log, read before `visit` sees the page's pinned buffer.
fn read_pages(
    table: &ModelTable,
    mut visit: impl FnMut(pg_sys::Buffer),
) -> Vec<pg_sys::XLogRecPtr> {
    let (relation, fork) = (table.relation.raw(), pg_sys::ForkNumber::MAIN_FORKNUM);
    // SAFETY: the relation's lock keeps it from being truncated.
    unsafe {
        let read = |block| {
            pgrx::check_for_interrupts!();
            let buffer = pg_sys::ReadBufferExtended(
                relation,
                fork,
                block,
                pg_sys::ReadBufferMode::RBM_NORMAL,
                ptr::null_mut(),
            );
            let position = pg_sys::BufferGetLSNAtomic(buffer);
            visit(buffer);
            pg_sys::ReleaseBuffer(buffer);
            position
        };
        (0..pg_sys::RelationGetNumberOfBlocksInFork(relation, fork)).map(read).collect()
    }
}
