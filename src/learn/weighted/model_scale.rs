//! The model's scale: the working features cut down to the levels that premises use.

use super::data::{Column, Data};
use super::learner::Rule;
use crate::fca::BitSet;
use crate::scale::{self, Attribute, Axis, ColumnSpec, Feature, Scale, Test};

pub struct ModelScale {
    pub scale: Scale,
    /// Each of the scale's attributes in terms of the working features; increasing.
    pub working: Vec<Attribute>,
}

impl ModelScale {
    pub fn new(data: &Data, columns: Vec<ColumnSpec>, rules: &[Rule]) -> scale::Result<Self> {
        let mut used = vec![None::<BitSet>; data.columns.len()];
        for attribute in rules.iter().flat_map(|rule| &rule.premise) {
            let levels = data.columns[attribute.feature].feature.axis.levels() as usize;
            let used = used[attribute.feature].get_or_insert_with(|| BitSet::empty(levels));
            let mut test = attribute.test;
            level_of(&mut test).into_iter().for_each(|level| used.insert(*level as usize));
        }
        let (mut features, mut working) = (Vec::new(), Vec::new());
        for (index, (column, used)) in data.columns.iter().zip(used).enumerate() {
            let Some(levels) = kept_levels(column, used) else { continue };
            let feature = Feature {
                axis: restricted(&column.feature.axis, &levels),
                part: column.feature.part.clone(),
                ..column.feature
            };
            working.extend(feature.tests().into_iter().map(|mut test| {
                level_of(&mut test)
                    .into_iter()
                    .for_each(|level| *level = levels[*level as usize] as u32);
                Attribute { feature: index, test }
            }));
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

fn level_of(test: &mut Test) -> Option<&mut u32> {
    use Test::*;
    match test {
        Equal(level) | Distinct(level) | Below(level) | AtLeast(level) => Some(level),
        Within(level) | Has(level) => Some(level),
        Null | NotNull => None,
    }
}

/// The working level at which each of the model's levels starts, if the feature is kept.
fn kept_levels(column: &Column, used: Option<BitSet>) -> Option<Vec<usize>> {
    if column.is_fixed {
        return Some((0..column.feature.axis.levels() as usize).collect());
    }
    let mut used = used?;
    if let Axis::Interval(_) | Axis::Order(_) = column.feature.axis {
        used.insert(0);
    }
    Some(used.ones().collect())
}

fn restricted(axis: &Axis, levels: &[usize]) -> Axis {
    let pick = |labels: &[String]| levels.iter().map(|&level| labels[level].clone()).collect();
    match axis {
        Axis::Nominal(labels) => Axis::Nominal(pick(labels)),
        Axis::Set(items) => Axis::Set(pick(items)),
        Axis::Interval(cuts) => {
            Axis::Interval(levels[1..].iter().map(|&at| cuts[at - 1]).collect())
        }
        Axis::Order(ranks) => {
            let ends = levels[1..].iter().copied().chain([ranks.len()]);
            Axis::Order(levels.iter().zip(ends).map(|(&at, end)| ranks[at..end].concat()).collect())
        }
        Axis::Taxonomy(_) => axis.clone(),
    }
}
