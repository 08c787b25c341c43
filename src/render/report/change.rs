//! The report's sections on the version before, and on all versions.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};

use super::numbers::{ERRORS, amount, counted, grouped, moment, percent};
use super::text::{cut, listed, name, value};
use super::{Numbered, quality, source};
use crate::evaluate::{Comparison, Headline};
use crate::lifecycle::Version;
use crate::render::rules_kept;

/// A column is named if its share of the influence has moved by this much.
const CLEAR_SHIFT: f64 = 0.02;
const MOST_SHIFTS: usize = 8;
const MOST_VERSIONS: usize = 30;

pub struct HistoryEntry {
    pub(super) number: i32,
    pub(super) active: bool,
    /// Microseconds since 2000-01-01 UTC.
    created_at: Option<i64>,
    rows: u64,
    hypotheses: usize,
    headline: Headline,
    edited: bool,
    reason: Option<String>,
}

impl HistoryEntry {
    pub fn new(number: i32, active: bool, version: &Version) -> Self {
        Self {
            number,
            active,
            created_at: version.provenance.as_ref().map(|provenance| provenance.created_at),
            rows: version.training.rows_used,
            hypotheses: version.model.hypotheses.len(),
            headline: version.headline(),
            edited: version.is_edited(),
            reason: version.training.reason.clone(),
        }
    }
}

pub fn section(now: Numbered, before: Option<Numbered>) -> Markup {
    let Some(before) = before else { return html! {} };
    let both = [before.version, now.version];
    let row = |title: Markup, cell: &dyn Fn(&Version) -> Markup| {
        html! { tr { th { (title) } @for version in both { td.n.then { (cell(version)) } } } }
    };
    let count = |number| html! { (grouped(number)) };
    let [old, new] = [before, now].map(influence);
    let class = now.version.model.class_of_interest().map(|it| &now.version.model.classes[it].name);
    html! {
        section {
            h2 { "What changed since version " (before.number) }
            p { (verdict(both)) (columns(&old, &new)) (options(both)) }
            p { (differences(now, before)) }
            table.change {
                thead {
                    tr {
                        td {} th.n { "Version " (before.number) } th.n { "Version " (now.number) }
                    }
                }
                (row(html! { "Score" }, &|it| score(it.headline())))
                (row(html! { "Measured on" }, &|it| html! {
                    @if let Some(metrics) = it.metrics() {
                        (counted(metrics.rows, "row")) (quality::basis(it))
                    }
                }))
                (row(html! { "Rows learned from" }, &|it| count(it.training.rows_used)))
                @if let Some(class) = class {
                    (row(html! { "Share of " (value(class)) }, &|Version { model, .. }| html! {
                        @if let Some(index) = model.class_index(class) {
                            (percent(source::share_of(&model.classes[index], model)))
                        }
                    }))
                }
                (row(html! { "Rules" }, &|it| count(it.model.hypotheses.len() as u64)))
                @for (column, shares) in shifts(&old, &new) {
                    tr {
                        th { "Influence of " (name(column)) }
                        @for share in shares { td.n { (percent(share)) } }
                    }
                }
            }
        }
    }
}

/// What `vkf_compare` says. The report reads no rows, so the predictions are those that a retraining compared.
fn differences(now: Numbered, before: Numbered) -> Markup {
    let (model, retraining) = (&now.version.model, now.version.retraining());
    let retraining = retraining.filter(|it| it.from == before.number);
    let compared = retraining.and_then(|it| it.comparison);
    html! {
        @if retraining.is_some_and(|it| it.is_refit) { "This version is a refit, with new weights for the same rules. " }
        "Rules that are kept word for word: " (grouped(rules_kept([model, &before.version.model]) as u64))
        " of " (grouped(model.hypotheses.len() as u64)) "."
        @if let Some(Comparison { rows, changed, mean_difference: Some(difference), .. }) = compared {
            " On " (counted(rows, "row")) " of the source, "
            @match changed {
                Some(changed) => { (percent(changed)) " of the decisions changed." },
                None => { "a prediction changed by " (amount(difference)) " on average." },
            }
        }
    }
}

fn score(headline: Headline) -> Markup {
    html! {
        @if let Some(score) = headline.score {
            (quality::title(headline.metric)) " " (format!("{score:.3}"))
        }
    }
}

