//! A premise under construction, and the local search that improves it.

use super::threshold::best_threshold;
use super::{Criterion, Literal, MOST_CONDITIONS, Ranking, Sample};
use crate::fca::bits;
use crate::learn::weighted::data::{Data, LevelRange, Premise};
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
    pub fn extend(&mut self, criterion: &Criterion, visible: u64) {
        self.ranking.offer(criterion, visible);
        let mut covered = criterion.count(&self.cover, &self.cover);
        while self.len() < MOST_CONDITIONS && covered[1] > 0 {
            if self.len() >= criterion.sample.max_conditions() {
                self.confine(criterion.sample);
            }
            let to_beat = if self.len() == 0 { f32::MIN } else { criterion.lead_to_beat(covered) };
            if criterion.lead([covered[0], 0]) <= to_beat {
                break;
            }
            let Some(best) = self.ranking.best(criterion, &self.cover, covered, to_beat) else {
                break;
            };
            self.push(criterion, best.0);
            covered = best.1;
        }
    }

    /// With all the probes that a premise may have, further conditions must test the same ones.
    #[cold]
    fn confine(&mut self, sample: &Sample) {
        let probe = |&(_, candidate): &(Attribute, usize)| sample.candidates[candidate].probe;
        let mut probes = Vec::from_iter(self.conditions.iter().map(probe));
        probes.sort_unstable();
        probes.dedup();
        if probes.len() >= sample.max_conditions() {
            self.ranking.confine(sample, &probes);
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

    /// Drops the conditions on the month of `order_by` if the time itself has one. "Since May, and from July on"
    /// describes a change in July as well as its date does, and would take it back in January.
    #[inline(always)]
    pub fn drop_months_beside_time(&mut self, data: &Data, open: &[u64]) {
        let Some([time, month]) = data.constraints.time_and_month else { return };
        if [time, month]
            .iter()
            .all(|&feature| self.conditions.iter().any(|it| it.0.feature == feature))
        {
            self.revise(open, |condition, _, _| condition.0.feature != month);
        }
    }

    /// Moves each threshold to the middle of its best levels, given the other conditions. Tells
    /// whether any has moved.
    #[inline(always)]
    pub fn refine(&mut self, criterion: &Criterion, data: &Data, open: &[u64]) -> bool {
        let can_move = |&(Attribute { test, .. }, candidate): &(Attribute, usize)| {
            criterion.sample.candidates[candidate].is_fine
                && matches!(test, Test::Below(_) | Test::AtLeast(_))
        };
        if !self.conditions.iter().any(can_move) {
            return false;
        }
        let mut has_moved = false;
        self.revise(
            open,
            #[inline(always)]
            |condition, column, others| {
                if can_move(condition) {
                    let (Attribute { feature, test }, candidate) = condition;
                    let feature = &data.columns[*feature].feature;
                    let (levels, count) =
                        (criterion.sample.levels(*candidate), feature.axis.levels());
                    let best =
                        best_threshold(criterion, *test, levels, count as usize, others, column);
                    has_moved |= std::mem::replace(test, best) != best;
                    LevelRange::passing(feature, best).pack(levels, column);
                }
                true
            },
        );
        has_moved
    }
}
