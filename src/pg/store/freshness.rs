//! Tells whether a snapshot sees the same rows of a model table as an earlier one did.
//!
//! It does if nobody has written since, and it sees the known writers as the earlier one did. With
//! [`super::edits`], that takes one page. Otherwise each page is checked, and read if it has to be.

use pgrx::pg_sys::{self, Oid, TransactionId, XLogRecPtr};

use super::pages::{self, Buffer, Page, Writers};
use super::{ModelTable, edits};
use crate::pg::changes;
use crate::pg::compat;
use crate::pg::errors::Result;
use crate::pg::ffi::{Call, server};
use crate::pg::relation::Relation;
use crate::pg::snapshot::{Commits, Snapshot, is_serializable};

/// What one snapshot saw of a model table.
#[derive(Default)]
pub struct Stamp {
    file: Oid,
    /// `None` unless edits are announced.
    announcement: Option<Announcement>,
    trigger_writers: Option<Vec<Option<TransactionId>>>,
    /// Those of the last snapshot that was shown to see these rows.
    commits: (Commits, Option<TransactionId>),
    first_buffer: Option<pg_sys::Buffer>,
    pages: Vec<Page>,
    writers: Writers,
    /// The transaction that last checked every page.
    transaction: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Announcement {
    definition: u64,
    first_page: XLogRecPtr,
    /// While this backend edits the table, whatever it logs may be such an edit.
    own_record: Option<XLogRecPtr>,
}

impl Stamp {
    pub fn of(call: &Call, table: &ModelTable) -> Result<Self> {
        let mut stamp = Self::default();
        stamp.refresh(call, table)?;
        Ok(stamp)
    }

    /// Whether the running statement is sure to see the same rows. It takes the least time, and
    /// need not find that they are.
    pub fn is_undisturbed(&mut self, table: &Relation) -> bool {
        let snapshot = Snapshot::of_statement();
        if self.announcement.is_none() || is_serializable() {
            return false;
        }
        // Whatever others have announced does not show until one of them commits.
        if self.commits == commits_of(&snapshot) && !edits::may_be_own(table) {
            return self.writers.are_seen_alike_by(&snapshot);
        }
        let announcement = self.last_announcement(table);
        self.is_quiet(announcement, table, &snapshot)
    }

    /// Whether nobody has written since, and the snapshot sees the known writers alike.
    fn is_quiet(
        &mut self,
        last: Option<Announcement>,
        table: &Relation,
        snapshot: &Snapshot,
    ) -> bool {
        let commits = commits_of(snapshot);
        let is_quiet = last.is_some()
            && last == self.announcement
            && self.writers.are_seen_alike_by(snapshot)
            && (self.commits == commits
                || self.trigger_writers == edits::trigger_writers(table, snapshot));
        if is_quiet {
            self.commits = commits;
        }
        is_quiet
    }

    /// Brings the stamp up to the table's snapshot, and returns whether that sees the same rows. The
    /// table's directory has not been read yet, or it could be older than the announcement.
    pub fn refresh(&mut self, call: &Call, table: &ModelTable) -> Result<bool> {
        // Even writers that have yet to announce their rows count.
        let must_meet_writers = is_serializable();
        if must_meet_writers {
            pages::lock_for_serializable(&table.relation, &table.snapshot);
        }
        let announcement = self.last_announcement(&table.relation);
        let is_quiet = self.is_quiet(announcement, &table.relation, &table.snapshot)
            && !(must_meet_writers && self.transaction != compat::local_transaction_id());
        let is_same = is_quiet || {
            self.announcement =
                announcement.filter(|_| edits::are_announced(call, &table.relation));
            self.trigger_writers = edits::trigger_writers(&table.relation, &table.snapshot);
            self.commits = commits_of(&table.snapshot);
            self.check_pages(table)?
        };
        if must_meet_writers {
            self.writers.meet(&table.relation, &table.snapshot);
        }
        Ok(is_same)
    }

    fn check_pages(&mut self, table: &ModelTable) -> Result<bool> {
        let ModelTable { relation, snapshot, .. } = table;
        let (file, is_logged) = (relation.catalog_entry().relfilenode, logs_writes(relation));
        let is_same_file = std::mem::replace(&mut self.file, file) == file;
        let visible = |pages: &[Page]| -> Vec<u64> {
            pages.iter().map(|page| page.rows).filter(|&rows| rows != 0).collect()
        };
        let before = visible(&self.pages);
        if is_same_file && is_logged {
            let mut known = std::mem::take(&mut self.pages).into_iter();
            for block in 0..relation.blocks() {
                let buffer = Buffer::read(relation, block);
                let is_current = |page: &Page| {
                    page.position.is_some_and(|then| Some(then) == buffer.position())
                        && page.writers.are_seen_alike_by(snapshot)
                };
                let read = || Page::read(&buffer, relation, snapshot, &mut Vec::new());
                self.pages.push(known.next().filter(is_current).unwrap_or_else(read));
            }
        } else {
            self.pages.clone_from(&table.directory()?.pages);
            self.pages.iter_mut().filter(|_| !is_logged).for_each(|page| page.position = None);
        }
        self.writers = self.pages.iter().flat_map(|page| &page.writers.0).copied().collect();
        self.transaction = compat::local_transaction_id();
        Ok(is_same_file && before == visible(&self.pages))
    }

    /// It must be read before the pages are counted, or it could cover a page that they lack.
    fn last_announcement(&mut self, table: &Relation) -> Option<Announcement> {
        let definition = changes::definition(table.oid());
        let first = logs_writes(table).then(|| Buffer::first(table, &mut self.first_buffer))??;
        // SAFETY: only the main thread uses the variable.
        let own_record =
            edits::may_be_under_way(table).then_some(unsafe { pg_sys::XactLastRecEnd });
        Some(Announcement { definition, first_page: first.position()?, own_record })
    }

    pub fn bytes(&self) -> usize {
        self.pages.len() * (size_of::<Page>() + 64)
    }
}

/// A snapshot does not list its own transaction, whose commit therefore need not show in the next.
fn commits_of(snapshot: &Snapshot) -> (Commits, Option<TransactionId>) {
    let own = server::GetTopTransactionIdIfAny();
    (snapshot.commits(), (own != TransactionId::INVALID).then_some(own))
}

/// With `wal_level = minimal`, the transaction that made the table's file does not log.
fn logs_writes(table: &Relation) -> bool {
    let (relation, makers_lock) = (table.raw(), pg_sys::AccessExclusiveLock as i32);
    // SAFETY: the relation is open, and the setting never changes.
    let may_skip = unsafe {
        pg_sys::wal_level == pg_sys::WalLevel::WAL_LEVEL_MINIMAL as i32
            && pg_sys::CheckRelationLockedByMe(relation, makers_lock, false)
    };
    table.is_logged() && !may_skip
}
