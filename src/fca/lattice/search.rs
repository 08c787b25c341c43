//! Close-by-One on contexts that shrink on the way down.
//!
//! A node holds its extent's part of the context, with two kinds of columns. *Excluded* ones come
//! first: an intent that contains one belongs to another branch. *Candidates* follow, rarest first,
//! and each gets a child that excludes those before it. Children are made from the last to the
//! first, so that a candidate found inside an excluded column is gone for all the rest (In-Close4).

use std::marker::PhantomData;
use std::sync::Arc;

use super::Concept;
use super::dense::Dense;
use super::sparse::{DROPPED, Sparse, fill_dense};
use crate::fca::buffer::Buffer;
use crate::fca::clarified::Clarified;
use crate::fca::walk::{Step, Tree, Visit};
use crate::fca::{BitSet, Control, Result, bits, selection};

/// Below one cross in this many cells, lists beat bits.
const SPARSE: u64 = 16;

/// What becomes of the concepts.
pub trait Found: Default + Send + 'static {
    const NEEDS_INTENTS: bool;

    fn record(visit: &mut Visit<Self>, attributes: usize, intent: &[u64], support: u64);
}

impl Found for u64 {
    const NEEDS_INTENTS: bool = false;

    #[inline(always)]
    fn record(visit: &mut Visit<Self>, _: usize, _: &[u64], _: u64) {
        visit.found += 1;
    }
}

impl Found for Vec<Concept> {
    const NEEDS_INTENTS: bool = true;

    #[inline(always)]
    fn record(visit: &mut Visit<Self>, attributes: usize, intent: &[u64], support: u64) {
        let concept =
            Concept { intent: BitSet::from_words(attributes, intent), support: support as usize };
        visit.emit(concept, intent.len());
    }
}

/// The columns of a node. Intents and attributes are kept only if they are needed.
#[derive(Default)]
struct Columns {
    intent: Buffer<u64>,
    attributes: Buffer<u32>,
    count: usize,
    excluded: usize,
    /// The candidates from here on have had their child.
    next: usize,
    /// The parent's column that each one came from.
    sources: Buffer<u64>,
}

impl Columns {
    #[inline(always)]
    fn lay_out(&mut self, excluded: usize, count: usize) {
        (self.excluded, self.count, self.next) = (excluded, count, count);
    }

    #[inline(always)]
    fn next_candidate(&mut self) -> Option<usize> {
        (self.next > self.excluded).then(|| {
            self.next -= 1;
            self.next
        })
    }
}

#[derive(Default)]
pub struct Node {
    columns: Columns,
    is_sparse: bool,
    dense: Dense,
    sparse: Sparse,
    /// Scratch for making children. While the node is sparse, `supports` rests at zero and
    /// `places` at [`DROPPED`].
    restricted: Dense,
    supports: Buffer<u64>,
    touched: Buffer<u32>,
    places: Buffer<u32>,
}

impl Node {
    /// Takes the given rows, whose columns `places` renumbers.
    #[inline(always)]
    fn load_sparse<Row: Iterator<Item = usize>>(
        &mut self,
        rows: impl Iterator<Item = (Row, usize, u8)>,
        places: &[u32],
        control: &Control,
    ) -> Result<()> {
        let count = self.columns.count;
        self.sparse.clear(control)?;
        for (row, length, shift) in rows {
            self.sparse.push_row(row.map(|column| places[column]), length, shift, control)?;
        }
        self.supports.reset(count, control)?;
        self.places.resize(count, control)?.fill(DROPPED);
        self.touched.resize(count + 1, control)?;
        self.sparse.index(count, control)
    }

    /// Decides between lists and bits for the chosen columns.
    #[inline(always)]
    fn choose_layout(&mut self, objects: usize, support: u64, supports: &[u64]) {
        let sources = &self.columns.sources;
        let crosses: u64 = sources.iter().map(|&column| supports[column as usize]).sum();
        self.is_sparse = objects > 64 && crosses * SPARSE < support * sources.len() as u64;
    }
}

