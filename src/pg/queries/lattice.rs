//! Derivation operators, concepts and implications.

use super::names::Names;
use super::stream::{Answer, stream};
use super::subject::Subject;
use super::{count_option, flag, max_length, min_support};
use crate::fca::lattice::{self, Concept, Edge, Stability};
use crate::fca::{BitSet, Context, Implication, bits, jsm};
use crate::pg::errors::{Result, out_of_range};
use crate::pg::job::Job;
use crate::pg::sql::{Call, RowType, Value};
use crate::runtime::{self, batches};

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

type Find = fn(&Names, &[String]) -> Result<BitSet>;

/// Applies `operator` to the set that the second argument names.
fn derive(
    call: &Call,
    find: Find,
    operator: fn(&Context, &[u64]) -> BitSet,
) -> Result<(Names, BitSet)> {
    let job = Job::start();
    let names = Names::new(call, Subject::objects(call, &job)?, &job)?;
    let (set, context) = (find(&names, &call.required::<Vec<String>>(1)?)?, &names.subject.context);
    let derived = job.run(|_| runtime::Result::Ok(operator(context, &set)))?;
    Ok((names, derived))
}

fn vkf_intent(call: &Call) -> Result<Value> {
    let (names, intent) = derive(call, Names::find_objects, Context::intent)?;
    Ok(names.of_attributes(&intent))
}

fn vkf_extent(call: &Call) -> Result<Value> {
    let (names, extent) = derive(call, Names::find_attributes, Context::extent)?;
    Ok(names.of_objects(extent.ones()))
}

fn vkf_closure(call: &Call) -> Result<Value> {
    let (names, closure) = derive(call, Names::find_attributes, Context::closure)?;
    Ok(names.of_attributes(&closure))
}

fn vkf_concepts(call: &Call) -> Result<Value> {
    stream(call, |job| {
        let (min_support, with_stability) = (min_support(call)?, flag(call, "stability")?);
        let names = Names::new(call, Subject::objects(call, job)?, job)?;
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
                row_type.row(&values![
                    rule,
                    attributes,
                    intent,
                    support,
                    names.extent(&set, None),
                    lower,
                    upper
                ])
            };
        Ok(Answer { items, show })
    })
}

fn vkf_concept_count(call: &Call) -> Result<Option<u64>> {
    let count = |_| {
        let (job, min_support) = (Job::start(), min_support(call)?);
        let subject = Subject::objects(call, &job)?;
        job.run(|control| lattice::concept_count(&subject.context, min_support, control))
    };
    call.datum(0).map(count).transpose()
}

fn vkf_lattice(call: &Call) -> Result<Value> {
    stream(call, |job| {
        let (min_support, subject) = (min_support(call)?, Subject::objects(call, job)?);
        let items = job.run(|control| lattice::edges(&subject.context, min_support, control))?;
        let row_type = RowType::returned_by(call);
        let show = move |edge: Edge| row_type.row(&values![edge.upper.intent, edge.lower.intent]);
        Ok(Answer { items, show })
    })
}

fn vkf_sample_concepts(call: &Call) -> Result<Value> {
    stream(call, |job| {
        let count = count_option(call, "n")?.ok_or_else(|| out_of_range("n", "zero or more"))?;
        let seed = call.named::<i64>("seed")?.unwrap_or(0) as u64;
        let names = Names::new(call, Subject::objects(call, job)?, job)?;
        let items = lattice::samples(names.subject.context.clone(), count, seed, &job.control);
        let row_type = RowType::returned_by(call);
        let show = move |(Concept { intent: set, support }, steps): (Concept, u64)| {
            let [rule, attributes, intent] = names.describe(&set);
            row_type.row(&values![
                rule,
                attributes,
                intent,
                support,
                names.extent(&set, None),
                steps
            ])
        };
        Ok(Answer { items, show })
    })
}

fn vkf_proper_premises(call: &Call) -> Result<Value> {
    stream(call, |job| {
        let (min_support, max_length) = (min_support(call)?, max_length(call)?);
        let names = Names::new(call, Subject::objects(call, job)?, job)?;
        let context = &names.subject.context;
        let items =
            job.run(|control| jsm::proper_premises(context, min_support, max_length, control))?;
        let row_type = RowType::returned_by(call);
        let show = move |Implication { premise, closure, support }| {
            let [rule, attributes, intent] = names.describe(&premise);
            let (extent, closure) = (names.extent(&premise, None), names.of_attributes(&closure));
            row_type.row(&values![rule, attributes, intent, support, extent, closure])
        };
        Ok(Answer { items, show })
    })
}

fn vkf_implications(call: &Call) -> Result<Value> {
    stream(call, |job| {
        let min_support = min_support(call)?;
        let names = Names::new(call, Subject::objects(call, job)?, job)?;
        let context = &names.subject.context;
        let items = job.run(|control| lattice::canonical_basis(context, min_support, control))?;
        let row_type = RowType::returned_by(call);
        let show = move |Implication { premise, closure: mut conclusion, support }| {
            bits::subtract(&mut conclusion, &premise);
            row_type.row(&values![
                names.of_attributes(&premise),
                names.of_attributes(&conclusion),
                support
            ])
        };
        Ok(Answer { items, show })
    })
}
