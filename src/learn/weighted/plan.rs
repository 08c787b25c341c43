//! How a table of a given shape is trained. Nothing here looks at the values.

use super::search::Effort;

const SMALL_ROWS: usize = 6000;
const LEARNERS: usize = 4;
const FOLDS: usize = 4;
const LARGE_LEARNERS: usize = 1;
const LARGE_FOLDS: usize = 10;
const RATE: f64 = 0.4;
const RIDGE: f64 = 1.0;
const LEAST_GAIN: f64 = 0.02;
const DRAWS: usize = 2;
const SMOOTHING: f64 = 1.0;
const CONDITION_COST: f64 = 0.0;
const DAMPING: f64 = 0.5;
const REFINE: usize = 0;
const SAMPLE: usize = 1024;
const MAX_SWEEPS: usize = 200;
const MULTI_RULES: usize = 4;

pub struct Plan {
    /// Learner `i` holds out fold `i`.
    pub learners: usize,
    pub folds: usize,
    pub held_out_rows: usize,
    /// The rows that a sample has on either side.
    pub sample_rows: usize,
    /// A sweep is a round for each scored class.
    pub max_sweeps: usize,
    pub rules_per_round: usize,
    pub effort: Effort,
    /// The share of its Newton step that a rule gets.
    pub rate: f64,
    pub ridge: f64,
    /// The least fall in loss for which a rule is kept.
    pub least_gain: f64,
}

impl Plan {
    pub fn new(rows: usize, classes: usize) -> Self {
        let (learners, folds) = if rows <= SMALL_ROWS && rows * classes <= 1_000_000 {
            (LEARNERS, FOLDS)
        } else {
            (LARGE_LEARNERS, (rows / 20_000).clamp(LARGE_FOLDS, 250))
        };
        Self {
            learners,
            folds,
            held_out_rows: learners * rows.div_ceil(folds),
            sample_rows: (rows / 4).next_multiple_of(256).clamp(256, SAMPLE),
            max_sweeps: MAX_SWEEPS,
            rules_per_round: if classes == 2 { 8 } else { MULTI_RULES },
            effort: Effort {
                draws: DRAWS,
                smoothing: SMOOTHING,
                condition_cost: CONDITION_COST,
                damping: DAMPING,
                refine: REFINE > 0,
            },
            rate: RATE,
            ridge: RIDGE,
            least_gain: LEAST_GAIN,
        }
    }
}
