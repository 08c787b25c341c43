//! From rows to a version: the one path that every way of training takes.

use std::time::Instant;

use rayon::prelude::*;

use super::{
    ClassWeight, Error, Options, Quality, Result, RowSample, Task, Trained, Training, Tuning,
    Version, train,
};
use crate::evaluate::{Charts, Outcomes, Profile};
use crate::model::{Class, Method, Predictor, attribute_percentages, round_weight};
use crate::runtime::{self, Control};
use crate::table::Table;

pub struct Pipeline<'a> {
    pub options: &'a Options,
    /// Rows to measure on, with the columns of the sample.
    pub validation: Option<&'a Table>,
    pub started: Instant,
    pub tuning: &'a Tuning,
}

impl Pipeline<'_> {
    /// Where the memory budget is too small, `weighted` shrinks the sample until it fits.
    pub fn run(&self, sample: &mut RowSample, control: &Control) -> Result<Version> {
        sample.trim(control)?;
        loop {
            let result = self.attempt(sample, control);
            let can_retry = matches!(&result, Err(error) if is_over_budget(error))
                && self.options.method == Method::Weighted;
            if !(can_retry && sample.shrink(control)?) {
                return result;
            }
        }
    }

    fn attempt(&self, sample: &RowSample, control: &Control) -> Result<Version> {
        let table = &sample.table;
        let _rows = control.reserve(sample.bytes() + 20 * table.rows)?;
        let mut task = Task::new(table, self.options, self.started)?;
        (task.measure, task.tuning) = (self.validation.is_none(), self.tuning);
        let Trained { mut model, held_out, chain, out_of_time } = train(&task, control)?;
        model.drop_private_levels(table, control)?;

        // Shrinking spared the rare classes, so a row stands for more rows in the common ones.
        let boost = |class: &Class| match sample.shrunk && model.quantity.is_none() {
            true => sample.seen_of(&class.name) as f64 / class.rows as f64,
            false => 1.0,
        };
        let boosts: Vec<f64> = model.classes.iter().map(boost).collect();
        for (class, &boost) in model.classes.iter_mut().zip(&boosts).filter(|it| *it.1 != 1.0) {
            class.prior = round_weight(class.prior + libm::log(boost));
            if self.options.class_weight == Some(ClassWeight::Balanced) {
                class.preference = round_weight(class.preference - libm::log(boost));
            }
        }

        let measure = || -> runtime::Result<Option<Quality>> {
            let outcomes = match (self.validation, &held_out) {
                (Some(rows), _) => {
                    let _memory = control.reserve(rows.rows * Outcomes::bytes_per_row(&model))?;
                    let mut outcomes = Outcomes::new(&model);
                    outcomes.add(&model, &Predictor::new(&model, control)?, rows, control)?;
                    outcomes
                }
                (None, Some(held_out)) => {
                    Outcomes::of_held_out(&model, held_out, table, &task.labels, &boosts)
                }
                (None, None) => return Ok(None),
            };
            let positive = model.class_of_interest();
            let metrics = outcomes.metrics(positive, control)?;
            let charts = Charts::of(&outcomes, model.classes.len(), positive, control)?;
            Ok((metrics.rows > 0).then_some(Quality { metrics, charts }))
        };
        let profile = |column| control.check().map(|()| Profile::of(column));
        let profile_all = || table.columns.par_iter().map(profile).collect::<runtime::Result<_>>();
        let estimate = || attribute_percentages(&model, table, control);
        let ((quality, percentages), profiles) =
            rayon::join(|| (measure(), estimate()), profile_all);
        let training = Training {
            options: self.options.clone(),
            rows_seen: sample.rows_seen,
            rows_skipped: sample.rows_skipped,
            rows_used: table.rows as u64,
            chain,
            quality: quality?,
            profiles: profiles?,
            percentages: percentages?,
            reason: out_of_time.then(|| "max_seconds ended the training".into()),
        };
        Ok(Version::new(model, training))
    }
}

fn is_over_budget(error: &Error) -> bool {
    matches!(error, Error::Stopped(runtime::Error::OverBudget { .. }))
}
