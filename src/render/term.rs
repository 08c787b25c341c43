//! What a feature's tests say, apart from the language that says it.

use std::ops::Range;

use crate::scale::{Axis, Feature, Passing, Test};
use crate::table::{Kind, Ordered};

pub enum Term<'a> {
    Among(Vec<&'a str>),
    NotAmong {
        labels: Vec<&'a str>,
        excludes_null: bool,
    },
    /// `low <= value < high`, as labels; at least one is given.
    Between {
        low: Option<String>,
        high: Option<String>,
    },
    /// The only whole number or day between two bounds.
    Exactly(String),
    Has(&'a str),
    Null,
    NotNull,
}

/// The terms whose conjunction is `tests`, as `Scale::conditions` gives them.
pub fn terms<'a>(feature: &'a Feature, kind: Kind, tests: &[Test]) -> Vec<Term<'a>> {
    let (of_values, of_null) = tests.split_at(tests.partition_point(|&test| test < Test::Null));
    let says_not_null = of_null.contains(&Test::NotNull);
    let mut terms = Vec::new();
    match &feature.axis {
        _ if of_values.is_empty() => terms.extend(says_not_null.then_some(Term::NotNull)),
        Axis::Nominal(labels) | Axis::Set(labels) => {
            let label = |level: u32| &*labels[level as usize];
            let (mut unwanted, mut excludes_null) = (Vec::new(), says_not_null);
            for passing in of_values.iter().map(|&test| feature.passing(test)) {
                match passing {
                    Passing::Item(item) => terms.push(Term::Has(label(item))),
                    Passing::AllBut { level, .. } => {
                        unwanted.push(label(level));
                        excludes_null |= !passing.contains(feature.null_level());
                    }
                    _ => terms.push(Term::Among(passing.ranges().flatten().map(label).collect())),
                }
            }
            terms.extend(
                (!unwanted.is_empty())
                    .then_some(Term::NotAmong { labels: unwanted, excludes_null }),
            );
        }
        Axis::Interval(cuts) => {
            let ranges = of_values.iter().flat_map(|&test| feature.passing(test).ranges());
            let common = (ranges.filter(|levels| !levels.is_empty()))
                .fold(0..u32::MAX, |a, b| a.start.max(b.start)..a.end.min(b.end));
            terms.push(between(cuts, common, kind));
        }
        axis => terms.push(Term::Among(labels_at(axis, feature.levels_passing(of_values)))),
    }
    terms.extend(of_null.contains(&Test::Null).then_some(Term::Null));
    terms
}

/// The values at some of a feature's ordinary levels.
pub fn at_levels(feature: &Feature, kind: Kind, levels: Range<u32>) -> Term<'_> {
    match &feature.axis {
        Axis::Interval(_) if levels.len() == feature.axis.levels() as usize => Term::NotNull,
        Axis::Interval(cuts) => between(cuts, levels, kind),
        axis => Term::Among(labels_at(axis, levels)),
    }
}

pub fn labels_at(axis: &Axis, levels: impl Iterator<Item = u32>) -> Vec<&str> {
    levels.flat_map(|level| axis.labels_at(level)).map(String::as_str).collect()
}

fn between(cuts: &[i64], levels: Range<u32>, kind: Kind) -> Term<'static> {
    // No cut lies below the lowest level or above the highest.
    let cut_below = |level: u32| cuts.get(level.checked_sub(1)? as usize).copied();
    let (low, high) = (cut_below(levels.start), cut_below(levels.end));
    let ordered = kind.ordered().unwrap_or(Ordered::Numeric);
    match low.filter(|low| low.checked_add(1).is_some_and(|next| Some(next) == high)) {
        Some(only) if matches!(ordered, Ordered::Integer | Ordered::Date) => {
            Term::Exactly(ordered.label(only))
        }
        _ => Term::Between {
            low: low.map(|key| ordered.label(key)),
            high: high.map(|key| ordered.label(key)),
        },
    }
}

/// Makes the terms of `tests` hold for a label that the feature lacks exactly if they hold for the
/// label that stands in for it.
pub fn spell_out_stand_in<'a>(feature: &'a Feature, tests: &[Test], terms: &mut Vec<Term<'a>>) {
    let passes = |level: u32| tests.iter().all(|&test| feature.holds(test, level));
    let Some(label) = feature.stand_in.filter(|&it| passes(it) != passes(feature.other_level()))
    else {
        return;
    };
    let others = labels_at(
        &feature.axis,
        (0..feature.other_level()).filter(|&it| passes(it) != passes(label)),
    );
    *terms = vec![match passes(label) {
        true => Term::NotAmong { labels: others, excludes_null: true },
        false => Term::Among(others),
    }];
}

/// Makes the terms of `tests` fail on NULL where the typical value that stands in for it fails.
/// Returns whether NULL passes although the terms do not say so.
pub fn spell_out_null(feature: &Feature, tests: &[Test], terms: &mut [Term]) -> bool {
    if feature.typical.is_empty() && feature.stand_in.is_none() {
        return false;
    }
    let passes = tests.iter().all(|&test| match feature.passing(test) {
        Passing::Item(item) => feature.typical.contains(&item),
        passing => passing.contains(feature.scored_level(feature.null_level())),
    });
    let mut is_said = true;
    for term in terms {
        match term {
            Term::NotAmong { excludes_null, .. } => *excludes_null = !passes,
            Term::Null => {}
            _ => is_said = false,
        }
    }
    passes && !is_said
}
