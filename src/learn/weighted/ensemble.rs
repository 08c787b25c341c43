//! Boosts a few learners side by side until their held-out rows stop improving, and averages them.

use rayon::prelude::*;

use super::compact;
use super::fit::Fit;
use super::learner::{Learner, Rule, RuleSet, Setting};
use super::newton::GROUP;
use super::plan::Plan;
use super::scores::Losses;
use crate::fca::Result;
use crate::learn::ChainCounts;

/// A class whose residuals add up to less has nothing left to learn.
const SETTLED_MASS: f64 = 0.25;
/// A class with a smaller share of the largest residuals sits a sweep out.
const MINOR_SHARE: f64 = 0.04;
/// Held-out loss must fall by this much before any rule is believed.
const EVIDENCE: f64 = 3.0;
/// Tables with fewer rows hold out too few to tell when to stop.
const FEW_ROWS: usize = 40;
const SWEEPS_FOR_FEW_ROWS: usize = 4;
/// Training goes on to this multiple of the best number of sweeps, plus a few.
const PATIENCE: f64 = 1.2;
const PATIENCE_SWEEPS: usize = 3;
/// The fall in loss per held-out row that a sweep must bring to be worth its rules.
const TOLERANCE: f64 = 3e-05;
/// The share of further sweeps in which the learners also fit the rows that they held out.
const ENCORE: f64 = 0.5;
/// The share of the held-out errors that may be left when a clean concept is looked for.
const CLEAN_ERRORS: f64 = 0.05;
const DOUBT: f64 = 2.0;
const RIDGE_FLOOR: f64 = 0.05;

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
    let learner = |fold: u8| Learner::new(setting, Some(fold), fold.into());
    let mut learners: Vec<_> =
        (0..plan.learners as u8).into_par_iter().map(learner).collect::<Result<_>>()?;
    let baseline = Fit::measured(average(&learners), &mut learners);
    let best = baseline.clone();
    let mut ensemble = Ensemble { plan, setting, learners, sweeps: 0, best, best_sweeps: 0 };
    if let Some(clean) = ensemble.boost(baseline.losses)? {
        return Ok((clean, false));
    }
    let fit = ensemble.finish(baseline)?;
    Ok((fit, ensemble.learners.iter().any(|learner| is_full(learner, plan))))
}

fn is_full(learner: &Learner, plan: &Plan) -> bool {
    learner.set.rules.len() >= plan.max_rules / plan.learners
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
            if left == 0 || self.setting.is_late() {
                return Ok(None);
            }
            let is_settled = self.advance(left.min(1 + self.sweeps / 8))?;
            self.measure();
            let errors = self.best.losses.doubtful as f64;
            if attempts.next_if(|share| errors <= share * baseline.doubtful as f64).is_some() {
                let found = &self.learners[0].set.rules;
                if let Some(clean) =
                    compact::clean_concept(self.setting, found, self.plan.max_rules)?
                {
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
        self.setting.control.report("weighing hypotheses", self.sweeps as u64, None);
        self.sweeps += sweeps;
        let run =
            |learner: &mut Learner| (0..sweeps).try_fold(false, |_, _| sweep(learner, self.plan));
        self.learners.par_iter_mut().map(run).try_reduce(|| true, |a, b| Ok(a && b))
    }

    fn measure(&mut self) {
        let of_learner = |it: &mut Learner| it.scores.settle().losses(&it.held_out);
        let losses: Losses = self.learners.iter_mut().map(of_learner).sum();
        let price = TOLERANCE
            * (self.learners[0].scored_classes() as f64).sqrt()
            * (self.plan.held_out_rows * (self.sweeps - self.best_sweeps)) as f64;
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
            self.learners.iter_mut().for_each(|learner| learner.scores.fit_all_rows());
            self.advance((self.best_sweeps as f64 * ENCORE).round() as usize)?;
            fit = Fit { set: average(&self.learners), ..self.best.clone() };
        }
        fit.chain = ChainCounts::default();
        self.learners.iter().for_each(|learner| fit.chain += learner.counts);
        Ok(fit)
    }
}

fn average(learners: &[Learner]) -> RuleSet {
    let share = 1.0 / learners.len() as f64;
    let mut mean = RuleSet { priors: vec![0.0; learners[0].set.priors.len()], rules: Vec::new() };
    for RuleSet { priors, rules } in learners.iter().map(|learner| &learner.set) {
        mean.priors.iter_mut().zip(priors).for_each(|(mean, prior)| *mean += share * prior);
        let shrunk = |rule: &Rule| Rule { weight: share * rule.weight, ..rule.clone() };
        mean.rules.extend(rules.iter().map(shrunk));
    }
    mean
}

/// Adds a group of rules to each class, and tells whether none had anything left to learn.
fn sweep(learner: &mut Learner, plan: &Plan) -> Result<bool> {
    let mut is_settled = true;
    let least_mass = SETTLED_MASS.max(std::mem::take(&mut learner.largest_mass) * MINOR_SHARE);
    for class in 0..learner.scored_classes() {
        learner.setting.control.check()?;
        if learner.setting.is_late() || is_full(learner, plan) {
            break;
        }
        let residuals = learner.scores.focus(class);
        let Some(residuals) = residuals else { continue };
        learner.largest_mass = learner.largest_mass.max(residuals.mass);
        is_settled &= residuals.mass < SETTLED_MASS;
        if residuals.mass < least_mass {
            continue;
        }
        let rules = learner.propose(residuals, plan.rules_per_round.min(GROUP), plan.effort)?;
        let mut quadratic = learner.quadratic(class, &rules);
        for (index, rule) in rules.into_iter().enumerate() {
            let (change, gain) =
                quadratic.best_change(index, 0.0, plan.ridge * residuals.typical + RIDGE_FLOOR);
            let evidence = gain / residuals.typical;
            if evidence > plan.least_gain && !is_full(learner, plan) {
                let weight = plan.rate * change * evidence / (evidence + DOUBT);
                quadratic.change(index, weight);
                learner.keep(Rule { weight, ..rule }, gain)?;
            }
        }
        learner.take_steps(class, &quadratic);
    }
    Ok(is_settled)
}
