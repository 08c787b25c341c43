//! Moves a threshold to its best level, which a sample's few tests seldom hit.

use super::Criterion;
use crate::fca::bits;
use crate::learn::weighted::data::{LevelRange, unpacked_row};
use crate::scale::Test;

/// The most levels that one move of a threshold looks at.
const NEAR: usize = 64;

/// Counts the rows of `cover` by their levels near the threshold of `test`, whose rows `column`
/// has. It leaves nothing of use in either.
#[inline(always)]
pub fn best_threshold(
    criterion: &Criterion,
    test: Test,
    levels: &[u8],
    count: usize,
    cover: &mut [u64],
    column: &mut [u64],
) -> Test {
    let (Test::Below(bound) | Test::AtLeast(bound)) = test else { return test };
    let (bound, is_below) = (bound as usize, matches!(test, Test::Below(_)));
    let reach = (count / criterion.tuning.tests + 1).min(NEAR / 2 - 1);
    let near = bound.saturating_sub(reach).max(1)..(bound + reach).min(count - 1);
    let present = criterion.count(cover, column);
    if near.is_empty() {
        return test;
    }
    LevelRange::of(near.start as u32..near.end as u32).pack(levels, column);
    bits::intersect(column, cover);
    // First the rows at each level of `near`, and then those of `near` that are below it.
    let mut below = [[0u32; NEAR]; 2];
    let half = 32 * cover.len();
    for_each_one(
        column,
        cover,
        #[inline(always)]
        |position| {
            let level = usize::from(levels[unpacked_row(position)]).wrapping_sub(near.start);
            below[usize::from(position >= half)][level % NEAR] += 1;
        },
    );
    for counts in &mut below {
        let mut total = 0;
        for count in &mut counts[..=near.len()] {
            total += std::mem::replace(count, total);
        }
    }
    let [ours, theirs] = [&below[criterion.side & 1], &below[!criterion.side & 1]];
    let origin = [ours[bound - near.start], theirs[bound - near.start]];
    let (mut ranks, mut highest) = ([0; NEAR], 0);
    let sign = if is_below { 1 } else { u32::MAX };
    for level in 0..NEAR {
        let moved = |side: usize, below: u32| {
            present[side].wrapping_add(below.wrapping_sub(origin[side]).wrapping_mul(sign))
        };
        let rank = criterion.rank([moved(0, ours[level]), moved(1, theirs[level])]);
        ranks[level] = if level <= near.len() { rank } else { 0 };
        highest = highest.max(ranks[level]);
    }
    let mut best = 0u64;
    for (level, &rank) in ranks.iter().enumerate() {
        best |= u64::from(rank == highest) << level;
    }
    let first = best.trailing_zeros();
    let bound = near.start as u32 + first + ((best >> first).trailing_ones() - 1) / 2;
    if is_below { Test::Below(bound) } else { Test::AtLeast(bound) }
}

/// Visits the ones of sparse `words` in no particular order, and leaves nothing of use in either
/// slice. Taking one from each word in turn spares a mispredicted branch per word.
#[inline(always)]
fn for_each_one(words: &mut [u64], starts: &mut [u64], mut visit: impl FnMut(usize)) {
    let (mut left, starts) = (0, &mut starts[..words.len()]);
    for index in 0..words.len() {
        let word = words[index];
        (words[left], starts[left]) = (word, 64 * index as u64);
        left += usize::from(word != 0);
    }
    while left > 0 {
        for index in 0..std::mem::take(&mut left) {
            let (word, start) = (words[index], starts[index]);
            visit(start as usize + word.trailing_zeros() as usize);
            (words[left], starts[left]) = (word & (word - 1), start);
            left += usize::from(word & (word - 1) != 0);
        }
    }
}
