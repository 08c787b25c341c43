//! One step of boosting: new rules for each class, each with part of its Newton step.

use super::learner::{Learner, Rule};
use super::newton::GROUP;
use super::plan::Plan;
use super::scores::Residuals;
use crate::runtime::Result;

/// A class whose residuals add up to less has nothing left to learn.
const SETTLED_MASS: f64 = 0.25;
/// A class sits a sweep out while its residuals are this small beside the largest, and beside its
/// own size.
const MINOR_SHARE: f64 = 0.04;
/// A rule whose gain is this many typical residuals gets half of its step.
const DOUBT: f64 = 2.0;
/// Keeps steps finite where the residuals vanish.
const LEAST_RIDGE: f64 = 0.05;

/// Whether the learner has its share of `max_rules`.
pub fn is_full(learner: &Learner, plan: &Plan) -> bool {
    learner.set.rules.len()
        >= if plan.is_averaged { plan.max_rules / plan.learners } else { plan.max_rules }
}

/// A round for each class. Tells whether none had anything left to learn.
pub fn sweep(learner: &mut Learner, plan: &Plan, may_stop: bool) -> Result<bool> {
    let largest_mass = std::mem::take(&mut learner.largest_mass);
    for class in 0..learner.scored_classes() {
        learner.setting.control.check()?;
        if may_stop && learner.setting.is_late() || is_full(learner, plan) {
            break;
        }
        let Some(residuals) = learner.scores.focus(class) else { continue };
        learner.largest_mass = learner.largest_mass.max(residuals.mass);
        let rows = learner.setting.data.layout.positions(class).len() as f64;
        if residuals.mass < SETTLED_MASS.max(MINOR_SHARE * largest_mass.min(2.0 * rows)) {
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
            learner.scores.focus(class);
        }
    }
    Ok(learner.largest_mass < SETTLED_MASS)
}

/// Gives each rule of a group its step, in turn, and keeps those that gain enough.
fn weigh(learner: &mut Learner, rules: Vec<Rule>, residuals: Residuals, plan: &Plan) -> Result<()> {
    let mut quadratic = learner.quadratic(residuals.class, &rules);
    let ridge = plan.ridge * residuals.typical + LEAST_RIDGE;
    for (index, rule) in rules.into_iter().enumerate() {
        let (change, gain) = quadratic.best_change(index, 0.0, ridge);
        let evidence = gain / residuals.typical;
        if evidence > plan.least_evidence && !is_full(learner, plan) {
            let weight = plan.rate * change * evidence / (evidence + DOUBT);
            quadratic.change(index, weight);
            learner.keep(Rule { weight, ..rule }, gain)?;
        }
    }
    learner.take_steps(residuals.class, &quadratic);
    Ok(())
}