fn verdict([old, new]: [&Version; 2]) -> Markup {
    let task = |it: &Version| {
        let objective = it.model.quantity.map(|quantity| quantity.objective);
        (it.model.target.clone(), objective, it.headline().metric)
    };
    let basis = |it: &Version| it.training.evidence.as_ref().map(|it| it.basis.clone());
    let (Some(was), Some(is)) = (old.headline().score, new.headline().score) else {
        return html! { "The two cannot be compared, as one has no score." };
    };
    if task(old) != task(new) {
        return html! {
            "The two differ in what they predict or in their kind of score, so the scores do not "
            "compare."
        };
    }
    let errors = quality::main_score(old).zip(quality::main_score(new));
    let noise = errors.map(|(old, new)| ERRORS * old.error.hypot(new.error));
    // The difference of the rounded figures, as they are shown.
    let change = format!("{:.3}", ((1e3 * is).round() - (1e3 * was).round()).abs() / 1e3);
    html! {
        @if change == "0.000" {
            "The score is the same."
        } @else {
            "The score " @if is > was { "rose" } @else { "fell" } " by " (change)
            @match noise {
                _ if basis(old) != basis(new) => {
                    ", but the two were measured in different ways."
                },
                Some(noise) if (is - was).abs() > noise => {
                    ", which is " b { "more than luck" } " would explain."
                },
                Some(_) => { ", which is within the luck of the samples." },
                None => { "." },
            }
        }
        @if old.is_edited() { " The earlier version was edited by hand after it was measured." }
    }
}

type Influence<'a> = BTreeMap<&'a str, f64>;

/// The share of the influence of each column that has any.
fn influence(Numbered { version, attribution, .. }: Numbered<'_>) -> Influence<'_> {
    let shares = attribution.importance(&version.model).into_iter().filter(|it| it.1 > 0.0);
    shares.map(|(column, share)| (&*version.model.scale.columns()[column].name, share)).collect()
}

fn columns(old: &Influence, new: &Influence) -> Markup {
    let sides = [(" Newly used: ", new, old), (" No longer used: ", old, new)];
    html! {
        @for (heading, own, other) in sides {
            @let only = Vec::from_iter(own.keys().filter(|it| !other.contains_key(*it)));
            @if !only.is_empty() {
                (heading) (listed(only.into_iter().map(|it| name(it)), "and")) "."
            }
        }
    }
}

fn shifts<'a>(old: &Influence<'a>, new: &Influence<'a>) -> Vec<(&'a str, [f64; 2])> {
    let columns = BTreeSet::from_iter(old.keys().chain(new.keys()).copied());
    let shares = |column| (column, [old, new].map(|it| it.get(column).copied().unwrap_or(0.0)));
    let shift = |&(_, [was, is]): &(&str, [f64; 2])| (is - was).abs();
    let mut shifts =
        Vec::from_iter(columns.into_iter().map(shares).filter(|it| shift(it) >= CLEAR_SHIFT));
    shifts.sort_by(|a, b| shift(b).total_cmp(&shift(a)));
    shifts.truncate(MOST_SHIFTS);
    shifts
}

fn options(both: [&Version; 2]) -> Markup {
    let [old, new] = both.map(source::options);
    let names = BTreeSet::from_iter(old.keys().chain(new.keys()));
    let said = |given: Option<&String>| given.map_or(html! { "not set" }, |it| value(it));
    let sources = both.map(|it| it.source().map(|source| &source.relation));
    html! {
        @if let [Some(was), Some(is)] = sources {
            @if was != is {
                " The source was " (source::relation(was)) " and is now " (source::relation(is)) "."
            }
        }
        @for option in names.into_iter().filter(|&it| old.get(it) != new.get(it)) {
            " The option " (option) " was " (said(old.get(option))) " and is now "
            (said(new.get(option))) "."
        }
    }
}

/// Why a version ended early or was not activated.
pub fn reason(reason: &str) -> Markup {
    cut(reason, 600)
}

pub fn history(entries: &[HistoryEntry]) -> Markup {
    let is_shown = |&(age, entry): &(usize, &HistoryEntry)| age < MOST_VERSIONS || entry.active;
    let shown = Vec::from_iter(entries.iter().rev().enumerate().filter(is_shown));
    html! {
        h2 { "History" }
        table.stacked {
            thead { tr { th { "Version" } th.n { "Rows" } th.n { "Rules" } th.n { "Score" } } }
            @for (_, entry) in &shown {
                tr.active[entry.active] {
                    td {
                        b { (entry.number) }
                        @if let Some(at) = entry.created_at {
                            " " span.aside { "of " (moment(at)) " UTC" }
                        }
                        @if entry.active { "; in use" }
                        @if entry.edited { "; edited by hand" }
                        @if let Some(why) = &entry.reason { "; " (reason(why)) }
                    }
                    td.n { (grouped(entry.rows)) }
                    td.n { (grouped(entry.hypotheses as u64)) }
                    td.n.then { (score(entry.headline)) }
                }
            }
        }
        (super::text::omitted(entries.len() - shown.len(), "older version"))
    }
}
