//! Streams a relation's rows into compact columns, with the caller's rights.

use std::ffi::CStr;

use pgrx::pg_sys::{self, Oid};

use super::Selection;
use super::refused::{RefusedTexts, TextChecks};
use super::target::TargetReader;
use crate::intake::{Collecting, Sample, Sieve, class_of};
use crate::pg::errors::{ERRCODE_WRONG_OBJECT_TYPE, Report, Result};
use crate::pg::ffi::encoding::quote_identifier;
use crate::pg::ffi::{Field, OwnedContext, Relation, Values, spi};
use crate::pg::job::Job;
use crate::pg::value::Reader;
use crate::pg::value::size::push_counted;
use crate::pg::visibility::for_reading;
use crate::runtime::{self, Phase};
use crate::table::{Cell, Column, Oddities, Table, Terms};

/// The settings under which a query gives its rows in the same order each time.
pub(super) const STEADY_ORDER: &[(&CStr, &CStr)] = &[
    (c"synchronize_seqscans", c"off"),
    (c"max_parallel_workers_per_gather", c"0"),
    (c"enable_async_append", c"off"),
    (c"enable_indexonlyscan", c"off"),
    (c"jit", c"off"),
];

/// The readers of the fields of a selection.
pub struct RowReaders {
    columns: Vec<Reader>,
    target: TargetReader,
}

impl RowReaders {
    pub fn new(selection: &Selection) -> Result<Self> {
        let columns = selection.readers().into_iter().map(|(_, reader)| reader).collect();
        Ok(Self { columns, target: TargetReader::new(selection)? })
    }

    /// The row with these `values` of [`Selection::fields`].
    #[inline(always)]
    pub fn row<'a>(&'a mut self, values: Values<'a>) -> ScannedRow<'a> {
        ScannedRow { readers: self, values, priority: None }
    }

    /// Marks the columns in which odd values have been read.
    pub fn note_oddities(&mut self, table: &mut Table) {
        for (column, reader) in table.columns.iter_mut().zip(&mut self.columns) {
            if reader.take_oddity() {
                column.spec.oddities = Oddities::Seen;
            }
        }
    }
}

/// The cells of one row, read on demand.
pub struct ScannedRow<'a> {
    readers: &'a mut RowReaders,
    values: Values<'a>,
    /// The priority that the row got from the server that sampled it.
    priority: Option<u32>,
}

impl ScannedRow<'_> {
    #[inline(always)]
    fn target_and_weight(&mut self, table: &Table) -> Result<[Cell<'_>; 2]> {
        let values = [0, 1].map(|it| self.values.get(table.columns.len() + it));
        self.readers.target.read(values, table)
    }

    /// Adds the first cells to `columns`, and returns roughly how many bytes they take.
    #[inline(always)]
    fn push_to(&mut self, columns: &mut [Column]) -> Result<usize> {
        let mut bytes = 0;
        let inputs = self.readers.columns.iter_mut().zip(self.values.iter());
        for (column, (reader, value)) in columns.iter_mut().zip(inputs) {
            reader.push_to(&mut column.cells, value, &mut bytes)?;
        }
        Ok(bytes)
    }

    /// Returns about the most bytes that this adds to the sample.
    #[inline(always)]
    pub fn add_to(&mut self, sample: &mut Sample<Collecting>) -> Result<usize> {
        let [target, weight] = self.target_and_weight(&sample.table)?;
        let bytes = target.most_bytes();
        if !sample.admit(target, weight)? {
            return Ok(bytes);
        }
        self.priority.into_iter().for_each(|priority| sample.set_priority(priority));
        Ok(bytes + self.push_to(&mut sample.table.columns)?)
    }

    /// See [`class_of`].
    pub fn class(&mut self, table: &Table) -> Result<Option<&[u8]>> {
        let [target, weight] = self.target_and_weight(table)?;
        Ok(class_of(table, target, weight)?)
    }

    /// The priority that the row would have in a sample, if it passes the sieve.
    pub fn priority(&mut self, table: &Table, sieve: &mut Sieve) -> Result<Option<u32>> {
        if self.class(table)?.is_none() {
            return Ok(None);
        }
        let mut digest = 0u64;
        for (place, column) in table.columns.iter().enumerate() {
            let value = self.values.get(place);
            let cell = self.readers.columns[place].read(value)?;
            digest = digest.wrapping_add(Terms::of_cell(&column.spec, cell));
        }
        let cells @ [target, weight] = self.target_and_weight(table)?;
        for (column, cell) in table.all_columns().skip(table.columns.len()).zip(cells) {
            digest = digest.wrapping_add(Terms::of_cell(&column.spec, cell));
        }
        Ok(sieve.pass(class_of(table, target, weight)?.unwrap_or_default(), digest))
    }
}

pub fn check_is_readable(source: &Relation) -> Result<()> {
    if b"rvmfp".contains(&(source.catalog_entry().relkind as u8)) {
        return Ok(());
    }
    let message = format!("\"{}\" is not a table or view", source.name());
    Err(Report::new(ERRCODE_WRONG_OBJECT_TYPE, message))
}

