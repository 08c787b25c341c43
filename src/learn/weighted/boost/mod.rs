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
mod review;
mod reweigh;
mod rules;
mod scores;
mod sweep;

use std::cmp::min_by;
use std::time::Instant;

use ensemble::Outcome;
use learner::Learner;

use super::Tuning;
use super::data::Data;
use super::loss::Loss;
use super::plan::Plan;
use super::search::SampleSize;
use crate::runtime::{Control, Result, random};
use crate::task::{Limits, Task};

pub use bins::binned;
pub use boosted::Boosted;
pub use one_order::join_orders;
pub use reweigh::Reweighing;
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
            seed: random::hash(task.seed(), 2),
            deadline: task.deadline,
            control,
        }
    }

    /// [`Tuning::faint_gain`], scaled down for a small table, which cannot gain much even from strong effects.
    fn faint_gain(&self) -> f64 {
        let rows = self.data.layout.len();
        let size = if rows < self.tuning.few_rows { 0 } else { rows.min(self.tuning.small_rows) };
        self.tuning.faint_gain * size as f64 / self.tuning.small_rows as f64
    }

    fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }
}

/// The ensemble, or a short model if there is little to learn or if that does better within `max_rules`.
pub fn boost(setting: Setting, plan: &Plan) -> Result<Boosted> {
    let short = || compact::best_of_size(setting, plan);
    let mut boosted = match ensemble::fit(setting, plan)? {
        Outcome::Complete(ensemble) => ensemble,
        Outcome::CutShort(ensemble) if !ensemble.set.rules.is_empty() => {
            min_by(short()?, ensemble, |a, b| a.loss.total_cmp(&b.loss))
        }
        Outcome::CutShort(_) | Outcome::Faint => short()?,
    };
    if boosted.set.rules.is_empty() {
        boosted.set.priors = setting.loss.priors(&|_| true);
    } else {
        boosted.set.transform(1.0, setting.loss.correction(&boosted.held_out, &boosted.positions));
    }
    Ok(boosted)
}
