//! Trains on all folds but one and measures on that one, for each fold.

use std::time::Instant;

use super::{Error, InputError, Options, Pipeline, Result, RowSample, TargetRule, Tuning};
use crate::evaluate::Metrics;
use crate::fca::BitSet;
use crate::runtime::{Control, random, sorting};
use crate::table::{Cells, Column};

pub struct CrossValidation<'a> {
    pub options: &'a Options,
    pub folds: usize,
}

impl CrossValidation<'_> {
    /// The metrics and the number of hypotheses of each fold.
    pub fn run(&self, sample: &mut RowSample, control: &Control) -> Result<Vec<(Metrics, usize)>> {
        sample.trim(control)?;
        let table = &sample.table;
        if self.folds > table.rows {
            return Err(Error::Input(match table.rows {
                0 => InputError::NoRows,
                _ => {
                    InputError::OutOfRange { option: "folds", range: "at most the number of rows" }
                }
            }));
        }
        // Dealing the rows out by their targets gives each fold the same shares.
        let _copies = control.reserve(table.bytes() + 24 * table.rows)?;
        let ranks: Vec<i64> = match &table.target {
            Some(Column { cells: Cells::Keys { keys, .. }, .. }) => keys.clone(),
            target => target.iter().flat_map(|it| it.sorted_labels().1).map(i64::from).collect(),
        };
        let mut dealt: Vec<usize> = (0..table.rows).collect();
        let place = |&row: &usize| (ranks[row], random::hash(self.options.seed as u64, row as u64));
        sorting::sort_by_key(&mut dealt, place, control)?;
        let measure = |fold: usize| {
            let held_out = BitSet::from_members(
                table.rows,
                dealt.iter().copied().skip(fold).step_by(self.folds),
            );
            let validation = table.select(&held_out, control)?;
            let mut training = RowSample::of_table(
                table.select(&held_out.complement(), control)?,
                TargetRule::SETTLED,
                self.options,
                control,
            )?;
            let fit = Pipeline {
                options: self.options,
                validation: Some(&validation),
                started: Instant::now(),
                tuning: &Tuning::DEFAULT,
            };
            let version = fit.run(&mut training, control)?;
            Ok((version.metrics().cloned().unwrap_or_default(), version.model.hypotheses.len()))
        };
        (0..self.folds).map(measure).collect()
    }
}
