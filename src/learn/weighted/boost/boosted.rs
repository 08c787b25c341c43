//! Weighted rules together with what held-out rows said about them.

use super::{Learner, RuleSet, Setting};
use crate::evaluate::HeldOut;
use crate::learn::ChainCounts;
use crate::learn::weighted::loss::{Losses, State};

#[derive(Clone)]
pub struct Boosted {
    pub set: RuleSet,
    pub held_out: HeldOut,
    /// Of the held-out rows.
    pub positions: Vec<u32>,
    pub losses: Losses,
    pub chain: ChainCounts,
}

/// What a learner made of the rows that it holds out, at some point.
#[derive(Clone)]
pub struct Snapshot {
    pub losses: Losses,
    states: Vec<State>,
}

impl Snapshot {
    pub fn of(Learner { scores, held_out, .. }: &mut Learner) -> Self {
        let (losses, states) = scores.select(held_out);
        Self { losses, states }
    }
}

impl Boosted {
    /// `set`, with the predictions that the learners make now for the rows that they hold out.
    pub fn measured(set: RuleSet, learners: &mut [Learner]) -> Self {
        let snapshots = Vec::from_iter(learners.iter_mut().map(Snapshot::of));
        Self::new(set, learners, &snapshots)
    }

    /// `snapshots` has one for each learner.
    pub fn new(set: RuleSet, learners: &[Learner], snapshots: &[Snapshot]) -> Self {
        let (mut held_out, mut chain) = (HeldOut::default(), ChainCounts::default());
        let mut positions = Vec::new();
        for (learner, Snapshot { states, .. }) in learners.iter().zip(snapshots) {
            let Setting { data, loss, .. } = learner.setting;
            held_out.rows.extend(learner.held_out.iter().map(|&at| data.layout.rows[at as usize]));
            for state in states {
                state
                    .window
                    .clone()
                    .for_each(|it| loss.predict(state, it, &mut held_out.predictions));
            }
            positions.extend_from_slice(&learner.held_out);
            chain += learner.counts;
        }
        let losses = snapshots.iter().map(|it| it.losses).sum();
        Self { set, held_out, positions, losses, chain }
    }

    /// The one that did better on the same held-out rows, and of equals `self`.
    pub fn or_better(self, other: Self) -> Self {
        let mut chain = self.chain;
        chain += other.chain;
        Self { chain, ..if other.losses.loss < self.losses.loss { other } else { self } }
    }
}
