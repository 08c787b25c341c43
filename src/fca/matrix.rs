//! Equal-sized sets in one allocation.

use super::bits;
use crate::runtime::{Control, Result, simd};

/// Zeros after the last row, so that a block of fixed size fits anywhere.
const SPARE_WORDS: usize = 16;

/// `height` rows, each a subset of `0..width`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BitMatrix {
    words: Vec<u64>,
    height: usize,
    width: usize,
}

impl Default for BitMatrix {
    fn default() -> Self {
        Self::new(0, 0)
    }
}

impl BitMatrix {
    pub fn new(height: usize, width: usize) -> Self {
        Self { words: vec![0; height * bits::words_for(width) + SPARE_WORDS], height, width }
    }

    /// The bytes that a matrix of this shape allocates, for reserving them first.
    pub fn bytes_for(height: usize, width: usize) -> usize {
        height.saturating_mul(bits::words_for(width) * 8)
    }

    #[inline(always)]
    pub fn height(&self) -> usize {
        self.height
    }

    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[u64] {
        let stride = bits::words_for(self.width);
        &self.words[row * stride..][..stride]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [u64] {
        let stride = bits::words_for(self.width);
        &mut self.words[row * stride..][..stride]
    }

    /// The rows, which must have `WORDS` words.
    #[inline(always)]
    pub fn as_arrays<const WORDS: usize>(&self) -> &[[u64; WORDS]] {
        assert_eq!(bits::words_for(self.width), WORDS);
        &self.words.as_chunks().0[..self.height]
    }

    /// Intersects a part of a set, from its word `first` on, with some rows.
    #[inline(always)]
    pub fn intersect(&self, part: &mut [u64], first: usize, rows: &[usize]) {
        let (blocks, rest) = part.as_chunks_mut::<16>();
        for (index, block) in blocks.iter_mut().enumerate() {
            bits::intersect(block, &self.common::<16>(first + 16 * index, rows));
        }
        let first = first + 16 * blocks.len();
        match rest.len() {
            0 => {}
            1..=4 => bits::intersect(rest, &self.common::<4>(first, rows)),
            5..=8 => bits::intersect(rest, &self.common::<8>(first, rows)),
            9..=12 => bits::intersect(rest, &self.common::<12>(first, rows)),
            _ => bits::intersect(rest, &self.common::<16>(first, rows)),
        }
    }

    /// The intersection of `rows`, for `WORDS` words from word `first` on. The result stays in
    /// registers, so each word of a row is loaded once and nothing is stored.
    #[inline(always)]
    fn common<const WORDS: usize>(&self, first: usize, rows: &[usize]) -> [u64; WORDS] {
        let (mut common, stride) = ([u64::MAX; WORDS], bits::words_for(self.width));
        for row in rows {
            let words = self.words_from::<WORDS>(row * stride + first);
            for word in 0..WORDS {
                common[word] &= words[word];
            }
        }
        common
    }

    #[inline(always)]
    fn words_from<const WORDS: usize>(&self, start: usize) -> &[u64; WORDS] {
        const { assert!(WORDS <= SPARE_WORDS) };
        self.words[start..][..WORDS].try_into().expect("it has that length")
    }

    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[u64]> + Clone {
        (0..self.height).map(|row| self.row(row))
    }

    pub fn push(&mut self, row: &[u64]) {
        assert_eq!(row.len(), bits::words_for(self.width));
        self.words.resize(self.words.len() + row.len(), 0);
        self.height += 1;
        self.row_mut(self.height - 1).copy_from_slice(row);
    }

    /// The matrix of the given rows, in the given order.
    pub fn select(&self, rows: impl Iterator<Item = usize> + Clone) -> Self {
        let mut selected = Self::new(rows.clone().count(), self.width);
        rows.enumerate().for_each(|(to, row)| selected.row_mut(to).copy_from_slice(self.row(row)));
        selected
    }

    pub fn transposed(&self, control: &Control) -> Result<Self> {
        let mut result = Self::new(self.width, self.height);
        simd::dispatch(
            #[inline(always)]
            || {
                for band in 0..bits::words_for(self.height) {
                    for word in 0..bits::words_for(self.width) {
                        control.check()?;
                        self.copy_block(band, word, &mut result);
                    }
                }
                Ok(())
            },
        )?;
        Ok(result)
    }

    /// Copies one word of 64 rows to its place in the `transpose`.
    #[inline(always)]
    fn copy_block(&self, band: usize, word: usize, transpose: &mut Self) {
        let mut block = [0; 64];
        for (cell, row) in block.iter_mut().zip(band * 64..self.height) {
            *cell = self.row(row)[word];
        }
        let columns = block.iter().fold(0, |any, cell| any | cell);
        if columns != 0 {
            transpose_block(&mut block);
            for column in bits::ones(&[columns]) {
                transpose.row_mut(word * 64 + column)[band] = block[column];
            }
        }
    }
}

/// Transposes 64 × 64 bits by swapping ever smaller off-diagonal squares.
#[inline(always)]
pub(super) fn transpose_block(block: &mut [u64; 64]) {
    swap_squares::<32>(block);
    swap_squares::<16>(block);
    swap_squares::<8>(block);
    swap_squares::<4>(block);
    swap_squares::<2>(block);
    swap_squares::<1>(block);
}

#[inline(always)]
fn swap_squares<const SIZE: usize>(block: &mut [u64; 64]) {
    let low_halves = u64::MAX / ((1 << SIZE) + 1);
    for [upper, lower] in block.as_chunks_mut::<SIZE>().0.as_chunks_mut::<2>().0 {
        for row in 0..SIZE {
            let swapped = (upper[row] >> SIZE ^ lower[row]) & low_halves;
            upper[row] ^= swapped << SIZE;
            lower[row] ^= swapped;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fca::testing::random_matrix;
    use crate::runtime::random;

    #[test]
    fn transposing_swaps_rows_and_columns() {
        let mut rng = random::generator(2, 0);
        for height in [0, 1, 63, 64, 65, 130] {
            for width in [0, 1, 63, 64, 65, 130] {
                let matrix = random_matrix(&mut rng, height, width, 0.4);
                let mut naive = BitMatrix::new(width, height);
                for (row, words) in matrix.rows().enumerate() {
                    bits::ones(words).for_each(|column| bits::insert(naive.row_mut(column), row));
                }
                assert_eq!(matrix.transposed(&Control::unlimited()).unwrap(), naive);
            }
        }
    }
}
