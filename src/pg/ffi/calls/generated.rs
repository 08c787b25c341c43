//! Computes the generated columns of a trigger's row.
//!
//! The server fills them only after the BEFORE triggers, and a virtual one in no trigger at all. A
//! model would take them for missing values.

use pgrx::pg_sys::{self, NullableDatum, Oid};

use crate::pg::ffi::report::Result;
use crate::pg::ffi::{Relation, encoding, server};

/// The generated columns of a table that a model uses.
#[derive(Default)]
pub(super) struct GeneratedColumns {
    table: Oid,
    positions: Vec<usize>,
}

impl GeneratedColumns {
    pub fn new(
        row_type: Oid,
        columns: &[pg_sys::FormData_pg_attribute],
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Self {
        let positions = Vec::from_iter((0..columns.len()).filter(|&position| {
            let column = &columns[position];
            column.attgenerated != 0 && is_wanted(&encoding::name(&column.attname))
        }));
        match positions.is_empty() {
            true => Self::default(),
            false => Self { table: server::get_typ_typrelid(row_type), positions },
        }
    }

    /// Within a trigger, computes the generated columns if any of them is NULL. The values are in
    /// the current memory context.
    ///
    /// # Safety
    /// `values` are a row of the table's type, in its present layout.
    #[inline(always)]
    pub unsafe fn fill(&self, values: &mut [NullableDatum]) -> Result<()> {
        match self.positions.iter().any(|&position| values[position].isnull) && is_in_trigger() {
            // SAFETY: as the caller promises.
            true => unsafe { self.compute(values) },
            false => Ok(()),
        }
    }

    /// # Safety
    /// As for [`Self::fill`].
    #[cold]
    unsafe fn compute(&self, values: &mut [NullableDatum]) -> Result<()> {
        let table = Relation::open(self.table)?;
        assert_eq!(values.len(), table.description().attributes().len(), "the table has changed");
        // SAFETY: a generation expression reads other columns of its table's row, and all that is
        // made here goes with the current memory context. The slot's copy needs no release.
        unsafe {
            let description = pg_sys::CreateTupleDescCopy((*table.raw()).rd_att);
            let row =
                pg_sys::MakeSingleTupleTableSlot(description, &raw const pg_sys::TTSOpsVirtual);
            for (position, value) in values.iter().enumerate() {
                *(*row).tts_values.add(position) = value.value;
                *(*row).tts_isnull.add(position) = value.isnull;
            }
            (*row).tts_tableOid = self.table;
            let context = pg_sys::CreateStandaloneExprContext();
            (*context).ecxt_scantuple = pg_sys::ExecStoreVirtualTuple(row);
            for &position in &self.positions {
                let expression = pg_sys::build_column_default(table.raw(), position as i32 + 1);
                assert!(!expression.is_null(), "a generated column has an expression");
                let planned = pg_sys::expression_planner(expression.cast());
                let state = pg_sys::ExecInitExpr(planned, std::ptr::null_mut());
                let evaluate = (*state).evalfunc.expect("the expression is ready");
                let NullableDatum { value, isnull } = &mut values[position];
                *value = pg_sys::ffi::pg_guard_ffi_boundary(|| evaluate(state, context, isnull));
            }
            // The values stay, since they were made in the current memory context.
            pg_sys::FreeExprContext(context, true);
        }
        Ok(())
    }
}

fn is_in_trigger() -> bool {
    // SAFETY: the function has no arguments, and returns an integer.
    let depth =
        unsafe { pg_sys::OidFunctionCall0Coll(pg_sys::F_PG_TRIGGER_DEPTH.into(), Oid::INVALID) };
    depth.value() as i32 > 0
}
