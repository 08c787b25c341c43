//! Arrays of any type.

use std::ptr;

use pgrx::pg_sys::{self, Datum, Oid};

use super::{FromSql, IntoSql, Typed, Value};
use crate::pg::ffi::report::{ERRCODE_NULL_VALUE_NOT_ALLOWED, Report, Result};
use crate::pg::ffi::server;
use crate::runtime::checkpoint;

#[derive(Clone, Copy)]
pub struct ArrayType {
    oid: Oid,
    /// The elements' type, looked at through any domains.
    pub element: Oid,
    layout: Layout,
}

/// A detoasted array.
pub struct Array<'a>(ArrayType, &'a pg_sys::ArrayType);

impl ArrayType {
    /// `None` unless the type is an array type.
    pub fn of(oid: Oid) -> Option<Self> {
        let element = Some(server::get_element_type(oid)).filter(|&it| it != Oid::INVALID)?;
        Some(Self { oid, element: server::getBaseType(element), layout: Layout::of(element) })
    }

    pub fn open(self, value: Typed<'_>) -> Array<'_> {
        let datum = value.datum_of(self.oid);
        // SAFETY: `datum_of` has checked that the value is of this array type.
        Array(self, unsafe { &*pg_sys::pg_detoast_datum(datum.cast_mut_ptr()).cast() })
    }
}

impl<'a> Array<'a> {
    fn bytes(&self) -> &'a [u8] {
        let start = ptr::from_ref(self.1);
        // SAFETY: a detoasted value starts with its size.
        unsafe { std::slice::from_raw_parts(start.cast(), pgrx::varsize_4b(start.cast())) }
    }

    /// `None` unless the array has exactly one dimension, whose length and lower bound follow the
    /// header.
    pub fn first_subscript(&self) -> Option<i32> {
        let bound = || &self.bytes()[size_of::<pg_sys::ArrayType>() + size_of::<i32>()..][..4];
        (self.1.ndim == 1).then(|| bytemuck::pod_read_unaligned(bound()))
    }

    /// The elements as they are stored, if the array has one dimension and no NULLs.
    pub fn dense_content(&self) -> Option<&'a [u8]> {
        const HEADER: usize = size_of::<pg_sys::ArrayType>() + 2 * size_of::<i32>();
        (self.1.ndim == 1 && self.1.dataoffset == 0).then(|| &self.bytes()[HEADER..])
    }

    pub fn elements(&self) -> impl Iterator<Item = Option<Typed<'a>>> + use<'a> {
        let ArrayType { element, layout, .. } = self.0;
        // SAFETY: the layout is that of this array's elements.
        unsafe {
            let datums = layout.elements(ptr::from_ref(self.1).into());
            datums.map(move |datum| Some(Typed::new(datum?, element)))
        }
    }
}

/// # Safety
/// The values are of the type `element`.
pub(in crate::pg::ffi) unsafe fn array_of(element: Oid, values: &mut [Datum]) -> Datum {
    // SAFETY: the caller promises values of the type `element`.
    unsafe { Layout::of(element).build(values) }
}

impl IntoSql for &[i32] {
    fn into_sql(self) -> Value {
        let mut values = Vec::from_iter(self.iter().map(|&it| Datum::from(it)));
        // SAFETY: the values are `integer`s.
        Some(unsafe { array_of(pg_sys::INT4OID, &mut values) })
    }
}

/// How the elements of one array type are laid out.
#[derive(Clone, Copy)]
struct Layout {
    element: Oid,
    length: i16,
    by_value: bool,
    alignment: std::ffi::c_char,
}

impl Layout {
    const TEXT: Self =
        Self { element: pg_sys::TEXTOID, length: -1, by_value: false, alignment: b'i' as _ };

    fn of(element: Oid) -> Self {
        let mut array = Self { element, ..Self::TEXT };
        // SAFETY: a catalog look-up that fills the three fields.
        unsafe {
            pg_sys::get_typlenbyvalalign(
                element,
                &mut array.length,
                &mut array.by_value,
                &mut array.alignment,
            )
        };
        array
    }

    /// # Safety
    /// `datum` is an array of these elements. The results live as long as `datum` and the current
    /// memory context do.
    unsafe fn elements<'a>(self, datum: Datum) -> impl Iterator<Item = Value> + 'a {
        let (mut values, mut nulls, mut count) = (ptr::null_mut(), ptr::null_mut(), 0);
        // SAFETY: the server fills both arrays with `count` entries.
        unsafe {
            let array = pg_sys::pg_detoast_datum(datum.cast_mut_ptr()).cast();
            let Self { element, length, by_value, alignment } = self;
            pg_sys::deconstruct_array(
                array,
                element,
                length.into(),
                by_value,
                alignment,
                &mut values,
                &mut nulls,
                &mut count,
            );
            (0..count as usize).map(move |index| (!*nulls.add(index)).then(|| *values.add(index)))
        }
    }

    /// # Safety
    /// `values` are of the element type.
    unsafe fn build(self, values: &mut [Datum]) -> Datum {
        let Self { element, length, by_value, alignment } = self;
        // SAFETY: the caller promises values of the element type.
        unsafe {
            pg_sys::construct_array(
                values.as_mut_ptr(),
                values.len() as i32,
                element,
                length.into(),
                by_value,
                alignment,
            )
            .into()
        }
    }
}

impl FromSql for Vec<Oid> {
    const TYPE: Oid = pg_sys::REGCLASSARRAYOID;

    unsafe fn from_sql(datum: Datum) -> Result<Self> {
        let oid = |element: Value| Ok(Oid::from(element.ok_or_else(has_null)?.value() as u32));
        // SAFETY: `datum` is a `regclass[]`.
        unsafe { Layout::of(pg_sys::REGCLASSOID).elements(datum).map(oid).collect() }
    }
}

fn has_null() -> Report {
    Report::new(ERRCODE_NULL_VALUE_NOT_ALLOWED, "array must not contain nulls")
}

impl FromSql for Vec<String> {
    const TYPE: Oid = pg_sys::TEXTARRAYOID;

    unsafe fn from_sql(datum: Datum) -> Result<Self> {
        // SAFETY: `datum` is a `text[]`.
        unsafe {
            Layout::TEXT
                .elements(datum)
                .inspect(|_| checkpoint())
                .map(|element| String::from_sql(element.ok_or_else(has_null)?))
                .collect()
        }
    }
}