pub fn column_list(fields: &[&Field]) -> String {
    Vec::from_iter(fields.iter().map(|field| quote_identifier(&field.name))).join(", ")
}

pub fn query(fields: &[&Field], source: &Relation) -> String {
    format!("SELECT {} FROM {}", column_list(fields), source.sql_name())
}

pub fn stream(text: &str, types: &[Oid], receive: &mut dyn FnMut(Values) -> bool) -> Result<()> {
    spi::with_settings(STEADY_ORDER, || {
        spi::stream(spi::Query { text, types, snapshot: for_reading }, receive)
    })
}

/// Calls `visit` for each row of a query of the selection's fields, and perhaps of a priority, until
/// it returns false. Rows always come in the same order, so that sums over them come out the same.
pub fn scan(
    query: &str,
    selection: &Selection,
    has_priorities: bool,
    mut visit: impl FnMut(&mut ScannedRow) -> Result<bool>,
) -> Result<RowReaders> {
    let mut types = Vec::from_iter(selection.fields().iter().map(|field| field.type_oid));
    let (mut readers, fields) = (RowReaders::new(selection)?, types.len());
    types.extend(has_priorities.then_some(pg_sys::INT8OID));
    let (mut scratch, mut outcome) = (OwnedContext::new(), Ok(true));
    let mut receive = |values: Values| {
        let priority = values.get(fields).map(|it| it.word() as u32);
        let mut row = ScannedRow { readers: &mut readers, values: values.first(fields), priority };
        outcome = scratch.run_and_reset(|| visit(&mut row));
        matches!(outcome, Ok(true))
    };
    stream(query, &types, &mut receive)?;
    outcome.map(|_| readers)
}

/// Adding up a table's size takes time, so it is done only when the table may have passed a limit.
pub struct Gauge {
    limit: usize,
    most_bytes: usize,
}

impl Gauge {
    /// Columns grow by doubling, so a table may take only half of the memory that is available.
    pub fn new(available: usize) -> Self {
        Self { limit: available / 2, most_bytes: 0 }
    }

    /// For rows that are predicted a batch at a time, and then dropped.
    pub fn of_batches(job: &Job) -> Self {
        const BATCH_BYTES: usize = 16 << 20;
        Self::new(BATCH_BYTES.min(job.control.available() / 2))
    }

    /// Leaves room for derived columns, if the rows are to get any.
    pub fn sparing(self, has_derived: bool) -> Self {
        Self { limit: self.limit / if has_derived { 16 } else { 1 }, ..self }
    }

    /// Notes that a table has grown by at most `added` bytes, and checks it against the limit.
    #[inline(always)]
    pub fn check(&mut self, added: usize, measure: impl FnOnce() -> usize) -> runtime::Result<()> {
        self.most_bytes += added;
        if self.most_bytes > self.limit {
            self.most_bytes = measure();
            if self.most_bytes > self.limit {
                return Err(runtime::Error::OverBudget {
                    needed: 2 * self.most_bytes,
                    budget: 2 * self.limit,
                });
            }
        }
        Ok(())
    }
}

/// Reads rows in batches that fit `gauge`, and passes each batch to `receive` with the texts that
/// its columns refuse. If the selection has a target, rows without one, or of weight 0, are skipped.
pub fn read_batches(
    source: &Relation,
    selection: &Selection,
    job: &Job,
    mut gauge: Gauge,
    mut receive: impl FnMut(Table, Vec<RefusedTexts>, runtime::Result<()>) -> Result<()>,
) -> Result<()> {
    check_is_readable(source)?;
    let (mut table, mut checks, mut rows) =
        (selection.empty_table(), TextChecks::new(selection), 0);
    let estimate = source.catalog_entry().reltuples as u64;
    scan(&query(&selection.fields(), source), selection, false, |row| {
        if rows % 256 == 0 {
            job.control.report(Phase::ReadingRows, rows, (estimate > rows).then_some(estimate));
            job.poll();
        }
        rows += 1;
        let mut bytes = 0;
        if table.target.is_some() {
            let cells @ [target, weight] = row.target_and_weight(&table)?;
            if class_of(&table, target, weight)?.is_none() {
                return Ok(true);
            }
            for (column, cell) in table.target.iter_mut().chain(&mut table.weights).zip(cells) {
                push_counted(&mut column.cells, cell, &mut bytes)?;
            }
        }
        bytes += row.push_to(&mut table.columns)?;
        table.rows += 1;
        checks.run(&table, &row.values)?;
        if let Err(full) = gauge.check(bytes, || table.bytes()) {
            receive(
                std::mem::replace(&mut table, selection.empty_table()),
                checks.take(),
                Err(full),
            )?;
        }
        Ok(true)
    })?;
    receive(table, checks.take(), Ok(()))
}

/// Reads all rows, which must fit the memory budget.
pub fn read_table(source: &Relation, selection: &Selection, job: &Job) -> Result<Table> {
    let mut whole = Table::default();
    read_batches(
        source,
        selection,
        job,
        Gauge::new(job.control.available()),
        |table, _, is_all| {
            whole = table;
            Ok(is_all?)
        },
    )?;
    Ok(whole)
}
