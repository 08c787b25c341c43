//! The common types, whose values are read in place.

use std::borrow::Cow;

use pgrx::pg_sys::{self, Oid};

use super::numeric;
use crate::pg::ffi::Typed;
use crate::pg::ffi::encoding::to_utf8;
use crate::table::{Ordered, decimal_key, float_key, interval_label};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Native {
    SmallInt,
    Int,
    BigInt,
    Real,
    Double,
    Numeric,
    Date,
    /// A time or a timestamp, in microseconds.
    Clock(Ordered),
    Interval,
    Boolean,
    Text,
    PaddedText,
}

impl Native {
    pub fn of(base_type: Oid) -> Option<Self> {
        Some(match base_type {
            pg_sys::INT2OID => Self::SmallInt,
            pg_sys::INT4OID => Self::Int,
            pg_sys::INT8OID => Self::BigInt,
            pg_sys::FLOAT4OID => Self::Real,
            pg_sys::FLOAT8OID => Self::Double,
            pg_sys::NUMERICOID => Self::Numeric,
            pg_sys::DATEOID => Self::Date,
            pg_sys::TIMEOID => Self::Clock(Ordered::Time),
            pg_sys::TIMESTAMPOID => Self::Clock(Ordered::Timestamp),
            pg_sys::TIMESTAMPTZOID => Self::Clock(Ordered::TimestampTz),
            pg_sys::INTERVALOID => Self::Interval,
            pg_sys::BOOLOID => Self::Boolean,
            pg_sys::TEXTOID | pg_sys::VARCHAROID => Self::Text,
            pg_sys::BPCHAROID => Self::PaddedText,
            _ => return None,
        })
    }

    pub fn ordered(self) -> Option<Ordered> {
        Some(match self {
            Self::SmallInt | Self::Int | Self::BigInt => Ordered::Integer,
            Self::Real => Ordered::Real,
            Self::Double => Ordered::Double,
            Self::Numeric => Ordered::Numeric,
            Self::Date => Ordered::Date,
            Self::Clock(ordered) => ordered,
            Self::Interval => Ordered::Interval,
            Self::Boolean | Self::Text | Self::PaddedText => return None,
        })
    }

    /// The value's key among those of `column`. Across number types it rounds down, so it passes
    /// the thresholds that it would pass in SQL.
    #[inline(always)]
    pub fn key(self, value: Typed, column: Ordered) -> i64 {
        match self {
            Self::Numeric => numeric::key(value.numeric(), column == Ordered::Integer),
            Self::Interval => interval_micros(value).clamp(i64::MIN.into(), i64::MAX.into()) as i64,
            _ => self.key_of_word(value.word(), column),
        }
    }

    /// Like [`Self::key`], for a type that is passed by value. Any bits are a value of such a type.
    #[inline(always)]
    pub fn key_of_word(self, word: u64, column: Ordered) -> i64 {
        let (word, as_integer) = (word as i64, column == Ordered::Integer);
        let of_integer = |value: i64| if as_integer { value } else { integer_among_floats(value) };
        let of_float = |value: f64| match as_integer {
            true if value.is_nan() => i64::MAX,
            true => value.floor() as i64,
            false => float_key(value),
        };
        match self {
            Self::SmallInt => of_integer((word as i16).into()),
            Self::Int => of_integer((word as i32).into()),
            Self::BigInt => of_integer(word),
            Self::Real => of_float(f32::from_bits(word as u32).into()),
            Self::Double => of_float(f64::from_bits(word as u64)),

            Self::Date => (word as i32).into(),

            _ => word,
        }
    }

    /// Inlines `work` once for each common pair of a type and a column, and once for all others.
    /// Constant types leave nothing to decide for each value.
    #[inline(always)]
    pub fn specialise<R>(self, column: Ordered, work: impl FnOnce(Self, Ordered) -> R) -> R {
        match (self, column) {
            (Self::Int, Ordered::Integer) => work(Self::Int, Ordered::Integer),
            (Self::BigInt, Ordered::Integer) => work(Self::BigInt, Ordered::Integer),
            (Self::Double, Ordered::Double) => work(Self::Double, Ordered::Double),
            _ => work(self, column),
        }
    }

    #[inline(always)]
    pub fn label(self, value: Typed<'_>) -> Cow<'_, [u8]> {
        match self {
            Self::Text => to_utf8(value.bytes()),
            Self::Boolean => boolean_label(value.word() != 0).into(),
            _ => self.rarer_label(value),
        }
    }

    fn rarer_label(self, value: Typed<'_>) -> Cow<'_, [u8]> {
        match self.ordered() {
            Some(Ordered::Numeric) => value.numeric().text().into_bytes().into(),
            Some(Ordered::Interval) => interval_label(interval_micros(value)).into_bytes().into(),
            Some(ordered) => ordered.label(self.key(value, ordered)).into_bytes().into(),
            None => {
                let padded = value.bytes();
                to_utf8(
                    &padded[..padded
                        .iter()
                        .rposition(|&byte| byte != b' ')
                        .map_or(0, |last| last + 1)],
                )
            }
        }
    }
}

#[inline]
fn integer_among_floats(value: i64) -> i64 {
    #[cold]
    fn rounded_down(value: i64) -> i64 {
        decimal_key(&value.to_string()).unwrap_or_default()
    }
    if value.unsigned_abs() < 1 << 53 { float_key(value as f64) } else { rounded_down(value) }
}

#[inline(always)]
pub fn boolean_label(truth: bool) -> &'static [u8] {
    std::hint::select_unpredictable(truth, b"true", b"false")
}

/// The length by which the server compares intervals, with months of 30 days.
fn interval_micros(value: Typed) -> i128 {
    let interval = value.interval();
    let days = i128::from(interval.month) * 30 + i128::from(interval.day);
    days * 86_400_000_000 + i128::from(interval.time)
}
