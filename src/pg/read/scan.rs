//! Streams a relation's rows into compact columns, with the caller's rights.

use std::ffi::CStr;

use super::size::push_counted;
use super::target::TargetReader;
use super::{Reader, Selection};
use crate::learn::{Options, RowSample, TargetRule, class_of};
use crate::pg::errors::{ERRCODE_WRONG_OBJECT_TYPE, Report, Result};
use crate::pg::ffi::encoding::quote_identifier;
use crate::pg::ffi::{OwnedContext, spi};
use crate::pg::job::Job;
use crate::pg::relation::Relation;
use crate::runtime::{self, Phase};
use crate::table::{Cell, Column, Oddities, Table};

/// The settings under which a query gives its rows in the same order each time.
pub(super) const STEADY_ORDER: &[(&CStr, &CStr)] = &[
    (c"synchronize_seqscans", c"off"),
    (c"max_parallel_workers_per_gather", c"0"),
    (c"enable_async_append", c"off"),
    (c"enable_indexonlyscan", c"off"),
    (c"jit", c"off"),
];

/// The cells of one row, read on demand.
pub struct ScannedRow<'a> {
    readers: &'a mut [Reader],
    target: &'a mut TargetReader,
    values: &'a [pgrx::pg_sys::Datum],
    nulls: &'a [bool],
}

impl ScannedRow<'_> {
    #[inline(always)]
    fn target_and_weight(&mut self, table: &Table) -> Result<[Cell<'_>; 2]> {
        let value = |index: usize| (!*self.nulls.get(index)?).then(|| self.values[index]);
        // SAFETY: each reader was made for the type of its column in the query.
        unsafe { self.target.read([0, 1].map(|it| value(table.columns.len() + it)), table) }
    }

    /// Adds the first cells to `columns`, and returns roughly how many bytes they take.
    #[inline(always)]
    fn push_to(&mut self, columns: &mut [Column]) -> Result<usize> {
        let mut bytes = 0;
        let inputs = self.readers.iter_mut().zip(self.values).zip(self.nulls);
        for (column, ((reader, &value), &null)) in columns.iter_mut().zip(inputs) {
            // SAFETY: as above.
            unsafe { reader.push_to(&mut column.cells, (!null).then_some(value), &mut bytes) }?;
        }
        Ok(bytes)
    }
}

/// Calls `visit` for each row until it returns false. Rows always come in the same order, so that
/// sums over them come out the same. Returns the readers of the columns.
fn scan(
    source: &Relation,
    selection: &Selection,
    job: &Job,
    mut visit: impl FnMut(&mut ScannedRow) -> Result<bool>,
) -> Result<Vec<Reader>> {
    if !b"rvmfp".contains(&(source.catalog_entry().relkind as u8)) {
        return Err(Report::new(
            ERRCODE_WRONG_OBJECT_TYPE,
            format!("\"{}\" is not a table or view", source.name()),
        ));
    }
    let (mut fields, mut readers): (Vec<_>, Vec<Reader>) = selection.readers().into_iter().unzip();
    fields.extend(&selection.weights);
    let target = &mut TargetReader::new(selection)?;
    let (names, types): (Vec<_>, Vec<_>) =
        fields.iter().map(|field| (quote_identifier(&field.name), field.type_oid)).unzip();
    let query = format!("SELECT {} FROM {}", names.join(", "), source.sql_name());
    let estimate = source.catalog_entry().reltuples as u64;
    let (mut scratch, mut rows, mut outcome) = (OwnedContext::new(), 0, Ok(true));
    let mut receive = |values: &[_], nulls: &[_]| {
        if rows % 256 == 0 {
            job.control.report(Phase::ReadingRows, rows, (estimate > rows).then_some(estimate));
            job.poll();
        }
        rows += 1;
        outcome = scratch.run_and_reset(|| {
            visit(&mut ScannedRow { readers: &mut readers, target, values, nulls })
        });
        matches!(outcome, Ok(true))
    };
    spi::with_settings(STEADY_ORDER, || spi::stream(&query, &types, &mut receive))?;
    outcome.map(|_| readers)
}

/// Adding up a table's size takes time, so it is done only when the table may have passed a limit.
pub struct Gauge {
    pub limit: usize,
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

/// Reads the rows to train on. Past the memory budget, the `weighted` method keeps a sample.
pub fn read_sample(
    source: &Relation,
    selection: &Selection,
    rule: TargetRule,
    options: &Options,
    job: &Job,
) -> Result<RowSample> {
    let new_sample = || RowSample::new(selection.empty_table(), rule, options);
    let (mut sample, available) = (new_sample(), job.control.available());
    loop {
        stream_into(&mut sample, Gauge::new(available), source, selection, job)?;
        let (mut next, is_small) = (new_sample(), sample.table.rows < 10_000);
        if sample.has_too_many_classes()
            || job.run_unless(is_small, |control| sample.complete(&mut next, control))?
        {
            return Ok(sample);
        }
        sample = next;
    }
}

fn stream_into(
    sample: &mut RowSample,
    mut gauge: Gauge,
    source: &Relation,
    selection: &Selection,
    job: &Job,
) -> Result<()> {
    let mut was_full = false;
    let readers = scan(source, selection, job, |row| {
        if sample.has_outgrown_classes() {
            let is_small = sample.table.rows < 10_000;
            job.run_unless(is_small, |control| sample.become_quantity(control))?;
        }
        let [target, weight] = row.target_and_weight(&sample.table)?;
        let mut bytes = 2 * target.most_bytes() + weight.most_bytes();
        if sample.admit(target, weight)? {
            bytes += row.push_to(&mut sample.table.columns)?;
        }
        if let Err(error) = gauge.check(bytes, || sample.bytes()) {
            was_full = true;
            if !job.run(|control| sample.make_room(gauge.limit, control))? {
                return Err(error.into());
            }
        } else if sample.is_overfull() {
            job.run(|control| sample.trim(control))?;
        }
        Ok(!sample.has_too_many_classes())
    })?;
    for (column, mut reader) in sample.table.columns.iter_mut().zip(readers) {
        if reader.take_oddity() {
            column.spec.oddities = Oddities::Seen;
        }
    }
    if was_full {
        // How much room is left must not depend on which rows came last.
        job.run(|control| sample.make_room(gauge.limit, control))?;
    }
    Ok(())
}

/// Reads rows in batches that fit `gauge`, and passes each batch to `receive`. If the selection has
/// a target, rows without one, or of weight 0, are skipped.
pub fn read_batches(
    source: &Relation,
    selection: &Selection,
    job: &Job,
    mut gauge: Gauge,
    mut receive: impl FnMut(Table, runtime::Result<()>) -> Result<()>,
) -> Result<()> {
    let mut table = selection.empty_table();
    scan(source, selection, job, |row| {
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
        if let Err(full) = gauge.check(bytes, || table.bytes()) {
            receive(std::mem::replace(&mut table, selection.empty_table()), Err(full))?;
        }
        Ok(true)
    })?;
    receive(table, Ok(()))
}

/// Reads all rows, which must fit the memory budget.
pub fn read_table(source: &Relation, selection: &Selection, job: &Job) -> Result<Table> {
    let mut whole = Table::default();
    read_batches(source, selection, job, Gauge::new(job.control.available()), |table, is_all| {
        whole = table;
        Ok(is_all?)
    })?;
    Ok(whole)
}
