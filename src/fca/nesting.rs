//! Neighbouring attributes of which one implies the other, as the thresholds of a column do.
//!
//! An intent has hundreds of thresholds, but only the tightest of each column narrow its extent.

use std::ops::Range;

use super::{BitMatrix, BitSet, bits};
use crate::runtime::{Control, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Nesting {
    implies_next: BitSet,
    implies_previous: BitSet,
}

impl Nesting {
    pub fn of(columns: &BitMatrix, control: &Control) -> Result<Self> {
        let [mut implies_next, mut implies_previous] =
            [0, 1].map(|_| BitSet::empty(columns.height()));
        for next in 1..columns.height() {
            control.check()?;
            let (first, second) = (columns.row(next - 1), columns.row(next));
            let grows = bits::is_subset(first, second);
            // Of two equal columns only one may imply the other, or `tightest` would drop both.
            // Equal columns keep the direction of the columns before them.
            if (!grows || implies_previous.has(next - 1)) && bits::is_subset(second, first) {
                implies_previous.insert(next);
            } else if grows {
                implies_next.insert(next - 1);
            }
        }
        Ok(Self { implies_next, implies_previous })
    }

    /// One word of the members of `set` that no other member implies. These members have the same
    /// extent as `set`.
    #[inline(always)]
    pub fn tightest(&self, set: &[u64], word: usize) -> u64 {
        let forward = |word: usize| set[word] & self.implies_next[word];
        let backward = |word: usize| set[word] & self.implies_previous[word];
        let from_below = if word > 0 { forward(word - 1) >> 63 } else { 0 };
        let from_above = if word + 1 < set.len() { backward(word + 1) << 63 } else { 0 };
        set[word] & !(forward(word) << 1 | from_below | backward(word) >> 1 | from_above)
    }

    /// One word of the members of `set` that imply no other member.
    #[inline(always)]
    pub fn loosest(&self, set: &[u64], word: usize) -> u64 {
        let next = set[word] >> 1 | set.get(word + 1).map_or(0, |above| above << 63);
        let previous = set[word] << 1 | if word > 0 { set[word - 1] >> 63 } else { 0 };
        set[word] & !(next & self.implies_next[word] | previous & self.implies_previous[word])
    }

    /// The attribute and the neighbours that it implies.
    #[inline(always)]
    pub fn implied_by(&self, attribute: usize) -> Range<usize> {
        let (below, above) = (&self.implies_previous, &self.implies_next);
        attribute - ones_down(below, attribute)..attribute + 1 + ones_up(above, attribute)
    }

    /// The attribute and the neighbours that imply it.
    #[inline(always)]
    pub fn implying(&self, attribute: usize) -> Range<usize> {
        let below = attribute.checked_sub(1).map_or(0, |it| ones_down(&self.implies_next, it));
        attribute - below..attribute + 1 + ones_up(&self.implies_previous, attribute + 1)
    }
}

/// How many members follow one another from `start` upwards.
#[inline(always)]
fn ones_up(set: &[u64], start: usize) -> usize {
    let mut end = start;
    while let Some(word) = set.get(end / 64) {
        let (ones, room) = ((word >> (end % 64)).trailing_ones() as usize, 64 - end % 64);
        end += ones;
        if ones < room {
            break;
        }
    }
    end - start
}

#[inline(always)]
fn ones_down(set: &[u64], start: usize) -> usize {
    let mut count = 0;
    while let Some(at) = start.checked_sub(count) {
        let ones = (set[at / 64] << (63 - at % 64)).leading_ones() as usize;
        count += ones;
        if ones <= at % 64 {
            break;
        }
    }
    count
}
