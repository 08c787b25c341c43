//! An additive model of two classes in whole points.

use std::collections::{BTreeMap, BTreeSet};
use std::f64::consts::LN_2;

use super::{Effect, Effects, Selection};
use crate::model::Model;

/// A row has `points` where the odds against the class are `odds` to 1. Each doubling of the odds
/// adds `doubling` points.
#[derive(Clone, Copy)]
pub struct PointScale {
    pub points: f64,
    pub odds: f64,
    pub doubling: f64,
}

/// A row's score is the base plus the points of all its answers. All are whole numbers.
pub struct Scorecard<'e> {
    pub base: f64,
    pub lines: Vec<(&'e Effect<'e>, Selection, f64)>,
    /// For each slope: the index of its hypothesis, its points for a distance of 10ⁿ, and n.
    pub slopes: Vec<(usize, f64, i32)>,
}

impl<'e> Scorecard<'e> {
    /// `effects` must be exact, and come from a model of two classes. Points count against `class`.
    pub fn new(model: &Model, effects: &'e Effects, class: usize, scale: PointScale) -> Self {
        let per_log_odds = scale.doubling / LN_2;
        let factor = if effects.classes[0] == class { -per_log_odds } else { per_log_odds };
        let mut base =
            scale.points - per_log_odds * libm::log(scale.odds) + factor * effects.averages[0];
        let mut lines = Vec::new();
        for effect in &effects.list {
            // The base takes the fractional points of the commonest bin, so that most rows lose
            // nothing by rounding. For a word it takes all the points of the word's absence, which
            // then needs no line.
            let (mut bins, mut taken) = (&effect.bins[..], 0.0);
            if let [present @ .., absent] = bins
                && let Selection::Meeting { .. } = absent.selection
            {
                (bins, taken) = (present, factor * absent.effects[0]);
            } else if let Some(bin) = bins.iter().max_by(|a, b| a.share.total_cmp(&b.share)) {
                taken = factor * bin.effects[0] - (factor * bin.effects[0]).round();
            }
            base += taken;
            let points = bins.iter().map(|it| (factor * it.effects[0] - taken).round());
            if points.clone().any(|points| points != 0.0) {
                let answers = merged(model, bins.iter().map(|it| &it.selection).zip(points));
                lines.extend(answers.into_iter().map(|(answer, points)| (effect, answer, points)));
            }
        }
        // Three digits of points lose little by rounding.
        let per_power = |&(index, effect): &(usize, f64)| {
            let power = 2 - libm::log10((factor * effect).abs()).floor() as i32;
            (index, (factor * effect * libm::exp10(power.into())).round(), power)
        };
        let slopes =
            effects.slopes.iter().filter(|it| (factor * it.1).is_normal()).map(per_power).collect();
        Self { base: base.round(), lines, slopes }
    }
}

/// Joins neighbouring ranges that have equal points, and all labels that have equal points. The
/// labels are ordered by their points.
fn merged<'a>(
    model: &Model,
    bins: impl Iterator<Item = (&'a Selection, f64)>,
) -> Vec<(Selection, f64)> {
    let (mut labels, mut rest) = (BTreeMap::<_, Vec<String>>::new(), Vec::new());
    for (selection, points) in bins {
        match (selection, rest.last_mut()) {
            (Selection::Levels { feature, levels }, _)
                if !model.scale.features()[*feature].axis.is_ordered() =>
            {
                let axis = &model.scale.features()[*feature].axis;
                let own = levels.clone().flat_map(|level| axis.labels_at(level)).cloned();
                labels.entry((points as i64, *feature)).or_default().extend(own);
            }
            (Selection::Labels { feature, labels: own }, _) => {
                labels.entry((points as i64, *feature)).or_default().extend_from_slice(own);
            }
            (
                Selection::Levels { levels: next, .. },
                Some((Selection::Levels { levels, .. }, last)),
            ) if *last == points => {
                levels.end = next.end;
            }
            (&Selection::Others { feature, ref but, numbers }, _) => {
                let alike = labels.remove(&(points as i64, feature)).unwrap_or_default();
                let alike = BTreeSet::from_iter(alike);
                let but = but.iter().filter(|&it| !alike.contains(it)).cloned().collect();
                rest.push((Selection::Others { feature, but, numbers }, points));
            }
            _ => rest.push((selection.clone(), points)),
        }
    }
    let labels = labels.into_iter();
    labels
        .map(|((points, feature), labels)| (Selection::Labels { feature, labels }, points as f64))
        .chain(rest)
        .collect()
}
