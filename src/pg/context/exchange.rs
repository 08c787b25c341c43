//! Contexts to and from the files of other FCA programs.

use pgrx::pg_sys::Datum;

use super::{ContextValue, OneContext, context_datum};
use crate::fca::Incidence;
use crate::pg::errors::*;
use crate::pg::ffi::Call;
use crate::pg::job::Job;
use crate::pg::value::rule_writer;
use crate::render::exchange::{self, ExchangeError};
use crate::runtime::Control;
use crate::scale::Scale;
use crate::table::Table;

sql_functions!(vkf_from_cxt, vkf_to_cxt, vkf_from_fimi, vkf_to_fimi, vkf_from_csv);

arguments! {
    struct File {
        content: String,
    }
}

type Exchanged<T> = std::result::Result<T, ExchangeError>;

impl From<ExchangeError> for Report {
    fn from(error: ExchangeError) -> Self {
        match error {
            ExchangeError::Stopped(error) => error.into(),
            ExchangeError::Malformed { format, line, problem } => {
                Self::new(ERRCODE_INVALID_TEXT_REPRESENTATION, format!("invalid {format} file at line {line}")).detail(problem)
            }
            ExchangeError::LineBreak(name) => Self::new(ERRCODE_INVALID_PARAMETER_VALUE, format!("name {} contains a line break", quoted(&name)))
                .hint("A cxt file has one name per line. Replace the line breaks before building the context."),
            ExchangeError::Repeated(name) => Self::new(ERRCODE_INVALID_PARAMETER_VALUE, format!("two attributes are named {}", quoted(&name)))
                .hint("A cxt file or a reduced context tells attributes apart by their names. Rename a column before building the context."),
        }
    }
}

fn read(args: File, parse: fn(&str, &Control) -> Exchanged<Table>) -> Result<Datum> {
    let (job, text) = (Job::start(), args.content.required()?);
    context_datum(&job.run(|control| parse(&text, control))?, &job)
}

fn write(
    args: OneContext,
    print: fn(&Table, &Incidence, &[String], &Control) -> Exchanged<String>,
) -> Result<String> {
    let job = Job::start();
    let value = ContextValue::of(args.context, &job)?;
    let (scale, context) = job.run(|control| Scale::exact(&value.table, control))?;
    let names = rule_writer(&scale).names(&job.control)?;
    job.run(|control| print(&value.table, &context, &names, control))
}

fn vkf_from_cxt(_: &Call, args: File) -> Result<Datum> {
    read(args, exchange::read_cxt)
}

fn vkf_from_fimi(_: &Call, args: File) -> Result<Datum> {
    read(args, exchange::read_fimi)
}

fn vkf_from_csv(_: &Call, args: File) -> Result<Datum> {
    read(args, exchange::read_csv)
}

fn vkf_to_cxt(_: &Call, args: OneContext) -> Result<String> {
    write(args, |table, context, attributes, control| {
        let mut memory = control.reserve(0)?;
        let mut objects = memory.list(table.rows)?;
        (0..table.rows)
            .try_for_each(|row| memory.push_text(&mut objects, table.object_name(row)))?;
        exchange::write_cxt(context, &objects, attributes, control)
    })
}

fn vkf_to_fimi(_: &Call, args: OneContext) -> Result<String> {
    write(args, |_, context, attributes, control| {
        exchange::write_fimi(context, attributes, control)
    })
}
