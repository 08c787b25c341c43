//! Short models: a few well-searched rules whose weights are fitted together.

use rayon::prelude::*;

use super::{Boosted, Learner, Rule, Scores, Setting, exact};
use crate::learn::weighted::data::GROUP;
use crate::learn::weighted::loss::Losses;
use crate::learn::weighted::plan::Plan;
use crate::learn::weighted::search::{Residuals, Strategy};
use crate::runtime::{Phase, Result, random};

/// Random streams below this one belong to the learners of an ensemble.
const FIRST_STREAM: u64 = 1000;

/// The outputs in which one step looks for rules, besides one for each rule that it adds.
const OUTPUTS_SEARCHED: usize = 2;

/// The rows times rules that the exchanges may visit in all.
const EXCHANGE_WORK: usize = 400_000_000;

pub struct Compact<'a> {
    pub learner: Learner<'a>,
    /// The increasing positions of the rows that are not held out.
    fitted: Vec<u32>,
    strategy: Strategy,
    ridge: f64,
    /// The loss of the fitted rows without any rule.
    baseline: f64,
}

/// The best model with at most `max_rules`, fitted to all rows. Its held-out predictions come
/// from doing the same without each fold that the plan holds out.
pub fn best_of_size(setting: Setting, plan: &Plan) -> Result<Boosted> {
    let Setting { data, tuning, .. } = setting;
    let is_wide = data.probes.len() > 2 * tuning.columns_at_once;
    let strategy = Strategy {
        starts: tuning.short_starts / if is_wide { 2 } else { 1 },
        smoothing: plan.strategy.smoothing / 2.0,
        // A condition costs as much as a weight that is free to follow noise.
        condition_cost: 1.0,
        visible: 1.0,
        ..plan.strategy
    };
    let start = |fold: usize| {
        Compact::new(
            setting,
            (fold < plan.learners).then_some(fold as u8),
            strategy,
            tuning.short_ridge,
        )
    };
    let mut models: Vec<_> =
        (0..=plan.learners).into_par_iter().map(start).collect::<Result<_>>()?;
    let held_out =
        |models: &mut [Compact]| models.iter_mut().map(|it| it.learner.held_out_losses()).sum();
    let (baseline, guess) = (
        held_out(&mut models),
        Boosted::measured(Default::default(), models.iter_mut().map(|it| &mut it.learner)),
    );
    models.par_iter_mut().try_for_each(|model| {
        model.learner.review()?;
        // Columns that only the first rules bring to light get their turn in the exchanges.
        model.grow(plan.max_rules)?;
        while model.learner.review_fully(plan.stalled(model.size(), 1))?
            && model.size() < plan.max_rules
        {
            model.grow(plan.max_rules)?;
        }
        model.adapt_ridge()?;
        model.grow(plan.max_rules)?;
        model.exchange(plan.max_rules)?;
        model.adapt_ridge()?;
        model.refit(2)
    })?;
    let losses: [Losses; 2] = [baseline, held_out(&mut models)];
    // The limit may have ended the ensemble before it came near to fewer rules that make no error.
    if let Some([_, share]) = exact::error_shares(setting)
        && losses[1].errors as f64 <= share * baseline.errors as f64
        && let Some(exact) = exact::description(&models[0].learner, plan.max_rules)?
    {
        return Ok(exact);
    }
    let Learner { admission, set, counts, .. } = &models[plan.learners].learner;
    let (is_real, set, chain) =
        (admission.bears_out(plan, setting.loss, losses), set.clone(), *counts);
    let learners = models.iter_mut().map(|it| &mut it.learner);
    Ok(Boosted { chain, ..if is_real { Boosted::measured(set, learners) } else { guess } })
}

impl<'a> Compact<'a> {
    pub fn new(
        setting: Setting<'a>,
        fold: Option<u8>,
        strategy: Strategy,
        ridge: f64,
    ) -> Result<Self> {
        let stream = FIRST_STREAM + fold.map_or(0, |fold| 1 + u64::from(fold));
        let mut learner = Learner::new(setting, fold, stream)?;
        let layout = setting.data.layout;
        // For `fitted`, and for the copy of the scores that a trial can be undone with.
        learner.reserve(4 * layout.len() + Scores::bytes_for(layout.len(), setting.loss))?;
        let is_fitted = |&position: &u32| Some(layout.folds[position as usize]) != fold;
        let fitted = Vec::from_iter((0..layout.len() as u32).filter(is_fitted));
        let baseline = learner.scores.losses(&fitted).loss;
        Ok(Self { learner, fitted, strategy, ridge, baseline })
    }

