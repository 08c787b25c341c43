//! Collects the events of a sample's entities, path by path, within the memory budget.
//!
//! When the events do not fit, a quarter of the entities are dropped, with all their events and
//! examples.

use super::examples::Root;
use super::{Derivation, Events, Examples, Histories, Path, Unsorted};
use crate::fca::BitSet;
use crate::runtime::{self, Control, Reservation, Result};
use crate::table::Table;

/// While columns are still to be chosen, an input is dropped if its labels take more than the
/// budget divided by this number.
const LABELS_PER_BUDGET: usize = 32;

pub struct Loader {
    derivation: Derivation,
    examples: Examples,
    done: Vec<Events>,
    current: Unsorted,
    /// The place of the current path's root. `entities` is the number of the root's entities that
    /// stay.
    root: usize,
    entities: usize,
    /// The highest priority that stays.
    limit: u64,
    budget: usize,
    /// The bytes that the derived columns of all examples will take.
    derived_bytes: usize,
    memory: Reservation,
}

impl Loader {
    pub fn new(
        derivation: Derivation,
        examples: Examples,
        derived_bytes: usize,
        control: &Control,
    ) -> Result<Self> {
        let memory = control.reserve(examples.bytes())?;
        // The rest is for the search of the columns.
        let budget = control.available() / 8 * 7;
        let (done, current, limit) = (Vec::new(), Unsorted::default(), u64::MAX);
        let mut loader = Self {
            derivation,
            examples,
            done,
            current,
            root: 0,
            entities: 0,
            limit,
            budget,
            derived_bytes,
            memory,
        };
        loader.start_path();
        Ok(loader)
    }

    /// The path whose events are wanted next, until all have been read.
    pub fn path(&self) -> Option<&Path> {
        self.derivation.paths.get(self.done.len())
    }

    fn start_path(&mut self) {
        let Some(path) = self.derivation.paths.get(self.done.len()) else { return };
        self.current = Unsorted::new(path);
        let is_its = |root: &Root| root.columns == path.source_key();
        self.root = self.examples.roots.iter().position(is_its).unwrap_or_default();
        self.entities = self.examples.roots[self.root].count_up_to(self.limit);
    }

    /// How many entities the current path is read for.
    pub fn entities(&self) -> usize {
        self.entities
    }

    pub fn key(&self, entity: usize) -> &[u8] {
        self.examples.roots[self.root].key(entity)
    }

    pub fn events(&mut self) -> &mut Unsorted {
        &mut self.current
    }

    /// Assigns the newly read events to their entities, and keeps only those that an example can
    /// see. Later events thus have no bearing even on the choice of columns.
    pub fn settle(&mut self) {
        let (path, root) =
            (&self.derivation.paths[self.done.len()], &self.examples.roots[self.root]);
        root.keys.warm(self.current.unsettled());
        let entities = Vec::from_iter(self.current.unsettled().map(|it| root.keys.find(it)));
        let latest = |entity: Option<u32>| {
            Some((entity?, *root.latest[..self.entities].get(entity? as usize)?))
        };
        let entities = Vec::from_iter(entities.into_iter().map(latest));
        self.current.settle(|place, time| {
            entities[place].filter(|it| time < path.cutoff(it.1)).map(|it| it.0)
        });
    }

    fn needed_bytes(&self) -> usize {
        let derived = (self.derived_bytes as f64 * (self.limit as f64 / u64::MAX as f64)) as usize;
        let done = self.done.iter().map(Events::bytes).sum::<usize>();
        done + self.current.bytes() + derived.max(self.current.sorting_bytes())
    }

    fn is_full(&self) -> bool {
        self.needed_bytes() > self.budget
    }

    /// Whether [`Self::tend`] has to pass over all events.
    pub fn is_due(&self) -> bool {
        self.is_full() || self.current.has_labels_over(2 * self.most_label_bytes())
    }

    fn most_label_bytes(&self) -> usize {
        if self.derivation.columns.is_empty() {
            self.budget / LABELS_PER_BUDGET
        } else {
            usize::MAX / 2
        }
    }

    /// Drops labels and entities until the events fit the budget. Call it after [`Self::settle`].
    pub fn tend(&mut self, control: &Control) -> Result<()> {
        self.current.tidy_labels(self.most_label_bytes());
        while self.is_full() {
            let needed = self.needed_bytes();
            self.limit = self.limit / 4 * 3;
            if self.examples.roots[0].count_up_to(self.limit) < 2 {
                return Err(runtime::Error::OverBudget { needed, budget: self.budget });
            }
            control.check()?;
            self.entities = self.examples.roots[self.root].count_up_to(self.limit);
            self.current.truncate(self.entities);
            for (events, path) in self.done.iter_mut().zip(&self.derivation.paths) {
                events.truncate(self.examples.root(path.source_key()).count_up_to(self.limit));
            }
        }
        Ok(())
    }

    pub fn finish_path(&mut self, control: &Control) -> Result<()> {
        self.tend(control)?;
        self.done.push(std::mem::take(&mut self.current).sort(self.entities, control)?);
        self.start_path();
        Ok(())
    }

    /// Returns the histories, and the rows of the table whose entities have stayed.
    pub fn finish(self, table: &Table) -> Result<(Histories, BitSet)> {
        let Self { derivation, examples, done, limit, mut memory, .. } = self;
        memory.grow(done.iter().map(Events::bytes).sum())?;
        let rows = (0..table.rows).filter(|&row| examples.priorities[row] <= limit);
        let rows = BitSet::from_members(table.rows, rows);
        Ok((Histories::new(derivation, examples, done, memory), rows))
    }
}
