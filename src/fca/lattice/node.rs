//! A node of a search through sets of attributes: its extent's part of the context, with two
//! kinds of columns.
//!
//! *Excluded* columns come first: a set that contains one belongs to another branch.
//! *Candidates* follow, rarest first, and each gets a child that excludes those before it.

use std::ops::Range;

use super::cube::Cube;
use super::dense::{Dense, MISSES};
use super::sparse::{Rows, Sparse};
use crate::fca::crosses::DROPPED;
use crate::runtime::{Buffer, Control, Result};

/// The columns of a node. The node's set and its columns' attributes are kept only if needed.
#[derive(Default)]
pub struct Columns {
    /// The node's set of attributes, in any order.
    pub intent: Buffer<u32>,
    pub attributes: Buffer<u32>,
    pub count: usize,
    pub excluded: usize,
    /// The candidates from this index on have had their child.
    pub next: usize,
    /// After each candidate, this many are skipped and left to the node's copies.
    pub skipped: usize,
    /// For each column, the parent's column that it came from.
    pub sources: Buffer<u64>,
}

impl Columns {
    #[inline(always)]
    pub fn lay_out(&mut self, excluded: usize, count: usize) {
        (self.excluded, self.count, self.next, self.skipped) = (excluded, count, count, 0);
    }

    #[inline(always)]
    pub fn next_candidate(&mut self) -> Option<usize> {
        (self.next > self.excluded).then(|| {
            let candidate = self.next - 1;
            self.next = candidate.saturating_sub(self.skipped);
            candidate
        })
    }

    /// Picks as candidates the `later` columns of `parent` whose supports are `wanted`. Returns
    /// whether there are any.
    #[inline(always)]
    pub fn choose(
        &mut self,
        parent: &Self,
        later: impl Iterator<Item = usize>,
        (wanted, supports): (Range<u64>, &[u64]),
        control: &Control,
    ) -> Result<bool> {
        let sources = self.sources.resize(parent.count + 1, control)?;
        let mut count = 0;
        for column in later {
            sources[count] = supports[column] << 32 | column as u64;
            count += usize::from(wanted.contains(&supports[column]));
        }
        sources[..count].sort_unstable();
        sources[..count].iter_mut().for_each(|key| *key &= u64::from(u32::MAX));
        self.sources.truncate(count);
        Ok(count > 0)
    }

    /// Puts the `earlier` columns that reach `floor` before the candidates.
    #[inline(always)]
    pub fn exclude(
        &mut self,
        parent: &Self,
        earlier: impl Iterator<Item = usize>,
        (floor, supports): (u64, &[u64]),
        control: &Control,
    ) -> Result<()> {
        let candidates = self.sources.len();
        let sources = self.sources.resize(parent.count + 1, control)?;
        let mut count = candidates;
        for column in earlier {
            sources[count] = column as u64;
            count += usize::from((floor..MISSES).contains(&supports[column]));
        }
        sources[..count].rotate_left(candidates);
        self.sources.truncate(count);
        self.lay_out(count - candidates, count);
        Ok(())
    }

    #[inline(always)]
    pub fn inherit_attributes(&mut self, parent: &Self, control: &Control) -> Result<()> {
        let attributes = self.attributes.resize(self.count, control)?;
        for (attribute, &source) in attributes.iter_mut().zip(self.sources.iter()) {
            *attribute = parent.attributes[source as usize];
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Layout {
    #[default]
    Dense,
    Sparse,
    /// The lists of the whole search, which several walkers read.
    Root,
}

#[derive(Default)]
pub struct Node {
    pub columns: Columns,
    pub layout: Layout,
    pub dense: Dense,
    sparse: Sparse,
    /// Scratch for making children. While the node has lists, `supports` is zero except at
    /// `frequent`, and `places` rests at [`DROPPED`].
    unpacked: Dense,
    pub cube: Cube,
    pub supports: Buffer<u64>,
    /// With lists: the rows of the last child, their number, and the columns that are frequent
    /// there.
    selected: Rows,
    selected_count: usize,
    pub frequent: Buffer<u32>,
    places: Buffer<u32>,
}

/// Whether lists beat bits for columns with these supports among objects that weigh `weight`,
/// where lists take `price` times as long to make.
#[inline(always)]
pub fn suits_lists(weight: u64, supports: impl ExactSizeIterator<Item = u64>, price: u128) -> bool {
    let cells = u128::from(weight) * supports.len() as u128;
    let supports = supports.map(u128::from);
    let (crosses, squares) = supports.fold((0, 0), |sums, s| (sums.0 + s, sums.1 + s * s));
    // A few full columns make the search deep, however empty the others are.
    let is_shallow = squares * 8 < crosses * u128::from(weight);
    price * crosses * if is_shallow { 16 } else { 128 } <= cells
}

impl Node {
    /// Prepares the scratch for lists, once the columns are laid out.
    #[inline(always)]
    pub fn use_lists(&mut self, layout: Layout, control: &Control) -> Result<()> {
        self.layout = layout;
        self.supports.reset(self.columns.count + 1, control)?;
        self.places.resize(self.columns.count + 1, control)?.fill(DROPPED);
        self.frequent.clear();
        Ok(())
    }

    /// In a node with lists, finds the columns that share a weight of at least `floor` with
    /// `column`, and their supports. Returns the work done.
    #[inline(always)]
    pub fn count_in_lists(
        &mut self,
        root: &Sparse,
        column: usize,
        floor: u64,
        control: &Control,
    ) -> Result<usize> {
        self.frequent.iter().for_each(|&other| self.supports[other as usize] = 0);
        let sparse = if self.layout == Layout::Root { root } else { &self.sparse };
        self.selected_count = sparse.select(column, &mut self.selected, control)?;
        self.selected.count(floor, &mut self.supports, &mut self.frequent, control)?;
        Ok(8 * self.selected.size())
    }

    /// Gives `child`, whose columns are laid out, the objects that have `column`, which was the
    /// last to be counted.
    #[inline(always)]
    pub fn project(&mut self, column: usize, child: &mut Self, control: &Control) -> Result<()> {
        let Columns { sources, excluded, count, .. } = &child.columns;
        child.layout = Layout::Dense;
        if self.layout == Layout::Dense {
            if child.dense.gather(&self.dense, column, (sources, *excluded), control)? {
                std::mem::swap(&mut child.dense, &mut self.unpacked);
                child.dense.pack(&self.unpacked, *count, control)?;
            }
            return Ok(());
        }
        let (count, places) = (*count, &mut *self.places);
        sources.iter().zip(0..).for_each(|(&source, place)| places[source as usize] = place);
        self.selected.renumber(places, control)?;
        sources.iter().for_each(|&source| places[source as usize] = DROPPED);
        let supports = sources.iter().map(|&source| self.supports[source as usize]);
        if self.selected_count > 64 && suits_lists(self.supports[column], supports, 2) {
            self.selected.trim(*excluded, control)?;
            child.sparse.take(&mut self.selected, count, control)?;
            child.use_lists(Layout::Sparse, control)
        } else {
            self.selected.fill(&mut child.dense, count, control)
        }
    }
}
