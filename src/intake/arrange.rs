//! Puts rows into an order that only their values decide, and drops copies.
//!
//! The order is as good as random, so the first rows of an arranged table are a uniform sample.

use super::entries::{Entry, runs, sort};
use super::repeats::{Repeats, SAMPLED_ROWS};
use crate::runtime::{Control, Result, parallel, random, sorting};
use crate::table::digest::{Terms, terms};
use crate::table::{Cells, Column, KeyList, Kind, Origin, Table, key_float, renumber};

/// An entry, or else a place in the order and a key on its way there.
pub const BYTES_PER_ROW: usize = size_of::<Entry>();
/// Each needs room for a copy.
const COLUMNS_AT_ONCE: usize = 4;
const ROWS_PER_TASK: usize = 1 << 15;

/// What is copied of a column, beside its keys or codes, when its rows are moved or dropped.
pub fn copied_bytes(table: &Table) -> usize {
    let copied = |Column { cells, .. }: &Column| match cells {
        Cells::Labels { dictionary, .. } => dictionary.bytes() + 8 * dictionary.len(),
        Cells::Sets { dictionary, .. } => cells.bytes() + 16 * dictionary.len(),
        Cells::Keys { .. } | Cells::Vectors { .. } => 0,
    };
    table.all_columns().map(copied).max().unwrap_or(0)
}

/// Also counts the distinct rows. Nothing has changed if it fails for lack of memory.
pub fn arrange(table: &mut Table, control: &Control) -> Result<(Repeats, usize)> {
    let copied = copied_bytes(table);
    let mut memory = control.reserve(BYTES_PER_ROW * table.rows + copied)?;
    let mut entries = sorted_entries(table, control)?;
    let (mut repeats, distinct) = (Repeats::Natural, runs(&entries).count());
    if distinct < entries.len() {
        repeats = Repeats::of(table, &entries, &first_rows(&entries, control)?, control)?;
        scatter(&mut entries, if let Repeats::Copies(times) = repeats { times } else { 1 });
        sort(&mut entries, control)?;
    }
    // This reuses the memory of the entries.
    let mut order: Vec<u32> = entries.into_iter().map(|entry| entry.row).collect();
    order.shrink_to_fit();
    // The rows of a long column are work enough for all threads.
    let is_side_by_side = table.rows < 8 * ROWS_PER_TASK
        && memory.grow((COLUMNS_AT_ONCE - 1) * (8 * table.rows + copied)).is_ok();
    let mut columns: Vec<&mut Column> = table.all_columns_mut().collect();
    let per_task = columns.len().div_ceil(if is_side_by_side { COLUMNS_AT_ONCE } else { 1 });
    parallel::map(columns.chunks_mut(per_task.max(1)), |some| {
        let mut spare = Vec::new();
        some.iter_mut().try_for_each(|column| gather(column, &order, &mut spare, control))
    })?;
    table.rows = order.len();
    Ok((repeats, distinct))
}

fn sorted_entries(table: &Table, control: &Control) -> Result<Vec<Entry>> {
    const ROWS_PER_TASK: usize = 2048;
    let roles = table.target.iter().chain(&table.group).chain(&table.time);
    let terms = terms(table.columns.iter().chain(roles));
    // The unit of the weights must not matter.
    let heaviest = table.weights.iter().flat_map(Column::numbers).fold(0.0, f64::max);
    let weight_term = |row: usize| {
        let key = table.weights.as_ref()?.cells.key(row)?;
        Some(random::hash(u64::MAX, ((key_float(key) / heaviest) as f32).to_bits().into()))
    };
    let mut entries = vec![Entry::default(); table.rows];
    let tasks = entries.chunks_mut(ROWS_PER_TASK).zip((0..).step_by(ROWS_PER_TASK));
    parallel::map(tasks, |(entries, first)| {
        let rows = first..first + entries.len();
        let mut digests = Vec::from_iter(rows.clone().map(|row| weight_term(row).unwrap_or(0)));
        terms.iter().try_for_each(|it| control.check().map(|()| it.add_to(&mut digests, first)))?;
        for ((entry, digest), row) in entries.iter_mut().zip(digests).zip(rows) {
            *entry = Entry { digest, row: row as u32 };
        }
        Ok(())
    })?;
    sort(&mut entries, control).map(|()| entries)
}

