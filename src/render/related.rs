//! Derived columns as plain SQL. `related/calculator.rs` computes the same, to the last bit.

use super::identifier::quote_identifier;
use super::quote_literal;
use crate::related::{Clock, Derivation, Derived, InputKind, Measure, Path, Window};

/// A column of a path's step.
pub fn step_column(step: usize, column: &str) -> String {
    format!("t{step}.{}", quote_identifier(column))
}

/// The tables of a path, for a FROM clause. `equals` is the spelling of the operator.
pub fn joins(path: &Path, equals: &str) -> String {
    let mut clause = String::new();
    for (place, step) in path.steps.iter().enumerate() {
        let table = format!(
            "{}.{} t{place}",
            quote_identifier(&step.table.schema),
            quote_identifier(&step.table.name)
        );
        let pairs = step.columns.iter().zip(&step.from_columns);
        let equal = pairs.map(|(own, other)| {
            format!("{} {equals} {}", step_column(place, own), step_column(step.from, other))
        });
        clause += &match (place, step.is_lookup) {
            (0, _) => table,
            (_, is_lookup) => {
                let kind = if is_lookup { "LEFT JOIN" } else { "JOIN" };
                format!(" {kind} {table} ON {}", Vec::from_iter(equal).join(" AND "))
            }
        };
    }
    clause
}

/// A time as a `timestamp`, in UTC if it has a zone.
fn timestamp(column: String, clock: Clock) -> String {
    match clock {
        Clock::Date => format!("{column}::timestamp"),
        Clock::Timestamp => column,
        Clock::Zoned => format!("({column} AT TIME ZONE 'UTC')"),
    }
}

/// Writes the derived columns of one path, over a row that is called `source`.
struct PathWriter<'a> {
    path: &'a Path,
    as_of: String,
    cutoff: String,
    /// See [`Derivation::reach`].
    reach: Option<u32>,
}

impl<'a> PathWriter<'a> {
    fn new(derivation: &'a Derivation, place: usize) -> Self {
        let path = &derivation.paths[place];
        let column = |name: &str| format!("source.{}", quote_identifier(name));
        let as_of = derivation
            .as_of
            .as_ref()
            .map(|it| timestamp(column(&it.column), it.clock))
            .unwrap_or_default();
        let cutoff =
            if path.is_daily() { format!("date_trunc('day', {as_of})") } else { as_of.clone() };
        Self { path, as_of, cutoff, reach: derivation.reach(place) }
    }

    fn time(&self) -> Option<String> {
        let times = self.path.times.iter().map(|it| {
            let time = timestamp(step_column(it.step, &it.column), it.clock);
            match it.clock == Clock::Date && !self.path.is_daily() {
                true => format!("{time} + interval '23 hours 59 minutes 59.999999 seconds'"),
                false => time,
            }
        });
        match &Vec::from_iter(times)[..] {
            [] => None,
            [time] => Some(time.clone()),
            times => Some(format!("greatest({})", times.join(", "))),
        }
    }

    fn input(&self, place: usize) -> String {
        let input = &self.path.inputs[place];
        let (column, [_, limit]) =
            (step_column(input.step, &input.column), input.kind.scale_and_limit());
        let within =
            |number: String| format!("CASE WHEN abs({number}) <= {limit} THEN {number} END");
        match input.kind {
            InputKind::Whole | InputKind::Flag => column,
            InputKind::Number(_) => within(format!("{column}::float8")),
            InputKind::Money(decimals) => within(format!(
                "({column}::numeric * 10.0 ^ (scale({column}::numeric) - {decimals}))::float8"
            )),
            InputKind::Label => format!("{column}::text COLLATE \"C\""),
            InputKind::Date(clock) => format!(
                "CASE WHEN isfinite({column}) THEN {} END",
                timestamp(column.clone(), clock)
            ),
        }
    }

    /// A subquery of the events that the row can see, with what these columns need.
    fn events(&self, columns: &[&Derived]) -> String {
        let (path, time) = (self.path, self.time());
        let mut list = Vec::from_iter(time.iter().map(|it| format!("{it} AS at")));
        if columns.iter().any(|it| matches!(it.window, Window::Latest(_))) {
            list.extend(
                time.iter().map(|it| format!("dense_rank() OVER (ORDER BY {it} DESC) AS recency")),
            );
        }
        let inputs = (0..path.inputs.len())
            .filter(|&place| columns.iter().flat_map(|it| it.inputs()).any(|it| it == place));
        list.extend(inputs.map(|it| format!("{} AS v{it}", self.input(it))));
        let keys = path.steps[0].columns.iter().zip(path.source_key());
        let keys = keys.map(|(own, key)| {
            format!("{} = source.{}", step_column(0, own), quote_identifier(key))
        });
        let finite =
            path.times.iter().map(|it| format!("isfinite({})", step_column(it.step, &it.column)));
        // A single time is compared as it is stored, so that an index on it can serve.
        let bound = |operator: &str, moment: String| match &path.times[..] {
            [only] if only.clock == Clock::Zoned => {
                format!(
                    "{} {operator} ({moment}) AT TIME ZONE 'UTC'",
                    step_column(only.step, &only.column)
                )
            }
            [only] => format!("{} {operator} {moment}", step_column(only.step, &only.column)),
            _ => format!("{} {operator} {moment}", time.as_deref().unwrap_or_default()),
        };
        let earlier = time.iter().map(|_| bound("<", self.cutoff.clone()));
        let recent = self
            .reach
            .map(|it| bound(">=", format!("{} - interval '{}'", self.cutoff, Window::span(it))));
        let conditions =
            Vec::from_iter(keys.chain(finite).chain(earlier).chain(recent)).join(" AND ");
        format!("(SELECT {} FROM {} WHERE {conditions}) event", list.join(", "), joins(path, "="))
    }

