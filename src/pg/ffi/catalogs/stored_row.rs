//! The rows of a heap table as they are stored, read through the server's scans.

use std::ptr;

use pgrx::pg_sys::{self, Oid, TransactionId};

use super::{Relation, Snapshot};
use crate::pg::ffi::compat::unguarded::TransactionIdIsCurrentTransactionId as is_own;
use crate::pg::ffi::report::Result;
use crate::pg::ffi::{Description, OwnedDescription, Tuple, TupleBuffer};

/// Where a version of a row is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub block: u32,
    offset: u16,
}

impl From<pg_sys::ItemPointerData> for Address {
    #[inline(always)]
    fn from(pg_sys::ItemPointerData { ip_blkid, ip_posid }: pg_sys::ItemPointerData) -> Self {
        let block = u32::from(ip_blkid.bi_hi) << 16 | u32::from(ip_blkid.bi_lo);
        Self { block, offset: ip_posid }
    }
}

impl Address {
    /// The row's number in its page, from 0.
    #[inline(always)]
    pub fn line(self) -> usize {
        self.offset.wrapping_sub(1).into()
    }
}

/// Tells a version of a row from all others that the table's file has held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RowIdentity {
    pub address: Address,
    inserter: u32,
    /// The inserting command, if it was one of this transaction. A transaction that truncates a
    /// table which it has made uses the same addresses again.
    own_command: Option<u32>,
}

#[derive(Clone, Copy)]
pub struct StoredRow<'a> {
    tuple: &'a pg_sys::HeapTupleData,
    description: Description<'a>,
}

impl<'a> StoredRow<'a> {
    /// # Safety
    /// `tuple` is a row of a heap table with this description, or a copy of one, and lasts for `'a`.
    pub(in crate::pg::ffi) unsafe fn new(
        tuple: &'a pg_sys::HeapTupleData,
        description: Description<'a>,
    ) -> Self {
        Self { tuple, description }
    }

    #[inline(always)]
    pub fn columns<'b>(self, buffer: &'b mut TupleBuffer) -> Tuple<'b>
    where
        'a: 'b,
    {
        // SAFETY: the row has this description.
        unsafe { buffer.deform(&mut { *self.tuple }, self.description) }
    }

    /// Takes apart only as many columns as `first` has, which is from the row's table.
    #[inline(always)]
    pub fn first_columns<'b>(
        self,
        first: &'b OwnedDescription,
        buffer: &'b mut TupleBuffer,
    ) -> Tuple<'b>
    where
        'a: 'b,
    {
        assert!(first.is_start_of(self.description), "the description is another table's");
        // SAFETY: the row starts with these columns.
        unsafe { buffer.deform(&mut { *self.tuple }, first.get()) }
    }

    /// # Safety
    /// `T` is the server's structure for the rows of this catalog.
    pub(super) unsafe fn fixed_part<T: Copy>(self) -> T {
        // SAFETY: the caller promises that the row starts with a `T`.
        unsafe { *pg_sys::heap_tuple_get_struct(ptr::from_ref(self.tuple).cast_mut()) }
    }

    /// Others may change a header while we read it, so it is copied.
    #[inline(always)]
    fn header(self) -> (pg_sys::HeapTupleFields, u32) {
        // SAFETY: a stored row has these fields, which are plain numbers.
        unsafe {
            let header = self.tuple.t_data;
            let fields = (&raw const (*header).t_choice.t_heap).read_volatile();
            (fields, (&raw const (*header).t_infomask).read_volatile().into())
        }
    }

    /// The transaction that inserted the row, which a frozen row still names.
    #[inline(always)]
    pub fn first_inserter(self) -> TransactionId {
        self.header().0.t_xmin
    }

    /// The transaction that inserted the row, unless the row is frozen.
    #[inline(always)]
    pub fn inserter(self) -> Option<TransactionId> {
        let (fields, flags) = self.header();
        (flags & pg_sys::HEAP_XMIN_FROZEN != pg_sys::HEAP_XMIN_FROZEN).then_some(fields.t_xmin)
    }

    /// The command that inserted the row, if it was a command of this transaction.
    #[inline(always)]
    pub fn own_inserting_command(self) -> Option<u32> {
        // SAFETY: the inserter is this transaction.
        self.inserter()
            .is_some_and(|it| is_own(it))
            .then(|| unsafe { pg_sys::HeapTupleHeaderGetCmin(self.tuple.t_data) })
    }

    #[inline(always)]
    pub fn identity(self) -> RowIdentity {
        RowIdentity {
            address: self.tuple.t_self.into(),
            inserter: self.first_inserter().into_inner(),
            own_command: self.own_inserting_command(),
        }
    }

    /// Whether this transaction may have updated or deleted the row.
    #[inline(always)]
    pub fn may_have_own_successor(self) -> bool {
        let (fields, flags) = self.header();
        flags & (pg_sys::HEAP_XMAX_INVALID | pg_sys::HEAP_XMAX_LOCK_ONLY) == 0
            && (flags & pg_sys::HEAP_XMAX_IS_MULTI != 0 || is_own(fields.t_xmax))
    }

    /// # Safety
    /// The row's page is locked.
    unsafe fn deleter(self) -> Option<TransactionId> {
        let (fields, flags) = self.header();
        let id = match flags & pg_sys::HEAP_XMAX_IS_MULTI {
            _ if flags & (pg_sys::HEAP_XMAX_INVALID | pg_sys::HEAP_XMAX_LOCK_ONLY) != 0 => None,
            0 => Some(fields.t_xmax),
            // SAFETY: the row's `xmax` is a multixact, and cannot change while the page is locked.
            _ => Some(unsafe { pg_sys::HeapTupleGetUpdateXid(self.tuple.t_data) }),
        };
        id.filter(|&id| id != TransactionId::INVALID)
    }
}

