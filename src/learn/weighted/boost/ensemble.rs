//! Boosts a few learners side by side until their held-out rows stop improving, and averages them.

use rayon::prelude::*;

use super::sweep::{is_full, sweep};
use super::{Boosted, Learner, Rule, RuleSet, Setting, exact};
use crate::learn::weighted::data::GROUP;
use crate::learn::weighted::loss::Losses;
use crate::learn::weighted::plan::Plan;
use crate::runtime::{Phase, Result};

/// Columns that are not admitted get their second review after so many rules, and further ones whenever
/// the rules have grown fourfold.
const SECOND_REVIEW: usize = 8 * GROUP;
/// A key that is admitted gets at least so many rules to show its worth.
const KEY_RULES: usize = 8 * GROUP;
/// Caution crosses its whole range in about seven measurements.
const CAUTION_STEP: f64 = 1.3;

struct Ensemble<'a> {
    plan: &'a Plan,
    setting: Setting<'a>,
    learners: Vec<Learner<'a>>,
    /// The rules that each learner has sought for each output: by now, and when the last of them paid.
    tried: usize,
    best_tried: usize,
    next_review: usize,
    /// Training goes on to this many tried rules, even if the held-out rows do not improve.
    least_tried: usize,
    /// Of the held-out rows: with the priors alone, and after `best_tried` rules.
    baseline: Losses,
    best: Losses,
    /// At the last measurement: the loss of the held-out rows, and how far that of the fitted rows had fallen.
    last: [f64; 2],
    /// It rises from 1 while held-out rows gain much less than fitted rows. Rules then need more evidence.
    caution: f64,
    /// Whether there was nothing left to learn.
    is_settled: bool,
}

pub enum Outcome {
    Complete(Boosted),
    /// `max_rules` ended the boosting.
    CutShort(Boosted),
    /// There is so little to learn that a short model should be trained instead.
    Faint,
}

pub fn fit(setting: Setting, plan: &Plan) -> Result<Outcome> {
    let mut ensemble = Ensemble::new(setting, plan)?;
    let guess = Boosted::measured(RuleSet::default(), &mut ensemble.learners);
    let exact = ensemble.boost()?;
    let is_cut_short = exact.is_none() && ensemble.is_full();
    let mut boosted = match exact {
        Some(exact) => exact,
        None if ensemble.is_faint() => return Ok(Outcome::Faint),
        None if ensemble.is_real() => ensemble.finish()?,
        None => guess,
    };
    ensemble.learners.iter().for_each(|learner| boosted.chain += learner.counts);
    Ok(if is_cut_short { Outcome::CutShort(boosted) } else { Outcome::Complete(boosted) })
}

impl<'a> Ensemble<'a> {
    fn new(setting: Setting<'a>, plan: &'a Plan) -> Result<Self> {
        let learner = |index: usize| {
            Learner::new(setting, (index < plan.learners).then_some(index as u8), index as u64)
        };
        let count = plan.learners + usize::from(!plan.is_averaged);
        let mut learners: Vec<_> =
            (0..count).into_par_iter().map(learner).collect::<Result<_>>()?;
        let baseline = learners.iter_mut().map(Learner::held_out_losses).sum();
        let (tried, best_tried, next_review) = (0, 0, 0);
        Ok(Self {
            plan,
            setting,
            learners,
            tried,
            best_tried,
            next_review,
            least_tried: 0,
            baseline,
            best: baseline,
            last: [baseline.loss, 0.0],
            caution: 1.0,
            is_settled: false,
        })
    }

    /// Returns a short model if one turns out to make no errors.
    fn boost(&mut self) -> Result<Option<Boosted>> {
        // Two attempts, the second with far fewer errors left.
        let mut attempts = exact::error_shares(self.setting).into_iter().flatten().peekable();
        while self.step()? {
            let is_near =
                |share: &f64| self.best.errors as f64 <= share * self.baseline.errors as f64;
            if attempts.next_if(is_near).is_some()
                && let Some(exact) = exact::description(&self.learners[0], self.plan.max_rules)?
            {
                return Ok(Some(exact));
            }
        }
        Ok(None)
    }

    fn is_full(&self) -> bool {
        !self.setting.is_late() && self.learners.iter().any(|learner| is_full(learner, self.plan))
    }

    fn is_faint(&self) -> bool {
        let dispersion = self.setting.loss.dispersion(self.baseline, self.plan.held_out_rows);
        let Learner { admission, fallen, .. } = &self.learners[0];
        !admission.is_empty()
            && *fallen < dispersion * self.setting.faint_gain()
            && !self.setting.is_late()
    }

    /// The rules that are still to be tried.
    fn left(&self) -> usize {
        let tuning = self.setting.tuning;
        let patience = (self.best_tried as f64 * tuning.patience) as usize + self.plan.round;
        let end = patience.max(self.least_tried).min(self.plan.most_tried);
        let is_over = self.is_settled || self.learners[0].admission.is_empty();
        if is_over { 0 } else { end.saturating_sub(self.tried) }
    }

