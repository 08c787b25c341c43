//! `numeric` values. Short ones are read in place, as the server's casts go through text.

use pgrx::pg_sys::{self, Oid};

use crate::pg::ffi::{Numeric, Typed};
use crate::table::{decimal_floor, decimal_key, float_key};

/// The key among integers if `as_integer`, and among floats otherwise.
pub fn key(number: Numeric, as_integer: bool) -> i64 {
    match (number.with_bytes(short_value), as_integer) {
        (Some(value), _) => short_key(value, as_integer),
        (None, true) => decimal_floor(&number.text()),
        (None, false) => decimal_key(&number.text()).unwrap_or(i64::MAX),
    }
}

/// The [`key`] of a [`short_value`].
#[inline(always)]
pub fn short_key(value: f64, as_integer: bool) -> i64 {
    // On the baseline processor, `floor` is a call.
    if as_integer {
        value as i64 - i64::from((value as i64) as f64 > value)
    } else {
        float_key(value)
    }
}

/// The `real` or `double precision` that the type's input function makes of the value's text,
/// unless it is at an end of that type's range, where the function has to decide.
pub fn to_float(number: Numeric, float_type: Oid) -> Option<Typed<'static>> {
    if float_type == pg_sys::FLOAT4OID {
        let is_zero = number.with_bytes(short_value) == Some(0.0);
        // Rounding twice, by way of a double, can give the wrong neighbour.
        let value = number.text().parse().ok().filter(|it: &f32| it.is_normal() || is_zero)?;
        return Some(value.into());
    }
    let value = nearest_double(number);
    (value.is_normal() || number.with_bytes(short_value).is_some()).then(|| value.into())
}

pub fn nearest_double(number: Numeric) -> f64 {
    number.with_bytes(short_value).unwrap_or_else(|| number.text().parse().unwrap_or(f64::NAN))
}

/// A value below 10¹⁵ with at most 15 digits, which is the shortest spelling of its nearest float.
///
/// The stored form, fixed since PostgreSQL 9.1, is a header of two flag bits, a sign, a display
/// scale and a signed 7-bit weight, then digits in base 10,000.
#[inline]
pub fn short_value(bytes: &[u8]) -> Option<f64> {
    const POWERS: [f64; 6] = [1.0, 1e4, 1e8, 1e12, 1e16, 1e20];
    let (&header, digits) = bytes.as_chunks::<2>().0.split_first()?;
    let header = u16::from_ne_bytes(header);
    if header >> 14 != 0b10 || digits.len() > 4 {
        return None;
    }
    let weight = (header << 9) as i16 >> 9;
    let mantissa =
        digits.iter().fold(0, |sum, &digit| sum * 10_000 + u64::from(u16::from_ne_bytes(digit)));
    let exponent = weight + 1 - digits.len() as i16;
    let power = POWERS.get(usize::from(exponent.unsigned_abs()))?;
    let magnitude = if exponent < 0 { mantissa as f64 / power } else { mantissa as f64 * power };
    (mantissa < 10u64.pow(15) && magnitude < 1e15).then_some(if header & 0x2000 == 0 {
        magnitude
    } else {
        -magnitude
    })
}
