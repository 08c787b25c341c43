//! The whole effect of each label of a column that has several features.

use std::collections::{BTreeMap, BTreeSet};

use super::effect_charts::{Line, Values, features_of};
use crate::model::{Attribution, Bin, Effect, Selection};
use crate::render::term::labels_at;
use crate::runtime::checkpoint;
use crate::scale::{Feature, Scale};

/// A line for each group of labels that no feature tells apart, for any other label and for NULL.
pub fn by_label<'a>(
    scale: &'a Scale,
    attribution: &Attribution,
    effects: &[&Effect],
) -> Vec<Line<'a>> {
    let indexes =
        Vec::from_iter(BTreeSet::from_iter(effects.iter().flat_map(|it| features_of(it))));
    let features = Vec::from_iter(indexes.iter().map(|&it| &scale.features()[it]));
    let [others, nulls] = [Feature::other_level, Feature::null_level]
        .map(|level| Vec::from_iter(features.iter().copied().map(level)));
    let mut levels = BTreeMap::<&str, Vec<u32>>::new();
    for (place, feature) in features.iter().enumerate() {
        for (label, level) in feature.axis.labels() {
            checkpoint();
            levels.entry(label).or_insert_with(|| others.clone())[place] = level;
        }
    }
    let mut alike = BTreeMap::<Vec<u32>, Vec<&str>>::new();
    levels.into_iter().for_each(|(label, levels)| alike.entry(levels).or_default().push(label));

    let share = |place: usize, level: u32| attribution.level_shares(indexes[place])[level as usize];
    let line = |values, levels: &[u32], share, is_share_estimated| {
        let level_of = |feature| levels[indexes.partition_point(|&it| it < feature)];
        let mut bins = effects.iter().filter_map(|effect| bin_at(scale, effect, level_of));
        let mut sums = bins.next()?.effects.clone();
        bins.for_each(|bin| sums.iter_mut().zip(&bin.effects).for_each(|(sum, it)| *sum += it));
        Some(Line { values, share, is_share_estimated, effects: sums.into() })
    };
    let mut lines = Vec::new();
    for (levels, labels) in alike {
        // The level with the fewest labels tells best how common these are.
        let size =
            |place: usize| labels_at(&features[place].axis, [levels[place]].into_iter()).len();
        let named = (0..levels.len()).filter(|&place| levels[place] != others[place]);
        let Some((size, place)) = named.map(|place| (size(place), place)).min() else { continue };
        let (own, is_estimated) = (labels.len() as f64 / size as f64, size > labels.len());
        lines.extend(line(
            Values::Labels(labels),
            &levels,
            own * share(place, levels[place]),
            is_estimated,
        ));
    }
    let feature = indexes[0];
    lines.extend(line(
        Values::Selected(Selection::Missing { feature }),
        &nulls,
        share(0, nulls[0]),
        false,
    ));
    let rest = 1.0 - lines.iter().map(|line| line.share).sum::<f64>();
    let rest = (0..others.len()).map(|place| share(place, others[place])).fold(rest, f64::min);
    let but = Vec::from_iter(0..others[0]);
    lines.extend(line(Values::Selected(Selection::Others { feature, but }), &others, rest, true));
    lines
}

/// The bin of a row whose features are at these levels.
fn bin_at<'e>(
    scale: &Scale,
    effect: &'e Effect,
    level_of: impl Fn(usize) -> u32,
) -> Option<&'e Bin> {
    checkpoint();
    let is_below = |bin: &Bin| match &bin.selection {
        Selection::Levels { feature, levels } => levels.end <= level_of(*feature),
        _ => false,
    };
    let is_own = |bin: &&Bin| match &bin.selection {
        Selection::Levels { .. } | Selection::Missing { .. } => true,
        Selection::Others { feature, .. } => {
            level_of(*feature) != scale.features()[*feature].null_level()
        }
        Selection::Meeting { conditions, holds } => {
            *holds
                == conditions.iter().all(|(index, tests)| {
                    let feature = &scale.features()[*index];
                    tests
                        .iter()
                        .all(|&test| feature.holds(test, feature.scored_level(level_of(*index))))
                })
        }
    };
    effect.bins[effect.bins.partition_point(is_below)..].iter().find(is_own)
}
