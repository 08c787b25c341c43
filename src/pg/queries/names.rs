//! Sets of attributes and objects to and from their names.

use std::cell::{OnceCell, RefCell};
use std::sync::Arc;

use hashbrown::HashMap;

use super::subject::Subject;
use super::{Query, flag};
use crate::fca::{BitSet, Members};
use crate::pg::errors::{ERRCODE_INVALID_PARAMETER_VALUE, Report, Result, quoted};
use crate::pg::ffi::{IntoSql, Value, text_array, varbit};
use crate::pg::job::Job;
use crate::pg::value::rule_writer;
use crate::render::RuleWriter;
use crate::runtime::{Control, Reservation};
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
    /// Each attribute's condition, written on first use. Most attributes of a sparse context are
    /// never shown.
    conditions: Vec<OnceCell<String>>,
    /// The condition that several attributes of one feature make together.
    merged: RefCell<HashMap<Members, String>>,
    with_extents: bool,
    control: Control,
    _memory: Reservation,
}

impl Names {
    pub fn new(query: Query, subject: Subject, job: &Job) -> Result<Self> {
        let writer = Writer::new(subject.scale.clone(), |scale| rule_writer(scale));
        let rules = writer.borrow_dependent();
        let attributes = rules.names(&job.control)?;
        let bytes = attributes.iter().map(|name| 3 * name.len() + 160).sum();
        let memory = job.control.reserve(bytes)?;
        Ok(Self {
            subject,
            writer,
            conditions: vec![OnceCell::new(); attributes.len()],
            merged: RefCell::default(),
            attributes,
            control: job.control.clone(),
            with_extents: flag(query.extents)?,
            _memory: memory,
        })
    }

    pub fn of_attributes(&self, set: &[u32]) -> Value {
        text_array(set.iter().map(|&attribute| &self.attributes[attribute as usize])).into_sql()
    }

    pub fn of_objects<'a>(&self, objects: impl Iterator<Item = &'a u32>) -> Value {
        text_array(objects.map(|&object| self.subject.object_name(object as usize))).into_sql()
    }

    /// The objects that have `set`, in one class or in all, if the caller asked for extents.
    pub fn extent(&self, set: &[u32], class: Option<u32>) -> Result<Value> {
        if !self.with_extents {
            return Ok(None);
        }
        let (extent, codes) =
            (self.subject.context.extent(set, &self.control)?, &self.subject.classes.codes);
        let is_wanted = |&&object: &&u32| class.is_none_or(|class| codes[object as usize] == class);
        Ok(self.of_objects(extent.iter().filter(is_wanted)))
    }

    /// The columns `rule`, `attributes` and `intent`.
    pub fn describe(&self, set: &[u32]) -> [Value; 3] {
        values![
            self.rule(set),
            self.of_attributes(set),
            varbit::of_ones(set, self.attributes.len())
        ]
    }

    /// The rule for a set of attributes. Rules share their conditions, and joining cached
    /// conditions is several times faster than writing each rule anew.
    fn rule(&self, set: &[u32]) -> String {
        const MOST_MERGED: usize = 1024;
        const LONGEST_MERGED: usize = 128;
        let (rules, all) = (self.writer.borrow_dependent(), self.subject.scale.attributes());
        let write = |set: &[u32]| rules.rule(&BitSet::of_members(all.len(), set));
        let may_merge = |&a: &u32, &b: &u32| {
            let (a, b) = (all[a as usize], all[b as usize]);
            a.feature == b.feature && !matches!(b.test, Test::Has(_))
        };
        if set.is_empty() {
            return write(set);
        }
        let (mut rule, mut merged) = (String::with_capacity(256), self.merged.borrow_mut());
        for run in set.chunk_by(may_merge) {
            rule += if rule.is_empty() { "" } else { " AND " };
            if let &[only] = run {
                rule +=
                    self.conditions[only as usize].get_or_init(|| rules.condition(only as usize));
            } else if let Some(known) = merged.get(run) {
                rule += known;
            } else {
                let text = write(run);
                rule += &text;
                if merged.len() < MOST_MERGED && text.len() <= LONGEST_MERGED {
                    merged.insert(run.into(), text);
                }
            }
        }
        rule
    }

    pub fn find_attributes(&self, wanted: &[String]) -> Result<Members> {
        find(wanted, self.attributes.iter(), "attribute")
    }

    /// A name stands for every object that has it.
    pub fn find_objects(&self, wanted: &[String]) -> Result<Members> {
        find(
            wanted,
            (0..self.subject.context.objects()).map(|object| self.subject.object_name(object)),
            "object",
        )
    }
}

fn find(
    wanted: &[String],
    names: impl Iterator<Item = impl AsRef<str>>,
    kind: &str,
) -> Result<Members> {
    let mut is_found: HashMap<&str, bool, foldhash::fast::FixedState> =
        wanted.iter().map(|name| (name.as_str(), false)).collect();
    let mut set = Members::new();
    for (name, member) in names.zip(0..) {
        pgrx::check_for_interrupts!();
        if let Some(is_found) = is_found.get_mut(name.as_ref()) {
            *is_found = true;
            set.push(member);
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
