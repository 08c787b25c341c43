//! Premises in plain English, as HTML.

use super::{name, text, value};
use crate::render::term::{Term, terms};
use crate::scale::Scale;
use crate::table::{ColumnSpec, Kind, Ordered, Part, Reading, Scaling, Unit};

const MOST_LABELS: usize = 12;
const WEEKDAYS: &str = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday";
const MONTHS: &str =
    "January February March April May June July August September October November December";

pub fn premise(scale: &Scale, attributes: &[u64]) -> String {
    let mut clauses = Vec::new();
    for (feature, tests) in scale.conditions(attributes) {
        let feature = &scale.features()[feature];
        let column = &scale.columns()[feature.column];
        let kind = column.kind_of(feature.part.as_ref());
        let clause = |term| match (&feature.part, term) {
            _ if column.scaling == Scaling::Flag => format!("{} is marked", name(&column.name)),
            (part, Term::Has(word)) if matches!(column.reading, Reading::Words(_)) => {
                format!("{} has the word {}", subject(column, part), value(word))
            }
            (part, term) => {
                format!("{} {}", subject(column, part), predicate(in_words(part, term), kind))
            }
        };
        clauses.extend(terms(feature, kind, &tests).into_iter().map(clause));
    }
    if clauses.is_empty() {
        "always".into()
    } else {
        clauses.join("<br><span class=\"aside\">and</span> ")
    }
}

fn subject(column: &ColumnSpec, part: &Option<Part>) -> String {
    let whole = name(&column.name);
    let zone = column.scaling.zone().map(|zone| format!(" in {}", text(zone)));
    match part {
        Some(Part::Json(part)) => {
            part.path.iter().fold(whole, |all, key| format!("{all} &rsaquo; {}", name(key)))
        }
        Some(Part::Position(at)) => format!("position {} of {whole}", u64::from(*at) + 1),
        Some(Part::Calendar(unit)) => {
            let utc = (column.keys() == Ordered::TimestampTz).then(|| " in UTC".into());
            format!("the {} of {whole}{}", unit.name(), zone.or(utc).unwrap_or_default())
        }
        None => whole + &zone.unwrap_or_default(),
    }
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

fn predicate(term: Term, kind: Kind) -> String {
    let is_time = kind.ordered().is_some_and(|it| !it.is_number() && it != Ordered::Interval);
    let (from, to) = if is_time { ("from", "before") } else { ("at least", "under") };
    match term {
        Term::Among(labels) => format!("is {}", alternatives(&labels)),
        Term::NotAmong { labels, excludes_null: true } => {
            format!("is given and is not {}", alternatives(&labels))
        }
        Term::NotAmong { labels, .. } => format!("is not {}", alternatives(&labels)),
        Term::Between { low, high } => {
            let bounds = [(from, low), (to, high)]
                .into_iter()
                .filter_map(|(word, bound)| Some(format!("{word} {}", value(&bound?))));
            format!("is {}", bounds.collect::<Vec<_>>().join(" and "))
        }
        Term::Exactly(label) => format!("is {}", value(&label)),
        Term::Has(position) if kind == Kind::Bits => format!("has bit {} set", value(position)),
        Term::Has(item) => format!("contains {}", value(item)),
        Term::Null => "is missing".into(),
        Term::NotNull => "is given".into(),
    }
}

fn alternatives(labels: &[&str]) -> String {
    let mut shown: Vec<String> =
        labels.iter().take(MOST_LABELS).map(|label| value(label)).collect();
    if labels.len() > MOST_LABELS {
        shown.push(format!("one of {} more", labels.len() - MOST_LABELS));
    }
    match shown.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => shown.concat(),
    }
}
