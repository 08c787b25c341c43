//! Labels that training never met.
//!
//! Left alone, such a label would pass `method IS DISTINCT FROM 'card'`, and be scored like the
//! rare labels from which this rule got its weight. So it is scored as the commonest label, in one
//! of two ways. A feature that has a level for every label knows a new one, and has a stand-in for
//! it. Any other feature gives the commonest label no level, so that rules cannot tell it from a
//! new one.

use std::cmp::Reverse;

use super::{Feature, Levels, Scale, Sort, Variable};
use crate::table::{Cells, Kind, NewLabels, Scalar, Scaling};

/// A model holds a value that no rule needs only if this many rows have it.
pub const SHARED_BY: usize = 3;
/// The most labels of a feature with a stand-in, by default, since exact rules may list them all.
const FEW_LABELS: usize = 32;
/// The commonest label represents new ones only if at least one row in this many has it. Otherwise
/// the labels that no rule names are typical enough.
const ROWS_PER_COMMONEST: u32 = 4;
/// If this many rows have rare labels, training can learn from them what a new label is like.
const TELLING_ROWS: u32 = 20;

/// A value that a model refuses to score.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stranger {
    Label {
        feature: usize,
    },
    Length {
        feature: usize,
        length: u32,
    },
    /// A text that spells no value, in a column that is read as numbers or dates.
    Text {
        column: usize,
    },
    /// NULL where a prediction needs a value. That prediction is NULL, and never an error.
    Missing {
        feature: usize,
    },
}

impl Stranger {
    pub fn feature(self) -> Option<usize> {
        match self {
            Self::Label { feature } | Self::Length { feature, .. } | Self::Missing { feature } => {
                Some(feature)
            }
            Self::Text { .. } => None,
        }
    }

    pub fn column(self, scale: &Scale) -> usize {
        match self {
            Self::Label { feature } | Self::Length { feature, .. } | Self::Missing { feature } => {
                scale.features()[feature].column
            }
            Self::Text { column } => column,
        }
    }
}

impl Variable<'_> {
    /// The rows of each label, and the code of the commonest, if a new label can occur and matters.
    fn label_counts(&self) -> Option<(Vec<u32>, usize)> {
        let is_open = matches!(*self.cells, Cells::Labels { .. })
            && self.spec.new_labels != NewLabels::AsInSql
            && self.spec.scaling != Scaling::Flag
            && self.spec.kind != Kind::Scalar(Scalar::Boolean);
        let counts = is_open.then(|| self.cells.code_counts())?;
        let commonest = (0..counts.len()).min_by_key(|&code| Reverse(counts[code]))?;
        Some((counts, commonest))
    }

    /// Whether a model may hold all labels. A model that must refuse new labels needs the rare ones
    /// too.
    fn may_list(&self, counts: &[u32]) -> bool {
        let is_public =
            || counts.len() <= FEW_LABELS && counts.iter().all(|&rows| rows as usize >= SHARED_BY);
        self.spec.new_labels.are_refused()
            || matches!(self.spec.scaling, Scaling::Order(_))
            || is_public()
    }

    pub(super) fn stand_in(&self, feature: &Feature) -> Option<u32> {
        let (counts, commonest) = self.label_counts().filter(|it| self.may_list(&it.0))?;
        let has_all = counts.len() <= feature.axis.labels().len();
        let levels = has_all.then(|| feature.code_levels(&self.cells))?;
        levels.iter().all(|&level| level < feature.other_level()).then_some(levels[commonest])
    }

    /// The code of the commonest label, if rules must not name it so that new labels are scored
    /// like it.
    pub fn unnamed_label(&self) -> Option<u32> {
        let (counts, commonest) = self.label_counts().filter(|it| !self.may_list(&it.0))?;
        let rare: u32 = counts.iter().filter(|&&rows| (rows as usize) < SHARED_BY).sum();
        let is_dominant = counts[commonest] >= counts.iter().sum::<u32>() / ROWS_PER_COMMONEST;
        (is_dominant && counts[commonest] as usize >= SHARED_BY && rare < TELLING_ROWS)
            .then_some(commonest as u32)
    }
}

impl Scale {
    pub fn refuses_new_labels(&self, feature: usize) -> bool {
        let feature = &self.features()[feature];
        feature.stand_in.is_some() && self.columns()[feature.column].new_labels.are_refused()
    }

    /// The columns that are to refuse new labels or unreadable texts, and had too many in training
    /// to know them all.
    pub fn unchecked_columns(&self) -> impl Iterator<Item = &str> {
        let is_checked = |column: usize| {
            self.features().iter().any(|it| it.column == column && it.stand_in.is_some())
        };
        let labelled = self.features().chunk_by(|a, b| a.column == b.column).map(|run| &run[0]);
        let labelled =
            labelled.filter(move |it| Sort::of(it) == Sort::Label && !is_checked(it.column));
        let specs = labelled.map(|it| &self.columns()[it.column]);
        let parsed = self.columns().iter().filter(|it| it.reading.is_parsed());
        specs
            .chain(parsed.filter(|it| it.missing_texts.is_none()))
            .filter(|it| {
                it.new_labels.are_refused()
                    && it.kind != Kind::Scalar(Scalar::Boolean)
                    && it.scaling != Scaling::Flag
            })
            .map(|it| &*it.name)
    }
}

/// The features that refuse a level, each with that level and what it stands for.
pub(super) struct LabelChecks(Vec<(usize, u32, Stranger)>);

impl LabelChecks {
    pub fn new(scale: &Scale) -> Self {
        let features =
            scale.features().iter().enumerate().filter(|it| scale.refuses_new_labels(it.0));
        let check = |(feature, it): (usize, &Feature)| {
            (feature, it.other_level(), Stranger::Label { feature })
        };
        Self(features.map(check).collect())
    }

    /// This check comes last, so that a value that is an error stays one.
    pub fn refuse_null(&mut self, feature: usize, null_level: u32) {
        self.0.push((feature, null_level, Stranger::Missing { feature }));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline(always)]
    pub fn run(&self, levels: &mut Levels) {
        for &(feature, level, stranger) in &self.0 {
            if levels.of_feature[feature] == level {
                levels.stranger.get_or_insert(stranger);
            }
        }
    }
}
