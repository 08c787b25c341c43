//! The model's scale: the working features cut down to the levels that premises use.

use crate::fca::BitSet;
use crate::learn::weighted::boost::Rule;
use crate::learn::weighted::data::Data;
use crate::scale::{Attribute, Scale};
use crate::table::{self, ColumnSpec};

pub struct ModelScale {
    pub scale: Scale,
    /// Each of the scale's attributes in terms of the working features; increasing.
    pub working: Vec<Attribute>,
}

impl ModelScale {
    pub fn new(data: &Data, columns: Vec<ColumnSpec>, rules: &[Rule]) -> table::Result<Self> {
        let mut used = vec![None::<BitSet>; data.columns.len()];
        for attribute in rules.iter().flat_map(|rule| &rule.premise) {
            let feature = &data.columns[attribute.feature].feature;
            let used = used[attribute.feature].get_or_insert_with(|| feature.base_levels());
            let mut test = attribute.test;
            test.level().into_iter().for_each(|level| used.insert(*level as usize));
        }
        let (mut features, mut working) = (Vec::new(), Vec::new());
        for (index, (column, used)) in data.columns.iter().zip(used).enumerate() {
            // A label that no rule names shares its level with new labels, and need not stand in.
            let is_named = |level: u32| used.as_ref().is_some_and(|used| used.has(level as usize));
            let refuses = columns[column.feature.column].new_labels.are_refused();
            let lists_all = column.feature.stand_in.is_some_and(|it| refuses || is_named(it));
            let all = (column.is_fixed || lists_all)
                .then(|| BitSet::full(column.feature.axis.levels() as usize));
            let Some(levels) = all.or(used) else { continue };
            let (feature, tests) = column.feature.restricted(&levels.ones().collect::<Vec<_>>());
            working.extend(tests.into_iter().map(|test| Attribute { feature: index, test }));
            features.push(feature);
        }
        Ok(Self { scale: Scale::new(columns, features)?, working })
    }

    /// A premise of one of the rules, as attributes of the scale.
    pub fn attributes(&self, premise: &[Attribute]) -> BitSet {
        let index = |attribute| self.working.partition_point(|it| it < attribute);
        BitSet::from_members(self.working.len(), premise.iter().map(index))
    }
}
