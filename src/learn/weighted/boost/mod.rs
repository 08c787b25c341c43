//! Gradient boosting of rules: which to keep, with what weights, and when to stop.

mod block;
mod boosted;
mod compact;
mod ensemble;
mod exact;
mod learner;
mod newton;
mod rules;
mod scores;
mod sweep;

use std::time::Instant;

pub use boosted::Boosted;
use learner::Learner;
pub use rules::{Rule, RuleSet, merged};
pub use scores::Scores;

use super::Tuning;
use super::data::{Data, GROUP};
use super::loss::{Calibration, Loss};
use super::plan::Plan;
use crate::learn::Limits;
use crate::runtime::{Control, Result};

/// What all the learners of one training share.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub data: &'a Data<'a>,
    pub loss: &'a dyn Loss,
    pub tuning: &'a Tuning,
    pub limits: Option<Limits>,
    /// The rows that a sample has on either side.
    pub sample_rows: usize,
    pub seed: u64,
    pub deadline: Option<Instant>,
    pub control: &'a Control,
}

impl Setting<'_> {
    fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }
}

/// The ensemble, unless it is too large; then the best of the ways to keep within `max_rules`.
pub fn boost(setting: Setting, plan: &Plan) -> Result<Boosted> {
    let (mut best, is_cut_short) = ensemble::fit(setting, plan)?;
    if is_cut_short && !setting.is_late() {
        if plan.max_rules >= GROUP {
            best = best.or_better(ensemble::fit(setting, &plan.frugal(setting.tuning))?.0);
        }
        if plan.max_rules <= setting.tuning.compact_rules {
            best = compact::best_of_size(setting, plan.learners, plan.max_rules)?.or_better(best);
        }
    }
    if best.set.rules.is_empty() {
        best.set.priors = setting.loss.priors(&|_| true);
    } else {
        let Calibration { factor, offset } =
            setting.loss.calibration(&best.held_out, &best.positions);
        best.set.transform(factor, offset);
    }
    Ok(best)
}
