//! Reads the rows of a model table directly, which works on standbys and in parallel workers.

use pgrx::pg_sys::{self, Datum, ItemPointerData, Oid};

use super::ModelTable;
use crate::pg::errors::Result;
use crate::pg::ffi::{FromSql, OwnedContext};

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
pub struct StoredRow<'a> {
    table: &'a ModelTable,
    values: Vec<Datum>,
    nulls: Vec<bool>,
}

impl<'a> StoredRow<'a> {
    fn new(table: &'a ModelTable) -> Self {
        let columns = table.relation.catalog_entry().relnatts as usize;
        Self { table, values: vec![Datum::null(); columns], nulls: vec![true; columns] }
    }

    /// # Safety
    /// `tuple` is of this table, and its page stays pinned while the row is read.
    unsafe fn fill(&mut self, tuple: pg_sys::HeapTuple) -> &Self {
        let (values, nulls) = (self.values.as_mut_ptr(), self.nulls.as_mut_ptr());
        // SAFETY: the arrays have room for all the columns.
        unsafe {
            pg_sys::heap_deform_tuple(tuple, (*self.table.relation.raw()).rd_att, values, nulls)
        };
        self
    }

    /// `T` is the column's type, and one whose conversion does not fail.
    pub fn get<T: FromSql>(&self, column: Column) -> Option<T> {
        let position = self.table.positions[column as usize];
        let value = (!self.nulls[position]).then_some(self.values[position])?;
        // SAFETY: the columns' types were checked when the table was opened.
        unsafe { T::from_sql(value) }.ok()
    }
}

impl ModelTable {
    /// Visits each visible row, with its address.
    pub(super) fn scan(
        &self,
        mut visit: impl FnMut(&StoredRow, ItemPointerData) -> Result<()>,
    ) -> Result<()> {
        let (relation, snapshot, no_keys) =
            (self.relation.raw(), self.snapshot.raw(), std::ptr::null_mut());
        let mut row = StoredRow::new(self);
        // SAFETY: the scan pins each tuple's page, and ends on every path that does not abort.
        unsafe {
            let scan =
                pg_sys::systable_beginscan(relation, Oid::INVALID, false, snapshot, 0, no_keys);
            let outcome = std::iter::from_fn(|| pg_sys::systable_getnext(scan).as_mut())
                .try_for_each(|tuple| visit(row.fill(tuple), tuple.t_self));
            pg_sys::systable_endscan(scan);
            outcome
        }
    }

    /// Visits the rows at addresses that [`Self::scan`] gave, and frees what each visit detoasts.
    pub(super) fn fetch(
        &self,
        addresses: &[ItemPointerData],
        mut visit: impl FnMut(&StoredRow) -> Result<()>,
    ) -> Result<()> {
        let (mut row, mut scratch) = (StoredRow::new(self), OwnedContext::new());
        for &t_self in addresses {
            pgrx::check_for_interrupts!();
            let (mut tuple, mut page) = (pg_sys::HeapTupleData { t_self, ..Default::default() }, 0);
            // SAFETY: the page of a row that is found stays pinned until it is released.
            unsafe {
                let relation = self.relation.raw();
                if pg_sys::heap_fetch(relation, self.snapshot.raw(), &mut tuple, &mut page, false) {
                    let outcome = scratch.run_and_reset(|| visit(row.fill(&mut tuple)));
                    pg_sys::ReleaseBuffer(page);
                    outcome?;
                }
            }
        }
        Ok(())
    }
}
