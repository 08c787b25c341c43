//! A column's reading as an SQL expression, which raises no error whatever the row holds.

use std::borrow::Cow;

use super::identifier::quote_identifier;
use super::literal::quote_literal;
use crate::table::{
    CatalogName, ColumnSpec, Kind, Oddities, Ordered, Part, Reading, Scalar, Unit,
    WORDS_CHARACTERS, parsed,
};

/// The value that a feature sorts, short of a JSON path. `column` is an identifier.
pub fn read_value<'a>(
    column: &'a str,
    spec: &ColumnSpec,
    part: Option<&Part>,
    is_exact: bool,
) -> Cow<'a, str> {
    let value = reading(column, spec, is_exact);
    let minds_oddities = is_exact || spec.oddities == Oddities::Seen;
    let value = match spec.scaling.zone() {
        // The local time of a moment at the very ends of time is out of range.
        Some(zone) if minds_oddities => format!(
            "CASE WHEN {value} BETWEEN '4713-01-01 00:00+00 BC' AND '294276-12-01 00:00+00' \
             OR NOT isfinite({value}) THEN {value} AT TIME ZONE {} END",
            quote_literal(zone)
        )
        .into(),
        Some(zone) => format!("{value} AT TIME ZONE {}", quote_literal(zone)).into(),
        None => value,
    };
    match part {
        // A slice starts at subscript 1.
        Some(Part::Position(position)) if minds_oddities && spec.reading == Reading::Plain => {
            format!("({value}[:])[{}]", u64::from(*position) + 1).into()
        }
        Some(Part::Position(position)) => format!("{value}[{}]", u64::from(*position) + 1).into(),
        Some(Part::Calendar(unit)) => {
            let field = if *unit == Unit::Weekday { "isodow" } else { unit.name() };
            let utc = if spec.keys() == Ordered::TimestampTz { " AT TIME ZONE 'UTC'" } else { "" };
            format!("extract({field} FROM {value}{utc})").into()
        }
        Some(Part::Json(_)) | None => value,
    }
}

fn reading<'a>(column: &'a str, spec: &ColumnSpec, is_exact: bool) -> Cow<'a, str> {
    Cow::Owned(match &spec.reading {
        // The cast gives as many decimals as the session's currency has.
        Reading::Money(decimals) if is_exact => {
            format!("{column}::numeric * 10.0 ^ (scale({column}::numeric) - {decimals})")
        }
        Reading::Money(_) => format!("{column}::numeric"),
        Reading::Parsed => {
            let ordered = spec.kind.ordered().unwrap_or(Ordered::Numeric);
            let type_name = match ordered {
                Ordered::Date => "date",
                Ordered::Timestamp => "timestamp",
                Ordered::TimestampTz => "timestamptz",
                _ => "numeric",
            };
            let pattern = quote_literal(&parsed::pattern(ordered));
            format!("CASE WHEN {column} ~ {pattern} THEN {column}::{type_name} END")
        }
        Reading::Words(configuration) => {
            let cast = if spec.builtin_type.is_none() { "::text" } else { "" };
            let text = match spec.oddities {
                Oddities::AsInSql => format!("{column}{cast}"),
                Oddities::Unseen if !is_exact => format!("{column}{cast}"),
                _ => format!("left({column}{cast}, {WORDS_CHARACTERS})"),
            };
            format!("to_tsvector({}, {text})", quote_literal(&sql_name(configuration)))
        }
        Reading::Floats => format!("({column}::real[])"),
        // The operators of `citext` are found only if its schema is on the search path.
        Reading::Lowered => match spec.kind {
            Kind::Scalar(Scalar::Other) => format!("lower({column}::text)"),
            Kind::Scalar(_) => format!("lower({column}::text COLLATE \"default\")"),
            _ => format!("lower({column}::text COLLATE \"default\")::text[]"),
        },
        Reading::Collated(collated) if is_exact => {
            format!("{column} COLLATE {}", sql_name(&collated.collation))
        }
        Reading::Plain | Reading::Collated(_) => return Cow::Borrowed(column),
    })
}

fn sql_name(CatalogName { schema, name }: &CatalogName) -> String {
    match &**schema {
        "pg_catalog" => quote_identifier(name),
        _ => format!("{}.{}", quote_identifier(schema), quote_identifier(name)),
    }
}
