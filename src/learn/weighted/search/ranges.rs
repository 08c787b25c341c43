//! Narrow ranges of an ordered feature in which one side of a sample dominates.
//!
//! Neither bound of such a range gains much alone, so a search that adds one condition at a time
//! would pass it by.

use std::ops::Range;

pub struct DenseRange {
    pub levels: Range<u32>,
    /// The squared lead over the rows, which is about 1 for a range picked blindly in noise.
    pub strength: f32,
}

/// The best range of each side. `sampled` holds the levels of one side and then of the other.
pub fn find(sampled: &[u8], levels: u32, least_lead: f32) -> [DenseRange; 2] {
    let mut counts = [[0u32; 256]; 2];
    let (first, second) = sampled.split_at(sampled.len() / 2);
    for (&a, &b) in first.iter().zip(second) {
        counts[0][usize::from(a)] += 1;
        counts[1][usize::from(b)] += 1;
    }
    [0, 1].map(|side| best_run(&counts[side][..levels as usize], &counts[1 - side], least_lead))
}

/// Kadane's algorithm on each level's lead beyond the least.
fn best_run(ours: &[u32], theirs: &[u32], least_lead: f32) -> DenseRange {
    let (mut best, mut best_sum, mut start, mut sum) = (0..0, 0.0, 0, 0.0);
    for (level, (&a, &b)) in ours.iter().zip(theirs).enumerate() {
        if sum <= 0.0 {
            (start, sum) = (level, 0.0);
        }
        sum += a as f32 - b as f32 - least_lead * (a + b) as f32;
        if sum > best_sum {
            (best, best_sum) = (start..level + 1, sum);
        }
    }
    let [a, b] = [ours, theirs].map(|counts| counts[best.clone()].iter().sum::<u32>() as f32);
    let strength = (a - b) * (a - b) / (a + b + 1.0);
    DenseRange { levels: best.start as u32..best.end as u32, strength }
}
