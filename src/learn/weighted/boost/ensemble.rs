//! Boosts a few learners side by side until their held-out rows stop improving, and averages them.

use rayon::prelude::*;

use super::boosted::Snapshot;
use super::sweep::{is_full, sweep};
use super::{Boosted, Learner, Rule, RuleSet, Setting, exact};
use crate::learn::weighted::Tuning;
use crate::learn::weighted::loss::Losses;
use crate::learn::weighted::plan::{Course, Plan};
use crate::runtime::{Phase, Result};

struct Ensemble<'a> {
    plan: &'a Plan,
    setting: Setting<'a>,
    learners: Vec<Learner<'a>>,
    course: Course,
    /// The held-out predictions after the best number of tried rules.
    best: Vec<Snapshot>,
    best_tried: usize,
    /// Of the held-out rows: with the priors alone, and when they were last measured.
    baseline: Losses,
    last: Losses,
    /// What they would have gained by then if they were like the fitted rows.
    expected: f64,
    /// Whether there was nothing left to learn.
    is_settled: bool,
}

pub struct Fit {
    pub best: Boosted,
    /// Whether `max_rules` ended the training.
    pub is_cut_short: bool,
    /// Whether held-out rows confirmed next to nothing of what the fitted rows gained.
    pub is_overfitted: bool,
}

pub fn fit(setting: Setting, plan: &Plan) -> Result<Fit> {
    let mut ensemble = Ensemble::new(setting, plan)?;
    let (priors, first) = (average(&ensemble.learners, plan), ensemble.best.clone());
    let exact = ensemble.boost()?;
    let is_exact = exact.is_some();
    let fit = match exact {
        Some(mut exact) => {
            ensemble.learners.iter().for_each(|learner| exact.chain += learner.counts);
            exact
        }
        None if ensemble.is_confirmed() => ensemble.finish()?,
        None => Boosted::new(priors, &ensemble.learners, &first),
    };
    let confirmed = ensemble.baseline.loss - ensemble.last.loss;
    Ok(Fit {
        best: fit,
        is_cut_short: !is_exact && ensemble.learners.iter().any(|learner| is_full(learner, plan)),
        is_overfitted: confirmed < setting.tuning.overfitted_share * ensemble.expected,
    })
}

/// Whether [`fit`] would keep any rule. It boosts only until that is certain.
pub fn finds_signal(setting: Setting, plan: &Plan) -> Result<bool> {
    let mut ensemble = Ensemble::new(setting, plan)?;
    while ensemble.step()? && !ensemble.is_confirmed() {}
    Ok(ensemble.is_confirmed())
}

impl<'a> Ensemble<'a> {
    fn new(setting: Setting<'a>, plan: &'a Plan) -> Result<Self> {
        let learner = |index: usize| {
            Learner::new(setting, (index < plan.learners).then_some(index as u8), index as u64)
        };
        let count = plan.learners + usize::from(!plan.is_averaged);
        let mut learners: Vec<_> =
            (0..count).into_par_iter().map(learner).collect::<Result<_>>()?;
        let best: Vec<_> = learners.par_iter_mut().map(Snapshot::of).collect();
        Ok(Self {
            plan,
            setting,
            learners,
            course: Course { tried: 0, is_stalled: false, caution: 1.0 },
            baseline: total(&best),
            last: total(&best),
            best,
            best_tried: 0,
            expected: 0.0,
            is_settled: false,
        })
    }

    fn has_few_rows(&self) -> bool {
        self.setting.data.layout.len() < self.setting.tuning.few_rows
    }

    /// Returns a short model if one turns out to make no errors.
    fn boost(&mut self) -> Result<Option<Boosted>> {
        let tuning = self.setting.tuning;
        // Two attempts, the second with far fewer errors left.
        let mut attempts = [tuning.exact_start, tuning.exact_start / 8.0].into_iter().peekable();
        while self.step()? {
            let errors = total(&self.best).errors as f64;
            let has_classes = self.setting.loss.examples(0).is_some();
            if has_classes
                && attempts.next_if(|share| errors <= share * self.baseline.errors as f64).is_some()
            {
                let found = &self.learners[0].set.rules;
                if let Some(exact) = exact::description(self.setting, found, self.plan.max_rules)? {
                    return Ok(Some(exact));
                }
            }
        }
        Ok(None)
    }

    /// Tries some more rules and measures them, unless the boosting is over.
    fn step(&mut self) -> Result<bool> {
        let (tuning, tried) = (self.setting.tuning, self.course.tried);
        let patience = (self.best_tried as f64 * tuning.patience) as usize
            + tuning.patience_rounds * self.plan.least_round;
        let patience = patience.max(tuning.least_rounds * self.plan.least_round);
        let left = patience.min(self.plan.most_tried).saturating_sub(tried);
        if left == 0 || self.is_settled || tried > 0 && self.setting.is_late() {
            return Ok(false);
        }
        let snapshots;
        (self.is_settled, snapshots) = self.advance(left.min(1 + tried / 16), Snapshot::of)?;
        self.measure(snapshots);
        Ok(true)
    }

