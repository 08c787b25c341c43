//! From the options of a training to the paths that it reads.

use pgrx::pg_sys::Oid;

use super::catalog::{Index, describe};
use super::notices;
use crate::pg::errors::*;
use crate::pg::ffi::encoding::quote_identifier;
use crate::pg::ffi::{Relation, builtins, qualified_name, spi};
use crate::pg::visibility::for_reading;
use crate::related::{Derivation, Hints, Path};
use crate::table::CatalogName;

/// Finds and checks the paths. The derivation has no columns yet.
pub fn plan(source: &Relation, related: &[Relation], hints: &Hints) -> Result<Derivation> {
    let relations = Vec::from_iter([source].into_iter().chain(related));
    let (schema, indexes) = describe(&relations)?;
    let derivation = schema.derivation(hints)?;
    check_zones(&derivation)?;
    let mut checked = Vec::new();
    for (table, key) in derivation.paths.iter().flat_map(pointed_at) {
        let is_unique = |it: &Index| {
            it.is_unique && it.table == *table && it.columns.iter().all(|it| key.contains(it))
        };
        if !indexes.iter().any(is_unique) && !checked.contains(&(table, key)) {
            check_is_key(table, key)?;
            checked.push((table, key));
        }
    }
    notices::announce_paths(&derivation, source, &hints.target);
    notices::announce_missing_indexes(&derivation, related, &indexes);
    Ok(derivation)
}

/// The tables of a path that rows point at, each with the columns that they point at.
fn pointed_at(path: &Path) -> impl Iterator<Item = (&CatalogName, &[String])> {
    path.steps.iter().enumerate().filter_map(|(place, step)| match step.is_lookup {
        true => Some((&step.table, &step.columns[..])),
        false => (place > 0).then(|| (&path.steps[step.from].table, &step.from_columns[..])),
    })
}

/// Fails if the key's values repeat, since a join to it would count each event several times.
fn check_is_key(table: &CatalogName, key: &[String]) -> Result<()> {
    let columns = Vec::from_iter(key.iter().map(|it| quote_identifier(it))).join(", ");
    let text = &format!(
        "SELECT FROM {} WHERE ROW({columns}) IS NOT NULL GROUP BY {columns} HAVING pg_catalog.count(*) OPERATOR(pg_catalog.>) 1 LIMIT 1",
        qualified_name(table),
    );
    let (query, mut repeats) =
        (spi::Query { text, types: &[] as &[Oid], snapshot: for_reading }, false);
    spi::stream(query, &mut |_| !std::mem::replace(&mut repeats, true))?;
    if !repeats {
        return Ok(());
    }
    let message =
        format!("a link points at {} of \"{}\", whose values repeat", listed(key), table.name);
    Err(Report::new(ERRCODE_INVALID_PARAMETER_VALUE, message).hint(
        "In \"links\", write the column that points first, and then the key that it points at.",
    ))
}

/// Refuses a mix of times with and without a zone, unless the session is in UTC. Those without a
/// zone are read as UTC, which in another zone could show hours of the future.
fn check_zones(derivation: &Derivation) -> Result<()> {
    let Some(as_of) = derivation.as_of.as_ref().filter(|_| !builtins::is_zone_utc()) else {
        return Ok(());
    };
    for path in &derivation.paths {
        if let Some(time) = path.times.iter().find(|it| !it.clock.agrees_with(as_of.clock)) {
            let column = format!("{}.{}", path.steps[time.step].table.name, time.column);
            let message = format!(
                "only one of {} and {} has a time zone",
                quoted(&as_of.column),
                quoted(&column)
            );
            return Err(Report::new(ERRCODE_DATATYPE_MISMATCH, message)
                .detail("Which events came before a moment would depend on the zone in which the other is read.")
                .hint("Cast one of them in a view, for example with AT TIME ZONE. If the times without a zone are in UTC, train with TimeZone set to UTC."));
        }
    }
    Ok(())
}
