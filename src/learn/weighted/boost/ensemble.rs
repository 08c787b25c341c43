//! Boosts a few learners side by side until their held-out rows stop improving, and averages them.

use rayon::prelude::*;

use super::sweep::{is_full, sweep};
use super::{Boosted, Learner, Rule, RuleSet, Setting, exact};
use crate::learn::ChainCounts;
use crate::learn::weighted::loss::Losses;
use crate::learn::weighted::plan::Plan;
use crate::runtime::{Phase, Result};

struct Ensemble<'a> {
    plan: &'a Plan,
    setting: Setting<'a>,
    learners: Vec<Learner<'a>>,
    sweeps: usize,
    /// The held-out predictions after the best number of sweeps.
    best: Boosted,
    best_sweeps: usize,
}

/// Also tells whether `max_rules` ended the training.
pub fn fit(setting: Setting, plan: &Plan) -> Result<(Boosted, bool)> {
    let learner = |index: usize| {
        Learner::new(setting, (index < plan.learners).then_some(index as u8), index as u64)
    };
    let count = plan.learners + usize::from(!plan.is_averaged);
    let mut learners: Vec<_> = (0..count).into_par_iter().map(learner).collect::<Result<_>>()?;
    let baseline = Boosted::measured(average(&learners, plan), &mut learners);
    let best = baseline.clone();
    let mut ensemble = Ensemble { plan, setting, learners, sweeps: 0, best, best_sweeps: 0 };
    let exact = ensemble.boost(baseline.losses)?;
    let is_exact = exact.is_some();
    let mut fit = exact.map_or_else(|| ensemble.finish(baseline), Ok)?;
    ensemble.learners.iter().for_each(|learner| fit.chain += learner.counts);
    Ok((fit, !is_exact && ensemble.learners.iter().any(|learner| is_full(learner, plan))))
}

impl Ensemble<'_> {
    fn has_few_rows(&self) -> bool {
        self.setting.data.layout.len() < self.setting.tuning.few_rows
    }

    /// Returns a short model if one turns out to make no errors.
    fn boost(&mut self, baseline: Losses) -> Result<Option<Boosted>> {
        let tuning = self.setting.tuning;
        // Two attempts, the second with far fewer errors left.
        let mut attempts = [tuning.exact_start, tuning.exact_start / 8.0].into_iter().peekable();
        loop {
            let patience =
                (self.best_sweeps as f64 * tuning.patience) as usize + tuning.patience_sweeps;
            let left = patience.min(self.plan.max_sweeps).saturating_sub(self.sweeps);
            if left == 0 || self.sweeps > 0 && self.setting.is_late() {
                return Ok(None);
            }
            let is_settled = self.advance(left.min(1 + self.sweeps / 8))?;
            self.measure();
            let errors = self.best.losses.errors as f64;
            let has_classes = self.setting.loss.examples(0).is_some();
            if has_classes
                && attempts.next_if(|share| errors <= share * baseline.errors as f64).is_some()
            {
                let found = &self.learners[0].set.rules;
                if let Some(exact) = exact::description(self.setting, found, self.plan.max_rules)? {
                    return Ok(Some(exact));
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

    fn dispersion(&self, losses: Losses) -> f64 {
        self.setting.loss.dispersion(losses, self.plan.held_out_rows)
    }

    fn measure(&mut self) {
        let of_learner = |it: &mut Learner| it.scores.losses(&it.held_out);
        let losses: Losses = self.learners.iter_mut().map(of_learner).sum();
        let rules = self.plan.rules_per_round * (self.sweeps - self.best_sweeps);
        // The rules of many outputs are asked for less each.
        let outputs = self.setting.loss.outputs() as f64;
        let price = self.plan.rule_price
            * self.dispersion(losses)
            * (self.plan.held_out_rows * rules) as f64
            * outputs.sqrt();
        let is_due = self.has_few_rows() && self.sweeps <= self.setting.tuning.few_rows_sweeps;
        if is_due || losses.compared + price < self.best.losses.compared {
            self.best = Boosted::measured(RuleSet::default(), &mut self.learners);
            self.best_sweeps = self.sweeps;
        }
    }

    fn finish(&mut self, baseline: Boosted) -> Result<Boosted> {
        let dispersion = self.dispersion(baseline.losses);
        let evidence = (baseline.losses.own - self.best.losses.own) / dispersion;
        let mut fit = baseline;
        if self.has_few_rows()
            || evidence > self.setting.tuning.model_evidence.min(fit.losses.own / dispersion / 8.0)
        {
            self.learners.iter_mut().for_each(Learner::fit_all_rows);
            self.advance(
                (self.best_sweeps as f64 * self.setting.tuning.final_sweeps).round() as usize
            )?;
            fit = Boosted { set: average(&self.learners, self.plan), ..self.best.clone() };
        }
        Ok(Boosted { chain: ChainCounts::default(), ..fit })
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
