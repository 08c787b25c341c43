//! One step of boosting: new rules for each output, each with part of its Newton step.

use super::{Learner, Rule, Setting};
use crate::learn::weighted::data::GROUP;
use crate::learn::weighted::plan::{Plan, Round};
use crate::learn::weighted::search::Residuals;
use crate::runtime::{Result, random};

/// Whether the learner has its share of `max_rules`.
pub fn is_full(learner: &Learner, plan: &Plan) -> bool {
    learner.set.rules.len()
        >= if plan.is_averaged { plan.max_rules / plan.learners } else { plan.max_rules }
}

/// A round for each output. Tells whether none had anything left to learn.
pub fn sweep(learner: &mut Learner, plan: &Plan, round: &Round, may_stop: bool) -> Result<bool> {
    let Setting { data, loss, tuning, control, .. } = learner.setting;
    let largest_mass = std::mem::take(&mut learner.largest_mass);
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
            learner.largest_mass = learner.largest_mass.max(residuals.mass);
            let rows = loss.examples(output).map_or(data.layout.len(), |it| it.len()) as f64;
            let minor_mass = tuning.minor_mass * largest_mass.min(2.0 * rows);
            if residuals.mass >= tuning.settled_mass.max(minor_mass) {
                requests.push(learner.request(residuals));
            }
        }
        let proposed = learner.propose(&requests, round.rules, round.strategy)?;
        for (request, rules) in requests.iter().zip(proposed).rev() {
            let (groups, mut rules) = (rules.len().div_ceil(GROUP).max(1), rules.into_iter());
            for _ in 0..groups {
                control.check()?;
                weigh(
                    learner,
                    rules.by_ref().take(GROUP).collect(),
                    request.residuals,
                    plan,
                    round,
                )?;
            }
            for _ in 0..groups * tuning.revisits {
                control.check()?;
                revisit(learner, request.residuals, plan);
            }
        }
    }
    Ok(learner.largest_mass < tuning.settled_mass)
}

/// Gives each rule of a group its step, in turn, and keeps those that gain enough.
fn weigh(
    learner: &mut Learner,
    rules: Vec<Rule>,
    residuals: Residuals,
    plan: &Plan,
    round: &Round,
) -> Result<()> {
    let (mut quadratic, ridge) =
        (learner.quadratic(residuals.output, &rules), residuals.ridge(learner.setting.tuning));
    for (index, rule) in rules.into_iter().enumerate() {
        let (change, gain) = quadratic.best_change(index, 0.0, ridge);
        let evidence = gain / residuals.chance_gain;
        if evidence > round.least_evidence && !is_full(learner, plan) {
            let share = plan.rate * evidence / (evidence + round.half_step_evidence);
            let weight = share * change;
            learner.gained += gain * share * (2.0 - share);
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
    for _ in 0..4 * GROUP.min(all.len()) {
        // The first rules weigh most.
        let place = random::unit(&mut learner.rng) * random::unit(&mut learner.rng);
        let index = (place * all.len() as f64) as usize;
        if chosen.len() < GROUP && all[index].weight > 0.0 && !chosen.contains(&index) {
            chosen.push(index);
        }
    }
    let rules = Vec::from_iter(chosen.iter().map(|&index| all[index].clone()));
    let mut quadratic = learner.quadratic(residuals.output, &rules);
    let ridge = tuning.revisit_ridge * residuals.ridge(tuning);
    for (place, index) in chosen.into_iter().enumerate() {
        let weight = &mut learner.set.rules[index].weight;
        let (change, _) = quadratic.pulled_change(place, *weight, ridge, tuning.revisit_pull);
        let change = change.min(tuning.revisit_rise * plan.rate * change.max(0.0));
        quadratic.change(place, change);
        *weight += change;
    }
    learner.take_steps(residuals.output, &quadratic);
}