impl Relation {
    /// Visits the rows that have these OIDs in these columns, as of a snapshot or of now, until
    /// `visit` returns false. `index` starts with those columns, or is invalid.
    #[inline(always)]
    pub fn scan(
        &self,
        (index, keys): (Oid, &[(i16, Oid)]),
        snapshot: Option<&Snapshot>,
        mut visit: impl FnMut(StoredRow) -> Result<bool>,
    ) -> Result<()> {
        assert!(self.is_heap(), "only a heap table is scanned directly");
        let snapshot = snapshot.map_or(ptr::null_mut(), Snapshot::raw);
        // SAFETY: the scan pins each row's page, and ends on every path that does not abort.
        unsafe {
            let key = |&(column, oid): &(i16, Oid)| {
                let (mut key, equal) = (Default::default(), pg_sys::BTEqualStrategyNumber as u16);
                pg_sys::ScanKeyInit(&mut key, column, equal, pg_sys::F_OIDEQ.into(), oid.into());
                key
            };
            let mut keys: Vec<pg_sys::ScanKeyData> = keys.iter().map(key).collect();
            let (has_index, count) = (index != Oid::INVALID, keys.len() as i32);
            let scan = pg_sys::systable_beginscan(
                self.raw(),
                index,
                has_index,
                snapshot,
                count,
                keys.as_mut_ptr(),
            );
            let mut outcome = Ok(true);
            while let (Ok(true), Some(tuple)) = (&outcome, pg_sys::systable_getnext(scan).as_ref())
            {
                outcome = visit(StoredRow::new(tuple, self.description()));
            }
            pg_sys::systable_endscan(scan);
            outcome.map(drop)
        }
    }

    /// Whether a heap table has a visible row that is `wanted`.
    pub fn has_row(&self, snapshot: &Snapshot, wanted: impl Fn(StoredRow) -> bool) -> Result<bool> {
        let mut found = false;
        self.scan((Oid::INVALID, &[]), Some(snapshot), |row| {
            found = wanted(row);
            Ok(!found)
        })?;
        Ok(found)
    }

    /// What `read` makes of the row at an address, if the snapshot sees one there. The server
    /// raises an error if the table no longer has the block.
    #[inline(always)]
    pub fn fetch<T>(
        &self,
        Address { block, offset }: Address,
        snapshot: &Snapshot,
        read: impl FnOnce(StoredRow) -> T,
    ) -> Option<T> {
        assert!(self.is_heap(), "only a heap table is read directly");
        let ip_blkid = pg_sys::BlockIdData { bi_hi: (block >> 16) as u16, bi_lo: block as u16 };
        let t_self = pg_sys::ItemPointerData { ip_blkid, ip_posid: offset };
        let (mut tuple, mut page) = (pg_sys::HeapTupleData { t_self, ..Default::default() }, 0);
        // SAFETY: a row that is found is on a pinned page. After an error the abort releases the
        // pin.
        unsafe {
            pg_sys::heap_fetch(self.raw(), snapshot.raw(), &mut tuple, &mut page, false).then(
                || {
                    let result = read(StoredRow::new(&tuple, self.description()));
                    pg_sys::ReleaseBuffer(page);
                    result
                },
            )
        }
    }

    /// Visits the transactions that have inserted or deleted any row that the table still holds.
    pub fn for_each_writer(&self, mut visit: impl FnMut(TransactionId)) {
        assert!(self.is_heap(), "only a heap table is scanned directly");
        let (any, flags) = (&raw mut pg_sys::SnapshotAnyData, pg_sys::ScanOptions::SO_TYPE_SEQSCAN);
        // SAFETY: the scan pins each row's page, which is locked while the header is read.
        unsafe {
            let scan =
                pg_sys::heap_beginscan(self.raw(), any, 0, ptr::null_mut(), ptr::null_mut(), flags);
            let forward = pg_sys::ScanDirection::ForwardScanDirection;
            while let Some(tuple) = pg_sys::heap_getnext(scan, forward).as_ref() {
                let page = (*scan.cast::<pg_sys::HeapScanDescData>()).rs_cbuf;
                let row = StoredRow::new(tuple, self.description());
                pg_sys::LockBuffer(page, pg_sys::BUFFER_LOCK_SHARE as _);
                let writers = [row.inserter(), row.deleter()];
                pg_sys::LockBuffer(page, pg_sys::BUFFER_LOCK_UNLOCK as _);
                writers.into_iter().flatten().for_each(&mut visit);
            }
            pg_sys::heap_endscan(scan);
        }
    }
}
