//! The exact queries on a context. `sql/install/80_queries.sql` declares them.

mod classes;
mod columns;
mod diagrams;
mod lattice;
mod names;
mod parts;
mod rules;
mod stream;
mod subject;

use super::errors::{Result, out_of_range};
use super::ffi::Arg;
use crate::pg::ffi::EncodedContext;

arguments! {
    /// The context, and the options that several queries have.
    pub struct Query {
        context: EncodedContext<'call>,
        class: String = Optional,
        min_support: i64 = Optional,
        max_length: i64 = Optional,
        max_counter_examples: i64 = Optional,
        extents: bool = Optional,
        max_results: i64 = Optional,
    }
}

impl Query<'_> {
    fn min_support(self) -> Result<usize> {
        Ok(count(self.min_support)?.unwrap_or(0))
    }

    fn max_length(self) -> Result<usize> {
        Ok(count(self.max_length)?.unwrap_or(usize::MAX))
    }
}

/// An option that counts something.
fn count(option: Arg<i64>) -> Result<Option<usize>> {
    let count = option.get()?.map(usize::try_from).transpose();
    count.map_err(|_| out_of_range(option.name, "zero or more"))
}

/// An option that is off unless it is given.
fn flag(option: Arg<bool>) -> Result<bool> {
    Ok(option.get()?.unwrap_or(false))
}
