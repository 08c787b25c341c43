//! From rows to a version: the one path that every way of training takes.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::{Training, Version};
use crate::explain::{Attribution, Census};
use crate::intake::{Repeats, RowSample, Survey, counted_rows, leaking_column};
use crate::learn::{Trained, Tuning};
use crate::model::Method;
use crate::objective::Metric;
use crate::runtime::{self, Control};
use crate::scale::Variables;
use crate::table::{Cells, Column, Table};
use crate::task::{Options, Result};
use crate::validate::{Evidence, Fitter, Measurer, check_roles};

/// The share of `max_seconds` that the model gets if a trial is sure to follow.
const SHARE_OF_TIME: f64 = 0.6;
/// No column of a model with a lower score can all but determine the target.
const SUSPICIOUS_SCORE: f64 = 0.95;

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
        sample.prepare(|_| true, control)?;
        check_roles(&sample.table)?;
        sample.compact(self.validation.is_none(), control)?;
        sample.within_budget(control, |sample| self.attempt(sample, control))
    }

    fn attempt(&self, sample: &RowSample, control: &Control) -> Result<Version> {
        let (tuning, table) = (self.tuning, &sample.table);
        let options = &self.options.with_positive(table);
        let mut memory = control.reserve(sample.bytes())?;
        let counted = sample.counted_rows(options, control)?;
        memory.grow(counted.as_ref().map_or(0, Table::bytes))?;
        let (rows, boosts) = (counted.as_ref().unwrap_or(table), &sample.boosts());
        let fitter = |share: f64| {
            let end = |seconds: f64| self.started + Duration::from_secs_f64(share * seconds);
            Fitter { options, tuning, deadline: options.max_seconds.map(end), boosts, control }
        };
        let has_trial = options.method != Method::Weighted || options.order_by.is_some();
        let share = if has_trial && self.validation.is_none() { SHARE_OF_TIME } else { 1.0 };
        let survey = || sample.survey.clone().map_or_else(|| Survey::of(table, rows, control), Ok);
        // What needs no model keeps a thread busy while the training has work for only one.
        let (fitted, survey) = rayon::join(|| fitter(share).fit(rows), survey);
        let (
            (Trained { mut model, chain, out_of_time, .. }, held_out),
            Survey { profiles, entity },
        ) = (fitted?, survey?);
        // Intents can fill the budget, and the trials build more beside them.
        memory.grow(model.bytes())?;
        if counted.is_some() {
            model.count_rows_of(table, control)?;
        }
        let census = {
            let (variables, _weights) =
                (Variables::of(table, control)?, control.reserve(8 * table.rows)?);
            model.drop_private_levels(table, &variables, control)?;
            Census::take(&model, table, &variables, &source_weights(table, boosts), control)?
        };

        let importance = LazyCell::new(|| Attribution::new(&model, &census).importance(&model));
        let measurer = Measurer {
            fitter: &fitter(1.0),
            model: &model,
            table: rows,
            repeats: sample.repeats.unwrap_or_default(),
            entity: entity.map(|index| &rows.columns[index]),
            importance: &|| (*importance).clone(),
        };
        let (quality, evidence) = measurer.run(held_out, self.validation)?;
        let score = Metric::main(&model).among(&evidence.scores);
        let is_suspicious = score.is_some_and(|score| score.value >= SUSPICIOUS_SCORE);
        let leak = is_suspicious.then(|| leaking_column(rows, &importance)).flatten();
        let leak = leak.map(|column| column.spec.name.clone());
        let &RowSample { copies, distinct, .. } = sample;
        let may_have_copies = sample.repeats == Some(Repeats::Doubtful);
        let evidence = Evidence { leak, copies, may_have_copies, distinct, ..evidence };
        let training = Training {
            options: options.clone(),
            rows_seen: sample.rows_seen,
            rows_skipped: sample.rows_skipped,
            rows_used: table.rows as u64,
            chain,
            quality,
            evidence: Some(evidence),
            profiles,
            census,
            reason: out_of_time.then(|| "max_seconds ended the training".into()),
        };
        Ok(Version::new(model, training))
    }
}

/// How much of the source each row stands for. It is empty if all stand for as much.
fn source_weights(table: &Table, boosts: &BTreeMap<String, f64>) -> Vec<f64> {
    let mut weights = Vec::from_iter(table.weights.iter().flat_map(Column::numbers));
    if let Some(Column { cells: Cells::Labels { dictionary, codes }, .. }) = &table.target
        && !boosts.is_empty()
    {
        let boost = |code| boosts.get(&dictionary.text(code)).copied().unwrap_or(1.0);
        let of_code = Vec::from_iter((0..dictionary.len() as u32).map(boost));
        weights.resize(table.rows, 1.0);
        weights.iter_mut().zip(codes).for_each(|(it, &code)| *it *= of_code[code as usize]);
    }
    weights
}

impl RowSample {
    /// The rows that the sample has counted, if it is a frequency table. Limits on hypotheses speak
    /// of the rows as they are.
    pub(super) fn counted_rows(
        &self,
        options: &Options,
        control: &Control,
    ) -> runtime::Result<Option<Table>> {
        match self.shrunk || options.has_limits() {
            true => Ok(None),
            false => counted_rows(&self.table, control),
        }
    }
}
