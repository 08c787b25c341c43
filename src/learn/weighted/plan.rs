//! How a table of a given shape is trained. Nothing here looks at the values.

use super::search::Effort;

const SMALL_ROWS: usize = 20000;
const LEARNERS: usize = 4;
const FOLDS: usize = 4;
const TINY_ROWS: usize = 500;
const FOLD_ROWS: usize = 500;
const LARGE_FOLDS: usize = 10;
const RATE: f64 = 0.4;
const RIDGE: f64 = 0.8;
const LEAST_GAIN: f64 = 0.7;
const DRAWS: usize = 1;
const SMOOTHING: f64 = 1.0;
const CONDITION_COST: f64 = 0.04;
const DAMPING: f64 = 0.5;

const SAMPLE: usize = 4096;
const MAX_SWEEPS: usize = 120;
const PER_SAMPLE: usize = 8;
const MULTI_RULES: usize = 6;

#[derive(Clone)]
pub struct Plan {
    pub max_rules: usize,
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
    /// Gets more out of each rule, for when there may be too few.
    pub fn frugal(&self) -> Self {
        let effort = Effort { draws: 6, visible: 1.0, refine: true, ..self.effort };
        Self { effort, rate: 1.0, least_gain: 2.0, ..self.clone() }
    }

    pub fn new(rows: usize, classes: usize, max_rules: usize) -> Self {
        let learners = match rows {
            _ if rows * classes > 50_000 => 1,
            _ if rows <= TINY_ROWS => LEARNERS,
            _ if rows <= SMALL_ROWS => 2,
            _ => 1,
        };
        let folds = (rows / FOLD_ROWS).clamp(FOLDS, LARGE_FOLDS).max(rows / 20_000).min(250);
        Self {
            max_rules,
            learners,
            folds,
            held_out_rows: learners * rows.div_ceil(folds),
            sample_rows: (rows / PER_SAMPLE).next_power_of_two().clamp(256, SAMPLE),
            max_sweeps: MAX_SWEEPS,
            rules_per_round: if classes == 2 { 8 } else { MULTI_RULES },
            effort: Effort {
                draws: DRAWS,
                smoothing: SMOOTHING,
                condition_cost: CONDITION_COST,
                damping: DAMPING,
                visible: 0.4 + (rows as f64).sqrt() / 110.0,
                refine: false,
            },
            rate: RATE,
            ridge: RIDGE,
            least_gain: LEAST_GAIN,
        }
    }
}
