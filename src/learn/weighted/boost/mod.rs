//! Gradient boosting of rules: which to keep, with what weights, and when to stop.

mod bins;
mod block;
mod boosted;
mod compact;
mod ensemble;
mod exact;
mod learner;
mod newton;
mod one_order;
mod rules;
mod scores;
mod sweep;

use std::time::Instant;

use super::Tuning;
use super::data::{Data, GROUP};
use super::loss::Loss;
use super::plan::Plan;
use super::search::SampleSize;
use crate::runtime::{Control, Result, random};
use crate::task::{Limits, Task};
use ensemble::Fit;
use learner::Learner;

pub use bins::binned;
pub use boosted::Boosted;
pub use one_order::join_orders;
pub use rules::{Rule, RuleSet, merged};
pub use scores::Scores;

/// What all the learners of one training share.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub data: &'a Data<'a>,
    pub loss: &'a dyn Loss,
    pub tuning: &'a Tuning,
    pub limits: Option<Limits>,
    pub sample_size: SampleSize,
    /// Whether rules may use rare items and learned orders of labels.
    pub uses_rare: bool,
    pub seed: u64,
    pub deadline: Option<Instant>,
    pub control: &'a Control,
}

impl<'a> Setting<'a> {
    pub fn new(
        task: &Task,
        plan: &Plan,
        data: &'a Data,
        loss: &'a dyn Loss,
        tuning: &'a Tuning,
        control: &'a Control,
    ) -> Self {
        Self {
            data,
            loss,
            tuning,
            limits: task.options.has_limits().then(|| task.limits(usize::MAX)),
            sample_size: plan.sample_size,
            uses_rare: true,
            seed: random::hash(task.seed(), 2),
            deadline: task.deadline,
            control,
        }
    }

    fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }
}

/// The ensemble, unless it is too large; then the best of the ways to keep within `max_rules`.
pub fn boost(mut setting: Setting, plan: &Plan) -> Result<Boosted> {
    let Fit { mut best, mut is_cut_short, is_overfitted } = ensemble::fit(setting, plan)?;
    // Rules that memorise rare values can do more harm than all the others do good.
    if is_overfitted && setting.data.has_rare() && !setting.is_late() {
        let without = Setting { uses_rare: false, ..setting };
        let other = ensemble::fit(without, plan)?;
        if other.best.losses.loss < best.losses.loss {
            (setting, is_cut_short) = (without, other.is_cut_short);
        }
        best = best.or_better(other.best);
    }
    if is_cut_short && !setting.is_late() {
        if plan.max_rules >= GROUP {
            best = best.or_better(ensemble::fit(setting, &plan.frugal(setting.tuning))?.best);
        }
        best = compact::best_of_size(setting, plan.learners, plan.max_rules)?.or_better(best);
        if best.set.rules.is_empty() && ensemble::finds_signal(setting, &plan.unlimited())? {
            best = fewer_rules(setting, plan)?.unwrap_or(best);
        }
    }
    if best.set.rules.is_empty() {
        best.set.priors = setting.loss.priors(&|_| true);
    } else {
        best.set.transform(1.0, setting.loss.correction(&best.held_out, &best.positions));
    }
    Ok(best)
}

/// A faint signal may take more than `max_rules` small steps to show, while as many whole steps fit
/// too much luck. This is the best with half as many, or fewer.
fn fewer_rules(setting: Setting, plan: &Plan) -> Result<Option<Boosted>> {
    let sizes = std::iter::successors(Some(plan.max_rules.div_ceil(2)), |&size| {
        (size > 1).then_some(size / 2)
    });
    let mut best: Option<Boosted> = None;
    for size in sizes {
        let fit = compact::best_of_size(setting, plan.learners, size)?;
        if !fit.set.rules.is_empty() {
            best = Some(best.into_iter().fold(fit, Boosted::or_better));
        }
    }
    Ok(best)
}
