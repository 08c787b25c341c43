//! The part of a context below a concept, as lists. The work grows with the crosses, as in LCM.
//!
//! Rows are short and differ in length, so a loop over each would end in a mispredicted branch.
//! Every pass here runs over all rows as one list instead, and handles a row's head without a
//! branch.

use std::cell::Cell;
use std::hint::select_unpredictable as select;

use super::dense::Dense;
use crate::fca::crosses::DROPPED;
use crate::runtime::{Buffer, Control, Error, Result};

/// A row starts with a head, which has this bit, the number of the row's columns, and the shift of
/// its weight.
const HEAD: u32 = 1 << 31;
const SHIFT_BITS: u32 = 6;
const SHIFT: u32 = (1 << SHIFT_BITS) - 1;
/// At least this many items are copied for a row, however short it is.
const PIECE: usize = 32;
const ITEMS_PER_CHECK: usize = 1 << 16;

/// Each row's head, and then its columns. Rows of one weight are adjacent.
///
/// An array that is indexed by column has a spare cell at its end, to which the heads are mapped.
#[derive(Default)]
pub struct Rows(Buffer<u32>);

/// Rows, with an index of the rows that have each column.
#[derive(Default)]
pub struct Sparse {
    /// Followed by [`PIECE`] items of padding.
    rows: Rows,
    /// Where the rows of each column begin, column after column.
    occurrences: Buffer<u32>,
    /// Each column's first occurrence, and then the end.
    starts: Buffer<u32>,
}

impl Rows {
    /// No rows yet, and room for `size` heads and columns in all.
    pub fn with_room(size: usize, control: &Control) -> Result<Self> {
        let mut rows = Self::default();
        rows.0.resize(size + PIECE, control)?;
        rows.0.clear();
        Ok(rows)
    }

    /// Adds a row that weighs 2^`shift`.
    #[inline(always)]
    pub fn push(&mut self, columns: &[u32], shift: u32, control: &Control) -> Result<()> {
        self.0.push(HEAD | (columns.len() as u32) << SHIFT_BITS | shift, control)?;
        self.0.append(columns, control)
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    fn for_each(&self, control: &Control, mut visit: impl FnMut(u32)) -> Result<()> {
        for items in self.0.chunks(ITEMS_PER_CHECK) {
            control.check()?;
            for &item in items {
                visit(item);
            }
        }
        Ok(())
    }

    /// Gives the columns whose rows weigh at least `floor` their `supports`, which were all zero,
    /// and lists them in `frequent`.
    #[inline(always)]
    pub fn count(
        &self,
        floor: u64,
        supports: &mut [u64],
        frequent: &mut Buffer<u32>,
        control: &Control,
    ) -> Result<()> {
        let Some(spare) = supports.len().checked_sub(1) else { return Ok(()) };
        let mut weight = 0;
        self.for_each(
            control,
            #[inline(always)]
            |item| {
                weight = select(item >= HEAD, 1 << (item & SHIFT), weight);
                supports[spare.min(item as usize)] += weight;
            },
        )?;
        supports[spare] = 0;
        let (columns, mut count) = (frequent.resize(spare + 1, control)?, 0);
        if spare <= 8 * self.size() {
            let (blocks, rest) = supports.as_chunks_mut::<16>();
            let mut sift = |first: usize, supports: &mut [u64]| {
                for (support, column) in supports.iter_mut().zip(first as u32..) {
                    columns[count] = column;
                    count += usize::from(*support >= floor);
                    *support = select(*support >= floor, *support, 0);
                }
            };
            for (index, block) in blocks.iter_mut().enumerate() {
                match block.iter().fold(false, |any, &support| any | (support >= floor)) {
                    true => sift(16 * index, block),
                    false => *block = [0; 16],
                }
            }
            sift(16 * blocks.len(), rest);
        } else {
            // A listed column is marked, so that it is listed once.
            const LISTED: u64 = 1 << 63;
            for &item in self.0.iter() {
                let support = &mut supports[spare.min(item as usize)];
                columns[count] = item;
                count += usize::from(*support as i64 >= floor as i64);
                *support = select(*support >= floor, *support | LISTED, 0);
            }
            columns[..count].iter().for_each(|&column| supports[column as usize] ^= LISTED);
        }
        frequent.truncate(count);
        Ok(())
    }

    /// Gives each column its number from `places`, and removes the dropped columns. That leaves the
    /// lengths in the heads too large.
    #[inline(always)]
    pub fn renumber(&mut self, places: &[u32], control: &Control) -> Result<()> {
        let Some(spare) = places.len().checked_sub(1) else { return Ok(()) };
        let (items, mut end) = (Cell::from_mut(&mut *self.0).as_slice_of_cells(), 0);
        for chunk in items.chunks(ITEMS_PER_CHECK) {
            control.check()?;
            for item in chunk.iter().map(Cell::get) {
                let place = select(item >= HEAD, item, places[spare.min(item as usize)]);
                items[end].set(place);
                end += usize::from(place != DROPPED);
            }
        }
        self.0.truncate(end);
        Ok(())
    }

    /// Corrects the lengths, and drops the rows that have no column from `first_candidate` on.
    #[inline(always)]
    pub fn trim(&mut self, first_candidate: usize, control: &Control) -> Result<()> {
        let items = Cell::from_mut(&mut *self.0).as_slice_of_cells();
        let (mut start, mut length, mut head, mut kept) = (0, 0, 0, 0);
        for chunk in items.chunks(ITEMS_PER_CHECK) {
            control.check()?;
            for item in chunk.iter().map(Cell::get) {
                let is_head = item >= HEAD;
                start = select(is_head, start + kept, start);
                length = select(is_head, 0, length + 1);
                head = select(is_head, item & (HEAD | SHIFT), head);
                let is_wanted = (kept > 0) | (item as usize >= first_candidate);
                kept = select(is_wanted & !is_head, length + 1, 0);
                items[start + length].set(item);
                items[start].set(head | (length as u32) << SHIFT_BITS);
            }
        }
        self.0.truncate(start + kept);
        Ok(())
    }

    /// Makes `dense` hold these rows.
    #[inline(always)]
    pub fn fill(&self, dense: &mut Dense, columns: usize, control: &Control) -> Result<()> {
        dense.clear(columns + 1);
        let mut rest = &*self.0;
        while let Some(&first) = rest.first() {
            let line = &mut dense.push_line((first & SHIFT) as u8, control)?[..=columns];
            let (mut bit, mut taken) = (1u64, 1);
            for &item in &rest[1..] {
                let is_other_weight = (item ^ first) & SHIFT != 0;
                bit = select(item >= HEAD, select(is_other_weight, 0, bit << 1), bit);
                if bit == 0 {
                    break;
                }
                line[columns.min(item as usize)] |= bit;
                taken += 1;
            }
            rest = &rest[taken..];
        }
        Ok(())
    }
}

impl Sparse {
    pub fn bytes(&self) -> usize {
        4 * (self.rows.size() + self.occurrences.len())
    }

