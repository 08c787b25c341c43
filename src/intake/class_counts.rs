//! How many rows of each class a source has. The rows of a quantity are all of one class.

use super::target::{has_weight, target_value};
use crate::table::{Cell, Column, Dictionary, Table, key_float};
use crate::task::InputError;

#[derive(Clone, Default)]
pub struct ClassCounts {
    names: Dictionary,
    rows: Vec<u64>,
}

impl ClassCounts {
    #[inline]
    pub fn add(&mut self, class: &[u8], rows: u64) {
        let code = self.names.intern(class) as usize;
        match self.rows.get_mut(code) {
            Some(count) => *count += rows,
            None => self.rows.push(rows),
        }
    }

    pub fn names(&self) -> &Dictionary {
        &self.names
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], u64)> {
        self.names.iter().zip(self.rows.iter().copied())
    }

    pub fn of(&self, class: &[u8]) -> u64 {
        self.names.find(class).map_or(0, |code| self.rows[code as usize])
    }

    /// Classes that get the same name become one.
    pub(super) fn renamed<'a>(&self, name: impl Fn(&[u8]) -> Option<&'a [u8]>) -> Self {
        let mut renamed = Self::default();
        for (class, rows) in self.iter() {
            name(class).into_iter().for_each(|class| renamed.add(class, rows));
        }
        renamed
    }

    pub fn total(&self) -> u64 {
        self.rows.iter().sum()
    }
}

/// The class that a row is sampled in. `None` for a row that does not count.
#[inline(always)]
pub fn class_of<'a>(
    table: &Table,
    target: Cell<'a>,
    weight: Cell,
) -> std::result::Result<Option<&'a [u8]>, InputError> {
    // A row without a target needs no weight, and one of weight 0 may have any target.
    let has_target = !matches!(target, Cell::Null);
    let number = if let Cell::Key(key) = weight { Some(key_float(key)) } else { None };
    let counts = |weights: &Column| has_weight(number, &weights.spec.name);
    if !has_target || !table.weights.as_ref().map_or(Ok(true), counts)? {
        return Ok(None);
    }
    Ok(match (target, &table.target) {
        (Cell::Label(class), _) => Some(class),
        (_, Some(column)) => target_value(target, column)?.map(|_| &b""[..]),
        _ => None,
    })
}
