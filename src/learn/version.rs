//! A trained model with its history, and the stored form of it: a header and a row per hypothesis.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::digest::{Digests, digest_json, digest32};
use super::{ChainCounts, Hypothesis, MAX_TOTAL_WEIGHT, Metrics, Model, Options, Profile};

/// The format of headers and exported models that this release writes.
pub const FORMAT: u64 = 1;
/// Far more than any table has, and few enough for sums over the classes not to overflow.
const MAX_ROWS: u64 = 1 << 48;
/// The member that identifies the content of a header or an exported model.
pub const CHECKSUM_KEY: &str = "checksum";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FormatError {
    /// A format that this release does not know.
    Unknown(u64),
    /// A full sentence.
    Damaged(String),
}

/// A relation by name, since OIDs change when a database is restored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RelationName {
    pub schema: String,
    pub name: String,
}

/// What a retraining reads. Its features are the columns of the model's scale.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub relation: RelationName,
    pub validation: Option<RelationName>,
    pub scales: Option<Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Training {
    pub options: Options,
    pub rows_seen: u64,
    /// The rows whose target was NULL.
    pub rows_skipped: u64,
    pub rows_used: u64,
    pub chain: ChainCounts,
    /// Measured on rows that were not used for fitting.
    pub quality: Option<Quality>,
    /// One per column of the scale.
    pub profiles: Vec<Profile>,
    /// For the `weighted` method, roughly the percentage of rows that have each attribute.
    pub percentages: Vec<u8>,
    /// Why the version ended early or was not activated.
    pub reason: Option<String>,
}

impl Training {
    pub fn add_reason(&mut self, reason: &str) {
        self.reason =
            Some(self.reason.take().map_or(reason.into(), |first| format!("{first}; {reason}")));
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Quality {
    pub metrics: Metrics,
    #[serde(flatten)]
    pub charts: super::Charts,
}

/// When and from what a version was made. Exports leave it out, so equal models export equally.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Provenance {
    pub source: Option<Source>,
    /// Microseconds since 2000-01-01 UTC.
    pub created_at: i64,
    pub seconds: f64,
}

/// Tells the edits that are supported from those that damage a model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Seal {
    /// Of everything but the weight, by id.
    hypotheses: Digests,
    weights: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    pub format: u64,
    pub model: Model,
    pub training: Training,
    pub provenance: Option<Provenance>,
    pub seal: Seal,
    /// The length of the text that it was read from, as a measure of its size.
    #[serde(skip)]
    pub header_bytes: usize,
}

impl Version {
    /// The hypotheses' ids are 1, 2, 3 and so on.
    pub fn new(model: Model, training: Training) -> Self {
        let hypotheses = Digests(model.hypotheses.iter().map(digest_structure).collect());
        let seal = Seal { hypotheses, weights: digest_weights(&model.hypotheses) };
        Self { format: FORMAT, model, training, provenance: None, seal, header_bytes: 0 }
    }

    pub fn header(&self) -> Value {
        with_checksum(serde_json::json!(self))
    }

    /// Reads a header. The version has no hypotheses until [`Self::attach`] adds them.
    pub fn from_header(json: &str) -> Result<Self, FormatError> {
        Ok(Self { header_bytes: json.len(), ..Self::from_value(parse_checked(json)?)? })
    }

    /// Anyone can compute a checksum, so nothing here relies on it.
    pub(super) fn from_value(header: Value) -> Result<Self, FormatError> {
        let version = Self::deserialize(header).map_err(unreadable)?;
        let Model { classes, positive, scale, .. } = &version.model;
        let is_score = |score: f64| score.abs() <= 1e6;
        let is_consistent = (2..=super::MAX_CLASSES).contains(&classes.len())
            && classes.is_sorted_by(|a, b| a.name < b.name)
            && classes.iter().all(|class| is_score(class.prior) && is_score(class.preference))
            && classes.iter().all(|class| (1..=MAX_ROWS).contains(&class.rows))
            && positive.is_none_or(|positive| positive < classes.len())
            && version.training.profiles.len() == scale.columns().len()
            && version.training.options.check().is_ok();
        if !is_consistent {
            return Err(FormatError::Damaged(
                "Its classes, columns or options are inconsistent.".into(),
            ));
        }
        Ok(version)
    }

