//! A column that may have been filled in after the outcome was known.

use super::pairs::{Contrast, LEAST_PAIRS, Pair, sorted};
use super::variance::EVIDENCE;
use crate::runtime::random;
use crate::table::{Cells, Column, Table};

const SAMPLED_ROWS: usize = 2048;
/// Rows that are alike in a leaking column differ at most this much in the target, relative to
/// random rows.
pub(super) const LEAK: f64 = 0.06;

/// An important column that alone nearly determines the target.
pub fn leaking_column<'t>(table: &'t Table, importance: &[(usize, f64)]) -> Option<&'t Column> {
    const LEAST_SHARE: f64 = 0.2;
    let target = table.target.as_ref()?;
    let rows = balanced_sample(target);
    let at_random: Vec<Pair> = rows.array_windows().copied().collect();
    let leaks = |column: &&Column| {
        let by_value = sorted(column, rows.iter().copied());
        let neighbours: Vec<Pair> = by_value.array_windows().copied().collect();
        let Contrast { ratio, evidence } = Contrast::of(target, &neighbours, &at_random);
        // For a quantity the ratio is one of distances, so it is squared to compare variances.
        let ratio = if table.has_quantity() { 4.0 * ratio * ratio } else { ratio };
        ratio <= LEAK && evidence >= EVIDENCE
    };
    let important = importance.iter().take_while(|&&(_, share)| share >= LEAST_SHARE);
    important.map(|&(index, _)| &table.columns[index]).find(leaks)
}

/// Rows in random order, with as many of a rare class as of a common one, as far as it has them.
fn balanced_sample(target: &Column) -> Vec<usize> {
    let mut rows: Vec<usize> = match &target.cells {
        Cells::Labels { dictionary, codes } => {
            let mut left =
                vec![(SAMPLED_ROWS / 2 / dictionary.len()).max(LEAST_PAIRS); dictionary.len()];
            let is_taken = |&row: &usize| {
                let left = &mut left[codes[row] as usize];
                std::mem::replace(left, left.saturating_sub(1)) > 0
            };
            (0..codes.len()).filter(is_taken).collect()
        }
        cells => (0..cells.rows().min(SAMPLED_ROWS)).collect(),
    };
    rows.sort_by_cached_key(|&row| random::hash(0, row as u64));
    rows
}
