//! Streams the rows to train on into a sample.

use super::Selection;
use super::parallel::read_in_parallel;
use super::scan::{ScannedRow, check_is_readable, query, scan};
use super::shards::sample_on_shards;
use crate::diagnose::TargetRule;
use crate::intake::{Collected, Collecting, Finished, Sample};
use crate::pg::errors::Result;
use crate::pg::ffi::Relation;
use crate::pg::job::Job;
use crate::runtime::Phase;
use crate::task::Options;

/// The sample is measured whenever it may have grown by this many bytes.
const TENDED_BYTES: usize = 32 << 10;
/// Handing a smaller sample to the threads would take longer than the work.
const FEW_BYTES: usize = 1 << 20;

pub fn read_sample(
    source: &Relation,
    selection: &Selection,
    rule: TargetRule,
    options: &Options,
    job: &Job,
) -> Result<Sample<Collected>> {
    check_is_readable(source)?;
    let mut empty = Sample::new(selection.empty_table(), rule, options, &job.control);
    if let Some(sample) = sample_on_shards(source, selection, &empty, job)? {
        return Ok(sample);
    }
    loop {
        let mut intake = Intake::new(empty, source, job);
        if !read_in_parallel(&mut intake, source, selection)? {
            intake.read(&query(&selection.fields(), source), selection, false)?;
        }
        match intake.finish()? {
            Finished::Done(sample) => return Ok(sample),
            Finished::Again(sample) => empty = sample,
        }
    }
}

/// A sample that is being filled by a job.
pub struct Intake<'j> {
    pub sample: Sample<Collecting>,
    pub job: &'j Job,
    /// The planner's estimate of the source's rows.
    estimate: u64,
    /// The most bytes that have come since the sample was tended.
    added: usize,
}

impl<'j> Intake<'j> {
    pub fn new(sample: Sample<Collecting>, source: &Relation, job: &'j Job) -> Self {
        Self { sample, job, estimate: source.catalog_entry().reltuples as u64, added: 0 }
    }

    /// Reads a query of the selection's fields, in this process alone.
    pub fn read(&mut self, query: &str, selection: &Selection, has_priorities: bool) -> Result<()> {
        let mut readers = scan(query, selection, has_priorities, |row| self.add(row))?;
        readers.note_oddities(&mut self.sample.table);
        Ok(())
    }

    #[inline(always)]
    fn add(&mut self, row: &mut ScannedRow) -> Result<bool> {
        self.added += row.add_to(&mut self.sample)?;
        if self.added < TENDED_BYTES && !self.sample.has_outgrown_classes() {
            Ok(true)
        } else {
            self.tend()
        }
    }

    /// Drops rows if it is time to, and returns whether more are wanted.
    pub fn tend(&mut self) -> Result<bool> {
        let Self { sample, job, estimate, added } = self;
        let rows = sample.counts.seen();
        *added = 0;
        job.control.report(Phase::ReadingRows, rows, Some(*estimate).filter(|&all| all > rows));
        job.poll();
        job.run_unless(!sample.is_due() || sample.bytes() < FEW_BYTES, |control| {
            sample.tend(control)
        })
    }

    pub fn finish(self) -> Result<Finished> {
        self.job.run_unless(self.sample.bytes() < FEW_BYTES, |control| self.sample.finish(control))
    }
}
