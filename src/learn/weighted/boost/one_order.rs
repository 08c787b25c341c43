//! Joins the features of a column of many labels into one order, by their summed effect.
//!
//! Each learner has an order of its own, and a scorecard has room for only one.

use std::collections::BTreeMap;

use super::bins::effects;
use super::{Rule, RuleSet};
use crate::explain::{level_among, levels_by_label};
use crate::learn::weighted::data::{Column, Data, MAX_LEVELS, Values};
use crate::runtime::{Control, Result};
use crate::scale::{Axis, Feature, Nulls, Test};

/// For an additive `set` of one output. The order takes the place of a column's first feature.
/// Returns the features that were replaced, with their indexes.
pub fn join_orders(
    data: &mut Data,
    set: &mut RuleSet,
    control: &Control,
) -> Result<Vec<(usize, Column)>> {
    let mut replaced = Vec::new();
    for first in 0..data.columns.len() {
        let features = data.with_orders(first);
        // One order could not tell new labels from those without an effect.
        let lists_all = data.columns[first].feature.stand_in.is_some();
        if features.len() == 1 || data.columns[first].learned.is_some() || lists_all {
            continue;
        }
        control.check()?;
        let of_feature = |feature: usize| {
            let own = set.rules.iter().filter(|rule| rule.premise[0].feature == feature);
            effects(&data.columns[feature].feature, own)
        };
        let effects = Vec::from_iter(features.clone().map(of_feature));
        let Some((order, effects)) = joined(&data.columns[features.clone()], &effects) else {
            continue;
        };
        let (ranks, has_null_test) =
            (order.feature.other_level(), order.feature.nulls == Nulls::Value);
        let other = effects[ranks as usize];
        set.priors[0] += other;
        set.rules.retain(|rule| !features.contains(&rule.premise[0].feature));
        for (level, effect) in (0..).zip(effects) {
            let tests = [
                (level + 1 < ranks).then_some(Test::Below(level + 1)),
                (1..ranks).contains(&level).then_some(Test::AtLeast(level)),
                (level > ranks && has_null_test).then_some(Test::Null),
            ];
            let rule = Rule::on_feature(first, tests.into_iter().flatten(), effect - other);
            set.rules.extend((!rule.premise.is_empty()).then_some(rule));
        }
        replaced.push((first, std::mem::replace(&mut data.columns[first], order)));
    }
    Ok(replaced)
}

/// The order, and its effect at each level. `None` if it would have fewer than two ranks.
fn joined(columns: &[Column], effects: &[Vec<f64>]) -> Option<(Column, Vec<f64>)> {
    let features = Vec::from_iter(columns.iter().map(|column| &column.feature));
    let sum = |level_in: &dyn Fn(usize) -> u32| -> f64 {
        effects.iter().enumerate().map(|(place, own)| own[level_in(place) as usize]).sum()
    };
    let other = sum(&|place| features[place].other_level());
    let effect = |levels| sum(&|place| level_among(&levels, place, features[place]));
    let labels = levels_by_label(features.iter().copied().enumerate());
    let labels = labels.into_iter().map(|(label, levels)| (label, effect(levels)));
    let labels = Vec::from_iter(labels.filter(|it| it.1 != other));
    let [low, high] = [f64::min, f64::max].map(|end| labels.iter().map(|it| it.1).fold(other, end));
    let step = (high - low) / (MAX_LEVELS - 1) as f64;
    let steps = |effect: f64| ((effect - low) / step).round() as usize;
    let mut ranks = BTreeMap::<usize, Vec<String>>::new();
    labels
        .iter()
        .for_each(|&(label, effect)| ranks.entry(steps(effect)).or_default().push(label.into()));
    let (taken, ranks): (Vec<usize>, Vec<_>) = ranks.into_iter().unzip();
    let level_of = |effect: f64| match effect == other {
        true => taken.len() as u32,
        false => taken.partition_point(|&it| it < steps(effect)) as u32,
    };

    let (first, null) = (features[0], taken.len() as u32 + 1);
    let typical = |_| level_of(sum(&|place| features[place].typical[0]));
    let typical = first.typical.iter().map(typical).collect();
    let feature = Feature {
        axis: Axis::Order(ranks),
        typical,
        negations: false,
        part: first.part.clone(),
        ..*first
    };
    let of_rows = columns.iter().map(|column| match &column.values {
        Values::Levels(levels) => Some(levels),
        Values::Items(_) => None,
    });
    let of_rows: Vec<_> = of_rows.collect::<Option<_>>().filter(|_| taken.len() > 1)?;
    let mut levels = of_rows[0].clone();
    for (position, level) in levels.iter_mut().enumerate() {
        *level = match u32::from(*level) == first.null_level() {
            true => null,
            false => level_of(sum(&|place| of_rows[place][position].into())),
        } as u8;
    }
    let of_ranks = taken.iter().map(|&steps| low + steps as f64 * step);
    let effects = of_ranks.chain([other, sum(&|place| features[place].null_level())]).collect();
    Some((columns[0].with_levels(feature, levels), effects))
}
