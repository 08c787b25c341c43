//! Close-by-One on contexts that shrink on the way down.
//!
//! Children are made from the last candidate to the first, so that a candidate found inside an
//! excluded column is gone for all the rest, as in In-Close4.

use std::marker::PhantomData;

use super::cube::Cube;
use super::dense::any_and_all;
use super::found::Found;
use super::node::{Columns, Layout, Node};
use super::root::Root;
use crate::fca::walk::{Step, Tree, Visit};
use crate::runtime::{Control, Result};

/// The concepts whose extents reach the root's floor.
pub struct Search<F> {
    pub root: Root,
    pub found: PhantomData<fn() -> F>,
}

impl<F: Found> Search<F> {
    /// Records the concept whose extent weighs `support`, and picks its candidates among the
    /// `later` columns of `parent`. Returns whether it has any.
    #[inline(always)]
    fn enter(
        &self,
        (parent, child): (&Columns, &mut Columns),
        later: impl Iterator<Item = usize> + Clone,
        (support, supports): (u64, &[u64]),
        visit: &mut Visit<F>,
    ) -> Result<bool> {
        if F::NEEDS_INTENTS {
            child.intent.assign(&parent.intent, visit.control)?;
            for column in later.clone().filter(|&column| supports[column] == support) {
                child.intent.push(parent.attributes[column], visit.control)?;
            }
        }
        F::record(visit, child.intent.iter().copied(), support);
        child.choose(parent, later, (self.root.floor..support, supports), visit.control)
    }

    /// Puts each of the `earlier` columns that could contain an extent before the candidates.
    #[inline(always)]
    fn exclude(
        &self,
        (parent, child): (&Columns, &mut Columns),
        earlier: impl Iterator<Item = usize>,
        supports: &[u64],
        control: &Control,
    ) -> Result<()> {
        child.exclude(parent, earlier, (self.root.floor, supports), control)?;
        if F::NEEDS_INTENTS { child.inherit_attributes(parent, control) } else { Ok(()) }
    }

    #[inline(always)]
    fn sparse_child(
        &self,
        parent: &mut Node,
        column: usize,
        child: &mut Node,
        visit: &mut Visit<F>,
    ) -> Result<bool> {
        visit.spend(parent.count_in_lists(
            &self.root.lists,
            column,
            self.root.floor,
            visit.control,
        )?)?;
        let Node { columns, supports, frequent, .. } = &*parent;
        let (live, support) = (frequent.iter().map(|&k| k as usize), supports[column]);
        let earlier = live.clone().filter(|&other| other < column);
        let later = live.filter(|&other| other >= column);
        let descend = !earlier.clone().any(|other| supports[other] == support)
            && self.enter((columns, &mut child.columns), later, (support, supports), visit)?;
        if descend {
            self.exclude((columns, &mut child.columns), earlier, supports, visit.control)?;
            parent.project(column, child, visit.control)?;
        }
        Ok(descend)
    }

    #[inline(always)]
    fn dense_child(
        &self,
        parent: &mut Node,
        column: usize,
        child: &mut Node,
        visit: &mut Visit<F>,
    ) -> Result<bool> {
        let Node { columns, dense, cube, supports, .. } = parent;
        visit.spend(dense.size())?;
        if let Some(container) = dense.container(column) {
            if container < columns.excluded {
                dense.erase(column);
            }
            return Ok(false);
        }
        if !F::NEEDS_INTENTS && column + 1 == columns.count {
            F::record(visit, std::iter::empty(), 0);
            return Ok(false);
        }
        let control = visit.control;
        dense.count_from(column, column, supports, control)?;
        let later = column..columns.count;
        if !self.enter((columns, &mut child.columns), later, (supports[column], supports), visit)? {
            return Ok(false);
        }
        dense.count_earlier(column, &child.columns.sources, supports);
        self.exclude((columns, &mut child.columns), 0..column, supports, control)?;
        let Columns { sources, excluded, count, .. } = &child.columns;
        // A cube's concepts come all at once, which long intents would make too large a batch.
        if child.columns.intent.len() <= 128
            && Cube::pays(count - excluded, *excluded, dense.words())
        {
            cube.fill(dense, column, sources.split_at(*excluded), control)?;
            visit.spend(64 * dense.words() + (4 << (count - excluded)))?;
            F::record_cube(visit, &child.columns, cube.concepts(self.root.floor));
            return Ok(false);
        }
        parent.project(column, child, control)?;
        Ok(true)
    }

