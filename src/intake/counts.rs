//! Which rows of a source count, and how many each class has.

use crate::model::Quantity;
use crate::table::{Cell, Dictionary, NAN_KEY, Table, key_float};
use crate::task::InputError;

/// The rows of a quantity are all of one class.
#[derive(Clone, Default)]
pub struct RowCounts {
    classes: Dictionary,
    rows: Vec<u64>,
    /// The rows without a target, or with the weight 0.
    pub skipped: u64,
}

impl RowCounts {
    /// Rows without a class are skipped.
    #[inline]
    pub fn add(&mut self, class: Option<&[u8]>, rows: u64) {
        let Some(class) = class else { return self.skipped += rows };
        match self.rows.get_mut(self.classes.intern(class) as usize) {
            Some(count) => *count += rows,
            None => self.rows.push(rows),
        }
    }

    pub fn classes(&self) -> &Dictionary {
        &self.classes
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], u64)> {
        self.classes.iter().zip(self.rows.iter().copied())
    }

    pub fn of(&self, class: &[u8]) -> u64 {
        self.classes.find(class).map_or(0, |code| self.rows[code as usize])
    }

    /// Classes that get the same name become one.
    pub(super) fn rename<'a>(&mut self, name: impl Fn(&[u8]) -> Option<&'a [u8]>) {
        let old = std::mem::replace(self, Self { skipped: self.skipped, ..Self::default() });
        old.iter().for_each(|(class, rows)| self.add(name(class), rows));
    }

    pub fn counted(&self) -> u64 {
        self.rows.iter().sum()
    }

    pub fn seen(&self) -> u64 {
        self.counted() + self.skipped
    }
}

/// The class that a row is sampled in. `None` for a row that does not count.
#[inline(always)]
pub fn class_of<'a>(
    table: &Table,
    target: Cell<'a>,
    weight: Cell,
) -> Result<Option<&'a [u8]>, InputError> {
    // A row without a target needs no weight, and one of weight 0 may have any target.
    if let Some(column) = table.weights.as_ref().filter(|_| !matches!(target, Cell::Null)) {
        let weight = if let Cell::Key(key) = weight { Some(key_float(key)) } else { None };
        if !has_weight(weight, &column.spec.name)? {
            return Ok(None);
        }
    }
    match target {
        Cell::Label(class) => Ok(Some(class)),
        Cell::Key(key) if key_float(key).is_infinite() => {
            let target = table.target_name().unwrap_or_default().into();
            Err(InputError::UnusableTarget { target, value: key_float(key) })
        }
        Cell::Key(key) if key != NAN_KEY => Ok(Some(b"")),
        _ => Ok(None),
    }
}

/// Whether a row with this weight counts.
#[inline(always)]
pub fn has_weight(weight: Option<f64>, column: &str) -> Result<bool, InputError> {
    match weight {
        Some(weight @ 0.0..=Quantity::LARGEST) => Ok(weight > 0.0),
        _ => Err(InputError::UnusableWeight { column: column.into(), weight }),
    }
}
