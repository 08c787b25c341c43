//! A premise under construction, and the local search that improves it.

use super::{Criterion, Literal, Ranking};
use crate::fca::bits;
use crate::learn::weighted::data::{Data, LevelRange, Premise, unpacked_row};
use crate::runtime::simd::{Aligned, aligned};
use crate::scale::{Attribute, Test};

/// A premise's conditions, with the sampled objects that have each.
pub struct Draft {
    /// Each with the candidate that it started from.
    conditions: Vec<(Attribute, usize)>,
    columns: Aligned<u64>,
    /// The open objects that have all conditions, once a method has returned.
    pub cover: Aligned<u64>,
    /// Room for intersections of the last conditions.
    suffixes: Aligned<u64>,
    ranking: Ranking,
}

impl Draft {
    pub fn new() -> Self {
        let (columns, cover, suffixes) = (aligned(0), aligned(0), aligned(0));
        Self { conditions: Vec::new(), columns, cover, suffixes, ranking: Ranking::default() }
    }

    #[inline(always)]
    pub fn start(&mut self, criterion: &Criterion, literals: &[Literal], open: &[u64]) {
        self.conditions.clear();
        self.columns.clear();
        self.cover.clear();
        self.cover.extend_from_slice(open);
        for &literal in literals {
            self.push(criterion, literal);
        }
    }

    #[inline(always)]
    fn push(&mut self, Criterion { sample, .. }: &Criterion, literal: Literal) {
        self.conditions.push((sample.attribute(literal), literal.candidate()));
        let start = self.columns.len();
        self.columns.resize(start + sample.words, u64::MAX);
        sample.narrow(&mut self.columns[start..], literal);
        bits::intersect(&mut self.cover, &self.columns[start..]);
    }

    pub fn premise(&self) -> Premise {
        let mut premise: Premise = self.conditions.iter().map(|it| it.0).collect();
        premise.sort_unstable();
        premise.dedup();
        premise
    }

    pub fn len(&self) -> usize {
        self.conditions.len()
    }

    /// The fall in loss that the premise allows, net of the cost of its conditions.
    #[inline(always)]
    pub fn gain(&self, criterion: &Criterion) -> f32 {
        match criterion.lead(criterion.count(&self.cover, &self.cover)) {
            lead if lead > 0.0 && self.len() > 0 => {
                let cost = criterion.condition_cost * (self.len() as f32 - 1.0);
                (lead * lead - cost).max(f32::MIN_POSITIVE)
            }
            _ => 0.0,
        }
    }

    /// Adds the best literals of the `visible` probes, one by one, while that pays.
    #[inline(always)]
    pub fn extend(&mut self, criterion: &Criterion, visible: [u64; 2]) {
        self.ranking.offer(criterion.sample, visible);
        let mut covered = criterion.count(&self.cover, &self.cover);
        while self.len() < criterion.tuning.conditions && covered[1] > 0 {
            let to_beat = if self.len() == 0 { f32::MIN } else { criterion.lead_to_beat(covered) };
            let Some(best) = self.ranking.best(criterion, &self.cover, covered, to_beat) else {
                break;
            };
            self.push(criterion, best.0);
            covered = best.1;
        }
    }

    /// Visits each condition with the cover of all the others. `visit` may change it and its
    /// column, and tells whether it stays. The last one always does.
    #[inline(always)]
    fn revise(
        &mut self,
        open: &[u64],
        mut visit: impl FnMut(&mut (Attribute, usize), &mut [u64], &mut [u64]) -> bool,
    ) {
        let (words, count) = (open.len(), self.len());
        self.suffixes.resize(count.max(1) * words, 0);
        self.suffixes[(count.max(1) - 1) * words..].fill(u64::MAX);
        for index in (1..count).rev() {
            let (before, after) = self.suffixes.split_at_mut(index * words);
            let inputs = after.iter().zip(&self.columns[index * words..]);
            for (word, (later, own)) in before[(index - 1) * words..].iter_mut().zip(inputs) {
                *word = later & own;
            }
        }
        self.cover.copy_from_slice(open);
        let mut kept = 0;
        for index in 0..count {
            let others = &mut self.suffixes[index * words..][..words];
            bits::intersect(others, &self.cover);
            let column = &mut self.columns[index * words..][..words];
            let stays = visit(&mut self.conditions[index], column, others);
            if stays || kept == 0 && index + 1 == count {
                bits::intersect(&mut self.cover, column);
                if kept < index {
                    self.conditions[kept] = self.conditions[index];
                    self.columns.copy_within(index * words..(index + 1) * words, kept * words);
                }
                kept += 1;
            }
        }
        self.conditions.truncate(kept);
        self.columns.truncate(kept * words);
    }

    /// Drops the conditions that do not pay, given the others.
    #[inline(always)]
    pub fn thin(&mut self, criterion: &Criterion, open: &[u64]) {
        while self.len() > 1 {
            let before = self.len();
            self.revise(
                open,
                #[inline(always)]
                |_, column, others| {
                    criterion.lead(criterion.count(others, column))
                        >= criterion.lead_to_beat(criterion.count(others, others))
                },
            );
            if self.len() == before {
                break;
            }
        }
    }

    /// Moves each threshold to the middle of its best levels, given the other conditions.
    #[inline(always)]
    pub fn refine(&mut self, criterion: &Criterion, data: &Data, open: &[u64]) {
        self.revise(
            open,
            #[inline(always)]
            |(attribute, candidate), column, others| {
                let feature = &data.columns[attribute.feature].feature;
                let count = feature.axis.levels() as usize;
                let is_fine = criterion.sample.candidates[*candidate].is_fine;
                if is_fine && matches!(attribute.test, Test::Below(_) | Test::AtLeast(_)) {
                    let levels = criterion.sample.levels(*candidate);
                    attribute.test =
                        best_threshold(criterion, attribute.test, levels, count, others, column);
                    LevelRange::passing(feature, attribute.test).pack(levels, column);
                }
                true
            },
        );
    }
}

/// The most levels that one move of a threshold looks at.
const NEAR: usize = 64;

/// Counts the rows of `cover` by their levels near the threshold of `test`, whose rows `column`
/// has. It leaves nothing of use in either.
#[inline(always)]
fn best_threshold(
    criterion: &Criterion,
    test: Test,
    levels: &[u8],
    count: usize,
    cover: &mut [u64],
    column: &mut [u64],
) -> Test {
    let (Test::Below(bound) | Test::AtLeast(bound)) = test else { return test };
    let (bound, is_below) = (bound as usize, matches!(test, Test::Below(_)));
    let reach = (count / criterion.tuning.levels_per_move + 1).min(NEAR / 2 - 1);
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
    let mut totals = [0; 2];
    for level in 0..near.len() + 1 {
        for side in 0..2 {
            totals[side] += std::mem::replace(&mut below[side][level], totals[side]);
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
    for level in 0..NEAR {
        best |= u64::from(ranks[level] == highest) << level;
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
