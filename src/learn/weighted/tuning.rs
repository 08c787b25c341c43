//! Every number that was chosen by measurement. The example `learner` overrides them by name.
//!
//! Many of them are a fall in loss "in units of noise". A weight that is fitted to pure noise lowers the
//! loss by half a unit on average. An effect of z standard errors saves about z² / 2 units, so 2 units
//! are 2 standard errors. "Evidence" for a column is the logarithm of a Bayes factor.

use serde::Deserialize;

use crate::task::{Effort, Task};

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
        match (task.options.max_conditions, task.options.effort) {
            // Rules of one condition are found quickly and are seldom luck, so they can be many and bold.
            (Some(1), effort) => Self {
                rate: self.rate,
                // Each column of a scorecard is read as a reason, and the more rows there are, the less
                // is lost without a doubtful one.
                column_evidence: self.column_evidence
                    + libm::log(task.table.rows as f64 / self.small_rows as f64).max(0.0),
                confirmed_share: self.confirmed_share / 2.0,
                bin_evidence: if effort == Some(Effort::High) { 0.0 } else { self.bin_evidence },
                ..self.thorough()
            },
            (_, Some(Effort::High)) => self.thorough(),
            // Derived columns are few and much alike, so averaging over them costs little and gains a percent.
            _ if task.options.related.is_some() => self.averaging(),
            _ => self.clone(),
        }
    }

    /// More learners, and smaller steps.
    fn averaging(&self) -> Self {
        Self {
            small_rows: 4 * self.small_rows,
            medium_scores: 4 * self.medium_scores,
            rate: self.rate / 2.0,
            growing_rate_rows: 4.0 * self.growing_rate_rows,
            doubled_rate_rules: 4.0 * self.doubled_rate_rules,
            double_round_rules: 4 * self.double_round_rules,
            ..self.clone()
        }
    }

    /// As [`Self::averaging`], with a lower price for more rules.
    fn thorough(&self) -> Self {
        Self {
            rules_per_score: 4 * self.rules_per_score,
            least_evidence: self.least_evidence / 2.0,
            patience: 1.15 * self.patience,
            rule_price: self.rule_price / 10.0,
            growth_price: self.growth_price / 10.0,
            ..self.averaging()
        }
    }

    /// For the trial that checks a model on the latest rows when the user gave no `order_by`. It stops early,
    /// since a model's last rules only learn the luck of single periods.
    pub fn hasty(&self) -> Self {
        Self { rules_per_score: self.rules_per_score / 16, final_rules: 0.0, ..self.clone() }
    }
}

