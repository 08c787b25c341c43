//! Rows with their digests, sorted in place.

use super::{Covering, Digests, Table};
use crate::runtime::{Control, Result, parallel, random, sorting};

/// A row's digest, which includes its terms of the table's columns, and its index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C, packed(4))]
pub struct Entry {
    pub digest: u64,
    pub row: u32,
}

/// The rows of a table in the order of their digests, apart from known copies.
pub fn sorted(table: &Table, control: &Control) -> Result<Vec<Entry>> {
    const ROWS_PER_TASK: usize = 2048;
    let (all, mut entries) =
        (Digests::new(table, Covering::Roles, table.rows), vec![Entry::default(); table.rows]);
    let tasks = entries.chunks_mut(ROWS_PER_TASK).zip((0..).step_by(ROWS_PER_TASK));
    parallel::map(tasks, |(entries, first)| {
        let mut digests = vec![0; entries.len()];
        all.add_to(&mut digests, first, control)?;
        for ((entry, digest), row) in entries.iter_mut().zip(digests).zip(first as u32..) {
            *entry = Entry { digest, row };
        }
        Ok(())
    })?;
    entries.retain(|entry| !table.is_copy(entry.row as usize));
    sort(&mut entries, table, control).map(|()| entries)
}

/// A digest of its own for each of several equal rows, which are numbered from 0.
pub fn numbered(digest: u64, number: usize) -> u64 {
    if number == 0 { digest } else { random::hash(digest, number as u64) }
}

/// The runs of entries with equal digests.
pub fn runs(sorted: &[Entry]) -> impl Iterator<Item = &[Entry]> + Clone {
    sorted.chunk_by(|a, b| a.digest == b.digest)
}

/// Sorts by digest, and rows with one digest by increasing weight.
pub fn sort(entries: &mut [Entry], table: &Table, control: &Control) -> Result<()> {
    sort_below(entries, u64::BITS, control)?;
    let Some(weights) = &table.weights else { return Ok(()) };
    let mut runs = entries.chunk_by_mut(|a, b| a.digest == b.digest);
    runs.try_for_each(|run| {
        sorting::sort_by_key(run, |it| weights.cells.key(it.row as usize), control)
    })
}

/// A radix sort of digests that differ only in their lowest `bits`. Digests are spread evenly, so
/// their leading bits nearly give their places.
fn sort_below(entries: &mut [Entry], bits: u32, control: &Control) -> Result<()> {
    const FEW: usize = 32;
    const MANY: usize = 1 << 15;
    if entries.len() <= FEW {
        entries.sort_unstable_by_key(|entry| entry.digest);
        return Ok(());
    } else if entries.iter().all(|entry| entry.digest == entries[0].digest) {
        return Ok(());
    }
    let taken = (entries.len() / 4).ilog2().min(10).min(bits);
    let (is_large, bits) = (entries.len() > MANY, bits - taken);
    let bucket = |entry: Entry| (entry.digest >> bits) as usize & ((1 << taken) - 1);
    let mut sizes = vec![0; 1 << taken];
    entries.iter().for_each(|&entry| sizes[bucket(entry)] += 1);
    let span = |end: &mut usize, size: &usize| Some(std::mem::replace(end, *end + size)..*end);
    let mut open = Vec::from_iter(sizes.iter().scan(0, span));
    // Each swap brings one entry to its bucket. Unlike the swaps along a cycle, these do not depend
    // on each other, so the processor can overlap them.
    while open.iter().any(|places| !places.is_empty()) {
        for index in 0..open.len() {
            for place in open[index].clone() {
                control.check()?;
                let home = &mut open[bucket(entries[place])].start;
                entries.swap(place, *home);
                *home += 1;
            }
        }
    }
    let mut rest = entries;
    let mut buckets = sizes.into_iter().filter_map(|size| rest.split_off_mut(..size));
    match is_large {
        true => parallel::map(buckets, |it| sort_below(it, bits, control)).map(drop),
        false => buckets.try_for_each(|it| sort_below(it, bits, control)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buckets_sort_as_comparisons_do() {
        for (rows, kinds) in [(0, 1), (1, 1), (5, 9), (64, 3), (5000, 700), (300_000, u64::MAX)] {
            for shift in [0, 30, 62] {
                let digest = |row: u32| random::hash(1, random::hash(0, row.into()) % kinds);
                let entry = |row| Entry { digest: digest(row) >> shift, row };
                let mut expected = Vec::from_iter((0..rows).map(entry));
                let mut found = expected.clone();
                sort(&mut found, &Table::default(), &Control::unlimited()).unwrap();
                assert!(found.is_sorted_by_key(|entry| entry.digest));
                found.sort_unstable();
                expected.sort_unstable();
                assert!(found == expected);
            }
        }
    }
}
