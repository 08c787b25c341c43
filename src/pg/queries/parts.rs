//! Small parts of a lattice that stand for all of it: factors, introducers and the reduced context.

use std::sync::Arc;

use super::Query;
use super::names::Names;
use super::stream::{Answer, stream};
use super::subject::Subject;
use crate::fca::Members;
use crate::fca::lattice::{self, Concept, Factor, Introducer, Introducers};
use crate::pg::context::context_datum;
use crate::pg::errors::{Result, out_of_range};
use crate::pg::ffi::{Call, RowType, Value, Varlena};
use crate::pg::job::Job;
use crate::render::exchange;

sql_functions!(vkf_factors, vkf_introducers, vkf_reduce);

arguments! {
    struct Factors {
        coverage: f64,
        ..query: Query,
    }
}

fn vkf_factors(call: &Call, Factors { coverage, query }: Factors) -> Result<Value> {
    stream(call, query, |job| {
        let coverage = Some(coverage.get()?.unwrap_or(1.0)).filter(|&it| 0.0 < it && it <= 1.0);
        let coverage = coverage.ok_or_else(|| out_of_range("coverage", "above 0 and at most 1"))?;
        let names = Names::new(query, Subject::objects(query, job)?, job)?;
        let (context, row_type) = (&names.subject.context, RowType::returned_by(call));
        let items = job.run(|control| lattice::factors(context, coverage, control))?;
        let show = move |Factor { concept: Concept { intent: set, support }, covered }| {
            let ([rule, attributes, intent], extent) =
                (names.describe(&set), names.extent(&set, None)?);
            Ok(row_type.row(&values![rule, attributes, intent, support, extent, covered]))
        };
        Ok(Answer { items, show })
    })
}

fn vkf_introducers(call: &Call, query: Query) -> Result<Value> {
    stream(call, query, |job| {
        let (min_support, names) =
            (query.min_support()?, Names::new(query, Subject::objects(query, job)?, job)?);
        let (context, row_type) = (&names.subject.context, RowType::returned_by(call));
        let poset = Arc::new(job.run(|control| Introducers::new(context, min_support, control))?);
        let items = poset.clone().covers(&job.control);
        let show = move |(place, covers): (usize, Members)| -> Result<Varlena> {
            let Introducer { concept: Concept { intent: set, support }, attributes, objects } =
                &poset.list[place];
            let (own_attributes, own_objects) =
                (names.of_attributes(attributes), names.of_objects(objects.iter()));
            let ([rule, attributes, intent], extent) =
                (names.describe(set), names.extent(set, None)?);
            let above = Vec::from_iter(covers.iter().map(|&it| it as i32 + 1));
            Ok(row_type.row(&values![
                place + 1,
                &above[..],
                own_attributes,
                own_objects,
                rule,
                attributes,
                intent,
                *support,
                extent
            ]))
        };
        Ok(Answer { items, show })
    })
}

fn vkf_reduce(_: &Call, query: Query) -> Result<Value> {
    let job = Job::start();
    let names = Names::new(query, Subject::objects(query, &job)?, &job)?;
    let (subject, all_names) = (&names.subject, &names.attributes);
    let reduced = job.run(|control| {
        let [objects, attributes] = lattice::irreducibles(&subject.context, control)?;
        let kept = Vec::from_iter(attributes.iter().map(|&it| &*all_names[it as usize]));
        let rows = objects.iter().map(|&object| {
            let row = subject.context.row(object as usize);
            let places =
                row.iter().filter_map(|it| Some(attributes.binary_search(it).ok()? as u32));
            (subject.object_name(object as usize), places.collect())
        });
        exchange::named_context(&kept, rows, control)
    })?;
    context_datum(&reduced, &job).map(Some)
}
