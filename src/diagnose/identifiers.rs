//! Columns that name rows or entities, and measure nothing.

use hashbrown::HashSet;

use super::names;
use super::pairs::sorted;
use super::variance::{Association, distinct_rows};
use crate::runtime::checkpoint;
use crate::table::{Cells, Column, Ordered, Origin, Reading, Table};

/// Fewer values than this can all differ by chance.
const ENOUGH_VALUES: usize = 10;
/// Fewer measurements than this can fill half of their range by chance.
const TELLING_VALUES: usize = 50;
/// A column that is only named like an entity, as `student` is, needs this many values to be a key.
const LEAST_ENTITIES: usize = 20;
const SAMPLED_ROWS: usize = 2048;
const STRETCHES: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Identity {
    /// The column names single rows.
    Identifier,
    /// Whole numbers that stand for entities with several rows each. Their order means nothing.
    RepeatedKey,
    /// The column numbers the rows, and yet the target moves with it, as it does with a dose.
    Steps,
}

/// What a column of `table` is, unless it is an ordinary feature. `source_rows` is the number of
/// the source's rows that each row of the table stands for.
pub fn identity(
    table: &Table,
    column: &Column,
    is_foreign_key: bool,
    source_rows: f64,
) -> Option<Identity> {
    let (Column { spec, cells }, name) = (column, &*column.spec.name);
    let is_unique =
        |values: usize| values >= ENOUGH_VALUES && 10 * values >= 9 * table.original_count();
    let ordered = match (cells, spec.kind.ordered()) {
        _ if spec.origin != Origin::Column => return None,
        (Cells::Labels { dictionary, .. }, None | Some(Ordered::Integer)) => {
            return is_unique(dictionary.len()).then_some(Identity::Identifier);
        }
        (Cells::Keys { .. }, Some(ordered)) if ordered.is_number() => ordered,
        _ => return None,
    };
    let is_key = is_foreign_key && !names::is_period(name) || names::is_key(name);
    let is_named = is_key || names::is_person(name);
    if !(is_named || ordered == Ordered::Integer || spec.reading == Reading::Parsed) {
        return None;
    }
    let numbers =
        table.original_rows().filter_map(|row| cells.key(row)).map(|key| ordered.whole(key));
    if is_named {
        let mut values = numbers.collect::<Option<Vec<i64>>>()?;
        values.sort_unstable_by_key(|&it| {
            checkpoint();
            it
        });
        values.dedup();
        let least = if is_key { 3 } else { LEAST_ENTITIES };
        return match is_unique(values.len()) {
            true => Some(Identity::Identifier),
            false => (values.len() >= least).then_some(Identity::RepeatedKey),
        };
    } else if cells.has_nulls() || !is_counter(numbers, source_rows) {
        return None;
    }
    let moves_target = |target: &Column| {
        let rows = sorted(column, distinct_rows(column, target, SAMPLED_ROWS).into_iter());
        // Few rows could not give the usual evidence, and leaving out a real cause costs more.
        Association::of_order(target, &rows, STRETCHES.min(2 + rows.len() / 20)).evidence
            >= (rows.len() as f64).sqrt().min(7.0) / 2.0
    };
    let is_dose = !names::is_counter(name) && table.target.as_ref().is_some_and(moves_target);
    Some(if is_dose { Identity::Steps } else { Identity::Identifier })
}

/// Whether no value repeats, and the values fill at least half of their range. A filter may have
/// left gaps.
fn is_counter(numbers: impl Iterator<Item = Option<i64>>, source_rows: f64) -> bool {
    // A measurement repeats within its first rows, which spares a pass over all.
    let (mut seen, mut values) = (HashSet::new(), Vec::new());
    for number in numbers {
        match number {
            Some(number) if values.len() >= SAMPLED_ROWS || seen.insert(number) => {
                values.push(number)
            }
            _ => return false,
        }
    }
    let (Some(least), Some(most)) = (values.iter().min(), values.iter().max()) else {
        return false;
    };
    let room = if values.len() >= TELLING_VALUES { 2.0 } else { 1.0 };
    if values.len() < ENOUGH_VALUES
        || most.abs_diff(*least) as f64 >= room * source_rows * values.len() as f64
    {
        return false;
    }
    values.sort_unstable_by_key(|&it| {
        checkpoint();
        it
    });
    values.is_sorted_by(|a, b| a < b)
}
