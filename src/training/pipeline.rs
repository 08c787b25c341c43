//! From rows to a version: the one path that every way of training takes.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::examples::Examples;
use crate::diagnose::{Finding, leaking_column};
use crate::explain::{Attribution, Census};
use crate::fca::BitSet;
use crate::intake::{Arranged, Sample};
use crate::learn::{Trained, Tuning};
use crate::lifecycle::{Status, Training, Version};
use crate::model::{Method, Model};
use crate::objective::Metric;
use crate::runtime::Control;
use crate::scale::Variables;
use crate::table::{Cells, Column, Table};
use crate::task::{Options, Result};
use crate::validate::{Basis, Fitter, Measurer, check_roles};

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
    pub fn run(&self, sample: &mut Sample<Arranged>, control: &Control) -> Result<Version> {
        check_roles(&sample.table)?;
        sample.compact(self.validation.is_none(), control)?;
        let (version, is_counted) =
            sample.within_budget(control, |sample| self.attempt(sample, control))?;
        sample.findings.extend(is_counted.then_some(Finding::FrequencyTable));
        Ok(version)
    }

    /// Also says whether the rows were taken for a frequency table.
    fn attempt(&self, sample: &Sample<Arranged>, control: &Control) -> Result<(Version, bool)> {
        let (tuning, table, boosts) = (self.tuning, &sample.table, &sample.boosts());
        let options = self.options;
        let examples = Examples::of(sample, options, control)?;
        let fitter = |share: f64| {
            let end = |seconds: f64| self.started + Duration::from_secs_f64(share * seconds);
            let (deadline, keys) = (options.max_seconds.map(end), sample.keys());
            Fitter { options, tuning, deadline, boosts, keys, scaled: sample.scaled(), control }
        };
        let has_trial = options.method != Method::Weighted || options.order_by.is_some();
        let share = if has_trial && self.validation.is_none() { SHARE_OF_TIME } else { 1.0 };
        // What needs no model keeps a thread busy while the training has work for only one.
        let (fitted, profiles) =
            rayon::join(|| fitter(share).fit(&examples.table), || sample.profiles(control));
        let (Trained { mut model, chain, out_of_time, .. }, held_out) = fitted?;
        // Intents can fill the budget, and the trials build more beside them.
        let _memory = control.reserve(model.bytes())?;
        if let Cow::Owned(_) = examples.table {
            model.count_rows_of(table, control)?;
        }
        let census = take_census(&mut model, table, boosts, control)?;

        let importance = LazyCell::new(|| Attribution::new(&model, &census).importance(&model));
        let measurer = Measurer {
            fitter: &fitter(1.0),
            model: &model,
            table: &examples.table,
            entity: sample.entity().map(|index| &examples.table.columns[index]),
            importance: &|| (*importance).clone(),
        };
        let (quality, mut evidence) = measurer.run(held_out, self.validation)?;
        let score = Metric::main(&model).among(&evidence.scores);
        let is_suspicious = score.is_some_and(|score| score.value >= SUSPICIOUS_SCORE);
        let leak = is_suspicious.then(|| leaking_column(&examples.table, &importance)).flatten();
        evidence.leak = leak.map(|column| column.spec.name.clone());
        (evidence.has_copies, evidence.distinct) =
            (table.originals.is_some(), sample.distinct_rows());
        if evidence.has_copies && evidence.basis == Basis::HeldOut {
            evidence.basis = Basis::NewRows;
        }
        // A retraining must speak of the same class.
        let positive =
            options.positive.clone().or(model.positive.map(|it| model.classes[it].name.clone()));
        let training = Training {
            options: Options { positive, ..options.clone() },
            rows_seen: sample.counts.seen(),
            rows_skipped: sample.counts.skipped,
            rows_used: table.rows as u64,
            chain,
            quality,
            evidence: Some(evidence),
            profiles: profiles?,
            census,
            money_decimals: None,
            status: Status::Accepted,
            reason: out_of_time.then(|| "max_seconds ended the training".into()),
        };
        Ok((Version::new(model, training), examples.is_counted))
    }
}

/// Takes the values of single rows out of the model's scale, and counts the rows on what is left.
fn take_census(
    model: &mut Model,
    table: &Table,
    boosts: &BTreeMap<String, f64>,
    control: &Control,
) -> Result<Census> {
    let (variables, _weights) =
        (Variables::of(table, control)?, control.reserve_for::<f64>(table.rows)?);
    if table.originals.is_some() {
        // Copies do not make a value common.
        let _memory =
            control.reserve(table.bytes().div_ceil(table.rows) * table.original_count())?;
        let originals =
            &table.select(&BitSet::from_members(table.rows, table.original_rows()), control)?;
        model.drop_private_levels(originals, &Variables::of(originals, control)?, control)?;
    } else {
        model.drop_private_levels(table, &variables, control)?;
    }
    Ok(Census::take(model, table, &variables, &source_weights(table, boosts), control)?)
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
