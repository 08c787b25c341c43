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
        Some(Part::Position(position)) if spec.reading == Reading::JsonNumbers => format!(
            "CASE WHEN jsonb_typeof({value} -> {position}) = 'number' \
             THEN ({value} -> {position})::numeric END"
        )
        .into(),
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
        Reading::Money(decimals) if matches!(spec.kind, Kind::Array(_)) => match is_exact {
            true => format!(
                "CASE WHEN {column} IS NOT NULL THEN ARRAY(SELECT amount * 10.0 ^ (scale(amount) - {decimals}) \
                 FROM unnest({column}::numeric[]) AS amounts (amount)) END"
            ),
            false => format!("({column}::numeric[])"),
        },
        Reading::Money(decimals) if is_exact => {
            format!("{column}::numeric * 10.0 ^ (scale({column}::numeric) - {decimals})")
        }
        Reading::Money(_) => format!("{column}::numeric"),
        Reading::Parsed => {
            let type_name = match spec.kind.ordered() {
                Some(Ordered::Date) => "date",
                Some(Ordered::Timestamp) => "timestamp",
                Some(Ordered::TimestampTz) => "timestamptz",
                _ => "numeric",
            };
            format!("CASE WHEN {column} ~ {} THEN {column}::{type_name} END", pattern(spec))
        }
        Reading::Formatted(notation) => {
            let (pattern, marks) = (pattern(spec), quote_literal(&notation.marks()));
            format!(
                "CASE WHEN {column} ~ {pattern} THEN translate({column}, {marks}, '.')::numeric END"
            )
        }
        Reading::Words(words) => lexemes(&sql_name(&words.configuration), column, spec, is_exact),
        Reading::Pairs => read_text(column, spec, is_exact),
        Reading::Floats => format!("({column}::real[])"),
        Reading::JsonNumbers => format!("{column}::jsonb"),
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

/// The regular expression for the texts that a column reads as numbers or dates, as a literal.
fn pattern(spec: &ColumnSpec) -> String {
    quote_literal(&match &spec.reading {
        Reading::Formatted(notation) => notation.pattern(),
        _ => parsed::pattern(spec.kind.ordered().unwrap_or(Ordered::Numeric)),
    })
}

/// The condition for a text that the column refuses, if it refuses any. `column` is an identifier.
pub fn is_refused_text(column: &str, spec: &ColumnSpec) -> Option<String> {
    let known = spec.missing_texts.as_ref()?.iter().map(String::as_str);
    let missing = Vec::from_iter(parsed::MISSING.into_iter().chain(known).map(quote_literal));
    Some(format!(
        "{column} !~ {} AND btrim({column}) NOT IN ({})",
        pattern(spec),
        missing.join(", ")
    ))
}

/// The length of a vector, or NULL if it has no positions. `column` is an identifier.
pub fn vector_length(column: &str, spec: &ColumnSpec) -> String {
    let vector = reading(column, spec, true);
    match spec.reading {
        Reading::JsonNumbers => format!(
            "CASE jsonb_typeof({vector}) WHEN 'number' THEN 1 \
             WHEN 'array' THEN nullif(jsonb_array_length({vector}), 0) END"
        ),
        _ => format!("CASE array_ndims({vector}) WHEN 1 THEN cardinality({vector}) END"),
    }
}

/// The words of a text, by a text search configuration.
pub fn lexemes(configuration: &str, column: &str, spec: &ColumnSpec, is_exact: bool) -> String {
    format!("to_tsvector({}, {})", quote_literal(configuration), read_text(column, spec, is_exact))
}

/// As much of a text as is read for its words.
fn read_text(column: &str, spec: &ColumnSpec, is_exact: bool) -> String {
    let cast = if spec.builtin_type.is_none() { "::text" } else { "" };
    match spec.oddities {
        Oddities::AsInSql => format!("{column}{cast}"),
        Oddities::Unseen if !is_exact => format!("{column}{cast}"),
        _ => format!("left({column}{cast}, {WORDS_CHARACTERS})"),
    }
}

fn sql_name(CatalogName { schema, name }: &CatalogName) -> String {
    match &**schema {
        "pg_catalog" => quote_identifier(name),
        _ => format!("{}.{}", quote_identifier(schema), quote_identifier(name)),
    }
}
