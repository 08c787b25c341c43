//! Tests, hypotheses and version spaces: the queries about one class against the others.

use super::lattice::Attributes;
use super::names::Names;
use super::stream::{Answer, stream};
use super::subject::Subject;
use super::{Query, count, flag};
use crate::fca::jsm::{Boundary, Class, GoodKind, Limits, Test, TestKind};
use crate::fca::{BitSet, Matrix};
use crate::pg::errors::{Result, out_of_range};
use crate::pg::ffi::{Call, IntoSql, RowType, Value};
use crate::pg::job::Job;
use crate::runtime;
use crate::runtime::batches::{self, Batches};

sql_functions!(
    vkf_jsm_hypotheses,
    vkf_good_tests,
    vkf_irredundant_tests,
    vkf_version_space,
    vkf_test_kind
);

arguments! {
    struct Hypotheses {
        minimal: bool,
        ..query: Query,
    }

    struct GoodTests {
        kind: String,
        ..query: Query,
    }

    struct VersionSpace {
        mid: bool,
        ..query: Query,
    }
}

/// A test, and its place if it is in a version space.
type Placed = (Option<Boundary>, Test);

fn unplaced(tests: Batches<Test>) -> runtime::Result<Batches<Placed>> {
    Ok(batches::map(tests, |test| (None, test)))
}

fn vkf_jsm_hypotheses(call: &Call, Hypotheses { minimal, query }: Hypotheses) -> Result<Value> {
    let minimal = minimal.get()?.unwrap_or(true);
    stream_classes(call, query, || Ok(move |class: &Class| unplaced(class.hypotheses(minimal))))
}

fn vkf_good_tests(call: &Call, GoodTests { kind, query }: GoodTests) -> Result<Value> {
    stream_classes(call, query, || {
        let kind = match kind.get()?.as_deref() {
            None | Some("closed") => GoodKind::Closed,
            Some("irredundant") => GoodKind::Irredundant,
            Some("all") => GoodKind::All,
            Some(_) => return Err(out_of_range("kind", "\"closed\", \"irredundant\" or \"all\"")),
        };
        Ok(move |class: &Class| unplaced(class.good_tests(kind)))
    })
}

fn vkf_irredundant_tests(call: &Call, query: Query) -> Result<Value> {
    stream_classes(call, query, || Ok(|class: &Class| unplaced(class.irredundant_tests())))
}

fn vkf_version_space(call: &Call, VersionSpace { mid, query }: VersionSpace) -> Result<Value> {
    stream_classes(call, query, || {
        let with_middle = flag(mid)?;
        Ok(move |class: &Class| {
            Ok(batches::map(class.version_space(with_middle)?, |(boundary, test)| {
                (Some(boundary), test)
            }))
        })
    })
}

fn limits(query: Query) -> Result<Limits> {
    let max_counter_examples = count(query.max_counter_examples)?.unwrap_or(0);
    Ok(Limits {
        min_support: query.min_support()?,
        max_counter_examples,
        max_length: query.max_length()?,
    })
}

/// Asks the question that `prepare` makes about the class that the caller names, or else about each
/// class in turn.
fn stream_classes<Ask>(
    call: &Call,
    query: Query,
    prepare: impl FnOnce() -> Result<Ask>,
) -> Result<Value>
where
    Ask: Fn(&Class) -> runtime::Result<Batches<Placed>> + Send + 'static,
{
    stream(call, query, |job| {
        let (ask, limits) = (prepare()?, limits(query)?);
        let names = Names::new(query, Subject::with_classes(query, job)?, job)?;
        let matrix = names.subject.matrix(limits.min_support.max(1), job)?;
        let (context, classes) = (matrix.context.clone(), names.subject.classes.clone());
        let codes = match query.class.get()? {
            Some(name) => vec![classes.find(&name)?],
            None => (0..classes.names.len() as u32).collect(),
        };
        let control = job.control.clone();
        let items = batches::flat_map(batches::of(codes), move |code| {
            let (positives, negatives) = classes.split(code);
            let class = Class::new(&context, (&positives, &negatives), limits, &control)?;
            Ok(batches::map(ask(&class)?, move |test| (code, test)))
        });
        let row_type = RowType::returned_by(call);
        let show = move |(code, (boundary, test)): (u32, Placed)| {
            let Test { attributes, support, counter_examples } = test;
            let set = matrix.originals(&attributes);
            let (class, extent) =
                (&names.subject.classes.names[code as usize], names.extent(&set, Some(code))?);
            let [rule, attributes, intent] = names.describe(&set);
            let mut row = Vec::from(values![
                class,
                rule,
                attributes,
                intent,
                support,
                counter_examples,
                extent
            ]);
            row.extend(boundary.map(|boundary| boundary.name().into_sql()));
            Ok(row_type.row(&row))
        };
        Ok(Answer { items, show })
    })
}

fn vkf_test_kind(call: &Call, Attributes { attributes, query }: Attributes) -> Result<Value> {
    let (Some(_), Some(class), Some(wanted)) =
        (query.context.datum(), query.class.get()?, attributes.get()?)
    else {
        return Ok(None);
    };
    let (job, limits) = (Job::start(), limits(query)?);
    let names = Names::new(query, Subject::with_classes(query, &job)?, &job)?;
    let (Matrix { context, .. }, classes) =
        (&names.subject.matrix(0, &job)?, &names.subject.classes);
    let (code, attributes) = (classes.find(&class)?, names.find_attributes(&wanted)?);
    let attributes = BitSet::of_members(context.attributes(), &attributes);
    let kind = job.run(|control| {
        let (positives, negatives) = classes.split(code);
        Class::new(context, (&positives, &negatives), limits, control)?.kind_of(&attributes)
    })?;
    let TestKind { is_test, is_good, is_irredundant, is_closed } = kind;
    let row = values![is_test, is_good, is_irredundant, is_closed, kind.region().map(i32::from)];
    Ok(RowType::returned_by(call).row(&row).into_sql())
}
