//! A few rules that make no error, where the classes are a clean concept.

use rayon::prelude::*;

use super::compact::Compact;
use super::data::Data;
use super::fit::Fit;
use super::learner::{Learner, Rule, Setting, merged};
use super::levels::MAX_LEVELS;
use super::newton::GROUP;
use super::search::Effort;
use crate::runtime::Result;
use crate::scale::Axis;

const MAX_RULES: usize = 25;
/// With fewer rows than this to each rule, the classes may be separated by chance.
const ROWS_PER_RULE: usize = 25;
/// The strongest boosted rules, which the search starts from.
const FIRST_RULES: usize = 6;
/// On a clean concept every few rules cut the loss to this share, or less.
const PROGRESS: f64 = 0.7;
/// The held-out errors that are let pass, as a share of those that guessing would make.
const HELD_OUT_ERRORS: f64 = 0.008;
/// The same for fitted rows, where a true threshold can lie between two cuts.
const ROUNDING_ERRORS: f64 = 0.004;

const EFFORT: Effort = Effort {
    draws: 2,
    smoothing: 0.0,
    condition_cost: 0.0,
    damping: 1.0,
    visible: 1.0,
    refine: true,
};
const RIDGE: f64 = 0.01;

/// A short model, if there is one and held-out rows bear it out. `found` are rules that were
/// learned without the first fold.
pub fn concept(setting: Setting, found: &[Rule], max_rules: usize) -> Result<Option<Fit>> {
    let layout = &setting.data.layout;
    let max_rules = max_rules.min(MAX_RULES).min(layout.len() / ROWS_PER_RULE);
    let mut found = merged(found.to_vec());
    found.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    // Rules for both of two classes can separate the rows without describing either class.
    let described = match layout.classes() {
        classes if classes > max_rules + 1 => Vec::new(),
        2 => vec![Some(0), Some(1)],
        _ => vec![None],
    };
    let attempt = |class| Description::new(setting, class, &found)?.complete(max_rules);
    let fits: Vec<Option<Fit>> = described.into_par_iter().map(attempt).collect::<Result<_>>()?;
    // Of equally short ones, the description of the rarer class says more.
    let length = |fit: &Fit| {
        let rules = &fit.set.rules;
        (rules.len(), rules.first().map(|rule| layout.positions(rule.class).len()))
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
    fn new(setting: Setting<'a>, class: Option<usize>, found: &[Rule]) -> Result<Self> {
        let mut model = Compact::new(setting, Some(0), EFFORT, RIDGE)?;
        model.learner.only_class = class;
        let is_wanted = |rule: &&Rule| class.is_none_or(|class| class == rule.class);
        for rule in found.iter().filter(is_wanted).take(FIRST_RULES) {
            model.learner.keep(Rule { weight: 0.0, ..rule.clone() }, 0.0)?;
        }
        // These were counted when they were drawn.
        model.learner.counts = Default::default();
        model.refit(4)?;
        let layout = &setting.data.layout;
        let sizes = || (0..layout.classes()).map(|class| layout.positions(class).len() as f64);
        let rounding_errors = ROUNDING_ERRORS * sizes().fold(f64::MAX, f64::min);
        let is_coarse = has_coarse_cuts(setting.data);
        Ok(Self {
            model,
            guessing_errors: 1.0 - sizes().fold(0.0, f64::max) / layout.len() as f64,
            tolerated: if is_coarse { rounding_errors as usize } else { 0 },
            tolerated_share: HELD_OUT_ERRORS + if is_coarse { 2.0 * ROUNDING_ERRORS } else { 0.0 },
        })
    }

    fn complete(mut self, max_rules: usize) -> Result<Option<Fit>> {
        // Pruning is costly, and seldom mends more than a few errors.
        if !self.separate()? || self.held_out_errors() > 4.0 * self.tolerated_share {
            return Ok(None);
        }
        self.prune()?;
        if self.held_out_errors() > self.tolerated_share {
            return Ok(None);
        }
        let measured =
            Fit::measured(Default::default(), std::slice::from_mut(&mut self.model.learner));
        self.model.fit_all_rows()?;
        self.model.refit(4)?;
        let is_clean = self.separate()? && self.model.size() <= max_rules;
        let Learner { set, counts, .. } = self.model.learner;
        Ok(is_clean.then_some(Fit { set, chain: counts, ..measured }))
    }

    /// As a share of those that guessing would make.
    fn held_out_errors(&mut self) -> f64 {
        let Learner { scores, held_out, .. } = &mut self.model.learner;
        let errors = scores.settle().losses(held_out).doubtful;
        errors as f64 / (self.guessing_errors * held_out.len() as f64)
    }

    /// Adds rules until the fitted rows are on their right sides, unless that looks hopeless.
    fn separate(&mut self) -> Result<bool> {
        let (mut losses, mut stalls) = (self.model.losses(), 0);
        while losses.doubtful > self.tolerated {
            if self.model.size() > MAX_RULES || stalls == 2 || self.model.learner.setting.is_late()
            {
                return Ok(false);
            }
            self.model.add(GROUP / 2)?;
            let before = losses.log;
            losses = self.model.losses();
            stalls += usize::from(losses.log > PROGRESS * before);
        }
        Ok(true)
    }

    /// Removes the rules, weakest first, without which the rows are still separated.
    fn prune(&mut self) -> Result<()> {
        self.model.refit(2)?;
        let mut rules = self.model.learner.set.rules.clone();
        rules.sort_by(|a, b| a.weight.total_cmp(&b.weight));
        for rule in rules {
            let is_same = |it: &Rule| (it.class, &it.premise) == (rule.class, &rule.premise);
            let Some(index) = self.model.learner.set.rules.iter().position(is_same) else {
                continue;
            };
            self.model.attempt(|model| {
                model.remove(index);
                model.refit(2)?;
                Ok(model.losses().doubtful <= self.tolerated)
            })?;
        }
        Ok(())
    }
}

/// Whether some column has more distinct values than cuts, going by their number.
fn has_coarse_cuts(data: &Data) -> bool {
    let mut axes = data.columns.iter().map(|column| &column.feature.axis);
    axes.any(|axis| matches!(axis, Axis::Interval(cuts) if cuts.len() > MAX_LEVELS * 3 / 4))
}
