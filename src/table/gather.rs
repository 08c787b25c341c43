//! Puts the rows of a table into another order, column by column.

use super::{Cells, Column, Dictionary, KeyList, Kind, Origin, Table, Terms, renumber};
use crate::runtime::{Control, Result, parallel, sorting};

/// The most columns that are gathered in parallel. Each needs room for a copy.
const COLUMNS_AT_ONCE: usize = 4;
const ROWS_PER_TASK: usize = 1 << 15;

impl Table {
    /// The most bytes that are copied of any one column, beside its keys or codes, when rows are
    /// moved or dropped.
    pub fn copied_bytes(&self) -> usize {
        let copied = |Column { cells, .. }: &Column| match cells {
            Cells::Keys { .. } => 0,
            Cells::Labels { dictionary, .. } => dictionary.bytes() + 8 * dictionary.len(),
            _ => cells.bytes() + 16 * cells.dictionary().map_or(0, Dictionary::len),
        };
        self.all_columns().map(copied).max().unwrap_or(0)
    }

    /// Keeps only `rows`, in the order given, with codes that do not depend on the old ones. The
    /// caller has reserved a key for each row, and [`Self::copied_bytes`].
    pub fn gather(&mut self, rows: &[u32], control: &Control) -> Result<()> {
        // A long column is work enough for all threads, so long columns are gathered one at a time.
        let room =
            || control.reserve((COLUMNS_AT_ONCE - 1) * (8 * rows.len() + self.copied_bytes())).ok();
        let room = (rows.len() < 8 * ROWS_PER_TASK).then(room).flatten();
        let mut columns: Vec<&mut Column> = self.all_columns_mut().collect();
        let per_task = columns.len().div_ceil(if room.is_some() { COLUMNS_AT_ONCE } else { 1 });
        parallel::map(columns.chunks_mut(per_task.max(1)), |some| {
            let mut spare = Vec::new();
            some.iter_mut().try_for_each(|column| gather(column, rows, &mut spare, control))
        })?;
        self.rows = rows.len();
        Ok(())
    }
}

/// Reorders one column. Its keys are gathered into `spare` and swapped with it, since fresh memory
/// costs more than the gathering.
fn gather(
    column: &mut Column,
    rows: &[u32],
    spare: &mut Vec<i64>,
    control: &Control,
) -> Result<()> {
    control.check()?;
    if let Cells::Keys { keys, nulls } = &mut column.cells {
        *nulls = nulls.among(rows.iter().map(|&row| row as usize));
        return match keys {
            KeyList::Wide(keys) => gather_list(keys, rows, spare, control),
            KeyList::Coded(codes, _) => gather_list(codes, rows, &mut Vec::new(), control),
        };
    }
    *spare = Vec::new();
    if let Cells::Labels { dictionary, codes } = &mut column.cells {
        return gather_list(codes, rows, &mut Vec::new(), control)
            .map(|()| renumber(dictionary, codes));
    }
    column.cells = copied(column, rows, control)?;
    Ok(())
}

fn gather_list<T: Copy + Default + Send + Sync>(
    list: &mut Vec<T>,
    rows: &[u32],
    spare: &mut Vec<T>,
    control: &Control,
) -> Result<()> {
    if spare.len() < rows.len() {
        *spare = vec![T::default(); rows.len()];
    }
    spare.truncate(rows.len());
    spare.shrink_to_fit();
    let old = &list[..];
    parallel::map(
        spare.chunks_mut(ROWS_PER_TASK).zip(rows.chunks(ROWS_PER_TASK)),
        |(new, rows)| {
            new.iter_mut().zip(rows).for_each(|(new, &row)| *new = old[row as usize]);
            control.check()
        },
    )?;
    std::mem::swap(list, spare);
    Ok(())
}

fn copied(column: &Column, rows: &[u32], control: &Control) -> Result<Cells> {
    let (mut cells, rows) = (column.cells.without_rows(), rows.iter().map(|&row| row as usize));
    if let (Cells::Sets { dictionary, .. }, Some(old)) = (&mut cells, column.cells.dictionary()) {
        let mut codes: Vec<u32> = (0..old.len() as u32).collect();
        // A bit string's positions and a file's attributes have an order of their own.
        if column.spec.kind != Kind::Bits && column.spec.origin != Origin::File {
            let terms = Terms::new(column);
            sorting::sort_by_key(&mut codes, |&code| terms.of_code(code), control)?;
        }
        *dictionary = codes.into_iter().map(|code| old.get(code)).collect();
    }
    cells.extend(&column.cells, rows.take_while(|_| control.check().is_ok()));
    control.check().map(|()| cells)
}
