//! Two versions of a model on the same rows.

use super::evaluate::predict_all;
use crate::evaluate::{Comparison, Outcomes};
use crate::objective::Metric;
use crate::pg::errors::*;
use crate::pg::ffi::{Call, Regclass, Relation, RowType, Varlena};
use crate::pg::job::Job;
use crate::pg::store::{Compiled, ModelTable, Need, stored_model};
use crate::render::rules_kept;

sql_functions!(vkf_compare);

arguments! {
    struct Compare {
        model: Regclass,
        source: Regclass,
        version: i32,
        other: i32,
    }
}

fn vkf_compare(call: &Call, args: Compare) -> Result<Varlena> {
    let (job, oid) = (Job::start(), args.model.required()?);
    let newest = ModelTable::open(call, oid)?.entries()?.last().map(|entry| entry.number);
    let own = stored_model(call, oid, args.version.get()?.or(newest), Need::Hypotheses)?;
    let other = stored_model(call, oid, args.other.get()?, Need::Hypotheses)?;
    check_are_comparable(&own, &other)?;
    let (model, source) = (own.model(), Relation::open(args.source.required()?)?);
    let (positive, metric) = (model.name_of_interest(), Metric::main(model));
    let predict = |with_target| predict_all([&own, &other], &source, with_target, &job);

    let [new, old] = predict(false)?;
    let compared = job.run(|control| Comparison::of(&new, &old, positive, control))?;
    drop((new, old));
    let mut scores = [None; 2];
    if source.fields().iter().any(|field| field.name == model.target) {
        let score = |outcomes: &Outcomes| job.run(|control| outcomes.scores_for(positive, control));
        let [new, mut old] = predict(true)?;
        (old.objective, old.exposures) = (new.objective, new.exposures.clone());
        scores = [score(&new)?, score(&old)?].map(|it| metric.among(&it).map(|it| it.value));
    }
    let models = [model, other.model()];
    let kept = job.run(|control| control.check().map(|()| rules_kept(models)))?;
    Ok(RowType::returned_by(call).row(&values![
        compared.rows,
        compared.changed,
        compared.mean,
        compared.other_mean,
        compared.mean_difference,
        metric.name(),
        scores[0],
        scores[1],
        kept,
    ]))
}

fn check_are_comparable(own: &Compiled, other: &Compiled) -> Result<()> {
    let [a, b] = [own, other].map(|it| {
        let kind = if it.model().quantity.is_some() { "the quantity" } else { "the classes of" };
        format!("{kind} {}", quoted(&it.model().target))
    });
    if a == b {
        return Ok(());
    }
    let [first, second] = [own, other].map(|it| it.number.unwrap_or_default());
    Err(Report::new(ERRCODE_INVALID_PARAMETER_VALUE, "the two versions predict different things")
        .detail(format!("Version {first} predicts {a}, and version {second} {b}."))
        .hint("Name two versions of one target, with \"version\" and \"other\"."))
}
