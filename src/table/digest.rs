//! The digest of a row, which depends on its values alone: not on its place or those of its columns,
//! nor on the codes that its labels happen to have.
//!
//! It is the sum of a term for each cell, so a column's term can be taken out again.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use super::{Cell, Cells, Column, ColumnSpec, NULL_CODE, Table};
use crate::runtime::{Control, Result, checkpoint, parallel, random};

/// The terms of one column. NULL has the term 0.
pub struct Terms<'t> {
    cells: &'t Cells,
    /// A hash of the column's name, so that equal values in different columns have different terms.
    salt: u64,
    by_code: Vec<u64>,
}

fn salt_of(spec: &ColumnSpec) -> u64 {
    xxh3_64(spec.name.as_bytes())
}

fn of_label(salt: u64, label: &[u8]) -> u64 {
    random::hash(salt, xxh3_64(label))
}

#[inline(always)]
fn of_key(salt: u64, key: Option<i64>) -> u64 {
    key.map_or(0, |key| random::hash(salt, key as u64))
}

impl<'t> Terms<'t> {
    pub fn new(column: &'t Column) -> Self {
        Self::for_rows(column, column.cells.rows())
    }

    /// Terms for a caller that asks for about `rows` rows. If the dictionary has more labels than
    /// those rows can use, each label is hashed on demand and not in advance.
    pub fn for_rows(Column { spec, cells, .. }: &'t Column, rows: usize) -> Self {
        Self::salted(cells, salt_of(spec), rows)
    }

    fn salted(cells: &'t Cells, salt: u64, rows: usize) -> Self {
        let mut by_code = Vec::new();
        if let Cells::Labels { dictionary, codes } | Cells::Sets { dictionary, codes, .. } = cells
            && dictionary.len() <= rows * codes.len().div_ceil(cells.rows().max(1))
        {
            by_code
                .extend(dictionary.iter().inspect(|_| checkpoint()).map(|it| of_label(salt, it)));
        }
        Self { cells, salt, by_code }
    }

    /// The term that `cell` would have in a column with this `spec`.
    pub fn of_cell(spec: &ColumnSpec, cell: Cell) -> u64 {
        match cell {
            Cell::Null => 0,
            Cell::Key(key) => of_key(salt_of(spec), Some(key)),
            Cell::Label(label) => of_label(salt_of(spec), label),
            _ => {
                let mut cells = Cells::for_column(spec);
                cells.push(cell);
                Terms::salted(&cells, salt_of(spec), 0).of(0)
            }
        }
    }

    #[inline(always)]
    pub fn of_code(&self, code: u32) -> u64 {
        self.by_code.get(code as usize).copied().unwrap_or_else(|| self.of_unlisted(code))
    }

    fn of_unlisted(&self, code: u32) -> u64 {
        let labels = self.cells.dictionary().filter(|_| code != NULL_CODE);
        labels.map_or(0, |labels| of_label(self.salt, labels.get(code)))
    }

    #[inline(always)]
    pub fn of(&self, row: usize) -> u64 {
        match self.cells {
            Cells::Labels { codes, .. } => self.of_code(codes[row]),
            Cells::Keys { .. } => of_key(self.salt, self.cells.key(row)),
            _ => self.of_several(row),
        }
    }

    #[inline(never)]
    fn of_several(&self, row: usize) -> u64 {
        if self.cells.is_null(row) {
            return 0;
        }
        let items = self.cells.items(row).iter().map(|&code| self.of_code(code));
        let elements = self
            .cells
            .vector(row)
            .zip(0..)
            .map(|(key, at)| random::hash(at, key.unwrap_or(i64::MIN) as u64));
        random::hash(self.salt, items.chain(elements).fold(0, u64::wrapping_add))
    }

    /// Adds the terms of the rows from `first` on.
    pub fn add_to(&self, digests: &mut [u64], first: usize) {
        fn add(digests: &mut [u64], terms: impl Iterator<Item = u64>) {
            digests.iter_mut().zip(terms).for_each(|(sum, term)| *sum = sum.wrapping_add(term));
        }
        let rows = first..first + digests.len();
        match self.cells {
            Cells::Labels { codes, .. } => {
                add(digests, codes[rows].iter().map(|&code| self.of_code(code)))
            }
            Cells::Keys { keys, nulls } if nulls.is_empty() => {
                add(digests, keys.wide(rows).iter().map(|&key| of_key(self.salt, Some(key))))
            }
            _ => add(digests, rows.map(|row| self.of(row))),
        }
    }

    /// The chance that two of `rows` agree in this column, and the number of their distinct values.
    pub fn agreement(&self, rows: impl Iterator<Item = usize>) -> (f64, usize) {
        let mut terms: Vec<u64> = rows.map(|row| self.of(row)).collect();
        terms.sort_unstable();
        let sizes = || terms.chunk_by(u64::eq).map(<[u64]>::len);
        (agreement(sizes()), sizes().count())
    }
}

/// The chance that two rows lie in the same part, given the `sizes` of all parts.
pub fn agreement(sizes: impl Iterator<Item = usize>) -> f64 {
    let pairs = |size: usize| size as f64 * (size as f64 - 1.0);
    let (within, rows) = sizes.fold((0.0, 0), |(sum, rows), size| (sum + pairs(size), rows + size));
    within / pairs(rows).max(1.0)
}

/// How much of a row a digest covers. Each part includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Covering {
    Features,
    Target,
    /// The key, and the columns of `group_by` and `order_by`.
    Roles,
    Weight,
}

/// The digests of some columns.
pub struct Digests<'t>(Vec<Terms<'t>>);

impl<'t> Digests<'t> {
    /// `rows` is about how many rows' digests will be asked for.
    pub fn new(table: &'t Table, covering: Covering, rows: usize) -> Self {
        let Table { columns, target, key, group, time, weights, .. } = table;
        let others = [
            (Covering::Target, target),
            (Covering::Roles, key),
            (Covering::Roles, group),
            (Covering::Roles, time),
            (Covering::Weight, weights),
        ];
        let others = others.into_iter().filter(|it| it.0 <= covering).flat_map(|it| it.1);
        Self(columns.iter().chain(others).map(|it| Terms::for_rows(it, rows)).collect())
    }

    /// Adds the digests of the rows from `first` on to `digests`.
    pub fn add_to(&self, digests: &mut [u64], first: usize, control: &Control) -> Result<()> {
        self.0.iter().try_for_each(|it| control.check().map(|()| it.add_to(digests, first)))
    }

    pub fn of(&self, rows: Range<usize>, control: &Control) -> Result<Vec<u64>> {
        const ROWS_PER_TASK: usize = 2048;
        let mut digests = vec![0; rows.len()];
        let tasks = digests.chunks_mut(ROWS_PER_TASK).zip(rows.step_by(ROWS_PER_TASK));
        parallel::map(tasks, |(digests, first)| self.add_to(digests, first, control))?;
        Ok(digests)
    }
}

impl Table {
    pub fn digests(&self, covering: Covering, control: &Control) -> Result<Vec<u64>> {
        Digests::new(self, covering, self.rows).of(0..self.rows, control)
    }
}