    /// Drops the rules that the added rows put outside the user's limits.
    pub fn fit_all_rows(&mut self) -> Result<()> {
        self.learner.fit_all_rows();
        self.fitted = (0..self.learner.setting.data.layout.len() as u32).collect();
        for index in (0..self.size()).rev() {
            let rule = &self.learner.set.rules[index];
            if let Some(limit_check) = self.learner.limit_check(rule.aim)
                && !limit_check.allows(&rule.premise)?
            {
                self.remove(index);
            }
        }
        Ok(())
    }

    pub fn size(&self) -> usize {
        self.learner.set.rules.len()
    }

    /// Of the fitted rows.
    pub fn losses(&mut self) -> Losses {
        self.learner.scores.losses(&self.fitted)
    }

    /// The loss with the penalties on weights and on conditions.
    fn objective(&mut self) -> f64 {
        let losses = self.losses();
        let cost = self.learner.setting.loss.dispersion(losses, self.fitted.len());
        let penalty = |rule: &Rule| {
            self.ridge * rule.weight * rule.weight / 2.0 + cost * rule.premise.len() as f64
        };
        losses.loss + self.learner.set.rules.iter().map(penalty).sum::<f64>()
    }

    /// Lowers the penalty on weights if they are large on the whole, since less of each is then chance.
    fn adapt_ridge(&mut self) -> Result<()> {
        let Setting { loss, tuning, .. } = self.learner.setting;
        for _ in 0..2 {
            let squares: f64 = self.learner.set.rules.iter().map(|it| it.weight.powi(2)).sum();
            let noise = loss.dispersion(self.losses(), self.fitted.len());
            let spread = squares / noise / self.size().max(1) as f64;
            self.ridge = tuning.short_ridge / (1.0 + spread);
            self.refit(1)?;
        }
        Ok(())
    }

    /// The rules that are added or exchanged at a time. Larger models take several.
    fn stride(&self) -> usize {
        1 + self.size() / 12
    }

    fn grow(&mut self, max_rules: usize) -> Result<()> {
        let mut failures = 0;
        for _ in 0..max_rules.saturating_add(1).saturating_mul(2) {
            let size = self.size();
            if size >= max_rules || failures == 2 || self.learner.setting.is_late() {
                break;
            }
            self.report(Phase::ChoosingHypotheses, size, max_rules);
            let end = max_rules.min(size + self.stride());
            while self.add(end - self.size())? && self.size() < end {}
            self.refit(2)?;
            let losses = self.losses();
            self.learner.gained = (self.baseline - losses.loss)
                / self.learner.setting.loss.dispersion(losses, self.fitted.len());
            failures = if self.size() > size { 0 } else { failures + 1 };
        }
        Ok(())
    }

    /// Replaces random rules with the best ones that the others leave room for, where that helps. On noisy
    /// rows it seldom does, so in a large table the trials go on only as long as their gains pay for them.
    fn exchange(&mut self, max_rules: usize) -> Result<()> {
        let Setting { data, loss, tuning, .. } = self.learner.setting;
        let work = self.fitted.len() * (self.size() + GROUP * loss.outputs());
        let [least, most] = tuning.exchanges;
        let cells = data.layout.len() * data.probes.len().max(1);
        let least = least.max(tuning.free_exchange_cells / cells);
        let trials = most.min(4 * self.size()).min(EXCHANGE_WORK / work.max(1));
        let (first, noise) = (self.objective(), loss.dispersion(self.losses(), self.fitted.len()));
        let mut best = first;
        for trial in 0..trials {
            let earned = (first - best) / (tuning.exchange_gain * best + noise);
            if trial as f64 >= least as f64 + earned || self.learner.setting.is_late() {
                break;
            }
            self.report(Phase::ExchangingHypotheses, trial, trials);
            self.attempt(|this| {
                for _ in 0..(this.stride() + trial % 2).min(this.size()) {
                    let size = this.size();
                    let index = random::below(&mut this.learner.rng, size);
                    this.remove(index);
                }
                this.refit(1)?;
                this.grow(max_rules.min(this.size() + this.stride() + 2))?;
                this.refit(1)?;
                let objective = this.objective();
                let is_better = objective < best;
                best = best.min(objective);
                Ok(is_better)
            })?;
        }
        Ok(())
    }

    /// Undoes `change` unless it returns true.
    pub fn attempt(&mut self, change: impl FnOnce(&mut Self) -> Result<bool>) -> Result<()> {
        self.learner.scores.settle();
        let saved = (self.learner.set.clone(), self.learner.scores.clone());
        if !change(self)? {
            (self.learner.set, self.learner.scores) = saved;
        }
        Ok(())
    }

    fn report(&self, phase: Phase, done: usize, total: usize) {
        self.learner.setting.control.report(phase, done as u64, Some(total as u64));
    }

