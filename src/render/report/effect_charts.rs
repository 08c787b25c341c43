//! A model's effects, gathered into one chart for each column or part of a column.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::explain::{Bin, Effect, Effects, Selection};
use crate::model::Model;
use crate::runtime::checkpoint;
use crate::scale::Axis;
use crate::table::Scaling;

#[derive(Clone)]
pub struct Line<'a> {
    pub selection: Selection,
    /// The share of the training rows.
    pub share: f64,
    /// An effect for each of [`Effects::classes`].
    pub effects: Cow<'a, [f64]>,
}

impl<'a> Line<'a> {
    fn of(Bin { selection, share, effects }: &'a Bin) -> Self {
        Self { selection: selection.clone(), share: *share, effects: effects.into() }
    }

    /// The largest of its effects.
    pub fn reach(&self) -> f64 {
        self.effects.iter().fold(0.0, |most, effect| effect.abs().max(most))
    }
}

pub struct Chart<'a> {
    pub column: usize,
    /// `None` for the words or items of the column, each against a row without it.
    pub feature: Option<usize>,
    /// The lines of ranges, from low to high.
    pub ranges: Vec<Line<'a>>,
    /// The other lines, strongest first.
    pub labels: Vec<Line<'a>>,
    /// The mean size of the effect on a training row.
    pub strength: f64,
}

pub struct EffectCharts<'a> {
    pub effects: &'a Effects<'a>,
    /// The charts, strongest first.
    pub list: Vec<Chart<'a>>,
}

impl<'a> EffectCharts<'a> {
    pub fn new(model: &Model, effects: &'a Effects<'a>) -> Self {
        let mut groups = BTreeMap::<_, Vec<&Effect>>::new();
        for effect in &effects.list {
            groups.entry((effect.column, feature_of(effect))).or_default().push(effect);
        }
        let rows = Vec::from_iter(effects.classes.iter().map(|&it| model.classes[it].rows as f64));
        let chart = |((_, feature), group): (_, Vec<_>)| Chart::new(model, feature, &group, &rows);
        let mut list = Vec::from_iter(groups.into_iter().map(chart));
        list.retain(|chart| chart.strength > 0.0);
        list.sort_by(|a, b| b.strength.total_cmp(&a.strength));
        Self { effects, list }
    }
}

impl<'a> Chart<'a> {
    /// `rows` has the number of training rows of each effect's class.
    fn new(model: &Model, feature: Option<usize>, group: &[&'a Effect], rows: &[f64]) -> Self {
        let column = group[0].column;
        let mut lines: Vec<_> = match feature {
            Some(_) => group[0].bins.iter().map(Line::of).collect(),
            None => group.iter().filter_map(|it| against_absence(it)).collect(),
        };
        lines.retain(|line| line.share > 0.0);
        let strength = match feature {
            Some(_) => lines.iter().map(|it| it.share * size(&it.effects, rows)).sum(),
            None => (group.iter().flat_map(|it| &it.bins))
                .map(|it| it.share * size(&it.effects, rows))
                .sum(),
        };
        let has_ranges = feature.is_some_and(|it| {
            matches!(model.scale.features()[it].axis, Axis::Interval(_))
                || matches!(model.scale.columns()[column].scaling, Scaling::Order(_))
        });
        let is_range =
            |line: &Line| has_ranges && matches!(line.selection, Selection::Levels { .. });
        let (ranges, labels): (_, Vec<_>) = lines.into_iter().partition(is_range);
        let with_weight = |it: Line<'a>| (it.share.sqrt() * size(&it.effects, rows), it);
        let mut labels = Vec::from_iter(labels.into_iter().map(with_weight));
        labels.sort_by(|a, b| b.0.total_cmp(&a.0));
        Self {
            column,
            feature,
            ranges,
            labels: labels.into_iter().map(|it| it.1).collect(),
            strength,
        }
    }
}

/// How far effects move a row. With several classes only the differences count, and common classes
/// count most.
fn size(effects: &[f64], rows: &[f64]) -> f64 {
    checkpoint();
    let mean = |term: &dyn Fn(f64) -> f64| {
        effects.iter().zip(rows).map(|(&it, rows)| term(it) * rows).sum::<f64>()
            / rows.iter().sum::<f64>()
    };
    let centre = if effects.len() > 1 { mean(&|effect| effect) } else { 0.0 };
    mean(&|effect| (effect - centre).abs())
}

/// The feature that has the effect's ranges, if it has any. A word or item has none.
fn feature_of(effect: &Effect) -> Option<usize> {
    effect.cause.filter(|it| it.item.is_none()).map(|it| it.features.end - 1)
}

fn against_absence<'a>(effect: &'a Effect) -> Option<Line<'a>> {
    let [met, absent] = &effect.bins[..] else { return None };
    let effects = met.effects.iter().zip(&absent.effects).map(|(met, absent)| met - absent);
    Some(Line { effects: effects.collect(), ..Line::of(met) })
}

/// At most `most` ranges with about equal shares, each with the mean effects of its parts.
pub fn joined<'a>(ranges: &[Line<'a>], most: usize) -> Vec<Line<'a>> {
    let all: f64 = ranges.iter().map(|line| line.share).sum();
    let (mut joined, mut passed, mut last) = (Vec::<Line>::new(), 0.0, None);
    for line in ranges {
        let group = Some(((passed + line.share / 2.0) / all * most as f64) as usize);
        match (joined.last_mut().filter(|_| group == last && ranges.len() > most), &line.selection)
        {
            (
                Some(Line { selection: Selection::Levels { levels, .. }, share, effects, .. }),
                Selection::Levels { levels: next, .. },
            ) => {
                (levels.end, *share) = (next.end, *share + line.share);
                for (mean, effect) in effects.to_mut().iter_mut().zip(&*line.effects) {
                    *mean += (effect - *mean) * line.share / *share;
                }
            }
            _ => joined.push(line.clone()),
        }
        (passed, last) = (passed + line.share, group);
    }
    joined
}
