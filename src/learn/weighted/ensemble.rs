//! Boosts a few learners side by side until their held-out rows stop improving, and averages them.

use rayon::prelude::*;

use super::Fit;
use super::learner::{Learner, Rule, RuleSet, Setting};
use super::newton::GROUP;
use super::plan::Plan;
use crate::fca::Result;
use crate::learn::{ChainCounts, HeldOut};

/// A class whose residuals add up to less has nothing left to learn.
const SETTLED_MASS: f64 = 0.05;
/// Held-out loss must fall by this much before any rule is believed.
const EVIDENCE: f64 = 3.0;
/// Tables with fewer rows hold out too few to tell when to stop.
const FEW_ROWS: usize = 40;
const SWEEPS_FOR_FEW_ROWS: usize = 4;
/// Training goes on to this multiple of the best number of sweeps, plus a few.
const PATIENCE: f64 = 1.4;
const PATIENCE_SWEEPS: usize = 3;
/// An average overfits later than its members.
const OVERRUN: f64 = 1.3;
/// A smaller relative fall of the held-out loss is not worth its rules.
const TOLERANCE: f64 = 0.001;
/// The share of further sweeps in which a single learner also fits the rows that it held out.
const ENCORE: f64 = 0.15;

/// Where the learners stood after some sweeps.
struct Checkpoint {
    sweeps: usize,
    loss: f64,
    /// Each learner's priors and number of rules.
    learners: Vec<(Vec<f64>, usize)>,
}

struct Ensemble<'a> {
    plan: &'a Plan,
    learners: Vec<Learner<'a>>,
    history: Vec<Checkpoint>,
    best: usize,
    /// The predictions at the start and at the best checkpoint.
    held_out: [HeldOut; 2],
}

pub fn fit(setting: Setting, plan: &Plan) -> Result<Fit> {
    let learner = |fold: u8| Learner::new(setting, Some(fold), fold.into());
    let learners = (0..plan.learners as u8).into_par_iter().map(learner).collect::<Result<_>>()?;
    let _memory =
        setting.control.reserve(12 * plan.held_out_rows * (setting.data.layout.classes() + 1))?;
    let mut ensemble =
        Ensemble { plan, learners, history: Vec::new(), best: 0, held_out: Default::default() };
    ensemble.boost()?;
    ensemble.finish()
}

impl Ensemble<'_> {
    fn boost(&mut self) -> Result<()> {
        let Setting { control, data, .. } = self.learners[0].setting;
        self.advance(0, 0)?;
        self.held_out[0] = self.held_out[1].clone();
        let least = if data.layout.len() < FEW_ROWS { SWEEPS_FOR_FEW_ROWS } else { 0 };
        let mut sweeps = 0;
        loop {
            let patience = self.history[self.best].sweeps as f64 * PATIENCE;
            let end = (patience as usize + PATIENCE_SWEEPS).max(least).min(self.plan.max_sweeps);
            if sweeps >= end || self.learners[0].is_late() {
                return Ok(());
            }
            control.report("weighing hypotheses", sweeps as u64, Some(self.plan.max_sweeps as u64));
            let stride = (1 + sweeps / 8).min(end - sweeps);
            let is_settled = self.advance(sweeps, stride)?;
            sweeps += stride;
            if sweeps == least {
                self.mark_best();
            }
            if is_settled && sweeps >= least {
                return Ok(());
            }
        }
    }

    /// Runs `stride` more sweeps, and tells whether there was nothing left to learn.
    fn advance(&mut self, done: usize, stride: usize) -> Result<bool> {
        let plan = self.plan;
        let run = |learner: &mut Learner| {
            let mut is_settled = true;
            for _ in 0..stride {
                is_settled = sweep(learner, plan)?;
            }
            Ok((learner.scores.settle().loss(&learner.held_out), is_settled))
        };
        let results: Vec<_> = self.learners.par_iter_mut().map(run).collect::<Result<_>>()?;
        let loss = results.iter().map(|(loss, _)| loss).sum();
        let state = |learner: &Learner| (learner.set.priors.clone(), learner.set.rules.len());
        let learners = self.learners.iter().map(state).collect();
        self.history.push(Checkpoint { sweeps: done + stride, loss, learners });
        if stride == 0 || loss < self.history[self.best].loss * (1.0 - TOLERANCE) {
            self.mark_best();
        }
        Ok(results.iter().all(|&(_, is_settled)| is_settled))
    }

    fn mark_best(&mut self) {
        self.best = self.history.len() - 1;
        self.held_out[1] = super::held_out_predictions(&mut self.learners);
    }

    fn finish(mut self) -> Result<Fit> {
        let rows = self.learners[0].setting.data.layout.len();
        let evidence = self.history[0].loss - self.history[self.best].loss;
        let is_believed = rows < FEW_ROWS || evidence > EVIDENCE.min(self.history[0].loss / 8.0);
        let sweeps = if is_believed { self.history[self.best].sweeps } else { 0 };
        let set = match &mut self.learners[..] {
            [learner] if is_believed => {
                learner.scores.fit_all_rows();
                for _ in 0..(sweeps as f64 * ENCORE).ceil() as usize {
                    sweep(learner, self.plan)?;
                }
                learner.set.clone()
            }
            _ => self.average((sweeps as f64 * OVERRUN) as usize),
        };
        let mut chain = ChainCounts::default();
        self.learners.iter().for_each(|learner| chain += learner.counts);
        let held_out = std::mem::take(&mut self.held_out[usize::from(is_believed)]);
        Ok(Fit { set, held_out, chain })
    }

    /// The mean of the learners at the last checkpoint within `sweeps`.
    fn average(&self, sweeps: usize) -> RuleSet {
        let checkpoint = &self.history[self.history.partition_point(|it| it.sweeps <= sweeps) - 1];
        let share = 1.0 / self.learners.len() as f64;
        let mut set = RuleSet { priors: vec![0.0; checkpoint.learners[0].0.len()], rules: vec![] };
        for (learner, (priors, rules)) in self.learners.iter().zip(&checkpoint.learners) {
            set.priors.iter_mut().zip(priors).for_each(|(mean, prior)| *mean += share * prior);
            let shrunk = |rule: &Rule| Rule { weight: share * rule.weight, ..rule.clone() };
            set.rules.extend(learner.set.rules[..*rules].iter().map(shrunk));
        }
        set
    }
}

/// Adds a group of rules to each class, and tells whether none had anything left to learn.
fn sweep(learner: &mut Learner, plan: &Plan) -> Result<bool> {
    let mut is_settled = true;
    for class in 0..learner.scored_classes() {
        learner.setting.control.check()?;
        if learner.is_late() {
            break;
        }
        let masses = learner.scores.focus(class);
        if masses.contains(&0.0) || masses[0] + masses[1] < SETTLED_MASS {
            continue;
        }
        let rules = learner.propose(class, masses, plan.rules_per_round.min(GROUP), plan.effort)?;
        let mut quadratic = learner.quadratic(class, &rules);
        for (index, rule) in rules.into_iter().enumerate() {
            let (change, gain) = quadratic.best_change(index, 0.0, plan.ridge);
            if gain > plan.least_gain {
                quadratic.change(index, plan.rate * change);
                learner.keep(Rule { weight: plan.rate * change, ..rule }, gain)?;
            }
        }
        is_settled = false;
        learner.take_steps(class, &quadratic);
    }
    Ok(is_settled)
}
