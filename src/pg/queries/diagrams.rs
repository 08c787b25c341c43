//! The line diagram of a context.

use super::min_support;
use super::names::Names;
use super::subject::Subject;
use crate::pg::errors::{ERRCODE_PROGRAM_LIMIT_EXCEEDED, Report, Result};
use crate::pg::job::Job;
use crate::pg::sql::Call;
use crate::pg::sql::encoding::readable;
use crate::render::diagram::{Diagram, MAX_CONCEPTS};
use crate::runtime::{self, Control};

sql_functions!(vkf_lattice_dot, vkf_lattice_svg);

fn vkf_lattice_dot(call: &Call) -> Result<Option<String>> {
    call.datum(0).map(|_| draw(call, |diagram, _| Ok(diagram.dot()))).transpose()
}

fn vkf_lattice_svg(call: &Call) -> Result<Option<String>> {
    call.datum(0).map(|_| draw(call, Diagram::svg)).transpose()
}

fn draw(call: &Call, write: fn(&Diagram, &Control) -> runtime::Result<String>) -> Result<String> {
    let (job, min_support) = (Job::start(), min_support(call)?);
    let names = Names::new(call, Subject::objects(call, &job)?, &job)?;
    let (subject, attributes, readable) = (&names.subject, &names.attributes, readable());
    let text = job.run(|control| {
        let attribute = |m: usize| readable(attributes[m].clone());
        let object = |g| readable(subject.object_name(g));
        let diagram = Diagram::new(&subject.context, min_support, attribute, object, control)?;
        diagram.map(|diagram| write(&diagram, control)).transpose()
    })?;
    text.ok_or_else(|| {
        Report::new(ERRCODE_PROGRAM_LIMIT_EXCEEDED, format!("lattice has more than {MAX_CONCEPTS} concepts"))
            .detail("A larger diagram cannot be read.")
            .hint("Raise min_support to draw only the top of the lattice. vkf_concept_count() tells how many concepts remain.")
    })
}
