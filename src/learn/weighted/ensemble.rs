//! Boosts a few learners side by side until their held-out rows stop improving, and averages them.

use rayon::prelude::*;

use super::clean;
use super::fit::Fit;
use super::learner::{Learner, Rule, RuleSet, Setting};
use super::plan::Plan;
use super::scores::Losses;
use super::sweep::{is_full, sweep};
use crate::learn::ChainCounts;
use crate::runtime::{Phase, Result};

/// Held-out loss must fall by this much before any rule is believed.
const EVIDENCE: f64 = 4.5;
/// Tables with fewer rows hold out too few to tell when to stop.
const FEW_ROWS: usize = 40;
const SWEEPS_FOR_FEW_ROWS: usize = 4;
/// Training goes on to this multiple of the best number of sweeps, plus a few.
const PATIENCE: f64 = 1.2;
const PATIENCE_SWEEPS: usize = 2;
/// The fall in loss per held-out row that makes a rule worth having. The rules of many classes
/// are asked for less each.
const TOLERANCE: f64 = 3.5e-6;
/// The share of further sweeps in which the learners also fit the rows that they held out.
const ENCORE: f64 = 0.5;
/// The share of the held-out errors that may be left when a clean concept is looked for.
const CLEAN_ERRORS: f64 = 0.05;

struct Ensemble<'a> {
    plan: &'a Plan,
    setting: Setting<'a>,
    learners: Vec<Learner<'a>>,
    sweeps: usize,
    /// The held-out predictions after the best number of sweeps.
    best: Fit,
    best_sweeps: usize,
}

/// Also tells whether `max_rules` ended the training.
pub fn fit(setting: Setting, plan: &Plan) -> Result<(Fit, bool)> {
    let learner = |index: usize| {
        Learner::new(setting, (index < plan.learners).then_some(index as u8), index as u64)
    };
    let count = plan.learners + usize::from(!plan.is_averaged);
    let mut learners: Vec<_> = (0..count).into_par_iter().map(learner).collect::<Result<_>>()?;
    let baseline = Fit::measured(average(&learners, plan), &mut learners);
    let best = baseline.clone();
    let mut ensemble = Ensemble { plan, setting, learners, sweeps: 0, best, best_sweeps: 0 };
    let clean = ensemble.boost(baseline.losses)?;
    let is_clean = clean.is_some();
    let mut fit = clean.map_or_else(|| ensemble.finish(baseline), Ok)?;
    ensemble.learners.iter().for_each(|learner| fit.chain += learner.counts);
    Ok((fit, !is_clean && ensemble.learners.iter().any(|learner| is_full(learner, plan))))
}

impl Ensemble<'_> {
    fn has_few_rows(&self) -> bool {
        self.setting.data.layout.len() < FEW_ROWS
    }

    /// Returns a short model if the classes turn out to be a clean concept.
    fn boost(&mut self, baseline: Losses) -> Result<Option<Fit>> {
        // Two attempts, the second with far fewer errors left.
        let mut attempts = [CLEAN_ERRORS, CLEAN_ERRORS / 8.0].into_iter().peekable();
        loop {
            let patience = (self.best_sweeps as f64 * PATIENCE) as usize + PATIENCE_SWEEPS;
            let left = patience.min(self.plan.max_sweeps).saturating_sub(self.sweeps);
            if left == 0 || self.sweeps > 0 && self.setting.is_late() {
                return Ok(None);
            }
            let is_settled = self.advance(left.min(1 + self.sweeps / 8))?;
            self.measure();
            let errors = self.best.losses.doubtful as f64;
            if attempts.next_if(|share| errors <= share * baseline.doubtful as f64).is_some() {
                let found = &self.learners[0].set.rules;
                if let Some(clean) = clean::concept(self.setting, found, self.plan.max_rules)? {
                    return Ok(Some(clean));
                }
            }
            if is_settled {
                return Ok(None);
            }
        }
    }

    /// Runs more sweeps, and tells whether there was nothing left to learn.
    fn advance(&mut self, sweeps: usize) -> Result<bool> {
        self.setting.control.report(Phase::WeighingHypotheses, self.sweeps as u64, None);
        // However late it is, the first sweep runs, so that there is a model to keep.
        let may_stop = self.sweeps > 0;
        self.sweeps += sweeps;
        let run = |learner: &mut Learner| {
            (0..sweeps).try_fold(false, |_, _| sweep(learner, self.plan, may_stop))
        };
        self.learners.par_iter_mut().map(run).try_reduce(|| true, |a, b| Ok(a && b))
    }

    fn measure(&mut self) {
        let of_learner = |it: &mut Learner| it.scores.settle().losses(&it.held_out);
        let losses: Losses = self.learners.iter_mut().map(of_learner).sum();
        let rules = self.plan.rules_per_round * (self.sweeps - self.best_sweeps);
        let classes = self.setting.data.layout.scored_classes() as f64;
        let price = TOLERANCE * (self.plan.held_out_rows * rules) as f64 * classes.sqrt();
        let is_due = self.has_few_rows() && self.sweeps <= SWEEPS_FOR_FEW_ROWS;
        if is_due || losses.blend() + price < self.best.losses.blend() {
            self.best = Fit::measured(RuleSet::default(), &mut self.learners);
            self.best_sweeps = self.sweeps;
        }
    }

    fn finish(&mut self, baseline: Fit) -> Result<Fit> {
        let evidence = baseline.losses.log - self.best.losses.log;
        let mut fit = baseline;
        if self.has_few_rows() || evidence > EVIDENCE.min(fit.losses.log / 8.0) {
            self.learners.iter_mut().for_each(Learner::fit_all_rows);
            self.advance((self.best_sweeps as f64 * ENCORE).round() as usize)?;
            fit = Fit { set: average(&self.learners, self.plan), ..self.best.clone() };
        }
        Ok(Fit { chain: ChainCounts::default(), ..fit })
    }
}

fn average(learners: &[Learner], plan: &Plan) -> RuleSet {
    let learners = if plan.is_averaged { learners } else { &learners[plan.learners..] };
    let share = 1.0 / learners.len() as f64;
    let mut mean = RuleSet { priors: vec![0.0; learners[0].set.priors.len()], rules: Vec::new() };
    for RuleSet { priors, rules } in learners.iter().map(|learner| &learner.set) {
        mean.priors.iter_mut().zip(priors).for_each(|(mean, prior)| *mean += share * prior);
        let shrunk = |rule: &Rule| Rule { weight: share * rule.weight, ..rule.clone() };
        mean.rules.extend(rules.iter().map(shrunk));
    }
    mean
}
