//! A few rules that make no error, where the rows' strata are classes that allow it.

use rayon::prelude::*;

use super::compact::Compact;
use super::{Boosted, Learner, Rule, Setting, merged};
use crate::learn::weighted::data::{Data, GROUP, MAX_LEVELS};
use crate::learn::weighted::search::Strategy;
use crate::model::round_weight;
use crate::runtime::Result;
use crate::scale::Axis;

/// The strongest boosted rules, which the search starts from.
const FIRST_RULES: usize = 6;

const STRATEGY: Strategy = Strategy {
    starts: 3,
    draws: 1,
    smoothing: 0.0,
    condition_cost: 0.0,
    relative_condition_cost: 0.02,
    visible: 1.0,
};
/// Every few rules cut the loss to this share, or the search ends.
const PROGRESS: f64 = 0.7;
const RIDGE: f64 = 0.01;

/// The shares of the errors of guessing at which a [`description`] is worth a first and a second
/// search. `None` where there can be none.
pub fn error_shares(Setting { data, loss, tuning, .. }: Setting) -> Option<[f64; 2]> {
    // Rules without errors would not need the slopes, which are in the model all the same.
    let has_classes = loss.examples(0).is_some() && data.layout.offsets.is_empty();
    has_classes.then_some([tuning.exact_start, tuning.exact_start / 8.0])
}

/// A short model, if there is one and held-out rows bear it out. It starts from the rules of a
/// `learner` that holds out the first fold.
pub fn description(learner: &Learner, max_rules: usize) -> Result<Option<Boosted>> {
    let (setting, found) = (learner.setting, &learner.set.rules);
    let (layout, tuning) = (setting.data.layout, setting.tuning);
    let max_rules = max_rules.min(tuning.exact_rules).min(layout.len() / tuning.exact_rules);
    let mut found = merged(found.to_vec(), round_weight);
    found.retain(|rule| !rule.premise.iter().any(|it| setting.data.is_key(it.feature)));
    found.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    // Rules for both of two classes can separate the rows without describing either class.
    let described = match layout.strata() {
        classes if classes > max_rules + 1 => Vec::new(),
        2 => vec![Some(0), Some(1)],
        _ => vec![None],
    };
    // All attempts keep their memory to the end, or what fits would depend on the threads.
    let start = |side| Description::new(learner, side, &found);
    let mut attempts: Vec<_> = described.into_par_iter().map(start).collect::<Result<_>>()?;
    let fits: Vec<Option<Boosted>> =
        attempts.par_iter_mut().map(|it| it.complete(max_rules)).collect::<Result<_>>()?;
    // Of equally short ones, the description of the rarer class says more.
    let length = |fit: &Boosted| {
        let rules = &fit.set.rules;
        (
            rules.len(),
            rules.first().map(|rule| layout.positions(rule.aim.output + rule.aim.side).len()),
        )
    };
    Ok(fits.into_iter().flatten().min_by_key(length))
}

/// Rules for one class, or for all.
struct Description<'a> {
    model: Compact<'a>,
    /// The share of the rows outside the largest class.
    guessing_errors: f64,
    /// The fitted rows that may stay on the wrong side.
    tolerated: usize,
    /// The held-out errors that are let pass, as a share of those that guessing would make.
    tolerated_share: f64,
}

