//! Reads rows into a model's levels, with a tight loop for each common type of column.

use super::coded::CodedField;
use super::{Missing, RowReader};
use crate::pg::errors::Result;
use crate::pg::ffi::Row;
use crate::pg::value::native::Native;
use crate::pg::value::reader::Shortcut;
use crate::scale::{Leveler, Levels, Lookup, Sort};
use crate::table::{ColumnSpec, Ordered};

#[derive(Default)]
pub struct LevelReader {
    runs: Vec<Run>,
    coded: Vec<CodedField>,
    /// Reads the columns that are neither in a run nor coded.
    pub others: RowReader,
}

/// The fields of one type that lookups take as they are.
struct Run {
    shortcut: Shortcut,
    /// A field's position, and the number of a lookup or, for keys, of a feature.
    pairs: Vec<(u32, u32)>,
}

impl LevelReader {
    /// Finds a row's levels. It is a kernel, for `simd::dispatch`.
    #[inline(always)]
    pub fn read(
        &mut self,
        row: &Row,
        (columns, leveler): (&[ColumnSpec], &Leveler),
        missing: Missing,
        levels: &mut Levels,
    ) -> Result<()> {
        if row.json().is_none() && !self.others.suits(row) {
            self.bind(row, (columns, leveler), missing, &mut |_, _, _| false)?;
        }
        levels.start_row();
        self.read_fields(row, (columns, leveler), missing, levels)?;
        leveler.finish(levels);
        Ok(())
    }

    /// Reads the bound fields into `levels`, whose row has been started.
    #[inline(always)]
    pub(super) fn read_fields(
        &mut self,
        row: &Row,
        (columns, leveler): (&[ColumnSpec], &Leveler),
        missing: Missing,
        levels: &mut Levels,
    ) -> Result<()> {
        for run in &self.runs {
            run.read(row, leveler.lookups(), levels);
        }
        for field in &mut self.coded {
            field.read(row, leveler.lookups(), levels);
        }
        if row.json().is_some() || !self.others.is_idle() {
            self.read_others(row, (columns, leveler), missing, levels)?;
        }
        Ok(())
    }

    /// The positions of the bound fields in the row.
    pub(super) fn positions(&self) -> Vec<usize> {
        let in_runs = self.runs.iter().flat_map(|run| &run.pairs).map(|pair| pair.0 as usize);
        let coded = self.coded.iter().map(|field| field.position);
        in_runs.chain(coded).chain(self.others.positions()).collect()
    }

    /// Whether this reader has no column to read.
    #[inline(always)]
    pub(super) fn is_idle(&self) -> bool {
        self.runs.is_empty() && self.coded.is_empty() && self.others.is_idle()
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

    /// Chooses how to read each field. A field is first offered to `take`, with its column, its
    /// position and its shortcut. This reader leaves out the fields that are taken.
    #[cold]
    pub(super) fn bind(
        &mut self,
        row: &Row,
        (columns, leveler): (&[ColumnSpec], &Leveler),
        missing: Missing,
        take: &mut dyn FnMut(usize, usize, Shortcut) -> bool,
    ) -> Result<()> {
        *self = Self::default();
        let Self { runs, coded, others } = self;
        others.bind(row, columns, missing, &|column| leveler.uses(column))?;
        others.give_up(|column, position, reader| {
            let shortcut = reader.shortcut;
            if take(column, position, shortcut) {
                return None;
            }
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
    #[inline(always)]
    fn read(&self, row: &Row, lookups: &[Lookup], levels: &mut Levels) {
        match self.shortcut {
            Shortcut::Key(native, ordered) => native.specialise(
                ordered,
                #[inline(always)]
                |native, ordered| self.read_keys(native, ordered, row, levels),
            ),
            Shortcut::Utf8 => self.read_texts(row, lookups, levels),
            _ => unreachable!("such fields are in no run"),
        }
    }

    #[inline(always)]
    fn read_keys(&self, native: Native, ordered: Ordered, row: &Row, levels: &mut Levels) {
        let (mut set_key, is_pointer) =
            (levels.key_setter(), matches!(native, Native::Numeric | Native::Interval));
        for &(position, feature) in &self.pairs {
            let (word, is_null) = row.word(position as usize);
            let key = match is_pointer {
                true => row.get(position as usize).map_or(0, |it| native.key(it, ordered)),
                false => native.key_of_word(word, ordered),
            };
            set_key(feature as usize, key, is_null);
        }
    }

    #[inline(always)]
    fn read_texts(&self, row: &Row, lookups: &[Lookup], levels: &mut Levels) {
        for &(position, lookup) in &self.pairs {
            let lookup = &lookups[lookup as usize];
            match row.get(position as usize) {
                Some(text) => lookup.read_label(Some(text.bytes()), levels),
                None => lookup.read_label(None, levels),
            }
        }
    }
}
