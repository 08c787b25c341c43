//! One partition of the rows for a column or JSON path that has several features: its labels as
//! they are and in learned orders, and a path's numbers.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Selection;
use crate::runtime::checkpoint;
use crate::scale::{Axis, Feature, Scale, Test};
use crate::table::Part;

/// Features by their increasing indexes, each with a level.
type NamedLevels = Vec<(usize, u32)>;

/// The features in runs that read the same value. A feature of numbers ends its run.
pub fn runs(scale: &Scale) -> impl Iterator<Item = Range<usize>> {
    let reads_same = |a: &Feature, b: &Feature| match (&a.part, &b.part, &b.axis) {
        _ if a.column != b.column || !has_labels(a) => false,
        (Some(Part::Json(a)), Some(Part::Json(b)), Axis::Interval(_)) => a.path == b.path,
        (a, part, _) => a == part && has_labels(b),
    };
    scale.features().chunk_by(reads_same).scan(0, |end, run| {
        *end += run.len();
        Some(*end - run.len()..*end)
    })
}

/// The runs with several features of labels. Their groups of labels need counts of their own in the
/// census.
pub fn counted_runs(scale: &Scale) -> impl Iterator<Item = Range<usize>> {
    runs(scale).filter(|run| run.len() > 1 && has_labels(&scale.features()[run.start + 1]))
}

fn has_labels(feature: &Feature) -> bool {
    matches!(feature.axis, Axis::Nominal(_) | Axis::Order(_))
}

/// Each label that the features of a run know, with its level in each feature that knows it.
pub fn levels_by_label<'a>(
    run: impl Iterator<Item = (usize, &'a Feature)>,
) -> BTreeMap<&'a str, NamedLevels> {
    let mut levels = BTreeMap::<_, NamedLevels>::new();
    for (index, feature) in run {
        for (label, level) in feature.axis.labels() {
            checkpoint();
            levels.entry(label).or_default().push((index, level));
        }
    }
    levels
}

/// The groups of labels that no feature of the run tells apart, keyed by their levels in the
/// features that know them.
fn groups(scale: &Scale, run: Range<usize>) -> BTreeMap<NamedLevels, Vec<String>> {
    let levels = levels_by_label(run.map(|index| (index, &scale.features()[index])));
    let mut groups = BTreeMap::<_, Vec<String>>::new();
    for (label, levels) in levels {
        checkpoint();
        groups.entry(levels).or_default().push(label.into());
    }
    groups
}

/// A feature with a level for each of the run's groups of labels.
pub fn feature_of_groups(scale: &Scale, run: Range<usize>) -> Feature {
    let first = &scale.features()[run.start];
    let axis = Axis::Order(groups(scale, run).into_values().collect());
    Feature { axis, typical: Vec::new(), stand_in: None, part: first.part.clone(), ..*first }
}

/// Rows that are at the same level in each feature of a run.
pub struct Block {
    pub selection: Selection,
    /// The share of the training rows in the block.
    pub share: f64,
    /// The block's level in some features. In the others it is at their [`foreign_level`].
    pub levels: NamedLevels,
}

/// The level of a value that the feature does not speak of.
pub fn foreign_level(feature: &Feature) -> u32 {
    if has_labels(feature) { feature.other_level() } else { feature.null_level() }
}

/// The level of a value in `feature`, whose index is `index`: the one in `levels`, or else the
/// [`foreign_level`].
pub fn level_among(levels: &NamedLevels, index: usize, feature: &Feature) -> u32 {
    let found = levels.binary_search_by_key(&index, |it| it.0);
    found.map_or(foreign_level(feature), |it| levels[it].1)
}

impl Block {
    pub fn meets(&self, scale: &Scale, parts: &[(usize, Vec<Test>)]) -> bool {
        checkpoint();
        parts.iter().all(|(index, tests)| {
            let feature = &scale.features()[*index];
            let level = level_among(&self.levels, *index, feature);
            tests.iter().all(|&test| feature.holds(test, feature.scored_level(level)))
        })
    }
}

/// Groups of labels, ranges of numbers from low to high, any other value, and NULL. `shares` are
/// those of each feature's levels, and `counts` are for the levels of [`feature_of_groups`].
pub fn partition(
    scale: &Scale,
    run: Range<usize>,
    shares: &[Vec<f64>],
    counts: &[u64],
) -> Vec<Block> {
    let (features, feature, groups) = (scale.features(), run.start, groups(scale, run.clone()));
    let total: f64 = counts.iter().map(|&it| it as f64).sum();
    let is_counted = counts.len() == groups.len() + 2 && total > 0.0;
    let mut but = Vec::from_iter(groups.values().flatten().cloned());
    but.sort_unstable();

    let of_groups = match is_counted {
        true => counts.iter().map(|&it| it as f64 / total).collect(),
        false => fitted_shares(&groups, shares),
    };
    let mut blocks = Vec::new();
    for ((levels, labels), share) in groups.into_iter().zip(of_groups) {
        blocks.push(Block { selection: Selection::Labels { feature, labels }, share, levels });
    }
    let numbers = Some(run.end - 1).filter(|&last| !has_labels(&features[last]));
    if let Some(feature) = numbers {
        blocks.extend((0..features[feature].other_level()).map(|level| Block {
            selection: Selection::Levels { feature, levels: level..level + 1 },
            share: shares[feature][level as usize],
            levels: vec![(feature, level)],
        }));
    }
    let missing = match is_counted {
        true => counts[counts.len() - 1] as f64 / total,
        false => shares[feature][features[feature].null_level() as usize],
    };
    // Estimated shares may add up to more than 1, and sums have rounding errors.
    let given: f64 = blocks.iter().map(|it| it.share).sum();
    let rest = 1.0 - missing - given;
    if rest < -1e-9 {
        blocks.iter_mut().for_each(|it| it.share *= (1.0 - missing) / given);
    }
    let selection = Selection::Others { feature, but, numbers };
    blocks.push(Block { selection, share: if rest > 1e-9 { rest } else { 0.0 }, levels: vec![] });
    let levels = run.map(|it| (it, features[it].null_level())).collect();
    blocks.push(Block { selection: Selection::Missing { feature }, share: missing, levels });
    blocks
}

/// Estimates the shares of groups of labels, by iterative proportional fitting to the shares of
/// each feature's levels. The estimates are exact where only one feature has labels.
fn fitted_shares(groups: &BTreeMap<NamedLevels, Vec<String>>, shares: &[Vec<f64>]) -> Vec<f64> {
    const ROUNDS: usize = 16;
    let mut members = BTreeMap::<(usize, u32), Vec<usize>>::new();
    for (group, levels) in groups.keys().enumerate() {
        checkpoint();
        levels.iter().for_each(|&level| members.entry(level).or_default().push(group));
    }
    let mut fitted = Vec::from_iter(groups.values().map(|labels| labels.len() as f64));
    for (&(feature, level), members) in (0..ROUNDS).flat_map(|_| &members) {
        checkpoint();
        let total: f64 = members.iter().map(|&it| fitted[it]).sum();
        for &group in members.iter().filter(|_| total > 0.0) {
            fitted[group] = fitted[group] / total * shares[feature][level as usize];
        }
    }
    fitted
}
