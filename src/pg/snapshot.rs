//! Snapshots: telling them apart, and finding one under which a relation can be read.

use std::cell::RefCell;
use std::ffi::c_void;

use pgrx::pg_sys::{self, Oid, TransactionId, XactEvent};

use super::catalog::{self, Catalog};
use super::changes;
use super::compat::{self, unguarded};
use super::errors::{ERRCODE_T_R_SERIALIZATION_FAILURE, Report, Result};
use super::ffi::server;
use super::relation::Relation;

const CLASSES: Catalog =
    Catalog { table: pg_sys::RelationRelationId, index: Oid::from_u32(pg_sys::ClassOidIndexId) };
const RULES: Catalog = Catalog { table: Oid::from_u32(2618), index: Oid::from_u32(2693) };
/// The column `ev_class` of `pg_rewrite`.
const RULE_RELATION: i16 = 3;

thread_local! {
    /// Statements' snapshots that were too old, each with one that stands in for it. The transaction
    /// owns these, since nothing tells when a statement or cursor has ended.
    static SUBSTITUTES: RefCell<Vec<(SnapshotKey, pg_sys::Snapshot)>> = RefCell::default();
}

pub fn watch_transactions() {
    // SAFETY: the callback stays loaded.
    unsafe { pg_sys::RegisterXactCallback(Some(release_substitutes), std::ptr::null_mut()) };
}

#[pgrx::pg_guard]
extern "C-unwind" fn release_substitutes(event: XactEvent::Type, _argument: *mut c_void) {
    let is_abort =
        matches!(event, XactEvent::XACT_EVENT_ABORT | XactEvent::XACT_EVENT_PARALLEL_ABORT);
    // An abort releases them itself. It may be that of the process, and the variable gone.
    let substitutes = SUBSTITUTES.try_with(RefCell::take).unwrap_or_default();
    for (_, snapshot) in substitutes.into_iter().filter(|_| !is_abort) {
        // SAFETY: this owner registered it, and is released only after the first event.
        unsafe {
            pg_sys::UnregisterSnapshotFromOwner(snapshot, pg_sys::TopTransactionResourceOwner)
        };
    }
}

pub struct Snapshot {
    raw: pg_sys::Snapshot,
    is_registered: bool,
}

impl Snapshot {
    /// That of the running statement.
    #[inline(always)]
    pub fn of_statement() -> Self {
        // SAFETY: there is an active snapshot, or else a transaction to take one in.
        let raw = unsafe {
            if unguarded::ActiveSnapshotSet() {
                unguarded::GetActiveSnapshot()
            } else {
                pg_sys::GetTransactionSnapshot()
            }
        };
        Self { raw, is_registered: false }
    }

    /// That which the transaction's next statement would get.
    pub fn of_next_statement() -> Self {
        // SAFETY: there is a transaction.
        unsafe {
            pg_sys::CommandCounterIncrement();
            Self::register(pg_sys::GetTransactionSnapshot())
        }
    }

    /// One that sees all that has been committed.
    pub fn latest() -> Self {
        // SAFETY: there is a transaction. Only the catalog's snapshot may be renewed in parallel.
        unsafe {
            pg_sys::InvalidateCatalogSnapshot();
            Self::register(pg_sys::GetCatalogSnapshot(pg_sys::RelationRelationId))
        }
    }

    /// The statement's snapshot, unless it is too old for one of these locked relations.
    ///
    /// A statement takes its snapshot after it has locked the tables that it names, but ours are
    /// locked later. If one was reloaded or rewritten in between, the snapshot would see it empty.
    pub fn for_reading(relations: &[Oid]) -> Result<Self> {
        let snapshot = Self::of_statement();
        match snapshot.first_replaced(relations)? {
            None => Ok(snapshot),
            Some(relation) if uses_one_snapshot() => Err(replaced(relation)),
            Some(_) => Self::substitute(relations),
        }
    }

    /// A later snapshot, which is the same for all of the statement's reads of these relations.
    fn substitute(relations: &[Oid]) -> Result<Self> {
        // Each FETCH from a cursor may run in another subtransaction.
        let statement = SnapshotKey { subtransaction: 0, ..SnapshotKey::current() };
        for (_, raw) in
            SUBSTITUTES.with_borrow(Vec::clone).into_iter().filter(|it| it.0 == statement)
        {
            // SAFETY: it stays registered until the transaction ends.
            let earlier = unsafe { Self::register(raw) };
            if earlier.first_replaced(relations)?.is_none() {
                return Ok(earlier);
            }
        }
        let latest = Self::latest();
        // SAFETY: the snapshot is valid, and `release_substitutes` unregisters it.
        let kept = unsafe {
            pg_sys::RegisterSnapshotOnOwner(latest.raw, pg_sys::TopTransactionResourceOwner)
        };
        SUBSTITUTES.with_borrow_mut(|all| all.push((statement, kept)));
        Ok(latest)
    }

    /// # Safety
    /// `snapshot` is valid.
    unsafe fn register(snapshot: pg_sys::Snapshot) -> Self {
        // SAFETY: as the caller promises; `drop` unregisters the copy.
        Self { raw: unsafe { pg_sys::RegisterSnapshot(snapshot) }, is_registered: true }
    }

    pub fn is_of_statement(&self) -> bool {
        self.raw == Self::of_statement().raw
    }

    #[inline(always)]
    pub fn raw(&self) -> pg_sys::Snapshot {
        self.raw
    }

    #[inline(always)]
    pub fn data(&self) -> &pg_sys::SnapshotData {
        // SAFETY: the snapshot is active or registered.
        unsafe { &*self.raw }
    }

    #[inline(always)]
    pub fn commits(&self) -> Commits {
        let data = self.data();
        Commits([data.xmin.into_inner(), data.xmax.into_inner(), data.xcnt, data.subxcnt as u32])
    }

