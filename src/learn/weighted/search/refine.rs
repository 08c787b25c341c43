//! Finishes a premise: drops needless conditions, and moves thresholds to their best levels.

use super::{Criterion, Literal};
use crate::fca::bits;
use crate::learn::weighted::data::{Data, LevelRange, Premise, unpacked_row};
use crate::scale::{Attribute, Test};

/// A premise's conditions, with the open objects that have each.
#[derive(Default)]
pub struct Draft {
    /// Each with the candidate that it started from.
    conditions: Vec<(Attribute, usize)>,
    columns: Vec<u64>,
}

impl Draft {
    /// Leaves the premise's open objects in `cover`.
    #[inline(always)]
    pub fn finish(
        &mut self,
        criterion: &Criterion,
        refining: Option<&Data>,
        literals: &[Literal],
        open: &[u64],
        cover: &mut [u64],
    ) -> Premise {
        self.conditions.clear();
        self.columns.clear();
        for &literal in literals {
            self.conditions.push((criterion.sample.attribute(literal), literal.candidate()));
            let start = self.columns.len();
            self.columns.extend_from_slice(open);
            criterion.sample.narrow(&mut self.columns[start..], literal);
        }
        self.drop_needless(criterion, open, cover);
        if let Some(data) = refining {
            for index in 0..self.conditions.len() {
                self.cover_without(Some(index), open, cover);
                self.refine(criterion, data, index, cover);
            }
            self.drop_needless(criterion, open, cover);
        }
        self.cover_without(None, open, cover);
        let mut premise: Premise =
            self.conditions.iter().map(|&(attribute, _)| attribute).collect();
        premise.sort_unstable();
        premise
    }

    #[inline(always)]
    fn cover_without(&self, skipped: Option<usize>, open: &[u64], cover: &mut [u64]) {
        cover.copy_from_slice(open);
        for index in 0..self.conditions.len() {
            if Some(index) != skipped {
                bits::intersect(cover, &self.columns[index * open.len()..]);
            }
        }
    }

    /// Later conditions can make an earlier one needless.
    #[inline(always)]
    fn drop_needless(&mut self, criterion: &Criterion, open: &[u64], cover: &mut [u64]) {
        let mut index = 0;
        while index < self.conditions.len() && self.conditions.len() > 1 {
            self.cover_without(Some(index), open, cover);
            let column = index * open.len()..(index + 1) * open.len();
            let with = criterion.count(cover, &self.columns[column.clone()]);
            if criterion.lead(with) < criterion.lead_to_beat(criterion.count(cover, cover)) {
                self.conditions.remove(index);
                self.columns.drain(column);
                index = 0;
            } else {
                index += 1;
            }
        }
    }

    /// Moves a threshold to the middle of the best levels for the objects in `cover`.
    #[inline(always)]
    fn refine(&mut self, criterion: &Criterion, data: &Data, index: usize, cover: &[u64]) {
        let (attribute, candidate) = &mut self.conditions[index];
        let feature = &data.columns[attribute.feature].feature;
        let count = feature.axis.levels() as usize;
        let (Test::Below(_) | Test::AtLeast(_), 3..) = (attribute.test, count) else { return };
        let levels = criterion.sample.levels(*candidate);
        let mut at_level = [[0u16; 2]; 256];
        for position in bits::ones(cover) {
            let side = usize::from(position >= levels.len() / 2) ^ criterion.side;
            at_level[usize::from(levels[unpacked_row(position)])][side] += 1;
        }
        let is_below = matches!(attribute.test, Test::Below(_));
        let (mut counts, mut best) = ([0; 2], (f32::MIN, 0, 0));
        for taken in 1..count {
            let added = at_level[if is_below { taken - 1 } else { count - taken }];
            counts = [0, 1].map(|side| counts[side] + u32::from(added[side]));
            match criterion.lead(counts) {
                lead if lead > best.0 => best = (lead, taken, taken),
                lead if lead == best.0 && best.2 + 1 == taken => best.2 = taken,
                _ => {}
            }
        }
        let taken = best.1.midpoint(best.2) as u32;
        attribute.test =
            if is_below { Test::Below(taken) } else { Test::AtLeast(count as u32 - taken) };
        let column = &mut self.columns[index * cover.len()..][..cover.len()];
        LevelRange::passing(feature, attribute.test).pack(levels, column);
    }
}