    /// Adds stored hypotheses, which may have been deleted from or reweighted, but no more.
    pub fn attach(&mut self, mut hypotheses: Vec<Hypothesis>) -> Result<(), FormatError> {
        hypotheses.sort_unstable_by_key(|hypothesis| hypothesis.id);
        let attributes = self.model.scale.attributes().len();
        let (mut last_id, mut total_weight) = (0, 0.0);
        for hypothesis in &hypotheses {
            let Hypothesis { id, class, intent, premise, .. } = hypothesis;
            let is_original = *id > last_id
                && self.seal.hypotheses.0.get(*id as usize - 1)
                    == Some(&digest_structure(hypothesis))
                && *class < self.model.classes.len()
                && hypothesis.support.max(hypothesis.counter_examples) <= MAX_ROWS
                && [intent.universe(), premise.universe()] == [attributes; 2];
            if !is_original {
                return Err(FormatError::altered(*id));
            }
            total_weight += hypothesis.weight.abs();
            if total_weight.is_nan() || total_weight > MAX_TOTAL_WEIGHT {
                return Err(FormatError::Damaged(format!(
                    "The weight of hypothesis {id} is out of range."
                )));
            }
            last_id = *id;
        }
        self.model.hypotheses = hypotheses;
        Ok(())
    }

    /// Whether hypotheses were deleted or reweighted after training.
    pub fn is_edited(&self) -> bool {
        digest_weights(&self.model.hypotheses) != self.seal.weights
    }

    pub fn source(&self) -> Option<&Source> {
        self.provenance.as_ref()?.source.as_ref()
    }

    pub fn metrics(&self) -> Option<&Metrics> {
        self.training.quality.as_ref().map(|quality| &quality.metrics)
    }
}

impl FormatError {
    pub fn altered(id: i32) -> Self {
        Self::Damaged(format!("Hypothesis {id} was added, or changed in more than its weight."))
    }
}

pub(super) fn with_checksum(mut object: Value) -> Value {
    object[CHECKSUM_KEY] = checksum(&object);
    object
}

/// An object of the current format that matches its checksum.
pub(super) fn parse_checked(json: &str) -> Result<Value, FormatError> {
    let mut value: Value = serde_json::from_str(json).map_err(unreadable)?;
    match value["format"].as_u64() {
        Some(FORMAT) => {}
        Some(other) => return Err(FormatError::Unknown(other)),
        None => return Err(FormatError::Damaged("It has no format number.".into())),
    }
    let given = value.as_object_mut().and_then(|members| members.remove(CHECKSUM_KEY));
    if given != Some(checksum(&value)) {
        return Err(FormatError::Damaged("Its content does not match its checksum.".into()));
    }
    Ok(value)
}

fn checksum(value: &Value) -> Value {
    format!("{:016x}", digest_json(value)).into()
}

pub(super) fn unreadable(error: serde_json::Error) -> FormatError {
    // Positions refer to a text that the user never saw, and a quoted value can be huge.
    let message = error.to_string();
    let problem: String =
        message.split(" at line ").next().unwrap_or_default().chars().take(200).collect();
    FormatError::Damaged(format!("It cannot be read: {}.", problem.replace('`', "\"")))
}

fn digest_structure(hypothesis: &Hypothesis) -> u32 {
    let Hypothesis { class, intent, premise, support, counter_examples, .. } = hypothesis;
    let counts = [*class as u64, *support, *counter_examples];
    let words = counts.iter().chain(intent.iter()).chain(premise.iter());
    digest32(&words.flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>())
}

fn digest_weights(hypotheses: &[Hypothesis]) -> u32 {
    let weights = hypotheses.iter().flat_map(|hypothesis| (hypothesis.weight + 0.0).to_le_bytes());
    digest32(&weights.collect::<Vec<u8>>())
}
