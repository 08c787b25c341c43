//! Rows and sets of rows as results.

use std::ptr;

use pgrx::pg_sys::{self, Datum};

use crate::pg::ffi::report::Result;
use crate::pg::ffi::{Call, IntoSql, OwnedContext, Value, Varlena, server, types};

/// The description of a composite type. It lives in the memory context that was current when it
/// was made.
#[derive(Clone, Copy)]
pub struct RowType(pg_sys::TupleDesc);

impl RowType {
    /// The type that the function's output arguments form.
    pub fn returned_by(call: &Call) -> Self {
        let mut description = ptr::null_mut();
        // SAFETY: our functions declare their result columns, so the description is always found.
        unsafe {
            pg_sys::get_call_result_type(call.info(), ptr::null_mut(), &mut description);
            Self(pg_sys::BlessTupleDesc(description))
        }
    }

    /// Like [`Self::returned_by`], in memory that lasts as long as the call site.
    pub fn lasting(call: &Call) -> Self {
        // SAFETY: the call site's context exists.
        unsafe { crate::pg::ffi::run_in(call.function().fn_mcxt, || Self::returned_by(call)) }
    }

    pub fn named(row_type: pg_sys::Oid) -> Self {
        // SAFETY: it raises an error unless the type is composite.
        Self(unsafe { pg_sys::lookup_rowtype_tupdesc_copy(row_type, -1) })
    }

    /// `values` have the types of the columns.
    pub fn row(self, values: &[Value]) -> Varlena {
        // SAFETY: `tuple` returns a tuple of this type.
        Varlena(unsafe { pg_sys::HeapTupleHeaderGetDatum((*self.tuple(values)).t_data) })
    }

    fn tuple(self, values: &[Value]) -> pg_sys::HeapTuple {
        const MOST_COLUMNS: usize = 32;
        let (mut datums, mut nulls) = ([Datum::null(); MOST_COLUMNS], [true; MOST_COLUMNS]);
        for (index, value) in values.iter().enumerate() {
            (datums[index], nulls[index]) = (value.unwrap_or(Datum::null()), value.is_none());
        }
        // SAFETY: there is a value for each column.
        unsafe {
            assert_eq!((*self.0).natts as usize, values.len(), "the declared columns differ");
            pg_sys::heap_form_tuple(self.0, datums.as_mut_ptr(), nulls.as_mut_ptr())
        }
    }
}

/// The whole result of a set-returning function. Return it from the function.
pub struct Rows {
    store: *mut pg_sys::Tuplestorestate,
    row_type: RowType,
    scratch: Option<OwnedContext>,
}

/// Rows that are made once, for the results of many calls of one function.
pub struct KeptRows {
    tuples: Vec<pg_sys::HeapTuple>,
    memory: OwnedContext,
}

impl KeptRows {
    pub fn bytes(&self) -> usize {
        // SAFETY: the tuples live in our memory. Its chunks are up to twice as large as asked for.
        self.tuples.iter().map(|&tuple| 2 * unsafe { (*tuple).t_len } as usize + 64).sum()
    }
}

impl Rows {
    pub fn new(call: &Call) -> Self {
        // SAFETY: the server checks that the caller accepts a set, and then fills in its store.
        let result = unsafe {
            pg_sys::InitMaterializedSRF(call.info(), pg_sys::MAT_SRF_USE_EXPECTED_DESC);
            &*(*call.info()).resultinfo.cast::<pg_sys::ReturnSetInfo>()
        };
        Self { store: result.setResult, row_type: RowType(result.setDesc), scratch: None }
    }

    /// Adds the row that `values` makes, and frees what it allocated.
    pub fn push<const N: usize>(&mut self, values: impl FnOnce() -> [Value; N]) {
        pgrx::check_for_interrupts!();
        // SAFETY: the store copies the tuple into its own memory.
        self.scratch.get_or_insert_with(OwnedContext::new).run_and_reset(|| unsafe {
            pg_sys::tuplestore_puttuple(self.store, self.row_type.tuple(&values()))
        });
    }

    /// Adds the values that `next` gives until it gives `None`, and frees what it allocated. Each
    /// is of the function's result type: a whole row, or else the only column.
    pub fn extend(
        &mut self,
        call: &Call,
        mut next: impl FnMut() -> Result<Option<Varlena>>,
    ) -> Result<()> {
        /// Freeing costs as much as a small row does, so it waits for this many bytes of rows.
        const BYTES_PER_RESET: usize = 4096;
        let is_row = types::is_row(server::get_func_rettype(call.function_oid()));
        let (store, row_type) = (self.store, self.row_type);
        let mut add_some = || {
            let mut bytes = 0;
            while bytes < BYTES_PER_RESET {
                let Some(value) = next()? else { return Ok(false) };
                bytes += value.bytes();
                let (t_len, t_data) = (value.bytes() as u32, value.0.cast_mut_ptr());
                let mut row = pg_sys::HeapTupleData { t_len, t_data, ..Default::default() };
                let tuple = if is_row { &raw mut row } else { row_type.tuple(&[Some(value.0)]) };
                // SAFETY: a value of a row type is a tuple, and the store copies it.
                unsafe { pg_sys::tuplestore_puttuple(store, tuple) };
            }
            Ok(true)
        };
        let scratch = self.scratch.get_or_insert_with(OwnedContext::new);
        while scratch.run_and_reset(|| -> Result<bool> { add_some() })? {
            pgrx::check_for_interrupts!();
        }
        Ok(())
    }

    /// Makes `count` rows of this result's type, without adding them.
    pub fn keep<const N: usize>(
        &mut self,
        count: usize,
        values: impl Fn(usize) -> [Value; N],
    ) -> KeptRows {
        let mut kept = KeptRows { tuples: Vec::new(), memory: OwnedContext::new() };
        for index in 0..count {
            pgrx::check_for_interrupts!();
            let tuple = self.scratch.get_or_insert_with(OwnedContext::new).run_and_reset(|| {
                let values = values(index);
                kept.memory.run(|| self.row_type.tuple(&values))
            });
            kept.tuples.push(tuple);
        }
        kept
    }

    /// Adds a row that an earlier call of the same function has kept.
    pub fn push_kept(&mut self, kept: &KeptRows, index: usize) {
        // SAFETY: the function has one result type, and the store copies the tuple.
        unsafe { pg_sys::tuplestore_puttuple(self.store, kept.tuples[index]) }
    }
}

impl IntoSql for Rows {
    fn into_sql(self) -> Value {
        Some(Datum::null())
    }
}
