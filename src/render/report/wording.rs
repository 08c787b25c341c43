//! Premises in plain English, as HTML.

use super::{name, value};
use crate::render::term::{Term, terms};
use crate::scale::Scale;
use crate::table::Kind;

const MOST_LABELS: usize = 12;

pub fn premise(scale: &Scale, attributes: &[u64]) -> String {
    let mut clauses = Vec::new();
    for (feature, tests) in scale.conditions(attributes) {
        let feature = &scale.features()[feature];
        let column = &scale.columns()[feature.column];
        let keys = feature.part.iter().flat_map(|part| &part.path);
        let subject = [&column.name]
            .into_iter()
            .chain(keys)
            .map(|it| name(it))
            .collect::<Vec<_>>()
            .join(" &rsaquo; ");
        let clause = |term| format!("{subject} {}", predicate(term, column.kind));
        clauses.extend(terms(feature, column.kind, &tests).into_iter().map(clause));
    }
    if clauses.is_empty() {
        "always".into()
    } else {
        clauses.join("<br><span class=\"aside\">and</span> ")
    }
}

fn predicate(term: Term, kind: Kind) -> String {
    let is_time =
        kind.ordered().is_some_and(|it| !it.is_number() && it != crate::table::Ordered::Interval);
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