tuning! {
    // The shape of a training.

    /// When the numbers of learners and folds are chosen, a table counts as at most this many times its rare
    /// rows, which lie outside the largest class or beyond the quantile. 100,000 rows with 50 frauds count as 1,000,
    /// since no table counts as less than a hundredth of itself.
    rows_per_rare_row: f64 = 10.0,
    /// A table of up to this many rows gets four learners, which hold out every row between them.
    small_rows: usize = 1500,
    /// A table of up to this many rows times classes gets two learners, and a larger table one.
    medium_scores: usize = 45_000,
    /// A large table holds out about this many rows, and chooses its thresholds from as many.
    enough_rows: usize = 12_000,
    /// The most rules that the learners together may try for each output.
    rules_per_score: usize = 12_000,
    /// With more rows than this for each output, a sample takes so long to make that it serves 16 rules, not 8.
    double_round_rows: usize = 3000,
    /// After this many rules for each output, a rule changes the gradients so little that a sample serves
    /// twice as many rules as before.
    double_round_rules: usize = 400,

    // Thresholds and labels.

    /// A quantity is cut into this many ranges, which stand in for classes when thresholds and folds are chosen.
    strata: usize = 8,
    /// A threshold goes exactly where the target changes, if the change has this chi-square for each class.
    boundary_evidence: f64 = 12.0,
    /// A column with more labels than this may also get an order of its labels, learned from the target.
    few_labels: usize = 32,
    /// In a column with more than `few_labels`, a label or an item needs this many rows to be named by a rule.
    label_rows: u32 = 3,
    /// A learned order of labels has about this many ranks.
    order_ranks: usize = 12,
    /// Labels get an order if their chi-square is this many standard deviations above chance.
    order_evidence: f64 = 5.0,
    /// An order leaves out the labels with less than this share of the typical effect.
    least_effect: f64 = 0.3,

    // Admission.

    /// The least logarithm of a Bayes factor with which a column is admitted.
    column_evidence: f64 = 0.7,
    /// A search that chooses among n premises finds a gain of about this multiple of ln n by luck, in units of
    /// noise. That is taken off the evidence for a column that such a premise brings to light.
    search_luck: f64 = 0.7,
    /// A model gets rules if the evidence of its best column, less the logarithm of the number of columns, is
    /// above this.
    model_proof: f64 = 0.45,
    /// Without a column that passes `model_proof`, a model gets rules if they save this much loss
    /// on held-out rows, in units of noise.
    model_evidence: f64 = 4.0,
    /// A table of fewer rows than this cannot show what is real, so all its columns get rules.
    few_rows: usize = 50,

    // Samples.

    /// Each side of a sample has this share of the table's rows.
    sampled_share: f64 = 0.35,
    /// The most rows on each side of a sample.
    most_sample: usize = 16_384,
    /// When a sample's size is chosen, a table counts as at most this many times its badly predicted rows.
    rows_per_unexplained_row: f64 = 2.5,
    /// The most thresholds or labels of one feature that a sample offers. It must not be above 64.
    tests: usize = 16,
    /// The most rare items of one column that a sample offers.
    rare_items: usize = 128,
    /// A sample of a wide table has this many columns, or an eighth of them if that is more.
    columns_at_once: usize = 40,
    /// The least chance of a column with many levels to be in a sample, however little it has gained.
    least_column_chance: f64 = 0.25,

    // The search for a premise.

    /// One step of the chain in this many adds an object. With more such steps, most draws have an empty intent.
    steps_per_object: usize = 40,
    /// The concepts that are drawn for a premise. With none, the search is merely greedy.
    draws: usize = 1,
    /// While held-out rows do not improve, one more concept is drawn for each so many rows of the table.
    rows_per_draw: usize = 4,
    /// A premise starts from the whole intent of a drawn concept if that gains this much, in units of noise.
    /// Otherwise it starts from one attribute of the intent.
    concept_evidence: f64 = 6.0,
    /// A premise's examples and counter-examples each count as if they had more residual: this multiple of the
    /// root of the sum of all residuals. That favours premises that cover more rows.
    smoothing: f64 = 0.25,
    /// A further condition must lower the loss by this much, in units of noise.
    condition_cost: f64 = 0.08,
    /// A further condition must also raise the gain of its premise by this share.
    relative_condition_cost: f32 = 0.2,
    /// In a table of fewer rows than this, each search sees only some of the columns. Its rules then rest
    /// on more than the few strongest.
    fully_visible_rows: f64 = 2500.0,

    // Steps.

    /// The share of its Newton step that one of the first rules of a small table gets.
    rate: f64 = 0.39,
    /// The more rows there are, the less of a step is chance. Beyond this many, the rate grows with their
    /// sixth root, up to twice `rate`. The rows of many classes count for less.
    growing_rate_rows: f64 = 3000.0,
    /// Late rules overlap little, so small steps would only need more of them. The rate has doubled after
    /// this many rules for each output, or later if held-out rows call for caution.
    doubled_rate_rules: f64 = 500.0,
    /// The rate never grows beyond this multiple of `rate`.
    most_rate_growth: f64 = 2.3,
    /// Steps shrink for an extreme quantile, where a step too far is costly: one with a smaller share of the rows
    /// beyond it than this, such as 0.95.
    full_rate_tail: f64 = 0.1,
    /// The penalty on the square of a step is this, times the typical residual, times the root of the sum of
    /// all residuals.
    ridge: f64 = 0.08,
    /// The penalty on the square of a weight that is corrected later, as a multiple of `ridge`.
    revisit_ridge: f64 = 4.0,
    /// A rule is kept if it lowers the loss by this much, in units of noise.
    least_evidence: f64 = 0.9,
    /// Caution rises while held-out rows gain less than this share of what fitted rows gain, and otherwise
    /// falls. With more caution, rules need more evidence and weak ones get smaller steps.
    confirmed_share: f64 = 0.6,
    /// Caution multiplies `least_evidence` and `condition_cost`. It stays between 1 and this.
    most_caution: f64 = 6.0,
    /// Rules need twice the evidence while the whole model has saved only this much loss, in units of noise.
    /// Where little is real, most of what a search finds is luck.
    faint_gain: f64 = 50.0,
    /// An output whose residuals add up to less than this has nothing left to learn.
    settled_mass: f64 = 0.1,

    // Stopping.

    /// Training goes on to this multiple of the number of rules with which held-out rows did best, and
    /// for one round more.
    patience: f64 = 1.12,
    /// A rule is worth having if it lowers the loss of each held-out row by this much. For a quantity the
    /// unit is the variance of the residuals.
    rule_price: f64 = 6e-6,
    /// For a quantity, e times as many rules are worth having only if they remove this share of the loss.
    growth_price: f64 = 0.07,
    /// Once training has stopped, the learners take in their held-out rows and try this share of rules more.
    final_rules: f64 = 0.35,

    // Additive models.

    /// A bin of a column's effect must save this much loss, in units of noise.
    bin_evidence: f64 = 0.3,
    /// A bin must also save this share of the whole loss.
    bin_price: f64 = 3e-5,
    /// A column's effect changes direction, and a threshold keeps a further digit, only if that saves this much
    /// loss, in units of noise.
    detail_evidence: f64 = 3.0,

    // Slopes.

    /// A trend, or the latest level, must save this share of the loss on later rows.
    forecast_gain: f64 = 0.005,
    /// From this many rows on, a smooth column may get a slope that nobody asked for.
    smooth_rows: usize = 500,
    /// A column is a candidate for a slope if the square of its correlation with the target is at least this.
    smooth_closeness: f64 = 0.2,
    /// A candidate gets a slope only if its line saves this multiple of the loss that an additive model leaves.
    smooth_effect: f64 = 1.0,
    /// A candidate gets no slope if bins on top of its line would save more than this share of what the line saves.
    smooth_bend: f64 = 0.05,

    // Refits.

    /// With 10% of new rows, a refit moves a weight 10% of the way to its best value. That share is at most this.
    most_freedom: f64 = 0.3,
    /// A refit moves a weight further than `most_freedom` until it is within this many standard errors of
    /// its best value.
    refit_errors: f64 = 3.0,
    /// The penalty on the square of a weight in a refit, as a multiple of `ridge`.
    refit_ridge: f64 = 4.0,
    /// A refit ends when a pass over all weights moves them by less than the root of this, in standard errors.
    settled_refit: f64 = 0.02,

    // Short models.

    /// The penalty on the square of a weight in a short model whose weights are small.
    short_ridge: f64 = 4.0,
    /// The drafts of which a short model's search proposes the best. A table of over twice `columns_at_once`
    /// gets half as many, since the best of many drafts over so many columns is mostly the luckiest.
    short_starts: usize = 4,
    /// The exchanges of rules that a short model tries in any case, and at most.
    exchanges: [usize; 2] = [4, 40],
    /// The exchanges of a small table take little time, so it tries at least this number divided by its rows
    /// times columns: 30 for 10,000 rows of 10 columns.
    free_exchange_cells: usize = 3_000_000,
    /// Exchanges earn one more trial whenever they have saved this share of the loss, and one unit of noise.
    exchange_gain: f64 = 0.001,
    /// Training looks for a few rules without errors once the held-out errors have fallen to this share of those
    /// that guessing makes.
    exact_start: f64 = 0.05,
    /// A model without errors has at most this many rules. The table also needs this many rows for each rule, or
    /// chance could separate the classes.
    exact_rules: usize = 25,
    /// The held-out errors that rules without errors may make, as a share of those of guessing.
    exact_errors: f64 = 0.008,
}
