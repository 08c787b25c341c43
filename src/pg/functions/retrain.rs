//! Training again from the remembered source, with guards.

use super::evaluate::predict_all;
use super::request::{Given, Request};
use super::train;
use crate::evaluate::{Comparison, Outcomes};
use crate::fca::BitSet;
use crate::lifecycle::{
    Guard, Objection, RelationName, Retraining, Rows, Standing, Status, Version, expired,
};
use crate::model::{Model, Predictor};
use crate::objective::Metric;
use crate::pg::errors::*;
use crate::pg::ffi::encoding::quote_identifier;
use crate::pg::ffi::{Arg, Call, Regclass, Relation, Varlena};
use crate::pg::job::Job;
use crate::pg::source::ColumnChoice;
use crate::pg::store::{Entry, ModelTable, ModelWriter};
use crate::scale::ScaleRequest;
use crate::table::{CatalogName, ColumnSpec, Reading, Table};
use crate::task::TaskKind;

sql_functions!(vkf_retrain);

arguments! {
    struct Retrain {
        model: Regclass,
        metric: String,
        min_score: f64,
        max_drop: f64,
        on_reject: String,
        keep: i32,
    }
}

struct Policy {
    metric: Option<Metric>,
    min_score: Option<f64>,
    max_drop: Option<f64>,
    fail_on_reject: bool,
    keep: Option<i32>,
}

fn vkf_retrain(call: &Call, args: Retrain) -> Result<Varlena> {
    let (job, policy) = (Job::start(), Policy::of(args)?);
    let writer = ModelWriter::open(call, args.model.required()?)?;
    let row = writer.as_owner(&[], || retrain(call, &writer, &policy, &job))?;
    writer.finish(call)?;
    Ok(row)
}

impl Policy {
    fn of(args: Retrain) -> Result<Self> {
        let named = |name: String| {
            Metric::named(&name).ok_or_else(|| {
                out_of_range(
                    "metric",
                    &format!("one of {}", listed(&Metric::ALL.map(Metric::name))),
                )
                .detail("A guard needs a metric that guessing cannot pass.")
            })
        };
        let metric = args.metric.get()?.map(named).transpose()?;
        let share = |share: Arg<f64>| match share.get()? {
            Some(value) if !(0.0..=1.0).contains(&value) => {
                Err(out_of_range(share.name, "between 0 and 1"))
            }
            value => Ok(value),
        };
        let fail_on_reject = match args.on_reject.get()?.as_deref() {
            None | Some("record") => false,
            Some("error") => true,
            Some(_) => return Err(out_of_range("on_reject", "\"record\" or \"error\"")),
        };
        let keep = args.keep.get()?;
        if keep.is_some_and(|keep| keep < 1) {
            return Err(out_of_range("keep", "at least 1, or NULL to keep every version"));
        }
        let (min_score, max_drop) = (share(args.min_score)?, share(args.max_drop)?);
        Ok(Self { metric, min_score, max_drop, fail_on_reject, keep })
    }

    fn guard(&self, model: &Model) -> Result<Guard> {
        let metric = self.metric.unwrap_or(Metric::main(model));
        if !metric.suits(model) {
            let names: Vec<_> =
                Metric::ALL.into_iter().filter(|it| it.suits(model)).map(Metric::name).collect();
            return Err(out_of_range(
                "metric",
                &format!("one of {} for this model", listed(&names)),
            ));
        }
        Ok(Guard { metric, min_score: self.min_score, max_drop: self.max_drop })
    }

    fn reject(&self, model: &str, objection: &Objection) -> Result<()> {
        let message = format!("new version of model \"{model}\" was rejected");
        let report = |code| Report::new(code, message).detail(format!("Its {objection}."));
        if self.fail_on_reject {
            return Err(report(ERRCODE_CHECK_VIOLATION).hint("The model stays as it was."));
        }
        report(ERRCODE_WARNING).hint("It is stored, and vkf_activate() can switch to it.").warn();
        Ok(())
    }
}

fn retrain(call: &Call, writer: &ModelWriter, policy: &Policy, job: &Job) -> Result<Varlena> {
    let (table, name) = (&writer.table, writer.table.relation.name());
    let entries = table.entries()?;
    let latest = entries.last().filter(|_| !entries.iter().any(|entry| entry.active));
    let old_entry = table.find(latest.map(|entry| entry.number))?;
    let pattern = table.header(old_entry.number)?;
    let (request, validation) = remembered(&pattern, &name)?;
    let guard = policy.guard(&pattern.model)?;
    let mut new = request.train(&pattern.training.options, validation.as_ref(), job, || Ok(()))?;
    // A version with damaged hypotheses predicts nothing, so retraining it is a repair.
    let old = match table.load(old_entry.number) {
        Err(error) if error.code() == ERRCODE_DATA_EXCEPTION => None,
        loaded => Some(loaded?),
    };
    let rival = old.as_ref().filter(|_| old_entry.active);
    let rejection = judge(&guard, rival, &new, &request.relation, validation.as_ref(), job)?;
    if let Some(objection) = &rejection {
        policy.reject(&name, objection)?;
        new.training.set_status(Status::Rejected, &format!("rejected: {objection}"));
    } else if old.is_none_or(|old| old.is_edited()) {
        let message =
            format!("hand edits of model \"{name}\" do not carry over to the new version");
        Report::new(ERRCODE_WARNING, message)
            .detail(format!("They were made to version {}.", old_entry.number))
            .hint("Repeat them, or return to that version with vkf_activate().")
            .warn();
    }
    let activated = rejection.is_none();
    let number = train::store(writer, &mut new, activated, job)?;
    if let Some(keep) = policy.keep {
        let mut history: Vec<Standing> = entries.iter().map(|&it| standing(table, it)).collect();
        history.push(Standing::of(&new, number, activated));
        writer.delete(&expired(&history, keep as usize));
    }
    Ok(train::summary(call, writer, &new, number, activated, job))
}

