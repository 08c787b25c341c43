//! Every number that was chosen by measurement. The example `learner` overrides them by name.

use serde::Deserialize;

use crate::objective::{Estimate, Objective};
use crate::task::{Effort, Options, Task};

macro_rules! tuning {
    ($($(#[$doc:meta])+ $name:ident: $type:ty = $value:expr,)+) => {
        #[derive(Clone, Debug, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct Tuning { $($(#[$doc])+ pub $name: $type,)+ }

        impl Tuning {
            pub const DEFAULT: Self = Self { $($name: $value,)+ };
        }
    };
}

impl Default for Tuning {
    fn default() -> Self {
        Self::DEFAULT
    }
}

impl Tuning {
    pub fn for_task(&self, task: &Task) -> Self {
        let (options, is_mean) = (task.options, task.objective == Some(Objective::Squared));
        let tuning = match (options.effort == Some(Effort::High), options.max_conditions == Some(1))
        {
            (false, false) if is_mean => self.for_mean(),
            (false, false) => self.clone(),
            (true, false) => self.thorough(),
            (false, true) => self.additive(options),
            (true, true) => Self { bin_evidence: 0.0, ..self.additive(options) },
        };
        match (task.objective.map(|it| it.estimate()), options.monotone.is_some()) {
            _ if is_mean => tuning,
            // The other losses gain nothing from them.
            (_, false) => Self { revisits: 0, ..tuning },
            // A row's gradient is bounded, so a few rows could not hold up a large weight.
            (Some(Estimate::Quantile(_)), true) => Self { revisit_pull: 0.0, ..tuning },
            (_, true) => Self { revisit_rise: 0.0, ..tuning },
        }
    }

    /// Revisits do what the squared loss would otherwise need more learners and rules for.
    fn for_mean(&self) -> Self {
        Self {
            small_rows: self.small_rows / 3,
            medium_rows: self.medium_rows / 4,
            round_growth: 2.0 * self.round_growth,
            rate: 1.2 * self.rate,
            patience_rounds: self.patience_rounds + 1,
            quantity_growth_price: 1.15 * self.quantity_growth_price,
            ..self.clone()
        }
    }

    /// For `effort => 'high'`: smaller steps, more of them, and a closer look for each.
    fn thorough(&self) -> Self {
        Self {
            small_rows: 4 * self.small_rows,
            medium_rows: 3 * self.medium_rows,
            medium_scores: 4 * self.medium_scores,
            rules_per_score: 4 * self.rules_per_score,
            most_tests: 3 * self.most_tests / 2,
            draws: 2 * self.draws,
            rate: 0.55 * self.rate,
            small_rate: 0.5 * self.small_rate,
            large_rate: 0.6 * self.large_rate,
            rare_item_rate: 0.5 * self.rare_item_rate,
            least_evidence: 0.5 * self.least_evidence,
            patience_rounds: 3 * self.patience_rounds,
            rule_price: 0.1 * self.rule_price,
            growth_price: 0.0,
            quantity_growth_price: 0.05 * self.quantity_growth_price,
            ..self.clone()
        }
    }

    /// For `max_conditions => 1`. Such rules are quickly found, and the faint ones are pooled in bins.
    fn additive(&self, options: &Options) -> Self {
        Self {
            draws: self.draws,
            drawn_starts: 0.6 * self.drawn_starts,
            rate: self.rate,
            small_rate: self.small_rate,
            least_evidence: 0.2 * self.least_evidence,
            // The few steps of a short model are steep, and so fit more luck.
            digit_evidence: self.digit_evidence * options.max_rules.map_or(1.0, |_| 5.0),
            ..self.thorough()
        }
    }

    /// For a trial on later rows that nobody asked for. A model's last rules learn single periods,
    /// which does nothing for those rows.
    pub fn hasty(&self) -> Self {
        Self {
            rules_per_score: self.rules_per_score / 16,
            growth_price: 3.0 * self.growth_price,
            final_rules: 0.0,
            ..self.clone()
        }
    }
}

tuning! {
    // The shape of a training.

    /// For the next three, a table counts as no more than this many times its rare rows: those outside
    /// the largest class, or beyond a quantile.
    rows_per_rare_row: f64 = 10.0,
    /// Up to here four learners hold out every row between them.
    small_rows: usize = 1500,
    /// Up to here averaging two learners gains more than one of twice the length.
    medium_rows: usize = 20_000,
    /// The same, in rows times classes.
    medium_scores: usize = 50_000,
    /// Beyond this so little of a step is chance that larger ones are safe.
    large_rows: usize = 200_000,
    /// Enough held-out rows to tell when to stop.
    held_out_rows: usize = 20_000,
    /// The same, in rows times classes.
    held_out_scores: usize = 2_000_000,
    /// The rules per score that the learners may try together while rows are held out.
    rules_per_score: usize = 12_000,
    /// Beyond this many per output, a sample is dear enough to serve two groups from the start.
    double_round_rows: usize = 3000,
    /// A round seeks one rule for each so many that have been tried.
    tried_per_round: usize = 14,
    /// But at most this many times the root of the rows.
    round_growth: f64 = 0.15,
    /// The rules of a round that one task finds, each aware of those before it.
    rules_per_search: usize = 8,

    // Thresholds and labels.

    /// The ranges of a quantity that stand in for classes when thresholds and folds are chosen.
    strata: usize = 8,
    /// The rows that thresholds are chosen from.
    cut_rows: usize = 8192,
    /// The most thresholds that go where the target changes; the others are quantiles.
    boundary_cuts: usize = 48,
    /// The chi-square, per class, from which a change of the target is taken to be real.
    boundary_evidence: f64 = 12.0,
    /// Of more labels or items than this, those that hardly repeat could only be memorised.
    few_labels: usize = 32,
    /// The rows that such a label needs.
    label_rows: u32 = 3,
    /// The levels of a learned order of labels.
    order_ranks: usize = 12,
    /// Only this many of the largest classes get an order.
    orders: usize = 128,
    /// In standard deviations of a chi-square: how far labels must differ to get an order.
    order_evidence: f64 = 5.0,
    /// Labels with less than this share of the typical effect are left out of an order.
    least_effect: f64 = 0.3,

    // Samples.

    /// A side of a sample has this share of the rows.
    sampled_share: f64 = 0.35,
    /// But at most this many times their root.
    sample_growth: f64 = 60.0,
    /// And at most this many.
    most_sample: usize = 32_768,
    /// For these, a table counts as at most this many times the rows that share its residuals.
    rows_per_unexplained_row: f64 = 2.5,
    /// And this many more, since a very small sample saves no more time.
    least_telling_rows: f64 = 1000.0,
    /// Outputs are searched side by side while their samples have no more rows together.
    sampled_at_once: usize = 65_536,
    /// A feature with more levels is fine: a sample tests only some of them.
    coarse_levels: usize = 13,
    /// It tests this many times the root of the rows per output.
    test_growth: f64 = 0.4,
    /// But at least this many.
    least_tests: usize = 5,
    /// And at most this many, up to 64.
    most_tests: usize = 20,
    /// The most rare items of one feature in a sample.
    rare_items: usize = 128,
    /// A wider table is searched a part at a time.
    columns_at_once: usize = 40,
    /// The chance of a column of average gain to be in a sample, before it is capped at 1.
    column_chance: f64 = 2.7,
    /// The least such chance.
    least_column_chance: f64 = 0.25,
    /// With no more fine columns than this, none is left out.
    few_columns: f64 = 12.0,
    /// The samples of each score that have every column.
    full_samples: usize = 5,

    // The search for a premise.

    /// One step of the chain in this many adds an object. With more, most draws are the top.
    steps_per_object: usize = 40,
    /// The most conditions that the greedy search takes.
    conditions: usize = 10,
    /// The concepts that are drawn for a premise. With none, the search is merely greedy.
    draws: usize = 1,
    /// The share of the premises that start from an attribute of their concept.
    drawn_starts: f64 = 1.0,
    /// While held-out rows do not improve, one more is drawn for so many rows.
    rows_per_draw: usize = 4,
    /// But at most this many in all.
    most_draws: usize = 20_000,
    /// The draws before another seed is taken.
    draws_per_seed: usize = 8,
    /// A longer intent covers too few rows to be worth counting.
    longest_intent: usize = 12,
    /// In units of noise: how far a concept must stand out to be taken as a whole.
    concept_evidence: f64 = 6.0,
    /// Added to the residuals on both sides of a premise, per root of all residuals.
    /// It favours premises that cover more.
    smoothing: f64 = 0.2,
    /// Penalties that grow with the sum of the residuals stop growing here.
    most_mass: f64 = 10_000.0,
    /// More smoothing, in sampled rows, against the noise of sampling.
    sample_smoothing: f64 = 4.0,
    /// By how much a further condition must lower the loss, in units of noise.
    condition_cost: f64 = 0.08,
    /// More of that, in sampled rows.
    sample_condition_cost: f64 = 0.05,
    /// More of that, as a share of the gain so far.
    relative_condition_cost: f32 = 0.2,
    /// The share of a premise's lead that later searches of the same sample take as explained.
    damping: f64 = 0.9,
    /// The share of the features that one draft sees. Hiding some makes the rules of a small table
    /// rest on more than its few strongest features.
    visible: f64 = 0.35,
    /// That share grows by this many times the root of the rows.
    visible_growth: f64 = 0.013,
    /// Of the fine features, a draft sees only this many.
    fine_visible: f64 = 6.0,
    /// And this many times the root of the rows per output.
    fine_growth: f64 = 0.2,
    /// A threshold may move by one level for each so many of its feature.
    levels_per_move: usize = 11,

    // Steps.

    /// The share of its Newton step that a rule gets.
    rate: f64 = 0.38,
    /// The same for four learners, whose average does part of the shrinking.
    small_rate: f64 = 0.6,
    /// The same for a large table.
    large_rate: f64 = 0.75,
    /// A step too far costs a quantile dearly, so rates shrink for one that fewer rows lie beyond.
    full_rate_tail: f64 = 0.1,
    /// The rate where most attributes are rare items, which need many rules of one condition.
    rare_item_rate: f64 = 0.7,
    /// The penalty on a step, per typical residual and root of all residuals.
    ridge: f64 = 0.08,
    /// More of that, which keeps steps finite where the residuals vanish.
    least_ridge: f64 = 0.005,
    /// The least fall in loss, in units of noise, for which a rule is kept.
    least_evidence: f64 = 0.9,
    /// Caution rises while held-out rows gain less than this share of what fitted rows gain, and
    /// otherwise falls. It multiplies the least evidence and the cost of a condition.
    confirmed_share: f64 = 0.4,
    /// Where they gain less than this share in all, rare labels and items are suspected.
    overfitted_share: f64 = 0.1,
    /// The factor by which caution changes.
    caution_step: f64 = 1.3,
    /// It stays between 1 and this.
    most_caution: f64 = 6.0,
    /// The groups of earlier rules whose weights are corrected after each group of new ones. Only
    /// for a single output.
    revisits: usize = 1,
    /// The penalty on their weights, as a multiple of that on a step.
    revisit_ridge: f64 = 4.0,
    /// The share of a weight that this penalty counts beside its change.
    revisit_pull: f64 = 1.0,
    /// A weight falls by its whole Newton step, and rises by this multiple of the rate.
    revisit_rise: f64 = 1.0,

    /// A score whose residuals add up to less has nothing left to learn.
    settled_mass: f64 = 0.1,
    /// A class sits a sweep out while its residuals are this small beside the largest.
    minor_mass: f64 = 0.02,

    // Stopping.

    /// Held-out loss must fall by this much before any rule is believed.
    model_evidence: f64 = 4.5,
    /// Tables with fewer rows hold out too few to tell when to stop.
    few_rows: usize = 40,
    /// So they try this many rules.
    few_rows_rules: usize = 32,
    /// Training goes on to this multiple of the best number of rules.
    patience: f64 = 1.15,
    /// And for this many more rounds.
    patience_rounds: usize = 2,
    /// But for at least this many in all.
    least_rounds: usize = 5,
    /// Keys are used after so many rules, or once the other columns stop paying.
    rules_before_keys: usize = 64,
    /// The fall in loss per held-out row that makes a rule worth having. For a quantity it is in
    /// variances of the residuals.
    rule_price: f64 = 6e-6,
    /// Besides, the share of the loss that must go when the rules grow by a factor of e.
    growth_price: f64 = 0.01,
    /// The same for a quantity, whose loss can go on falling for much longer.
    quantity_growth_price: f64 = 0.14,
    /// Growth counts from this many rules, which cost about as much as the rest of a training.
    free_rules: usize = 200,
    /// The share of further rules for which the learners also fit the rows that they held out.
    final_rules: f64 = 0.35,

    // Additive models.

    /// The loss that a bin must save, in units of noise.
    bin_evidence: f64 = 0.3,
    /// More of that, as a share of the whole loss.
    bin_price: f64 = 3e-5,
    /// The share of both for a quantity, which has no scorecard to fit on.
    quantity_bin_share: f64 = 0.05,
    /// Each further digit of its threshold raises that by this share.
    digit_price: f64 = 1.0,
    /// In units of noise: the loss of the fitted rows for which a threshold sheds a digit.
    digit_evidence: f64 = 2.0,

    // Short models.

    /// The drafts per premise of a model whose weights are fitted together.
    compact_starts: usize = 4,
    /// The penalty on its weights.
    compact_ridge: f64 = 0.5,
    /// By how much each condition must lower its loss, in units of noise.
    compact_condition_cost: f64 = 1.5,
    /// The exchanges of rules that are tried.
    exchanges: usize = 40,
    /// The rows times rules that those may visit in all.
    exchange_work: usize = 400_000_000,
    /// The rate of the boosting that is tried when `max_rules` is too few for the usual one.
    frugal_rate: f64 = 0.6,
    /// Its drafts per premise.
    frugal_starts: usize = 6,
    /// The share of those, and of a short model's, that start from a drawn attribute.
    frugal_drawn_starts: f64 = 0.8,
    /// The relative cost of a condition in both. Few rules must each be more exact.
    frugal_relative_cost: f32 = 0.04,
    /// Its least evidence for a rule.
    frugal_evidence: f64 = 3.0,
    /// The share of held-out errors that may be left when rules without errors are looked for.
    exact_start: f64 = 0.05,
    /// The most such rules.
    exact_rules: usize = 25,
    /// With fewer rows to each, the classes may be separated by chance.
    rows_per_exact_rule: usize = 25,
    /// Every few of them cut the loss to this share, or the search ends.
    exact_progress: f64 = 0.7,
    /// The held-out errors that are let pass, as a share of those that guessing would make.
    exact_held_out_errors: f64 = 0.008,
    /// The same for fitted rows, where a true threshold can lie between two cuts.
    exact_rounding_errors: f64 = 0.004,
}
