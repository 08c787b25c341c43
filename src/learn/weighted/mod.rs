//! The default method: draws of the chain, generalised to short premises and weighted by boosting.
//!
//! A round samples the rows that are explained worst (`scores`, `sample`), draws concepts of that
//! sample (`draw`), shortens them (`search`) and weighs them on all rows (`newton`). `ensemble`
//! repeats that until held-out rows stop improving, and `closure` then gives each premise its
//! intent and its counts.

mod axes;
mod block;
mod closure;
mod cuts;
mod data;
mod draw;
mod ensemble;
mod items;
mod layout;
mod learner;
mod levels;
mod limits;
mod model_scale;
mod newton;
mod plan;
mod sample;
mod scores;
mod search;

use self::data::Data;
use self::layout::Layout;
use self::learner::{Learner, Rule, RuleSet, Setting};
use self::model_scale::ModelScale;
use self::plan::Plan;
use super::{ChainCounts, HeldOut, Hypothesis, Result, Task, Trained, round_weight};
use crate::fca::{BitSet, Control, random};
use crate::scale::Variables;

struct Fit {
    set: RuleSet,
    held_out: HeldOut,
    chain: ChainCounts,
}

pub fn train(task: &Task, control: &Control) -> Result<Trained> {
    control.report("scaling columns", 0, None);
    let seed = |purpose| random::hash(task.seed(), purpose);
    let plan = Plan::new(task.labels.len(), task.classes.len());
    let layout = Layout::new(&task.labels, task.classes.len(), plan.folds, seed(0));
    let data = Data::new(&Variables::of(task.table, control)?, layout, seed(1), control)?;
    let options = task.options;
    let is_limited = options.min_support.or(options.max_counter_examples).is_some();
    let setting = Setting {
        data: &data,
        limits: is_limited.then(|| task.limits(usize::MAX)),
        sample_rows: plan.sample_rows,
        seed: seed(2),
        deadline: task.deadline,
        control,
    };
    let fit = ensemble::fit(setting, &plan)?;
    assemble(task, &data, fit, control)
}

fn held_out_predictions(learners: &mut [Learner]) -> HeldOut {
    let mut all = HeldOut::default();
    for Learner { setting, scores, held_out, .. } in learners {
        all.rows.extend(held_out.iter().map(|&at| setting.data.layout.rows[at as usize]));
        all.probabilities.extend(scores.settle().table(held_out));
    }
    all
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
    hypotheses.retain(|hypothesis| hypothesis.support > 0);
    let mut model = task.model(scale.scale, hypotheses);
    for (class, prior) in model.classes.iter_mut().zip(fit.set.priors) {
        class.prior = round_weight(prior);
    }
    let held_out = task.measure.then_some(fit.held_out);
    Ok(Trained { model, held_out, chain: fit.chain, out_of_time })
}

/// One rule for each class and premise, with the weight that the model stores.
fn merged(mut rules: Vec<Rule>) -> Vec<Rule> {
    rules.sort_by(|a, b| (a.class, &a.premise).cmp(&(b.class, &b.premise)));
    rules.dedup_by(|repeat, first| {
        let is_same = (repeat.class, &repeat.premise) == (first.class, &first.premise);
        first.weight += if is_same { repeat.weight } else { 0.0 };
        is_same
    });
    rules.iter_mut().for_each(|rule| rule.weight = round_weight(rule.weight));
    rules.retain(|rule| rule.weight > 0.0);
    rules
}
