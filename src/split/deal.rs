//! Deals groups of rows to folds, so that each fold gets the same shares of the target.

use hashbrown::HashMap;

use super::Split;
use crate::fca::BitSet;
use crate::runtime::{Control, Result, random, sorting};
use crate::table::{Cells, Column, Table, Terms, float_key};

/// The turn of a group that has more than half of the rows. It goes to the last fold, which stays
/// fitted.
const GIANT: u32 = u32::MAX;

/// Rows that are held out together.
#[derive(Clone)]
pub struct Groups {
    /// Each row's group, numbered from 0 without gaps.
    pub of_row: Vec<u32>,
    pub count: usize,
}

impl Groups {
    /// The peak memory per row of groups and their [`Deal`], also while they are being made.
    pub const BYTES_PER_ROW: usize = 64;

    pub fn of_single_rows(rows: usize) -> Self {
        Self { of_row: (0..rows as u32).collect(), count: rows }
    }

    /// A row where the column is NULL is a group of its own.
    pub fn by_column(column: &Column, control: &Control) -> Result<Self> {
        let (terms, cells) = (Terms::new(column), &column.cells);
        let digests = (0..cells.rows())
            .map(|row| if cells.is_null(row) { row as u64 } else { terms.of(row) });
        let mut numbers = HashMap::new();
        let number = |digest| {
            let next = numbers.len() as u32;
            control.check().map(|()| *numbers.entry(digest).or_insert(next))
        };
        let of_row = digests.map(number).collect::<Result<_>>()?;
        Ok(Self { of_row, count: numbers.len() })
    }

    pub fn sizes(&self) -> Vec<u32> {
        let mut sizes = vec![0; self.count];
        self.of_row.iter().for_each(|&group| sizes[group as usize] += 1);
        sizes
    }
}

pub struct Deal {
    /// The place of each row's group in the order of dealing.
    pub turns: Vec<u32>,
    /// The number of groups that are dealt, which leaves out a [`GIANT`].
    groups: usize,
    seed: u64,
}

impl Deal {
    pub fn new(table: &Table, groups: &Groups, seed: u64, control: &Control) -> Result<Self> {
        // Groups are sorted by their rarest class and its share of their rows, or by their mean
        // value.
        let (mut ranks, sizes) = (vec![(u64::MAX, 0.0); groups.count], groups.sizes());
        let mut add = |row: usize, class: u64, amount: f64| {
            let group = groups.of_row[row] as usize;
            let (rarest, mean) = &mut ranks[group];
            if class < *rarest {
                (*rarest, *mean) = (class, 0.0);
            }
            *mean += if class == *rarest { amount / f64::from(sizes[group]) } else { 0.0 };
        };
        match &table.target {
            Some(Column { cells: cells @ Cells::Labels { codes, .. }, .. }) => {
                let counts = cells.code_counts();
                let rank = |code: u32| u64::from(counts[code as usize]) << 16 | u64::from(code);
                (0..table.rows).for_each(|row| add(row, rank(codes[row]), 1.0));
            }
            target => target
                .iter()
                .flat_map(Column::numbers)
                .enumerate()
                .for_each(|(row, it)| add(row, 0, it)),
        }
        let is_dealt = |&group: &u32| sizes[group as usize] as usize <= table.rows / 2;
        let mut order: Vec<u32> = (0..groups.count as u32).filter(is_dealt).collect();
        let place = |&group: &u32| {
            let (class, mean) = ranks[group as usize];
            (class, float_key(mean), random::hash(seed, group.into()))
        };
        sorting::sort_by_key(&mut order, place, control)?;
        let mut turns = vec![GIANT; groups.count];
        order.iter().zip(0..).for_each(|(&group, turn)| turns[group as usize] = turn);
        let turns = groups.of_row.iter().map(|&group| turns[group as usize]).collect();
        Ok(Self { turns, groups: order.len(), seed })
    }

    pub fn groups(&self) -> usize {
        self.groups
    }

    /// A row's fold. Each round of dealing starts at a random fold, and an incomplete round fills
    /// the first folds.
    pub fn fold(&self, row: usize, folds: usize) -> usize {
        if self.turns[row] == GIANT {
            return folds - 1;
        }
        let (round, place) = (self.turns[row] as usize / folds, self.turns[row] as usize % folds);
        let start = (random::hash(!self.seed, round as u64) >> 32) as usize;
        (start + place) % folds.min(self.groups - round * folds)
    }

    pub fn split(&self, fold: usize, folds: usize) -> Split {
        let rows = (0..self.turns.len()).filter(|&row| self.fold(row, folds) == fold);
        Split::holding_out(BitSet::from_members(self.turns.len(), rows))
    }
}
