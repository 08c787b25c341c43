//! The exact queries on a context. `sql/install/80_queries.sql` declares them.

mod classes;
mod columns;
mod diagrams;
mod lattice;
mod names;
mod stream;
mod subject;

use super::errors::{Result, out_of_range};
use super::sql::Call;

/// An option that counts something.
fn count_option(call: &Call, name: &str) -> Result<Option<usize>> {
    let count = |value: i64| usize::try_from(value).map_err(|_| out_of_range(name, "zero or more"));
    call.named(name)?.map(count).transpose()
}

fn min_support(call: &Call) -> Result<usize> {
    Ok(count_option(call, "min_support")?.unwrap_or(0))
}

fn max_length(call: &Call) -> Result<usize> {
    Ok(count_option(call, "max_length")?.unwrap_or(usize::MAX))
}

/// An option that is off unless it is given.
fn flag(call: &Call, name: &str) -> Result<bool> {
    Ok(call.named(name)?.unwrap_or(false))
}
