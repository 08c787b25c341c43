//! Measuring a model, or a way of training, on a relation.

use super::findings;
use super::inspect::ModelVersion;
use super::predict::{class_index, require_classes, require_probabilities};
use super::request::Request;
use super::train::FromRelation;
use crate::evaluate::{Cutoff, Metrics, Outcomes, Ranking};
use crate::fca::{BitSet, bits};
use crate::lifecycle::Version;
use crate::model::Model;
use crate::pg::errors::*;
use crate::pg::ffi::{Arg, Call, Regclass, Relation, RowType, Rows, Value, Varlena};
use crate::pg::job::Job;
use crate::pg::source::{Gauge, RefusedTexts, Selection, Supplement, Target, read_batches};
use crate::pg::store::Compiled;
use crate::related::Histories;
use crate::table::Table;
use crate::training::{CrossValidated, CrossValidation};

sql_functions!(vkf_evaluate, vkf_confusion, vkf_gains, vkf_cross_validate);

arguments! {
    pub(super) struct ModelOnSource {
        source: Regclass,
        ..model: ModelVersion,
    }

    struct Evaluate {
        positive: String,
        threshold: f64,
        ..on: ModelOnSource,
    }

    struct Gains {
        positive: String,
        steps: i32,
        ..on: ModelOnSource,
    }

    struct CrossValidate {
        folds: i32,
        ..from: FromRelation,
    }
}

/// Predicts a source's rows with versions of one model: all rows, or those that have a target. Only the
/// outcomes need to fit the memory budget.
pub(super) fn predict_all<const N: usize>(
    versions: [&Compiled; N],
    source: &Relation,
    with_target: bool,
    job: &Job,
) -> Result<[Outcomes; N]> {
    let Version { model, training, .. } = &versions[0].version;
    let target = with_target.then_some(Target {
        name: &model.target,
        is_quantity: model.quantity.is_some(),
        money_decimals: training.money_decimals,
        weights: training.options.weights.as_deref(),
    });
    let (mut specs, mut supplements) = (Vec::new(), Vec::new());
    for Compiled { version, .. } in versions {
        let supplement = Supplement::new(
            version.model.scale.columns(),
            version.training.derivation.as_ref(),
            source,
        )?;
        specs.extend(Vec::from_iter(
            supplement.own.iter().filter(|it| !specs.contains(*it)).cloned(),
        ));
        supplements.push(supplement);
    }
    let mut selection = Selection::like(&specs, target, source)?;
    supplements.iter().for_each(|it| it.extend(&mut selection));
    let mut all = versions.map(|version| Outcomes::new(version.model()));
    let mut memory = job.control.reserve(0)?;
    let gauge = Gauge::of_batches(job).sparing(supplements.iter().any(Supplement::is_needed));
    read_batches(source, &selection, job, gauge, |mut rows, texts, _| {
        // Each supplement takes its keys from the end of the columns, so they go in reverse.
        let derived = supplements.iter_mut().rev().map(|it| it.derive(&mut rows, job));
        let mut derived: Vec<Table> = derived.collect::<Result<_>>()?;
        derived.reverse();
        drop_strangers(&versions, &texts, &mut rows, &mut derived, job)?;
        for ((version, outcomes), derived) in versions.iter().zip(&mut all).zip(&mut derived) {
            let (model, predictor) = (version.model(), &version.predictor);
            selection.spell_classes(&mut rows, &outcomes.classes);
            memory.grow(rows.rows * Outcomes::bytes_per_row(model))?;
            rows.with_derived(derived, model.scale.columns(), |rows| {
                job.run(|control| outcomes.add(model, predictor, rows, control))
            })?;
        }
        Ok(())
    })?;
    let (known, unknown) = all[0].classes.split_at(model.classes.len());
    if !unknown.is_empty() && all[0].actual.iter().all(|&class| class as usize >= known.len()) {
        return Err(no_known_class(&source.name(), unknown, known));
    }
    Ok(all)
}

/// Drops the rows that a model refuses to score, since they have no prediction to measure.
fn drop_strangers(
    versions: &[&Compiled],
    texts: &[RefusedTexts],
    rows: &mut Table,
    derived: &mut [Table],
    job: &Job,
) -> Result<()> {
    let mut known = BitSet::full(rows.rows);
    for RefusedTexts { spec, rows, first } in texts {
        refuse_text(spec, first)?;
        rows.rows().for_each(|row| bits::remove(&mut known, row));
    }
    for (compiled, derived) in versions.iter().zip(&mut *derived) {
        let (scale, leveler) = (&compiled.model().scale, &compiled.predictor.leveler);
        rows.with_derived(derived, scale.columns(), |rows| {
            for (row, stranger) in job.run(|control| leveler.strangers(scale, rows, control))? {
                refuse(scale, stranger, |_| {
                    scale.features()[stranger.feature()?].label_in(rows, row)
                })?;
                bits::remove(&mut known, row);
            }
            Result::Ok(())
        })?;
    }
    job.run_unless(known.count() == rows.rows, |control| {
        derived.iter_mut().chain([rows]).try_for_each(|it| it.retain(&known, control))
    })
}

fn predict_source(source: Arg<Regclass>, compiled: &Compiled, job: &Job) -> Result<Outcomes> {
    let [outcomes] = predict_all([compiled], &Relation::open(source.required()?)?, true, job)?;
    Ok(outcomes)
}

