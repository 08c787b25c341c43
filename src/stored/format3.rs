//! Format 3, which this release writes. What it does not declare here is as in format 1.
//!
//! Format 2 is the same without some variants, and without some members that are optional or have a
//! default here.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::convert::Convert;
use super::format1::{self, Axis, Bins, ChainCounts, ClassWeight, Key, Kind, Method, Origin};
use crate::{
    evaluate, explain, lifecycle, model, objective, related, scale, table, task, validate,
};

pub type Header = format1::Header<Training, Column, Feature>;
/// The member of a header's `model` that holds a [`Quantity`], unless the model has classes.
pub const QUANTITY_KEY: &str = "quantity";
/// The member of a header's `provenance` that lists the columns that were taken for identifiers.
pub const IDENTIFIERS_KEY: &str = "identifiers";
/// The member of a header's `provenance` that holds a [`Retraining`], if the version came from one.
pub const RETRAINING_KEY: &str = "retraining";

/// The members of a header's `model` that hold its [`Slope`]s, and the column of its exposure.
pub const SLOPES_KEY: &str = "slopes";
pub const EXPOSURE_KEY: &str = "exposure";

mirror!(struct Quantity as model::Quantity {
    objective: Objective,
    exponent: i32,
    #[serde(default)]
    is_never_negative: bool,
});
mirror!(enum Objective as objective::Objective { Squared, Poisson, Quantile(quantile: f64), Tweedie(power: f64) });
mirror!(enum LossName as task::LossName { Squared, Poisson, Tweedie });
mirror!(struct Slope as model::Slope { column: usize, center: Key, range: [Key; 2], is_bounded: bool, mean: f64, spread: f64 });
mirror!(struct Intervals as evaluate::Intervals {
    knots: Vec<Knot>, multiples: Vec<(f64, f64)>, least: Option<f64>, most: Option<f64>, is_central: bool, unit: ErrorUnit,
});
mirror!(struct ErrorUnit as evaluate::ErrorUnit { power: f64, floor: f64 });
mirror!(struct Knot as evaluate::Knot { prediction: f64, middle: f64, below: f64, above: f64 });
mirror!(struct EarlierIntervals as validate::EarlierIntervals { column: usize, last_key: Key, intervals: Intervals });

impl Convert<[i64; 2]> for [Key; 2] {
    fn convert(self) -> [i64; 2] {
        self.map(Convert::convert)
    }
}

impl Convert<[Key; 2]> for [i64; 2] {
    fn convert(self) -> [Key; 2] {
        self.map(Convert::convert)
    }
}

impl Convert<objective::Tweedie> for f64 {
    fn convert(self) -> objective::Tweedie {
        objective::Tweedie(self)
    }
}

impl Convert<f64> for objective::Tweedie {
    fn convert(self) -> f64 {
        self.0
    }
}

impl Convert<objective::Pinball> for f64 {
    fn convert(self) -> objective::Pinball {
        objective::Pinball(self)
    }
}

impl Convert<f64> for objective::Pinball {
    fn convert(self) -> f64 {
        self.0
    }
}

