//! The sampled objects that a premise under construction covers, and what that is worth.

use super::{Sample, Tuning};
use crate::fca::bits;

/// Sampled examples and counter-examples.
pub type Counts = [u32; 2];

/// Scores covers of a sample for one of its sides.
#[derive(Clone, Copy)]
pub struct Criterion<'a> {
    pub sample: &'a Sample<'a>,
    /// The side of the examples.
    pub side: usize,
    /// Added to both counts, which favours premises that cover more.
    pub smoothing: f32,
    /// By how much each further condition must raise the squared lead.
    pub condition_cost: f32,
    pub tuning: &'a Tuning,
}

impl Criterion<'_> {
    /// Of the objects in both sets.
    #[inline(always)]
    pub fn count(&self, a: &[u64], b: &[u64]) -> Counts {
        let half = a.len() / 2;
        let [ours, theirs] = [self.side * half, (1 - self.side) * half];
        let examples = bits::count_common(&a[ours..][..half], &b[ours..]);
        [examples as u32, bits::count_common(&a[theirs..][..half], &b[theirs..]) as u32]
    }

    /// Its square is about the fall in loss that a premise allows, in sampled rows.
    #[inline(always)]
    pub fn lead(&self, counts: Counts) -> f32 {
        let root = |count: u32| (count as i32 as f32 + self.smoothing).sqrt();
        root(counts[0]) - root(counts[1])
    }

    /// The least lead that pays for one more condition.
    #[inline(always)]
    pub fn lead_to_beat(&self, counts: Counts) -> f32 {
        match self.lead(counts) {
            lead if lead > 0.0 => (lead * lead * (1.0 + self.tuning.relative_condition_cost)
                + self.condition_cost)
                .sqrt(),
            lead => lead + 1e-3,
        }
    }
}
