//! Searches a whole subtree at once, when it has few candidates and many objects.
//!
//! A cube has a dimension for each candidate, so each corner is a set of candidates. Each object
//! goes to the corner of the candidates that it has. One sweep per dimension then gives every
//! corner the weight of its extent, and the columns that the extent shares.

use super::dense::Dense;
use crate::fca::bits;
use crate::fca::matrix::transpose_block;
use crate::runtime::{Buffer, Control, Result};

/// Keeps a cube in the processor's cache.
const MAX_DIMENSIONS: usize = 13;

#[derive(Default)]
pub struct Cube {
    weights: Buffer<u32>,
    /// Per corner, the columns that its extent shares: the candidates in the low bits, then the
    /// excluded columns.
    shared: Buffer<u64>,
}

impl Cube {
    /// Whether a cube is likely to beat a search, for objects that fill `words` words.
    #[inline(always)]
    pub fn pays(candidates: usize, excluded: usize, words: usize) -> bool {
        let scale = words.ilog2() as usize;
        let (fewest, most) = (4 + scale / 4, MAX_DIMENSIONS.min(8 + scale));
        (fewest..=most).contains(&candidates) && candidates + excluded <= 64
    }

    /// Takes the objects that have `column`, with the given columns of `source`.
    #[inline(always)]
    pub fn fill(
        &mut self,
        source: &Dense,
        column: usize,
        (excluded, candidates): (&[u64], &[u64]),
        control: &Control,
    ) -> Result<()> {
        let corners = 1 << candidates.len();
        let weights = self.weights.reset(corners, control)?;
        let shared = self.shared.resize(corners, control)?;
        shared.fill(u64::MAX);
        for (line, shift) in source.lines_with(column) {
            control.check()?;
            let mut rows = [0; 64];
            let (low, high) = rows.split_at_mut(candidates.len());
            low.iter_mut().zip(candidates).for_each(|(cell, &k)| *cell = line[k as usize]);
            high.iter_mut().zip(excluded).for_each(|(cell, &k)| *cell = line[k as usize]);
            transpose_block(&mut rows);
            for object in bits::ones(&line[column..=column]) {
                let corner = rows[object] as usize & (corners - 1);
                weights[corner] += 1 << shift;
                shared[corner] &= rows[object];
            }
        }
        sweep(weights, |a, b| a + b);
        sweep(shared, |a, b| a & b);
        Ok(())
    }

    /// The non-empty sets of candidates that are closed and weigh at least `floor`.
    #[inline(always)]
    pub fn concepts(&self, floor: u64) -> impl Iterator<Item = (u64, u64)> {
        let corners = self.weights[1..].iter().zip(&self.shared[1..]).enumerate();
        corners
            .filter(move |&(index, (&weight, &shared))| {
                (shared == index as u64 + 1) & (u64::from(weight) >= floor)
            })
            .map(|(_, (&weight, &shared))| (shared, u64::from(weight)))
    }
}

/// Combines each corner with all the corners that have its candidates and more. There are at least
/// 8 corners.
#[inline(always)]
fn sweep<T: Copy>(corners: &mut [T], combine: impl Fn(T, T) -> T) {
    let blocks = corners.as_chunks_mut::<8>().0;
    for block in blocks.iter_mut() {
        for (lower, upper) in [(0, 1), (2, 3), (4, 5), (6, 7), (0, 2), (1, 3), (4, 6), (5, 7)] {
            block[lower] = combine(block[lower], block[upper]);
        }
        (0..4).for_each(|lower| block[lower] = combine(block[lower], block[lower + 4]));
    }
    for dimension in 0..blocks.len().ilog2() {
        for pair in blocks.chunks_exact_mut(2 << dimension) {
            let (lower, upper) = pair.split_at_mut(1 << dimension);
            for (lower, upper) in lower.iter_mut().zip(upper) {
                *lower = std::array::from_fn(|lane| combine(lower[lane], upper[lane]));
            }
        }
    }
}
