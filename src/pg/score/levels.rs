//! Reads rows into a model's levels, with a tight loop for each common type of column.

use pgrx::pg_sys::NullableDatum;

use super::coded::CodedField;
use super::{Missing, Row, RowReader};
use crate::pg::errors::Result;
use crate::pg::ffi::varlena_bytes;
use crate::pg::value::native::Native;
use crate::pg::value::reader::Shortcut;
use crate::scale::{Leveler, Levels, Lookup, Sort};
use crate::table::{ColumnSpec, Ordered};

#[derive(Default)]
pub struct LevelReader {
    runs: Vec<Run>,
    coded: Vec<CodedField>,
    /// For the remaining columns.
    pub others: RowReader,
}

/// The fields of one type that lookups take as they are.
struct Run {
    shortcut: Shortcut,
    /// A field's position, and the number of a lookup or, for keys, of a feature.
    pairs: Vec<(u32, u32)>,
}

impl LevelReader {
    /// It is a kernel, for `simd::dispatch`.
    #[inline(always)]
    pub fn read(
        &mut self,
        row: &Row,
        (columns, leveler): (&[ColumnSpec], &Leveler),
        missing: Missing,
        levels: &mut Levels,
    ) -> Result<()> {
        if row.json().is_none() && !self.others.suits(row) {
            self.bind(row, (columns, leveler), missing)?;
        }
        levels.start_row();
        for run in &self.runs {
            // SAFETY: the run was made for the types of the row's fields.
            unsafe { run.read(row.values, leveler.lookups(), levels) };
        }
        for field in &mut self.coded {
            // SAFETY: likewise.
            unsafe { field.read(row.values, leveler.lookups(), levels) };
        }
        if row.json().is_some() || !self.others.is_idle() {
            self.read_others(row, (columns, leveler), missing, levels)?;
        }
        leveler.finish(levels);
        Ok(())
    }

    #[inline(never)]
    fn read_others(
        &mut self,
        row: &Row,
        (columns, leveler): (&[ColumnSpec], &Leveler),
        missing: Missing,
        levels: &mut Levels,
    ) -> Result<()> {
        self.others.read(
            row,
            columns,
            missing,
            |column| leveler.uses(column),
            #[inline(always)]
            |column, cell| leveler.read(column, cell, levels),
        )
    }

    #[cold]
    fn bind(
        &mut self,
        row: &Row,
        (columns, leveler): (&[ColumnSpec], &Leveler),
        missing: Missing,
    ) -> Result<()> {
        *self = Self::default();
        let Self { runs, coded, others } = self;
        others.bind(row, columns, missing, &|column| leveler.uses(column))?;
        others.give_up(|column, position, reader| {
            let shortcut = reader.shortcut;
            let sort = if let Shortcut::Key(..) = shortcut { Sort::Key } else { Sort::Label };
            let Some(lookups) = leveler.direct_lookups(column, sort) else { return Some(reader) };
            if reader.spells_bits() && lookups.len() == 1 {
                coded.push(CodedField::new(position, lookups.start, reader));
                return None;
            } else if !matches!(shortcut, Shortcut::Key(..) | Shortcut::Utf8) {
                return Some(reader);
            }
            let numbers = lookups
                .map(|it| if sort == Sort::Key { leveler.lookups()[it].feature } else { it });
            let run = runs.iter().position(|it| it.shortcut == shortcut).unwrap_or_else(|| {
                runs.push(Run { shortcut, pairs: Vec::new() });
                runs.len() - 1
            });
            runs[run].pairs.extend(numbers.map(|number| (position as u32, number as u32)));
            None
        });
        Ok(())
    }
}

impl Run {
    /// # Safety
    /// The values at the run's positions are of its type.
    #[inline(always)]
    unsafe fn read(&self, values: &[NullableDatum], lookups: &[Lookup], levels: &mut Levels) {
        use {Native as N, Ordered as O};
        // SAFETY: as the caller promises.
        unsafe {
            match self.shortcut {
                // Constant types leave nothing to decide for each value.
                Shortcut::Key(N::Int, O::Integer) => {
                    self.read_keys(N::Int, O::Integer, values, levels)
                }
                Shortcut::Key(N::Double, O::Double) => {
                    self.read_keys(N::Double, O::Double, values, levels)
                }
                Shortcut::Key(native, ordered) => self.read_keys(native, ordered, values, levels),
                Shortcut::Utf8 => self.read_texts(values, lookups, levels),
                _ => unreachable!("such fields are in no run"),
            }
        }
    }

    /// # Safety
    /// The values at the run's positions are of this type.
    #[inline(always)]
    unsafe fn read_keys(
        &self,
        native: Native,
        ordered: Ordered,
        values: &[NullableDatum],
        levels: &mut Levels,
    ) {
        let (mut set_key, is_pointer) =
            (levels.key_setter(), matches!(native, Native::Numeric | Native::Interval));
        for &(position, feature) in &self.pairs {
            let NullableDatum { value, isnull } = values[position as usize];
            // SAFETY: as the caller promises. Any bits are a value of the other types.
            let key = if isnull && is_pointer { 0 } else { unsafe { native.key(value, ordered) } };
            set_key(feature as usize, key, isnull);
        }
    }

    /// # Safety
    /// The values at the run's positions are text in UTF-8.
    #[inline(always)]
    unsafe fn read_texts(&self, values: &[NullableDatum], lookups: &[Lookup], levels: &mut Levels) {
        for &(position, lookup) in &self.pairs {
            let (value, lookup) = (values[position as usize], &lookups[lookup as usize]);
            if value.isnull {
                lookup.read_label(None, levels);
            } else {
                // SAFETY: as the caller promises.
                lookup.read_label(Some(unsafe { varlena_bytes(value.value) }), levels);
            }
        }
    }
}
