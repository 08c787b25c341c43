//! Format 1, which release 0.1.0 wrote. No name, field or meaning in this file may change.

use std::collections::BTreeMap;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::convert::Convert;
use crate::{evaluate, explain, learn, lifecycle, model, scale, table, task, validate};

/// The header of a version. An exported model adds [`Row`]s.
#[derive(Serialize, Deserialize)]
pub struct Header<Training, Column, Feature> {
    pub model: Model<Column, Feature>,
    pub training: Training,
    pub provenance: Option<Provenance>,
    pub seal: Seal,
}

/// Id, class index, weight, intent, premise, support and counter-examples. The sets are in
/// hexadecimal, first attribute first, as in an `X'…'` literal.
#[derive(Serialize, Deserialize)]
pub struct Row(pub i32, pub usize, pub f64, pub String, pub String, pub u64, pub u64);

#[derive(Serialize, Deserialize)]
pub struct ContextHeader<Column> {
    pub rows: usize,
    pub columns: Vec<Column>,
    pub target: Option<String>,
    pub key: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Model<Column, Feature> {
    pub method: Method,
    pub target: String,
    pub classes: Vec<Class>,
    pub positive: Option<usize>,
    pub scale: Scale<Column, Feature>,
}

#[derive(Serialize, Deserialize)]
pub struct Scale<Column, Feature> {
    pub columns: Vec<Column>,
    pub features: Vec<Feature>,
}

mirror!(read struct Training as lifecycle::Training {
    options: Options,
    rows_seen: u64,
    rows_skipped: u64,
    rows_used: u64,
    chain: ChainCounts,
    quality: Option<Quality>,
    profiles: Vec<Profile>,
    #[serde(rename = "percentages")]
    census: Vec<u8>,
    reason: Option<String>,
} ..Default::default());

impl Convert<explain::Census> for Vec<u8> {
    fn convert(self) -> explain::Census {
        explain::Census::Percentages(self)
    }
}

// A profile of format 1 has no unknown share: its bins know every value of the training.
mirror!(struct Profile as evaluate::Profile { bins: Bins, counts: Vec<u64> } ..Default::default());
mirror!(enum Bins as evaluate::Bins { Quantiles(marks: Vec<Key>), Labels(labels: Labels) });
mirror!(struct Labels as evaluate::Labels { digests: Digests, complete: bool });
mirror!(struct Seal as lifecycle::Seal { hypotheses: Digests, weights: u32 });
mirror!(struct ChainCounts as learn::ChainCounts { draws: u64, accepted: u64, steps: u64 });
mirror!(enum Method as model::Method { Weighted, Classic, Jsm });
mirror!(struct Class as model::Class { name: String, rows: u64, prior: f64, preference: f64 });
mirror!(enum ClassWeight as task::ClassWeight { Balanced, Given(weights: BTreeMap<String, f64>) });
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
} ..Default::default());
mirror!(struct RelationName as lifecycle::RelationName { schema: String, name: String });
mirror!(struct Source as lifecycle::Source {
    relation: RelationName,
    validation: Option<RelationName>,
    scales: Option<Value>,
});
mirror!(struct Provenance as lifecycle::Provenance {
    source: Option<Source>,
    created_at: i64,
    seconds: f64,
} ..Default::default());
mirror!(struct Quality as validate::Quality {
    metrics: Metrics,
    #[serde(flatten)]
    charts: Charts,
} ..Default::default());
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
} ..Default::default());
mirror!(struct Charts as evaluate::Charts {
    confusion: Vec<(usize, Option<usize>, u64)>,
    roc: Vec<(f64, f64)>,
    calibration: Vec<(f64, f64, u64)>,
} ..Default::default());

mirror!(read struct Column as table::ColumnSpec {
    name: String,
    kind: Kind,
    type_name: String,
    builtin_type: Option<u32>,
    scaling: Scaling,
    null_is_value: bool,
    origin: Origin,
} ..table::ColumnSpec::labels(""));
mirror!(enum Kind as table::Kind {
    Scalar(scalar: Scalar), Array(element: Scalar), Lexemes, Bits, Json, Jsonb,
});
mirror!(enum Scalar as table::Scalar {
    Text, Other, CollatedText, Boolean, Ordered(ordered: Ordered),
});
mirror!(enum Ordered as table::Ordered {
    Integer, Real, Double, Numeric, Date, Time, Timestamp, TimestampTz, Interval,
});
mirror!(read enum Scaling as table::Scaling {
    Nominal,
    Interval,
    Cuts(cuts: Vec<Key>),
    Bins(bins: usize),
    Order(labels: Vec<String>),
    Taxonomy(parents: BTreeMap<String, Vec<String>>),
    Items,
});
mirror!(enum Origin as table::Origin { Column, Items, Crosses, File });

#[derive(Deserialize)]
pub struct Feature {
    column: usize,
    part: Option<Part>,
    axis: Axis,
    nulls: Nulls,
    negations: bool,
}

impl Convert<scale::Feature> for Feature {
    fn convert(self) -> scale::Feature {
        scale::Feature {
            column: self.column,
            part: self.part.map(|part| table::Part::Json(part.convert())),
            axis: self.axis.convert(),
            nulls: self.nulls.convert(),
            typical: Vec::new(),
            stand_in: None,
            negations: self.negations,
        }
    }
}

mirror!(struct Part as table::json::Part { path: Vec<String>, facet: Facet });
mirror!(enum Facet as table::json::Facet { Scalar, Number, Elements });
mirror!(enum Axis as scale::Axis {
    Nominal(labels: Vec<String>),
    Interval(cuts: Vec<Key>),
    Order(ranks: Vec<Vec<String>>),
    Taxonomy(groups: Vec<Group>),
    Set(items: Vec<String>),
});
mirror!(struct Group as scale::Group { label: String, members: Vec<u32> });
mirror!(read enum Nulls as scale::Nulls { Absent, Unseen, Value });

/// A key, stored as a string because many JSON tools round large numbers.
pub struct Key(i64);

impl Convert<i64> for Key {
    fn convert(self) -> i64 {
        self.0
    }
}

impl Convert<Key> for i64 {
    fn convert(self) -> Key {
        Key(self)
    }
}

impl Serialize for Key {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map(Self).map_err(D::Error::custom)
    }
}

/// Digests as one string with eight hexadecimal digits for each, which parses faster than an array.
pub struct Digests(Vec<u32>);

impl Convert<Vec<u32>> for Digests {
    fn convert(self) -> Vec<u32> {
        self.0
    }
}

impl Convert<Digests> for Vec<u32> {
    fn convert(self) -> Digests {
        Digests(self)
    }
}

impl Serialize for Digests {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let digits: String = self.0.iter().map(|digest| format!("{digest:08x}")).collect();
        serializer.serialize_str(&digits)
    }
}

impl<'de> Deserialize<'de> for Digests {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parse = |digits| u32::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
        let digests: Option<_> =
            String::deserialize(deserializer)?.as_bytes().chunks(8).map(parse).collect();
        digests.map(Self).ok_or_else(|| D::Error::custom("a digest is not hexadecimal"))
    }
}