mirror!(struct Training as lifecycle::Training {
    options: Options,
    rows_seen: u64,
    rows_skipped: u64,
    rows_used: u64,
    chain: ChainCounts,
    quality: Option<Quality>,
    evidence: Option<Evidence>,
    profiles: Vec<Profile>,
    census: Census,
    baseline: Option<Baseline>,
    money_decimals: Option<u8>,
    derivation: Option<Derivation>,
    #[serde(default = "Status::accepted")]
    status: Status,
    reason: Option<String>,
});
mirror!(struct Derivation as related::Derivation {
    as_of: Option<AsOf>, entity: Vec<String>, latest: Option<Key>, paths: Vec<Path>, columns: Vec<Derived>,
});
mirror!(struct AsOf as related::AsOf { column: String, clock: Clock });
mirror!(enum Clock as related::Clock { Date, Timestamp, Zoned });
mirror!(struct Path as related::Path { name: String, steps: Vec<Step>, times: Vec<Time>, unit: u32, inputs: Vec<Input> });
mirror!(struct Step as related::Step {
    table: CatalogName, columns: Vec<String>, from: usize, from_columns: Vec<String>, is_lookup: bool,
});
mirror!(struct Time as related::Time { step: usize, column: String, clock: Clock });
mirror!(struct Input as related::Input { step: usize, column: String, kind: InputKind });
mirror!(enum InputKind as related::InputKind {
    Whole, Number(decimals: i32), Money(decimals: u8), Label, Flag, Date(clock: Clock),
});
mirror!(struct Derived as related::Derived {
    name: String, path: usize, measure: Measure, input: Option<usize>, window: Window, conditions: Vec<Condition>,
});
mirror!(struct Condition as related::Condition { input: usize, label: String });
mirror!(enum Window as related::Window { All, Seconds(seconds: u32), Latest(times: u32) });
mirror!(enum Measure as related::Measure {
    Count, Share, Sum, Mean, Last, Least, Greatest, Distinct, ActiveDays, SinceFirst, SinceLast, MeanGap, Overdue, Rate,
    Value, Age,
});
mirror!(struct Baseline as lifecycle::Baseline {
    sketch: Sketch, classes: Vec<u64>, effective_rows: Option<u64>, target: Option<Profile>, prediction: Profile, fit: Fit,
});
mirror!(struct Sketch as lifecycle::Sketch { rows: u64, whole: Vec<i32>, partial: Vec<Vec<i32>> });
mirror!(struct Fit as lifecycle::Fit { score: Option<Score>, loss: f64, loss_error: f64, error: f64, mean: f64, bias: f64, rmse: f64 });
mirror!(struct Retraining as lifecycle::Retraining {
    from: i32, is_refit: bool, comparison: Option<Comparison>, hold: Hold,
});
mirror!(struct Hold as lifecycle::Hold { nights: u32, ceilings: BTreeMap<String, f64>, doubtful: BTreeMap<String, f64> });
mirror!(struct Comparison as evaluate::Comparison {
    rows: u64, changed: Option<f64>, mean: Option<f64>, other_mean: Option<f64>, mean_difference: Option<f64>,
});
mirror!(enum Status as lifecycle::Status { Accepted, HeldBack, Rejected });
mirror!(enum Census as explain::Census { Counts(counts: Counts), Percentages(percentages: Vec<u8>) });
mirror!(struct Counts as explain::Counts {
    levels: Vec<Vec<u64>>,
    #[serde(default)]
    groups: Vec<Vec<u64>>,
    premises: Vec<u64>,
});
mirror!(struct Profile as evaluate::Profile { bins: Bins, counts: Vec<u64>, unknown_share: f64, details: Vec<DetailProfile> });
mirror!(struct DetailProfile as evaluate::DetailProfile { detail: Detail, profile: Profile });
mirror!(enum Detail as table::Detail { Position(position: u32), Calendar(unit: Unit), Word(word: String) });
mirror!(struct Options as task::Options {
    method: Method,
    max_rules: Option<i64>,
    class_weight: Option<ClassWeight>,
    positive: Option<String>,
    hypotheses: Option<i64>,
    epsilon: Option<f64>,
    delta: Option<f64>,
    abduction: Option<bool>,
    min_support: Option<i64>,
    max_counter_examples: Option<i64>,
    max_rows: Option<i64>,
    max_seconds: Option<f64>,
    seed: i64,
    task: Option<TaskKind>,
    loss: Option<LossName>,
    quantile: Option<f64>,
    weights: Option<String>,
    group_by: Option<String>,
    order_by: Option<String>,
    effort: Option<Effort>,
    monotone: Option<BTreeMap<String, i8>>,
    max_conditions: Option<i64>,
    unseen: Option<NewLabels>,
    undecided: Option<Undecided>,
    linear: Option<Vec<String>>,
    exposure: Option<String>,
    power: Option<f64>,
    related: Option<Vec<String>>,
    as_of: Option<String>,
    links: Option<BTreeMap<String, Option<String>>>,
    times: Option<BTreeMap<String, Option<String>>>,
});
mirror!(enum Undecided as model::Undecided { Null, Vote });
mirror!(struct Column as table::ColumnSpec {
    name: String,
    kind: Kind,
    type_name: String,
    builtin_type: Option<u32>,
    scaling: Scaling,
    null_is_value: bool,
    origin: Origin,
    #[serde(default = "Reading::plain")]
    reading: Reading,
    #[serde(default = "Oddities::as_in_sql")]
    oddities: Oddities,
    #[serde(default = "NewLabels::as_in_sql")]
    new_labels: NewLabels,
    lengths: Option<[u32; 2]>,
    missing_texts: Option<Vec<String>>,
    #[serde(default)]
    is_order: bool,
});
mirror!(enum Scaling as table::Scaling {
    Nominal,
    Interval,
    Cuts(cuts: Vec<Key>),
    Bins(bins: usize),
    Order(labels: Vec<String>),
    Taxonomy(parents: BTreeMap<String, Vec<String>>),
    Items,
    Vector,
    Calendar(calendar: Calendar),
    Flag,
});
mirror!(struct Calendar as table::Calendar { zone: Option<String>, units: Vec<Unit>, has_moment: bool });
mirror!(enum Unit as table::Unit { Hour, Weekday, Day, Month });
mirror!(enum Reading as table::Reading {
    Plain,
    Money(decimals: u8),
    Parsed,
    Formatted(notation: Notation),
    Words(words: Words),
    Pairs,
    Floats,
    JsonNumbers,
    Lowered,
    Collated(collated: Collated),
});
mirror!(struct Notation as table::Notation { prefix: String, suffix: String, decimal: char, grouping: char });
mirror!(struct Words as table::Words {
    #[serde(flatten)]
    configuration: CatalogName,
    #[serde(default)]
    kept: Vec<String>,
});
mirror!(enum NewLabels as table::NewLabels { AsInSql, Typical, Error, Null });
mirror!(struct CatalogName as table::CatalogName { schema: String, name: String });
mirror!(struct Collated as table::Collated { collation: CatalogName, labels: Vec<String> });
mirror!(enum Oddities as table::Oddities { AsInSql, Unseen, Seen });
mirror!(struct Feature as scale::Feature {
    column: usize,
    part: Option<Part>,
    axis: Axis,
    nulls: Nulls,
    typical: Vec<u32>,
    stand_in: Option<u32>,
    negations: bool,
});
mirror!(enum Part as table::Part {
    Json(part: format1::Part), Position(position: u32), Calendar(unit: Unit),
});
mirror!(enum Nulls as scale::Nulls { Absent, Unseen, Rare, Value });
mirror!(enum TaskKind as task::TaskKind { Classification, Regression });
mirror!(enum Effort as task::Effort { Normal, High });