    /// Adds up to `count` of the rules that lower the loss most, and tells whether there were any.
    pub fn add(&mut self, count: usize) -> Result<bool> {
        let (size, mut found) = (self.size(), Vec::new());
        for output in self.worst_outputs(count + OUTPUTS_SEARCHED)? {
            if let Some(residuals) = self.learner.scores.focus(output) {
                found.extend(self.best_proposals(residuals)?);
            }
        }
        found.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        for (gain, rule) in found.into_iter().take(count) {
            self.learner.keep(rule, gain)?;
        }
        self.refit_from(size)?;
        Ok(self.size() > size && !self.learner.setting.is_late())
    }

    fn worst_outputs(&mut self, count: usize) -> Result<Vec<usize>> {
        let mut outputs: Vec<(f64, usize)> =
            (0..self.learner.setting.loss.outputs()).map(|it| (0.0, it)).collect();
        if outputs.len() > count {
            for (mass, output) in &mut outputs {
                self.learner.setting.control.check()?;
                // A little chance lets an output take its turn behind one that nothing can improve.
                let chance = 0.5 + random::unit(&mut self.learner.rng);
                *mass = self.learner.scores.focus(*output).map_or(0.0, |it| it.mass * chance);
            }
            outputs.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        }
        Ok(outputs.into_iter().take(count).map(|(_, output)| output).collect())
    }

    /// New rules, each with its net gain once the better ones are in.
    fn best_proposals(&mut self, residuals: Residuals) -> Result<Vec<(f64, Rule)>> {
        let request = self.learner.request(residuals, false);
        let mut rules = self.learner.propose(&[request], GROUP, self.strategy)?.remove(0);
        let known = &self.learner.set.rules;
        rules.retain(|rule| known.iter().all(|it| it.premise != rule.premise));
        let mut quadratic = self.learner.quadratic(residuals.output, &rules);
        let mut waiting: Vec<(usize, Rule)> = rules.into_iter().enumerate().collect();
        let mut chosen = Vec::new();
        loop {
            let net_gain = |(index, rule): &(usize, Rule)| {
                let (change, gain) = quadratic.best_change(*index, 0.0, self.ridge);
                (
                    gain - self.learner.doubt() * residuals.chance_gain * rule.premise.len() as f64,
                    change,
                )
            };
            let best =
                waiting.iter().map(net_gain).enumerate().max_by(|a, b| a.1.0.total_cmp(&b.1.0));
            let Some((place, (gain, change))) = best.filter(|(_, (gain, _))| *gain > 0.0) else {
                return Ok(chosen);
            };
            let (index, rule) = waiting.remove(place);
            quadratic.change(index, change);
            waiting.retain(|(_, other)| other.premise != rule.premise);
            chosen.push((gain, rule));
        }
    }

    pub fn remove(&mut self, index: usize) {
        let rule = self.learner.set.rules.remove(index);
        let output = rule.aim.output;
        let mut quadratic = self.learner.quadratic(output, std::slice::from_ref(&rule));
        quadratic.change(0, -rule.weight);
        self.learner.take_steps(output, &quadratic);
    }

    /// Newton steps on all weights, a group at a time. Rules that lose their weight are dropped.
    pub fn refit(&mut self, sweeps: usize) -> Result<()> {
        (0..sweeps).try_for_each(|_| self.refit_from(0))
    }

    fn refit_from(&mut self, first: usize) -> Result<()> {
        let mut by_output = vec![Vec::new(); self.learner.setting.loss.outputs()];
        for rule in self.learner.set.rules.split_off(first) {
            // A new order makes new groups, so overlapping rules meet sooner or later.
            let rules = &mut by_output[rule.aim.output];
            let (last, place) =
                (rules.len(), random::below(&mut self.learner.rng, rules.len() + 1));
            rules.push(rule);
            rules.swap(place, last);
        }
        for (output, mut rules) in by_output.into_iter().enumerate() {
            // An output without rules still has its prior to fit.
            for group in 0..rules.len().div_ceil(GROUP).max(usize::from(first == 0)) {
                let end = rules.len().min(GROUP * (group + 1));
                self.refit_group(output, &mut rules[GROUP * group..end])?;
            }
            self.learner.set.rules.extend(rules.into_iter().filter(|rule| rule.weight > 0.0));
        }
        Ok(())
    }

    fn refit_group(&mut self, output: usize, rules: &mut [Rule]) -> Result<()> {
        self.learner.setting.control.check()?;
        let mut quadratic = self.learner.quadratic(output, rules);
        for _ in 0..8 {
            for (index, rule) in rules.iter_mut().enumerate() {
                let (change, _) = quadratic.best_change(index, rule.weight, self.ridge);
                quadratic.change(index, change);
                rule.weight += change;
            }
        }
        self.learner.take_steps(output, &quadratic);
        Ok(())
    }
}
