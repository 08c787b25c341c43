//! The rows that a training uses: all of them, or as many as `max_rows` and the memory allow.

use super::occurrences::Occurrences;
use super::sampler::Sampler;
use super::{RowCounts, class_of};
use crate::diagnose::{Finding, TargetType};
use crate::fca::BitSet;
use crate::runtime::{self, Control};
use crate::table::entries::Entry;
use crate::table::{Cell, Cells, Column, ColumnSpec, NAN_KEY, Table, float_key};
use crate::task::{Error, InputError, MAX_CLASSES, Result};

pub struct Sample<S> {
    /// Every row has a target, and a weight if there are any.
    pub table: Table,
    /// The counts of the whole source.
    pub counts: RowCounts,
    /// Whether the memory budget, and not only `max_rows`, removed rows.
    pub is_shrunk: bool,
    pub findings: Vec<Finding>,
    pub(super) sampler: Sampler,
    pub(super) stage: S,
}

pub trait Stage: Sized + Send {
    /// Gives a priority to each row that has none.
    fn prioritise(sample: &mut Sample<Self>, control: &Control) -> runtime::Result<()> {
        sample.sampler.prioritise_all(&sample.table, control)
    }
}

impl<S: Stage> Sample<S> {
    pub(super) fn advance<T>(self, stage: T) -> Sample<T> {
        let Self { table, counts, is_shrunk, findings, sampler, .. } = self;
        Sample { table, counts, is_shrunk, findings, sampler, stage }
    }

    pub fn bytes(&self) -> usize {
        self.table.bytes() + self.counts.classes().bytes() + 4 * self.sampler.priorities.len()
    }

    /// The most bytes that the rows take until they are arranged, under this budget.
    pub fn peak_bytes(&self, budget: usize) -> usize {
        let table = &self.table;
        table.bytes()
            + self.counts.classes().bytes()
            + table.copied_bytes()
            + working_bytes(table.rows, budget)
    }

    pub fn check_class_count(&self) -> Result<()> {
        match self.table.target_name().filter(|_| self.counts.classes().len() > MAX_CLASSES) {
            Some(target) => Err(InputError::TooManyClasses { target: target.into() }.into()),
            None => Ok(()),
        }
    }

    /// Keeps the rows that `max_rows` and the last [`Self::shrink`] allow.
    pub(super) fn trim(&mut self, control: &Control) -> runtime::Result<()> {
        if self.sampler.keeps_all(self.table.rows) {
            return Ok(());
        }
        S::prioritise(self, control)?;
        self.retain(&self.sampler.kept(&self.table, control)?, control)
    }

    pub(super) fn retain(&mut self, rows: &BitSet, control: &Control) -> runtime::Result<()> {
        self.sampler.retain(rows);
        self.table.retain(rows, control)
    }

    /// Keeps only some rows, to save memory.
    pub fn thin_out(&mut self, rows: &BitSet, control: &Control) -> runtime::Result<()> {
        self.is_shrunk = true;
        self.retain(rows, control)
    }

    /// Drops about a quarter of the rows, sparing rare classes. It returns false if none can go.
    pub fn shrink(&mut self, control: &Control) -> runtime::Result<bool> {
        let before = self.table.rows;
        while self.table.rows == before && self.sampler.step_down() {
            self.trim(control)?;
        }
        self.is_shrunk |= self.table.rows < before;
        Ok(self.table.rows < before)
    }

    /// Runs `work`, and retries it on a smaller sample whenever it exceeds the memory budget.
    pub fn within_budget<T>(
        &mut self,
        control: &Control,
        mut work: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<T> {
        loop {
            let result = work(self);
            if !(result.as_ref().is_err_and(Error::is_over_budget) && self.shrink(control)?) {
                return result;
            }
        }
    }

    /// Reads the target's labels as numbers.
    pub(super) fn become_quantity(&mut self, given: TargetType, control: &Control) -> Result<()> {
        let Some(Column { spec, cells: Cells::Labels { dictionary, codes } }) = &self.table.target
        else {
            return Ok(());
        };
        let keys = dictionary.iter().map(|label| given.key(label)).collect::<Option<Vec<i64>>>();
        let keys = keys.ok_or_else(|| InputError::NotAQuantity { target: spec.name.clone() })?;
        for &key in &keys {
            class_of(&self.table, Cell::Key(key), Cell::Key(float_key(1.0)))?;
        }
        let keys = Vec::from_iter(codes.iter().map(|&code| keys[code as usize]));
        let present =
            BitSet::from_members(keys.len(), (0..keys.len()).filter(|&row| keys[row] != NAN_KEY));
        self.table.target = Some(Column::of_keys(ColumnSpec::numbers(&spec.name), keys));
        self.counts.rename(|class| (given.key(class) != Some(NAN_KEY)).then_some(b""));
        Ok(self.retain(&present, control)?)
    }
}

/// The bytes needed to thin out `rows` rows, or to arrange them.
pub(super) fn working_bytes(rows: usize, budget: usize) -> usize {
    (Sampler::BYTES_PER_ROW * rows + Occurrences::bytes_within(budget))
        .max(size_of::<Entry>() * rows)
}
