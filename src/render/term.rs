//! What a feature's tests say, apart from the language that says it.

use crate::scale::{Axis, Feature, Nulls, Test};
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

/// The terms whose conjunction is `tests`, which are sorted and of which none implies another.
pub fn terms<'a>(feature: &'a Feature, kind: Kind, tests: &[Test]) -> Vec<Term<'a>> {
    let (of_values, of_null) = tests.split_at(tests.partition_point(|&test| test < Test::Null));
    let says_not_null = of_null.contains(&Test::NotNull);
    let mut terms = Vec::new();
    match &feature.axis {
        _ if of_values.is_empty() => terms.extend(says_not_null.then_some(Term::NotNull)),
        Axis::Nominal(labels) | Axis::Set(labels) => {
            let mut unwanted = Vec::new();
            for &test in of_values {
                match test {
                    Test::Equal(level) => terms.push(Term::Among(vec![&labels[level as usize]])),
                    Test::Has(level) => terms.push(Term::Has(&labels[level as usize])),
                    Test::Distinct(level) => unwanted.push(&*labels[level as usize]),
                    _ => {}
                }
            }
            let excludes_null = says_not_null || feature.nulls == Nulls::Absent;
            terms.extend(
                (!unwanted.is_empty())
                    .then_some(Term::NotAmong { labels: unwanted, excludes_null }),
            );
        }
        Axis::Interval(cuts) => {
            terms.push(bounds(cuts, kind.ordered().unwrap_or(Ordered::Numeric), of_values))
        }
        Axis::Order(ranks) => {
            let ranks = feature.levels_passing(of_values).map(|level| &ranks[level as usize]);
            terms.push(Term::Among(ranks.flatten().map(String::as_str).collect()));
        }
        Axis::Taxonomy(groups) => {
            let groups = feature.levels_passing(of_values).map(|level| &groups[level as usize]);
            terms.push(Term::Among(groups.map(|group| &*group.label).collect()));
        }
    }
    terms.extend(of_null.contains(&Test::Null).then_some(Term::Null));
    terms
}

fn bounds(cuts: &[i64], ordered: Ordered, tests: &[Test]) -> Term<'static> {
    let (mut low, mut high) = (None, None);
    for &test in tests {
        match test {
            Test::AtLeast(level) => low = Some(cuts[level as usize - 1]),
            Test::Below(level) => high = Some(cuts[level as usize - 1]),
            _ => {}
        }
    }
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
