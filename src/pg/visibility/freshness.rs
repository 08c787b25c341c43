//! Tells, from one row, that a statement sees a version of a model as an earlier statement did.

use pgrx::pg_sys::{self, TransactionId};

use super::edits;
use crate::pg::errors::Result;
use crate::pg::ffi::compat::{self, unguarded};
use crate::pg::ffi::{Call, Commits, Relation, RowIdentity, Snapshot, is_serializable, server};

/// The rows that any change of a version replaces: its header, and the table's triggers.
pub struct Witness {
    header: RowIdentity,
    triggers: Vec<RowIdentity>,
    /// The last snapshot that saw those rows.
    sight: Sight,
    /// Whether that snapshot may have seen writes of its own transaction.
    has_own_writes: bool,
    /// The subtransaction that last found the header's block, which its lock has kept since.
    block_found_in: Option<[u32; 2]>,
}

/// The commits that a snapshot sees, and the snapshot's own transaction. A snapshot does not list
/// its own transaction, whose commit therefore need not show in the next snapshot.
type Sight = (Commits, TransactionId);

fn sight(snapshot: &Snapshot) -> Sight {
    (snapshot.commits(), server::GetTopTransactionIdIfAny())
}

impl Witness {
    /// The witness of the version that a snapshot sees with this header. `None` if edits may go
    /// unannounced.
    pub fn new(
        call: &Call,
        table: &Relation,
        snapshot: &Snapshot,
        header: RowIdentity,
    ) -> Result<Option<Self>> {
        if edits::may_be_under_way(table) || !edits::are_announced(call, table, snapshot)? {
            return Ok(None);
        }
        let mut witness = Self {
            header,
            triggers: edits::trigger_rows(table, snapshot)?,
            sight: sight(snapshot),
            has_own_writes: edits::may_be_own(table),
            block_found_in: None,
        };
        Ok(witness.has_header(table, snapshot).then_some(witness))
    }

    /// Whether the running statement is sure to see the same version, provided that the table's
    /// definition has not changed.
    pub fn holds(&mut self, table: &Relation) -> Result<bool> {
        let snapshot = Snapshot::of_statement();
        let (sight, has_own_writes) = (sight(&snapshot), edits::may_be_own(table));
        let is_quiet = sight == self.sight && !has_own_writes && !self.has_own_writes;
        // A serializable transaction must read the header, so that the server sees its conflicts.
        if is_quiet && !is_serializable() {
            return Ok(true);
        }
        let holds = !(has_own_writes && edits::may_be_under_way(table))
            && self.has_header(table, &snapshot)
            && (sight == self.sight || self.triggers == edits::trigger_rows(table, &snapshot)?);
        if holds {
            (self.sight, self.has_own_writes) = (sight, has_own_writes);
        }
        Ok(holds)
    }

    /// Whether the snapshot still sees the header. A header that this transaction has replaced
    /// proves nothing, since one of its cursors may see an edit and not yet the header that
    /// announces it.
    fn has_header(&mut self, table: &Relation, snapshot: &Snapshot) -> bool {
        let (header, now) = (
            self.header,
            [compat::local_transaction_id(), unguarded::GetCurrentSubTransactionId()],
        );
        let is_known =
            self.block_found_in == Some(now) && !table.is_locked_by_us(pg_sys::AccessExclusiveLock);
        self.block_found_in = (is_known || header.address.block < table.blocks()).then_some(now);
        self.block_found_in.is_some()
            && table.fetch(header.address, snapshot, |row| {
                row.identity() == header && !row.may_have_own_successor()
            }) == Some(true)
    }
}
