//! What a premise may say: under `monotone` and `max_conditions`, and about keys.

use super::Data;
use crate::model::Monotone;
use crate::scale::{Attribute, Feature, Test};
use crate::table::{Part, Unit};
use crate::task::Task;

/// A key with fewer rows for a value is never used. A rule on it would only recall a row's near copy.
const LEAST_ROWS_OF_A_KEY: usize = 3;

pub struct Constraints {
    pub monotone: Monotone,
    /// The most features in a premise. Each item of a set counts as one.
    pub max_conditions: usize,
    /// The features of the column of `order_by` and of its month, if rules may test both.
    pub time_and_month: Option<[usize; 2]>,
    keys: Vec<usize>,
}

impl Default for Constraints {
    fn default() -> Self {
        Self {
            monotone: Monotone::default(),
            max_conditions: usize::MAX,
            time_and_month: None,
            keys: Vec::new(),
        }
    }
}

impl Data<'_> {
    pub fn constrained(mut self, task: &Task) -> Self {
        let max_conditions = task.options.max_conditions.map_or(usize::MAX, |most| most as usize);
        let of_order = |part: Option<Part>| {
            let is_it =
                |it: &Feature| task.table.columns[it.column].spec.is_order && it.part == part;
            self.columns.iter().position(|it| is_it(&it.feature))
        };
        let time_and_month =
            of_order(None).zip(of_order(Some(Part::Calendar(Unit::Month)))).map(Into::into);
        self.constraints = Constraints {
            time_and_month,
            monotone: task.monotone.clone(),
            max_conditions,
            keys: task.keys.to_vec(),
        };
        let is_scarce = |column: usize| {
            let values = task.table.columns[column].cells.dictionary().map_or(0, |it| it.len());
            task.keys.contains(&column) && LEAST_ROWS_OF_A_KEY * values > task.table.rows
        };
        self.probes.retain(|probe| {
            let feature = &self.columns[probe.feature].feature;
            (feature.part.is_none() || !task.monotone.binds(feature.column))
                && !is_scarce(feature.column)
        });
        self
    }

    /// Whether a feature names entities. Rules would learn those by heart, and nothing that holds
    /// for new ones, so such a feature gets only what the others leave unexplained.
    pub fn is_key(&self, feature: usize) -> bool {
        self.constraints.keys.contains(&self.columns[feature].feature.column)
    }

    /// Whether a rule for each side may have an attribute.
    pub fn sides_of(&self, Attribute { feature, test }: Attribute) -> [bool; 2] {
        let feature = &self.columns[feature].feature;
        [true, false].map(|raises| self.constraints.monotone.allows(feature, test, raises))
    }

    pub fn is_additive(&self) -> bool {
        self.constraints.max_conditions == 1
    }

    pub fn is_short_enough(&self, premise: &[Attribute]) -> bool {
        let is_one = |a: &Attribute, b: &Attribute| {
            a.feature == b.feature && !matches!(a.test, Test::Has(_) | Test::Within(_))
        };
        premise.chunk_by(is_one).count() <= self.constraints.max_conditions
    }
}
