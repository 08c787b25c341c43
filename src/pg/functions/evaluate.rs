//! Measuring a model, or a way of training, on a relation.

use pgrx::pg_sys::Datum;

use super::inspect::ModelVersion;
use super::predict::{class_index, require_probabilities};
use super::train::{self, FromRelation, Request};
use crate::evaluate::{Metrics, Outcomes};
use crate::learn::CrossValidation;
use crate::model::{Model, Predictor};
use crate::pg::errors::{Result, no_known_class, out_of_range, over_limit};
use crate::pg::ffi::{Arg, Call, Regclass, RowType, Rows, Value};
use crate::pg::job::Job;
use crate::pg::read::{Gauge, Selection, read_batches};
use crate::pg::relation::Relation;
use crate::pg::store::Compiled;

sql_functions!(vkf_evaluate, vkf_confusion, vkf_cross_validate, vkf_drift);

arguments! {
    struct ModelOnSource {
        source: Regclass,
        ..model: ModelVersion,
    }

    struct Evaluate {
        positive: String,
        threshold: f64,
        ..on: ModelOnSource,
    }

    struct CrossValidate {
        folds: i32,
        ..from: FromRelation,
    }
}

/// Predicts the rows that have a target. Only the outcomes need to fit the memory budget.
pub(super) fn predict_all(
    model: &Model,
    predictor: &Predictor,
    source: &Relation,
    job: &Job,
) -> Result<Outcomes> {
    const BATCH_BYTES: usize = 16 << 20;
    let selection = Selection::like(model.scale.columns(), Some(&model.target), source)?;
    let (mut outcomes, mut memory) = (Outcomes::new(model), job.control.reserve(0)?);
    read_batches(
        source,
        &selection,
        job,
        Gauge::new(BATCH_BYTES.min(job.control.available() / 2)),
        |rows, _| {
            memory.grow(rows.rows * Outcomes::bytes_per_row(model))?;
            job.run(|control| outcomes.add(model, predictor, &rows, control))
        },
    )?;
    let (known, new) = outcomes.classes.split_at(model.classes.len());
    if !new.is_empty() && outcomes.actual.iter().all(|&class| class as usize >= known.len()) {
        return Err(no_known_class(&source.name(), new, known));
    }
    Ok(outcomes)
}

fn predict_source(source: Arg<Regclass>, compiled: &Compiled, job: &Job) -> Result<Outcomes> {
    predict_all(compiled.model(), &compiled.predictor, &Relation::open(source.required()?)?, job)
}

fn metric_values(metrics: &Metrics) -> [Value; 11] {
    let &Metrics {
        rows,
        accuracy,
        balanced_accuracy,
        precision,
        recall,
        f1,
        auc,
        average_precision,
        log_loss,
        undetermined,
        contradictory,
    } = metrics;
    values![
        rows,
        accuracy,
        balanced_accuracy,
        precision,
        recall,
        f1,
        auc,
        average_precision,
        log_loss,
        undetermined,
        contradictory
    ]
}

fn vkf_evaluate(call: &Call, args: Evaluate) -> Result<Datum> {
    let (job, compiled) = (Job::start(), args.on.model.compiled(call)?);
    let model = compiled.model();
    let positive = args
        .positive
        .get()?
        .map(|class| class_index(model, &class))
        .transpose()?
        .or(model.class_of_interest());
    let threshold = match (args.threshold.get()?, positive) {
        (None, _) => None,
        (Some(least), Some(class)) if (0.0..=1.0).contains(&least) => {
            require_probabilities(model).map(|()| Some((class, least)))?
        }
        _ => {
            return Err(out_of_range(
                "threshold",
                "between 0 and 1, and with more than two classes it needs \"positive\"",
            ));
        }
    };
    let mut outcomes = predict_source(args.on.source, &compiled, &job)?;
    let metrics = job.run(|control| {
        if threshold.is_some() {
            outcomes.decide_again(model, threshold);
        }
        outcomes.metrics(positive, &|_| 1.0, control)
    })?;
    Ok(RowType::returned_by(call).row(&metric_values(&metrics)))
}

fn vkf_confusion(call: &Call, args: ModelOnSource) -> Result<Rows> {
    let outcomes = predict_source(args.source, &*args.model.compiled(call)?, &Job::start())?;
    let (mut rows, name) = (Rows::new(call), |class: usize| &outcomes.classes[class]);
    for ((actual, predicted), count) in outcomes.confusion() {
        rows.push(|| values![name(actual), predicted.map(name), count]);
    }
    Ok(rows)
}

fn vkf_cross_validate(call: &Call, args: CrossValidate) -> Result<Rows> {
    const MAX_FOLDS: i32 = 1000;
    let (job, options, request) =
        (Job::start(), args.from.training.options()?, Request::of(args.from)?);
    let folds = args.folds.get()?.unwrap_or(5);
    if folds < 2 {
        return Err(out_of_range("folds", "at least 2"));
    } else if folds > MAX_FOLDS {
        return Err(over_limit("folds", MAX_FOLDS as u64));
    }
    let mut sample = request.read(&options, &job)?;
    let validation = CrossValidation { options: &options, folds: folds as usize };
    let per_fold = job.run(|control| validation.run(&mut sample, control))?;
    train::announce_sampling(&sample);
    let mut rows = Rows::new(call);
    for (fold, (metrics, hypotheses)) in per_fold.iter().enumerate() {
        rows.push(|| {
            let mut row = [None; 13];
            row[1..12].copy_from_slice(&metric_values(metrics));
            [row[0], row[12]] = values![fold + 1, *hypotheses];
            row
        });
    }
    Ok(rows)
}

fn vkf_drift(call: &Call, args: ModelOnSource) -> Result<Rows> {
    let (job, compiled, source) =
        (Job::start(), args.model.compiled(call)?, Relation::open(args.source.required()?)?);
    let (columns, profiles) =
        (compiled.model().scale.columns(), &compiled.version.training.profiles);
    let mut tallies: Vec<_> = profiles.iter().map(|profile| profile.tally()).collect();
    let selection = Selection::like(columns, None, &source)?;
    read_batches(&source, &selection, &job, Gauge::new(job.control.available()), |rows, _| {
        job.run(|control| {
            tallies
                .iter_mut()
                .zip(&rows.columns)
                .try_for_each(|(tally, column)| control.check().map(|()| tally.add(column)))
        })
    })?;
    let mut rows = Rows::new(call);
    for (column, drift) in columns.iter().zip(tallies.iter().map(|tally| tally.drift())) {
        rows.push(|| values![&column.name, drift.psi, drift.null_share, drift.unseen_share]);
    }
    Ok(rows)
}
