//! Takes the sample of a table that Citus has distributed on the workers that hold its rows.
//!
//! One query counts the classes, and a second sends the rows that [`Sieve`] lets through. Both are
//! ordinary queries of the source, so they have the caller's rights.

use pgrx::pg_sys::{self, Datum};

use super::Selection;
use super::orders::Orders;
use super::sample::Intake;
use super::scan::{RowReaders, ScannedRow, column_list, query, stream};
use crate::intake::{Collected, Collecting, Finished, Presample, RowCounts, Sample, Sieve};
use crate::pg::errors::Result;
use crate::pg::ffi::aggregate::with_site;
use crate::pg::ffi::{
    Any, Bytea, Call, Field, Relation, RowSource, Typed, ValueBuffer, release, settings, spi,
    varlena_datum,
};
use crate::pg::job::Job;
use crate::pg::planner::has_citus;
use crate::runtime::Control;
use crate::table::Table;
use crate::task::MAX_CLASSES;

/// The rows that are read first, to tell how large a row is.
const PILOT_ROWS: u64 = 250;

sql_functions!(vkf_sample_class, vkf_sample_priority);

arguments! {
    struct Sampled {
        orders: Bytea<'call>,
        row: Any,
    }
}

/// `None` unless the source is distributed, and only some of its rows are needed.
pub fn sample_on_shards(
    source: &Relation,
    selection: &Selection,
    empty: &Sample<Collecting>,
    job: &Job,
) -> Result<Option<Sample<Collected>>> {
    let all_rows = || query(&selection.fields(), source);
    if !(has_citus() && spi::is_planned_by(&all_rows(), b"Citus")) {
        return Ok(None);
    }
    let mut pilot = Intake::new(empty.emptied(), source, job);
    pilot.read(&format!("{} LIMIT {PILOT_ROWS}", all_rows()), selection, false)?;
    if pilot.sample.counts.seen() < PILOT_ROWS {
        return Ok(None);
    }
    let (mut pilot, control) = (pilot.sample, &job.control);
    loop {
        pilot.counts = count_rows(source, selection, &pilot)?;
        if !pilot.has_outgrown_classes() {
            break;
        }
        pilot.turn_to_quantity(control)?;
    }
    pilot.check_class_count()?;
    let mut orders = Orders::new(&pilot, selection, &selection.features);
    let mut next = Presample::new(&pilot);
    while let Some(presample) = next {
        orders.limits = presample.limits(&pilot);
        let mut intake = Intake::new(presample.start(&pilot), source, job);
        intake.read(&sampling_query(source, selection, &orders)?, selection, true)?;
        let Finished::Done(mut sample) = intake.finish()? else { break };
        let Err(larger) = presample.check(&sample, pilot.budget()) else {
            sample.counts.raise_to(&pilot.counts);
            return Ok(Some(sample));
        };
        next = larger;
    }
    Ok(None)
}

fn call_on(function: &str, orders: &Orders, fields: &[&Field]) -> Result<String> {
    let hexadecimal = String::from_iter(orders.encode().iter().map(|byte| format!("{byte:02x}")));
    let (schema, columns) = (release::schema()?, column_list(fields));
    Ok(format!("{schema}.{function}(E'\\\\x{hexadecimal}'::pg_catalog.bytea, ROW({columns}))"))
}

/// Counts the source's rows by class. It stops counting classes once there are too many.
fn count_rows(
    source: &Relation,
    selection: &Selection,
    pilot: &Sample<Collecting>,
) -> Result<RowCounts> {
    let orders = Orders::new(pilot, selection, &[]);
    let class =
        call_on("vkf_sample_class", &orders, &selection.fields()[selection.features.len()..])?;
    let (source, most) = (source.sql_name(), MAX_CLASSES + 2);
    let query =
        format!("SELECT {class}, pg_catalog.count(*) FROM {source} GROUP BY 1 LIMIT {most}");
    let mut counts = RowCounts::default();
    stream(&query, &[pg_sys::BYTEAOID, pg_sys::INT8OID], &mut |row| {
        counts.add(row.get(0).map(Typed::bytes), row.get(1).map_or(0, Typed::word));
        true
    })?;
    Ok(counts)
}

/// The function is volatile, so the planner does not copy it into the condition.
fn sampling_query(source: &Relation, selection: &Selection, orders: &Orders) -> Result<String> {
    let fields = selection.fields();
    let (priority, columns) =
        (call_on("vkf_sample_priority", orders, &fields)?, column_list(&fields));
    let names = String::from_iter((0..fields.len()).map(|index| format!("c{index}, ")));
    let source = source.sql_name();
    Ok(format!(
        "SELECT * FROM (SELECT {columns}, {priority} FROM {source}) sampled ({names}priority) \
         WHERE priority IS NOT NULL"
    ))
}

/// What a worker keeps while it reads one shard.
struct Shard {
    /// The bytes of the orders, and the shape of the rows, that this state was made for.
    made_for: (Vec<u8>, u64),
    readers: RowReaders,
    empty: Table,
    sieve: Sieve,
}

/// Calls `work` on the readers, unless an argument is NULL.
fn with_row<T>(
    call: &Call,
    args: Sampled,
    work: impl FnOnce(&mut ScannedRow, &Table, &mut Sieve) -> Result<Option<T>>,
) -> Result<Option<T>> {
    let Some(Bytea(given)) = args.orders.get()? else { return Ok(None) };
    let prepare = || Ok((RowSource::new(args.row)?, None::<Shard>, ValueBuffer::default()));
    with_site(call, prepare, |(source, shard, buffer)| {
        let Some(row) = source.row(args.row, &|_| false)? else { return Ok(None) };
        let shard = match shard {
            Some(known) if (&*known.made_for.0, known.made_for.1) == (given, row.shape) => known,
            other => {
                *other = None;
                let (orders, control) =
                    (Orders::decode(given)?, Control::new(settings::max_memory()));
                let types = Vec::from_iter(row.fields.iter().map(|field| field.type_oid));
                let (selection, empty) = orders.open(&types, &control)?;
                other.insert(Shard {
                    made_for: (given.to_vec(), row.shape),
                    readers: RowReaders::new(&selection)?,
                    empty: empty.table,
                    sieve: Sieve::new(orders.limits, &control)?,
                })
            }
        };
        let values = buffer.fill(row.fields.iter().map(|field| row.get(field.position)));
        work(&mut shard.readers.row(values), &shard.empty, &mut shard.sieve)
    })
}

fn vkf_sample_class(call: &Call, args: Sampled) -> Result<Option<Datum>> {
    with_row(call, args, |row, empty, _| Ok(row.class(empty)?.map(varlena_datum)))
}

fn vkf_sample_priority(call: &Call, args: Sampled) -> Result<Option<i64>> {
    with_row(call, args, |row, empty, sieve| Ok(row.priority(empty, sieve)?.map(i64::from)))
}