/// A version whose header is damaged counts as an accepted one.
fn standing(table: &ModelTable, Entry { number, active }: Entry) -> Standing {
    let unknown = Standing { number, active, rejected: false, retired_at: None };
    table.header(number).map_or(unknown, |version| Standing::of(&version, number, active))
}

/// The source and the validation relation of a version. Its features are its columns, and those
/// that it took for identifiers if they no longer look like any.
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
    let (relation, options) = (open(&source.relation)?, &version.training.options);
    let identifiers = version.provenance.iter().flat_map(|it| &it.identifiers);
    let fields = relation.fields();
    let on_probation: Vec<String> =
        identifiers.filter(|&name| fields.iter().any(|it| it.name == *name)).cloned().collect();
    let is_calendar_of_time = |it: &ColumnSpec| {
        options.order_by.as_ref() == Some(&it.name) && it.scaling.has_parts_only()
    };
    let columns = version.model.scale.columns().iter();
    let has_calendar_of_time = columns.clone().any(is_calendar_of_time);
    let columns = columns.filter(|it| !is_calendar_of_time(it)).map(|column| &column.name);
    let scales = source.scales.clone().map(|it| with_former_configurations(it, &version.model));
    let choice = ColumnChoice {
        target: Some(version.model.target.clone()),
        features: Some(columns.chain(&on_probation).cloned().collect()),
        on_probation,
        has_calendar_of_time,
        weights: options.weights.clone(),
        group_by: options.group_by.clone(),
        order_by: options.order_by.clone(),
        exclude: Vec::new(),
        scales: scales.as_ref().map(ScaleRequest::parse).transpose()?.unwrap_or_default(),
    };
    let task = version.model.quantity.map_or(TaskKind::Classification, |_| TaskKind::Regression);
    let decimals = |it: &ColumnSpec| match it.reading {
        Reading::Money(decimals) => Some((it.name.clone(), decimals)),
        _ => None,
    };
    let of_target = version.training.money_decimals.map(|it| (version.model.target.clone(), it));
    let money =
        version.model.scale.columns().iter().filter_map(decimals).chain(of_target).collect();
    let given = Given { task: Some(task), classes: version.model.class_names(), money };
    let request = Request { relation, choice, scales, given };
    request.check_columns(model)?;
    Ok((request, source.validation.as_ref().map(open).transpose()?))
}

/// The user's scales, with the full name of each text search configuration that they led to.
fn with_former_configurations(mut scales: serde_json::Value, model: &Model) -> serde_json::Value {
    for ColumnSpec { name, reading, .. } in model.scale.columns() {
        let key = if scales.get(name).is_some() { name } else { "*" };
        if let (Reading::Words(words), Some(given)) =
            (reading, scales.get_mut(key).and_then(|it| it.get_mut("words")))
        {
            let CatalogName { schema, name } = &words.configuration;
            *given = format!("{}.{}", quote_identifier(schema), quote_identifier(name)).into();
        }
    }
    scales
}

impl Request {
    fn check_columns(&self, model: &str) -> Result<()> {
        let fields = self.relation.fields();
        let mut needed = self
            .choice
            .features
            .iter()
            .flatten()
            .chain(&self.choice.target)
            .chain(&self.choice.weights)
            .chain(&self.choice.group_by)
            .chain(&self.choice.order_by);
        let Some(lost) = needed.find(|&name| fields.iter().all(|field| field.name != *name)) else {
            return Ok(());
        };
        let message = format!(
            "column {} of relation \"{}\" does not exist",
            quoted(lost),
            self.relation.name()
        );
        Err(Report::new(ERRCODE_UNDEFINED_COLUMN, message)
            .detail(format!("Model \"{model}\" was trained on it."))
            .hint("Call vkf_train() to train on the columns that there are now."))
    }
}

/// Why the new version must not replace the old one, if it must not.
fn judge(
    guard: &Guard,
    old: Option<&Version>,
    new: &Version,
    source: &Relation,
    validation: Option<&Relation>,
    job: &Job,
) -> Result<Option<Objection>> {
    /// So many rows of a source tell a score well enough.
    const ENOUGH_ROWS: usize = 100_000;
    let positive = new.model.class_of_interest().map(|class| &*new.model.classes[class].name);
    let compare = |old: &Version, rows| {
        let bytes_per_row =
            Outcomes::bytes_per_row(&old.model) + Outcomes::bytes_per_row(&new.model);
        let room = (job.control.available() / 4 / bytes_per_row).clamp(1, ENOUGH_ROWS);
        let (relation, stride) = match validation.filter(|_| rows == Rows::Validation) {
            Some(validation) => (validation, 1),
            // An odd stride does not fall into step with alternating rows.
            None => (source, (new.training.rows_seen as usize).div_ceil(room) | 1),
        };
        let predictor = |it: &Version| job.run(|control| Predictor::new(&it.model, control));
        let versions = [(new, &predictor(new)?), (old, &predictor(old)?)];
        let thin = |rows: &mut Table| {
            let some = BitSet::from_members(rows.rows, (0..rows.rows).step_by(stride));
            job.run_unless(stride == 1, |control| rows.retain(&some, control))
        };
        let [new, old] = predict_all(versions, relation, job, thin)?;
        job.run(|control| Comparison::of(old, &new, positive, control))
    };
    guard.objection(&Retraining { old, new, compare: &compare })
}
