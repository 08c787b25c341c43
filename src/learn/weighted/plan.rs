//! How a table of a given shape is trained.

use super::Tuning;
use super::data::{Data, GROUP, Probe};
use super::search::{SampleSize, Strategy};
use crate::objective::Estimate;
use crate::task::Task;

#[derive(Clone)]
pub struct Plan {
    pub max_rules: usize,
    /// Learner `i` holds out fold `i`.
    pub learners: usize,
    pub folds: usize,
    /// Otherwise the learners only measure, and one more, which fits all rows, is the model.
    pub is_averaged: bool,
    pub held_out_rows: usize,
    pub sample_size: SampleSize,
    /// The most rules that a learner may try for each output.
    pub most_tried: usize,
    /// The rules that one sample serves at first, and at the most.
    pub least_round: usize,
    most_round: usize,
    /// The draws that a learner may spend on finding a way on when it stalls.
    spare_draws: usize,
    strategy: Strategy,
    /// The share of its Newton step that a rule gets.
    pub rate: f64,
    least_evidence: f64,
    pub rule_price: f64,
    pub growth_price: f64,
}

/// What is sought in one sample.
#[derive(Clone, Copy)]
pub struct Round {
    pub rules: usize,
    pub strategy: Strategy,
    /// The least fall in loss, in units of noise, for which a rule is kept.
    pub least_evidence: f64,
    /// A rule with this much evidence gets half of its step.
    pub half_step_evidence: f64,
}

/// How the boosting has gone so far.
#[derive(Clone, Copy)]
pub struct Course {
    /// The rules that each learner has sought for each output.
    pub tried: usize,
    /// Whether the last of them did not pay.
    pub is_stalled: bool,
    /// From 1 up, as held-out rows stop confirming what fitted rows gain.
    pub caution: f64,
}

impl Plan {
    pub fn new(task: &Task, tuning: &Tuning) -> Self {
        let (rows, classes) = (task.table.rows, task.classes.len().max(2));
        let (root, rows_per_output) = ((rows as f64).sqrt(), rows / (classes - 1));
        let telling = telling_rows(task, tuning);
        let learners = match telling {
            _ if telling * classes > tuning.medium_scores => 1,
            _ if telling <= tuning.small_rows => 4,
            _ if telling <= tuning.medium_rows => 2,
            _ => 1,
        };
        let enough = (telling / tuning.held_out_rows).max(rows * classes / tuning.held_out_scores);
        let folds = (telling / 500).clamp(4, 10).max(enough).min(250);
        let rate = match rows {
            _ if rows > tuning.large_rows => tuning.large_rate,
            _ if learners == 4 && rows <= tuning.small_rows => tuning.small_rate,
            _ => tuning.rate,
        };
        let tests = (rows_per_output as f64).sqrt() * tuning.test_growth;
        Self {
            max_rules: task.options.max_rules.map_or(usize::MAX, |rules| rules as usize),
            learners,
            folds,
            is_averaged: true,
            held_out_rows: learners * rows.div_ceil(folds),
            sample_size: SampleSize {
                rows: SampleSize::rows_for(rows as f64, tuning),
                tests: (tests as usize).clamp(tuning.least_tests, tuning.most_tests),
            },
            most_tried: tuning.rules_per_score / learners,
            least_round: GROUP * if rows_per_output > tuning.double_round_rows { 2 } else { 1 },
            most_round: (root * tuning.round_growth) as usize,
            spare_draws: (rows_per_output / tuning.rows_per_draw).min(tuning.most_draws) / learners,
            strategy: Strategy {
                starts: 1,
                draws: tuning.draws,
                drawn_starts: tuning.drawn_starts,
                smoothing: tuning.smoothing,
                condition_cost: tuning.condition_cost,
                relative_condition_cost: tuning.relative_condition_cost,
                damping: tuning.damping,
                visible: [tuning.visible + root * tuning.visible_growth; 2],
            },
            rate: rate * (tail(task) / tuning.full_rate_tail).min(1.0).sqrt(),
            least_evidence: (rows as f64 / 50.0).min(tuning.least_evidence),
            rule_price: tuning.rule_price,
            growth_price: task
                .objective
                .map_or(tuning.growth_price, |_| tuning.quantity_growth_price),
        }
    }

    /// Adds what the kinds of columns call for.
    pub fn for_columns(mut self, data: &Data, outputs: usize, tuning: &Tuning) -> Self {
        let is_fine = |it: &&Probe| it.is_fine && data.columns[it.feature].learned.is_none();
        let fine = data.probes.iter().filter(is_fine).count().clamp(1, tuning.columns_at_once);
        let root = ((data.layout.len() / outputs) as f64).sqrt();
        let share = (tuning.fine_visible + root * tuning.fine_growth) / fine as f64;
        self.strategy.visible[1] = self.strategy.visible[1].min(share);
        // Rare items need many rules of one condition, and their samples are costly.
        if data.has_mostly_rare_items() {
            (self.least_round, self.rate) = (4 * GROUP, tuning.rare_item_rate);
        }
        self
    }

    /// Late rules are weak and many, so one sample serves more of them.
    pub fn round(&self, Course { tried, is_stalled, caution }: Course, tuning: &Tuning) -> Round {
        let rules = (tried / tuning.tried_per_round).min(self.most_round);
        let rules = rules.max(self.least_round) / GROUP * GROUP;
        let spare = if is_stalled { self.spare_draws / (tried + rules) } else { 0 };
        Round {
            rules,
            strategy: Strategy {
                draws: self.strategy.draws * (1 + spare),
                condition_cost: self.strategy.condition_cost * caution,
                ..self.strategy
            },
            least_evidence: self.least_evidence * caution,
            half_step_evidence: caution - 1.0,
        }
    }

    pub fn unlimited(&self) -> Self {
        Self { max_rules: usize::MAX, ..self.clone() }
    }

    /// Gets more out of each rule, for when there may be too few.
    pub fn frugal(&self, tuning: &Tuning) -> Self {
        Self {
            is_averaged: false,
            strategy: Strategy {
                starts: tuning.frugal_starts,
                drawn_starts: tuning.frugal_drawn_starts,
                relative_condition_cost: tuning.frugal_relative_cost,
                visible: [1.0; 2],
                ..self.strategy
            },
            rate: tuning.frugal_rate,
            least_evidence: tuning.frugal_evidence,
            ..self.clone()
        }
    }
}

/// The share of the rows on the rarer side of a prediction.
fn tail(task: &Task) -> f64 {
    match task.objective.map(|it| it.estimate()) {
        Some(Estimate::Quantile(quantile)) => quantile.min(1.0 - quantile),
        _ => 0.5,
    }
}

/// The size of a table without rare rows whose held-out rows would tell as much.
fn telling_rows(task: &Task, tuning: &Tuning) -> usize {
    let rows = task.table.rows;
    let rare = match task.objective {
        None => rows as f64 - task.classes.iter().map(|it| it.rows).max().unwrap_or(0) as f64,
        Some(_) => rows as f64 * tail(task),
    };
    // Each learner passes over all rows, however few of them are rare.
    ((rare * tuning.rows_per_rare_row).round() as usize).clamp(rows / 100, rows)
}
