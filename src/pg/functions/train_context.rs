//! Training from a context.

use pgrx::pg_sys::Datum;

use super::options::Training;
use super::train::{self, announce_left_out};
use super::versions::export;
use crate::learn::{RowSample, TargetRule, TargetType, TimeUse, Version};
use crate::pg::context::{ContextValue, EncodedContext};
use crate::pg::errors::{Result, out_of_range};
use crate::pg::job::Job;

use crate::pg::ffi::{Call, Regclass};
use crate::pg::read::merge_equal_numbers;
use crate::pg::relation::{Field, Relation};
use crate::pg::store::ModelWriter;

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
    let mut version = fit_context(args.from, args.validation.get()?, &job)?;
    train::store_as_asked(call, args.activate, writer, &mut version, &job)
}

fn vkf_fit(_: &Call, args: FromContext) -> Result<Option<serde_json::Value>> {
    args.context.datum().map(|_| export(&fit_context(args, None, &Job::start())?)).transpose()
}

fn fit_context(args: FromContext, validation: Option<Regclass>, job: &Job) -> Result<Version> {
    let options = args.training.options()?;
    let mut table = ContextValue::of(args.context, job)?.table;
    let choice = args.training.columns()?;
    let field = |(position, column): (usize, &crate::table::Column)| Field {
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
    announce_left_out(&train::prepare(&mut sample, &choice, job)?, &[]);
    let validation = validation.map(Relation::open).transpose()?;
    train::fit(&mut sample, &options, validation.as_ref(), job, || Ok(()))
}
