//! Puts rows into an order that only their values decide, and drops copies.
//!
//! The order is as good as random, so the first rows of an arranged table are a uniform sample.

use super::digest::{Terms, digests};
use super::repeats::{Entry, Repeats, runs};
use crate::runtime::{Control, Result, parallel, random, sorting};
use crate::table::{Cells, Column, Kind, Origin, Table};

const BYTES_PER_ROW: usize = 60;
const MOST_BUCKET_BITS: u32 = 16;
/// Each needs room for a copy.
const COLUMNS_AT_ONCE: usize = 4;

/// Also counts the distinct rows. Nothing has changed if it fails for lack of memory.
pub fn arrange(table: &mut Table, control: &Control) -> Result<(Repeats, usize)> {
    // A vector is copied a position at a time.
    let copied = |Column { cells, .. }: &Column| cells.positions().first().unwrap_or(cells).bytes();
    let widest = table.all_columns().map(copied).max().unwrap_or(0);
    let mut memory = control.reserve(BYTES_PER_ROW * table.rows + widest)?;
    let entries = sorted_entries(table, control)?;
    let mut order = shuffled(&entries, 1, control)?;
    let repeats = Repeats::of(table, &entries, &order, control)?;
    if let Repeats::Copies(times) = repeats {
        order = shuffled(&entries, times, control)?;
    }
    let has_room = memory.grow((COLUMNS_AT_ONCE - 1) * widest).is_ok();
    let mut columns: Vec<&mut Column> = table.all_columns_mut().collect();
    let per_task = columns.len().div_ceil(if has_room { COLUMNS_AT_ONCE } else { 1 }).max(1);
    parallel::map(columns.chunks_mut(per_task), |some| {
        let mut spare = Vec::new();
        some.iter_mut().try_for_each(|column| gather(column, &order, &mut spare, control))
    })?;
    table.rows = order.len();
    Ok((repeats, runs(&entries).count()))
}

fn sorted_entries(table: &Table, control: &Control) -> Result<Vec<Entry>> {
    let roles = table.target.iter().chain(&table.group).chain(&table.time);
    let mut digests = digests(table.columns.iter().chain(roles), 0..table.rows, control)?;
    // The unit of the weights must not matter.
    let weights = || table.weights.iter().flat_map(Column::numbers);
    let heaviest = weights().fold(0.0, f64::max);
    for (digest, weight) in digests.iter_mut().zip(weights()) {
        let share = ((weight / heaviest) as f32).to_bits();
        *digest = digest.wrapping_add(random::hash(u64::MAX, share.into()));
    }
    sorted(digests.iter().copied().zip(0..), control)
}

/// Digests are spread evenly, so their first bits all but give their places.
fn sorted(entries: impl Iterator<Item = Entry> + Clone, control: &Control) -> Result<Vec<Entry>> {
    let bits = (entries.size_hint().0 / 2).max(2).ilog2().min(MOST_BUCKET_BITS);
    let bucket = |entry: Entry| (entry.0 >> (64 - bits)) as usize;
    let (mut places, mut rows) = (vec![0u32; 1 << bits], 0);
    entries.clone().for_each(|entry| places[bucket(entry)] += 1);
    for place in &mut places {
        (*place, rows) = (rows, rows + *place);
    }
    let mut sorted = vec![(0, 0); rows as usize];
    for entry in entries {
        control.check()?;
        let place = &mut places[bucket(entry)];
        sorted[*place as usize] = entry;
        *place += 1;
    }
    let mut start = 0;
    for end in places.into_iter().map(|end| end as usize) {
        sorting::sort_by_key(&mut sorted[start..end], |entry| entry.0, control)?;
        start = end;
    }
    Ok(sorted)
}

/// One in `times` of equal rows. They are scattered, since folds that split each run of them evenly
/// would mirror each other's noise.
fn shuffled(entries: &[Entry], times: usize, control: &Control) -> Result<Vec<u32>> {
    let rows = |entries: &[Entry]| entries.iter().map(|&(_, row)| row).collect();
    if runs(entries).all(|run| run.len() == 1) {
        return Ok(rows(entries));
    }
    let mut kept = Vec::with_capacity(entries.len());
    for run in runs(entries) {
        let others = run[1..run.len().div_ceil(times)].iter().zip(1..);
        kept.push(run[0]);
        kept.extend(others.map(|(&(digest, row), number)| (random::hash(digest, number), row)));
    }
    Ok(rows(&sorted(kept.iter().copied(), control)?))
}

/// Leaves the cells of `rows`, with codes that do not depend on the old ones. Keys pass through
/// `spare`, since fresh memory costs more than a copy.
pub fn gather(
    column: &mut Column,
    rows: &[u32],
    spare: &mut Vec<i64>,
    control: &Control,
) -> Result<()> {
    control.check()?;
    match &mut column.cells {
        cells @ Cells::Keys { .. } => gather_keys(cells, rows, spare),
        Cells::Vectors { positions, nulls } => {
            for cells in positions {
                control.check()?;
                gather_keys(cells, rows, spare);
            }
            gather_nulls(nulls, rows);
        }
        _ => column.cells = recoded(column, rows, control)?,
    }
    Ok(())
}

fn gather_keys(cells: &mut Cells, rows: &[u32], spare: &mut Vec<i64>) {
    let Cells::Keys { keys, nulls } = cells else { return };
    spare.clear();
    spare.extend(rows.iter().map(|&row| keys[row as usize]));
    keys.clone_from(spare);
    keys.shrink_to_fit();
    gather_nulls(nulls, rows);
}

fn gather_nulls(nulls: &mut Vec<bool>, rows: &[u32]) {
    match nulls.contains(&true) {
        true => *nulls = rows.iter().map(|&row| nulls[row as usize]).collect(),
        false => nulls.resize(rows.len(), false),
    }
}

fn recoded(column: &Column, rows: &[u32], control: &Control) -> Result<Cells> {
    let (mut cells, rows) = (Cells::for_column(&column.spec), rows.iter().map(|&row| row as usize));
    match (&mut cells, &column.cells) {
        (Cells::Sets { dictionary, .. }, Cells::Sets { dictionary: old, .. }) => {
            let mut codes: Vec<u32> = (0..old.len() as u32).collect();
            // A bit string's positions and a file's attributes have an order of their own.
            if column.spec.kind != Kind::Bits && column.spec.origin != Origin::File {
                let terms = Terms::new(column, 0);
                sorting::sort_by_key(&mut codes, |&code| terms.of_code(code), control)?;
            }
            *dictionary = codes.into_iter().map(|code| old.get(code)).collect();
            cells.extend(&column.cells, rows.take_while(|_| control.check().is_ok()));
        }
        _ => cells.extend(&column.cells, rows),
    }
    control.check().map(|()| cells)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buckets_sort_as_comparisons_do() {
        for (rows, kinds) in [(0, 1), (1, 1), (5, 9), (64, 3), (5000, 700), (300_000, u64::MAX)] {
            let digest = |row: u32| random::hash(1, random::hash(0, row.into()) % kinds);
            let mut expected: Vec<Entry> = (0..rows).map(|row| (digest(row), row)).collect();
            let mut found = sorted(expected.iter().copied(), &Control::unlimited()).unwrap();
            assert!(found.is_sorted_by_key(|entry| entry.0));
            found.sort_unstable();
            expected.sort_unstable();
            assert!(found == expected);
        }
    }
}