/// The columns of the type `vkf_metrics`: those of classes, and then those of a quantity.
fn metric_values(it: &Metrics) -> ([Value; 11], [Value; 7]) {
    (
        values![
            it.rows,
            it.accuracy,
            it.balanced_accuracy,
            it.precision,
            it.recall,
            it.f1,
            it.auc,
            it.average_precision,
            it.log_loss,
            it.undetermined,
            it.contradictory
        ],
        values![it.rmse, it.mae, it.r2, it.d2, it.deviance, it.pinball_loss, it.coverage],
    )
}

pub(super) fn metrics_row(row_type: RowType, metrics: &Metrics) -> Varlena {
    let (of_classes, of_quantity) = metric_values(metrics);
    row_type.row(&[&of_classes[..], &of_quantity].concat())
}

fn positive_class(model: &Model, given: Arg<String>) -> Result<Option<usize>> {
    let given = given.get()?.map(|class| class_index(model, &class)).transpose()?;
    Ok(given.or(model.class_of_interest()))
}

/// The outcomes, decided by the threshold if there is one, and the class of interest.
fn decide(args: Evaluate, compiled: &Compiled, job: &Job) -> Result<(Outcomes, Option<usize>)> {
    let model = compiled.model();
    let positive = positive_class(model, args.positive)?;
    if !args.threshold.is_null() {
        require_probabilities(model)?;
    }
    let threshold = match (args.threshold.get()?, positive) {
        (None, _) => None,
        (Some(least), Some(class)) if (0.0..=1.0).contains(&least) => Some((class, least)),
        _ => {
            return Err(out_of_range(
                "threshold",
                "between 0 and 1, and with more than two classes it needs \"positive\"",
            ));
        }
    };
    let mut outcomes = predict_source(args.on.source, compiled, job)?;
    if threshold.is_some() {
        job.run(|control| control.check().map(|()| outcomes.decide_again(model, threshold)))?;
    }
    Ok((outcomes, positive))
}

fn vkf_evaluate(call: &Call, args: Evaluate) -> Result<Varlena> {
    let (job, compiled) = (Job::start(), args.on.model.compiled(call)?);
    let (outcomes, positive) = decide(args, &compiled, &job)?;
    let metrics = job.run(|control| outcomes.metrics(positive, control))?;
    Ok(metrics_row(RowType::returned_by(call), &metrics))
}

fn vkf_confusion(call: &Call, args: Evaluate) -> Result<Rows> {
    let compiled = args.on.model.compiled(call)?;
    require_classes(compiled.model())?;
    let (outcomes, _) = decide(args, &compiled, &Job::start())?;
    let (mut rows, name) = (Rows::new(call), |class: usize| &outcomes.classes[class]);
    for ((actual, predicted), (count, weight)) in outcomes.confusion() {
        rows.push(|| values![name(actual), predicted.map(name), count, weight]);
    }
    Ok(rows)
}

fn vkf_gains(call: &Call, args: Gains) -> Result<Rows> {
    let (job, compiled) = (Job::start(), args.on.model.compiled(call)?);
    let model = compiled.model();
    require_probabilities(model)?;
    let positive = positive_class(model, args.positive)?.ok_or_else(|| {
        Report::new(ERRCODE_INVALID_PARAMETER_VALUE, "gains of several classes need \"positive\"")
            .hint(format!("The classes are {}.", listed(&model.class_names())))
    })?;
    let steps = args.steps.get()?;
    if steps.is_some_and(|steps| steps < 1) {
        return Err(out_of_range("steps", "at least 1, or NULL for every threshold"));
    }
    let (outcomes, mut claims) = (predict_source(args.on.source, &compiled, &job)?, Vec::new());
    let ranking = job.run(|control| {
        claims = outcomes.claims(positive);
        Ranking::sort(&mut claims, control)
    })?;
    let (mut rows, all) = (Rows::new(call), ranking.all());
    let push = |it: Cutoff| {
        let (precision, recall, lift) = (it.precision(), it.recall(all), it.lift(all));
        rows.push(|| {
            values![it.threshold, it.flagged(), it.positives, it.negatives, precision, recall, lift]
        })
    };
    match steps {
        Some(steps) => ranking.steps(steps.unsigned_abs()).for_each(push),
        None => ranking.cutoffs().for_each(push),
    }
    Ok(rows)
}

fn vkf_cross_validate(call: &Call, args: CrossValidate) -> Result<Rows> {
    const MAX_FOLDS: i32 = 1000;
    let (job, (request, options)) = (Job::start(), Request::of(args.from)?);
    let folds = args.folds.get()?.unwrap_or(5);
    if folds < 2 {
        return Err(out_of_range("folds", "at least 2"));
    } else if folds > MAX_FOLDS {
        return Err(over_limit("folds", MAX_FOLDS as u64));
    }
    let (mut sample, histories) = request.read(&options, &job)?;
    let histories = histories.filter(Histories::has_lucky_choice);
    let validation =
        CrossValidation { options: &options, folds: folds as usize, histories: histories.as_ref() };
    let CrossValidated { folds: per_fold, pilot } =
        job.run(|control| validation.run(&mut sample, control))?;
    findings::announce_sampling(&sample);
    pilot.iter().for_each(findings::announce_score);
    let mut rows = Rows::new(call);
    for (fold, (metrics, hypotheses)) in per_fold.iter().enumerate() {
        rows.push(|| {
            let (mut row, (of_classes, of_quantity)) = ([None; 20], metric_values(metrics));
            row[1..12].copy_from_slice(&of_classes);
            row[13..].copy_from_slice(&of_quantity);
            [row[0], row[12]] = values![fold + 1, *hypotheses];
            row
        });
    }
    Ok(rows)
}