    /// [`Self::dense_child`] for one word, where most concepts of a large lattice are found.
    #[inline(always)]
    fn word_child(
        &self,
        (parent, cells, shift): (&Columns, &mut [u64], u8),
        column: usize,
        child: &mut Node,
        visit: &mut Visit<F>,
    ) -> Result<bool> {
        let (cells, control) = (&mut cells[..parent.count], visit.control);
        visit.spend(cells.len())?;
        let extent = cells[column];
        let contained =
            |cells: &[u64]| cells.iter().fold(false, |any, cell| any | (extent & !cell == 0));
        if contained(&cells[..parent.excluded]) {
            cells[column] = 0;
            return Ok(false);
        }
        if contained(&cells[parent.excluded..column]) {
            return Ok(false);
        }
        let floor = ((self.root.floor - 1) >> shift) + 1;
        let is_live = |cell: u64| (u64::from(cell.count_ones()) >= floor) & (cell != extent);
        let Columns { intent, attributes, .. } = &mut child.columns;
        if F::NEEDS_INTENTS {
            intent.assign(&parent.intent, control)?;
            for other in (column..cells.len()).filter(|&other| extent & !cells[other] == 0) {
                intent.push(parent.attributes[other], control)?;
            }
            attributes.resize(cells.len(), control)?;
        }
        F::record(visit, intent.iter().copied(), u64::from(extent.count_ones()) << shift);
        let candidates = cells[column + 1..].iter().map(|cell| cell & extent);
        let (any, all) = any_and_all(candidates.filter(|&cell| is_live(cell)));
        if any == 0 {
            return Ok(false);
        }
        let kept = child.dense.make_word(cells.len(), shift, control)?;
        let mut keep = |count: usize, other: usize, wanted: bool| {
            let cell = cells[other] & any;
            kept[count] = cell;
            if F::NEEDS_INTENTS {
                attributes[count] = parent.attributes[other];
            }
            count + usize::from(wanted & (u64::from(cell.count_ones()) >= floor))
        };
        let excluded =
            (0..column).fold(0, |count, other| keep(count, other, all & !cells[other] == 0));
        let count = (column + 1..cells.len())
            .fold(excluded, |count, other| keep(count, other, extent & !cells[other] != 0));
        child.columns.lay_out(excluded, count);
        child.layout = Layout::Dense;
        Ok(true)
    }
}

impl<F: Found> Tree for Search<F> {
    type Node = Node;
    type Found = F;

    fn node_bytes(&self) -> usize {
        self.root.node_bytes
    }

    fn start(&self, root: &mut Node, visit: &mut Visit<F>) -> Result<Step> {
        if self.root.weight < self.root.floor {
            return Ok(Step::Stay);
        }
        F::record(visit, self.root.shared(), self.root.weight);
        self.root.load(root, visit.control)?;
        // The shared attributes get no child. Each child finds them among its later columns.
        root.columns.next -= self.root.shared().count();
        Ok(Step::Descend)
    }

    fn divide(&self, root: Node, walkers: usize, control: &Control) -> Result<Vec<Node>> {
        self.root.divide(root, walkers, control)
    }

    #[inline(always)]
    fn advance(&self, parent: &mut Node, child: &mut Node, visit: &mut Visit<F>) -> Result<Step> {
        while let Some(column) = parent.columns.next_candidate() {
            let descend = if parent.layout != Layout::Dense {
                self.sparse_child(parent, column, child, visit)?
            } else if let Some((cells, shift)) = parent.dense.as_word() {
                self.word_child((&parent.columns, cells, shift), column, child, visit)?
            } else {
                self.dense_child(parent, column, child, visit)?
            };
            if descend {
                return Ok(Step::Descend);
            } else if visit.is_over() {
                return Ok(Step::Stay);
            }
        }
        Ok(Step::Return)
    }
}
