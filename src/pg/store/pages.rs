//! What a snapshot sees on the pages of a model table, and which transactions that depends on.

use hashbrown::HashSet;
use pgrx::pg_sys::{self, HeapTupleData, ItemPointerData, TransactionId, XLogRecPtr};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::pg::compat::{self, missing};
use crate::pg::ffi::server::{
    TransactionIdIsCurrentTransactionId as is_own, TransactionIdPrecedes,
};
use crate::pg::relation::Relation;
use crate::pg::snapshot::Snapshot;

/// A pinned page of a heap table.
pub struct Buffer(pg_sys::Buffer, u32);

impl Buffer {
    /// The table has this block.
    pub fn read(table: &Relation, block: u32) -> Self {
        pgrx::check_for_interrupts!();
        // SAFETY: the relation's lock keeps it from being truncated.
        Self(unsafe { pg_sys::ReadBuffer(table.raw(), block) }, block)
    }

    /// The first page, if the table has one. `recent` is where it was last, and saves asking the
    /// system for the table's size.
    pub fn first(table: &Relation, recent: &mut Option<pg_sys::Buffer>) -> Option<Self> {
        // SAFETY: the table is open, and the number is a buffer's.
        let pinned = recent.filter(|&buffer| unsafe { compat::pin_again(table.raw(), 0, buffer) });
        let first = pinned.map(|buffer| Self(buffer, 0));
        let first = first.or_else(|| (table.blocks() > 0).then(|| Self::read(table, 0)))?;
        *recent = Some(first.0);
        Some(first)
    }

    /// Where the log holds the page's last change. `None` if it holds none.
    pub fn position(&self) -> Option<XLogRecPtr> {
        // SAFETY: the buffer is pinned.
        Some(unsafe { pg_sys::BufferGetLSNAtomic(self.0) }).filter(|&position| position != 0)
    }

    /// Moves the page's position, if it has one.
    pub fn log_empty_change(&self, table: &Relation) {
        if self.position().is_some() {
            // SAFETY: a page that has been logged has the standard layout.
            self.while_locked(pg_sys::BUFFER_LOCK_EXCLUSIVE, || unsafe {
                let record = pg_sys::GenericXLogStart(table.raw());
                pg_sys::GenericXLogRegisterBuffer(record, self.0, 0);
                pg_sys::GenericXLogFinish(record);
            });
        }
    }

    /// Sets `rows` to those at these increasing addresses on the page.
    pub fn find_rows(
        &self,
        table: &Relation,
        addresses: &[ItemPointerData],
        rows: &mut Vec<HeapTupleData>,
    ) {
        let mut wanted = addresses.iter().map(|address| address.ip_posid).peekable();
        rows.clear();
        // SAFETY: the buffer is pinned and locked.
        self.while_locked(pg_sys::BUFFER_LOCK_SHARE, || unsafe {
            let all = compat::rows_on_page(self.0, self.1, table.oid());
            rows.extend(all.filter(|row| wanted.next_if_eq(&row.t_self.ip_posid).is_some()));
        });
    }

    fn while_locked(&self, mode: u32, work: impl FnOnce()) {
        // SAFETY: the buffer is pinned. After an error the transaction's abort unlocks it.
        unsafe {
            pg_sys::LockBuffer(self.0, mode as _);
            work();
            pg_sys::LockBuffer(self.0, pg_sys::BUFFER_LOCK_UNLOCK as _);
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // After an error the transaction's abort does this.
        if !std::thread::panicking() {
            // SAFETY: `read` pinned it.
            unsafe { pg_sys::ReleaseBuffer(self.0) };
        }
    }
}

/// How much a snapshot sees of a transaction's writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sight {
    /// It ended before every transaction that is running, and so did all with lower numbers.
    Past,
    Ended,
    Running,
    /// It is ours, and the snapshot sees its commands below this one.
    Own(u32),
}

/// A transaction that inserted or deleted rows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Writer {
    pub id: TransactionId,
    /// If the transaction is ours, one more than the command that wrote.
    end: u32,
    pub sight: Sight,
}

impl Writer {
    fn new(id: TransactionId, command: impl FnOnce() -> u32, snapshot: &Snapshot) -> Self {
        let end = if is_own(id) { command() + 1 } else { 0 };
        Self { id, end, sight: Self { id, end, sight: Sight::Past }.seen_by(snapshot) }
    }

    fn seen_by(&self, snapshot: &Snapshot) -> Sight {
        // SAFETY: the snapshot is in use, and the writer is no older than it.
        let is_running = || unsafe { pg_sys::XidInMVCCSnapshot(self.id, snapshot.raw()) };
        if is_own(self.id) {
            Sight::Own(self.end.min(snapshot.data().curcid))
        } else if TransactionIdPrecedes(self.id, snapshot.data().xmin) {
            Sight::Past
        } else if is_running() {
            Sight::Running
        } else {
            Sight::Ended
        }
    }
}

/// While a snapshot sees each of these as an earlier one did, it sees the same rows.
#[derive(Clone, Default)]
pub struct Writers(pub Vec<Writer>);

impl Writers {
    pub fn are_seen_alike_by(&self, snapshot: &Snapshot) -> bool {
        self.0.iter().all(|writer| match (writer.sight, writer.seen_by(snapshot)) {
            (Sight::Ended, Sight::Past) => true,
            (then, now) => then == now,
        })
    }

