//! Derivation operators, concepts and implications.

use super::names::Names;
use super::stream::{Answer, stream};
use super::subject::Subject;
use super::{Query, count, flag};
use crate::fca::lattice::{self, Concept, Edge, Stability};
use crate::fca::{Implication, Incidence, Members, bits, jsm};
use crate::pg::errors::{Result, out_of_range};
use crate::pg::ffi::{Arg, Call, RowType, Value, varbit};
use crate::pg::job::Job;
use crate::runtime::{self, Control, batches};

sql_functions!(
    vkf_intent,
    vkf_extent,
    vkf_closure,
    vkf_concepts,
    vkf_concept_count,
    vkf_lattice,
    vkf_sample_concepts,
    vkf_proper_premises,
    vkf_implications,
);

arguments! {
    struct Objects {
        objects: Vec<String>,
        ..query: Query,
    }

    pub(super) struct Attributes {
        attributes: Vec<String>,
        ..query: Query,
    }

    struct Concepts {
        stability: bool,
        ..query: Query,
    }

    struct Sample {
        n: i64,
        seed: i64,
        ..query: Query,
    }
}

type Find = fn(&Names, &[String]) -> Result<Members>;
type Operator = fn(&Incidence, &[u32], &Control) -> runtime::Result<Members>;

/// Applies `operator` to the set that `given` names.
fn derive(
    query: Query,
    given: Arg<Vec<String>>,
    find: Find,
    operator: Operator,
) -> Result<(Names, Members)> {
    let job = Job::start();
    let names = Names::new(query, Subject::objects(query, &job)?, &job)?;
    let (set, context) = (find(&names, &given.required()?)?, &names.subject.context);
    let derived = job.run(|control| operator(context, &set, control))?;
    Ok((names, derived))
}

fn vkf_intent(_: &Call, args: Objects) -> Result<Value> {
    let (names, intent) = derive(args.query, args.objects, Names::find_objects, Incidence::intent)?;
    Ok(names.of_attributes(&intent))
}

fn vkf_extent(_: &Call, args: Attributes) -> Result<Value> {
    let (names, extent) =
        derive(args.query, args.attributes, Names::find_attributes, Incidence::extent)?;
    Ok(names.of_objects(extent.iter()))
}

fn vkf_closure(_: &Call, args: Attributes) -> Result<Value> {
    let close: Operator =
        |context, set, control| context.intent(&context.extent(set, control)?, control);
    let (names, closure) = derive(args.query, args.attributes, Names::find_attributes, close)?;
    Ok(names.of_attributes(&closure))
}

fn vkf_concepts(call: &Call, Concepts { stability, query }: Concepts) -> Result<Value> {
    stream(call, query, |job| {
        let (min_support, with_stability) = (query.min_support()?, flag(stability)?);
        let names = Names::new(query, Subject::objects(query, job)?, job)?;
        let context = &names.subject.context;
        let items = job.run(|control| {
            runtime::Result::Ok(if with_stability {
                batches::map(
                    lattice::stable_concepts(context, min_support, control)?,
                    |(it, bounds)| (it, Some(bounds)),
                )
            } else {
                batches::map(lattice::concepts(context, min_support, control)?, |it| (it, None))
            })
        })?;
        let row_type = RowType::returned_by(call);
        let show =
            move |(Concept { intent: set, support }, bounds): (Concept, Option<Stability>)| {
                let [rule, attributes, intent] = names.describe(&set);
                let (lower, upper) = bounds.map(|bounds| (bounds.lower, bounds.upper)).unzip();
                let extent = names.extent(&set, None)?;
                Ok(row_type.row(&values![rule, attributes, intent, support, extent, lower, upper]))
            };
        Ok(Answer { items, show })
    })
}

fn vkf_concept_count(_: &Call, query: Query) -> Result<Option<u64>> {
    let count = |_| {
        let (job, min_support) = (Job::start(), query.min_support()?);
        let subject = Subject::objects(query, &job)?;
        job.run(|control| lattice::concept_count(&subject.context, min_support, control))
    };
    query.context.datum().map(count).transpose()
}

fn vkf_lattice(call: &Call, query: Query) -> Result<Value> {
    stream(call, query, |job| {
        let (min_support, subject) = (query.min_support()?, Subject::objects(query, job)?);
        let items = job.run(|control| lattice::edges(&subject.context, min_support, control))?;
        let row_type = RowType::returned_by(call);
        let bits = move |intent: &[u32]| varbit::of_ones(intent, subject.context.attributes());
        let show = move |edge: Edge| {
            Ok(row_type.row(&[bits(&edge.upper.intent), bits(&edge.lower_intent())]))
        };
        Ok(Answer { items, show })
    })
}

fn vkf_sample_concepts(call: &Call, Sample { n, seed, query }: Sample) -> Result<Value> {
    stream(call, query, |job| {
        let count = count(n)?.ok_or_else(|| out_of_range("n", "zero or more"))?;
        let seed = seed.get()?.unwrap_or(0) as u64;
        let names = Names::new(query, Subject::objects(query, job)?, job)?;
        let matrix = names.subject.matrix(0, job)?;
        let items = lattice::samples(matrix, count, seed, &job.control);
        let row_type = RowType::returned_by(call);
        let show = move |(Concept { intent: set, support }, steps): (Concept, u64)| {
            let [rule, attributes, intent] = names.describe(&set);
            let extent = names.extent(&set, None)?;
            Ok(row_type.row(&values![rule, attributes, intent, support, extent, steps]))
        };
        Ok(Answer { items, show })
    })
}

fn vkf_proper_premises(call: &Call, query: Query) -> Result<Value> {
    stream(call, query, |job| {
        let (min_support, max_length) = (query.min_support()?, query.max_length()?);
        let names = Names::new(query, Subject::objects(query, job)?, job)?;
        let matrix = names.subject.matrix(min_support, job)?;
        let context = &matrix.context;
        let items =
            job.run(|control| jsm::proper_premises(context, min_support, max_length, control))?;
        let row_type = RowType::returned_by(call);
        let show = move |Implication { premise, closure, support }| {
            let (premise, closure) = (matrix.originals(&premise), matrix.originals(&closure));
            let [rule, attributes, intent] = names.describe(&premise);
            let (extent, closure) = (names.extent(&premise, None)?, names.of_attributes(&closure));
            Ok(row_type.row(&values![rule, attributes, intent, support, extent, closure]))
        };
        Ok(Answer { items, show })
    })
}

fn vkf_implications(call: &Call, query: Query) -> Result<Value> {
    stream(call, query, |job| {
        let min_support = query.min_support()?;
        let names = Names::new(query, Subject::objects(query, job)?, job)?;
        let matrix = names.subject.matrix(min_support, job)?;
        let context = &matrix.context;
        let items = job.run(|control| lattice::canonical_basis(context, min_support, control))?;
        let row_type = RowType::returned_by(call);
        let show = move |Implication { premise, closure: mut conclusion, support }| {
            bits::subtract(&mut conclusion, &premise);
            let [premise, conclusion] =
                [premise, conclusion].map(|it| names.of_attributes(&matrix.originals(&it)));
            Ok(row_type.row(&values![premise, conclusion, support]))
        };
        Ok(Answer { items, show })
    })
}
