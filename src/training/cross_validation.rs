//! Trains on all folds but one and measures on that one, for each fold. With a time, each fold is a
//! period that is forecast from the periods before it.

use std::time::{Duration, Instant};

use super::Pipeline;
use super::examples::Examples;
use crate::diagnose::has_time_column;
use crate::evaluate::Metrics;
use crate::intake::{Arranged, Sample};
use crate::learn::Tuning;
use crate::lifecycle::Version;
use crate::related::Histories;
use crate::runtime::Control;
use crate::split::{Deal, Groups, Periods, Split};
use crate::table::{Column, Table};
use crate::task::{Error, InputError, Options, Result};
use crate::validate::{Basis, Fitter, check_roles};

pub struct CrossValidation<'a> {
    pub options: &'a Options,
    pub folds: usize,
    /// See [`Fitter::histories`].
    pub histories: Option<&'a Histories>,
}

pub struct CrossValidated {
    /// The metrics and the number of hypotheses of each fold.
    pub folds: Vec<(Metrics, usize)>,
    /// A training on all rows, if one was needed to tell how to make the folds.
    pub pilot: Option<Version>,
}

enum Folds {
    Dealt(Deal),
    Forward(Periods, Option<Groups>),
}

impl CrossValidation<'_> {
    pub fn run(&self, sample: &mut Sample<Arranged>, control: &Control) -> Result<CrossValidated> {
        check_roles(&sample.table)?;
        let pilot = self.pilot(sample, control)?;
        sample.compact(true, control)?;
        let basis = pilot.as_ref().and_then(|it| it.training.evidence.as_ref()).map(|it| &it.basis);
        let folds = sample.within_budget(control, |sample| self.attempt(sample, basis, control))?;
        Ok(CrossValidated { folds, pilot })
    }

    /// A training on all rows, if it may show that groups or a time flatter the score. The folds
    /// then follow the basis that it reports.
    fn pilot(&self, sample: &mut Sample<Arranged>, control: &Control) -> Result<Option<Version>> {
        let table = &sample.table;
        if table.time.is_some() || sample.entity().is_none() && !has_time_column(table) {
            return Ok(None);
        }
        let (options, tuning) = (self.options, &Tuning::DEFAULT);
        Pipeline {
            options,
            validation: None,
            histories: self.histories,
            started: Instant::now(),
            tuning,
        }
        .run(sample, control)
        .map(Some)
    }

    fn attempt(
        &self,
        sample: &Sample<Arranged>,
        basis: Option<&Basis>,
        control: &Control,
    ) -> Result<Vec<(Metrics, usize)>> {
        let options = self.options;
        let (examples, boosts) = (Examples::of(sample, options, control)?, &sample.boosts());
        let (table, _folds) =
            (&*examples.table, control.reserve_for::<usize>(examples.table.rows)?);
        // If the pilot's column cannot make the folds, they are made without it: no option names
        // that column, so an error about it would puzzle the user.
        let folds = self.make_folds(table, basis, control).or_else(|error| match error {
            Error::Input(_) if basis.is_some() => self.make_folds(table, None, control),
            error => Err(error),
        })?;
        let measure = |fold: usize| {
            let deadline =
                options.max_seconds.map(|it| Instant::now() + Duration::from_secs_f64(it));
            let (tuning, keys) = (&Tuning::DEFAULT, sample.keys());
            let fitter = Fitter {
                options,
                tuning,
                deadline,
                boosts,
                keys,
                scaled: sample.scaled(),
                histories: self.histories,
                control,
            };
            let split: Split = match &folds {
                Folds::Dealt(deal) => deal.split(fold, self.folds),
                Folds::Forward(periods, groups) => {
                    periods.split(fold + 1, groups.as_ref(), fitter.seed())
                }
            };
            // The first periods may be unfit for training, as when they have one class.
            let may_be_unfit = matches!(folds, Folds::Forward(..)) && fold + 1 < self.folds;
            let (model, outcomes) = match fitter.trial(table, &split) {
                Err(error) if may_be_unfit && !matches!(error, Error::Stopped(_)) => {
                    return Ok(Default::default());
                }
                trial => trial?,
            };
            Ok((outcomes.metrics(model.class_of_interest(), control)?, model.hypotheses.len()))
        };
        (0..self.folds).map(measure).collect()
    }

    fn make_folds(&self, table: &Table, basis: Option<&Basis>, control: &Control) -> Result<Folds> {
        if table.rows == 0 {
            return Err(InputError::NoRows.into());
        }
        let _memory = control.reserve(Groups::BYTES_PER_ROW * table.rows)?;
        let named = |name: &String| table.columns.iter().find(|column| column.spec.name == *name);
        let (group, time) = match basis {
            Some(Basis::NewGroups(name)) => (table.group.as_ref().or(named(name)), None),
            Some(Basis::Latest(name)) => (table.bond(), named(name)),
            _ => (table.bond(), table.time.as_ref()),
        };
        let groups = group.map(|column| Groups::by_column(column, control)).transpose()?;
        let too_few = |option, column: &Column, needed| {
            Err(InputError::TooFewValues { option, column: column.spec.name.clone(), needed }
                .into())
        };
        if let Some(time) = time {
            let periods = Periods::new(time, self.folds + 1, control)?;
            return match periods.count() > self.folds {
                true => Ok(Folds::Forward(periods, groups)),
                false => too_few("order_by", time, self.folds + 1),
            };
        }
        let groups = groups.unwrap_or_else(|| Groups::of_single_rows(table.rows));
        match group.filter(|it| !it.spec.name.is_empty()) {
            _ if groups.count >= self.folds => {
                Ok(Folds::Dealt(Deal::new(table, &groups, self.options.seed as u64, control)?))
            }
            Some(column) => too_few("group_by", column, self.folds),
            None => {
                Err(InputError::OutOfRange { option: "folds", range: "at most the number of rows" }
                    .into())
            }
        }
    }
}
