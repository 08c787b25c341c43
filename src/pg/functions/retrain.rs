//! Training again from the remembered source, with guards.

use pgrx::pg_sys::Datum;

use super::evaluate::predict_all;
use super::train::{self, Request};
use crate::learn::{Guard, Metric, Metrics, Predictor, RelationName, Version};
use crate::pg::errors::*;
use crate::pg::job::Job;
use crate::pg::read::ColumnChoice;
use crate::pg::relation::Relation;
use crate::pg::sql::Call;
use crate::pg::store::ModelWriter;
use crate::scale::ScaleRequest;

sql_functions!(vkf_retrain);

struct Policy {
    guard: Guard,
    fail_on_reject: bool,
    keep: Option<i32>,
}

fn vkf_retrain(call: &Call) -> Result<Datum> {
    let (job, policy) = (Job::start(), Policy::of(call)?);
    let writer = ModelWriter::open(call, call.required(0)?)?;
    writer.as_owner(&[], || retrain(call, &writer, &policy, &job))
}

impl Policy {
    fn of(call: &Call) -> Result<Self> {
        let metric = call
            .get::<String>(1)?
            .map_or(Some(Metric::BalancedAccuracy), |name| Metric::named(&name));
        let metric = metric.ok_or_else(|| {
            out_of_range(
                "metric",
                "\"balanced_accuracy\", \"f1\", \"auc\" or \"average_precision\"",
            )
            .detail("A guard needs a metric that always guessing the majority cannot pass.")
        })?;
        let share = |index, name| match call.get::<f64>(index)? {
            Some(share) if !(0.0..=1.0).contains(&share) => {
                Err(out_of_range(name, "between 0 and 1"))
            }
            share => Ok(share),
        };
        let fail_on_reject = match call.get::<String>(4)?.as_deref() {
            None | Some("record") => false,
            Some("error") => true,
            Some(_) => return Err(out_of_range("on_reject", "\"record\" or \"error\"")),
        };
        let keep = call.get::<i32>(5)?;
        if keep.is_some_and(|keep| keep < 1) {
            return Err(out_of_range("keep", "at least 1, or NULL to keep every version"));
        }
        Ok(Self {
            guard: Guard {
                metric,
                min_score: share(2, "min_score")?,
                max_drop: share(3, "max_drop")?,
            },
            fail_on_reject,
            keep,
        })
    }
}

fn retrain(call: &Call, writer: &ModelWriter, policy: &Policy, job: &Job) -> Result<Datum> {
    let (table, name) = (&writer.table, writer.table.relation.name());
    let entries = table.entries()?;
    let active = entries.iter().any(|entry| entry.active).then(|| table.find(None)).transpose()?;
    let old_number =
        table.find(active.or(entries.last().copied()).map(|entry| entry.number))?.number;
    let old = table.load(old_number)?;
    let (request, validation) = remembered(&old, &name)?;
    policy.guard.check_method(old.model.method)?;

    let mut new = request.train(&old.training.options, validation.as_ref(), job)?;
    let rows = validation.as_ref().unwrap_or(&request.relation);
    let rejection = judge(&policy.guard, active.map(|_| &old), &new, rows, job)?;
    match &rejection {
        Some(reason) => {
            let report = Report::new(
                ERRCODE_CHECK_VIOLATION,
                format!("new version of model \"{name}\" was rejected"),
            )
            .detail(format!("Its {reason}."))
            .hint(format!("Version {old_number} stays as it is."));
            if policy.fail_on_reject {
                return Err(report);
            }
            report.warn();
            new.training.add_reason(&format!("rejected: {reason}"));
        }
        None if old.is_edited() => Report::new(
            ERRCODE_WARNING,
            format!("hand edits of model \"{name}\" do not carry over to the new version"),
        )
        .hint(format!("Repeat them, or return to version {old_number} with vkf_activate()."))
        .warn(),
        None => {}
    }
    let activated = rejection.is_none();
    let number =
        train::store(writer, &mut new, Some(request.source(validation.as_ref())), activated, job)?;
    if let Some(keep) = policy.keep.filter(|&keep| entries.len() >= keep as usize) {
        writer.delete_before(
            entries.get(entries.len() + 1 - keep as usize).map_or(number, |entry| entry.number),
        );
    }
    Ok(train::summary(call, writer, &new, number, activated, job))
}

/// The source and the validation relation of a version. Its features are exactly its columns.
fn remembered(version: &Version, model: &str) -> Result<(Request, Option<Relation>)> {
    let source = version.source().ok_or_else(|| {
        Report::new(
            ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
            format!("model \"{model}\" has no source to retrain from"),
        )
        .detail("It was imported, or trained from a context.")
        .hint("Train it once with vkf_train().")
    })?;
    let open = |name: &RelationName| {
        Relation::find(name).ok_or_else(|| {
            Report::new(
                ERRCODE_UNDEFINED_TABLE,
                format!("relation \"{}.{}\" does not exist", name.schema, name.name),
            )
            .detail(format!("Model \"{model}\" was trained with it."))
            .hint("Call vkf_train() with its new name.")
        })
    };
    let choice = ColumnChoice {
        target: Some(version.model.target.clone()),
        features: Some(
            version.model.scale.columns().iter().map(|column| column.name.clone()).collect(),
        ),
        exclude: Vec::new(),
        scales: source.scales.as_ref().map(ScaleRequest::parse).transpose()?.unwrap_or_default(),
    };
    let request =
        Request { relation: open(&source.relation)?, choice, scales: source.scales.clone() };
    Ok((request, source.validation.as_ref().map(open).transpose()?))
}

/// Why the new version must not replace the old one, if it must not.
fn judge(
    guard: &Guard,
    old: Option<&Version>,
    new: &Version,
    rows: &Relation,
    job: &Job,
) -> Result<Option<String>> {
    if !guard.is_set() {
        return Ok(None);
    }
    // Scores of one class compare only if it is the same class.
    let positive = new.model.class_of_interest().map(|class| &*new.model.classes[class].name);
    let measure = |version: &Version| -> Result<Metrics> {
        let model = &version.model;
        let predictor = job.run(|control| Predictor::new(model, control))?;
        let outcomes = predict_all(model, &predictor, rows, job)?;
        let positive =
            positive.and_then(|name| outcomes.classes.iter().position(|class| class == name));
        job.run(|control| outcomes.metrics(positive, &|_| 1.0, control))
    };
    let old_on_rows = old.filter(|_| guard.max_drop.is_some()).map(measure).transpose()?;
    let new_on_rows =
        (old_on_rows.is_some() || new.metrics().is_none()).then(|| measure(new)).transpose()?;
    let own = new.metrics().or(new_on_rows.as_ref());
    Ok(own.and_then(|own| {
        guard.objection(&new.model, own, old_on_rows.as_ref().zip(new_on_rows.as_ref()))
    }))
}
