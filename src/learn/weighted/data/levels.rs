//! Columns of one-byte levels, and the kernels that test them.

use std::ops::Range;

use crate::fca::bits;
use crate::scale::{Feature, Passing, Test};
use crate::table::Cells;

/// The most ordinary levels of a column; "other" and NULL follow them.
pub const MAX_LEVELS: usize = 254;
/// [`LevelRange::pack`] works on a multiple of this many rows.
pub const PACKED_ROWS: usize = 256;

/// The levels from `first` to `first + span`, wrapping around, which makes a test one comparison.
#[derive(Clone, Copy, Debug)]
pub struct LevelRange {
    first: u8,
    span: u8,
}

impl LevelRange {
    pub fn only(level: u8) -> Self {
        Self { first: level, span: 0 }
    }

    pub fn of(levels: Range<u32>) -> Self {
        Self { first: levels.start as u8, span: (levels.len() - 1) as u8 }
    }

    fn except(level: u8) -> Self {
        Self { first: level.wrapping_add(1), span: u8::MAX - 1 }
    }

    /// The levels of a nominal or ordered feature that pass `test`.
    pub fn passing(feature: &Feature, test: Test) -> Self {
        match feature.passing(test) {
            Passing::Range(levels) => Self::of(levels),
            Passing::AllBut { level, .. } => Self::except(level as u8),
            _ => unreachable!("sets and taxonomies are kept as items"),
        }
    }

    #[inline(always)]
    pub fn contains(self, level: u8) -> bool {
        level.wrapping_sub(self.first) <= self.span
    }

    /// All ones for a level in the range, and zero otherwise.
    #[inline(always)]
    fn mask(self, level: u8) -> u8 {
        u8::from(self.contains(level)).wrapping_neg()
    }

    /// Clears `bit` in the pattern of each row whose level is out of the range.
    #[inline(always)]
    pub fn clear_outside(self, levels: &[u8], patterns: &mut [u8], bit: u8) {
        for (pattern, &level) in patterns.iter_mut().zip(levels) {
            *pattern &= self.mask(level) | !bit;
        }
    }

    /// Writes a bit per row, in the order of [`packed_position`].
    #[inline(always)]
    pub fn pack(self, levels: &[u8], words: &mut [u64]) {
        let blocks = levels.as_chunks::<PACKED_ROWS>().0;
        let packed = bytemuck::cast_slice_mut::<u64, u8>(words).as_chunks_mut::<32>().0;
        for (block, packed) in blocks.iter().zip(packed) {
            for (index, byte) in packed.iter_mut().enumerate() {
                *byte = (0..8)
                    .fold(0, |byte, bit| byte | self.mask(block[32 * bit + index]) & 1 << bit);
            }
        }
        words.iter_mut().for_each(|word| *word = u64::from_le(*word));
    }
}

/// The bytes whose lowest bit is set.
#[inline(always)]
pub fn count_flags(flags: &[u8]) -> usize {
    let (words, rest) = flags.as_chunks::<8>();
    let mut count = rest.iter().filter(|&flag| flag & 1 == 1).count();
    // Each byte of the sum counts for itself, and has room for this many words.
    for words in words.chunks(248) {
        let mut sum = 0;
        for word in words {
            sum += u64::from_ne_bytes(*word) & 0x0101_0101_0101_0101;
        }
        count += sum.to_ne_bytes().into_iter().map(usize::from).sum::<usize>();
    }
    count
}

/// The bit that packing gives a row. Filling one bit of 32 bytes at a time needs only vertical
/// vector instructions, and spreads each word's rows over its block.
#[inline(always)]
pub fn packed_position(row: usize) -> usize {
    row & !255 | (row % 32) << 3 | row >> 5 & 7
}

/// The inverse of [`packed_position`].
#[inline(always)]
pub fn unpacked_row(position: usize) -> usize {
    position & !255 | (position % 8) << 5 | position >> 3 & 31
}

/// Each row's level, in the table's order.
pub fn levels_of(feature: &Feature, cells: &Cells) -> Vec<u8> {
    let mut levels = vec![0; cells.rows()];
    feature.for_each_level(cells, |row, level| levels[row] = level as u8);
    levels
}

/// The set of the levels that about one row in a hundred has, or more.
pub fn common_levels(levels: &[u8]) -> [u64; 4] {
    let looked_at = levels.iter().step_by((levels.len() / 2048) | 1);
    let (rows, mut counts) = (looked_at.len(), [0; 256]);
    looked_at.for_each(|&level| counts[usize::from(level)] += 1);
    let mut common = [0; 4];
    (0..256).filter(|&it| counts[it] * 100 >= rows).for_each(|it| bits::insert(&mut common, it));
    common
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::simd;
    use crate::runtime::testing::on_all_paths;
    use crate::scale::Axis;

    #[test]
    fn packed_tests_agree_with_the_scale() {
        let labels = |count: usize| (0..count).map(|label| label.to_string()).collect();
        let cuts = |count: usize| (0..count as i64).collect();
        let axes = [1, 5, MAX_LEVELS]
            .map(|levels| [Axis::Nominal(labels(levels)), Axis::Interval(cuts(levels - 1))]);
        for axis in axes.into_iter().flatten() {
            let feature = Feature::with_every_test(axis);
            let levels: Vec<u8> =
                (0..512).map(|row| (row * 7 % (feature.null_level() + 1)) as u8).collect();
            on_all_paths(|| {
                for test in feature.tests() {
                    let mut words = [0; 8];
                    simd::dispatch(
                        #[inline(always)]
                        || LevelRange::passing(&feature, test).pack(&levels, &mut words),
                    );
                    for (row, &level) in levels.iter().enumerate() {
                        let position = packed_position(row);
                        assert_eq!(unpacked_row(position), row);
                        let holds = feature.holds(test, level.into());
                        assert_eq!(bits::contains(&words, position), holds, "{test:?} {level}");
                    }
                }
            });
        }
    }
}
