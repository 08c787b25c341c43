//! How a table of a given shape is trained.

use super::Tuning;
use super::data::{Data, GROUP};
use super::search::{SampleSize, Strategy};
use crate::objective::{Estimate, Objective};
use crate::task::Task;

/// The most `spare_draws`. So many take a tenth of a second.
const MOST_DRAWS: usize = 20_000;

#[derive(Clone, Copy)]
pub struct Plan {
    pub max_rules: usize,
    /// Learner `i` holds out fold `i`.
    pub learners: usize,
    pub folds: usize,
    /// Whether the model is the average of the learners. If not, they only measure, and the model is one more
    /// learner that fits all rows.
    pub is_averaged: bool,
    pub held_out_rows: usize,
    /// Whether rows share their luck in groups, so that only held-out rows can tell what is real.
    pub has_groups: bool,
    pub sample_size: SampleSize,
    /// The most rules that a learner may try for each output.
    pub most_tried: usize,
    /// The rules that one sample serves.
    pub round: usize,
    /// The draws that may be spent on finding a way on when training stalls.
    spare_draws: usize,
    pub strategy: Strategy,
    /// The share of its Newton step that a rule gets.
    pub rate: f64,
    /// How far `rate` may grow as training goes on.
    most_rate: f64,
    /// Whether the weights of earlier rules are corrected. That pays for the squared loss, and under
    /// `monotone` no new rule could undo a step that went too far.
    pub revisits: bool,
    pub growth_price: f64,
    /// Whether slopes have explained part of the target before the first rule.
    pub has_slopes: bool,
}

impl Plan {
    pub fn new(task: &Task, tuning: &Tuning) -> Self {
        let (rows, classes) = (task.table.rows, task.classes.len().max(2));
        let (telling, rows_per_output) = (telling_rows(task, tuning), rows / (classes - 1));
        let is_mean = task.objective == Some(Objective::Squared);
        // The squared loss corrects earlier weights, which steadies a model as more learners would.
        let learners = match telling * if is_mean { 4 } else { 1 } {
            rows if rows * classes > tuning.medium_scores => 1,
            rows if rows > tuning.small_rows => 2,
            _ => 4,
        };
        let folds = (telling / 500).clamp(4, 10).max(telling / tuning.enough_rows).min(250);
        let rate = tuning.rate * (tail(task) / tuning.full_rate_tail).min(1.0).sqrt();
        let size = rows as f64 / ((classes - 1) as f64).sqrt() / tuning.growing_rate_rows;
        Self {
            max_rules: task
                .options
                .max_rules
                .map_or(usize::MAX, |rules| (rules as usize).saturating_sub(task.slopes).max(1)),
            learners,
            folds,
            // `min_support` and `max_counter_examples` hold over all rows, so the model must come from
            // a learner that fits them all.
            is_averaged: !task.options.has_limits(),
            held_out_rows: learners * rows.div_ceil(folds),
            has_groups: task.deal.is_some(),
            sample_size: SampleSize {
                rows: SampleSize::rows_for(rows as f64, tuning),
                tests: tuning.tests,
            },
            most_tried: tuning.rules_per_score / learners,
            round: GROUP * if rows_per_output > tuning.double_round_rows { 2 } else { 1 },
            spare_draws: (rows_per_output / tuning.rows_per_draw).min(MOST_DRAWS),
            strategy: Strategy {
                starts: 1,
                draws: tuning.draws,
                smoothing: tuning.smoothing,
                condition_cost: tuning.condition_cost,
                relative_condition_cost: tuning.relative_condition_cost,
                visible: (rows as f64 / tuning.fully_visible_rows).sqrt().sqrt(),
            },
            rate: rate * libm::cbrt(size.sqrt()).clamp(1.0, 2.0),
            most_rate: rate * tuning.most_rate_growth,
            revisits: is_mean || task.options.monotone.is_some(),
            growth_price: task.objective.map_or(0.0, |_| tuning.growth_price),
            has_slopes: task.slopes > 0,
        }
    }

    /// Rare items need many rules of one condition, and their samples are costly.
    pub fn for_columns(mut self, data: &Data, tuning: &Tuning) -> Self {
        if data.has_mostly_rare_items() {
            (self.round, self.rate) = (4 * GROUP, self.rate.max(2.0 * tuning.rate));
        }
        self
    }

    /// The plan for a learner that has `tried` so many rules for each output.
    pub fn after(&self, tried: usize, caution: f64, tuning: &Tuning) -> Self {
        let growth = 1.0 + tried as f64 / (caution * tuning.doubled_rate_rules);
        Self {
            rate: (self.rate * growth).min(self.most_rate).max(self.rate),
            round: self.round * if tried >= tuning.double_round_rules { 2 } else { 1 },
            ..*self
        }
    }

    /// A search with more draws of the chain, for when held-out rows have stopped improving. The spare draws
    /// are shared among the `learners`, and spread thinner the more rules those have `tried`.
    pub fn stalled(&self, tried: usize, learners: usize) -> Strategy {
        let spare = self.spare_draws / learners / (tried + self.round);
        Strategy { draws: self.strategy.draws * (1 + spare), ..self.strategy }
    }
}

/// The share of the rows on the rarer side of a prediction.
fn tail(task: &Task) -> f64 {
    match task.objective.map(|it| it.estimate()) {
        Some(Estimate::Quantile(quantile)) => quantile.min(1.0 - quantile),
        _ => 0.5,
    }
}

/// The rows that the table counts as when learners and folds are chosen. Held-out rows tell little unless
/// enough of them are rare: outside the largest class, or beyond the quantile.
fn telling_rows(task: &Task, tuning: &Tuning) -> usize {
    let rows = task.table.rows;
    let rare = match task.objective {
        None => rows as f64 - task.classes.iter().map(|it| it.rows).max().unwrap_or(0) as f64,
        Some(_) => rows as f64 * tail(task),
    };
    // A huge table must not get the many learners of a small one, since each passes over all rows.
    ((rare * tuning.rows_per_rare_row).round() as usize).clamp(rows / 100, rows)
}