    /// A derived column as an aggregate over the subquery of [`Self::events`].
    fn measure(&self, column: &Derived) -> String {
        let (path, cutoff) = (self.path, &self.cutoff);
        let window = match column.window {
            Window::All => None,
            Window::Seconds(seconds) => {
                Some(format!("at >= {cutoff} - interval '{}'", Window::span(seconds)))
            }
            Window::Latest(times) => Some(format!("recency <= {times}")),
        };
        let conditions = column
            .conditions
            .iter()
            .map(|it| format!("v{} = {}", it.input, quote_literal(&it.label)));
        let filter = |tests: Vec<String>| match tests.is_empty() {
            true => String::new(),
            false => format!(" FILTER (WHERE {})", tests.join(" AND ")),
        };
        let (of_window, of) =
            (filter(Vec::from_iter(window.clone())), filter(conditions.chain(window).collect()));
        let (value, kind) = (
            format!("v{}", column.input.unwrap_or(0)),
            column.input.map(|it| path.inputs[it].kind),
        );
        let (sum, unscale) =
            match kind.filter(|&it| it != InputKind::Whole).map(InputKind::scale_and_limit) {
                Some([scale, _]) => {
                    (format!("sum(({value} * {scale})::bigint){of}"), format!(" / {scale}"))
                }
                None => (format!("sum({value}){of}"), String::new()),
            };
        let age = |end: &str| {
            format!("div(extract(epoch FROM {cutoff} - {end}(at){of}), {})::bigint", path.unit)
        };
        let (count, first, last) = (format!("count(*){of}"), age("min"), age("max"));
        match column.measure {
            Measure::Count => count,
            Measure::Share => format!("({count})::float8 / nullif(count(*){of_window}, 0)"),
            Measure::Sum => format!("coalesce({sum}, 0)::float8{unscale}"),
            Measure::Mean => format!("({sum})::float8 / count({value}){of}{unscale}"),
            Measure::Last => {
                let numbers = format!("array_agg({value} ORDER BY at DESC, {value} DESC){of}");
                format!("(array_remove({numbers}, NULL))[1]::float8")
            }
            Measure::Least => format!("(min({value}){of})::float8"),
            Measure::Value if kind == Some(InputKind::Flag) => format!("bool_or({value}){of}"),
            Measure::Value if kind == Some(InputKind::Label) => {
                format!("(max({value}){of}) COLLATE \"default\"")
            }
            Measure::Greatest | Measure::Value => format!("(max({value}){of})::float8"),
            Measure::Distinct => format!("count(DISTINCT {value}){of}"),
            Measure::ActiveDays => format!("count(DISTINCT at::date){of}"),
            Measure::SinceFirst => first,
            Measure::SinceLast => last,
            Measure::MeanGap => format!("({first} - {last})::float8 / nullif({count} - 1, 0)"),
            Measure::Overdue => {
                format!("{last}::float8 * ({count} - 1) / nullif({first} - {last}, 0)")
            }
            Measure::Rate => format!("({count})::float8 / ({first} + 1)"),
            Measure::Age => {
                let (as_of, date) = (&self.as_of, format!("max({value}){of}"));
                format!(
                    "CASE WHEN {date} < {as_of} THEN div(extract(epoch FROM {as_of} - {date}), 86400)::bigint END"
                )
            }
        }
    }
}

/// A subquery that gives a derived column for a row that is called `source`.
pub fn derived_expression(derivation: &Derivation, column: &Derived) -> String {
    let writer = PathWriter::new(derivation, column.path);
    format!("(SELECT {} FROM {})", writer.measure(column), writer.events(&[column]))
}

/// A query of these columns of a relation, and of the derived ones. The derived columns are NULL
/// where `as_of` is NULL or infinite.
pub fn features_query(derivation: &Derivation, relation: &str, columns: &[&str]) -> String {
    let mut list =
        Vec::from_iter(columns.iter().map(|it| format!("source.{}", quote_identifier(it))));
    let as_of = derivation
        .as_of
        .as_ref()
        .map(|it| format!("isfinite(source.{})", quote_identifier(&it.column)));
    let mut laterals = String::new();
    for place in 0..derivation.paths.len() {
        let (writer, own) = (
            PathWriter::new(derivation, place),
            Vec::from_iter(derivation.columns.iter().filter(|it| it.path == place)),
        );
        if own.is_empty() {
            continue;
        }
        let named = own.iter().map(|it| {
            format!("\n        {} AS {}", writer.measure(it), quote_identifier(&it.name))
        });
        laterals += &format!(
            "\nLEFT JOIN LATERAL (\n    SELECT{}\n    FROM {}\n) derived{place} ON {}",
            Vec::from_iter(named).join(","),
            writer.events(&own),
            as_of.as_deref().unwrap_or("true"),
        );
        list.push(format!("derived{place}.*"));
    }
    format!("SELECT {}\nFROM {relation} source{laterals}", list.join(", "))
}
