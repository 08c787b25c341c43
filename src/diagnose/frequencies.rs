//! Tables that list each kind of row once, with its count as the weight.

use hashbrown::HashSet;

use crate::runtime::{self, Control};
use crate::table::{Column, Covering, Table, Terms};

const MOST_KINDS: usize = 20_000;
/// The least number of rows that would equal each row by chance, had the rows been sampled and not
/// counted.
const LEAST_DENSITY: f64 = 0.2;
/// In a table of at most this many rows, a column that never repeats may still list kinds.
const FEW_KINDS: usize = 32;

/// Whether the weights are whole, and no row repeats although the columns allow few combinations.
pub fn is_frequency_table(table: &Table, control: &Control) -> runtime::Result<bool> {
    let counts = || table.weights.iter().flat_map(Column::numbers);
    if table.rows > MOST_KINDS
        || table.group.is_some()
        || table.time.is_some()
        || counts().any(|count| count.fract() != 0.0)
        || counts().all(|count| count == 1.0)
    {
        return Ok(false);
    }
    let are_distinct = |covering| {
        table
            .digests(covering, control)
            .map(|all| all.into_iter().collect::<HashSet<_>>().len() == table.rows)
    };
    let least = if table.rows <= FEW_KINDS { 1.0 / table.rows as f64 } else { 0.0 };
    let mut density = table.rows as f64;
    for column in table.columns.iter().chain(table.target.iter().filter(|_| table.has_quantity())) {
        control.check()?;
        density *= Terms::new(column).agreement(0..table.rows).0.max(least);
    }
    // A quantity with one row for each combination holds means, whose noise would be learned.
    let holds_means = table.has_quantity() && are_distinct(Covering::Features)?;
    Ok(density >= LEAST_DENSITY && !holds_means && are_distinct(Covering::Target)?)
}
