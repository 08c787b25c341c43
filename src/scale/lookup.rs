//! Maps one value to the levels of the features that test it.

use super::{Axis, Feature, Levels, Scale};
use crate::table::{Cell, Dictionary, PaddedText};

pub struct Lookup {
    /// The first feature, if several share the lookup.
    pub feature: usize,
    pub sort: Sort,
    labels: Dictionary,
    /// One for each feature. Empty if there is a single feature whose levels are the labels' codes.
    translations: Vec<Translation>,
    other_level: u32,
    /// The index of a set's first `Has` attribute. `null_items` are the attributes that NULL has.
    first_item: u32,
    null_items: Vec<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sort {
    Key,
    Label,
    Items,
}

struct Translation {
    feature: usize,
    /// A level and a place among its labels: for each code, for any other label, and for NULL.
    levels: Vec<(u32, u32)>,
}

impl Sort {
    pub fn of(feature: &Feature) -> Self {
        match feature.axis {
            Axis::Interval(_) => Self::Key,
            Axis::Set(_) => Self::Items,
            _ => Self::Label,
        }
    }
}

impl Lookup {
    /// Only features of labels can share a lookup.
    pub fn new(scale: &Scale, indexes: &[usize]) -> Self {
        let features = indexes.iter().map(|&index| (index, &scale.features()[index]));
        let first = &scale.features()[indexes[0]];
        let labels = features.clone().flat_map(|(_, it)| it.axis.labels()).map(|it| it.0).collect();
        let are_codes_levels = indexes.len() == 1 && !matches!(first.axis, Axis::Order(_));
        let translations = features.filter(|_| !are_codes_levels);
        let first_item = scale.attributes_of(indexes[0]).start as u32;
        Self {
            feature: indexes[0],
            sort: Sort::of(first),
            translations: translations.map(|it| Translation::new(it, &labels)).collect(),
            labels,
            other_level: first.other_level(),
            first_item,
            null_items: first.typical_items().iter().map(|item| first_item + item).collect(),
        }
    }

    #[inline(always)]
    pub fn read(&self, cell: Cell, levels: &mut Levels) {
        match (self.sort, cell) {
            (Sort::Key, Cell::Key(key)) => levels.key_setter()(self.feature, key, false),
            (Sort::Key, _) => levels.key_setter()(self.feature, 0, true),
            (Sort::Label, Cell::Label(label)) => self.read_label(Some(label), levels),
            (Sort::Label, _) => self.read_label(None, levels),
            (Sort::Items, _) => self.read_items(cell, levels),
        }
    }

    /// For a lookup of the sort `Label`. `None` is NULL.
    #[inline(always)]
    pub fn read_label(&self, label: Option<&[u8]>, levels: &mut Levels) {
        self.read_code(self.code(label), levels);
    }

    #[inline(always)]
    pub fn code(&self, label: Option<&[u8]>) -> u32 {
        let unknown = self.labels.len() as u32;
        match label {
            Some(label) => self.labels.code_or(label, unknown),
            None => unknown + 1,
        }
    }

    #[inline(always)]
    pub fn read_code(&self, code: u32, levels: &mut Levels) {
        levels.of_feature[self.feature] = code;
        for Translation { feature, levels: translated } in &self.translations {
            (levels.of_feature[*feature], levels.places[*feature]) = translated[code as usize];
        }
    }

    /// Writes the [`Self::code`] of each label.
    #[inline(always)]
    pub fn codes<'t>(
        &self,
        labels: impl Iterator<Item = PaddedText<'t>> + Clone,
        codes: &mut [u32],
    ) {
        self.labels.codes_or(labels, self.labels.len() as u32, codes);
    }

    /// Like [`Self::read_code`] for many rows, without the labels' places. `levels` has a column as
    /// long as `codes` for each feature.
    #[inline(always)]
    pub(super) fn read_codes(&self, codes: &[u32], levels: &mut [u32]) {
        let column = |feature: usize| feature * codes.len()..(feature + 1) * codes.len();
        levels[column(self.feature)].copy_from_slice(codes);
        for Translation { feature, levels: translated } in &self.translations {
            for (level, &code) in levels[column(*feature)].iter_mut().zip(codes) {
                *level = translated[code as usize].0;
            }
        }
    }

    fn read_items(&self, cell: Cell, levels: &mut Levels) {
        let mut add = |item| self.add_item(self.labels.find(item), levels);
        match cell {
            Cell::Label(item) => add(item),
            Cell::Items(items) => items.iter().for_each(add),
            Cell::Null => levels.items.extend(&self.null_items),
            Cell::Key(_) | Cell::Bits(..) | Cell::Vector(_) => {}
        }
        levels.of_feature[self.feature] = self.other_level + u32::from(matches!(cell, Cell::Null));
    }

    #[inline(always)]
    pub fn add_item(&self, level: Option<u32>, levels: &mut Levels) {
        levels.items.extend(level.map(|level| self.first_item + level));
    }
}

impl Translation {
    fn new((index, feature): (usize, &Feature), labels: &Dictionary) -> Self {
        let mut levels = vec![(feature.other_level(), 0); labels.len() + 2];
        for level in 0..feature.other_level() {
            for (label, place) in feature.axis.labels_at(level).iter().zip(0..) {
                levels[labels.code_or(label.as_bytes(), 0) as usize] = (level, place);
            }
        }
        levels[labels.len() + 1].0 = feature.null_level();
        Self { feature: index, levels }
    }
}
