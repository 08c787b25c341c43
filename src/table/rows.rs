//! Rows held as unscaled columns: what training reads, and what a `vkf_context` contains.

use hashbrown::HashMap;

use super::{
    Cell, CellBuffer, Cells, ColumnSpec, Dictionary, Error, KeyList, Kind, NULL_CODE, NullRows,
    Ordered, Result, Scaling, float_key, key_float,
};
use crate::fca::BitSet;
use crate::runtime::{self, Control, checkpoint, parallel};

#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub spec: ColumnSpec,
    pub cells: Cells,
}

impl Column {
    pub fn new(spec: ColumnSpec) -> Self {
        Self { cells: Cells::for_column(&spec), spec }
    }

    /// A column of floats, which has no name.
    pub fn of_numbers(numbers: impl Iterator<Item = f64>) -> Self {
        Self::of_keys(ColumnSpec::numbers(""), numbers.map(float_key).collect())
    }

    pub fn of_keys(spec: ColumnSpec, keys: Vec<i64>) -> Self {
        Self { spec, cells: Cells::Keys { keys: KeyList::Wide(keys), nulls: NullRows::default() } }
    }

    /// The distinct labels in byte order, and each row's index among them or [`NULL_CODE`].
    pub fn sorted_labels(&self) -> (Vec<String>, Vec<u32>) {
        let Cells::Labels { dictionary, codes } = &self.cells else {
            return (Vec::new(), vec![NULL_CODE; self.cells.rows()]);
        };
        let mut sorted: Vec<u32> = (0..dictionary.len() as u32).collect();
        dictionary.sort(&mut sorted);
        let mut ranks = vec![0; sorted.len()];
        sorted.iter().zip(0..).for_each(|(&code, rank)| ranks[code as usize] = rank);
        let rank = |&code: &u32| ranks.get(code as usize).copied().unwrap_or(NULL_CODE);
        (
            sorted.iter().map(|&code| dictionary.text(code)).collect(),
            codes.iter().map(rank).collect(),
        )
    }

    /// The distinct labels, in byte order.
    pub fn distinct_labels(&self) -> Vec<String> {
        let Some(dictionary) = self.cells.dictionary() else { return Vec::new() };
        let mut codes: Vec<u32> = (0..dictionary.len() as u32).collect();
        dictionary.sort(&mut codes);
        codes.into_iter().map(|code| dictionary.text(code)).collect()
    }

    /// The values of a quantity or of weights, which are never coded; none for labels.
    pub fn numbers(&self) -> impl Iterator<Item = f64> {
        let keys = match &self.cells {
            Cells::Keys { keys: KeyList::Wide(keys), .. } => &keys[..],
            _ => &[],
        };
        keys.iter().copied().map(key_float)
    }

    /// A row's label, unless it is NULL.
    pub fn label(&self, row: usize) -> Option<String> {
        self.coded_label(row).map(|(dictionary, code)| dictionary.text(code))
    }

    /// A row's label as the stored bytes, unless it is NULL.
    pub fn label_bytes(&self, row: usize) -> Option<&[u8]> {
        self.coded_label(row).map(|(dictionary, code)| dictionary.get(code))
    }

    fn coded_label(&self, row: usize) -> Option<(&Dictionary, u32)> {
        let Cells::Labels { dictionary, codes } = &self.cells else { return None };
        (codes[row] != NULL_CODE).then(|| (dictionary, codes[row]))
    }

