//! Snapshots: telling them apart, and finding one under which a relation can be read.

use pgrx::pg_sys::{self, Oid};

use super::catalog::{self, Catalog};
use super::changes;
use super::compat::{self, unguarded};
use super::errors::{ERRCODE_T_R_SERIALIZATION_FAILURE, Report, Result};

const CLASSES: Catalog =
    Catalog { table: pg_sys::RelationRelationId, index: Oid::from_u32(pg_sys::ClassOidIndexId) };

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
    pub fn for_reading(relations: impl IntoIterator<Item = Oid>) -> Result<Self> {
        let snapshot = Self::of_statement();
        for relation in relations {
            match snapshot.predates_storage_of(relation)? {
                true if uses_one_snapshot() => return Err(replaced(relation)),
                true => return Ok(Self::latest()),
                false => {}
            }
        }
        Ok(snapshot)
    }

    /// # Safety
    /// `snapshot` is valid.
    unsafe fn register(snapshot: pg_sys::Snapshot) -> Self {
        // SAFETY: as the caller promises; `drop` unregisters the copy.
        Self { raw: unsafe { pg_sys::RegisterSnapshot(snapshot) }, is_registered: true }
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

    /// Whether a transaction that this snapshot does not see has changed where the rows come from.
    fn predates_storage_of(&self, relation: Oid) -> Result<bool> {
        // SAFETY: the entry is a row of `pg_class`, and is released after it has been read.
        let (now, is_known) = unsafe {
            let cache = pg_sys::SysCacheIdentifier::RELOID as _;
            let entry = pg_sys::SearchSysCache1(cache, relation.into());
            let Some(header) = entry.as_ref().map(|entry| &*entry.t_data) else { return Ok(false) };
            let now = *pg_sys::heap_tuple_get_struct::<pg_sys::FormData_pg_class>(entry);
            let writer = compat::inserter(header);
            pg_sys::ReleaseSysCache(entry);
            let is_known = |writer| {
                pg_sys::TransactionIdIsCurrentTransactionId(writer)
                    || !pg_sys::XidInMVCCSnapshot(writer, self.raw)
            };
            (now, writer.is_none_or(is_known))
        };
        let storage = |it: &pg_sys::FormData_pg_class| (it.relfilenode, it.relispartition);
        Ok(!is_known
            && (now.relkind as u8 == pg_sys::RELKIND_VIEW
                || self.class_of(relation)?.is_none_or(|then| storage(&then) != storage(&now))))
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

fn replaced(relation: Oid) -> Report {
    // SAFETY: the relation is locked, so it has a name.
    let name = unsafe { super::ffi::encoding::cstring_to_string(pg_sys::get_rel_name(relation)) };
    let message = format!("could not serialize access due to a concurrent change of \"{name}\"");
    Report::new(ERRCODE_T_R_SERIALIZATION_FAILURE, message)
        .detail("It was created, reloaded or rewritten after the transaction took its snapshot.")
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

/// Equal keys see the same rows. For one `xmax`, the running transactions can only become fewer,
/// so their number identifies them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SnapshotKey([u32; 7]);

impl SnapshotKey {
    /// That of the running statement.
    #[inline(always)]
    pub fn current() -> Self {
        let snapshot = Snapshot::of_statement();
        let snapshot = snapshot.data();
        Self([
            snapshot.xmin.into_inner(),
            snapshot.xmax.into_inner(),
            snapshot.xcnt,
            snapshot.subxcnt as u32,
            snapshot.curcid,
            compat::local_transaction_id(),
            unguarded::GetCurrentSubTransactionId(),
        ])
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
