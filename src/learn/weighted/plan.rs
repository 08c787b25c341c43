//! How a table of a given shape is trained. Nothing here looks at the values.

use super::Tuning;
use super::data::GROUP;
use super::search::Effort;
use crate::learn::Task;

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
    /// A sweep is a round for each output.
    pub max_sweeps: usize,
    pub rules_per_round: usize,
    pub effort: Effort,
    /// The share of its Newton step that a rule gets.
    pub rate: f64,
    /// The penalty on a step, per typical residual.
    pub ridge: f64,
    /// The least fall in loss, in typical residuals, for which a rule is kept.
    pub least_evidence: f64,
    pub rule_price: f64,
}

impl Plan {
    pub fn new(task: &Task) -> Self {
        let (rows, classes, tuning) = (task.table.rows, task.classes.len().max(2), task.tuning);
        let (is_tiny, is_large) = (rows <= tuning.tiny_rows, rows > tuning.large_rows);
        let learners = match rows {
            _ if rows * classes > tuning.medium_scores => 1,
            _ if is_tiny => 4,
            _ if rows <= tuning.medium_rows => 2,
            _ => 1,
        };
        let enough = (rows / tuning.held_out_rows).max(rows * classes / tuning.held_out_scores);
        let folds = (rows / 500).clamp(4, 10).max(enough).min(250);
        let (rate, ridge) = match is_tiny {
            true => (tuning.tiny_rate, tuning.tiny_ridge.min(rows as f64 / 40.0)),
            false => (if is_large { tuning.large_rate } else { tuning.rate }, tuning.ridge),
        };
        let rules = if is_large { tuning.large_rules_per_score } else { tuning.rules_per_score };
        let rules =
            rules / learners / if classes > 4 && rows <= tuning.medium_rows { 2 } else { 1 };
        let rules_per_round = GROUP * if rows / (classes - 1) > tuning.small_rows { 2 } else { 1 };
        let sample_rows = (rows / tuning.rows_per_sampled).next_power_of_two();
        Self {
            max_rules: task.options.max_rules.map_or(usize::MAX, |rules| rules as usize),
            learners,
            folds,
            is_averaged: true,
            held_out_rows: learners * rows.div_ceil(folds),
            sample_rows: sample_rows.clamp(tuning.least_sample, tuning.most_sample),
            max_sweeps: rules / rules_per_round,
            rules_per_round,
            effort: Effort {
                draws: if is_large { tuning.large_draws } else { tuning.draws },
                smoothing: tuning.smoothing,
                condition_cost: tuning.condition_cost,
                damping: tuning.damping,
                visible: tuning.visible + (rows as f64).sqrt() / tuning.visible_rows,
                refine: tuning.refine,
            },
            rate,
            ridge,
            least_evidence: (rows as f64 / 50.0).min(tuning.least_evidence),
            rule_price: task.objective.map_or(tuning.rule_price, |_| tuning.quantity_rule_price),
        }
    }

    /// Rare items need many rules of one condition, and their samples are costly.
    pub fn for_rare_items(self, tuning: &Tuning) -> Self {
        Self { rules_per_round: 4 * GROUP, rate: tuning.rare_item_rate, ..self }
    }

    /// Gets more out of each rule, for when there may be too few.
    pub fn frugal(&self, tuning: &Tuning) -> Self {
        Self {
            is_averaged: false,
            effort: Effort {
                draws: tuning.frugal_draws,
                visible: 1.0,
                refine: true,
                ..self.effort
            },
            rate: tuning.frugal_rate,
            least_evidence: tuning.frugal_evidence,
            ..self.clone()
        }
    }
}
