//! Training from a context.

use pgrx::pg_sys::Datum;

use super::train::{self, announce_left_out, leave_out_identifiers};
use super::versions::export;
use crate::learn::{RowSample, Version};
use crate::pg::context::ContextValue;
use crate::pg::errors::Result;
use crate::pg::job::Job;
use crate::pg::read::ColumnChoice;
use crate::pg::relation::{Field, Relation};
use crate::pg::sql::Call;
use crate::pg::store::ModelWriter;

sql_functions!(vkf_train_context, vkf_fit);

fn vkf_train_context(call: &Call) -> Result<Datum> {
    let job = Job::start();
    let writer = ModelWriter::open_or_create(call, &call.required::<String>(0)?)?;
    train::store_as_asked(call, writer, &mut fit_context(call, 1, &job)?, None, &job)
}

fn vkf_fit(call: &Call) -> Result<Option<serde_json::Value>> {
    call.datum(0).map(|_| export(&fit_context(call, 0, &Job::start())?)).transpose()
}

fn fit_context(call: &Call, context_at: usize, job: &Job) -> Result<Version> {
    let options = train::options(call)?;
    let mut table = ContextValue::argument(call, context_at, job)?.table;
    let choice = ColumnChoice {
        features: call.named("features")?,
        exclude: call.named("exclude")?.unwrap_or_default(),
        ..ColumnChoice::default()
    };
    let field = |(position, column): (usize, &crate::table::Column)| Field {
        name: column.spec.name.clone(),
        position,
        ..Field::default()
    };
    choice.check_names(&table.columns.iter().enumerate().map(field).collect::<Vec<_>>())?;
    table.columns.retain(|column| choice.wants(&column.spec.name));
    table.key = None;

    let mut sample = job
        .run_unless(table.rows < 10_000, |control| RowSample::of_table(table, &options, control))?;
    // A context keeps its classes as text, so they count as a quantity if they all read as one.
    let classes =
        sample.table.target.iter().flat_map(|it| it.cells.dictionary()).flat_map(|it| it.iter());
    let is_quantity =
        classes.map(String::from_utf8_lossy).all(|class| class.parse::<f64>().is_ok());
    sample.check_target(is_quantity)?;
    announce_left_out(&leave_out_identifiers(&mut sample, |column| choice.insists_on(column)), &[]);
    let validation = call.named("validation")?.map(Relation::open).transpose()?;
    train::fit(&mut sample, &options, validation.as_ref(), job)
}
