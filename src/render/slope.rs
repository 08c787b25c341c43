//! The SQL of what a slope's weight, or a prediction, is multiplied by.

use super::identifier::quote_identifier;
use super::literal::{quote_literal, typed_literal};
use super::value::read_value;
use crate::model::{MOST_EXPOSURE, Slope};
use crate::table::{ColumnSpec, Oddities, Ordered, Scalar, key_float};

/// The value of a column, with NULL for NaN if that can occur.
fn value(spec: &ColumnSpec, is_exact: bool) -> String {
    let value = read_value(&quote_identifier(&spec.name), spec, None, is_exact).into_owned();
    match spec.keys() {
        // A fraction that is given for a whole number is read as its floor.
        Ordered::Integer if is_exact => format!("floor({value})"),
        _ if spec.misses_nan() && (is_exact || spec.oddities == Oddities::Seen) => {
            format!("nullif({value}, 'NaN')")
        }
        _ => value,
    }
}

/// A key of a slope as a constant.
pub fn constant(spec: &ColumnSpec, key: i64) -> String {
    let type_name = match spec.keys() {
        Ordered::Date => "date",
        Ordered::Time => "time",
        Ordered::Timestamp => "timestamp",
        Ordered::TimestampTz => "timestamptz",
        _ => return typed_literal(Scalar::Ordered(Ordered::Double), &Ordered::Double.label(key)),
    };
    format!("{type_name} {}", quote_literal(&spec.keys().label(key)))
}

/// The operations of [`Slope::distance`]. Unless `is_exact`, the SQL leaves out bounds that no real
/// value reaches.
pub fn distance_sql(spec: &ColumnSpec, slope: &Slope, is_exact: bool) -> String {
    let (keys, center) = (spec.keys(), constant(spec, slope.center));
    let widening = if keys == Ordered::Real { "::float8" } else { "" };
    let mut value = format!("coalesce({}{widening}, {center})", value(spec, is_exact));
    if is_exact || slope.is_bounded {
        let [low, high] = slope.range.map(|key| constant(spec, key));
        value = format!("least(greatest({value}, {low}), {high})");
    }
    match Slope::seconds_per_unit(keys) {
        Some(seconds) => format!("extract(epoch FROM {value} - {center})::float8 / {seconds}"),
        None if keys == Ordered::Date => format!("{value} - {center}"),
        None if key_float(slope.center) < 0.0 => format!("{value}::float8 + {}", &center[1..]),
        None => format!("{value}::float8 - {center}"),
    }
}

/// The rows on one side of a slope's centre.
pub fn side_sql(spec: &ColumnSpec, center: i64, is_above: bool) -> String {
    format!(
        "{} {} {}",
        value(spec, false),
        if is_above { ">=" } else { "<" },
        constant(spec, center)
    )
}

/// NULL if the exposure is missing, which `least` and `greatest` alone would skip.
pub fn exposure_sql(spec: &ColumnSpec) -> String {
    let (value, widening) =
        (value(spec, true), if spec.keys() == Ordered::Real { "::float8" } else { "" });
    format!(
        "CASE WHEN {value} IS NOT NULL THEN least(greatest({value}{widening}, 0), {MOST_EXPOSURE:e})::float8 END"
    )
}
