//! Digests of rows by their values, which do not depend on the order in which rows arrived.
//!
//! A row's digest is the sum of a term for each cell, so a column's term can be taken out again.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use crate::runtime::{Control, Result, checkpoint, parallel, random};
use crate::table::{Cell, Cells, Column, ColumnSpec, NULL_CODE, Table};

/// The terms of one column.
pub struct Terms<'t> {
    cells: &'t Cells,
    salt: u64,
    by_code: Vec<u64>,
    /// A vector's term is the sum of theirs.
    positions: Vec<Terms<'t>>,
}

impl<'t> Terms<'t> {
    /// `place` tells the columns of a row apart.
    pub fn new(column: &'t Column, place: usize) -> Self {
        Self::with_labels(column, place, xxh3_64)
    }

    /// Hashes each label when it is asked for, if there are more labels than so many `rows` have.
    pub fn for_rows(column: &'t Column, place: usize, rows: usize) -> Self {
        let (cells, salt) = (&column.cells, place as u64);
        let (Cells::Labels { dictionary, codes } | Cells::Sets { dictionary, codes, .. }) = cells
        else {
            return Self::new(column, place);
        };
        match dictionary.len() > rows * codes.len().div_ceil(cells.rows().max(1)) {
            true => Self { cells, salt, by_code: Vec::new(), positions: Vec::new() },
            false => Self::new(column, place),
        }
    }

    /// A label has the term of the key that `key_of` gives it.
    pub fn with_labels(column: &'t Column, place: usize, key_of: impl Fn(&[u8]) -> u64) -> Self {
        Self::of_cells(&column.cells, place, key_of)
    }

    fn of_cells(cells: &'t Cells, place: usize, key_of: impl Fn(&[u8]) -> u64) -> Self {
        let salt = place as u64;
        let labels = cells.dictionary().into_iter().flat_map(|it| it.iter());
        let term = |label| random::hash(salt, key_of(label));
        let by_code = labels.inspect(|_| checkpoint()).map(term).collect();
        let position = |(cells, at)| Self {
            cells,
            salt: random::hash(salt, at),
            by_code: Vec::new(),
            positions: Vec::new(),
        };
        Self {
            cells,
            salt,
            by_code,
            positions: cells.positions().iter().zip(0..).map(position).collect(),
        }
    }

    /// The term that a cell would have in a column of this description.
    pub fn of_cell(place: usize, spec: &ColumnSpec, cell: Cell) -> u64 {
        match cell {
            Cell::Null => 0,
            Cell::Key(key) if spec.scaling.uses_keys() => random::hash(place as u64, key as u64),
            Cell::Label(label) => random::hash(place as u64, xxh3_64(label)),
            _ => {
                let mut cells = Cells::for_column(spec);
                cells.push(cell);
                Terms::of_cells(&cells, place, xxh3_64).of(0)
            }
        }
    }

    #[inline(always)]
    pub fn of_code(&self, code: u32) -> u64 {
        self.by_code.get(code as usize).copied().unwrap_or_else(|| self.of_unlisted(code))
    }

    fn of_unlisted(&self, code: u32) -> u64 {
        let labels = self.cells.dictionary().filter(|_| code != NULL_CODE);
        labels.map_or(0, |labels| random::hash(self.salt, xxh3_64(labels.get(code))))
    }

    #[inline(always)]
    fn of_key(&self, key: i64, is_null: bool) -> u64 {
        if is_null { 0 } else { random::hash(self.salt, key as u64) }
    }

    /// NULL has the term 0.
    #[inline(always)]
    pub fn of(&self, row: usize) -> u64 {
        match self.cells {
            Cells::Labels { codes, .. } => self.of_code(codes[row]),
            Cells::Keys { keys, nulls } => self.of_key(keys[row], nulls.has(row)),
            Cells::Sets { nulls, .. } if nulls[row] => 0,
            Cells::Sets { .. } => {
                let items = self.cells.items(row).iter().map(|&code| self.of_code(code));
                random::hash(self.salt, items.fold(0, u64::wrapping_add))
            }
            Cells::Vectors { .. } => self.of_vector(row),
        }
    }

    #[inline(never)]
    fn of_vector(&self, row: usize) -> u64 {
        self.positions.iter().map(|terms| terms.of(row)).fold(0, u64::wrapping_add)
    }

    /// Adds the terms of the rows from `first` on.
    pub fn add_to(&self, digests: &mut [u64], first: usize) {
        fn add(digests: &mut [u64], terms: impl Iterator<Item = u64>) {
            digests.iter_mut().zip(terms).for_each(|(sum, term)| *sum = sum.wrapping_add(term));
        }
        match self.cells {
            Cells::Labels { codes, .. } => {
                add(digests, codes[first..].iter().map(|&code| self.of_code(code)));
            }
            Cells::Keys { keys, nulls } => {
                let keys = keys.wide(first..first + digests.len());
                match nulls.is_empty() {
                    true => add(digests, keys.iter().map(|&key| self.of_key(key, false))),
                    false => {
                        let term = |(&key, row)| self.of_key(key, nulls.has(row));
                        add(digests, keys.iter().zip(first..).map(term))
                    }
                }
            }
            Cells::Sets { nulls, .. } => add(digests, (first..nulls.len()).map(|row| self.of(row))),
            Cells::Vectors { .. } => self.positions.iter().for_each(|it| it.add_to(digests, first)),
        }
    }

    /// The chance that two rows agree here, going by a sample of them.
    pub fn agreement(&self, rows: impl Iterator<Item = usize>) -> f64 {
        let mut terms: Vec<u64> = rows.map(|row| self.of(row)).collect();
        terms.sort_unstable();
        agreement(terms.chunk_by(u64::eq).map(<[u64]>::len), terms.len())
    }
}

/// The share of the pairs of `rows` that lie within one of some parts of these sizes.
pub fn agreement(sizes: impl Iterator<Item = usize>, rows: usize) -> f64 {
    let pairs = |size: usize| size as f64 * (size as f64 - 1.0);
    sizes.map(pairs).sum::<f64>() / pairs(rows).max(1.0)
}

/// The terms of the columns of a row.
pub fn terms<'t>(columns: impl IntoIterator<Item = &'t Column>) -> Vec<Terms<'t>> {
    columns.into_iter().enumerate().map(|(place, column)| Terms::new(column, place)).collect()
}

pub fn sums(terms: &[Terms], rows: Range<usize>, control: &Control) -> Result<Vec<u64>> {
    const ROWS_PER_TASK: usize = 2048;
    let mut digests = vec![0; rows.len()];
    let tasks = digests.chunks_mut(ROWS_PER_TASK).zip(rows.step_by(ROWS_PER_TASK));
    parallel::map(tasks, |(digests, first)| {
        terms.iter().try_for_each(|it| control.check().map(|()| it.add_to(digests, first)))
    })?;
    Ok(digests)
}

pub fn digests<'t>(
    columns: impl IntoIterator<Item = &'t Column>,
    rows: Range<usize>,
    control: &Control,
) -> Result<Vec<u64>> {
    sums(&terms(columns), rows, control)
}

/// The digests of what a model learns from each row: its features and its target.
pub fn example_digests(table: &Table, control: &Control) -> Result<Vec<u64>> {
    digests(table.columns.iter().chain(&table.target), 0..table.rows, control)
}