/// Where the equal row with this number goes. Equal rows are scattered, since folds that split
/// each run of them evenly would mirror each other's noise.
fn scattered(Entry { digest, row }: Entry, number: usize) -> Entry {
    Entry { digest: if number == 0 { digest } else { random::hash(digest, number as u64) }, row }
}

/// Keeps one in `times` of equal rows, and gives each a digest of its own.
fn scatter(sorted: &mut Vec<Entry>, times: usize) {
    let (mut start, mut kept) = (0, 0);
    while start < sorted.len() {
        let size = runs(&sorted[start..]).next().map_or(1, <[Entry]>::len);
        for number in 0..size.div_ceil(times) {
            sorted[kept] = scattered(sorted[start + number], number);
            kept += 1;
        }
        start += size;
    }
    sorted.truncate(kept);
}

/// The rows that will come first if all are kept.
fn first_rows(sorted: &[Entry], control: &Control) -> Result<Vec<u32>> {
    let limit = (u64::MAX / sorted.len() as u64).saturating_mul(2 * SAMPLED_ROWS as u64);
    let all = runs(sorted).flat_map(|run| run.iter().zip(0..).map(|it| scattered(*it.0, it.1)));
    let mut first = Vec::from_iter(all.filter(|entry| entry.digest <= limit));
    sort(&mut first, control)?;
    Ok(first.iter().take(SAMPLED_ROWS).map(|entry| entry.row).collect())
}

/// Leaves the cells of `rows`, with codes that do not depend on the old ones. Keys change places
/// with `spare`, since fresh memory costs more than the gathering.
pub fn gather(
    column: &mut Column,
    rows: &[u32],
    spare: &mut Vec<i64>,
    control: &Control,
) -> Result<()> {
    control.check()?;
    match &mut column.cells {
        cells @ Cells::Keys { .. } => gather_keys(cells, rows, spare, control)?,
        Cells::Vectors { positions, nulls } => {
            positions.iter_mut().try_for_each(|cells| gather_keys(cells, rows, spare, control))?;
            gather_list(nulls, rows, &mut Vec::new(), control)?;
        }
        Cells::Labels { dictionary, codes } => {
            *spare = Vec::new();
            gather_list(codes, rows, &mut Vec::new(), control)?;
            renumber(dictionary, codes);
        }
        Cells::Sets { .. } => {
            *spare = Vec::new();
            column.cells = recoded_sets(column, rows, control)?;
        }
    }
    Ok(())
}

fn gather_keys(
    cells: &mut Cells,
    rows: &[u32],
    spare: &mut Vec<i64>,
    control: &Control,
) -> Result<()> {
    let Cells::Keys { keys, nulls } = cells else { return Ok(()) };
    *nulls = nulls.among(rows.iter().map(|&row| row as usize));
    match keys {
        KeyList::Wide(keys) => gather_list(keys, rows, spare, control),
        KeyList::Coded(codes, _) => gather_list(codes, rows, &mut Vec::new(), control),
    }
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

fn recoded_sets(column: &Column, rows: &[u32], control: &Control) -> Result<Cells> {
    let (mut cells, rows) = (Cells::sets(), rows.iter().map(|&row| row as usize));
    if let (Cells::Sets { dictionary, .. }, Some(old)) = (&mut cells, column.cells.dictionary()) {
        let mut codes: Vec<u32> = (0..old.len() as u32).collect();
        // A bit string's positions and a file's attributes have an order of their own.
        if column.spec.kind != Kind::Bits && column.spec.origin != Origin::File {
            let terms = Terms::new(column, 0);
            sorting::sort_by_key(&mut codes, |&code| terms.of_code(code), control)?;
        }
        *dictionary = codes.into_iter().map(|code| old.get(code)).collect();
    }
    cells.extend(&column.cells, rows.take_while(|_| control.check().is_ok()));
    control.check().map(|()| cells)
}
