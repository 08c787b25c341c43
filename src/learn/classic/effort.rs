//! The work that the chain did, and how much work of the plain chain it stands for.

use crate::learn::ChainCounts;

#[derive(Clone, Copy, Default)]
pub(super) struct Effort {
    /// The draws that were run to their end. `steps` counts their steps.
    pub draws: u64,
    pub steps: u64,
    /// The runs that would have ended a draw, and were drawn again.
    pub passed_over: u64,
}

impl std::ops::AddAssign for Effort {
    fn add_assign(&mut self, other: Self) {
        self.draws += other.draws;
        self.steps += other.steps;
        self.passed_over += other.passed_over;
    }
}

impl Effort {
    /// A measure of time. On average it is at most `plain_draws`.
    pub fn attempts(self) -> u64 {
        const RUNS_PER_DRAW: u64 = 8;
        self.draws + self.passed_over / RUNS_PER_DRAW
    }

    /// The draws that the plain chain would have made. If a share s of all runs is kept, a share
    /// sʳᵘⁿˢ of all draws begins with `runs` kept runs.
    pub fn plain_draws(self, runs: usize) -> u64 {
        let tries_per_run =
            1.0 + self.passed_over as f64 / (runs as u64 * self.draws).max(1) as f64;
        let draws = self.draws as f64 * libm::pow(tries_per_run, runs as f64);
        (draws.round() as i64) as u64
    }

    /// The draws and steps of the plain chain, whose mean length `plain` has measured.
    pub fn as_plain(self, runs: usize, plain: Self) -> ChainCounts {
        let draws = self.plain_draws(runs);
        let steps = match self.passed_over {
            0 => self.steps,
            _ => (draws as f64 * plain.steps as f64 / plain.draws as f64) as u64,
        };
        ChainCounts { draws, accepted: 0, steps }
    }
}
