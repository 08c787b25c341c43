//! Numbers for a column of another number type, and the positions of vectors.

use pgrx::pg_sys;

use super::native::Native;
use super::{SqlType, numeric};
use crate::pg::errors::{ERRCODE_ARRAY_ELEMENT_ERROR, Report, Result, quoted};
use crate::pg::ffi::{ArrayType, Conversion, Typed};
use crate::table::{ColumnSpec, MAX_POSITIONS, NAN_KEY, Oddities, Ordered, float_key, key_float};

/// Gives the keys of a column to values of one type.
#[derive(Clone, Copy)]
pub struct Keys {
    pub native: Native,
    pub column: Ordered,
    /// Whether a value counts as the number that it prints as, even where SQL's comparison across
    /// types would differ.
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
    #[inline(always)]
    pub fn key(self, value: Typed) -> Option<i64> {
        if self.is_by_value {
            self.by_value(value)
        } else {
            Some(self.native.key(value, self.column))
        }
    }

    fn by_value(self, value: Typed) -> Option<i64> {
        let key = |column| self.native.key(value, column);
        let wide = || key_float(key(Ordered::Double));
        Some(match (self.native, self.column) {
            (_, Ordered::Integer) => Some(key(Ordered::Integer))
                .filter(|&whole| whole < i64::MAX || key(Ordered::Double) != NAN_KEY)?,
            (Native::Real, _) => float_key((wide() as f32).to_string().parse().ok()?),
            (Native::Numeric, Ordered::Double) => {
                float_key(numeric::nearest_double(value.numeric()))
            }
            (_, Ordered::Real) => float_key((wide() as f32).into()),
            _ => key(self.column),
        })
    }
}

/// Reads the elements of a vector from its first on, whatever their subscripts, as JSON lists them.
pub struct Positions {
    /// The cast to `real[]`, for a type that is no array.
    cast: Option<Conversion>,
    array: ArrayType,
    keys: Keys,
    /// The column's name, if it belongs to a context. A context's rules use plain subscripts, which
    /// must then start at 1.
    strict_column: Option<String>,
    /// Whether an array's subscripts started at another number than 1.
    pub has_met_shifted: bool,
}

impl Positions {
    /// `None` unless the type holds vectors.
    pub fn new(actual: SqlType, spec: &ColumnSpec) -> Option<Self> {
        let cast = actual
            .floats_cast()
            .and_then(|_| Conversion::cast(actual.base, pg_sys::FLOAT4ARRAYOID));
        let array =
            ArrayType::of(if cast.is_some() { pg_sys::FLOAT4ARRAYOID } else { actual.base })?;
        let native = Native::of(array.element)?;
        native.ordered().filter(|it| it.is_number())?;
        let keys = Keys::new(native, spec);
        let strict_column = (spec.oddities == Oddities::AsInSql).then(|| spec.name.clone());
        Some(Self { cast, array, keys, strict_column, has_met_shifted: false })
    }

    pub fn read(&mut self, value: Typed, keys: &mut Vec<Option<i64>>) -> Result<()> {
        keys.clear();
        let Some(array) = self.cast.as_mut().map_or(Some(value), |cast| cast.apply(value)) else {
            return Ok(());
        };
        let array = self.array.open(array);
        let Some(first_subscript) = array.first_subscript() else { return Ok(()) };
        if first_subscript != 1 {
            self.has_met_shifted = true;
            if let Some(column) = &self.strict_column {
                return Err(shifted(column, first_subscript));
            }
        }
        if !array.dense_content().is_some_and(|content| self.read_floats(content, keys)) {
            keys.extend(array.elements().take(MAX_POSITIONS).map(|it| self.keys.key(it?)));
        }
        Ok(())
    }

    /// Reads the usual embedding in place: floats of the column's own type, without NULLs.
    fn read_floats(&self, content: &[u8], keys: &mut Vec<Option<i64>>) -> bool {
        match (self.keys.native, self.keys.column) {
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