    /// Tries at least so many more rules, and tells whether there was nothing left to learn. Each
    /// learner `then` does something more, without waiting for the others.
    fn advance<T: Send>(
        &mut self,
        rules: usize,
        then: impl Fn(&mut Learner) -> T + Sync,
    ) -> Result<(bool, Vec<T>)> {
        let sweeps = self.course.tried / self.plan.least_round;
        self.setting.control.report(Phase::WeighingHypotheses, sweeps as u64, None);
        // However late it is, the first sweep runs, so that there is a model to keep.
        let (may_stop, end, mut rounds) =
            (self.course.tried > 0, self.course.tried + rules, Vec::new());
        while self.course.tried < end {
            let round = self.plan.round(self.course, self.setting.tuning);
            self.course.tried += round.rules;
            rounds.push(round);
        }
        let run = |learner: &mut Learner| {
            let run = |_, round| sweep(learner, self.plan, round, may_stop);
            Ok((rounds.iter().try_fold(false, run)?, then(learner)))
        };
        let results: Vec<(bool, T)> =
            self.learners.par_iter_mut().map(run).collect::<Result<_>>()?;
        Ok((results.iter().all(|it| it.0), results.into_iter().map(|it| it.1).collect()))
    }

    fn dispersion(&self, losses: Losses) -> f64 {
        self.setting.loss.dispersion(losses, self.plan.held_out_rows)
    }

    /// The fall in held-out loss that pays for the rules since the best point.
    fn price(&self, losses: Losses) -> f64 {
        let (Plan { rule_price, growth_price, held_out_rows, .. }, setting) =
            (self.plan, self.setting);
        // The rules of many outputs are asked for less each.
        let rules =
            (self.course.tried - self.best_tried) as f64 * (setting.loss.outputs() as f64).sqrt();
        let size = |tried: usize| libm::log((tried + setting.tuning.free_rules) as f64);
        // A weak signal is still worth all the rules that it needs.
        let at_stake = losses.loss.min(self.baseline.loss - losses.loss).max(0.0);
        rule_price * rules * self.dispersion(losses) * *held_out_rows as f64
            + growth_price * (size(self.course.tried) - size(self.best_tried)) * at_stake
    }

    fn adjust_caution(&mut self, losses: Losses) {
        let Tuning { confirmed_share, caution_step, most_caution, .. } = *self.setting.tuning;
        let gained: f64 = self.learners.iter_mut().map(|it| std::mem::take(&mut it.gained)).sum();
        let held_out = self.plan.held_out_rows;
        let fitted = self.learners.len() * self.setting.data.layout.len() - held_out;
        let expected = gained * held_out as f64 / fitted.max(1) as f64;
        self.expected += expected;
        let confirmed = std::mem::replace(&mut self.last, losses).loss - losses.loss;
        let factor =
            if confirmed > confirmed_share * expected { 1.0 / caution_step } else { caution_step };
        self.course.caution = (self.course.caution * factor).clamp(1.0, most_caution);
    }

    fn measure(&mut self, snapshots: Vec<Snapshot>) {
        let losses = total(&snapshots);
        self.adjust_caution(losses);
        let price = self.price(losses);
        let is_due = self.has_few_rows() && self.course.tried <= self.setting.tuning.few_rows_rules;
        if is_due || losses.loss + price < total(&self.best).loss {
            (self.best, self.best_tried) = (snapshots, self.course.tried);
        }
        self.course.is_stalled = self.course.tried > self.best_tried;
        if self.course.is_stalled || self.course.tried >= self.setting.tuning.rules_before_keys {
            self.learners.iter_mut().for_each(|learner| learner.column_choice.admit_keys());
        }
    }

    /// Whether the held-out rows give evidence for any rule.
    fn is_confirmed(&self) -> bool {
        let (baseline, dispersion) = (self.baseline.loss, self.dispersion(self.baseline));
        let evidence = (baseline - total(&self.best).loss) / dispersion;
        self.has_few_rows()
            || evidence > self.setting.tuning.model_evidence.min(baseline / dispersion / 8.0)
    }

    fn finish(&mut self) -> Result<Boosted> {
        self.learners.iter_mut().for_each(Learner::fit_all_rows);
        let rules = self.best_tried as f64 * self.setting.tuning.final_rules;
        self.course.is_stalled = false;
        self.advance(rules as usize, |_| ())?;
        let Self { learners, plan, best, .. } = self;
        let (set, measured) = rayon::join(
            || average(learners, plan),
            || Boosted::new(RuleSet::default(), learners, best),
        );
        Ok(Boosted { set, ..measured })
    }
}

fn total(snapshots: &[Snapshot]) -> Losses {
    snapshots.iter().map(|it| it.losses).sum()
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
