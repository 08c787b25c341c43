//! One step of boosting: new rules for each output, each with part of its Newton step.

use super::{Learner, Rule, Setting};
use crate::learn::weighted::data::GROUP;
use crate::learn::weighted::plan::Plan;
use crate::learn::weighted::search::{Residuals, Strategy};
use crate::runtime::{Result, random};

/// Whether the learner has its share of `max_rules`.
pub fn is_full(learner: &Learner, plan: &Plan) -> bool {
    learner.set.rules.len()
        >= if plan.is_averaged { plan.max_rules / plan.learners } else { plan.max_rules }
}

/// A round for each output. Tells whether none had anything left to learn.
pub fn sweep(
    learner: &mut Learner,
    plan: &Plan,
    strategy: Strategy,
    caution: f64,
    may_stop: bool,
) -> Result<bool> {
    let (Setting { loss, tuning, control, .. }, mut is_settled) = (learner.setting, true);
    let (mut outputs, mut requests) = (0..loss.outputs(), Vec::new());
    while !(outputs.is_empty() || may_stop && learner.setting.is_late() || is_full(learner, plan)) {
        requests.clear();
        while requests.len() < learner.width
            && let Some(output) = outputs.next()
        {
            control.check()?;
            // Where a quantile lies at a tie, all gradients may have one sign until the prior moves.
            if loss.examples(output).is_none() && learner.scores.focus(output).is_none() {
                let prior_alone = learner.quadratic(output, &[]);
                learner.take_steps(output, &prior_alone);
            }
            let Some(residuals) = learner.scores.focus(output) else { continue };
            if residuals.mass >= tuning.settled_mass {
                is_settled = false;
                requests.push(learner.request(residuals, false));
            }
        }
        let proposed = learner.propose(
            &requests,
            plan.round,
            Strategy { condition_cost: strategy.condition_cost * caution, ..strategy },
        )?;
        for (request, rules) in requests.iter().zip(proposed).rev() {
            let (groups, mut rules) = (rules.len().div_ceil(GROUP).max(1), rules.into_iter());
            for _ in 0..groups {
                control.check()?;
                weigh(
                    learner,
                    rules.by_ref().take(GROUP).collect(),
                    request.residuals,
                    plan,
                    caution,
                )?;
            }
            for _ in 0..groups * usize::from(plan.revisits) {
                control.check()?;
                revisit(learner, request.residuals, plan);
            }
        }
    }
    Ok(is_settled)
}

/// Gives each rule of a group its step, in turn, and keeps those that gain enough.
fn weigh(
    learner: &mut Learner,
    rules: Vec<Rule>,
    residuals: Residuals,
    plan: &Plan,
    caution: f64,
) -> Result<()> {
    let (mut quadratic, ridge) =
        (learner.quadratic(residuals.output, &rules), residuals.ridge(learner.setting.tuning));
    let Setting { data, tuning, .. } = learner.setting;
    // A table of fewer than `few_rows` could not give the usual evidence, so it is asked for less.
    let least = tuning.least_evidence.min(data.layout.len() as f64 / tuning.few_rows as f64)
        * caution.max(learner.doubt());
    for (index, rule) in rules.into_iter().enumerate() {
        let (change, gain) = quadratic.best_change(index, 0.0, ridge);
        let evidence = gain / residuals.chance_gain;
        if evidence > least && !is_full(learner, plan) {
            // Among many outputs, more of the weak rules are luck.
            let luck = caution - if learner.setting.loss.outputs() > 1 { 0.0 } else { 1.0 };
            let rate = plan.rate * evidence / (evidence + luck);
            let weight = rate * change;
            learner.gained += evidence * rate * (2.0 - rate);
            learner.fallen += gain * rate * (2.0 - rate);
            quadratic.change(index, weight);
            learner.keep(Rule { weight, ..rule }, gain)?;
        }
    }
    learner.take_steps(residuals.output, &quadratic);
    Ok(())
}

/// Corrects the weights of a group of earlier rules, which later ones have overlapped. That needs no
/// search, and under `monotone` no new rule could undo a step that went too far.
fn revisit(learner: &mut Learner, residuals: Residuals, plan: &Plan) {
    let (tuning, all) = (learner.setting.tuning, &learner.set.rules);
    let mut chosen = Vec::with_capacity(GROUP);
    for _ in 0..4 * GROUP.min(all.len()) * learner.setting.loss.outputs() {
        // The first rules weigh most.
        let place = random::unit(&mut learner.rng) * random::unit(&mut learner.rng);
        let index = (place * all.len() as f64) as usize;
        if chosen.len() < GROUP
            && all[index].weight > 0.0
            && all[index].aim.output == residuals.output
            && !chosen.contains(&index)
        {
            chosen.push(index);
        }
    }
    let rules = Vec::from_iter(chosen.iter().map(|&index| all[index].clone()));
    let mut quadratic = learner.quadratic(residuals.output, &rules);
    let ridge = tuning.revisit_ridge * residuals.ridge(tuning);
    for (place, index) in chosen.into_iter().enumerate() {
        let weight = &mut learner.set.rules[index].weight;
        // A quantile's gradients are bounded, so a few rows could not hold up a large weight against a pull.
        let pull = if learner.setting.loss.is_squared() { 1.0 } else { 0.0 };
        let (change, _) = quadratic.pulled_change(place, *weight, ridge, pull);
        let change = change.min(plan.rate * change.max(0.0));
        quadratic.change(place, change);
        *weight += change;
    }
    learner.take_steps(residuals.output, &quadratic);
}
