//! What a method gives back.

use crate::evaluate::HeldOut;
use crate::model::Model;

pub struct Trained {
    pub model: Model,
    pub held_out: Option<HeldOut>,
    pub chain: ChainCounts,
    /// Whether `max_seconds` ended the training.
    pub out_of_time: bool,
    /// The columns that got no rules since they only follow the time.
    pub misleading: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ChainCounts {
    pub draws: u64,
    pub accepted: u64,
    pub steps: u64,
}

impl std::ops::AddAssign for ChainCounts {
    fn add_assign(&mut self, other: Self) {
        // The count includes the draws that were passed over, so it can exceed a `bigint`.
        let sum = |a: u64, b: u64| a.saturating_add(b).min(i64::MAX as u64);
        self.draws = sum(self.draws, other.draws);
        self.accepted += other.accepted;
        self.steps = sum(self.steps, other.steps);
    }
}
