//! Training from a context.

use pgrx::pg_sys::{Aggref, Datum};

use super::options::Training;
use super::train::{self, announce_left_out};
use super::versions::export;
use crate::intake::{RowSample, TargetRule, TargetType, TimeUse};
use crate::lifecycle::Version;
use crate::pg::context::{ContextValue, EncodedContext};
use crate::pg::errors::{Report, Result, out_of_range};
use crate::pg::ffi::{Call, Node, Regclass};
use crate::pg::job::Job;
use crate::pg::relation::{Field, Relation};
use crate::pg::settings;
use crate::pg::source::{ColumnChoice, merge_equal_numbers};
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

fn vkf_train_context(call: &Call, args: TrainContext) -> Result<Datum> {
    let job = Job::start();
    let writer = ModelWriter::open_or_create(call, &args.model.required()?)?;
    let _held = job.control.reserve(held_bytes(&args.from)?)?;
    let (sample, choice, options) = sample_of(args.from, &job)?;
    let mut version = fit(sample, &choice, &options, args.validation.get()?, &job)?;
    train::store_as_asked(call, args.activate, writer, &mut version, &job)
}

/// It is called for each group of a query, and one without a model must not undo the others.
fn vkf_fit(_: &Call, args: FromContext) -> Result<Option<serde_json::Value>> {
    if args.context.datum().is_none() {
        return Ok(None);
    }
    let job = Job::start();
    let _held = job.control.reserve(held_bytes(&args)?)?;
    let (sample, choice, options) = sample_of(args, &job)?;
    if let Some(lack) = lack_of_classes(&sample.table) {
        Report::from(lack).hint("There is nothing to learn, so vkf_fit() returns NULL.").warn();
        return Ok(None);
    }
    export(&fit(sample, &choice, &options, None, &job)?).map(Some)
}

/// The value, and the aggregates that may have made it, stay in memory during a training.
fn held_bytes(args: &FromContext) -> Result<usize> {
    let is_of_aggregate = args.context.expression().and_then(Node::cast::<Aggref>).is_some();
    let value = if is_of_aggregate { 0 } else { args.context.required()?.0.len() };
    // They claim room for their rows and for their values, and hold one or the other.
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

fn sample_of(args: FromContext, job: &Job) -> Result<(RowSample, ColumnChoice, Options)> {
    let options = args.training.options()?;
    let mut table = ContextValue::of(args.context, job)?.table;
    let choice = args.training.columns()?;
    let field = |(position, column): (usize, &Column)| Field {
        name: column.spec.name.clone(),
        position,
        ..Field::default()
    };
    choice.check_names(&table.columns.iter().enumerate().map(field).collect::<Vec<_>>())?;
    if let Some(name) = &choice.weights {
        table.take_weights(name).ok_or_else(|| {
            out_of_range("weights", "a column of numbers, on the scale \"interval\"")
        })?;
    }
    table.settle_oddities();
    let time_use = options.order_by.as_ref().map_or(TimeUse::Nothing, |it| choice.time_use(it));
    table.take_roles(&options, time_use)?;
    let is_time = |name: &String| options.order_by.as_ref() == Some(name);
    table.columns.retain(|it| is_time(&it.spec.name) || choice.wants(&it.spec.name));
    table.key = None;

    let given = table.target.as_ref().map_or(TargetType::Other, TargetType::of_labels);
    table.target.iter_mut().filter(|_| given == TargetType::Exact).for_each(merge_equal_numbers);
    let rule = TargetRule::new(given, &options, None);
    let mut sample = job.run_unless(table.rows < 10_000, |control| {
        RowSample::of_table(table, rule, &options, control)
    })?;
    train::settle_target(&mut sample, job)?;
    Ok((sample, choice, options))
}

fn fit(
    mut sample: RowSample,
    choice: &ColumnChoice,
    options: &Options,
    validation: Option<Regclass>,
    job: &Job,
) -> Result<Version> {
    announce_left_out(&train::prepare(&mut sample, choice, job)?, &[]);
    let validation = validation.map(Relation::open).transpose()?;
    train::fit(&mut sample, options, validation.as_ref(), job, || Ok(()))
}
