//! A node of the concept search: its extent's part of the context, with two kinds of columns.
//!
//! *Excluded* columns come first: an intent that contains one belongs to another branch.
//! *Candidates* follow, rarest first, and each gets a child that excludes those before it.

use super::cube::Cube;
use super::dense::Dense;
use super::sparse::{DROPPED, Sparse};
use crate::runtime::{Buffer, Control, Result};

/// The columns of a node. Intents and attributes are kept only if they are needed.
#[derive(Default)]
pub struct Columns {
    pub intent: Buffer<u64>,
    pub attributes: Buffer<u32>,
    pub count: usize,
    pub excluded: usize,
    /// The candidates from here on have had their child.
    next: usize,
    /// The parent's column that each one came from.
    pub sources: Buffer<u64>,
}

impl Columns {
    #[inline(always)]
    pub fn lay_out(&mut self, excluded: usize, count: usize) {
        (self.excluded, self.count, self.next) = (excluded, count, count);
    }

    #[inline(always)]
    pub fn next_candidate(&mut self) -> Option<usize> {
        (self.next > self.excluded).then(|| {
            self.next -= 1;
            self.next
        })
    }
}

#[derive(Default)]
pub struct Node {
    pub columns: Columns,
    pub is_sparse: bool,
    pub dense: Dense,
    pub sparse: Sparse,
    /// Scratch for making children. While the node is sparse, `supports` rests at zero and
    /// `places` at [`DROPPED`].
    pub unpacked: Dense,
    pub cube: Cube,
    pub supports: Buffer<u64>,
    pub touched: Buffer<u32>,
    pub places: Buffer<u32>,
}

impl Node {
    /// Takes the given rows, whose columns `places` renumbers.
    #[inline(always)]
    pub fn load_sparse<Row: Iterator<Item = usize>>(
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
    pub fn choose_layout(&mut self, objects: usize, support: u64, supports: &[u64]) {
        let supports =
            self.columns.sources.iter().map(|&column| u128::from(supports[column as usize]));
        let (crosses, squares) = supports.fold((0, 0), |sums, s| (sums.0 + s, sums.1 + s * s));
        let cells = u128::from(support) * self.columns.count as u128;
        // A few full columns make the search deep, however empty the others are.
        let is_shallow = squares * 8 < crosses * u128::from(support);
        let cells_per_cross = if is_shallow { 16 } else { 128 };
        self.is_sparse = objects > 64 && crosses * cells_per_cross < cells;
    }
}
