//! The queries about whole columns: diagnostic tests, and the pairs of objects behind them.

use super::Query;
use super::stream::{Answer, stream};
use super::subject::Classes;
use crate::fca::jsm::{self, Pair};
use crate::fca::{BitSet, bits};
use crate::pg::context::{ContextValue, context_datum};
use crate::pg::errors::{ERRCODE_PROGRAM_LIMIT_EXCEEDED, Report, Result};
use crate::pg::ffi::{Call, Value, text_array};
use crate::pg::job::Job;
use crate::runtime::Control;
use crate::scale::Discerned;
use crate::table::{self, Cell, Cells, Column, ColumnSpec, Kind, Origin, Scalar, Table};

sql_functions!(vkf_diagnostic_tests, vkf_indiscernibility);

/// This many objects make half a million pairs.
const MAX_PAIRED_OBJECTS: usize = 1000;

fn discern(table: &Table, job: &Job) -> Result<Discerned> {
    let (classes, _memory) = Classes::of(table, job)?;
    job.run(|control| Discerned::new(table, &classes.codes, control))
}

fn vkf_diagnostic_tests(call: &Call, query: Query) -> Result<Value> {
    stream(call, query, |job| {
        let (max_length, context) = (query.max_length()?, ContextValue::of(query.context, job)?);
        let Discerned { table, names, memory, .. } = discern(&context.table, job)?;
        let items = job.run(|control| jsm::diagnostic_tests(table, max_length, control))?;
        let show = move |columns: BitSet| {
            let _held = &memory;
            Ok(text_array(columns.ones().map(|column| &names[column])))
        };
        Ok(Answer { items, show })
    })
}

fn vkf_indiscernibility(_: &Call, query: Query) -> Result<Value> {
    let job = Job::start();
    let ContextValue { table, memory: _memory, .. } = ContextValue::of(query.context, &job)?;
    if table.rows > MAX_PAIRED_OBJECTS {
        let message = format!("context has more than {MAX_PAIRED_OBJECTS} objects");
        return Err(Report::new(ERRCODE_PROGRAM_LIMIT_EXCEEDED, message)
            .detail(format!("Its {} objects make too many pairs to list.", table.rows))
            .hint("vkf_diagnostic_tests() finds the same tests without listing the pairs."));
    }
    let discerned = discern(&table, &job)?;
    let pairs = job.run(|control| table_of_pairs(&discerned, &table, control))?;
    context_datum(&pairs, &job).map(Some)
}

/// A context like that of `vkf_itemset_agg`, whose items are the columns that a pair agrees on.
fn table_of_pairs(
    discerned: &Discerned,
    objects: &Table,
    control: &Control,
) -> table::Result<Table> {
    let (pairs, agreed) = jsm::indiscernibility(&discerned.table, control)?;
    let names = Vec::from_iter(discerned.rows.iter().map(|&row| objects.object_name(row)));
    let mut memory = control.reserve(0)?;
    let (mut target, mut key) =
        (Column::new(ColumnSpec::labels("label")), Column::new(ColumnSpec::labels("key")));
    let (mut codes, mut ends) = (Vec::new(), Vec::new());
    for (&Pair { objects: [a, b], same_class }, columns) in pairs.iter().zip(agreed.rows()) {
        control.check()?;
        let name = format!("({}, {})", names[a as usize], names[b as usize]);
        memory.grow(2 * (4 * bits::count(columns) + name.len() + 32))?;
        key.cells.push(Cell::Label(name.as_bytes()));
        target.cells.push(Cell::Label(if same_class { b"same" } else { b"different" }));
        codes.extend(bits::ones(columns).map(|column| column as u32));
        ends.push(codes.len());
    }
    let spec = ColumnSpec::items("items", Kind::Array(Scalar::Text), "text[]", Origin::File);
    let cells = Cells::Sets {
        dictionary: discerned.names.iter().collect(),
        codes,
        ends,
        nulls: vec![false; pairs.len()],
    };
    Ok(Table {
        rows: pairs.len(),
        columns: vec![Column { spec, cells }],
        target: Some(target),
        key: Some(key),
        ..Table::default()
    })
}
