//! Close-by-One on contexts that shrink on the way down.
//!
//! Children are made from the last candidate to the first, so that a candidate found inside an
//! excluded column is gone for all the rest, as in In-Close4.

use std::marker::PhantomData;
use std::sync::Arc;

use super::cube::Cube;
use super::dense::{MISSES, any_and_all};
use super::found::Found;
use super::node::{Columns, Node};
use super::sparse::{DROPPED, fill_dense};
use crate::fca::clarified::Clarified;
use crate::fca::walk::{Step, Tree, Visit};
use crate::fca::{bits, selection};
use crate::runtime::{Buffer, Control, Result};

/// The concepts of `context` whose extents weigh at least `floor`, which is not zero.
pub struct Search<F> {
    pub context: Arc<Clarified>,
    pub floor: u64,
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
                bits::insert(&mut child.intent, parent.attributes[column] as usize);
            }
        }
        F::record(visit, self.context.attributes(), &child.intent, support);
        let sources = child.sources.resize(parent.count + 1, visit.control)?;
        let mut count = 0;
        for column in later {
            sources[count] = supports[column] << 32 | column as u64;
            count += usize::from((self.floor..support).contains(&supports[column]));
        }
        sources[..count].sort_unstable();
        sources[..count].iter_mut().for_each(|key| *key &= u64::from(u32::MAX));
        child.sources.truncate(count);
        Ok(count > 0)
    }

    /// Puts those of the `earlier` columns that could contain an extent before the candidates.
    #[inline(always)]
    fn exclude(
        &self,
        (parent, child): (&Columns, &mut Columns),
        earlier: impl Iterator<Item = usize>,
        supports: &[u64],
        control: &Control,
    ) -> Result<()> {
        let candidates = child.sources.len();
        let sources = child.sources.resize(parent.count + 1, control)?;
        let mut count = candidates;
        for column in earlier {
            sources[count] = column as u64;
            count += usize::from((self.floor..MISSES).contains(&supports[column]));
        }
        sources[..count].rotate_left(candidates);
        child.sources.truncate(count);
        child.lay_out(count - candidates, count);
        if F::NEEDS_INTENTS {
            let attributes = child.attributes.resize(count, control)?;
            for (attribute, &source) in attributes.iter_mut().zip(child.sources.iter()) {
                *attribute = parent.attributes[source as usize];
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn sparse_child(
        &self,
        parent: &mut Node,
        column: usize,
        child: &mut Node,
        visit: &mut Visit<F>,
    ) -> Result<bool> {
        let Node { columns, sparse, supports, touched, places, .. } = parent;
        let (supports, touched, places) = (&mut **supports, &mut **touched, &mut **places);
        let mut count = 0;
        for (row, shift) in sparse.rows_with(column) {
            visit.spend(4 * row.len())?;
            for &other in row {
                touched[count] = other;
                count += usize::from(supports[other as usize] == 0);
                supports[other as usize] += 1 << shift;
            }
        }
        let (live, support) = (touched[..count].iter().map(|&k| k as usize), supports[column]);
        let earlier = live.clone().filter(|&other| other < column);
        let later = live.clone().filter(|&other| other >= column);
        let descend = !earlier.clone().any(|other| supports[other] == support)
            && self.enter((columns, &mut child.columns), later, (support, supports), visit)?;
        if descend {
            self.exclude((columns, &mut child.columns), earlier, supports, visit.control)?;
            let rows = sparse.rows_with(column);
            child.choose_layout(rows.len(), support, supports);
            number(&child.columns.sources, places);
            if child.is_sparse {
                let rows =
                    rows.map(|(row, shift)| (row.iter().map(|&k| k as usize), row.len(), shift));
                child.load_sparse(rows, places, visit.control)?;
            } else {
                let rows =
                    rows.map(|(row, shift)| (row.iter().map(|&k| places[k as usize]), shift));
                fill_dense(&mut child.dense, child.columns.count, rows, visit.control)?;
            }
            child.columns.sources.iter().for_each(|&source| places[source as usize] = DROPPED);
        }
        live.for_each(|other| supports[other] = 0);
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
        let Node { columns, dense, unpacked, cube, supports, .. } = parent;
        visit.spend(dense.size())?;
        if let Some(container) = dense.container(column) {
            if container < columns.excluded {
                dense.erase(column);
            }
            return Ok(false);
        }
        if !F::NEEDS_INTENTS && column + 1 == columns.count {
            F::record(visit, 0, &[], 0);
            return Ok(false);
        }
        let control = visit.control;
        dense.count_later(column, supports, control)?;
        let later = column..columns.count;
        if !self.enter((columns, &mut child.columns), later, (supports[column], supports), visit)? {
            return Ok(false);
        }
        dense.count_earlier(column, &child.columns.sources, supports);
        self.exclude((columns, &mut child.columns), 0..column, supports, control)?;
        let Columns { sources, excluded, count, .. } = &child.columns;
        // A cube's concepts come all at once, which long intents would make too large a batch.
        if child.columns.intent.len() <= 16
            && Cube::pays(count - excluded, *excluded, dense.words())
        {
            cube.fill(dense, column, sources.split_at(*excluded), control)?;
            visit.spend(64 * dense.words() + (4 << (count - excluded)))?;
            F::record_cube(
                visit,
                self.context.attributes(),
                &child.columns,
                cube.concepts(self.floor),
            );
            return Ok(false);
        }
        if child.dense.gather(dense, column, (sources, *excluded), control)? {
            std::mem::swap(&mut child.dense, unpacked);
            child.dense.pack(unpacked, *count, control)?;
        }
        child.is_sparse = false;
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
        let floor = ((self.floor - 1) >> shift) + 1;
        let is_live = |cell: u64| (u64::from(cell.count_ones()) >= floor) & (cell != extent);
        let Columns { intent, attributes, .. } = &mut child.columns;
        if F::NEEDS_INTENTS {
            intent.assign(&parent.intent, control)?;
            for other in (column..cells.len()).filter(|&other| extent & !cells[other] == 0) {
                bits::insert(intent, parent.attributes[other] as usize);
            }
            attributes.resize(cells.len(), control)?;
        }
        F::record(
            visit,
            self.context.attributes(),
            intent,
            u64::from(extent.count_ones()) << shift,
        );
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
        child.is_sparse = false;
        Ok(true)
    }
}

/// Notes in `places` where each of the parent's columns went.
#[inline(always)]
fn number(sources: &[u64], places: &mut [u32]) {
    sources.iter().zip(0..).for_each(|(&source, place)| places[source as usize] = place);
}

impl<F: Found> Tree for Search<F> {
    type Node = Node;
    type Found = F;

    fn node_bytes(&self) -> usize {
        self.context.bytes() / 2
    }

    fn start(&self, root: &mut Node, visit: &mut Visit<F>) -> Result<Step> {
        let (context, control) = (&*self.context, visit.control);
        let (objects, count) = (context.objects(), context.attributes());
        let support = selection::weight(objects) as u64;
        if support < self.floor {
            return Ok(Step::Stay);
        }
        let (mut all, mut supports) = (Columns::default(), Buffer::default());
        all.lay_out(0, count);
        all.intent.reset(bits::words_for(count), control)?;
        for attribute in 0..count {
            control.check()?;
            all.attributes.push(attribute as u32, control)?;
            supports.push(
                selection::weight_within(objects, context.column(attribute)) as u64,
                control,
            )?;
        }
        if !self.enter((&all, &mut root.columns), 0..count, (support, &supports), visit)? {
            return Ok(Step::Stay);
        }
        self.exclude((&all, &mut root.columns), 0..0, &supports, control)?;
        root.choose_layout(64 * objects.len(), support, &supports);
        if root.is_sparse {
            let mut places = Buffer::default();
            places.resize(count, control)?.fill(DROPPED);
            number(&root.columns.sources, &mut places);
            let rows = selection::members(objects).map(|(object, weight)| {
                let row = context.row(object);
                (bits::ones(row), bits::count(row), weight.ilog2() as u8)
            });
            root.load_sparse(rows, &places, control)?;
        } else {
            root.dense.clear(root.columns.count);
            for word in objects {
                let line = root.dense.push_line(word.shift as u8, control)?;
                for (cell, &attribute) in line.iter_mut().zip(root.columns.sources.iter()) {
                    *cell = word.within(context.column(attribute as usize));
                }
            }
        }
        Ok(Step::Descend)
    }

    #[inline(always)]
    fn advance(&self, parent: &mut Node, child: &mut Node, visit: &mut Visit<F>) -> Result<Step> {
        while let Some(column) = parent.columns.next_candidate() {
            let descend = if parent.is_sparse {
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