    /// Runs `work` with this as the snapshot of its read-only queries.
    pub fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        // SAFETY: the calls are paired. After an error the transaction's abort pops it.
        unsafe {
            pg_sys::PushActiveSnapshot(self.raw);
            let result = work();
            pg_sys::PopActiveSnapshot();
            result
        }
    }

    /// A relation's row in `pg_class`, as this snapshot sees it.
    pub fn class_of(&self, relation: Oid) -> Result<Option<pg_sys::FormData_pg_class>> {
        let key = [(pg_sys::Anum_pg_class_oid as i16, relation)];
        // SAFETY: the catalog's rows start with this structure.
        Ok(catalog::scan(CLASSES, &key, Some(self), |row| unsafe { row.fixed_part() })?.pop())
    }

    /// Whether another transaction was still running, or had yet to start, when this was taken.
    pub fn precedes_end_of(&self, transaction: TransactionId) -> bool {
        // SAFETY: the snapshot is active or registered.
        !server::TransactionIdIsCurrentTransactionId(transaction)
            && unsafe { pg_sys::XidInMVCCSnapshot(transaction, self.raw) }
    }

    fn first_replaced(&self, relations: &[Oid]) -> Result<Option<Oid>> {
        for &relation in relations {
            if self.predates_storage_of(relation)? {
                return Ok(Some(relation));
            }
        }
        Ok(None)
    }

    /// Whether a transaction that this snapshot does not see has changed where the rows come from.
    fn predates_storage_of(&self, relation: Oid) -> Result<bool> {
        let current = catalog::class(relation);
        let is_later = |writer: Option<_>| writer.is_some_and(|it| self.precedes_end_of(it));
        let Some((now, _)) = current.filter(|&(_, writer)| is_later(writer)) else {
            return Ok(false);
        };
        if now.relkind as u8 == pg_sys::RELKIND_VIEW {
            let writers =
                catalog::scan(RULES, &[(RULE_RELATION, relation)], None, |it| it.inserter())?;
            return Ok(writers.into_iter().any(is_later));
        }
        Ok(match self.class_of(relation)? {
            // A new partition's rows may have come from one that is no longer read.
            None => !(now.relispartition && Relation::open(relation)?.has_no_pages()),
            Some(then) if then.relispartition != now.relispartition => true,
            Some(then) if then.relfilenode == now.relfilenode => false,
            Some(_) => !self.survived_rewrite_of(&Relation::open(relation)?),
        })
    }

    /// `CLUSTER` and `VACUUM FULL` keep all that the primary's snapshots see. Only they leave a row
    /// in a new file with its old inserter, which even a frozen row still names.
    fn survived_rewrite_of(&self, table: &Relation) -> bool {
        let is_old = |inserter| {
            !server::TransactionIdIsCurrentTransactionId(inserter)
                && !self.precedes_end_of(inserter)
        };
        // SAFETY: the fields of both forms of the header are plain numbers.
        let inserter = |row: &pg_sys::HeapTupleHeaderData| unsafe { row.t_choice.t_heap.t_xmin };
        table.is_heap()
            && !server::RecoveryInProgress()
            && table.has_row(self, |row| is_old(inserter(row)))
    }
}

impl Drop for Snapshot {
    #[inline(always)]
    fn drop(&mut self) {
        // After an error the transaction's abort does this.
        if self.is_registered && !std::thread::panicking() {
            // SAFETY: `register` registered it.
            unsafe { pg_sys::UnregisterSnapshot(self.raw) };
        }
    }
}

pub fn replaced(relation: Oid) -> Report {
    // SAFETY: the relation is locked, so it has a name.
    let name = unsafe { super::ffi::encoding::cstring_to_string(pg_sys::get_rel_name(relation)) };
    let message = format!("could not serialize access due to a concurrent change of \"{name}\"");
    Report::new(ERRCODE_T_R_SERIALIZATION_FAILURE, message)
        .detail("It was created, reloaded or rewritten after the snapshot was taken.")
        .hint("Retry the transaction.")
}

fn isolation_level() -> u32 {
    // SAFETY: only the main thread uses the variable.
    unsafe { pg_sys::XactIsoLevel as u32 }
}

/// Whether all statements of the transaction share a snapshot.
pub fn uses_one_snapshot() -> bool {
    isolation_level() >= pg_sys::XACT_REPEATABLE_READ
}

pub fn is_serializable() -> bool {
    isolation_level() == pg_sys::XACT_SERIALIZABLE
}

/// Tells which other transactions a snapshot sees. For one `xmax`, the running ones can only become
/// fewer, so their number identifies them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Commits([u32; 4]);

/// Equal keys see the same rows, except those of a command that is still writing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct SnapshotKey {
    commits: Commits,
    command: u32,
    transaction: u32,
    subtransaction: u32,
}

impl SnapshotKey {
    /// That of the running statement.
    #[inline(always)]
    fn current() -> Self {
        let snapshot = Snapshot::of_statement();
        Self {
            commits: snapshot.commits(),
            command: snapshot.data().curcid,
            transaction: compat::local_transaction_id(),
            subtransaction: unguarded::GetCurrentSubTransactionId(),
        }
    }
}

/// While this stays the same, so do the models that a call site sees and its rights to them.
/// PL/pgSQL keeps a call site's state from one statement to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StatementKey {
    snapshot: SnapshotKey,
    pub user: Oid,
    catalog_changes: u64,
}

impl StatementKey {
    #[inline(always)]
    pub fn current() -> Self {
        Self {
            snapshot: SnapshotKey::current(),
            user: unguarded::GetUserId(),
            catalog_changes: changes::count(),
        }
    }
}
