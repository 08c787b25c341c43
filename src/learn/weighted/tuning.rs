//! Every number that was chosen by measurement. The example `learner` overrides them by name.

use serde::Deserialize;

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

tuning! {
    // The shape of a training.

    /// Up to here four learners hold out every row between them.
    tiny_rows: usize = 1500,
    /// Beyond this many per class, a sample is dear enough to serve two groups of rules.
    small_rows: usize = 3000,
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
    rules_per_score: usize = 1500,
    /// The same for a large table.
    large_rules_per_score: usize = 1200,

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
    orders: usize = 16,
    /// In standard deviations of a chi-square: how far labels must differ to get an order.
    order_evidence: f64 = 5.0,

    // Samples.

    /// A side of a sample has one row in this many, rounded up to a power of two.
    rows_per_sampled: usize = 8,
    /// The fewest rows of a side: a power of two from 256 on.
    least_sample: usize = 256,
    /// The most: a power of two up to 4096.
    most_sample: usize = 4096,
    /// The most thresholds or labels of one feature in a sample.
    tests_per_feature: usize = 8,
    /// The most rare items of one feature in a sample.
    rare_items: usize = 128,
    /// The features that a sample is searched for dense ranges in.
    range_features: usize = 4,
    /// The share by which a side must lead at a level for that level to widen a range.
    range_lead: f32 = 0.25,
    /// The strength, in units of noise, that chance seldom gives the best range.
    range_evidence: f32 = 16.0,
    /// A wider table is searched a part at a time.
    columns_at_once: usize = 40,
    /// The chance of a column of average gain to be in a sample, before it is capped at 1.
    column_chance: f64 = 2.7,
    /// The least such chance.
    least_column_chance: f64 = 0.1,
    /// With no more columns of many tests than this, none is left out.
    few_columns: f64 = 12.0,
    /// The samples of each score that have every column.
    full_samples: usize = 5,

    // The search for a premise.

    /// One step of the chain in this many adds an object. With more, most draws are the top.
    steps_per_object: usize = 40,
    /// The most conditions that the greedy search takes.
    conditions: usize = 8,
    /// The draws of which the best becomes a premise.
    draws: usize = 1,
    /// The same for a large table, where a search costs little beside the passes over the rows.
    large_draws: usize = 2,
    /// Added to the residuals on both sides of a premise, which favours those that cover more.
    smoothing: f64 = 1.5,
    /// More of that, in sampled rows, against the noise of sampling.
    sample_smoothing: f64 = 4.0,
    /// By how much a further condition must lower the loss, in units of noise.
    condition_cost: f64 = 0.04,
    /// More of that, in sampled rows.
    sample_condition_cost: f64 = 0.1,
    /// More of that, as a share of the gain so far.
    relative_condition_cost: f32 = 0.04,
    /// The share of a premise's lead that later searches of the same sample take as explained.
    damping: f64 = 0.9,
    /// The share of the features that one draw sees. Hiding some makes the rules of a small table
    /// rest on more than its few strongest features.
    visible: f64 = 0.35,
    /// That share grows by the root of the rows over this.
    visible_rows: f64 = 75.0,
    /// Whether thresholds move to their best level.
    refine: bool = false,

    // Steps.

    /// The share of its Newton step that a rule gets.
    rate: f64 = 0.38,
    /// The same for a tiny table, whose strong ridge does part of the shrinking.
    tiny_rate: f64 = 0.5,
    /// The same for a large table.
    large_rate: f64 = 0.5,
    /// The same where most attributes are rare items, which need many rules of one condition.
    rare_item_rate: f64 = 0.7,
    /// The penalty on a step, per typical residual.
    ridge: f64 = 0.8,
    /// The same for a tiny table.
    tiny_ridge: f64 = 6.0,
    /// More of that, which keeps steps finite where the residuals vanish.
    least_ridge: f64 = 0.05,
    /// The least fall in loss, in units of noise, for which a rule is kept.
    least_evidence: f64 = 0.7,
    /// A rule with this much evidence gets half of its step.
    half_step_evidence: f64 = 2.0,
    /// The width over which the pinball loss is rounded, per step that rows ask for.
    pinball_smoothing: f32 = 0.3,
    /// A score whose residuals add up to less has nothing left to learn.
    settled_mass: f64 = 0.25,
    /// A class sits a sweep out while its residuals are this small beside the largest.
    minor_mass: f64 = 0.04,

    // Stopping.

    /// Held-out loss must fall by this much before any rule is believed.
    model_evidence: f64 = 4.5,
    /// Tables with fewer rows hold out too few to tell when to stop.
    few_rows: usize = 40,
    /// So they get this many sweeps.
    few_rows_sweeps: usize = 4,
    /// Training goes on to this multiple of the best number of sweeps.
    patience: f64 = 1.2,
    /// And for this many more.
    patience_sweeps: usize = 2,
    /// The fall in loss per held-out row that makes a rule worth having.
    rule_price: f64 = 3.5e-6,
    /// The same for a quantity, in variances of its residuals.
    quantity_rule_price: f64 = 1e-5,
    /// The share of further sweeps in which the learners also fit the rows that they held out.
    final_sweeps: f64 = 0.5,
    /// Classes are compared by the squared error of their probabilities, which forgives confident
    /// errors as accuracy does, and by this much of the log loss.
    log_loss_share: f64 = 0.02,
    /// The curvature with which scores resist being shrunk after too confident predictions.
    shrink_resistance: f64 = 100.0,
    /// The least factor by which they are.
    least_shrink: f64 = 0.6,

    // Short models.

    /// Beyond this many rules, fitting all weights together costs much and gains little.
    compact_rules: usize = 256,
    /// The draws per premise of such a model.
    compact_draws: usize = 4,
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
    /// Its draws per premise.
    frugal_draws: usize = 6,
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
