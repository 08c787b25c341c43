//! Reads all the rows of a page into a model's levels, when the first of them is asked for.
//!
//! The query may never ask for the other rows, or have no right to. So a column is read ahead only
//! if reading it can neither fail nor call the server. The other columns are read row by row.

use std::ops::Range;

use super::{LevelReader, Missing};
use crate::model::{BatchScores, Predictor, Scoring};
use crate::pg::errors::Result;
use crate::pg::ffi::{DensePage, PageColumn};
use crate::pg::value::native::{Native, boolean_label};
use crate::pg::value::numeric;
use crate::pg::value::reader::Shortcut;
use crate::runtime::simd;
use crate::scale::{Batch, Lookup, Scale, Sort};
use crate::table::Ordered;

pub struct PageReader {
    /// The positions of the fields that are read ahead, and for each its type and its lookups.
    scanned: Vec<usize>,
    fields: Vec<(Shortcut, Range<usize>)>,
    /// The positions of the fields that `rest` reads.
    passed: Vec<usize>,
    rest: LevelReader,
    batch: Batch,
    /// Whether the batch has all that scores need, so that they are worked out ahead too.
    is_scored: bool,
    scores: BatchScores,
    /// Per row, whether it must be read alone: it has a long value, or lacks a column.
    is_left_out: Vec<bool>,
    keys: Vec<i64>,
    codes: Vec<u32>,
}

impl PageReader {
    /// A row's levels will hold the keys of the `kept_columns`. The batch keeps no other keys.
    #[cold]
    pub fn new(
        page: &DensePage,
        (scale, predictor): (&Scale, &Predictor),
        kept_columns: &[usize],
        missing: Missing,
    ) -> Result<Box<Self>> {
        let leveler = &predictor.leveler;
        let (mut scanned, mut fields, mut keyed) = (Vec::new(), Vec::new(), Vec::new());
        let mut take = |column, position, shortcut| {
            let sort = match shortcut {
                Shortcut::Key(Native::Interval, _) | Shortcut::Label | Shortcut::None => {
                    return false;
                }
                Shortcut::Key(..) => Sort::Key,
                Shortcut::Utf8 | Shortcut::Boolean => Sort::Label,
            };
            let Some(lookups) = leveler.batch_lookups(scale, column, sort) else { return false };
            if sort == Sort::Key {
                keyed.extend(leveler.lookups()[lookups.clone()].iter().map(|it| it.feature));
            }
            scanned.push(position);
            fields.push((shortcut, lookups));
            true
        };
        let mut rest = LevelReader::default();
        rest.bind(&page.blank_row(), (scale.columns(), leveler), missing, &mut take)?;
        Ok(Box::new(Self {
            scanned,
            fields,
            passed: rest.positions(),
            is_scored: rest.is_idle() && predictor.decides_by_scores(),
            rest,
            batch: Batch::new(scale, &keyed, kept_columns),
            scores: BatchScores::default(),
            is_left_out: Vec::new(),
            keys: Vec::new(),
            codes: Vec::new(),
        }))
    }

    /// Scores the present row, or returns false if that row must be read alone.
    #[inline(always)]
    pub fn score(
        &mut self,
        page: &mut DensePage,
        (scale, predictor): (&Scale, &Predictor),
        missing: Missing,
        scoring: &mut Scoring,
    ) -> Result<bool> {
        if !page.rows.has_columns() {
            self.read_ahead(page, predictor);
        }
        let line = page.rows.line();
        if self.is_left_out.get(line) != Some(&false) {
            return Ok(false);
        }
        if self.is_scored {
            self.batch.start_scored_row(line, &mut scoring.levels);
            predictor.leveler.check_labels(&mut scoring.levels);
            self.scores.copy_row(line, scoring);
            return Ok(true);
        }
        self.finish_row(page, (scale, predictor), missing, scoring).map(|()| true)
    }

    /// Reads the present row's other columns, and scores it.
    #[inline(never)]
    fn finish_row(
        &mut self,
        page: &mut DensePage,
        (scale, predictor): (&Scale, &Predictor),
        missing: Missing,
        scoring: &mut Scoring,
    ) -> Result<()> {
        simd::dispatch(
            #[inline(always)]
            || {
                let (leveler, levels) = (&predictor.leveler, &mut scoring.levels);
                self.batch.start_row(page.rows.line(), levels);
                if !self.rest.is_idle() {
                    let row = page.passed_row();
                    self.rest.read_fields(&row, (scale.columns(), leveler), missing, levels)?;
                }
                leveler.finish_from(&self.batch, levels);
                predictor.score(scoring);
                Ok(())
            },
        )
    }

    #[inline(never)]
    fn read_ahead(&mut self, page: &mut DensePage, predictor: &Predictor) {
        let rows = simd::dispatch(
            #[inline(always)]
            || {
                let rows = page.rows.find_columns(&self.scanned, &self.passed);
                self.is_left_out.clear();
                self.is_left_out.extend((0..rows).map(|line| !page.rows.is_complete(line)));
                let height = self.batch.start(rows);
                self.keys.resize(height, 0);
                self.codes.resize(height, 0);
                for index in 0..self.scanned.len() {
                    let (shortcut, lookups) = self.fields[index].clone();
                    let lookups = &predictor.leveler.lookups()[lookups];
                    self.read_column(page.rows.column(self.scanned[index]), shortcut, lookups);
                }
                rows
            },
        );
        if self.is_scored {
            simd::dispatch(
                #[inline(always)]
                || predictor.score_batch(&self.batch, rows, &mut self.scores),
            );
        }
    }

    #[inline(always)]
    fn read_column(&mut self, column: PageColumn, shortcut: Shortcut, lookups: &[Lookup]) {
        for row in column.long_rows() {
            self.is_left_out[row] = true;
        }
        if let Shortcut::Key(native, ordered) = shortcut {
            self.read_keys(column, native, ordered);
            for lookup in lookups {
                self.batch.read_keys(lookup.feature, &self.keys, column.nulls());
            }
            return;
        }
        for lookup in lookups {
            if shortcut == Shortcut::Utf8 {
                lookup.codes(column.texts(), &mut self.codes);
            } else {
                let known = [false, true].map(|truth| lookup.code(Some(boolean_label(truth))));
                for (code, word) in self.codes.iter_mut().zip(column.words()) {
                    *code = known[usize::from(word as u8 != 0)];
                }
            }
            self.batch.read_codes(lookup, &mut self.codes, column.nulls());
        }
    }

    #[inline(always)]
    fn read_keys(&mut self, column: PageColumn, native: Native, ordered: Ordered) {
        if native == Native::Numeric {
            let rows = self.keys.iter_mut().zip(&mut self.is_left_out);
            for ((key, is_left_out), (value, is_null)) in
                rows.zip(column.texts().zip(column.nulls()))
            {
                match numeric::short_value(value.text()) {
                    Some(value) => *key = numeric::short_key(value, ordered == Ordered::Integer),
                    None => *is_left_out |= !is_null,
                }
            }
            return;
        }
        for (key, word) in self.keys.iter_mut().zip(column.words()) {
            *key = word as i64;
        }
        native.specialise(
            ordered,
            #[inline(always)]
            |native, ordered| {
                for key in &mut self.keys[..self.is_left_out.len()] {
                    *key = native.key_of_word(*key as u64, ordered);
                }
            },
        );
    }
}
