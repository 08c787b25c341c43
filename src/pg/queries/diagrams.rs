//! The line diagram of a context.

use super::Query;
use super::names::Names;
use super::subject::Subject;
use crate::pg::errors::{ERRCODE_PROGRAM_LIMIT_EXCEEDED, Report, Result};
use crate::pg::ffi::Call;
use crate::pg::ffi::encoding::readable;
use crate::pg::job::Job;
use crate::render::diagram::{Diagram, MAX_CONCEPTS};
use crate::runtime::{self, Control};

sql_functions!(vkf_lattice_dot, vkf_lattice_svg, vkf_introducers_dot, vkf_introducers_svg);

#[derive(Clone, Copy, PartialEq)]
enum Shown {
    Lattice,
    Introducers,
}

fn vkf_lattice_dot(_: &Call, query: Query) -> Result<Option<String>> {
    query
        .context
        .datum()
        .map(|_| draw(query, Shown::Lattice, |diagram, _| Ok(diagram.dot())))
        .transpose()
}

fn vkf_lattice_svg(_: &Call, query: Query) -> Result<Option<String>> {
    query.context.datum().map(|_| draw(query, Shown::Lattice, Diagram::svg)).transpose()
}

fn vkf_introducers_dot(_: &Call, query: Query) -> Result<Option<String>> {
    query
        .context
        .datum()
        .map(|_| draw(query, Shown::Introducers, |diagram, _| Ok(diagram.dot())))
        .transpose()
}

fn vkf_introducers_svg(_: &Call, query: Query) -> Result<Option<String>> {
    query.context.datum().map(|_| draw(query, Shown::Introducers, Diagram::svg)).transpose()
}

fn draw(
    query: Query,
    shown: Shown,
    write: fn(&Diagram, &Control) -> runtime::Result<String>,
) -> Result<String> {
    let (job, min_support) = (Job::start(), query.min_support()?);
    let names = Names::new(query, Subject::objects(query, &job)?, &job)?;
    let (subject, attributes, readable) = (&names.subject, &names.attributes, readable());
    let text = job.run(|control| {
        let attribute = |m: usize| readable(attributes[m].clone());
        let object = |g| readable(subject.object_name(g));
        let new = if shown == Shown::Lattice { Diagram::new } else { Diagram::of_introducers };
        let diagram = new(&subject.context, min_support, attribute, object, control)?;
        diagram.map(|diagram| write(&diagram, control)).transpose()
    })?;
    let (what, counter) = match shown {
        Shown::Lattice => ("concepts", "vkf_concept_count"),
        Shown::Introducers => ("introducers", "vkf_introducers"),
    };
    text.ok_or_else(|| {
        Report::new(ERRCODE_PROGRAM_LIMIT_EXCEEDED, format!("lattice has more than {MAX_CONCEPTS} {what}"))
            .detail("A larger diagram cannot be read.")
            .hint(format!("Raise min_support to draw only the top of the lattice. {counter}() tells how many remain."))
    })
}
