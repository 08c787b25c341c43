//! Reads the rows of a model table directly, which works on standbys and in parallel workers.

use pgrx::pg_sys::{self, ItemPointerData, Oid};

use super::ModelTable;
use crate::pg::errors::Result;
use crate::pg::ffi::{FromSql, OwnedContext, Tuple, TupleBuffer};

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
    pub fn get<T: FromSql>(&self, column: Column) -> Option<T> {
        self.1.get(self.0.positions[column as usize])
    }
}

impl ModelTable {
    /// Visits each visible row, with its address.
    pub(super) fn scan(
        &self,
        mut visit: impl FnMut(&StoredRow, ItemPointerData) -> Result<()>,
    ) -> Result<()> {
        self.relation.scan((Oid::INVALID, &[]), Some(&self.snapshot), |columns, tuple| {
            visit(&StoredRow(self, columns), tuple.t_self)
        })
    }

    /// Visits the rows at addresses that [`Self::scan`] gave, and frees what each visit detoasts.
    pub(super) fn fetch(
        &self,
        addresses: &[ItemPointerData],
        mut visit: impl FnMut(&StoredRow) -> Result<()>,
    ) -> Result<()> {
        let (mut buffer, mut scratch) = (TupleBuffer::default(), OwnedContext::new());
        for &t_self in addresses {
            pgrx::check_for_interrupts!();
            let (mut tuple, mut page) = (pg_sys::HeapTupleData { t_self, ..Default::default() }, 0);
            // SAFETY: the page of a row that is found stays pinned until it is released.
            unsafe {
                let relation = self.relation.raw();
                if pg_sys::heap_fetch(relation, self.snapshot.raw(), &mut tuple, &mut page, false) {
                    let row =
                        StoredRow(self, buffer.deform(&mut tuple, self.relation.description()));
                    let outcome = scratch.run_and_reset(|| visit(&row));
                    pg_sys::ReleaseBuffer(page);
                    outcome?;
                }
            }
        }
        Ok(())
    }
}