    /// Tries some more rules and measures them, unless the boosting is over.
    fn step(&mut self) -> Result<bool> {
        if self.tried > 0 && self.setting.is_late() || self.is_full() {
            return Ok(false);
        }
        self.review()?;
        if self.left() == 0 {
            return Ok(false);
        }
        let losses = self.advance(self.left().min(1 + self.tried / 16))?;
        self.adjust_caution(losses);
        if losses.loss + self.price(losses) < self.best.loss {
            (self.best, self.best_tried) = (losses, self.tried);
        }
        Ok(true)
    }

    fn adjust_caution(&mut self, losses: Losses) {
        let (Setting { data, tuning, .. }, held_out) = (self.setting, self.plan.held_out_rows);
        let now = [losses.loss, self.learners.iter().map(|it| it.fallen).sum()];
        let [loss, fallen] = std::mem::replace(&mut self.last, now);
        let fitted = self.learners.len() * data.layout.len() - held_out;
        let expected = (now[1] - fallen) * held_out as f64 / fitted.max(1) as f64;
        let is_confirmed = loss - now[0] > tuning.confirmed_share * expected;

        self.caution = (self.caution
            * if is_confirmed { 1.0 / CAUTION_STEP } else { CAUTION_STEP })
        .clamp(1.0, tuning.most_caution);
    }

    /// The first learner admits columns for all learners, now and then and before the end. Admitting one restarts
    /// the patience, so that rules get to use it.
    fn review(&mut self) -> Result<()> {
        let (mut has_admitted, keys) = (false, self.learners[0].admission.keys());
        if self.tried >= self.next_review {
            self.next_review = (4 * self.tried).max(SECOND_REVIEW);
            has_admitted = self.learners[0].review()?;
        }
        if !has_admitted && self.left() == 0 {
            has_admitted = self.learners[0].review_fully(self.plan.stalled(self.tried, 1))?;
        }
        if has_admitted {
            let (first, others) = self.learners.split_at_mut(1);
            others.iter_mut().for_each(|it| it.admission.clone_from(&first[0].admission));
            self.best_tried = self.tried;
        }
        // A key's first rules list rare labels, which help fitted rows far more than held-out ones.
        if self.learners[0].admission.keys() > keys {
            self.least_tried = self.tried + KEY_RULES;
        }
        Ok(())
    }

    /// Tries at least so many more rules, and returns the losses of the held-out rows.
    fn advance(&mut self, rules: usize) -> Result<Losses> {
        let (Setting { tuning, control, .. }, tried) = (self.setting, self.tried);
        control.report(Phase::WeighingHypotheses, (tried / self.plan.round) as u64, None);
        let plan = &self.plan.after(tried, self.caution, tuning);
        let rounds = rules.div_ceil(plan.round);
        let strategy = if tried > self.best_tried {
            plan.stalled(tried, plan.learners)
        } else {
            plan.strategy
        };
        let caution = self.caution;
        let run = |learner: &mut Learner| {
            // However late it is, the first sweep runs, so that there is a model to keep.
            let is_settled = (0..rounds)
                .try_fold(false, |_, _| sweep(learner, plan, strategy, caution, tried > 0))?;
            Ok((is_settled, learner.held_out_losses()))
        };
        let results: Vec<_> = self.learners.par_iter_mut().map(run).collect::<Result<_>>()?;
        self.tried += rounds * plan.round;
        self.is_settled = results.iter().all(|it| it.0);
        Ok(results.into_iter().map(|it| it.1).sum())
    }

    /// The fall in held-out loss that pays for the rules since the best point.
    fn price(&self, losses: Losses) -> f64 {
        /// Growth counts from this many rules, which cost about as much as the rest of a training.
        const FREE_RULES: usize = 200;
        let (Plan { growth_price, held_out_rows, .. }, Setting { loss, tuning, .. }) =
            (*self.plan, self.setting);
        // The rules of many outputs are asked for less each.
        let rules = (self.tried - self.best_tried) as f64 * (loss.outputs() as f64).sqrt();
        let size = |tried: usize| libm::log((tried + FREE_RULES) as f64);
        // A weak signal is still worth all the rules that it needs.
        let gained =
            if self.plan.has_slopes { losses.loss } else { self.baseline.loss - losses.loss };
        let at_stake = losses.loss.min(gained).max(0.0);
        tuning.rule_price * rules * loss.dispersion(losses, held_out_rows) * held_out_rows as f64
            + growth_price * (size(self.tried) - size(self.best_tried)) * at_stake
    }

    fn is_real(&mut self) -> bool {
        let losses = self.learners.iter_mut().map(Learner::held_out_losses).sum();
        self.learners[0].admission.bears_out(self.plan, self.setting.loss, [self.baseline, losses])
    }

    /// Measures the learners, lets them go on with all rows, and averages them. They are measured where they
    /// stopped, since their best point is the best of many looks and would flatter the score.
    fn finish(&mut self) -> Result<Boosted> {
        let measured = Boosted::measured(RuleSet::default(), &mut self.learners);
        self.learners.iter_mut().for_each(Learner::fit_all_rows);
        let rules = self.best_tried as f64 * self.setting.tuning.final_rules;
        self.best_tried = usize::MAX;
        self.advance(rules as usize)?;
        Ok(Boosted { set: average(&self.learners, self.plan), ..measured })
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
