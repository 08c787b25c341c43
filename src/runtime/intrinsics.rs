//! The two operations that the compiler does not turn into good vector code by itself.
//!
//! Inside `simd::dispatch` they are inlined. Outside it, each costs a call.

use super::simd::{Level, is_chosen};

/// How many of `values` exceed `key`.
#[inline(always)]
pub fn count_above(values: &[i64; 16], key: i64) -> usize {
    if is_chosen(Level::Avx512) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the processor has the chosen level's features.
        return unsafe { x86::count_above_512(values, key) };
    } else if is_chosen(Level::Avx2) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the processor has the chosen level's features.
        return unsafe { x86::count_above_256(values, key) };
    }
    values.iter().filter(|&&value| value > key).count()
}

/// For each of `ROWS` sets of bits, the sum of the `values` whose bits are set. No sum of values
/// may overflow, and each set has a word for every 64 values.
#[inline(always)]
pub fn sum_where<const ROWS: usize>(values: &[[i32; 64]], sets: [&[u64]; ROWS]) -> [i32; ROWS] {
    if is_chosen(Level::Avx512) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the processor has the chosen level's features.
        return unsafe { x86::sum_where_512(values, sets) };
    } else if is_chosen(Level::Avx2) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the processor has the chosen level's features.
        return unsafe { x86::sum_where_256(values, sets) };
    }
    sum_plainly(values, sets)
}

#[inline(never)]
fn sum_plainly<const ROWS: usize>(values: &[[i32; 64]], sets: [&[u64]; ROWS]) -> [i32; ROWS] {
    sets.map(|set| {
        let mut sum = 0;
        for (values, mut word) in values.iter().zip(set.iter().copied()) {
            while word != 0 {
                sum += values[word.trailing_zeros() as usize];
                word &= word - 1;
            }
        }
        sum
    })
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::{cast, cast_slice};

    #[target_feature(enable = "avx512f,popcnt")]
    #[inline]
    pub fn count_above_512(values: &[i64; 16], key: i64) -> usize {
        let ([low, high], key): ([__m512i; 2], _) = (cast(*values), _mm512_set1_epi64(key));
        let (low, high) = (_mm512_cmpgt_epi64_mask(low, key), _mm512_cmpgt_epi64_mask(high, key));
        (u16::from(low) | u16::from(high) << 8).count_ones() as usize
    }

    #[target_feature(enable = "avx2,popcnt")]
    #[inline]
    pub fn count_above_256(values: &[i64; 16], key: i64) -> usize {
        let ([a, b, c, d], key): ([__m256i; 4], _) = (cast(*values), _mm256_set1_epi64x(key));
        let low = _mm256_packs_epi32(_mm256_cmpgt_epi64(a, key), _mm256_cmpgt_epi64(b, key));
        let high = _mm256_packs_epi32(_mm256_cmpgt_epi64(c, key), _mm256_cmpgt_epi64(d, key));
        // Each comparison ends up as two bytes.
        _mm256_movemask_epi8(_mm256_packs_epi16(low, high)).count_ones() as usize / 2
    }

    #[target_feature(enable = "avx512f")]
    #[inline]
    pub fn sum_where_512<const ROWS: usize>(
        values: &[[i32; 64]],
        sets: [&[u64]; ROWS],
    ) -> [i32; ROWS] {
        let masks = quarters(sets, values.len());
        let mut sums = [[_mm512_setzero_si512(); 2]; ROWS];
        for word in 0..values.len() {
            let values: [__m512i; 4] = cast(values[word]);
            for row in 0..ROWS {
                for part in 0..4 {
                    let (sum, mask) = (&mut sums[row][part % 2], masks[row][word][part]);
                    *sum = _mm512_mask_add_epi32(*sum, mask, *sum, values[part]);
                }
            }
        }
        let mut totals = [0; ROWS];
        for (total, [even, odd]) in totals.iter_mut().zip(sums) {
            *total = _mm512_reduce_add_epi32(_mm512_add_epi32(even, odd));
        }
        totals
    }

    #[target_feature(enable = "avx2")]
    #[inline]
    pub fn sum_where_256<const ROWS: usize>(
        values: &[[i32; 64]],
        sets: [&[u64]; ROWS],
    ) -> [i32; ROWS] {
        let low_bits = _mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128);
        let bits = [low_bits, _mm256_slli_epi32(low_bits, 8)];
        let masks = quarters(sets, values.len());
        let mut sums = [_mm256_setzero_si256(); ROWS];
        for word in 0..values.len() {
            let values: [[__m256i; 2]; 4] = cast(values[word]);
            for part in 0..4 {
                for row in 0..ROWS {
                    let mask = _mm256_set1_epi16(masks[row][word][part] as i16);
                    // The sign of a lane's own bit is 1 or 0, which keeps or clears its value.
                    let low = _mm256_sign_epi32(values[part][0], _mm256_and_si256(mask, bits[0]));
                    let high = _mm256_sign_epi32(values[part][1], _mm256_and_si256(mask, bits[1]));
                    sums[row] = _mm256_add_epi32(sums[row], _mm256_add_epi32(low, high));
                }
            }
        }
        let mut totals = [0; ROWS];
        for (total, sum) in totals.iter_mut().zip(sums) {
            let sum = _mm_add_epi32(_mm256_castsi256_si128(sum), _mm256_extracti128_si256(sum, 1));
            let sum = _mm_add_epi32(sum, _mm_shuffle_epi32(sum, 0b1110));
            *total = _mm_cvtsi128_si32(_mm_add_epi32(sum, _mm_shuffle_epi32(sum, 1)));
        }
        totals
    }

    /// The first words of each set, in pieces of 16 bits.
    #[inline(always)]
    fn quarters<const ROWS: usize>(sets: [&[u64]; ROWS], words: usize) -> [&[[u16; 4]]; ROWS] {
        let mut quarters = [&[][..]; ROWS];
        for row in 0..ROWS {
            quarters[row] = &cast_slice::<_, [u16; 4]>(sets[row])[..words];
        }
        quarters
    }
}

#[cfg(test)]
mod tests {
    use rand::Rng;

    use super::*;
    use crate::runtime::testing::on_all_paths;
    use crate::runtime::{random, simd};

    #[test]
    fn each_row_sums_the_values_of_its_own_bits() {
        let mut rng = random::generator(1, 0);
        for words in [0, 1, 2, 9] {
            let mut word = || std::array::from_fn(|_| rng.next_u32() as i32 >> 10);
            let values: Vec<[i32; 64]> = (0..words).map(|_| word()).collect();
            let mut any = || Vec::from_iter((0..=words).map(|_| rng.next_u64()));
            let sets = [any(), vec![0; words], vec![u64::MAX; words], any()];
            let expected: [i32; 4] = sets.each_ref().map(|set| {
                let values = values.as_flattened().iter().enumerate();
                values.filter(|(at, _)| set[at / 64] >> (at % 64) & 1 == 1).map(|it| it.1).sum()
            });
            on_all_paths(|| {
                let sets = sets.each_ref().map(Vec::as_slice);
                assert_eq!(simd::dispatch(|| sum_where(&values, sets)), expected);
                assert_eq!(simd::dispatch(|| sum_where(&values, [sets[0]])), [expected[0]]);
            });
        }
    }
}
