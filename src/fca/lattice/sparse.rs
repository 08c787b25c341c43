//! The part of a context below a concept, as lists: the work follows the crosses, as in LCM.

use super::dense::Dense;
use crate::runtime::{Buffer, Control, Result};

/// Lists of numbers, one after another.
#[derive(Default)]
struct Lists {
    items: Buffer<u32>,
    /// One more than there are lists.
    starts: Buffer<usize>,
}

impl Lists {
    #[inline(always)]
    fn get(&self, list: usize) -> &[u32] {
        &self.items[self.starts[list]..self.starts[list + 1]]
    }
}

#[derive(Default)]
pub struct Sparse {
    rows: Lists,
    columns: Lists,
    /// Row `r` weighs 2^`shifts[r]`. Rows of one weight are adjacent.
    shifts: Buffer<u8>,
}

/// What [`Sparse::push_row`] and [`fill_dense`] take for a column that is left out.
pub const DROPPED: u32 = u32::MAX;

impl Sparse {
    #[inline(always)]
    pub fn clear(&mut self, control: &Control) -> Result<()> {
        self.shifts.clear();
        self.rows.items.clear();
        self.rows.starts.assign(&[0], control)
    }

    /// Adds a row of at most `bound` columns.
    #[inline(always)]
    pub fn push_row(
        &mut self,
        columns: impl Iterator<Item = u32>,
        bound: usize,
        shift: u8,
        control: &Control,
    ) -> Result<()> {
        control.check()?;
        let mut end = self.rows.items.len();
        let items = self.rows.items.resize(end + bound, control)?;
        for column in columns {
            items[end] = column;
            end += usize::from(column != DROPPED);
        }
        self.rows.items.truncate(end);
        self.rows.starts.push(end, control)?;
        self.shifts.push(shift, control)
    }

    /// Lists the rows of each column, once all rows are in.
    #[inline(always)]
    pub fn index(&mut self, columns: usize, control: &Control) -> Result<()> {
        let starts = self.columns.starts.reset(columns + 1, control)?;
        self.rows.items.iter().for_each(|&column| starts[column as usize] += 1);
        (1..=columns).for_each(|column| starts[column] += starts[column - 1]);
        let items = self.columns.items.resize(self.rows.items.len(), control)?;
        for row in (0..self.shifts.len()).rev() {
            control.check()?;
            for &column in self.rows.get(row) {
                starts[column as usize] -= 1;
                items[starts[column as usize]] = row as u32;
            }
        }
        Ok(())
    }

    /// The rows that have `column`, each with its weight's shift.
    #[inline(always)]
    pub fn rows_with(&self, column: usize) -> impl ExactSizeIterator<Item = (&[u32], u8)> {
        let row = |&row: &u32| (self.rows.get(row as usize), self.shifts[row as usize]);
        self.columns.get(column).iter().map(row)
    }
}

/// Makes `dense` hold the given rows.
#[inline(always)]
pub fn fill_dense(
    dense: &mut Dense,
    columns: usize,
    rows: impl Iterator<Item = (impl Iterator<Item = u32>, u8)>,
    control: &Control,
) -> Result<()> {
    // A spare column takes the dropped crosses, which saves a branch that is hard to predict.
    dense.clear(columns + 1);
    let (mut bit, mut last_shift) = (0u64, 0);
    for (row, shift) in rows {
        if bit == 0 || shift != last_shift {
            dense.push_line(shift, control)?;
            (bit, last_shift) = (1, shift);
        }
        let line = dense.last_line();
        row.for_each(|column| line[columns.min(column as usize)] |= bit);
        bit <<= 1;
    }
    Ok(())
}
