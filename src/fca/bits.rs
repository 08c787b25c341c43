//! Kernels on sets stored as 64-bit words: member `i` is bit `i % 64` of word `i / 64`.
//!
//! Operands have the same number of words, and bits past a set's universe are zero. The kernels
//! are vectorised when inlined into [`super::simd::dispatch`].

use std::ops::Range;

/// The number of words that hold `bits` bits.
#[inline(always)]
pub const fn words_for(bits: usize) -> usize {
    bits.div_ceil(64)
}

#[inline(always)]
pub fn contains(set: &[u64], member: usize) -> bool {
    set[member / 64] >> (member % 64) & 1 == 1
}

#[inline(always)]
pub fn insert(set: &mut [u64], member: usize) {
    set[member / 64] |= 1 << (member % 64);
}

#[inline(always)]
pub fn remove(set: &mut [u64], member: usize) {
    set[member / 64] &= !(1 << (member % 64));
}

/// Makes `set` hold exactly `0..universe`; it has `words_for(universe)` words.
#[inline(always)]
pub fn fill(set: &mut [u64], universe: usize) {
    set.fill(u64::MAX);
    if let Some(last) = set.last_mut() {
        *last >>= universe.wrapping_neg() % 64;
    }
}

#[inline(always)]
pub fn count(set: &[u64]) -> usize {
    set.iter().map(|word| word.count_ones() as usize).sum()
}

#[inline(always)]
pub fn count_common(a: &[u64], b: &[u64]) -> usize {
    a.iter().zip(b).map(|(a, b)| (a & b).count_ones() as usize).sum()
}

#[inline(always)]
pub fn intersect(set: &mut [u64], other: &[u64]) {
    set.iter_mut().zip(other).for_each(|(word, other)| *word &= other);
}

#[inline(always)]
pub fn unite(set: &mut [u64], other: &[u64]) {
    set.iter_mut().zip(other).for_each(|(word, other)| *word |= other);
}

#[inline(always)]
pub fn subtract(set: &mut [u64], other: &[u64]) {
    set.iter_mut().zip(other).for_each(|(word, other)| *word &= !other);
}

#[inline(always)]
pub fn is_empty(set: &[u64]) -> bool {
    all_zero(set, set, |word, _| word)
}

#[inline(always)]
pub fn is_subset(a: &[u64], b: &[u64]) -> bool {
    all_zero(a, b, |a, b| a & !b)
}

/// The least member of `a` that `b` lacks.
#[inline(always)]
pub fn first_outside(a: &[u64], b: &[u64]) -> Option<usize> {
    let mut start = 0;
    for (a, b) in a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0) {
        let mut outside = 0;
        for lane in 0..8 {
            outside |= a[lane] & !b[lane];
        }
        if outside != 0 {
            break;
        }
        start += 8;
    }
    for word in start..a.len() {
        let outside = a[word] & !b[word];
        if outside != 0 {
            return Some(64 * word + outside.trailing_zeros() as usize);
        }
    }
    None
}

#[inline(always)]
pub fn insert_range(set: &mut [u64], range: Range<usize>) {
    change_range(set, range, |word, members| word | members);
}

#[inline(always)]
pub fn remove_range(set: &mut [u64], range: Range<usize>) {
    change_range(set, range, |word, members| word & !members);
}

#[inline(always)]
fn change_range(set: &mut [u64], range: Range<usize>, change: impl Fn(u64, u64) -> u64) {
    let Range { mut start, end } = range;
    while start < end {
        let length = (end - start).min(64 - start % 64);
        set[start / 64] = change(set[start / 64], u64::MAX >> (64 - length) << (start % 64));
        start += length;
    }
}

/// A set of at most `WORDS` words, with zeros after it.
#[inline(always)]
pub fn padded<const WORDS: usize>(set: &[u64]) -> [u64; WORDS] {
    let mut words = [0; WORDS];
    for (word, &given) in words.iter_mut().zip(set) {
        *word = given;
    }
    words
}

/// Tests a vector's worth of words at a time, so that it both vectorises and exits early.
#[inline(always)]
fn all_zero(a: &[u64], b: &[u64], combine: impl Fn(u64, u64) -> u64) -> bool {
    let (a_blocks, a_rest) = a.as_chunks::<4>();
    let (b_blocks, b_rest) = b.as_chunks::<4>();
    for (a, b) in a_blocks.iter().zip(b_blocks) {
        if (0..4).fold(0, |any, lane| any | combine(a[lane], b[lane])) != 0 {
            return false;
        }
    }
    a_rest.iter().zip(b_rest).all(|(&a, &b)| combine(a, b) == 0)
}

/// The members of `set` in increasing order.
#[inline(always)]
pub fn ones(set: &[u64]) -> Ones<'_> {
    Ones { words: set.iter(), word: 0, end: 0 }
}

#[derive(Clone)]
pub struct Ones<'a> {
    words: std::slice::Iter<'a, u64>,
    word: u64,
    /// The first member after the current word.
    end: usize,
}

impl Iterator for Ones<'_> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.word == 0 {
            self.word = *self.words.next()?;
            self.end += 64;
        }
        let member = self.end - 64 + self.word.trailing_zeros() as usize;
        self.word &= self.word - 1;
        Some(member)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::fca::BitSet;
    use crate::fca::testing::random_set;
    use crate::runtime::testing::on_all_paths;
    use crate::runtime::{random, simd};

    fn check_pair(a: &BitSet, b: &BitSet) {
        let members = |set: &BitSet| -> BTreeSet<usize> {
            (0..set.universe()).filter(|&member| contains(set, member)).collect()
        };
        let (naive_a, naive_b) = (members(a), members(b));
        simd::dispatch(
            #[inline(always)]
            || {
                assert!(ones(a).eq(naive_a.iter().copied()));
                assert_eq!(count(a), naive_a.len());
                assert_eq!(count_common(a, b), (&naive_a & &naive_b).len());
                assert_eq!(is_empty(a), naive_a.is_empty());
                assert_eq!(is_subset(a, b), naive_a.is_subset(&naive_b));
                assert_eq!(first_outside(a, b), (&naive_a - &naive_b).first().copied());
                let [mut common, mut either, mut only] = [a.clone(), a.clone(), a.clone()];
                intersect(&mut common, b);
                unite(&mut either, b);
                subtract(&mut only, b);
                assert_eq!(members(&common), &naive_a & &naive_b);
                assert_eq!(members(&either), &naive_a | &naive_b);
                assert_eq!(members(&only), &naive_a - &naive_b);
            },
        );
    }

    #[test]
    fn kernels_agree_with_ordinary_sets() {
        on_all_paths(|| {
            let mut rng = random::generator(1, 0);
            for universe in [0, 1, 63, 64, 65, 255, 256, 257, 1000] {
                assert!(ones(&BitSet::full(universe)).eq(0..universe));
                for (a, b) in [(0.0, 0.5), (0.002, 0.999), (0.01, 0.01), (0.5, 0.5), (0.5, 1.0)] {
                    for _ in 0..20 {
                        let a = random_set(&mut rng, universe, a);
                        check_pair(&a, &random_set(&mut rng, universe, b));
                    }
                }
            }
        });
    }
}
