//! A time with which the rows change, so that later rows are harder than held-out ones.

use super::names;
use super::pairs::sorted;
use super::variance::{Association, EVIDENCE};
use crate::table::{Cells, Column, Table};

const SAMPLED_ROWS: usize = 1 << 14;
/// With fewer rows, no gap between two scores could be told from noise.
pub(super) const LEAST_ROWS: usize = 100;
const STRETCHES: usize = 25;

pub fn has_time_column(table: &Table) -> bool {
    table.rows >= LEAST_ROWS && table.columns.iter().any(is_event)
}

/// The date or timestamp that is most important to the model, if it has at least an average share
/// or the target moves with it. `importance` lists columns with their shares, largest first.
pub fn time_column<'t>(table: &'t Table, importance: &[(usize, f64)]) -> Option<&'t Column> {
    let target = table.target.as_ref()?;
    let mut times = importance.iter().map(|&(index, share)| (&table.columns[index], share));
    let (column, share) = times.find(|(column, _)| is_event(column))?;
    let effect = || {
        Association::of_order(
            target,
            &sorted(column, table.original_rows().take(SAMPLED_ROWS)),
            STRETCHES,
        )
    };
    (share * table.columns.len() as f64 >= 1.0 || effect().evidence >= EVIDENCE - 1.0)
        .then_some(column)
}

/// Whether a column is the time of an event. A date of birth is not: new rows are not about people
/// who were born later.
pub fn is_event(column: &Column) -> bool {
    is_time(column) && !names::is_birth(&column.spec.name)
}

/// Dates and timestamps, and the numbers that stand in for them.
pub fn is_time(Column { spec, cells }: &Column) -> bool {
    let (Cells::Keys { .. }, Some(ordered)) = (cells, spec.kind.ordered()) else { return false };
    let passes = |cycle| {
        (0..cells.rows().min(SAMPLED_ROWS))
            .filter_map(|row| cells.key(row))
            .any(|key| ordered.number(key) > cycle)
    };
    ordered.has_calendar()
        || ordered.is_number() && names::longest_cycle(&spec.name).is_some_and(passes)
}