impl<'a> Description<'a> {
    fn new(learner: &Learner<'a>, side: Option<usize>, found: &[Rule]) -> Result<Self> {
        let setting = learner.setting;
        let mut model = Compact::new(setting, Some(0), STRATEGY, RIDGE)?;
        model.learner.only_side = side;
        (model.learner.admission, model.learner.gained) =
            (learner.admission.without_keys(), f64::MAX);
        let is_wanted = |rule: &&Rule| side.is_none_or(|side| side == rule.aim.side);
        for rule in found.iter().filter(is_wanted).take(FIRST_RULES) {
            model.learner.keep(Rule { weight: 0.0, ..rule.clone() }, 0.0)?;
        }
        // These were counted when they were drawn.
        model.learner.counts = Default::default();
        model.refit(4)?;
        let (layout, tuning) = (setting.data.layout, setting.tuning);
        let sizes = || (0..layout.strata()).map(|class| layout.positions(class).len() as f64);
        // A true threshold can lie between two cuts.
        let rounding_errors = sizes().fold(f64::MAX, f64::min) / MAX_LEVELS as f64;
        let is_coarse = has_coarse_cuts(setting.data, model.learner.admission.admitted());
        Ok(Self {
            model,
            guessing_errors: 1.0 - sizes().fold(0.0, f64::max) / layout.len() as f64,
            tolerated: if is_coarse { rounding_errors as usize } else { 0 },
            tolerated_share: tuning.exact_errors
                + if is_coarse { 2.0 / MAX_LEVELS as f64 } else { 0.0 },
        })
    }

    fn complete(&mut self, max_rules: usize) -> Result<Option<Boosted>> {
        // Pruning is costly, and seldom mends more than a few errors.
        if !self.separate()? || self.held_out_errors() > 4.0 * self.tolerated_share {
            return Ok(None);
        }
        self.prune()?;
        if self.held_out_errors() > self.tolerated_share {
            return Ok(None);
        }
        let measured = Boosted::measured(Default::default(), [&mut self.model.learner]);
        self.model.fit_all_rows()?;
        self.model.refit(4)?;
        let is_exact = self.separate()? && self.model.size() <= max_rules;
        let Learner { set, counts, .. } = &self.model.learner;
        Ok(is_exact.then(|| Boosted { set: set.clone(), chain: *counts, ..measured }))
    }

    /// As a share of those that guessing would make.
    fn held_out_errors(&mut self) -> f64 {
        let Learner { scores, held_out, .. } = &mut self.model.learner;
        let errors = scores.losses(held_out).errors;
        errors as f64 / (self.guessing_errors * held_out.len() as f64)
    }

    /// Adds rules until the fitted rows are on their right sides, unless that looks hopeless.
    fn separate(&mut self) -> Result<bool> {
        let tuning = self.model.learner.setting.tuning;
        let (mut losses, mut stalls) = (self.model.losses(), 0);
        while losses.errors > self.tolerated {
            if self.model.size() > tuning.exact_rules
                || stalls == 2
                || self.model.learner.setting.is_late()
            {
                return Ok(false);
            }
            self.model.add(GROUP / 2)?;
            self.model.refit(2)?;
            let before = losses.loss;
            losses = self.model.losses();
            stalls += usize::from(losses.loss > PROGRESS * before);
        }
        Ok(true)
    }

    /// Removes the rules, weakest first, without which the rows are still separated.
    fn prune(&mut self) -> Result<()> {
        self.model.refit(2)?;
        let mut rules = self.model.learner.set.rules.clone();
        rules.sort_by(|a, b| a.weight.total_cmp(&b.weight));
        for rule in rules {
            let is_same = |it: &Rule| (it.aim, &it.premise) == (rule.aim, &rule.premise);
            let Some(index) = self.model.learner.set.rules.iter().position(is_same) else {
                continue;
            };
            self.model.attempt(|model| {
                model.remove(index);
                model.refit(2)?;
                Ok(model.losses().errors <= self.tolerated)
            })?;
        }
        Ok(())
    }
}

/// Whether some admitted column has more distinct values than cuts, going by their number.
fn has_coarse_cuts(data: &Data, admitted: &[bool]) -> bool {
    let mut axes =
        data.columns.iter().zip(admitted).filter(|it| *it.1).map(|it| &it.0.feature.axis);
    axes.any(|axis| matches!(axis, Axis::Interval(cuts) if cuts.len() > MAX_LEVELS * 3 / 4))
}
