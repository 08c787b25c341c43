//! Weighted rules together with what held-out rows said about them.

use super::learner::{Learner, RuleSet};
use super::scores::Losses;
use crate::evaluate::HeldOut;
use crate::learn::ChainCounts;

/// The curvature with which scores resist being shrunk, and the most that they shrink.
const TRUST: f64 = 100.0;
const LEAST_FACTOR: f64 = 0.6;

#[derive(Clone)]
pub struct Fit {
    pub set: RuleSet,
    pub held_out: HeldOut,
    /// Of the held-out rows.
    pub losses: Losses,
    pub chain: ChainCounts,
}

impl Fit {
    /// `set`, with the predictions that the learners make now for the rows that they hold out.
    pub fn measured(set: RuleSet, learners: &mut [Learner]) -> Self {
        let (mut held_out, mut chain) = (HeldOut::default(), ChainCounts::default());
        let mut losses = Vec::new();
        for Learner { setting, scores, held_out: positions, counts, .. } in learners {
            let probabilities = scores.settle();
            held_out.rows.extend(positions.iter().map(|&at| setting.data.layout.rows[at as usize]));
            held_out.probabilities.extend(probabilities.table(positions));
            losses.push(probabilities.losses(positions));
            chain += *counts;
        }
        Self { set, held_out, losses: losses.into_iter().sum(), chain }
    }

    /// Shrinks all scores by one factor, if the held-out predictions were too confident. Boosting
    /// goes on while decisions improve, which can be past the best probabilities.
    pub fn temper(&mut self, labels: &[u32]) {
        let HeldOut { rows, probabilities } = &self.held_out;
        let scores: Vec<f32> = probabilities.iter().map(|it| libm::logf(it.max(1e-9))).collect();
        let mut factor = 1.0;
        for _ in 0..2 {
            // A Newton step on the log loss. The start is as if some rows had called for none.
            let (mut slope, mut curvature) = (TRUST * (1.0 - factor), TRUST);
            for (&row, scores) in rows.iter().zip(scores.chunks(self.set.priors.len())) {
                let (mean, variance) = moments(scores, factor as f32);
                slope += f64::from(scores[labels[row as usize] as usize] - mean);
                curvature += f64::from(variance);
            }
            factor = (factor + slope / curvature).clamp(LEAST_FACTOR, 1.0);
        }
        self.set.priors.iter_mut().for_each(|prior| *prior *= factor);
        self.set.rules.iter_mut().for_each(|rule| rule.weight *= factor);
    }

    /// The one that did better on the same held-out rows, and of equals `self`.
    pub fn or_better(self, other: Self) -> Self {
        let mut chain = self.chain;
        chain += other.chain;
        Self { chain, ..if other.losses.blend() < self.losses.blend() { other } else { self } }
    }
}

/// The mean and variance of log probabilities, under the softmax of `factor` times them.
fn moments(scores: &[f32], factor: f32) -> (f32, f32) {
    let mut sums = [0.0; 3];
    for &score in scores {
        let odds = libm::expf(factor * score);
        sums = [sums[0] + odds, sums[1] + odds * score, sums[2] + odds * score * score];
    }
    let mean = sums[1] / sums[0];
    (mean, sums[2] / sums[0] - mean * mean)
}
