//! Reads the rows of a model table directly, which works on standbys and in parallel workers.

use pgrx::pg_sys::{self, ItemPointerData, Oid};

use super::ModelTable;
use super::pages::Buffer;
use crate::fca::BitSet;
use crate::pg::errors::Result;
use crate::pg::ffi::{FromSql, OwnedContext, Tuple, TupleBuffer, varbit};

/// The columns of `vkf_hypothesis`.
#[derive(Clone, Copy)]
pub enum Column {
    Version,
    Id,
    Class,
    Weight,
    Intent,
    Premise,
    Support,
    CounterExamples,
    Active,
    Header,
}

pub const COLUMN_TYPES: [Oid; 10] = {
    use pg_sys::{BOOLOID, FLOAT8OID, INT4OID, INT8OID, JSONBOID, TEXTOID, VARBITOID};
    [
        INT4OID, INT4OID, TEXTOID, FLOAT8OID, VARBITOID, VARBITOID, INT8OID, INT8OID, BOOLOID,
        JSONBOID,
    ]
};

/// A row on a pinned page.
pub struct StoredRow<'a>(&'a ModelTable, Tuple<'a>);

impl StoredRow<'_> {
    /// `T` is the column's type, and one whose conversion does not fail.
    #[inline(always)]
    pub fn get<T: FromSql>(&self, column: Column) -> Option<T> {
        self.1.get(self.0.positions[column as usize])
    }

    /// In the database's encoding.
    #[inline(always)]
    pub fn text(&self, column: Column) -> Option<&[u8]> {
        self.1.bytes(self.0.positions[column as usize], pg_sys::TEXTOID)
    }

    /// `None` for NULL.
    #[inline(always)]
    pub fn read_bits(&self, column: Column, set: &mut BitSet) -> Option<()> {
        let content = self.1.bytes(self.0.positions[column as usize], pg_sys::VARBITOID)?;
        varbit::read_into(set, content);
        Some(())
    }
}

impl ModelTable {
    /// Visits the rows at addresses from the directory, and frees what the visits detoast.
    #[inline(always)]
    pub(super) fn fetch(
        &self,
        addresses: &[ItemPointerData],
        mut visit: impl FnMut(&StoredRow) -> Result<()>,
    ) -> Result<()> {
        let (mut columns, mut scratch) = (TupleBuffer::default(), OwnedContext::new());
        let block = |it: &ItemPointerData| {
            u32::from(it.ip_blkid.bi_hi) << 16 | u32::from(it.ip_blkid.bi_lo)
        };
        let mut tuples = Vec::new();
        for addresses in addresses.chunk_by(|a, b| block(a) == block(b)) {
            let buffer = Buffer::read(&self.relation, block(&addresses[0]));
            buffer.find_rows(&self.relation, addresses, &mut tuples);
            for tuple in &mut tuples {
                // SAFETY: the snapshot sees the row, so it stays, and does not move while the page is pinned.
                let row =
                    StoredRow(self, unsafe { columns.deform(tuple, self.relation.description()) });
                scratch.run_and_reset(
                    #[inline(always)]
                    || visit(&row),
                )?;
            }
        }
        Ok(())
    }
}
