//! What a missing value is scored as, where training met none or nearly none.
//!
//! No rule's weight allows for such a row. A row that fails both `x < 50` and `x >= 50` would get a
//! sum that no real row has, and often a probability near 0 or 1.

use std::borrow::Cow;
use std::cmp::Reverse;

use super::{Axis, Feature, Variable, Variables};
use crate::runtime::{self, Control};
use crate::table::{Cells, Oddities};

const SAMPLED_ROWS: usize = 255;
/// The most NULLs that are too few to learn from. The limit is lower in a small table.
const MOST_RARE_NULLS: usize = 4;
const ROWS_PER_RARE_NULL: usize = 200;

impl Variables<'_> {
    /// Puts a typical value in the place of NULLs that are too few to learn from. A set stays as it
    /// is, since it may well have no items.
    pub fn fill_rare_nulls(mut self, control: &Control) -> runtime::Result<Self> {
        let most = MOST_RARE_NULLS.min(self.rows / ROWS_PER_RARE_NULL);
        for variable in &mut self.list {
            control.check()?;
            let cells = &*variable.cells;
            let may_fill = variable.has_typical_value()
                && variable.spec.null_is_value
                && variable.listed.is_none();
            if !(may_fill && cells.has_nulls() && cells.null_count() <= most) {
                continue;
            }
            let Some(typical) = typical_row(cells) else { continue };
            let nulls = Vec::from_iter((0..self.rows).filter(|&row| cells.is_null(row)));
            if let Cow::Borrowed(cells) = variable.cells {
                self.memory.grow(cells.bytes())?;
            }
            nulls.into_iter().for_each(|row| variable.cells.to_mut().copy_row(typical, row));
            variable.filled_from = Some(typical);
        }
        Ok(self)
    }
}

impl Variable<'_> {
    fn has_typical_value(&self) -> bool {
        self.spec.oddities != Oddities::AsInSql
    }

    /// The level of the median or of the commonest label, or the levels of the items that most rows
    /// have.
    pub(super) fn typical_levels(&self, feature: &Feature) -> Vec<u32> {
        let cells = &*self.cells;
        let row = || self.filled_from.or_else(|| typical_row(cells));
        match (cells, &feature.axis) {
            _ if !self.has_typical_value() => Vec::new(),
            (Cells::Keys { keys, .. }, Axis::Interval(cuts)) => {
                Vec::from_iter(row().map(|row| cuts.partition_point(|&it| it <= keys[row]) as u32))
            }
            (Cells::Labels { codes, .. }, _) => {
                Vec::from_iter(row().map(|row| feature.code_levels(cells)[codes[row] as usize]))
            }
            // A JSON path without an array is not missing: it has no elements.
            (Cells::Sets { .. }, _) if self.part.is_none() => {
                let of_code = feature.code_levels(cells);
                let levels = usual_items(cells).into_iter().map(|code| of_code[code as usize]);
                let mut levels = Vec::from_iter(levels.filter(|&it| it < feature.other_level()));
                levels.sort_unstable();
                levels
            }
            _ => Vec::new(),
        }
    }
}

/// Evenly spaced rows that are not NULL. The stride is odd, so that it does not fall into step with
/// alternating rows.
fn sampled_rows(cells: &Cells) -> impl Iterator<Item = usize> + Clone {
    (0..cells.rows()).step_by((cells.rows() / SAMPLED_ROWS) | 1).filter(|&row| !cells.is_null(row))
}

/// A row that has the median key, or the commonest label, of a sample.
fn typical_row(cells: &Cells) -> Option<usize> {
    let mut rows = Vec::from_iter(sampled_rows(cells));
    match cells {
        Cells::Keys { keys, .. } if !rows.is_empty() => {
            let middle = rows.len() / 2;
            Some(*rows.select_nth_unstable_by_key(middle, |&row| keys[row]).1)
        }
        Cells::Labels { codes, .. } => {
            rows.sort_unstable_by_key(|&row| codes[row]);
            let by_label = rows.chunk_by(|&a, &b| codes[a] == codes[b]);
            by_label.min_by_key(|rows| Reverse(rows.len())).map(|rows| rows[0])
        }
        _ => None,
    }
}

/// The codes that more than half of a sample of sets have.
fn usual_items(cells: &Cells) -> Vec<u32> {
    let rows = sampled_rows(cells);
    let mut counts = vec![0; cells.dictionary().map_or(0, |it| it.len())];
    rows.clone().flat_map(|row| cells.items(row)).for_each(|&code| counts[code as usize] += 1);
    let half = rows.count() / 2;
    (0..counts.len() as u32).filter(|&code| counts[code as usize] > half).collect()
}
