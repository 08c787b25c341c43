//! One step of boosting: new rules for each output, each with part of its Newton step.

use super::{Learner, Rule, Setting};
use crate::learn::weighted::data::GROUP;
use crate::learn::weighted::plan::Plan;
use crate::learn::weighted::search::Residuals;
use crate::runtime::Result;

/// Whether the learner has its share of `max_rules`.
pub fn is_full(learner: &Learner, plan: &Plan) -> bool {
    learner.set.rules.len()
        >= if plan.is_averaged { plan.max_rules / plan.learners } else { plan.max_rules }
}

/// A round for each output. Tells whether none had anything left to learn.
pub fn sweep(learner: &mut Learner, plan: &Plan, may_stop: bool) -> Result<bool> {
    let Setting { data, loss, tuning, .. } = learner.setting;
    let largest_mass = std::mem::take(&mut learner.largest_mass);
    for output in 0..loss.outputs() {
        learner.setting.control.check()?;
        if may_stop && learner.setting.is_late() || is_full(learner, plan) {
            break;
        }
        let Some(residuals) = learner.scores.focus(output) else { continue };
        learner.largest_mass = learner.largest_mass.max(residuals.mass);
        let rows = loss.examples(output).map_or(data.layout.len(), |it| it.len()) as f64;
        if residuals.mass
            < tuning.settled_mass.max(tuning.minor_mass * largest_mass.min(2.0 * rows))
        {
            continue;
        }
        let mut rules = learner.propose(residuals, plan.rules_per_round, plan.effort)?;
        loop {
            let later = rules.split_off(rules.len().min(GROUP));
            weigh(learner, std::mem::replace(&mut rules, later), residuals, plan)?;
            if rules.is_empty() {
                break;
            }
            learner.setting.control.check()?;
            learner.scores.focus(output);
        }
    }
    Ok(learner.largest_mass < tuning.settled_mass)
}

/// Gives each rule of a group its step, in turn, and keeps those that gain enough.
fn weigh(learner: &mut Learner, rules: Vec<Rule>, residuals: Residuals, plan: &Plan) -> Result<()> {
    let (mut quadratic, tuning) = (learner.quadratic(&rules), learner.setting.tuning);
    let ridge = plan.ridge * residuals.typical + tuning.least_ridge;
    for (index, rule) in rules.into_iter().enumerate() {
        let (change, gain) = quadratic.best_change(index, 0.0, ridge);
        let evidence = gain / residuals.chance_gain;
        if evidence > plan.least_evidence && !is_full(learner, plan) {
            let weight = plan.rate * change * evidence / (evidence + tuning.half_step_evidence);
            quadratic.change(index, weight);
            learner.keep(Rule { weight, ..rule }, gain)?;
        }
    }
    learner.take_steps(residuals.output, &quadratic);
    Ok(())
}
