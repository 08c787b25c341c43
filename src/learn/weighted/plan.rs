//! How a table of a given shape is trained. Nothing here looks at the values.

use super::newton::GROUP;
use super::search::Effort;

/// Up to here four learners hold out every row between them.
const TINY_ROWS: usize = 1500;
/// Beyond this a sample is dear enough to serve two groups of rules.
const SMALL_ROWS: usize = 3000;
/// Up to here averaging two learners gains more than one of twice the length.
const MEDIUM_ROWS: usize = 20_000;
const MEDIUM_SCORES: usize = 50_000;
/// Beyond this so little of a step is chance that larger ones are safe.
const LARGE_ROWS: usize = 200_000;

/// Enough held-out rows, and probabilities, to tell when to stop.
const HELD_OUT_ROWS: usize = 20_000;
const HELD_OUT_SCORES: usize = 2_000_000;

/// Few rows call for a strong ridge, which then does part of the shrinking.
const TINY_RATE: f64 = 0.5;
const TINY_RIDGE: f64 = 6.0;
const RATE: f64 = 0.38;
const RIDGE: f64 = 0.8;
const LARGE_RATE: f64 = 0.5;
/// Beside the passes over a large table, a longer search costs little.
const LARGE_DRAWS: usize = 2;

/// The rules per class that the learners may try together while rows are held out.
const RULES_PER_CLASS: usize = 1500;
const LARGE_RULES_PER_CLASS: usize = 1200;

#[derive(Clone)]
pub struct Plan {
    pub max_rules: usize,
    /// Learner `i` holds out fold `i`.
    pub learners: usize,
    pub folds: usize,
    /// Otherwise the learners only measure, and one more, which fits all rows, is the model.
    pub is_averaged: bool,
    pub held_out_rows: usize,
    /// The rows that a sample has on either side: a power of two from 256 to 4096.
    pub sample_rows: usize,
    /// A sweep is a round for each scored class.
    pub max_sweeps: usize,
    pub rules_per_round: usize,
    pub effort: Effort,
    /// The share of its Newton step that a rule gets.
    pub rate: f64,
    /// The penalty on a step, per typical residual.
    pub ridge: f64,
    /// The least fall in loss, in typical residuals, for which a rule is kept.
    pub least_evidence: f64,
}

impl Plan {
    pub fn new(rows: usize, classes: usize, max_rules: usize) -> Self {
        let learners = match rows {
            _ if rows * classes > MEDIUM_SCORES => 1,
            _ if rows <= TINY_ROWS => 4,
            _ if rows <= MEDIUM_ROWS => 2,
            _ => 1,
        };
        let folds = (rows / 500).clamp(4, 10);
        let folds = folds.max(rows / HELD_OUT_ROWS).max(rows * classes / HELD_OUT_SCORES).min(250);
        let (rate, ridge) = match rows {
            _ if rows <= TINY_ROWS => (TINY_RATE, TINY_RIDGE.min(rows as f64 / 40.0)),
            _ if rows <= LARGE_ROWS => (RATE, RIDGE),
            _ => (LARGE_RATE, RIDGE),
        };
        let rules_per_class =
            if rows > LARGE_ROWS { LARGE_RULES_PER_CLASS } else { RULES_PER_CLASS };
        let rules_per_round = if rows / (classes - 1) > SMALL_ROWS { 2 * GROUP } else { GROUP };
        let rules_per_learner =
            rules_per_class / learners / if classes > 4 && rows <= MEDIUM_ROWS { 2 } else { 1 };
        Self {
            max_rules,
            learners,
            folds,
            is_averaged: true,
            held_out_rows: learners * rows.div_ceil(folds),
            sample_rows: (rows / 8).next_power_of_two().clamp(256, 4096),
            max_sweeps: rules_per_learner / rules_per_round,
            rules_per_round,
            effort: Effort {
                draws: if rows > LARGE_ROWS { LARGE_DRAWS } else { 1 },
                smoothing: 1.5,
                condition_cost: 0.04,
                damping: 0.9,
                visible: 0.35 + (rows as f64).sqrt() / 75.0,
                refine: false,
            },
            rate,
            ridge,
            least_evidence: (rows as f64 / 50.0).min(0.7),
        }
    }

    /// Rare items need many rules of one condition, and their samples are costly.
    pub fn for_rare_items(self) -> Self {
        Self { rules_per_round: 4 * GROUP, rate: 0.7, ..self }
    }

    /// Gets more out of each rule, for when there may be too few.
    pub fn frugal(&self) -> Self {
        let effort = Effort { draws: 6, visible: 1.0, refine: true, ..self.effort };
        Self { is_averaged: false, effort, rate: 0.6, least_evidence: 3.0, ..self.clone() }
    }
}
