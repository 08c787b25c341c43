//! Snapshots, and how to tell them apart.

use std::cell::RefCell;
use std::ffi::c_void;

use pgrx::pg_sys::{self, TransactionId, XactEvent};

use crate::pg::ffi::compat::{self, unguarded};

thread_local! {

    static KEPT: RefCell<Vec<(SnapshotKey, pg_sys::Snapshot)>> = RefCell::default();
}

pub fn watch_transactions() {
    // SAFETY: the callback stays loaded.
    unsafe { pg_sys::RegisterXactCallback(Some(release_kept), std::ptr::null_mut()) };
}

#[pgrx::pg_guard]
extern "C-unwind" fn release_kept(event: XactEvent::Type, _argument: *mut c_void) {
    let is_abort =
        matches!(event, XactEvent::XACT_EVENT_ABORT | XactEvent::XACT_EVENT_PARALLEL_ABORT);
    // An abort releases the snapshots itself. The process may be ending, and the thread-local
    // variable already destroyed.
    let kept = KEPT.try_with(RefCell::take).unwrap_or_default();
    for (_, snapshot) in kept.into_iter().filter(|_| !is_abort) {
        // SAFETY: this owner registered the snapshot, and is released only after the first event of
        // the transaction's end.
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
    /// The snapshot of the running statement.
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

    /// The snapshot that the transaction's next statement would get.
    pub fn of_next_statement() -> Self {
        // SAFETY: there is a transaction.
        unsafe {
            pg_sys::CommandCounterIncrement();
            Self::register(pg_sys::GetTransactionSnapshot())
        }
    }

    /// A snapshot that sees all that has been committed.
    pub fn latest() -> Self {
        // SAFETY: there is a transaction. Only the catalog's snapshot may be renewed in parallel.
        unsafe {
            pg_sys::InvalidateCatalogSnapshot();
            Self::register(pg_sys::GetCatalogSnapshot(pg_sys::RelationRelationId))
        }
    }

    /// The snapshots that [`Self::keep`] has kept in this transaction, each with its key.
    pub fn kept() -> Vec<(SnapshotKey, Self)> {
        // SAFETY: kept snapshots stay registered until the transaction ends.
        let register = |(key, raw)| (key, unsafe { Self::register(raw) });
        KEPT.with_borrow(Vec::clone).into_iter().map(register).collect()
    }

    /// Keeps the snapshot until the transaction ends, since nothing tells when a statement or a
    /// cursor has ended.
    pub fn keep(&self, key: SnapshotKey) {
        // SAFETY: the snapshot is valid, and `release_kept` unregisters it.
        let kept = unsafe {
            pg_sys::RegisterSnapshotOnOwner(self.raw, pg_sys::TopTransactionResourceOwner)
        };
        KEPT.with_borrow_mut(|all| all.push((key, kept)));
    }

    /// # Safety
    /// `snapshot` is valid.
    unsafe fn register(snapshot: pg_sys::Snapshot) -> Self {
        // SAFETY: the caller promises a valid snapshot, and `drop` unregisters the copy.
        Self { raw: unsafe { pg_sys::RegisterSnapshot(snapshot) }, is_registered: true }
    }

    pub fn is_of_statement(&self) -> bool {
        self.raw == Self::of_statement().raw
    }

    #[inline(always)]
    pub(super) fn raw(&self) -> pg_sys::Snapshot {
        self.raw
    }

    #[inline(always)]
    fn data(&self) -> &pg_sys::SnapshotData {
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
        // SAFETY: the calls are paired. After an error the transaction's abort pops the snapshot.
        unsafe {
            pg_sys::PushActiveSnapshot(self.raw);
            let result = work();
            pg_sys::PopActiveSnapshot();
            result
        }
    }

    /// Whether another transaction was still running, or had yet to start, when this snapshot was
    /// taken.
    pub fn precedes_end_of(&self, transaction: TransactionId) -> bool {
        // SAFETY: the snapshot is active or registered.
        !unguarded::TransactionIdIsCurrentTransactionId(transaction)
            && unsafe { pg_sys::XidInMVCCSnapshot(transaction, self.raw) }
    }

    /// The top transaction of a writer whose commit this snapshot does not see and `later` does.
    pub fn commit_before(&self, later: &Self, writer: TransactionId) -> Option<u32> {
        // SAFETY: the writer is no older than this snapshot, so the server still knows about it.
        unsafe {
            (self.precedes_end_of(writer)
                && !later.precedes_end_of(writer)
                && pg_sys::TransactionIdDidCommit(writer))
            .then(|| pg_sys::SubTransGetTopmostTransaction(writer).into_inner())
        }
    }
}

impl Drop for Snapshot {
    #[inline(always)]
    fn drop(&mut self) {
        // After an error the transaction's abort unregisters the snapshot.
        if self.is_registered && !std::thread::panicking() {
            // SAFETY: `register` registered the snapshot.
            unsafe { pg_sys::UnregisterSnapshot(self.raw) };
        }
    }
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

/// Tells which other transactions a snapshot sees. For one `xmax`, the running transactions can
/// only become fewer, so their number identifies them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Commits([u32; 4]);

/// Equal keys see the same rows, except those of a command that is still writing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SnapshotKey {
    commits: Commits,
    command: u32,
    transaction: u32,
    subtransaction: u32,
}

impl SnapshotKey {
    /// The key of the running statement's snapshot.
    #[inline(always)]
    pub fn current() -> Self {
        let snapshot = Snapshot::of_statement();
        Self {
            commits: snapshot.commits(),
            command: snapshot.data().curcid,
            transaction: compat::local_transaction_id(),
            subtransaction: unguarded::GetCurrentSubTransactionId(),
        }
    }

    /// Like [`Self::current`], but the same for each FETCH of a cursor, in whichever subtransaction.
    pub fn of_statement() -> Self {
        Self { subtransaction: 0, ..Self::current() }
    }
}
