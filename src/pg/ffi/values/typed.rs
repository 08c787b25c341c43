//! Values that know their type, so that reading one as another type panics instead of crashing.

use std::marker::PhantomData;

use pgrx::pg_sys::{self, Datum, Oid};

use super::encoding::from_utf8;
use super::jsonb::Item;
use super::{Numeric, varlena_bytes, varlena_datum};

/// A value that is not NULL. What is read from it may be detoasted into the current memory context.
#[derive(Clone, Copy)]
pub struct Typed<'a> {
    datum: Datum,
    /// The value's type, looked at through any domains.
    base: Oid,
    content: PhantomData<&'a [u8]>,
}

impl<'a> Typed<'a> {
    /// # Safety
    /// `datum` is of the type `base`, and lasts for `'a`.
    #[inline(always)]
    pub(in crate::pg::ffi) unsafe fn new(datum: Datum, base: Oid) -> Self {
        Self { datum, base, content: PhantomData }
    }

    /// A `text` of UTF-8 bytes, in the current memory context.
    pub fn text(utf8: &[u8]) -> Self {
        let datum = varlena_datum(&from_utf8(&String::from_utf8_lossy(utf8)));
        // SAFETY: any bytes of the database's encoding are a text.
        unsafe { Self::new(datum, pg_sys::TEXTOID) }
    }

    /// A `timestamp`, or a `timestamptz` if `has_zone`, from its microseconds.
    pub fn moment(micros: i64, has_zone: bool) -> Self {
        let base = if has_zone { pg_sys::TIMESTAMPTZOID } else { pg_sys::TIMESTAMPOID };
        Self { datum: micros.into(), base, content: PhantomData }
    }

    /// The bits of a value that is passed by value.
    #[inline(always)]
    pub fn word(self) -> u64 {
        self.datum.value() as u64
    }

    #[inline(always)]
    #[track_caller]
    pub(in crate::pg::ffi) fn datum_of(self, wanted: Oid) -> Datum {
        assert!(self.base == wanted, "a value is read as another type");
        self.datum
    }

    /// The content of a string of characters, bits or lexemes, or of a `bytea`.
    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        use pg_sys::{BITOID, BPCHAROID, BYTEAOID, TEXTOID, TSVECTOROID, VARBITOID, VARCHAROID};
        let others = [VARCHAROID, BPCHAROID, BYTEAOID, BITOID, VARBITOID, TSVECTOROID];
        assert!(self.base == TEXTOID || others.contains(&self.base), "a value is no string");
        // SAFETY: these types have variable length.
        unsafe { varlena_bytes(self.datum) }
    }

    #[inline(always)]
    pub fn numeric(self) -> Numeric<'a> {
        // SAFETY: `datum_of` checks that the value is a `numeric`.
        unsafe { Numeric::new(self.datum_of(pg_sys::NUMERICOID)) }
    }

    #[inline(always)]
    pub fn interval(self) -> pg_sys::Interval {
        // SAFETY: `datum_of` checks that the value is an `interval`, which is passed by reference.
        unsafe { *self.datum_of(pg_sys::INTERVALOID).cast_mut_ptr() }
    }

    /// The document in a `json` or `jsonb`.
    pub fn json(self) -> Item<'a> {
        assert!(matches!(self.base, pg_sys::JSONOID | pg_sys::JSONBOID), "a value is no JSON");
        // SAFETY: the assertion has checked that the value is a `json` or a `jsonb`.
        unsafe { Item::root(self.datum, self.base) }
    }
}

impl<'a> From<Numeric<'a>> for Typed<'a> {
    #[inline(always)]
    fn from(number: Numeric<'a>) -> Self {
        Self { datum: number.datum(), base: pg_sys::NUMERICOID, content: PhantomData }
    }
}

impl From<bool> for Typed<'_> {
    fn from(truth: bool) -> Self {
        Self { datum: truth.into(), base: pg_sys::BOOLOID, content: PhantomData }
    }
}

impl From<i64> for Typed<'_> {
    fn from(number: i64) -> Self {
        Self { datum: number.into(), base: pg_sys::INT8OID, content: PhantomData }
    }
}

impl From<f32> for Typed<'_> {
    fn from(number: f32) -> Self {
        Self { datum: number.to_bits().into(), base: pg_sys::FLOAT4OID, content: PhantomData }
    }
}

impl From<f64> for Typed<'_> {
    fn from(number: f64) -> Self {
        Self { datum: number.to_bits().into(), base: pg_sys::FLOAT8OID, content: PhantomData }
    }
}

/// One row of a query.
#[derive(Clone, Copy)]
pub struct Values<'a> {
    datums: &'a [Datum],
    nulls: &'a [bool],
    bases: &'a [Oid],
}

impl<'a> Values<'a> {
    /// # Safety
    /// The datums that are not NULL are of these base types, and last for `'a`.
    #[inline(always)]
    pub(in crate::pg::ffi) unsafe fn new(
        (datums, nulls): (&'a [Datum], &'a [bool]),
        bases: &'a [Oid],
    ) -> Self {
        Self { datums, nulls, bases }
    }

    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = Option<Typed<'a>>> {
        let typed = |(&datum, &base)| Typed { datum, base, content: PhantomData };
        let values = self.datums.iter().zip(self.bases).map(typed);
        values.zip(self.nulls).map(|(value, &is_null)| (!is_null).then_some(value))
    }

    /// `None` for NULL, and past the last column.
    #[inline(always)]
    pub fn get(self, index: usize) -> Option<Typed<'a>> {
        let base = *self.bases.get(index).filter(|_| !self.nulls[index])?;
        Some(Typed { datum: self.datums[index], base, content: PhantomData })
    }

    #[inline(always)]
    pub fn first(self, columns: usize) -> Self {
        Self { bases: &self.bases[..columns], ..self }
    }
}

/// Room for [`Values`] that are put together one by one.
#[derive(Default)]
pub struct ValueBuffer(Vec<Datum>, Vec<bool>, Vec<Oid>);

impl ValueBuffer {
    pub fn fill<'a>(&'a mut self, values: impl Iterator<Item = Option<Typed<'a>>>) -> Values<'a> {
        let Self(datums, nulls, bases) = self;
        datums.clear();
        nulls.clear();
        bases.clear();
        for value in values {
            datums.push(value.map_or(Datum::null(), |it| it.datum));
            nulls.push(value.is_none());
            bases.push(value.map_or(Oid::INVALID, |it| it.base));
        }
        Values { datums, nulls, bases }
    }
}
