//! A variable's values sorted into levels, and the tests of a level that are attributes.

use std::slice;

use super::cut_index::CutIndex;
use crate::fca::BitSet;
use crate::runtime::simd;
use crate::table::{Cells, Dictionary, KeyList, Part, Table, json};

/// The ordinary levels of a feature, numbered from 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Axis {
    /// A level per label.
    Nominal(Vec<String>),
    /// Increasing keys. A value's level is the number of cuts that do not exceed it.
    Interval(Vec<i64>),
    /// The labels of each level, from low to high.
    Order(Vec<Vec<String>>),
    /// A level per label; the group at the same index holds it and its descendants.
    Taxonomy(Vec<Group>),
    /// A level per item. A row has any number of them.
    Set(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub label: String,
    /// The levels of the label and of its descendants, in increasing order.
    pub members: Vec<u32>,
}

/// How a feature treats NULL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nulls {
    /// NULL has no attribute at all.
    Absent,
    /// NULL is distinct from every label, but training met none, so there is no `IS NULL`.
    Unseen,
    /// Training met too few NULLs to learn from. There is no `IS NULL`, and a rule's text says
    /// whether NULL passes.
    Rare,
    Value,
}

/// An attribute of one feature; [`Feature::passing`] gives its meaning. The order of the variants
/// is the order of the attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Test {
    Equal(u32),
    Distinct(u32),
    Below(u32),
    AtLeast(u32),
    Within(u32),
    Has(u32),
    Null,
    NotNull,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Feature {
    /// An index into the scale's columns. A column may have several features, or none.
    pub column: usize,
    pub part: Option<Part>,
    pub axis: Axis,
    pub nulls: Nulls,
    /// What NULL is scored as, if anything: one level, or the increasing items of a set.
    pub typical: Vec<u32>,
    /// If the axis has every label that training met: the level that any other is scored as.
    pub stand_in: Option<u32>,
    /// Whether there are `Distinct` and `NotNull` attributes.
    pub negations: bool,
}

impl Test {
    pub fn level(&mut self) -> Option<&mut u32> {
        use Test::*;
        match self {
            Equal(level) | Distinct(level) | Below(level) | AtLeast(level) => Some(level),
            Within(level) | Has(level) => Some(level),
            Null | NotNull => None,
        }
    }
}

impl Axis {
    #[inline]
    pub fn levels(&self) -> u32 {
        (match self {
            Self::Nominal(labels) | Self::Set(labels) => labels.len(),
            Self::Interval(cuts) => cuts.len() + 1,
            Self::Order(ranks) => ranks.len(),
            Self::Taxonomy(groups) => groups.len(),
        }) as u32
    }

    pub fn is_ordered(&self) -> bool {
        matches!(self, Self::Interval(_) | Self::Order(_))
    }

    /// Every label with its level.
    pub fn labels(&self) -> Vec<(&str, u32)> {
        match self {
            Self::Nominal(labels) | Self::Set(labels) => {
                labels.iter().map(String::as_str).zip(0..).collect()
            }
            Self::Interval(_) => Vec::new(),
            Self::Order(ranks) => (ranks.iter().zip(0..))
                .flat_map(|(labels, level)| labels.iter().map(move |label| (&**label, level)))
                .collect(),
            Self::Taxonomy(groups) => groups.iter().map(|group| &*group.label).zip(0..).collect(),
        }
    }

    pub fn labels_at(&self, level: u32) -> &[String] {
        match self {
            Self::Nominal(labels) | Self::Set(labels) => slice::from_ref(&labels[level as usize]),
            Self::Order(ranks) => &ranks[level as usize],
            Self::Taxonomy(groups) => slice::from_ref(&groups[level as usize].label),
            Self::Interval(_) => &[],
        }
    }

    fn restricted(&self, levels: &[usize]) -> Self {
        let pick = |labels: &[String]| levels.iter().map(|&level| labels[level].clone()).collect();
        match self {
            Self::Nominal(labels) => Self::Nominal(pick(labels)),
            Self::Set(items) => Self::Set(pick(items)),
            Self::Interval(cuts) => {
                Self::Interval(levels[1..].iter().map(|&at| cuts[at - 1]).collect())
            }
            Self::Order(ranks) => {
                let ends = levels[1..].iter().copied().chain([ranks.len()]);
                Self::Order(
                    levels.iter().zip(ends).map(|(&at, end)| ranks[at..end].concat()).collect(),
                )
            }
            Self::Taxonomy(groups) => {
                let renumber =
                    |&old: &u32| Some(levels.binary_search(&(old as usize)).ok()? as u32);
                let group = |&level: &usize| Group {
                    label: groups[level].label.clone(),
                    members: groups[level].members.iter().filter_map(renumber).collect(),
                };
                Self::Taxonomy(levels.iter().map(group).collect())
            }
        }
    }

    pub(super) fn is_well_formed(&self) -> bool {
        let labels = self.labels();
        let distinct: Dictionary = labels.iter().map(|(label, _)| label).collect();
        let is_group = |group: &Group| {
            group.members.is_sorted() && group.members.iter().all(|&level| level < self.levels())
        };
        distinct.len() == labels.len()
            && match self {
                Self::Interval(cuts) => cuts.is_sorted_by(|a, b| a < b),
                Self::Taxonomy(groups) => groups.iter().all(is_group),
                _ => true,
            }
    }
}

impl Feature {
    /// A feature of a table's first column, with negations and tests for NULL.
    #[cfg(test)]
    pub fn with_every_test(axis: Axis) -> Self {
        Self {
            column: 0,
            part: None,
            axis,
            nulls: Nulls::Value,
            typical: vec![],
            stand_in: None,
            negations: true,
        }
    }