    /// Gives each label another spelling, or none for NULL.
    pub fn respell<'a>(&mut self, spelling: impl Fn(&[u8]) -> Option<&'a [u8]>) {
        let Cells::Labels { dictionary, codes } = &mut self.cells else { return };
        let old = std::mem::take(dictionary);
        let new = |label| spelling(label).map_or(NULL_CODE, |it| dictionary.intern(it));
        let new = Vec::from_iter(old.iter().map(new));
        codes.iter_mut().filter(|code| **code != NULL_CODE).for_each(|it| *it = new[*it as usize]);
    }

    /// Gives a column of keys the nominal scale.
    pub fn read_as_labels(&mut self) {
        let (mut labels, mut codes) = (Dictionary::default(), HashMap::new());
        let code = |row| {
            checkpoint();
            let Some(key) = self.cells.key(row) else { return NULL_CODE };
            *codes
                .entry(key)
                .or_insert_with(|| labels.intern(self.spec.keys().label(key).as_bytes()))
        };
        let codes = (0..self.cells.rows()).map(code).collect();
        (self.spec.scaling, self.cells) =
            (Scaling::Nominal, Cells::Labels { dictionary: labels, codes });
    }

    /// The column with NULL in `rows`.
    pub fn with_nulls(self, rows: &BitSet) -> Self {
        if rows.count() == 0 {
            return self;
        }
        let (mut column, mut buffer) = (Self::new(self.spec), CellBuffer::default());
        for row in 0..self.cells.rows() {
            column.cells.push(if rows.has(row) {
                Cell::Null
            } else {
                self.cells.get(row, &mut buffer)
            });
        }
        column
    }

    pub fn select(&self, rows: &BitSet) -> Self {
        let mut selected = Self::new(self.spec.clone());
        if self.spec.kind == Kind::Bits {
            // Positions must keep their codes.
            selected.cells.declare_items_of(&self.cells);
        }
        selected.cells.extend(&self.cells, rows.ones());
        selected
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    /// The length of every column.
    pub rows: usize,
    pub columns: Vec<Column>,
    /// Each row's class, as a label, or its quantity, as a float's key.
    pub target: Option<Column>,
    /// Each row's name, as a label. In a training with related tables: a digest of its keys and its `as_of`.
    pub key: Option<Column>,
    /// Floats above 0. A context has none.
    pub weights: Option<Column>,
    /// In a training: the column of `group_by`. `time` has the keys of the column of `order_by`.
    pub group: Option<Column>,
    pub time: Option<Column>,
    /// In a training whose rows have copies: a key that each row shares with its copies, which
    /// follow it.
    pub originals: Option<Column>,
}

impl Table {
    pub fn new(columns: Vec<ColumnSpec>, target: Option<&str>, key: Option<&str>) -> Self {
        let labels = |name| Column::new(ColumnSpec::labels(name));
        let columns = columns.into_iter().map(Column::new).collect();
        Self { columns, target: target.map(labels), key: key.map(labels), ..Self::default() }
    }

    /// The columns, then the target, the key, the weights, the group, the time and the originals.
    pub fn all_columns(&self) -> impl Iterator<Item = &Column> {
        let Self { columns, target, key, weights, group, time, originals, .. } = self;
        columns.iter().chain([target, key, weights, group, time, originals].into_iter().flatten())
    }

    pub fn all_columns_mut(&mut self) -> impl Iterator<Item = &mut Column> {
        let Self { columns, target, key, weights, group, time, originals, .. } = self;
        columns
            .iter_mut()
            .chain([target, key, weights, group, time, originals].into_iter().flatten())
    }

    pub fn target_name(&self) -> Option<&str> {
        self.target.as_ref().map(|target| &*target.spec.name)
    }

    pub fn has_quantity(&self) -> bool {
        matches!(self.target, Some(Column { cells: Cells::Keys { .. }, .. }))
    }

    /// Makes a column the weights. `None` unless there is one of that name, with keys of numbers.
    pub fn take_weights(&mut self, name: &str) -> Option<()> {
        let column = self.columns.remove(self.columns.iter().position(|it| it.spec.name == name)?);
        let ordered = column.spec.kind.ordered().filter(|it| it.is_number())?;
        let Cells::Keys { mut keys, nulls } = column.cells else { return None };
        if ordered == Ordered::Integer {
            keys.wide_mut().iter_mut().for_each(|key| *key = float_key(*key as f64));
        }
        self.weights =
            Some(Column { spec: ColumnSpec::numbers(name), cells: Cells::Keys { keys, nulls } });
        Some(())
    }

    /// Whether a row of an arranged table is a copy of the one before it.
    #[inline]
    pub fn is_copy(&self, row: usize) -> bool {
        self.originals
            .as_ref()
            .is_some_and(|it| row > 0 && it.cells.key(row) == it.cells.key(row - 1))
    }

