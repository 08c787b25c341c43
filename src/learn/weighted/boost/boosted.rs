//! Weighted rules together with what held-out rows said about them.

use super::{Learner, RuleSet};
use crate::evaluate::HeldOut;
use crate::learn::ChainCounts;
use crate::learn::weighted::loss::Losses;

#[derive(Clone)]
pub struct Boosted {
    pub set: RuleSet,
    pub held_out: HeldOut,
    /// Of the held-out rows.
    pub positions: Vec<u32>,
    pub losses: Losses,
    pub chain: ChainCounts,
}

impl Boosted {
    /// `set`, with the predictions that the learners make now for the rows that they hold out.
    pub fn measured(set: RuleSet, learners: &mut [Learner]) -> Self {
        let (mut held_out, mut chain) = (HeldOut::default(), ChainCounts::default());
        let (mut losses, mut all_positions) = (Vec::new(), Vec::new());
        for Learner { setting, scores, held_out: positions, counts, .. } in learners {
            held_out.rows.extend(positions.iter().map(|&at| setting.data.layout.rows[at as usize]));
            scores.predict(positions, &mut held_out.predictions);
            losses.push(scores.losses(positions));
            all_positions.extend_from_slice(positions);
            chain += *counts;
        }
        Self { set, held_out, positions: all_positions, losses: losses.into_iter().sum(), chain }
    }

    /// The one that did better on the same held-out rows, and of equals `self`.
    pub fn or_better(self, other: Self) -> Self {
        let mut chain = self.chain;
        chain += other.chain;
        Self { chain, ..if other.losses.loss < self.losses.loss { other } else { self } }
    }
}