    /// Takes the `rows`, which have this number of `columns`, and leaves its old rows in their
    /// place.
    #[inline(always)]
    pub fn take(&mut self, rows: &mut Rows, columns: usize, control: &Control) -> Result<()> {
        std::mem::swap(&mut self.rows, rows);
        let size = self.rows.size();
        if u32::try_from(size).is_err() {
            return Err(Error::OverBudget { needed: 4 * size, budget: 4 << 32 });
        }
        // Each column's start moves up to its end, which is the start of the next.
        let starts = self.starts.reset(columns + 3, control)?;
        let counts = &mut starts[2..][..=columns];
        self.rows.for_each(
            control,
            #[inline(always)]
            |item| counts[columns.min(item as usize)] += 1,
        )?;
        (2..starts.len()).for_each(|column| starts[column] += starts[column - 1]);
        let (occurrences, ends) =
            (self.occurrences.resize(size, control)?, &mut starts[1..][..=columns]);
        let (mut start, mut index) = (0, 0);
        self.rows.for_each(
            control,
            #[inline(always)]
            |item| {
                start = select(item >= HEAD, index, start);
                let end = &mut ends[columns.min(item as usize)];
                occurrences[*end as usize] = start;
                *end += 1;
                index += 1;
            },
        )?;
        self.rows.0.resize(size + PIECE, control).map(drop)
    }

    /// Copies the rows that have `column`, and returns their number.
    #[inline(always)]
    pub fn select(&self, column: usize, Rows(copy): &mut Rows, control: &Control) -> Result<usize> {
        let starts =
            &self.occurrences[self.starts[column] as usize..self.starts[column + 1] as usize];
        let (rows, mut end) = (&*self.rows.0, 0);
        let length = |start: u32| 1 + ((rows[start as usize] & !HEAD) >> SHIFT_BITS) as usize;
        // Reading the heads first makes the processor fetch the rows of a chunk side by side.
        for starts in starts.chunks(64) {
            control.check()?;
            let size: usize = starts.iter().map(|&start| length(start)).sum();
            let copy = copy.resize(end + size + PIECE, control)?;
            for &start in starts {
                let (row, length) = (&rows[start as usize..], length(start));
                copy[end..][..PIECE].copy_from_slice(&row[..PIECE]);
                if length > PIECE {
                    copy[end..][..length].copy_from_slice(&row[..length]);
                }
                end += length;
            }
        }
        copy.truncate(end);
        Ok(starts.len())
    }
}
