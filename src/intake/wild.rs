//! Finds the few values of a quantity that lie far from all others, for no reason in the columns.
//!
//! A slip such as 999999999 would otherwise decide the mean, and leave no precision for other rows.

use crate::table::{Cells, Table, key_float};

/// A value is far if it is this many times as far from the median as all that are not.
const GAP: f64 = 10.0;
/// At most so many are, and at most one in so many.
const MOST: [usize; 2] = [20, 20];
/// Far rows form a segment if two columns leave at most this many rows for each of them,
const SEGMENT_ROWS: usize = 4;
/// and if chance would do that no more often than this.
const SEGMENT_CHANCE: f64 = 1e-3;

/// The least and the greatest of the target's `keys` that is not wild.
pub fn tame_range(keys: &[i64], table: &Table) -> [i64; 2] {
    if keys.is_empty() {
        return [0; 2];
    }
    let median = key_float(*keys.to_vec().select_nth_unstable(keys.len() / 2).1);
    let distance = |row: usize| (key_float(keys[row]) - median).abs();
    // The farthest rows, in falling order of their distance.
    let (mut far, count) = (Vec::new(), MOST[0].min(keys.len() / MOST[1]) + 1);
    for row in 0..keys.len() {
        if far.len() < count || distance(row) > distance(far[count - 1]) {
            far.insert(far.partition_point(|&it| distance(it) >= distance(row)), row);
            far.truncate(count);
        }
    }
    let is_wild = |&wild: &usize| {
        let tame = distance(far[wild]);
        tame > 0.0 && distance(far[wild - 1]) > GAP * tame && !is_segment(&far[..wild], table)
    };
    let reach = (1..far.len()).rfind(is_wild).map_or(f64::INFINITY, |wild| distance(far[wild]));
    let tame = (0..keys.len()).filter(|&row| distance(row) <= reach).map(|row| keys[row]);
    tame.fold([i64::MAX, i64::MIN], |[low, high], key| [low.min(key), high.max(key)])
}

/// Whether a short rule describes these rows, as it may the few largest customers.
fn is_segment(rows: &[usize], table: &Table) -> bool {
    let count = |test: &dyn Fn(usize) -> bool| (0..table.rows).filter(|&row| test(row)).count();
    let tests = table.columns.iter().filter_map(|column| shared_test(&column.cells, rows));
    let mut tests: Vec<_> = tests.map(|test| (count(&test), test)).collect();
    tests.sort_by_key(|it| it.0);
    tests.truncate(2);
    // The rows at the ends of a range are in it by construction.
    let free_rows = rows.len() as f64 - 1.0;
    let ways = (rows.len() * table.columns.len()) as f64;
    let chance =
        |covered: usize| (ways * libm::pow(covered as f64 / table.rows as f64, free_rows)).min(1.0);
    tests.iter().map(|it| chance(it.0)).product::<f64>() <= SEGMENT_CHANCE
        && count(&|row| tests.iter().all(|it| it.1(row))) <= SEGMENT_ROWS * rows.len()
}

/// The narrowest range or the one label that all of `rows` have.
fn shared_test<'a>(cells: &'a Cells, rows: &[usize]) -> Option<Box<dyn Fn(usize) -> bool + 'a>> {
    match cells {
        Cells::Keys { keys, nulls } if rows.iter().all(|&row| !nulls.has(row)) => {
            let own = || rows.iter().map(|&row| keys[row]);
            let range = own().min()?..=own().max()?;
            Some(Box::new(move |row| !nulls.has(row) && range.contains(&keys[row])))
        }
        Cells::Labels { codes, .. } if rows.iter().all(|&row| codes[row] == codes[rows[0]]) => {
            let code = codes[rows[0]];
            Some(Box::new(move |row| codes[row] == code))
        }
        _ => None,
    }
}
