//! Equal-sized sets in one allocation.

use super::{Control, Result, bits};

/// `height` rows, each a subset of `0..width`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BitMatrix {
    words: Vec<u64>,
    height: usize,
    width: usize,
}

impl BitMatrix {
    pub fn new(height: usize, width: usize) -> Self {
        Self { words: vec![0; height * bits::words_for(width)], height, width }
    }

    /// What a matrix of this shape allocates, for reserving it first.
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

    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[u64]> + Clone {
        (0..self.height).map(|row| self.row(row))
    }

    pub fn push(&mut self, row: &[u64]) {
        assert_eq!(row.len(), bits::words_for(self.width));
        self.words.extend_from_slice(row);
        self.height += 1;
    }

    /// The matrix of the given rows, in the given order.
    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let mut selected = Self::new(0, self.width);
        rows.into_iter().for_each(|row| selected.push(self.row(row)));
        selected
    }

    pub fn transposed(&self, control: &Control) -> Result<Self> {
        let mut result = Self::new(self.width, self.height);
        for (band, top) in (0..self.height).step_by(64).enumerate() {
            for (word, left) in (0..self.width).step_by(64).enumerate() {
                control.check()?;
                let mut block = [0; 64];
                for (cell, row) in block.iter_mut().zip(top..self.height) {
                    *cell = self.row(row)[word];
                }
                if bits::is_empty(&block) {
                    continue;
                }
                transpose_block(&mut block);
                for (&cell, column) in block.iter().zip(left..self.width) {
                    result.row_mut(column)[band] = cell;
                }
            }
        }
        Ok(result)
    }
}

/// Transposes 64 × 64 bits by swapping ever smaller off-diagonal squares.
fn transpose_block(block: &mut [u64; 64]) {
    let mut low_halves = u64::MAX >> 32;
    for size in [32, 16, 8, 4, 2, 1] {
        for pair in block.chunks_exact_mut(2 * size) {
            let (upper, lower) = pair.split_at_mut(size);
            for (upper, lower) in upper.iter_mut().zip(lower) {
                let swapped = (*upper >> size ^ *lower) & low_halves;
                *upper ^= swapped << size;
                *lower ^= swapped;
            }
        }
        low_halves ^= low_halves << (size / 2);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fca::{random, testing::random_matrix};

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
