//! What training produces and prediction needs.

use super::{Quantity, Slope, Undecided};
use crate::fca::BitSet;
use crate::runtime::block_bytes;
use crate::scale::Scale;
use crate::table::ordered::plain_decimal;

/// Scores are summed as whole billionths, so that a sum does not depend on its order and SQL's
/// `numeric` arithmetic gives the same.
pub const UNITS_PER_WEIGHT: f64 = 1e9;
/// The most that the magnitudes of a class's weights may add up to, so that no sum overflows.
pub const MAX_TOTAL_WEIGHT: f64 = 4e9;

pub fn to_units(weight: f64) -> i64 {
    (weight * UNITS_PER_WEIGHT).round() as i64
}

/// Rounds a weight to the four decimals that training stores.
pub fn round_weight(weight: f64) -> f64 {
    (weight * 1e4).round() / 1e4
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    #[default]
    Weighted,
    Classic,
    Jsm,
}

impl Method {
    pub fn name(self) -> &'static str {
        match self {
            Self::Weighted => "weighted",
            Self::Classic => "classic",
            Self::Jsm => "jsm",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hypothesis {
    /// From 1, and unique within a model.
    pub id: i32,
    /// An index into the model's classes.
    pub class: usize,
    pub weight: f64,
    /// The closure of the premise within the class, or for a quantity within all rows.
    pub intent: BitSet,
    /// The attributes that a row must have for the hypothesis to fire.
    pub premise: BitSet,
    pub support: u64,
    pub counter_examples: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Class {
    pub name: String,
    /// How many of the rows used are of this class. After a refit there may be none.
    pub rows: u64,
    /// The score before any hypothesis fires.
    pub prior: f64,
    /// The logarithm of the class's weight. It is added to the score for decisions only.
    pub preference: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub method: Method,
    pub target: String,
    /// In byte order of their names. A quantity has one score, and so one class without a name.
    pub classes: Vec<Class>,
    /// The only class that `classic` or `jsm` learned, or the one that `monotone` speaks of.
    pub positive: Option<usize>,
    pub quantity: Option<Quantity>,
    pub undecided: Undecided,
    pub scale: Scale,
    /// By rising id.
    pub hypotheses: Vec<Hypothesis>,
    /// The slopes belong to the hypotheses with the first ids, which have no premise.
    pub slopes: Vec<Slope>,
    /// The column by which a prediction is multiplied.
    pub exposure: Option<usize>,
}

impl Class {
    /// A class without a prior or a preference.
    pub fn new(name: String, rows: u64) -> Self {
        Self { name, rows, prior: 0.0, preference: 0.0 }
    }

    /// The index of "yes" among two classes such as "no" and "yes", in upper or lower case.
    pub fn affirmative(classes: [&str; 2]) -> Option<usize> {
        const PAIRS: &str = "no/yes n/y false/true f/t 0/1 -1/1 -1/+1 0.0/1.0 -/+ off/on negative/positive \
        neg/pos absent/present nein/ja nee/ja nej/ja non/oui no/si no/sí no/sì não/sim nie/tak нет/да 否/是";
        let [a, b] = classes.map(|name| name.trim().to_lowercase());
        let is_pair = |no: &str, yes: &str| {
            PAIRS.split(' ').any(|pair| pair.split_once('/') == Some((no, yes)))
        };
        is_pair(&a, &b).then_some(1).or(is_pair(&b, &a).then_some(0))
    }

    /// The index of the class of interest among two: true, 1, or else the rarer class.
    pub fn of_interest(classes: &[Self]) -> Option<usize> {
        let [first, second] = classes else { return None };
        let is_truth_value =
            matches!((&*first.name, &*second.name), ("false", "true") | ("0", "1"));
        Some(usize::from(is_truth_value || second.rows <= first.rows))
    }
}

impl Hypothesis {
    /// The bytes of one hypothesis, on a scale with this number of `attributes`.
    pub fn bytes_for(attributes: usize) -> usize {
        size_of::<Self>() + 2 * block_bytes(attributes.div_ceil(8))
    }
}

impl Model {
    /// The class of this name or, for a number, the one that is the same number.
    pub fn class_index(&self, name: &str) -> Option<usize> {
        self.classes.binary_search_by(|class| class.name.as_str().cmp(name)).ok().or_else(|| {
            let number = plain_decimal(name)?;
            self.classes.iter().position(|class| plain_decimal(&class.name) == Some(number))
        })
    }

    /// `None` for a quantity.
    pub fn class_name(&self, class: usize) -> Option<&str> {
        self.quantity.is_none().then(|| &*self.classes[class].name)
    }

    /// The factor that brings a quantity's weights to the size of the weights of classes.
    pub fn weight_factor(&self) -> f64 {
        self.quantity.map_or(1.0, |quantity| 1e-4 / quantity.steps(1.0))
    }

    /// The rows used in training.
    pub fn rows(&self) -> f64 {
        self.classes.iter().map(|class| class.rows as f64).sum()
    }

    pub fn class_names(&self) -> Vec<String> {
        self.classes.iter().map(|class| class.name.clone()).collect()
    }

    /// The class of a row on which no `classic` or `jsm` hypothesis fires.
    pub fn fallback_class(&self) -> Option<usize> {
        self.positive.filter(|_| self.classes.len() == 2).map(|positive| 1 - positive)
    }

    /// The class that precision and recall speak of unless the user names one. A model with more
    /// than two classes has none.
    pub fn class_of_interest(&self) -> Option<usize> {
        self.positive.or(Class::of_interest(&self.classes))
    }

    pub fn name_of_interest(&self) -> Option<&str> {
        self.class_of_interest().map(|class| &*self.classes[class].name)
    }

    /// Roughly the memory that the model occupies.
    pub fn bytes(&self) -> usize {
        self.bytes_with(self.hypotheses.len())
    }

    pub fn bytes_with(&self, hypotheses: usize) -> usize {
        let attributes = self.scale.attributes().len();
        let labels = self.scale.features().iter().flat_map(|feature| feature.axis.labels());
        let label_bytes: usize = labels.map(|(label, _)| label.len() + 32).sum();
        label_bytes + 32 * attributes + hypotheses * (attributes / 4 + 128)
    }
}
