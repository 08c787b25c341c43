//! Weighted rules together with what held-out rows said about them.

use super::{Learner, RuleSet, Setting};
use crate::evaluate::HeldOut;
use crate::learn::ChainCounts;

#[derive(Default)]
pub struct Boosted {
    pub set: RuleSet,
    pub held_out: HeldOut,
    /// Of the held-out rows.
    pub positions: Vec<u32>,
    /// Of the held-out rows.
    pub loss: f64,
    pub chain: ChainCounts,
}

impl Boosted {
    /// `set`, with the predictions that the learners make now for the rows that they hold out.
    pub fn measured<'l, 'a: 'l>(
        set: RuleSet,
        learners: impl IntoIterator<Item = &'l mut Learner<'a>>,
    ) -> Self {
        let mut boosted = Self { set, ..Self::default() };
        for Learner { setting: Setting { data, .. }, scores, held_out, .. } in learners {
            boosted.held_out.rows.extend(held_out.iter().map(|&at| data.layout.rows[at as usize]));
            scores.predict(held_out, &mut boosted.held_out.predictions);
            boosted.positions.extend_from_slice(held_out);
            boosted.loss += scores.losses(held_out).loss;
        }
        boosted
    }
}
