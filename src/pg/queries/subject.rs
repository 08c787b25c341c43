//! The context that a query is about, scaled.

use std::sync::Arc;

use super::Query;
use crate::fca::{BitSet, Incidence, Matrix};
use crate::pg::context::ContextValue;
use crate::pg::errors::{Result, unknown_class};
use crate::pg::job::Job;
use crate::runtime::{self, Reservation};
use crate::scale::Scale;
use crate::table::{NULL_CODE, Table};
use crate::task::InputError;

/// The classes of a context's objects.
#[derive(Default)]
pub struct Classes {
    /// Sorted.
    pub names: Vec<String>,
    /// Each object's index in `names`, or [`NULL_CODE`].
    pub codes: Vec<u32>,
}

impl Classes {
    pub fn of(table: &Table, job: &Job) -> Result<(Self, Reservation)> {
        let Some(target) = &table.target else {
            // An aggregate over no rows never learns that it has a target.
            let none = (Self::default(), job.control.reserve(0)?);
            return if table.rows == 0 { Ok(none) } else { Err(InputError::NoTarget.into()) };
        };
        let memory = job.control.reserve(2 * target.cells.bytes())?;
        let (names, codes) = job.run(|_| runtime::Result::Ok(target.sorted_labels()))?;
        Ok((Self { names, codes }, memory))
    }

    pub fn find(&self, name: &str) -> Result<u32> {
        let index = self.names.binary_search_by(|known| known.as_str().cmp(name));
        index.map(|index| index as u32).map_err(|_| unknown_class(name, &self.names))
    }

    /// The objects of a class, and those of the other classes.
    pub fn split(&self, class: u32) -> (BitSet, BitSet) {
        let objects = |wanted: &dyn Fn(u32) -> bool| {
            BitSet::from_members(
                self.codes.len(),
                (0..self.codes.len()).filter(|&g| wanted(self.codes[g])),
            )
        };
        (objects(&|code| code == class), objects(&|code| code != class && code != NULL_CODE))
    }
}

pub struct Subject {
    pub scale: Arc<Scale>,
    pub context: Incidence,
    /// Empty unless the query is about classes.
    pub classes: Arc<Classes>,
    /// The context's table, with only its key column.
    keys: Table,
    /// Each object's row in the whole context, if some were left out.
    rows: Option<Vec<usize>>,
    memory: Vec<Reservation>,
}

impl Subject {
    /// All objects, with their classes. The context must not be NULL.
    pub fn with_classes(query: Query, job: &Job) -> Result<Self> {
        Self::load(query, true, job)
    }

    /// All objects, or those of the class that the option `class` names.
    pub fn objects(query: Query, job: &Job) -> Result<Self> {
        let class = query.class.get()?;
        let mut subject = Self::load(query, class.is_some(), job)?;
        if let Some(class) = class {
            let (objects, _) = subject.classes.split(subject.classes.find(&class)?);
            subject.memory.push(job.control.reserve(objects.count() * size_of::<usize>())?);
            subject.context =
                job.run(|control| subject.context.restricted_to(&objects, control))?;
            subject.rows = Some(objects.ones().collect());
        }
        Ok(subject)
    }

    fn load(query: Query, needs_classes: bool, job: &Job) -> Result<Self> {
        let ContextValue { table, memory: mut table_memory, .. } =
            ContextValue::of(query.context, job)?;
        let (mut classes, mut memory) = (Classes::default(), Vec::new());
        if needs_classes {
            let classes_memory;
            (classes, classes_memory) = Classes::of(&table, job)?;
            memory.push(classes_memory);
        }
        let (scale, context) = job.run(|control| Scale::exact(&table, control))?;
        let keys = Table { columns: Vec::new(), target: None, ..table };
        table_memory.resize(keys.bytes())?;
        memory.push(table_memory);
        Ok(Self { scale: scale.into(), context, classes: classes.into(), keys, rows: None, memory })
    }

    /// The context as bits, for a search in which every set needs `min_support` objects.
    pub fn matrix(&self, min_support: usize, job: &Job) -> Result<Matrix> {
        job.run(|control| self.context.matrix(min_support, control))
    }

    pub fn object_name(&self, object: usize) -> String {
        self.keys.object_name(self.rows.as_ref().map_or(object, |rows| rows[object]))
    }
}
