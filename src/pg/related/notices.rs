//! Tells the user which links and times a training has taken.

use super::catalog::Index;
use crate::pg::errors::{ERRCODE_SUCCESSFUL_COMPLETION, Report, listed, quoted};
use crate::pg::ffi::encoding::quote_identifier;
use crate::pg::ffi::{Relation, qualified_name};
use crate::related::{Derivation, Later, Path, Step};

fn route(path: &Path) -> String {
    let others = path.steps[path.main_step() + 1..].iter().map(|step| {
        format!(
            "{} by {}.{}",
            step.table.name,
            path.steps[step.from].table.name,
            step.from_columns.join(",")
        )
    });
    let lookups = match Vec::from_iter(others).join(", ") {
        lookups if lookups.is_empty() => lookups,
        lookups => format!(" Further lookups: {lookups}."),
    };
    let kind = match (path.is_lookup(), path.times.is_empty()) {
        (true, true) => "A lookup of today's values",
        (true, false) => "A lookup",
        (false, true) => "Events without a time, which all count,",
        (false, false) => "Events",
    };
    format!("{kind} {}.{lookups}", path.route())
}

pub fn announce_paths(derivation: &Derivation, source: &Relation, target: &str) {
    let names = Vec::from_iter(derivation.paths.iter().map(|it| &it.name));
    let as_of = derivation.as_of.as_ref().map(|it| format!(" as of {}", quoted(&it.column)));
    let message = format!("deriving columns from {}{}", listed(&names), as_of.unwrap_or_default());
    let mut lines = Vec::from_iter(derivation.paths.iter().map(route));
    let mut steps = derivation.paths.iter().flat_map(|it| &it.steps);
    lines.extend(steps.any(|it| !it.is_lookup && it.table == source.full_name()).then(|| {
        format!(
            "The target {} of earlier rows is not read, since it may have been filled in later. If it is known at once, list a view of \"{}\" instead.",
            quoted(target),
            source.name()
        )
    }));
    Report::new(ERRCODE_SUCCESSFUL_COMPLETION, message).detail(lines.join("\n")).notice();
}

pub fn announce_later_values(later: &[Later]) {
    for found in later {
        match found {
            Later::Date(column) => Report::new(ERRCODE_SUCCESSFUL_COMPLETION, format!("leaving out {}, which lies after \"as_of\" in many rows", quoted(column)))
                .detail("What it held at that moment is not known. Other columns of its table may have changed since then too.")
                .hint("List those in \"exclude\"."),
            Later::Overwritten { column, date } => Report::new(ERRCODE_SUCCESSFUL_COMPLETION, format!("leaving out {}, which seems to have been overwritten after \"as_of\"", quoted(column)))
                .detail(format!("Its values all but tell whether {} lies after \"as_of\".", quoted(date)))
                .hint(format!("If the column never changes, list {} in \"exclude\" to use it.", quoted(date))),
            Later::Rows(table) => Report::new(ERRCODE_SUCCESSFUL_COMPLETION, format!("leaving out the columns that are looked up in {}", quoted(table)))
                .detail("Most of those rows have no date before \"as_of\", so they may hold the outcome.")
                .hint("Select the columns that are known in advance in the source."),
        }
        .notice();
    }
}

/// Names the indexes that the paths lack. Views are skipped, since the indexes behind them are not
/// known.
pub fn announce_missing_indexes(derivation: &Derivation, related: &[Relation], indexes: &[Index]) {
    let can_have_one = |step: &Step| {
        related.iter().any(|it| {
            it.full_name() == step.table && b"rmp".contains(&(it.catalog_entry().relkind as u8))
        })
    };
    let has_one = |step: &Step| {
        indexes.iter().any(|it| it.table == step.table && step.columns.contains(&it.columns[0]))
    };
    let (mut tables, mut statements) = (Vec::new(), Vec::new());
    for step in derivation
        .paths
        .iter()
        .flat_map(|it| &it.steps)
        .filter(|it| can_have_one(it) && !has_one(it))
    {
        let columns = Vec::from_iter(step.columns.iter().map(|it| quote_identifier(it))).join(", ");
        let statement = format!("CREATE INDEX ON {} ({columns});", qualified_name(&step.table));
        if !statements.contains(&statement) {
            statements.push(statement);
            tables.push(format!("{}.{}", step.table.name, step.columns.join(",")));
        }
    }
    if !tables.is_empty() {
        Report::new(ERRCODE_SUCCESSFUL_COMPLETION, format!("there is no index on {}", listed(&tables)))
            .detail("Predicting one row will scan the whole table, and so will each row of vkf_features_query().")
            .hint(statements.join(" "))
            .notice();
    }
}
