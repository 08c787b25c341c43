//! Numbers for a column of another number type, and the positions of vectors.

use std::slice;

use pgrx::pg_sys::{self, Datum, Oid};

use super::native::Native;
use super::speller::check_may_execute;
use super::{SqlType, numeric};
use crate::pg::errors::{ERRCODE_ARRAY_ELEMENT_ERROR, Report, Result, quoted};
use crate::pg::ffi::{Array, Numeric};
use crate::table::{ColumnSpec, MAX_POSITIONS, NAN_KEY, Oddities, Ordered, float_key, key_float};

/// Gives the keys of a column to values of one type.
#[derive(Clone, Copy)]
pub struct Keys {
    pub native: Native,
    pub column: Ordered,
    /// Whether a value counts as what it prints as, where SQL's comparison may say otherwise.
    pub is_by_value: bool,
}

impl Keys {
    pub fn new(native: Native, spec: &ColumnSpec) -> Self {
        let (given, column) = (native.ordered(), spec.keys());
        let is_exact =
            given == Some(column) || given == Some(Ordered::Integer) && column != Ordered::Real;
        let is_by_value = column.is_number() && !is_exact && spec.oddities != Oddities::AsInSql;
        Self { native, column: spec.kind.ordered().unwrap_or(column), is_by_value }
    }

    /// `None` for NaN in a column of integers, which has no key for it.
    ///
    /// # Safety
    /// `datum` is of the native type.
    #[inline(always)]
    pub unsafe fn key(self, datum: Datum) -> Option<i64> {
        // SAFETY: as the caller promises.
        unsafe {
            if self.is_by_value {
                self.by_value(datum)
            } else {
                Some(self.native.key(datum, self.column))
            }
        }
    }

    /// # Safety
    /// As for [`Self::key`].
    unsafe fn by_value(self, datum: Datum) -> Option<i64> {
        // SAFETY: as the caller promises.
        let key = |column| unsafe { self.native.key(datum, column) };
        let wide = || key_float(key(Ordered::Double));
        Some(match (self.native, self.column) {
            (_, Ordered::Integer) => Some(key(Ordered::Integer))
                .filter(|&whole| whole < i64::MAX || key(Ordered::Double) != NAN_KEY)?,
            (Native::Real, _) => float_key((wide() as f32).to_string().parse().ok()?),
            (Native::Numeric, Ordered::Double) => {
                // SAFETY: as the caller promises.
                float_key(numeric::nearest_double(unsafe { Numeric::new(datum) }))
            }
            (_, Ordered::Real) => float_key((wide() as f32).into()),
            _ => key(self.column),
        })
    }
}

/// A cast's function, which may also take a type modifier and whether the cast is explicit.
#[derive(Clone, Copy)]
struct Cast {
    function: Oid,
    arguments: i32,
}

impl Cast {
    fn new(function: Oid) -> Self {
        check_may_execute(function);
        // SAFETY: a catalog look-up of a function that exists.
        Self { function, arguments: unsafe { pg_sys::get_func_nargs(function) } }
    }

    /// # Safety
    /// `datum` is of the type that the cast starts from.
    unsafe fn apply(self, datum: Datum) -> Datum {
        let (function, collation, no_modifier) = (self.function, Oid::INVALID, (-1_i32).into());
        // SAFETY: as the caller promises.
        unsafe {
            match self.arguments {
                1 => pg_sys::OidFunctionCall1Coll(function, collation, datum),
                2 => pg_sys::OidFunctionCall2Coll(function, collation, datum, no_modifier),
                _ => pg_sys::OidFunctionCall3Coll(
                    function,
                    collation,
                    datum,
                    no_modifier,
                    true.into(),
                ),
            }
        }
    }
}

/// Reads the elements of a vector from its first on, whatever their subscripts, as JSON lists them.
pub struct Positions {
    /// To `real[]`, for a type that is no array.
    cast: Option<Cast>,
    array: Array,
    keys: Keys,
    /// A context's column. Its rules speak of plain subscripts, which must then start at 1.
    strict_column: Option<String>,
    /// Whether an array's subscripts started elsewhere.
    pub has_met_shifted: bool,
}

impl Positions {
    /// `None` unless the type holds vectors.
    pub fn new(actual: SqlType, spec: &ColumnSpec) -> Option<Self> {
        let cast = actual.floats_cast().map(Cast::new);
        let element = cast.map(|_| pg_sys::FLOAT4OID).or_else(|| actual.element())?;
        let native = Native::of(SqlType::of(element).base)?;
        native.ordered().filter(|it| it.is_number())?;
        let (array, keys) = (Array::of(element), Keys::new(native, spec));
        let strict_column = (spec.oddities == Oddities::AsInSql).then(|| spec.name.clone());
        Some(Self { cast, array, keys, strict_column, has_met_shifted: false })
    }

    /// # Safety
    /// `datum` is of the type that this was made for.
    pub unsafe fn read(&mut self, datum: Datum, keys: &mut Vec<Option<i64>>) -> Result<()> {
        keys.clear();
        // SAFETY: as the caller promises. An array's header ends in its lengths and lower bounds.
        unsafe {
            let array = self.cast.map_or(datum, |cast| cast.apply(datum));
            let array = pg_sys::pg_detoast_datum(array.cast_mut_ptr());
            let array = array.cast::<pg_sys::ArrayType>();
            if (*array).ndim != 1 {
                return Ok(());
            }
            let first_subscript = *array.add(1).cast::<i32>().add(1);
            if first_subscript != 1 {
                self.has_met_shifted = true;
                if let Some(column) = &self.strict_column {
                    return Err(shifted(column, first_subscript));
                }
            }
            if !self.read_floats(array, keys) {
                let elements = self.array.elements(array.into()).take(MAX_POSITIONS);
                keys.extend(elements.map(|it| self.keys.key(it?)));
            }
        }
        Ok(())
    }

    /// Reads the usual embedding in place: floats of the column's own type, without NULLs.
    ///
    /// # Safety
    /// `array` is detoasted, and has one dimension of the elements that this was made for.
    unsafe fn read_floats(
        &self,
        array: *mut pg_sys::ArrayType,
        keys: &mut Vec<Option<i64>>,
    ) -> bool {
        const HEADER: usize = size_of::<pg_sys::ArrayType>() + 2 * size_of::<i32>();
        // SAFETY: as the caller promises.
        let (has_nulls, content) = unsafe {
            let bytes = slice::from_raw_parts(array.cast::<u8>(), pgrx::varsize_4b(array.cast()));
            ((*array).dataoffset != 0, &bytes[HEADER..])
        };
        match (self.keys.native, self.keys.column) {
            _ if has_nulls => return false,
            (Native::Real, Ordered::Real) => {
                let floats = content.as_chunks().0.iter().take(MAX_POSITIONS);
                keys.extend(floats.map(|&it| Some(float_key(f32::from_ne_bytes(it).into()))));
            }
            (Native::Double, Ordered::Double) => {
                let floats = content.as_chunks().0.iter().take(MAX_POSITIONS);
                keys.extend(floats.map(|&it| Some(float_key(f64::from_ne_bytes(it)))));
            }
            _ => return false,
        }
        true
    }
}

fn shifted(column: &str, first_subscript: i32) -> Report {
    let message = format!("a vector in column {} does not start at subscript 1", quoted(column));
    Report::new(ERRCODE_ARRAY_ELEMENT_ERROR, message)
        .detail(format!("It starts at {first_subscript}."))
        .hint("Give the aggregate the slice [:] of the array, which starts at 1.")
}