    /// The level of a label that the axis lacks, and of a set that is not NULL.
    #[inline]
    pub fn other_level(&self) -> u32 {
        self.axis.levels()
    }

    /// The level of NULL, which is the last.
    #[inline]
    pub fn null_level(&self) -> u32 {
        self.axis.levels() + 1
    }

    /// The level whose attributes a row at `level` has.
    #[inline]
    pub fn scored_level(&self, level: u32) -> u32 {
        match (&self.axis, &self.typical[..]) {
            (Axis::Set(_), _) => level,
            (_, &[typical]) if level == self.null_level() => typical,
            _ if level == self.other_level() => self.stand_in.unwrap_or(level),
            _ => level,
        }
    }

    /// The items that NULL is scored with.
    pub fn typical_items(&self) -> &[u32] {
        if let Axis::Set(_) = self.axis { &self.typical } else { &[] }
    }

    /// The feature's attributes, in order.
    pub fn tests(&self) -> Vec<Test> {
        let levels = self.axis.levels();
        let distinct_levels = if self.negations { levels } else { 0 };
        let mut tests: Vec<Test> = match self.axis {
            Axis::Nominal(_) => (0..levels)
                .map(Test::Equal)
                .chain((0..distinct_levels).map(Test::Distinct))
                .collect(),
            Axis::Interval(_) | Axis::Order(_) => {
                (1..levels).map(Test::Below).chain((1..levels).map(Test::AtLeast)).collect()
            }
            Axis::Taxonomy(_) => (0..levels).map(Test::Within).collect(),
            Axis::Set(_) => (0..levels).map(Test::Has).collect(),
        };
        if self.nulls == Nulls::Value {
            tests.push(Test::Null);
            // The widest interval is a pattern too, and NULL lies outside it.
            if self.negations || self.axis.is_ordered() {
                tests.push(Test::NotNull);
            }
        }
        tests
    }

    /// The levels that every restriction keeps: the lowest, if they are ordered.
    pub fn base_levels(&self) -> BitSet {
        BitSet::from_members(self.axis.levels() as usize, self.axis.is_ordered().then_some(0))
    }

    /// The feature with only these increasing levels, and its tests in the levels of `self`. An
    /// ordered level that is left out joins the one below it.
    pub fn restricted(&self, levels: &[usize]) -> (Self, Vec<Test>) {
        let renumber = |&level: &u32| match levels.binary_search(&(level as usize)) {
            Ok(kept) => Some(kept as u32),
            Err(_) if matches!(self.axis, Axis::Set(_)) => None,
            Err(above) if self.axis.is_ordered() && level < self.other_level() => {
                Some(above as u32 - 1)
            }
            Err(_) => Some(levels.len() as u32),
        };
        let (axis, typical) = (self.axis.restricted(levels), self.typical.iter());
        let typical = typical.filter_map(renumber).collect();
        let stand_in = self.stand_in.filter(|_| levels.len() == self.other_level() as usize);
        let feature = Self { axis, typical, stand_in, part: self.part.clone(), ..*self };
        let mut tests = feature.tests();
        for level in tests.iter_mut().filter_map(Test::level) {
            *level = levels[*level as usize] as u32;
        }
        (feature, tests)
    }

    /// For people to read: the feature's label in a row of a table that has the scale's columns.
    pub fn label_in(&self, table: &Table, row: usize) -> Option<String> {
        let column = &table.columns[self.column];
        let Some(Part::Json(part)) = &self.part else { return column.label(row) };
        let (leaves, path) = (column.cells.dictionary()?, part.joined_path());
        let mut own =
            column.cells.items(row).iter().filter_map(|&it| json::split_leaf(leaves.get(it)));
        own.find(|leaf| leaf.0 == path).map(|leaf| String::from_utf8_lossy(leaf.2).into())
    }

    /// The level of each code in the dictionary of `cells`.
    pub fn code_levels(&self, cells: &Cells) -> Vec<u32> {
        let Some(dictionary) = cells.dictionary() else { return Vec::new() };
        let mut levels = vec![self.other_level(); dictionary.len()];
        for (label, level) in self.axis.labels() {
            if let Some(code) = dictionary.find(label.as_bytes()) {
                levels[code as usize] = level;
            }
        }
        levels
    }

    /// Calls `visit` with each row of the feature's variable and its level.
    #[inline]
    pub fn for_each_level(&self, cells: &Cells, mut visit: impl FnMut(usize, u32)) {
        let (other, null) = (self.other_level(), self.scored_level(self.null_level()));
        match (cells, &self.axis) {
            (Cells::Keys { keys, nulls }, Axis::Interval(cuts)) => {
                let cuts = CutIndex::new(cuts);
                match keys {
                    KeyList::Wide(keys) => simd::dispatch(
                        #[inline(always)]
                        || {
                            for (row, &key) in keys.iter().enumerate() {
                                visit(row, if nulls.has(row) { null } else { cuts.level(key) });
                            }
                        },
                    ),
                    KeyList::Coded(codes, book) => {
                        let mut levels = Vec::from_iter(book.keys.iter().map(|&it| cuts.level(it)));
                        levels[0] = null;
                        for (row, &code) in codes.iter().enumerate() {
                            visit(row, levels[usize::from(code)]);
                        }
                    }
                }
            }
            (Cells::Labels { codes, .. }, _) => {
                let levels = self.code_levels(cells);
                for (row, &code) in codes.iter().enumerate() {
                    visit(row, levels.get(code as usize).copied().unwrap_or(null));
                }
            }
            _ => (0..cells.rows())
                .for_each(|row| visit(row, if cells.is_null(row) { null } else { other })),
        }
    }
}