mirror!(struct Quality as validate::Quality {
    metrics: Metrics,
    #[serde(flatten)]
    charts: Charts,
    intervals: Option<Intervals>,
    earlier: Option<EarlierIntervals>,
});
mirror!(struct Charts as evaluate::Charts {
    confusion: Vec<(usize, Option<usize>, u64)>,
    roc: Vec<(f64, f64)>,
    calibration: Vec<(f64, f64, u64)>,
    gains: Vec<Gain>,
    residuals: Vec<Residuals>,
});
mirror!(struct Gain as evaluate::Gain { threshold: f64, flagged: f64, precision: f64, recall: f64 });
mirror!(struct Residuals as evaluate::Residuals { predicted: f64, quantiles: [f64; 5] });
mirror!(struct Metrics as evaluate::Metrics {
    rows: u64,
    accuracy: Option<f64>,
    balanced_accuracy: Option<f64>,
    precision: Option<f64>,
    recall: Option<f64>,
    f1: Option<f64>,
    auc: Option<f64>,
    average_precision: Option<f64>,
    log_loss: Option<f64>,
    undetermined: u64,
    contradictory: u64,
    rmse: Option<f64>,
    mae: Option<f64>,
    r2: Option<f64>,
    d2: Option<f64>,
    deviance: Option<f64>,
    pinball_loss: Option<f64>,
    coverage: Option<f64>,
});
mirror!(struct Evidence as validate::Evidence {
    basis: Basis,
    scores: Vec<Score>,
    held_out: Vec<Score>,
    #[serde(default)]
    periods: Vec<f64>,
    copies: u64,
    #[serde(rename = "may_have_copies")]
    has_copies: bool,
    distinct: u64,
    overlap: u64,
    leak: Option<String>,
    #[serde(default)]
    misleading: Vec<String>,
});
mirror!(enum Basis as validate::Basis {
    HeldOut, Validation, NewRows, NewGroups(column: String), Latest(column: String), Refitted,
});
mirror!(struct Score as evaluate::Score { metric: Metric, value: f64, error: f64, baseline: f64 });
mirror!(enum Metric as objective::Metric { BalancedAccuracy, F1, Auc, AveragePrecision, R2, D2 });

impl Reading {
    fn plain() -> Self {
        Self::Plain
    }
}

impl Oddities {
    fn as_in_sql() -> Self {
        Self::AsInSql
    }
}

impl NewLabels {
    fn as_in_sql() -> Self {
        Self::AsInSql
    }
}

impl Status {
    fn accepted() -> Self {
        Self::Accepted
    }
}

/// Formats 1 and 2 store no status, so it is read from the parts of a version's reason.
pub fn status_in(reason: &str) -> lifecycle::Status {
    match reason.split("; ").any(|part| part.starts_with("rejected: ")) {
        true => lifecycle::Status::Rejected,
        false if reason.ends_with("activate is false") => lifecycle::Status::HeldBack,
        false => lifecycle::Status::Accepted,
    }
}