    /// A serializable reader must meet all earlier writers that it does not see.
    pub fn meet(&self, table: &Relation, snapshot: &Snapshot) {
        for writer in self.0.iter().filter(|it| it.sight == Sight::Running) {
            // SAFETY: the writer is no older than the snapshot, and the closure owns nothing.
            unsafe {
                let top = pg_sys::SubTransGetTopmostTransaction(writer.id);
                pg_sys::ffi::pg_guard_ffi_boundary(|| {
                    missing::CheckForSerializableConflictOut(table.raw(), top, snapshot.raw())
                });
            }
        }
    }
}

/// A serializable reader leaves its trace for later writers, before it reads.
pub fn lock_for_serializable(table: &Relation, snapshot: &Snapshot) {
    // SAFETY: the relation is open, and the closure owns nothing.
    unsafe {
        pg_sys::ffi::pg_guard_ffi_boundary(|| {
            missing::PredicateLockRelation(table.raw(), snapshot.raw())
        });
    }
}

/// The last writer of the past stands for all of them, so a long history costs nothing.
impl FromIterator<Writer> for Writers {
    fn from_iter<I: IntoIterator<Item = Writer>>(all: I) -> Self {
        let (past, mut rest): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|writer| writer.sight == Sight::Past);
        rest.extend(
            past.into_iter().reduce(|a, b| if TransactionIdPrecedes(a.id, b.id) { b } else { a }),
        );
        rest.sort_unstable_by_key(|it| (it.id.into_inner(), std::cmp::Reverse(it.end), it.sight));
        rest.dedup_by_key(|writer| writer.id);
        Self(rest)
    }
}

/// One page, as one snapshot saw it.
#[derive(Clone)]
pub struct Page {
    pub position: Option<XLogRecPtr>,
    pub writers: Writers,
    /// A digest of where the visible rows are and who wrote them, or 0 if there are none.
    pub rows: u64,
}

impl Page {
    /// Sets `visible` to the rows that the snapshot sees, which are valid while the buffer is pinned.
    pub fn read(
        buffer: &Buffer,
        table: &Relation,
        snapshot: &Snapshot,
        visible: &mut Vec<HeapTupleData>,
    ) -> Self {
        let (position, mut writers, mut rows) = (buffer.position(), Vec::new(), 0);
        let (mut last_history, mut is_visible, mut inserter) = (None, false, None);
        visible.clear();
        // SAFETY: the buffer is pinned and locked, and each tuple is on its page.
        buffer.while_locked(pg_sys::BUFFER_LOCK_SHARE, || unsafe {
            for mut tuple in compat::rows_on_page(buffer.0, buffer.1, table.oid()) {
                let header = tuple.t_data;
                let pg_sys::HeapTupleFields { t_xmin, t_xmax, t_field3 } =
                    (*header).t_choice.t_heap;
                // One statement has written most neighbours, and a snapshot sees those alike.
                let history = Some((t_xmin, t_xmax, t_field3.t_cid, (*header).t_infomask));
                if std::mem::replace(&mut last_history, history) != history {
                    is_visible =
                        pg_sys::HeapTupleSatisfiesVisibility(&mut tuple, snapshot.raw(), buffer.0);
                    inserter = compat::inserter(&*header).map(|id| {
                        Writer::new(id, || pg_sys::HeapTupleHeaderGetCmin(header), snapshot)
                    });
                    let deleter = deleter(header).map(|id| {
                        Writer::new(id, || pg_sys::HeapTupleHeaderGetCmax(header), snapshot)
                    });
                    writers.extend(inserter.into_iter().chain(deleter));
                }
                if is_visible {
                    // The command matters, since a transaction truncates its own new table in place.
                    let command = inserter.map_or(0, |writer: Writer| writer.end);
                    let identity =
                        [buffer.1, tuple.t_self.ip_posid.into(), t_xmin.into_inner(), command];
                    rows = xxh3_64_with_seed(bytemuck::bytes_of(&identity), rows);
                    visible.push(tuple);
                }
            }
        });
        Self { position, writers: writers.into_iter().collect(), rows }
    }
}

/// How many contents a table has had from the running statement's snapshot to a `later` one.
pub fn generations(table: &Relation, later: &Snapshot) -> usize {
    let (statement, mut had_rows, mut commits) = (Snapshot::of_statement(), false, HashSet::new());
    for block in 0..table.blocks() {
        let page = Page::read(&Buffer::read(table, block), table, &statement, &mut Vec::new());
        had_rows |= page.rows != 0;
        for Writer { id, sight, .. } in page.writers.0 {
            // SAFETY: the writer is no older than the statement's snapshot.
            unsafe {
                if sight == Sight::Running
                    && !later.precedes_end_of(id)
                    && pg_sys::TransactionIdDidCommit(id)
                {
                    commits.insert(pg_sys::SubTransGetTopmostTransaction(id).into_inner());
                }
            }
        }
    }
    usize::from(had_rows) + commits.len()
}

/// # Safety
/// `row` is on a locked page.
unsafe fn deleter(row: pg_sys::HeapTupleHeader) -> Option<TransactionId> {
    // SAFETY: a row on a page has the transaction fields.
    unsafe {
        let flags = u32::from((*row).t_infomask);
        let id = match flags & pg_sys::HEAP_XMAX_IS_MULTI {
            _ if flags & (pg_sys::HEAP_XMAX_INVALID | pg_sys::HEAP_XMAX_LOCK_ONLY) != 0 => None,
            0 => Some((*row).t_choice.t_heap.t_xmax),
            _ => Some(pg_sys::HeapTupleGetUpdateXid(row)),
        };
        id.filter(|&id| id != TransactionId::INVALID)
    }
}
