//! A model's own rules on other rows: with new weights, counts and intents.

use super::boost::{Reweighing, Rule, RuleSet};
use super::data::{Data, Unmet};
use super::search::Aim;
use super::{Target, Tuning, finish};
use crate::model::{Class, Hypothesis, Model, Quantity};
use crate::runtime::{Control, Phase};
use crate::scale::{Scale, Variables};
use crate::table::{Column, ColumnSpec, Oddities};
use crate::task::{Result, Task};

/// The model's rules with new weights, and without its slopes. The task has the model's columns and all its
/// classes. `new_share` of the task's rows are unknown to the model.
pub fn refit(
    task: &Task,
    model: &Model,
    new_share: f64,
    tuning: &Tuning,
    control: &Control,
) -> Result<Model> {
    control.report(Phase::ScalingColumns, 0, None);
    let (target, variables) =
        (Target::new(task, 1, 0, tuning), Variables::of(task.table, control)?);
    let scale = Scale::new(columns(task, model), model.scale.features().to_vec())?;
    let data = |unmet| Data::of_scale(&scale, &variables, &target.layout, unmet, control);
    let mut hypotheses = model.hypotheses[model.sloped().count()..].to_vec();
    let _memory = control.reserve(model.bytes())?;
    let place = |class: &Class| task.classes.partition_point(|it| it.name < class.name);
    hypotheses.iter_mut().for_each(|it| it.class = place(&model.classes[it.class]));
    hypotheses.sort_by_key(|it| (it.class, it.id));
    let mut set = RuleSet {
        priors: priors(task, model),
        rules: hypotheses.iter().map(|it| rule(task, &scale, it)).collect(),
    };
    let [offset, factor] = target.unstandardise(task.objective);
    set.transform(1.0 / factor, -offset / factor);
    let (scored, freedom) = (data(Unmet::AsScored)?, new_share.min(tuning.most_freedom));
    Reweighing { data: &scored, loss: &*target.loss(task), tuning, freedom, control }
        .run(&mut set)?;
    set.transform(factor, offset);

    // The model may have small amounts beside large ones, which need its digits.
    let finest = |it: Quantity| {
        let least = Quantity::new(
            it.objective,
            1e-9 * set.rules.iter().map(|it| it.weight).sum::<f64>().max(1e-140),
        );
        Quantity {
            exponent: model
                .quantity
                .map_or(it.exponent, |old| old.exponent.max(least.exponent).min(it.exponent)),
            ..it
        }
    };
    let quantity = task.objective.map(|objective| finest(target.quantity(objective)));
    let (round, least) = (finish::rounding(quantity), quantity.map_or(1e-4, |it| it.steps(1.0)));
    for ((hypothesis, rule), id) in hypotheses.iter_mut().zip(&set.rules).zip(1..) {
        // A rule that has lost its use keeps the least weight, and with it its sign.
        let size = round(rule.weight).max(least);
        let is_for_class = (rule.aim.side == 0) == raises_output(task, hypothesis);
        let weight = if is_for_class { size } else { -size };
        *hypothesis = Hypothesis { id, weight, class: hypothesis.class, ..Hypothesis::default() };
    }
    let has_stand_ins =
        scale.features().iter().any(|it| it.stand_in.is_some() || !it.typical.is_empty());
    let listed = if has_stand_ins {
        drop(scored);
        data(Unmet::AsListed)?
    } else {
        scored
    };
    let scale = finish::recount(
        &mut hypotheses,
        &set.rules,
        scale.clone(),
        &listed,
        quantity.is_none(),
        control,
    )?;
    let mut classes = task.classes.clone();
    classes.iter_mut().zip(set.priors).for_each(|(class, prior)| class.prior = round(prior));
    Ok(Model {
        slopes: Vec::new(),
        classes,
        quantity,
        scale,
        hypotheses,
        target: model.target.clone(),
        positive: task.positive,
        ..*model
    })
}

/// A class that the model lacks starts from its share of the rows, beside the model's largest class.
fn priors(task: &Task, model: &Model) -> Vec<f64> {
    let largest = model.classes.iter().max_by_key(|class| class.rows).expect("a model has a class");
    let of_new = |rows: u64| {
        let share = rows as f64 / task.table.rows as f64;
        largest.prior + libm::log(share * model.rows() / largest.rows as f64)
    };
    let prior = |class: &Class| {
        let known = model.classes.binary_search_by(|it| it.name.cmp(&class.name));
        known.map_or_else(|_| of_new(class.rows), |index| model.classes[index].prior)
    };
    task.classes.iter().map(prior).collect()
}

/// The model's columns. A listed rule must spell out the odd values that these rows are the first to have.
fn columns(task: &Task, model: &Model) -> Vec<ColumnSpec> {
    let column = |(own, read): (&ColumnSpec, &Column)| match own.oddities {
        Oddities::Seen => own.clone(),
        _ => ColumnSpec { oddities: read.spec.oddities, ..own.clone() },
    };
    model.scale.columns().iter().zip(&task.table.columns).map(column).collect()
}

/// Two classes have one output, which the hypotheses of the second lower.
fn raises_output(task: &Task, hypothesis: &Hypothesis) -> bool {
    task.classes.len() != 2 || hypothesis.class == 0
}

fn rule(task: &Task, scale: &Scale, hypothesis: &Hypothesis) -> Rule {
    let premise = Vec::from_iter(hypothesis.premise.ones().map(|it| scale.attributes()[it]));
    let raises = (hypothesis.weight >= 0.0) == raises_output(task, hypothesis);
    // A hand edit may have turned a rule against `monotone`.
    let is_allowed = premise
        .iter()
        .all(|it| task.monotone.allows(&scale.features()[it.feature], it.test, raises));
    let output = if task.classes.len() == 2 { 0 } else { hypothesis.class };
    let weight = if is_allowed { hypothesis.weight.abs() } else { 0.0 };
    Rule { aim: Aim { output, side: usize::from(raises != is_allowed) }, weight, premise }
}
