//! From rows to a version: the one path that every way of training takes.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::examples::Examples;
use crate::diagnose::{Finding, is_time, leaking_column};
use crate::explain::{Attribution, Census};
use crate::fca::BitSet;
use crate::intake::{Arranged, Sample, source_weights};
use crate::learn::{Trained, Tuning};
use crate::lifecycle::{Baseline, ComparedRows, Training, Version};
use crate::model::{Method, Model};
use crate::objective::Metric;
use crate::related::Histories;
use crate::runtime::Control;
use crate::scale::Variables;
use crate::table::Table;
use crate::task::{Options, Result};
use crate::validate::{Basis, Evidence, Fitter, Measurer, check_roles};

/// The share of `max_seconds` that the model gets if a trial is sure to follow.
const SHARE_OF_TIME: f64 = 0.6;
/// The score from which a leak is looked for. Below it, no column can nearly determine the target.
const SUSPICIOUS_SCORE: f64 = 0.95;

pub struct Pipeline<'a> {
    pub options: &'a Options,
    /// Rows to measure on, with the columns of the sample.
    pub validation: Option<&'a Table>,
    /// See [`Fitter::histories`].
    pub histories: Option<&'a Histories>,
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

    /// A fitter whose deadline is when `share` of `max_seconds` has passed.
    pub(super) fn fitter<'a>(
        &'a self,
        sample: &'a Sample<Arranged>,
        boosts: &'a BTreeMap<String, f64>,
        share: f64,
        control: &'a Control,
    ) -> Fitter<'a> {
        let Self { options, tuning, started, .. } = *self;
        let deadline = options.max_seconds.map(|it| started + Duration::from_secs_f64(share * it));
        Fitter {
            options,
            tuning,
            deadline,
            boosts,
            keys: sample.keys(),
            scaled: sample.scaled(),
            histories: self.histories,
            control,
        }
    }

    /// Returns the version, and whether the rows were taken for a frequency table.
    fn attempt(&self, sample: &Sample<Arranged>, control: &Control) -> Result<(Version, bool)> {
        let (options, table, boosts) = (self.options, &sample.table, &sample.boosts());
        let examples = Examples::of(sample, options, control)?;
        let fitter = |share| self.fitter(sample, boosts, share, control);
        let has_trial =
            options.method != Method::Weighted || table.time.is_some() || self.histories.is_some();
        let share = if has_trial && self.validation.is_none() { SHARE_OF_TIME } else { 1.0 };
        // The profiles need no model, so they keep a thread busy while the training has work for
        // only one.
        let (fitted, profiles) =
            rayon::join(|| fitter(share).fit(&examples.table), || sample.profiles(control));
        let (Trained { mut model, chain, out_of_time, misleading, .. }, held_out) = fitted?;
        // Intents can fill the budget, and the trials build more beside them.
        let _memory = control.reserve(model.bytes())?;
        if let Cow::Owned(_) = examples.table {
            model.count_rows_of(table, control)?;
        }
        let census = take_census(&mut model, table, boosts, control)?;

        let known = OnceLock::new();
        let importance =
            || known.get_or_init(|| Attribution::new(&model, &census).importance(&model));
        let measurer = Measurer {
            fitter: &fitter(1.0),
            model: &model,
            table: &examples.table,
            entity: sample.entity().map(|index| &examples.table.columns[index]),
            importance: &|| importance().clone(),
        };
        // The rows that the learner held out had helped to choose the derived columns.
        let held_out = held_out.filter(|_| self.histories.is_none() || table.time.is_some());
        let (quality, mut evidence) = measurer.run(held_out, self.validation)?;
        let score = Metric::main(&model).among(&evidence.scores);
        let is_suspicious = score.is_some_and(|score| score.value >= SUSPICIOUS_SCORE);
        // A single column is not reported as a leak, unless it was chosen from many derived ones.
        let has_choice = table.columns.len() > 1 || options.related.is_some();
        let find_leak = || leaking_column(&examples.table, importance());
        let (baseline, leak) = rayon::join(
            || Baseline::of(&model, sample, &ComparedRows::of(sample, control)?, control),
            || (is_suspicious && has_choice).then(find_leak).flatten(),
        );
        // A trend makes the time look like a leak.
        let leak = leak.filter(|it| {
            !(is_time(it) || it.spec.is_order)
                || !model
                    .slopes
                    .iter()
                    .any(|slope| table.columns[slope.column].spec.name == it.spec.name)
        });
        evidence.misleading = misleading;
        evidence.leak = leak.map(|column| column.spec.name.clone());
        if table.originals.is_some() && evidence.basis == Basis::HeldOut {
            evidence.basis = Basis::NewRows;
        }
        // The class of interest is stored, so that a retraining uses the same one.
        let positive =
            options.positive.clone().or(model.positive.map(|it| model.classes[it].name.clone()));
        let training = Training {
            options: Options { positive, ..options.clone() },
            chain,
            quality,
            profiles: profiles?,
            census,
            baseline: Some(baseline?.0),
            reason: out_of_time.then(|| "max_seconds ended the training".into()),
            ..described(sample, evidence)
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

/// The fields that a training and a refit both fill in from their sample.
pub(super) fn described(sample: &Sample<Arranged>, evidence: Evidence) -> Training {
    let (has_copies, distinct) = (sample.table.originals.is_some(), sample.distinct_rows());
    Training {
        rows_seen: sample.counts.seen(),
        rows_skipped: sample.counts.skipped,
        rows_used: sample.table.rows as u64,
        evidence: Some(Evidence { has_copies, distinct, ..evidence }),
        ..Training::default()
    }
}