/// The concepts of `context` whose extents weigh at least `floor`, which is not zero.
pub struct Search<F> {
    pub context: Arc<Clarified>,
    pub floor: u64,
    pub found: PhantomData<fn() -> F>,
}

impl<F: Found> Search<F> {
    /// Records the concept whose extent weighs `support`, and picks its columns among the `live`
    /// ones of `parent`, of which those below `split` are excluded. Returns whether it has children.
    #[inline(always)]
    fn enter(
        &self,
        (parent, child): (&Columns, &mut Columns),
        live: impl ExactSizeIterator<Item = usize> + Clone,
        (split, support): (usize, u64),
        supports: &[u64],
        visit: &mut Visit<F>,
    ) -> Result<bool> {
        if F::NEEDS_INTENTS {
            child.intent.assign(&parent.intent, visit.control)?;
            for column in live.clone().filter(|&column| supports[column] == support) {
                bits::insert(&mut child.intent, parent.attributes[column] as usize);
            }
        }
        F::record(visit, self.context.attributes(), &child.intent, support);
        let sources = child.sources.resize(live.len() + 1, visit.control)?;
        let mut count = 0;
        for column in live.clone() {
            sources[count] = column as u64;
            count += usize::from((column < split) & (supports[column] >= self.floor));
        }
        let excluded = count;
        for column in live {
            sources[count] = supports[column] << 32 | column as u64;
            count += usize::from(
                (column >= split) & (supports[column] >= self.floor) & (supports[column] < support),
            );
        }
        if count == excluded {
            return Ok(false);
        }
        sources[excluded..count].sort_unstable();
        sources[excluded..count].iter_mut().for_each(|key| *key &= u64::from(u32::MAX));
        child.sources.truncate(count);
        child.lay_out(excluded, count);
        if F::NEEDS_INTENTS {
            let attributes = child.attributes.resize(count, visit.control)?;
            for (attribute, &source) in attributes.iter_mut().zip(child.sources.iter()) {
                *attribute = parent.attributes[source as usize];
            }
        }
        Ok(true)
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
        let descend = !live.clone().any(|other| (supports[other] == support) & (other < column))
            && self.enter(
                (columns, &mut child.columns),
                live.clone(),
                (column, support),
                supports,
                visit,
            )?;
        if descend {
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
        let Node { columns, dense, restricted, supports, .. } = parent;
        visit.spend(dense.size())?;
        if let Some(container) = dense.container(column) {
            if container < columns.excluded {
                dense.erase(column);
            }
            return Ok(false);
        }
        if !F::NEEDS_INTENTS && column + 1 == columns.count {
            F::record(visit, 0, &[], dense.support(column));
            return Ok(false);
        }
        restricted.restrict(dense, column, visit.control)?;
        restricted.count_supports(supports, visit.control)?;
        let (live, extent) = (0..columns.count, (column, supports[column]));
        let descend = self.enter((columns, &mut child.columns), live, extent, supports, visit)?;
        if descend {
            child.is_sparse = false;
            child.dense.gather(restricted, &child.columns.sources, visit.control)?;
        }
        Ok(descend)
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
        if !cells[column + 1..].iter().any(|cell| is_live(cell & extent)) {
            return Ok(false);
        }
        let kept = child.dense.make_word(cells.len(), shift, control)?;
        let mut keep = |count: usize, other: usize| {
            kept[count] = cells[other] & extent;
            if F::NEEDS_INTENTS {
                attributes[count] = parent.attributes[other];
            }
            count + usize::from(is_live(cells[other] & extent))
        };
        let excluded = (0..column).fold(0, &mut keep);
        let count = (column + 1..cells.len()).fold(excluded, &mut keep);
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
        all.intent.reset(bits::words_for(count), control)?;
        for attribute in 0..count {
            control.check()?;
            all.attributes.push(attribute as u32, control)?;
            supports.push(
                selection::weight_within(objects, context.column(attribute)) as u64,
                control,
            )?;
        }
        if !self.enter((&all, &mut root.columns), 0..count, (0, support), &supports, visit)? {
            return Ok(Step::Stay);
        }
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
