//! Descriptions of rows, and rows taken apart into their columns.

use std::marker::PhantomData;

use pgrx::pg_sys::{self, Datum, Oid};

use crate::pg::ffi::{FromSql, OwnedContext, Value, compat, varlena_bytes};

#[derive(Clone, Copy)]
pub struct Description<'a>(pg_sys::TupleDesc, PhantomData<&'a pg_sys::TupleDescData>);

impl<'a> Description<'a> {
    /// # Safety
    /// `description` is valid for `'a`.
    pub unsafe fn new(description: pg_sys::TupleDesc) -> Self {
        Self(description, PhantomData)
    }

    /// The columns, dropped ones included.
    #[inline(always)]
    pub fn attributes(self) -> &'a [pg_sys::FormData_pg_attribute] {
        // SAFETY: a `Description` is valid for `'a`.
        unsafe { compat::attributes(self.0) }
    }
}

/// A copy of a composite type's description, in memory of its own.
pub struct OwnedDescription {
    description: pg_sys::TupleDesc,
    /// The description whose first columns this one copies, or null.
    whole: pg_sys::TupleDesc,
    _memory: OwnedContext,
}

impl OwnedDescription {
    /// Raises an error unless the type is composite.
    pub fn of(row_type: Oid, modifier: i32) -> Self {
        let memory = OwnedContext::new();
        // SAFETY: a look-up in the type cache.
        let copy = || unsafe { pg_sys::lookup_rowtype_tupdesc_copy(row_type, modifier) };
        Self { description: memory.run(copy), whole: std::ptr::null_mut(), _memory: memory }
    }

    /// A description of a row's first `columns` columns. Taking a row apart with it stops after
    /// them.
    pub fn of_first(whole: Description, columns: usize) -> Self {
        let (memory, columns) = (OwnedContext::new(), columns.min(whole.attributes().len()) as i16);
        // SAFETY: both descriptions have each of these columns.
        let description = memory.run(|| unsafe {
            let first = pg_sys::CreateTemplateTupleDesc(columns.into());
            (1..=columns).for_each(|at| pg_sys::TupleDescCopyEntry(first, at, whole.0, at));
            first
        });
        Self { description, whole: whole.0, _memory: memory }
    }

    /// A copy of a table's description, with the defaults of the columns that old rows lack.
    pub fn copy_of(original: Description) -> Self {
        let memory = OwnedContext::new();
        // SAFETY: the original is valid.
        let copy = || unsafe { pg_sys::CreateTupleDescCopyConstr(original.0) };
        Self { description: memory.run(copy), whole: std::ptr::null_mut(), _memory: memory }
    }

    pub(in crate::pg::ffi) fn is_start_of(&self, whole: Description) -> bool {
        self.whole == whole.0
    }

    pub fn get(&self) -> Description<'_> {
        Description(self.description, PhantomData)
    }
}

/// Room for the columns of one row after another.
#[derive(Default)]
pub struct TupleBuffer {
    values: Vec<Datum>,
    nulls: Vec<bool>,
}

impl TupleBuffer {
    /// # Safety
    /// `tuple` has this description, and its bytes stay for `'a`.
    #[inline(always)]
    pub unsafe fn deform<'a>(
        &'a mut self,
        tuple: &mut pg_sys::HeapTupleData,
        description: Description<'a>,
    ) -> Tuple<'a> {
        let Self { values, nulls } = self;
        let columns = description.attributes().len();
        values.resize(columns, Datum::null());
        nulls.resize(columns, true);
        // SAFETY: the arrays have room for all the columns.
        unsafe {
            pg_sys::heap_deform_tuple(tuple, description.0, values.as_mut_ptr(), nulls.as_mut_ptr())
        };
        Tuple { values, nulls, description }
    }
}

/// A row's columns, by their positions from 0.
#[derive(Clone, Copy)]
pub struct Tuple<'a> {
    values: &'a [Datum],
    nulls: &'a [bool],
    description: Description<'a>,
}

impl Tuple<'_> {
    #[inline(always)]
    pub fn datum(&self, position: usize) -> Value {
        (!*self.nulls.get(position)?).then(|| self.values[position])
    }

    #[inline(always)]
    pub fn nullable_datums(&self) -> impl Iterator<Item = pg_sys::NullableDatum> {
        let pairs = self.values.iter().zip(self.nulls);
        pairs.map(|(&value, &isnull)| pg_sys::NullableDatum { value, isnull })
    }

    /// The content of a column of variable length, which may be detoasted into the current memory
    /// context. It panics if the column has another type.
    #[inline(always)]
    pub fn bytes(&self, position: usize, type_oid: Oid) -> Option<&[u8]> {
        let column = &self.description.attributes()[position];
        assert!(
            column.atttypid == type_oid && column.attlen == -1,
            "a column is read as another type"
        );
        // SAFETY: the assertion has checked that the column has variable length.
        self.datum(position).map(|datum| unsafe { varlena_bytes(datum) })
    }

    /// `None` for NULL, and if the conversion fails. It panics if the column has another type.
    #[inline(always)]
    pub fn get<T: FromSql>(&self, position: usize) -> Option<T> {
        let column = &self.description.attributes()[position];
        assert_eq!(column.atttypid, T::TYPE, "a column is read as another type");
        // SAFETY: the assertion has checked the column's type.
        unsafe { T::from_sql(self.datum(position)?) }.ok()
    }
}
