//! The thresholds that a search may use on an ordered variable.

use super::{MAX_LEVELS, Tuning};
use crate::runtime::random;
use crate::table::Ordered;

/// The rows, in stratum order, from which all thresholds are chosen. A rare stratum gets more than
/// its share, so that a narrow range which holds it gets thresholds too.
pub fn sample_rows(members: &[&[u32]], size: usize, seed: u64) -> Vec<(u32, u32)> {
    let rows: usize = members.iter().map(|rows| rows.len()).sum();
    let least = size / 4 / members.len();
    let mut rng = random::generator(seed, 0);
    let mut sample = Vec::new();
    for (members, stratum) in members.iter().zip(0..) {
        let share = (size * members.len()).div_ceil(rows);
        let wanted = share.max(least).min(members.len());
        for part in 0..wanted {
            let [start, end] = [part, part + 1].map(|at| at * members.len() / wanted);
            sample.push((members[start + random::below(&mut rng, end - start)], stratum));
        }
    }
    sample
}

/// Increasing round keys that separate the sampled `(key, stratum)` pairs.
pub fn choose(
    ordered: Ordered,
    mut sample: Vec<(i64, u32)>,
    strata: usize,
    tuning: &Tuning,
) -> Vec<i64> {
    sample.sort_unstable_by_key(|&(key, _)| key);
    let steps = || (1..sample.len()).filter(|&at| is_step(&sample, at));
    let exact = |at: usize| ordered.round_cut(sample[at - 1].0, sample[at].0);
    if steps().count() < MAX_LEVELS {
        return steps().map(exact).collect();
    }
    let mut cuts: Vec<i64> = boundaries(&sample, strata, tuning).into_iter().map(exact).collect();
    let places = [vec![0], quantiles(&sample, strata, MAX_LEVELS - cuts.len()), vec![sample.len()]];
    for &[before, at, after] in places.concat().array_windows() {
        // A quantile may move half-way to the next one to be rounder, so that no round number is
        // missed, but not off the edge of a frequent value.
        let slack = (at - before).min(after - at) - 1;
        let (low, high) = (sample[at - 1 - slack].0, sample[at + slack].0);
        let is_free = low < sample[at - 1].0 && sample[at].0 < high;
        cuts.push(if is_free { ordered.round_cut(low, high) } else { exact(at) });
    }
    cuts.sort_unstable();
    cuts.dedup();
    cuts
}

fn is_step(sorted: &[(i64, u32)], at: usize) -> bool {
    sorted[at - 1].0 < sorted[at].0
}

/// Each bin takes its share of the weight that is left, so one frequent value costs only one bin.
/// A third of the weight is spread evenly over the strata, which sharpens the edges of rare ones.
fn quantiles(sorted: &[(i64, u32)], strata: usize, bins: usize) -> Vec<usize> {
    let mut counts = vec![0; strata];
    sorted.iter().for_each(|&(_, stratum)| counts[stratum as usize] += 1);
    let weights: Vec<usize> = counts
        .iter()
        .map(|&count: &usize| 16 + 8 * sorted.len() / (strata * count.max(1)))
        .collect();
    let mut left: usize = counts.iter().zip(&weights).map(|(count, weight)| count * weight).sum();
    let (mut chosen, mut taken) = (Vec::new(), 0);
    for at in 1..sorted.len() {
        taken += weights[sorted[at - 1].1 as usize];
        let bins_left = bins - chosen.len();
        if bins_left > 1 && taken * bins_left >= left && is_step(sorted, at) {
            chosen.push(at);
            left -= std::mem::take(&mut taken);
        }
    }
    chosen
}

/// Splits the sorted sample, breadth first, for as long as the two sides differ in their strata.
fn boundaries(sorted: &[(i64, u32)], strata: usize, tuning: &Tuning) -> Vec<usize> {
    let mut boundaries = Vec::new();
    let mut parts = std::collections::VecDeque::from([(0, sorted.len())]);
    while let Some((start, end)) = parts.pop_front().filter(|_| boundaries.len() < MAX_LEVELS / 5) {
        if let Some(split) = best_split(&sorted[start..end], strata, tuning.boundary_evidence) {
            boundaries.push(start + split);
            parts.extend([(start, start + split), (start + split, end)]);
        }
    }
    boundaries
}

/// The split that lowers Gini's impurity most, if chance would hardly do as much.
fn best_split(sorted: &[(i64, u32)], strata: usize, evidence: f64) -> Option<usize> {
    let (mut left, mut right) = (vec![0i64; strata], vec![0i64; strata]);
    sorted.iter().for_each(|&(_, stratum)| right[stratum as usize] += 1);
    let (mut left_squares, mut right_squares) = (0, right.iter().map(|n| n * n).sum::<i64>());
    let rows = sorted.len() as f64;
    let unsplit = right_squares as f64 / rows;
    let impurity = 1.0 - unsplit / rows;
    let freedom = right.iter().filter(|&&count| count > 0).count() as f64 - 1.0;
    let mut best = (unsplit + impurity * (1.0 + evidence / freedom.sqrt()), None);
    for at in 1..sorted.len() {
        let stratum = sorted[at - 1].1 as usize;
        left_squares += 2 * left[stratum] + 1;
        right_squares -= 2 * right[stratum] - 1;
        left[stratum] += 1;
        right[stratum] -= 1;
        let purity = left_squares as f64 / at as f64 + right_squares as f64 / (rows - at as f64);
        if purity > best.0 && is_step(sorted, at) {
            best = (purity, Some(at));
        }
    }
    best.1
}
