//! A trained model with its history.

use serde_json::Value;

use super::{Baseline, Damage, Hold, Inspection, Seal};
use crate::evaluate::{Comparison, Headline, Metrics, Profile};
use crate::explain::Census;
use crate::learn::ChainCounts;
use crate::model::{Hypothesis, Method, Model, Quantity};
use crate::related::Derivation;
use crate::table::CatalogName;
use crate::task::{MAX_CLASSES, Options};
use crate::validate::{Evidence, Quality};

/// Far more than any table has, and few enough for sums over the classes not to overflow.
pub(super) const MAX_ROWS: u64 = 1 << 48;

/// A relation by name, since OIDs change when a database is restored.
pub type RelationName = CatalogName;

/// What a retraining reads. Its features are the columns of the model's scale.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    pub relation: RelationName,
    pub validation: Option<RelationName>,
    pub scales: Option<Value>,
}

/// What became of a version when it was stored. A later activation does not change it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Status {
    #[default]
    Accepted,
    /// The user stored the version inactive.
    HeldBack,
    /// A guard objected to the version.
    Rejected,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Training {
    pub options: Options,
    pub rows_seen: u64,
    /// The rows without a target, or with the weight 0.
    pub rows_skipped: u64,
    pub rows_used: u64,
    pub chain: ChainCounts,
    /// Measured on rows that were not used for fitting.
    pub quality: Option<Quality>,
    /// `None` in what 0.1.0 stored.
    pub evidence: Option<Evidence>,
    /// A profile for each column of the scale.
    pub profiles: Vec<Profile>,
    pub census: Census,
    /// `None` in what releases before 0.3.0 stored.
    pub baseline: Option<Baseline>,
    /// The decimals with which a target of `money` was read, whatever a later session's currency
    /// has.
    pub money_decimals: Option<u8>,
    /// How some of the model's columns follow from related tables.
    pub derivation: Option<Derivation>,
    pub status: Status,
    /// For people to read: why the version ended early or was not activated.
    pub reason: Option<String>,
}

impl Training {
    pub fn set_status(&mut self, status: Status, reason: &str) {
        self.status = status;
        self.reason =
            Some(self.reason.take().map_or(reason.into(), |first| format!("{first}; {reason}")));
    }
}

/// When and from what a version was made. Exports leave it out, so equal models export equally.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Provenance {
    pub source: Option<Source>,
    /// The source's columns that were taken for identifiers. A retraining looks at them again.
    pub identifiers: Vec<String>,
    /// Microseconds since 2000-01-01 UTC.
    pub created_at: i64,
    pub seconds: f64,
    pub retraining: Option<Retraining>,
}

/// How a version that `vkf_retrain` made relates to the version that it started from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Retraining {
    /// The number of the version that the retraining started from.
    pub from: i32,
    pub is_refit: bool,
    pub comparison: Option<Comparison>,
    /// Empty unless the version was rejected.
    pub hold: Hold,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Version {
    pub model: Model,
    pub training: Training,
    pub provenance: Option<Provenance>,
    pub seal: Seal,
    /// When the version last stopped being active, in seconds since 1970.
    pub retired_at: Option<f64>,
    /// The length of the text that the version was read from, as a measure of its size.
    pub header_bytes: usize,
}

impl Version {
    /// The hypotheses' ids are 1, 2, 3 and so on.
    pub fn new(model: Model, training: Training) -> Self {
        let seal = Seal::of(&model.hypotheses);
        Self { model, training, provenance: None, seal, retired_at: None, header_bytes: 0 }
    }

    /// The columns whose values a prediction or its interval needs, and not just their levels.
    pub fn columns_with_keys(&self) -> Vec<usize> {
        let earlier = self.training.quality.as_ref().and_then(|it| it.earlier.as_ref());
        let sloped = self.model.slopes.iter().map(|slope| slope.column);
        sloped.chain(self.model.exposure).chain(earlier.map(|it| it.column)).collect()
    }

    /// Whether the rest of the engine can rely on a version that came from outside.
    pub fn is_consistent(&self) -> bool {
        let Model { method, classes, positive, quantity, scale, .. } = &self.model;
        let (counts, largest) = match quantity {
            Some(_) => (1..=1, 10.0 * Quantity::LARGEST),
            None => (2..=MAX_CLASSES, 1e6),
        };
        let is_score = |score: f64| score.abs() <= largest;
        counts.contains(&classes.len())
            && quantity.is_none_or(|it| {
                it.is_valid() && *method == Method::Weighted && classes[0].preference == 0.0
            })
            && classes.is_sorted_by(|a, b| a.name < b.name)
            && classes.iter().all(|class| is_score(class.prior) && is_score(class.preference))
            && classes.iter().all(|class| class.rows <= MAX_ROWS)
            && self.model.rows() > 0.0
            && positive.is_none_or(|positive| positive < classes.len())
            && self.training.profiles.len() == scale.columns().len()
            && self.model.has_sound_terms()
            && self.training.quality.as_ref().is_none_or(Quality::is_valid)
            && self.training.derivation.as_ref().is_none_or(|it| it.is_valid(scale.columns()))
            && self.training.options.check().is_ok()
    }

    /// Adds the stored hypotheses. Some may have been deleted or reweighted, but any other edit is
    /// damage.
    pub fn attach(&mut self, mut hypotheses: Vec<Hypothesis>) -> Result<(), Damage> {
        hypotheses.sort_unstable_by_key(|hypothesis| hypothesis.id);
        let mut inspection = Inspection::new(self);
        hypotheses.iter().try_for_each(|hypothesis| inspection.check(hypothesis))?;
        self.model.hypotheses = hypotheses;
        Ok(())
    }

    /// Whether hypotheses were deleted or reweighted after training.
    pub fn is_edited(&self) -> bool {
        !self.seal.has_weights_of(&self.model.hypotheses)
    }

    /// The options, without the directions of `monotone` that a hand edit has broken.
    pub fn kept_options(&self) -> Options {
        let options = self.training.options.clone();
        let kept = options.monotone.as_ref().map(|it| self.model.kept_directions(it));
        Options { monotone: kept.filter(|kept| !kept.is_empty()), ..options }
    }

    pub fn source(&self) -> Option<&Source> {
        self.provenance.as_ref()?.source.as_ref()
    }

    pub fn retraining(&self) -> Option<&Retraining> {
        self.provenance.as_ref()?.retraining.as_ref()
    }

    pub fn headline(&self) -> Headline {
        Headline::of(&self.model, self.metrics())
    }

    pub fn metrics(&self) -> Option<&Metrics> {
        self.training.quality.as_ref().map(|quality| &quality.metrics)
    }
}
