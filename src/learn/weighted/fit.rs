//! Weighted rules together with what held-out rows said about them.

use super::learner::{Learner, RuleSet};
use super::scores::Losses;
use crate::learn::{ChainCounts, HeldOut};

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

    /// The one that did better on the same held-out rows, and of equals `self`.
    pub fn or_better(self, other: Self) -> Self {
        let mut chain = self.chain;
        chain += other.chain;
        Self { chain, ..if other.losses.blend() < self.losses.blend() { other } else { self } }
    }
}