    /// The rows that are not copies.
    pub fn original_rows(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.rows).filter(|&row| !self.is_copy(row))
    }

    pub fn original_count(&self) -> usize {
        self.originals.as_ref().map_or(self.rows, |_| self.original_rows().count())
    }

    /// The column whose values say which rows must be held out together, if any must. Copies share
    /// their group, and their time.
    pub fn bond(&self) -> Option<&Column> {
        self.group.as_ref().or(self.originals.as_ref().filter(|_| self.time.is_none()))
    }

    /// The same columns, with nothing in them.
    pub fn without_rows(&self) -> Self {
        let empty = |column: &Column| Column::new(column.spec.clone());
        let [target, weights] = [&self.target, &self.weights].map(|it| it.as_ref().map(empty));
        Self {
            columns: self.columns.iter().map(empty).collect(),
            target,
            weights,
            ..Self::default()
        }
    }

    pub fn key_name(&self) -> Option<&str> {
        self.key.as_ref().map(|key| &*key.spec.name)
    }

    pub fn specs(&self) -> Vec<ColumnSpec> {
        self.columns.iter().inspect(|_| checkpoint()).map(|column| column.spec.clone()).collect()
    }

    /// A row's key, or else its number from 1.
    pub fn object_name(&self, row: usize) -> String {
        checkpoint();
        self.key.as_ref().and_then(|key| key.label(row)).unwrap_or_else(|| (row + 1).to_string())
    }

    pub fn bytes(&self) -> usize {
        self.all_columns().map(|column| column.cells.bytes()).sum()
    }

    /// Keeps only `rows`, and only the values that they have. Sets are copied, one at a time.
    pub fn retain(&mut self, rows: &BitSet, control: &Control) -> runtime::Result<()> {
        if rows.count() == self.rows {
            return Ok(());
        }
        for column in self.all_columns_mut() {
            control.check()?;
            match column.cells {
                Cells::Sets { .. } => *column = column.select(rows),
                _ => column.cells.retain(rows),
            }
        }
        self.rows = rows.count();
        Ok(())
    }

    /// Lends the table with only the columns that have these specs, in their order.
    pub fn with_columns<T>(&mut self, specs: &[ColumnSpec], work: impl FnOnce(&Self) -> T) -> T {
        let mut found = 0;
        for spec in specs {
            if let Some(offset) = self.columns[found..].iter().position(|it| it.spec == *spec) {
                self.columns.swap(found, found + offset);
                found += 1;
            }
        }
        let others = self.columns.split_off(found);
        let result = work(self);
        self.columns.extend(others);
        result
    }

    /// A copy of some rows.
    pub fn select(&self, rows: &BitSet, control: &Control) -> runtime::Result<Self> {
        let select = |column: &Column| control.check().map(|()| column.select(rows));
        Ok(Self {
            rows: rows.count(),
            columns: self.columns.iter().map(select).collect::<runtime::Result<_>>()?,
            target: self.target.as_ref().map(select).transpose()?,
            key: self.key.as_ref().map(select).transpose()?,
            weights: self.weights.as_ref().map(select).transpose()?,
            group: self.group.as_ref().map(select).transpose()?,
            time: self.time.as_ref().map(select).transpose()?,
            originals: self.originals.as_ref().map(select).transpose()?,
        })
    }

    /// Adds the rows of a table with the same columns and scales.
    pub fn append(&mut self, other: &Self, control: &Control) -> Result<()> {
        if let Some(difference) = self.difference(other) {
            return Err(Error::IncompatibleTables { difference });
        }
        parallel::map(self.all_columns_mut().zip(other.all_columns()), |(column, added)| {
            control.check()?;

            column.cells.declare_items_of(&added.cells);
            column.cells.extend(&added.cells, 0..other.rows);
            Result::Ok(())
        })?;
        self.rows += other.rows;
        Ok(())
    }

    fn difference(&self, other: &Self) -> Option<String> {
        if self.target_name() != other.target_name() {
            return Some("Their targets differ.".into());
        }
        if self.key_name() != other.key_name() {
            return Some("Their keys differ.".into());
        }
        if self.columns.len() != other.columns.len() {
            let (ours, theirs) = (self.columns.len(), other.columns.len());
            return Some(format!("One has {ours} columns and the other {theirs}."));
        }
        self.columns.iter().zip(&other.columns).find_map(|(ours, theirs)| {
            let (ours, theirs) = (&ours.spec, &theirs.spec);
            let name = &ours.name;
            if *name != theirs.name {
                Some(format!("One has column \"{name}\" where the other has \"{}\".", theirs.name))
            } else if ours.reading != theirs.reading {
                Some(format!("Column \"{name}\" is read in different ways."))
            } else if ours.kind != theirs.kind {
                let (a, b) = (&ours.type_name, &theirs.type_name);
                Some(format!("Column \"{name}\" has type {a} in one and {b} in the other."))
            } else if ours.origin != theirs.origin {
                Some("They were built by different functions.".into())
            } else if (&ours.scaling, ours.null_is_value) != (&theirs.scaling, theirs.null_is_value)
            {
                Some(format!("Column \"{name}\" has different scales."))
            } else {
                None
            }
        })
    }
}
