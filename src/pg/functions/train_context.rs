//! Training from a context.

use pgrx::pg_sys::Aggref;

use super::findings;
use super::options::Training;
use super::request::{arrange, settle_context};
use super::train;
use super::versions::export;
use crate::intake::{Sample, Settled, Wishes};
use crate::lifecycle::Version;
use crate::pg::context::ContextValue;
use crate::pg::errors::{Report, Result};
use crate::pg::ffi::{Call, EncodedContext, Node, Regclass, Relation, Varlena, settings};
use crate::pg::job::Job;
use crate::pg::store::ModelWriter;
use crate::table::{Cells, Column, Table};
use crate::task::{InputError, Options};

sql_functions!(vkf_train_context, vkf_fit);

arguments! {
    struct TrainContext {
        model: String,
        validation: Regclass,
        activate: bool,
        ..from: FromContext,
    }

    struct FromContext {
        context: EncodedContext<'call>,
        ..training: Training,
    }
}

fn vkf_train_context(call: &Call, args: TrainContext) -> Result<Varlena> {
    let job = Job::start();
    let writer = ModelWriter::open_or_create(call, &args.model.required()?)?;
    let _held = job.control.reserve(held_bytes(&args.from)?)?;
    let (sample, wishes, options) = settle(args.from, &job)?;
    let mut version = fit(sample, &wishes, &options, args.validation.get()?, &job)?;
    train::store_as_asked(call, args.activate, writer, &mut version, &job)
}

/// Called for each group of a query. A group that gives no model returns NULL, since an error would
/// undo the other groups.
fn vkf_fit(_: &Call, args: FromContext) -> Result<Option<serde_json::Value>> {
    if args.context.datum().is_none() {
        return Ok(None);
    }
    let job = Job::start();
    let _held = job.control.reserve(held_bytes(&args)?)?;
    let (sample, wishes, options) = settle(args, &job)?;
    if let Some(lack) = lack_of_classes(&sample.table) {
        Report::from(lack).hint("There is nothing to learn, so vkf_fit() returns NULL.").warn();
        return Ok(None);
    }
    export(&fit(sample, &wishes, &options, None, &job)?).map(Some)
}

/// The bytes of the context value and of the aggregates that may have made it, which stay in memory
/// during a training.
fn held_bytes(args: &FromContext) -> Result<usize> {
    let is_of_aggregate = args.context.expression().and_then(Node::cast::<Aggref>).is_some();
    let value = if is_of_aggregate { 0 } else { args.context.required()?.0.len() };
    // Aggregates claim room for both their rows and their values, but hold only one of the two.
    Ok(settings::claimed_by_aggregates() / 2 + value)
}

fn lack_of_classes(table: &Table) -> Option<InputError> {
    let Column { spec, cells } = table.target.as_ref()?;
    if table.rows == 0 {
        return Some(InputError::NoRows);
    }
    let Cells::Labels { dictionary, codes } = cells else { return None };
    let (target, class) = (spec.name.clone(), dictionary.text(codes[0]));
    codes.iter().all(|&code| code == codes[0]).then_some(InputError::OneClass { target, class })
}

fn settle(args: FromContext, job: &Job) -> Result<(Sample<Settled>, Wishes, Options)> {
    let (options, choice) = (args.training.options()?, args.training.columns()?);
    let (sample, wishes) =
        settle_context(ContextValue::of(args.context, job)?.table, &choice, &options, job)?;
    Ok((sample, wishes, options))
}

fn fit(
    sample: Sample<Settled>,
    wishes: &Wishes,
    options: &Options,
    validation: Option<Regclass>,
    job: &Job,
) -> Result<Version> {
    let mut sample = arrange(sample, wishes, &[], options, job)?;
    let read = |relation| {
        train::read_like(&sample.table, (None, None), &Relation::open(relation)?, options, job)
    };
    let validation = validation.map(read).transpose()?;
    let pipeline = train::pipeline(options, validation.as_ref(), job);
    train::fit(&mut sample, pipeline, None, job, || Ok(())).inspect(findings::announce_model)
}
