//! Columns with which a score may only rise, or only fall.
//!
//! A sum of rules is monotone if each rule is, so a rule may bound such a column on one side only.

use std::collections::BTreeMap;

use super::Model;
use crate::scale::{Axis, Feature, Test};
use crate::table::{ColumnSpec, Kind, Scalar, Scaling};

/// For each column: 1 if the first score never falls with it, -1 if it never rises, or 0.
#[derive(Clone, Debug, Default)]
pub struct Monotone(Vec<i8>);

impl Monotone {
    /// `directions` are those of the `positive` class, or of a quantity.
    pub fn new<'a>(
        directions: &BTreeMap<String, i8>,
        columns: impl IntoIterator<Item = &'a ColumnSpec>,
        positive: Option<usize>,
    ) -> Self {
        let sign = if positive == Some(1) { -1 } else { 1 };
        let of_column = |it: &ColumnSpec| directions.get(&it.name).map_or(0, |way| sign * way);
        Self(columns.into_iter().map(of_column).collect())
    }

    pub fn fits(column: &ColumnSpec) -> bool {
        match &column.scaling {
            Scaling::Nominal => column.kind == Kind::Scalar(Scalar::Boolean),
            Scaling::Order(_) | Scaling::Flag => true,
            // A local time falls back when summer ends.
            scaling => scaling.uses_keys() && !scaling.has_parts_only() && scaling.zone().is_none(),
        }
    }

    pub fn binds(&self, column: usize) -> bool {
        self.0.get(column).is_some_and(|&way| way != 0)
    }

    /// Whether the first score may have a slope of this weight in a column.
    pub fn allows_slope(&self, column: usize, weight: f64) -> bool {
        self.0.get(column).is_none_or(|&way| f64::from(way) * weight >= 0.0)
    }

    /// Whether a rule that raises the first score, or lowers it, may have this condition.
    pub fn allows(&self, feature: &Feature, test: Test, raises: bool) -> bool {
        if !self.binds(feature.column) {
            return true;
        }
        let is_true = |level: u32| match &feature.axis {
            Axis::Nominal(labels) => labels[level as usize] != "false",
            _ => true,
        };
        let holds_above = match test {
            // The parts of a date repeat, so no test of them is monotone.
            _ if feature.part.is_some() => return false,
            Test::Null | Test::NotNull => return true,
            Test::AtLeast(_) => true,
            Test::Below(_) => false,
            Test::Equal(level) | Test::Has(level) | Test::Within(level) => is_true(level),
            Test::Distinct(level) => !is_true(level),
        };
        (holds_above == raises) == (self.0[feature.column] > 0)
    }
}

impl Model {
    /// The `directions` that every hypothesis keeps. An edited hypothesis may break one.
    pub fn kept_directions(&self, directions: &BTreeMap<String, i8>) -> BTreeMap<String, i8> {
        let monotone = Monotone::new(directions, self.scale.columns(), self.positive);
        let mut kept = directions.clone();
        for hypothesis in self.hypotheses.iter().filter(|it| it.weight != 0.0) {
            let raises = (hypothesis.weight > 0.0) == (hypothesis.class == 0);
            if let Some(slope) = self.slope_of(hypothesis)
                && !monotone.allows_slope(slope.column, if raises { 1.0 } else { -1.0 })
            {
                kept.remove(&self.scale.columns()[slope.column].name);
            }
            for attribute in hypothesis.premise.ones().map(|it| self.scale.attributes()[it]) {
                let feature = &self.scale.features()[attribute.feature];
                if !monotone.allows(feature, attribute.test, raises) {
                    kept.remove(&self.scale.columns()[feature.column].name);
                }
            }
        }
        kept
    }
}
