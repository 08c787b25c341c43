//! Sets of attributes and objects to and from their names.

use std::sync::Arc;

use hashbrown::HashMap;

use super::subject::Subject;
use super::{Query, flag};
use crate::fca::BitSet;
use crate::pg::errors::{ERRCODE_INVALID_PARAMETER_VALUE, Report, Result, quoted};
use crate::pg::ffi::{Value, text_array};
use crate::pg::job::Job;
use crate::pg::read::rule_writer;
use crate::render::RuleWriter;
use crate::runtime::Reservation;
use crate::scale::{Scale, Test};

self_cell::self_cell!(
    struct Writer {
        owner: Arc<Scale>,
        #[covariant]
        dependent: RuleWriter,
    }
);

pub struct Names {
    pub subject: Subject,
    writer: Writer,
    pub attributes: Vec<String>,
    conditions: Vec<String>,
    with_extents: bool,
    _memory: Reservation,
}

impl Names {
    pub fn new(query: Query, subject: Subject, job: &Job) -> Result<Self> {
        let writer = Writer::new(subject.scale.clone(), |scale| rule_writer(scale));
        let rules = writer.borrow_dependent();
        let mut memory = job.control.reserve(0)?;
        let (mut attributes, mut conditions) = (Vec::new(), Vec::new());
        for attribute in 0..subject.context.attributes() {
            pgrx::check_for_interrupts!();
            let (name, condition) = (rules.name(attribute), rules.condition(attribute));
            memory.grow(name.capacity() + condition.capacity() + 4 * size_of::<String>())?;
            attributes.push(name);
            conditions.push(condition);
        }
        Ok(Self {
            subject,
            writer,
            attributes,
            conditions,
            with_extents: flag(query.extents)?,
            _memory: memory,
        })
    }

    pub fn of_attributes(&self, set: &BitSet) -> Value {
        text_array(set.ones().map(|attribute| &self.attributes[attribute]))
    }

    pub fn of_objects(&self, objects: impl Iterator<Item = usize>) -> Value {
        text_array(objects.map(|object| self.subject.object_name(object)))
    }

    /// The objects that have `set`, in one class or in all, if the caller asked for extents.
    pub fn extent(&self, set: &BitSet, class: Option<u32>) -> Value {
        let extent = self.with_extents.then(|| self.subject.context.extent(set))?;
        let codes = &self.subject.classes.codes;
        self.of_objects(
            extent.ones().filter(|&object| class.is_none_or(|class| codes[object] == class)),
        )
    }

    /// The columns `rule`, `attributes` and `intent`.
    pub fn describe(&self, set: &BitSet) -> [Value; 3] {
        values![self.rule(set), self.of_attributes(set), set]
    }

    /// Most rules have no conditions to merge, and joining the known ones is several times faster.
    fn rule(&self, set: &BitSet) -> String {
        let attributes = set.ones().map(|attribute| self.subject.scale.attributes()[attribute]);
        let mut neighbours = attributes.clone().zip(attributes.skip(1));
        let may_merge =
            neighbours.any(|(a, b)| a.feature == b.feature && !matches!(b.test, Test::Has(_)));
        if may_merge || set.count() == 0 {
            return self.writer.borrow_dependent().rule(set);
        }
        Vec::from_iter(set.ones().map(|attribute| self.conditions[attribute].as_str()))
            .join(" AND ")
    }

    pub fn find_attributes(&self, wanted: &[String]) -> Result<BitSet> {
        find(wanted, self.attributes.iter(), "attribute")
    }

    /// A name stands for every object that has it.
    pub fn find_objects(&self, wanted: &[String]) -> Result<BitSet> {
        find(
            wanted,
            (0..self.subject.context.objects()).map(|object| self.subject.object_name(object)),
            "object",
        )
    }
}

fn find(
    wanted: &[String],
    names: impl ExactSizeIterator<Item = impl AsRef<str>>,
    kind: &str,
) -> Result<BitSet> {
    let mut is_found: HashMap<&str, bool, foldhash::fast::FixedState> =
        wanted.iter().map(|name| (name.as_str(), false)).collect();
    let mut set = BitSet::empty(names.len());
    for (member, name) in names.enumerate() {
        pgrx::check_for_interrupts!();
        if let Some(is_found) = is_found.get_mut(name.as_ref()) {
            *is_found = true;
            set.insert(member);
        }
    }
    match wanted.iter().find(|name| !is_found[name.as_str()]) {
        None => Ok(set),
        Some(name) => Err(Report::new(
            ERRCODE_INVALID_PARAMETER_VALUE,
            format!("{kind} {} does not exist", quoted(name)),
        )
        .hint(format!("vkf_context_{kind}s() lists the names."))),
    }
}
