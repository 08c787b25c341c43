//! Where a class or a quantity stands out.

use super::findings;
use super::request::{Given, Request};
use crate::diagnose::TargetType;
use crate::pg::errors::*;
use crate::pg::ffi::{Arg, Call, Regclass, Relation, Rows};
use crate::pg::job::Job;
use crate::pg::source::{ColumnChoice, Gauge, Selection, Target, read_batches, target_type};
use crate::pg::value::rule_writer;
use crate::segments::{Counted, SegmentSearch, Segments, Tally};
use crate::table::NewLabels;
use crate::task::{self, Options, TaskKind};

sql_functions!(vkf_segments);

arguments! {
    struct Question {
        source: Regclass,
        target: String,
        class: String,
        top: i32,
        min_support: i64,
        max_conditions: i32,
        features: Vec<String>,
        exclude: Vec<String>,
        scales: serde_json::Value,
    }
}

const MAX_TOP: i32 = 100;
const MAX_CONDITIONS: i32 = 10;
/// The default of `min_support`, unless it is more than a tenth of the rows.
const LEAST_ROWS: u64 = 20;

fn vkf_segments(call: &Call, args: Question) -> Result<Rows> {
    let (job, class) = (Job::start(), args.class.get()?);
    let top = bounded(args.top, "top", 5, MAX_TOP)?;
    let max_conditions = bounded(args.max_conditions, "max_conditions", 3, MAX_CONDITIONS)?;
    // A segment is plain SQL, in which a label stands for itself.
    let options = Options {
        unseen: Some(NewLabels::AsInSql),
        min_support: args.min_support.get()?,
        ..Options::default()
    };
    options.check()?;
    let request = request(args, class.is_some())?;
    let mut sample = request.read(&options, &job)?.0;
    let rows = sample.counts.counted();
    let least = options.min_support.map_or(LEAST_ROWS.min(rows / 10).max(1), |it| it as u64);
    let segments = job.run(|control| {
        sample.within_budget(control, |sample| -> task::Result<Segments> {
            let (_memory, table) = (control.reserve(sample.bytes())?, &sample.table);

            let min_support = (least.min(rows) as f64 / rows as f64 * table.rows as f64) as usize;
            let class = class.as_deref();
            SegmentSearch { class, top, min_support: min_support.max(1), max_conditions }.run(
                table,
                sample.bond(),
                control,
            )
        })
    })?;
    findings::announce_sampling(&sample);
    findings::announce_groups_of_segments(&sample);
    let (sampled, is_sampled) = (sample.table.rows as f64 / rows as f64, sample.is_shrunk);
    drop(sample);
    let findings = count(&segments, &request.relation, &job)?.findings(sampled);
    let model = &segments.model;
    let (writer, mut found) = (rule_writer(&model.scale), Rows::new(call));
    let class = model.positive.map(|class| &model.classes[class].name);
    let condition = |&(index, holds): &(usize, bool)| {
        // A sample may have missed the source's odd values.
        let sql = writer.exact_rule(&model.hypotheses[index].premise, |_| is_sampled);
        if holds { sql } else { format!("({sql}) IS NOT TRUE") }
    };
    for Counted { segment, rows, rate, lift, bounds: [low, high] } in findings {
        let rule = Vec::from_iter(segment.conditions.iter().map(condition)).join(" AND ");
        if rows >= least {
            found.push(|| values![&rule, rows, rate, lift, low, high, class]);
        }
    }
    Ok(found)
}

fn bounded(given: Arg<i32>, name: &'static str, default: i32, most: i32) -> Result<usize> {
    match given.get()?.unwrap_or(default) {
        ..=0 => Err(out_of_range(name, "at least 1")),
        value if value > most => Err(over_limit(name, most as u64)),
        value => Ok(value as usize),
    }
}

/// Numbers are a quantity unless a class is named.
fn request(args: Question, has_class: bool) -> Result<Request> {
    let choice = ColumnChoice {
        target: Some(args.target.required()?),
        features: args.features.get()?,
        exclude: args.exclude.get()?.unwrap_or_default(),
        ..ColumnChoice::default()
    };
    let request = Request::new(args.source, choice, args.scales)?;
    let is_quantity = !has_class
        && request.relation.fields().iter().any(|field| {
            use TargetType::{Double, Exact, Real};
            request.choice.target.as_ref() == Some(&field.name)
                && matches!(target_type(field, &request.relation), Exact | Real | Double)
        });
    let task = if is_quantity { TaskKind::Regression } else { TaskKind::Classification };
    Ok(Request { given: Given { task: Some(task), ..Given::default() }, ..request })
}

/// A second scan, of the segments' columns alone, counts the copies and the rows that a sample lacks.
fn count<'a>(segments: &'a Segments, source: &Relation, job: &Job) -> Result<Tally<'a>> {
    let (model, mut tally) = (&segments.model, job.run(|control| Tally::new(segments, control))?);
    if model.hypotheses.is_empty() {
        return Ok(tally);
    }
    let target = Target {
        name: &model.target,
        is_quantity: model.positive.is_none(),
        money_decimals: None,
        weights: None,
    };
    let selection = Selection::like(model.scale.columns(), Some(target), source)?;
    let gauge = Gauge::of_batches(job);
    let classes = model.class_names();
    read_batches(source, &selection, job, gauge, |mut rows, _, _| {
        selection.spell_classes(&mut rows, &classes);
        job.run(|control| tally.add(&rows, control))
    })?;
    Ok(tally)
}
