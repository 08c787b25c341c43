//! The default method: draws of the chain, generalised to short premises and weighted by boosting.
//!
//! A round samples the rows that are explained worst (`scores`, `sample`), draws concepts of that
//! sample (`draw`), shortens them (`search`) and weighs them on all rows (`newton`). `ensemble`
//! repeats that until held-out rows stop improving, and `closure` then gives each premise its
//! intent and its counts.

mod axes;
mod block;
mod clean;
mod closure;
mod compact;
mod cover;
mod cuts;
mod data;
mod draw;
mod ensemble;
mod fit;
mod greedy;
mod items;
mod layout;
mod learner;
mod levels;
mod limits;
mod merits;
mod model_scale;
mod newton;
mod plan;
mod pockets;
mod polish;
mod ranking;
mod sample;
mod scores;
mod search;
mod sweep;
#[cfg(test)]
mod tests;

use self::data::Data;
use self::fit::Fit;
use self::layout::Layout;
use self::learner::{Rule, Setting, merged};
use self::model_scale::ModelScale;
use self::newton::GROUP;
use self::plan::Plan;
use self::scores::Scores;
use super::{Result, Task, Trained};
use crate::fca::BitSet;
use crate::model::{Hypothesis, round_weight};
use crate::runtime::{Control, Phase, random};
use crate::scale::Variables;

/// Beyond this many, fitting all weights together costs much and gains little.
const MAX_COMPACT_RULES: usize = 256;

pub fn train(task: &Task, control: &Control) -> Result<Trained> {
    control.report(Phase::ScalingColumns, 0, None);
    let seed = |purpose| random::hash(task.seed(), purpose);
    let max_rules = task.options.max_rules.map_or(usize::MAX, |rules| rules as usize);
    let plan = Plan::new(task.labels.len(), task.classes.len(), max_rules);
    let layout = Layout::new(&task.labels, task.classes.len(), plan.folds, seed(0));
    drop(control.reserve(foreseeable_bytes(task, &plan, &layout))?);
    let data =
        Data::new(&Variables::of(task.table, control)?, layout, plan.learners, seed(1), control)?;
    let plan = if data.has_mostly_rare_items() { plan.for_rare_items() } else { plan };
    let options = task.options;
    let is_limited = options.min_support.or(options.max_counter_examples).is_some();
    // The limits hold over all rows, so the model must come from a learner that fits them all.
    let plan = Plan { is_averaged: !is_limited, ..plan };
    let setting = Setting {
        data: &data,
        limits: is_limited.then(|| task.limits(usize::MAX)),
        sample_rows: plan.sample_rows,
        seed: seed(2),
        deadline: task.deadline,
        control,
    };
    let _memory = control.reserve(held_out_bytes(&plan, &data.layout))?;
    let mut fit = best_fit(setting, &plan)?;
    // An average of more learners is already less confident than those that were measured.
    if plan.learners <= 2 && !fit.set.rules.is_empty() {
        fit.temper(&task.labels);
    }
    assemble(task, &data, fit, control)
}

fn held_out_bytes(plan: &Plan, layout: &Layout) -> usize {
    3 * 4 * plan.held_out_rows * (layout.classes() + 1)
}

/// What the shape of the table alone calls for. Without room for the rules of the first sweeps,
/// a training of many classes would be refused only after it had run them.
fn foreseeable_bytes(task: &Task, plan: &Plan, layout: &Layout) -> usize {
    const SWEEPS: usize = 16;
    const BYTES_PER_RULE: usize = 256;
    let sweeps = if task.deadline.is_some() { 1 } else { SWEEPS };
    let rules = (sweeps * plan.rules_per_round * layout.scored_classes()).min(plan.max_rules);
    plan.learners * Scores::bytes_for(layout)
        + held_out_bytes(plan, layout)
        + rules * BYTES_PER_RULE
}

/// The ensemble, unless it is too large; then the best of the ways to keep within `max_rules`.
fn best_fit(setting: Setting, plan: &Plan) -> Result<Fit> {
    let (mut best, is_cut_short) = ensemble::fit(setting, plan)?;
    if is_cut_short && !setting.is_late() {
        if plan.max_rules >= GROUP {
            best = best.or_better(ensemble::fit(setting, &plan.frugal())?.0);
        }
        if plan.max_rules <= MAX_COMPACT_RULES {
            best = compact::best_of_size(setting, plan.learners, plan.max_rules)?.or_better(best);
        }
    }
    Ok(best)
}

fn assemble(task: &Task, data: &Data, fit: Fit, control: &Control) -> Result<Trained> {
    let out_of_time = task.is_late();
    let rules = merged(fit.set.rules);
    let scale = ModelScale::new(data, task.table.specs(), &rules)?;
    let _memory = control.reserve(rules.len() * (scale.working.len() / 4 + 128))?;
    let hypothesis = |rule: &Rule| Hypothesis {
        id: 0,
        class: rule.class,
        weight: rule.weight,
        intent: BitSet::default(),
        premise: scale.attributes(&rule.premise),
        support: 0,
        counter_examples: 0,
    };
    let mut hypotheses: Vec<Hypothesis> = rules.iter().map(hypothesis).collect();
    closure::close(&mut hypotheses, &scale, data, control)?;
    merge_alike(&mut hypotheses);
    let mut model = task.model(scale.scale, hypotheses);
    for (class, prior) in model.classes.iter_mut().zip(fit.set.priors) {
        class.prior = round_weight(prior);
    }
    let held_out = task.measure.then_some(fit.held_out);
    Ok(Trained { model, held_out, chain: fit.chain, out_of_time })
}

/// Of hypotheses with the same examples and as many counter-examples, the one with the shortest
/// premise takes the weight of all.
fn merge_alike(hypotheses: &mut Vec<Hypothesis>) {
    fn concept(it: &Hypothesis) -> impl Ord {
        (it.class, it.support, it.counter_examples, &it.intent)
    }
    hypotheses.sort_by(|a, b| {
        concept(a).cmp(&concept(b)).then_with(|| a.premise.count().cmp(&b.premise.count()))
    });
    hypotheses.dedup_by(|alike, first| {
        let is_alike = concept(alike) == concept(first);
        if is_alike {
            first.weight = round_weight(first.weight + alike.weight);
        }
        is_alike
    });
}
