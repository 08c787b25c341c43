//! An additive model of two classes in whole points.

use std::f64::consts::LN_2;

use super::{Effect, Effects, Selection};

/// A row has `points` where the odds against the class are `odds` to 1, and `doubling` more where
/// they are twice that.
#[derive(Clone, Copy)]
pub struct PointScale {
    pub points: f64,
    pub odds: f64,
    pub doubling: f64,
}

/// A row's score is the base and the points of all lines that select it. All are whole numbers.
pub struct Scorecard<'e> {
    pub base: f64,
    pub lines: Vec<(&'e Effect<'e>, Selection, f64)>,
}

impl<'e> Scorecard<'e> {
    /// `effects` are exact, and those of two classes. Points count against `class`.
    pub fn new(effects: &'e Effects, class: usize, scale: PointScale) -> Self {
        let per_log_odds = scale.doubling / LN_2;
        let factor = if effects.classes[0] == class { -per_log_odds } else { per_log_odds };
        let mut base =
            scale.points - per_log_odds * libm::log(scale.odds) + factor * effects.averages[0];
        let mut lines = Vec::new();
        for effect in &effects.list {
            // The base takes the fraction of the commonest bin, so that most rows lose least by
            // rounding. It takes all of a word's absence, which then needs no line.
            let commonest = effect.bins.iter().max_by(|a, b| a.share.total_cmp(&b.share));
            let taken = match (&effect.bins[..], commonest) {
                ([_, absent], _) if is_absence(&absent.selection) => factor * absent.effects[0],
                (_, bin) => {
                    bin.map_or(0.0, |it| factor * it.effects[0] - (factor * it.effects[0]).round())
                }
            };
            base += taken;
            let mut own: Vec<(Selection, f64)> = Vec::new();
            for bin in effect.bins.iter().filter(|bin| !is_absence(&bin.selection)) {
                let points = (factor * bin.effects[0] - taken).round();
                match (own.last_mut(), &bin.selection) {
                    (
                        Some((Selection::Levels { levels, .. }, last)),
                        Selection::Levels { levels: next, .. },
                    ) if *last == points => levels.end = next.end,
                    (_, selection) => own.push((selection.clone(), points)),
                }
            }
            if own.iter().any(|&(_, points)| points != 0.0) {
                lines
                    .extend(own.into_iter().map(|(selection, points)| (effect, selection, points)));
            }
        }
        Self { base: base.round(), lines }
    }
}

fn is_absence(selection: &Selection) -> bool {
    matches!(selection, Selection::Meeting { holds: false, .. })
}
