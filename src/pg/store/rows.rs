//! Reads the rows of a model table directly, which works on standbys and in parallel workers.

use pgrx::pg_sys::{self, Oid};

use super::ModelTable;
use crate::fca::BitSet;
use crate::pg::errors::Result;
use crate::pg::ffi::{FromSql, OwnedContext, RowIdentity, Tuple, TupleBuffer, varbit};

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
pub struct ModelRow<'a>(&'a ModelTable, Tuple<'a>);

impl ModelRow<'_> {
    /// `T` is the column's type, and one whose conversion does not fail.
    #[inline(always)]
    pub fn get<T: FromSql>(&self, column: Column) -> Option<T> {
        self.1.get(self.0.positions[column as usize])
    }

    /// A `text` column, in the database's encoding.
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
    /// Visits rows from the directory, and frees what the visits detoast.
    #[inline(always)]
    pub(super) fn fetch(
        &self,
        rows: &[RowIdentity],
        mut visit: impl FnMut(&ModelRow) -> Result<()>,
    ) -> Result<()> {
        let (mut columns, mut scratch) = (TupleBuffer::default(), OwnedContext::new());
        for row in rows {
            pgrx::check_for_interrupts!();
            let visited = self.relation.fetch(
                row.address,
                &self.snapshot,
                #[inline(always)]
                |row| {
                    scratch.run_and_reset(
                        #[inline(always)]
                        || visit(&ModelRow(self, row.columns(&mut columns))),
                    )
                },
            );
            visited.expect("the snapshot still sees what it has seen")?;
        }
        Ok(())
    }
}
