//! Premises and ranges in plain English.

use maud::{Markup, PreEscaped, html};

use super::numbers::bound;
use super::text::{listed, listed_up_to, name, text, value};
use crate::explain::Selection;
use crate::render::term::{Term, at_levels, terms};
use crate::scale::{Scale, Test};
use crate::table::{Kind, Ordered, Part, Scaling, Unit};

const WEEKDAYS: &str = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday";
const MONTHS: &str =
    "January February March April May June July August September October November December";

pub fn premise(scale: &Scale, attributes: &[u64]) -> Markup {
    let conditions = scale.conditions(attributes).into_iter();
    all_of(conditions.flat_map(|(feature, tests)| clauses(scale, feature, &tests)).collect())
}

fn all_of(clauses: Vec<Markup>) -> Markup {
    html! {
        @if clauses.is_empty() { "always" }
        @for (index, clause) in clauses.into_iter().enumerate() {
            @if index > 0 { br; span.aside { "and" } " " }
            (clause)
        }
    }
}

fn clauses(scale: &Scale, index: usize, tests: &[Test]) -> Vec<Markup> {
    let feature = &scale.features()[index];
    let column = &scale.columns()[feature.column];
    let kind = column.kind_of(feature.part.as_ref());
    let clause = |term| {
        html! {
            (subject(scale, index)) " "
            @match term {
                _ if column.scaling == Scaling::Flag => { "is marked" },
                Term::Has(word) if column.reading.has_words() => {
                    "has the word " (value(word))
                },
                term => { (predicate(in_words(&feature.part, term), kind)) },
            }
        }
    };
    terms(feature, kind, tests).into_iter().map(clause).collect()
}

/// A feature's column, or its part of the column.
pub fn subject(scale: &Scale, feature: usize) -> Markup {
    let feature = &scale.features()[feature];
    let column = &scale.columns()[feature.column];
    let is_calendar = matches!(feature.part, Some(Part::Calendar(_)));
    let whole = name(&column.name);
    html! {
        @match &feature.part {
            Some(Part::Json(part)) => {
                (whole) @for key in &part.path { (PreEscaped(" &rsaquo; ")) (name(key)) }
            },
            Some(Part::Position(at)) => { "position " (u64::from(*at) + 1) " of " (whole) },
            Some(Part::Calendar(unit)) => { "the " (unit.name()) " of " (whole) },
            None => { (whole) },
        }
        @if let Some(zone) = column.scaling.zone() {
            " in " (text(zone.trim_start_matches(':')))
        } @else if is_calendar && column.keys() == Ordered::TimestampTz {
            " in UTC"
        }
    }
}

/// The few words that stand beside a bar, in a chart that names the column.
pub fn selection(scale: &Scale, selection: &Selection) -> Markup {
    let column = |feature: usize| &scale.columns()[scale.features()[feature].column];
    let is_flag = |feature| column(feature).scaling == Scaling::Flag;
    let (index, levels) = match *selection {
        Selection::Levels { feature, .. } if is_flag(feature) => return html! { "marked" },
        Selection::Missing { feature } if is_flag(feature) => return html! { "not marked" },
        Selection::Side { is_above, .. } => {
            return html! { @if is_above { "high" } @else { "low" } };
        }
        Selection::Missing { .. } => return html! { i { "missing" } },
        Selection::Labels { ref labels, .. } => {
            return some_of(&Vec::from_iter(labels.iter().map(String::as_str)));
        }
        Selection::Others { ref but, numbers: None, .. } if but.is_empty() => {
            return html! { i { "given" } };
        }
        Selection::Others { .. } => return html! { i { "any other" } },
        Selection::Meeting { ref conditions, .. } => return meeting(scale, conditions),
        Selection::Levels { feature, ref levels } => (feature, levels.clone()),
    };
    let feature = &scale.features()[index];
    let kind = column(index).kind_of(feature.part.as_ref());
    html! {
        @match in_words(&feature.part, at_levels(feature, kind, levels)) {
            Term::Between { low: Some(low), high: Some(high) } => {
                (bound(&low)) " to " (bound_words(kind).1) " " (bound(&high))
            },
            Term::Between { low: Some(low), .. } => { (bound_words(kind).0) " " (bound(&low)) },
            Term::Between { high: Some(high), .. } => { (bound_words(kind).1) " " (bound(&high)) },
            Term::Exactly(label) => { (bound(&label)) },
            Term::Among(labels) => { (some_of(&labels)) },
            _ => i { "given" },
        }
    }
}

fn some_of(labels: &[&str]) -> Markup {
    const MOST_LABELS: usize = 3;
    listed_up_to(MOST_LABELS, labels.iter().map(|it| label(it)), "or")
}

fn label(label: &str) -> Markup {
    if label.is_empty() { value(label) } else { text(label) }
}

fn meeting(scale: &Scale, conditions: &[(usize, Vec<Test>)]) -> Markup {
    if let [(index, tests)] = conditions
        && let feature = &scale.features()[*index]
        && let kind = scale.columns()[feature.column].kind
        && feature.part.is_none()
        && kind != Kind::Bits
        && scale.columns()[feature.column].scaling != Scaling::Flag
        && let [Term::Has(item)] = terms(feature, kind, tests)[..]
    {
        return label(item);
    }
    all_of(conditions.iter().flat_map(|(feature, tests)| clauses(scale, *feature, tests)).collect())
}

/// Lists weekdays and months by their names.
fn in_words<'a>(part: &Option<Part>, term: Term<'a>) -> Term<'a> {
    let names = match part {
        Some(Part::Calendar(Unit::Weekday)) => WEEKDAYS,
        Some(Part::Calendar(Unit::Month)) => MONTHS,
        _ => return term,
    };
    let number = |label: &str| label.parse::<i64>().unwrap_or_default();
    let wanted = match &term {
        Term::Exactly(only) => number(only)..number(only).saturating_add(1),
        Term::Between { low, high } => {
            low.as_deref().map_or(0, number)..high.as_deref().map_or(13, number)
        }
        _ => return term,
    };
    Term::Among(
        names.split(' ').zip(1..).filter(|it| wanted.contains(&it.1)).map(|it| it.0).collect(),
    )
}

/// The words for a lower and for an upper bound.
fn bound_words(kind: Kind) -> (&'static str, &'static str) {
    let is_time = kind.ordered().is_some_and(|it| !it.is_number() && it != Ordered::Interval);
    if is_time { ("from", "before") } else { ("at least", "under") }
}

fn predicate(term: Term, kind: Kind) -> Markup {
    let (from, to) = bound_words(kind);
    let alternatives = |labels: Vec<&str>| listed(labels.into_iter().map(value), "or");
    html! {
        @match term {
            Term::Among(labels) => { "is " (alternatives(labels)) },
            Term::NotAmong { labels, excludes_null } => {
                @if excludes_null { "is given and " } "is not " (alternatives(labels))
            },
            Term::Between { low, high } => {
                "is"
                @if let Some(low) = &low { " " (from) " " (value(&bound(low))) }
                @if low.is_some() && high.is_some() { " and" }
                @if let Some(high) = &high { " " (to) " " (value(&bound(high))) }
            },
            Term::Exactly(label) => { "is " (value(&bound(&label))) },
            Term::Has(position) if kind == Kind::Bits => { "has bit " (value(position)) " set" },
            Term::Has(item) => { "contains " (value(item)) },
            Term::Null => { "is missing" },
            Term::NotNull => { "is given" },
        }
    }
}
