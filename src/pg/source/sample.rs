//! Reads the rows to train on. Past the memory budget, the `weighted` method keeps a sample.

use super::Selection;
use super::parallel::read_in_parallel;
use super::scan::{ScannedRow, check_is_readable, query, scan};
use super::shards::sample_on_shards;
use crate::intake::{RowSample, TargetRule};
use crate::pg::errors::Result;
use crate::pg::job::Job;
use crate::pg::relation::Relation;
use crate::runtime::Phase;
use crate::task::Options;

/// The sample is measured whenever it may have grown by this much.
const TENDED_BYTES: usize = 32 << 10;
/// Handing fewer rows to the threads would take longer than the work.
const FEW_ROWS: usize = 50_000;

pub fn read_sample(
    source: &Relation,
    selection: &Selection,
    rule: TargetRule,
    options: &Options,
    job: &Job,
) -> Result<RowSample> {
    check_is_readable(source)?;
    let (budget, estimate) = (job.control.available(), source.catalog_entry().reltuples as u64);
    let new_intake = || {
        let sample = RowSample::new(selection.empty_table(), rule, options);
        Intake { sample, budget, job, estimate, added: 0, was_full: false }
    };
    if let Some(sample) = sample_on_shards(source, selection, &new_intake)? {
        return Ok(sample);
    }
    let mut intake = new_intake();
    loop {
        if !read_in_parallel(&mut intake, source, selection)? {
            intake.read(&query(&selection.fields(), source), selection, false)?;
        }
        let (mut sample, mut next) = (intake.finish()?, new_intake());
        if sample.has_too_many_classes() || sample.complete(&mut next.sample, &job.control)? {
            return Ok(sample);
        }
        intake = next;
    }
}

/// A sample that is being filled, and kept within the budget.
pub struct Intake<'j> {
    pub sample: RowSample,
    pub budget: usize,
    pub job: &'j Job,
    /// Of the source's rows.
    estimate: u64,
    added: usize,
    pub was_full: bool,
}

impl Intake<'_> {
    /// Reads a query of the selection's fields, in this process alone.
    pub fn read(&mut self, query: &str, selection: &Selection, has_priorities: bool) -> Result<()> {
        let mut readers = scan(query, selection, has_priorities, |row| self.add(row))?;
        readers.note_oddities(&mut self.sample.table);
        Ok(())
    }

    #[inline(always)]
    fn add(&mut self, row: &mut ScannedRow) -> Result<bool> {
        if self.sample.has_outgrown_classes() {
            self.become_quantity()?;
        }
        self.added += row.add_to(&mut self.sample)?;
        if self.added < TENDED_BYTES { Ok(true) } else { self.tend() }
    }

    pub fn become_quantity(&mut self) -> Result<()> {
        let sample = &mut self.sample;
        self.job.run_unless(sample.table.rows < FEW_ROWS, |it| sample.become_quantity(it))
    }

    /// Drops rows if it is time to, and returns whether more are wanted.
    pub fn tend(&mut self) -> Result<bool> {
        let Self { sample, budget, job, estimate, .. } = self;
        let rows = sample.rows_seen;
        job.control.report(Phase::ReadingRows, rows, Some(*estimate).filter(|&all| all > rows));
        job.poll();
        self.added = 0;
        sample.keep_up(&job.control)?;
        if sample.peak_bytes(*budget) > *budget {
            self.was_full = true;
            job.run(|control| sample.make_room(*budget, control))?;
        } else if sample.is_overfull() {
            job.run_unless(sample.bytes() < 100 * FEW_ROWS, |control| sample.trim(control))?;
        }
        Ok(!sample.has_too_many_classes())
    }

    pub fn finish(self) -> Result<RowSample> {
        let Self { mut sample, budget, job, was_full, .. } = self;
        if was_full || sample.peak_bytes(budget) > budget {
            // How much room is left must not depend on which rows came last.
            job.run(|control| sample.make_room(budget, control))?;
        }
        Ok(sample)
    }
}
