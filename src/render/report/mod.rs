//! A model as one self-contained HTML page, for readers who know no SQL.

mod chart;
mod errors;
mod quality;
mod wording;

use std::fmt::Write;

use super::excerpt;
use super::markup::{escape_syntax, in_ascii};
use crate::evaluate::Headline;
use crate::learn::Version;
use crate::model::{Attribution, Hypothesis, Method};
use crate::table::Ordered;

const STYLE: &str = include_str!("style.css");
const RULES_SHOWN: usize = 10;
/// The words, positions or calendar parts that are named below a column.
const DETAILS_SHOWN: usize = 3;
/// Past these, the page gives only the number of the others.
const MOST_RULES: usize = 1000;
const MOST_COLUMNS: usize = 25;

pub struct Page<'a> {
    pub name: &'a str,
    pub number: i32,
    pub version: &'a Version,
    pub attribution: &'a Attribution,
    /// Oldest first.
    pub history: &'a [HistoryEntry],
}

pub struct HistoryEntry {
    pub number: i32,
    pub active: bool,
    /// Microseconds since 2000-01-01 UTC.
    pub created_at: Option<i64>,
    pub rows: u64,
    pub hypotheses: usize,
    pub headline: Headline,
    pub edited: bool,
    pub reason: Option<String>,
}

impl Page<'_> {
    /// `readable` gives the characters that the engine's text stands for.
    pub fn html(&self, readable: impl Fn(String) -> String) -> String {
        in_ascii(&readable(self.markup()))
    }

    fn markup(&self) -> String {
        let name = text(self.name);
        let sections = [
            self.introduction(),
            quality::section(self.version),
            self.importance(),
            self.rules(),
            self.history(),
        ];
        format!(
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
             <title>{}</title>\n<style>\n{STYLE}</style>\n</head>\n<body>\n<h1>{name}</h1>\n{}</body>\n</html>\n",
            escape_syntax(self.name),
            sections.concat()
        )
    }

    fn introduction(&self) -> String {
        let (model, rows) = (&self.version.model, self.version.training.rows_used);
        let how = match model.method {
            Method::Weighted => {
                "Each rule that a row meets adds its weight to one outcome, and the outcome with the highest total is predicted."
            }
            _ if model.fallback_class().is_some() => {
                "A row that meets a rule gets that rule's outcome, and any other row gets the other outcome."
            }
            _ => {
                "A row gets an outcome when it meets rules for that outcome only; otherwise the model does not decide."
            }
        };
        let how = model.quantity.map_or(how.into(), |it| errors::working(model, it));
        let edited = if self.version.is_edited() {
            "<p class=\"note\">Rules were deleted or reweighted by hand after the figures below were measured.</p>\n"
        } else {
            ""
        };
        format!(
            "<p>Version {} predicts {} with {}, learned from {}. {how}</p>\n{edited}",
            self.number,
            name(&model.target),
            counted(model.hypotheses.len() as u64, "rule"),
            counted(rows, "row"),
        )
    }

    fn importance(&self) -> String {
        let model = &self.version.model;
        let mut shares = self.attribution.importance(model);
        shares.retain(|&(_, share)| share > 0.0);
        let Some(&(_, largest)) = shares.first() else { return String::new() };
        let mut html = "<h2>Which columns matter</h2>\n<p>Each column's share of the rules' influence.</p>\n<table class=\"bars\">\n".to_owned();
        let causes = self.attribution.influence(model);
        for &(column, share) in shares.iter().take(MOST_COLUMNS) {
            let details =
                causes.iter().filter(|(it, _)| it.column == column && it.detail.is_some());
            let details = details.take(DETAILS_SHOWN).map(|(it, _)| {
                format!("<br><span class=\"aside\">{}</span>", text(&it.name(&model.scale)))
            });
            let column = text(&model.scale.columns()[column].name) + &String::from_iter(details);
            let width = 100.0 * share / largest;
            let _ = writeln!(
                html,
                "<tr><th>{column}</th><td><div style=\"width:{width:.1}%\"></div></td><td class=\"n\">{}</td></tr>",
                percent(share)
            );
        }
        html + "</table>\n" + &omitted(shares.len().saturating_sub(MOST_COLUMNS), "weaker column")
    }

    fn rules(&self) -> String {
        let model = &self.version.model;
        if model.hypotheses.is_empty() {
            return "<h2>The rules</h2>\n<p>No rule predicted better than chance, so the model has none.</p>\n".into();
        }
        let influence = |it: &Hypothesis| it.weight.abs() * (it.support as f64).sqrt();
        let mut ranked: Vec<&Hypothesis> = model.hypotheses.iter().collect();
        ranked.sort_by(|a, b| influence(b).total_cmp(&influence(a)));
        let (first, rest) =
            ranked[..ranked.len().min(MOST_RULES)].split_at(ranked.len().min(RULES_SHOWN));
        let right = model
            .quantity
            .map_or(", and <em>right</em> the share of them that had its outcome", |_| "");
        let mut html = format!(
            "<h2>The rules</h2>\n<p>The most influential come first. <em>Rows</em> counts the training rows that meet a rule{right}.</p>\n{}",
            self.rule_table(first)
        );
        if !rest.is_empty() {
            let _ = write!(
                html,
                "<details>\n<summary>{}</summary>\n{}</details>\n",
                counted(rest.len() as u64, "more rule"),
                self.rule_table(rest)
            );
        }
        html + &omitted(ranked.len().saturating_sub(MOST_RULES), "weaker rule")
    }

    fn rule_table(&self, hypotheses: &[&Hypothesis]) -> String {
        let model = &self.version.model;
        if let Some(quantity) = model.quantity {
            return errors::rule_table(model, quantity, hypotheses);
        }
        let weight = if model.method == Method::Classic { "Draws" } else { "Weight" };
        let mut html = format!(
            "<table class=\"rules\">\n<tr><th>If</th><th>Then</th><th class=\"n\">{weight}</th><th class=\"n\">Rows</th><th class=\"n\">Right</th></tr>\n"
        );
        for hypothesis in hypotheses {
            let rows = hypothesis.support.saturating_add(hypothesis.counter_examples);
            let decimals = if model.method == Method::Weighted { 2 } else { 0 };
            let _ = writeln!(
                html,
                "<tr><td>{}</td><td>{}</td><td class=\"n\">{:.decimals$}</td><td class=\"n\">{}</td><td class=\"n\">{}</td></tr>",
                wording::premise(&model.scale, &hypothesis.premise),
                value(&model.classes[hypothesis.class].name),
                hypothesis.weight,
                grouped(rows),
                percent(hypothesis.support as f64 / rows.max(1) as f64),
            );
        }
        html + "</table>\n"
    }

    fn history(&self) -> String {
        let mut html = "<h2>History</h2>\n<table>\n<tr><th class=\"n\">Version</th><th>Trained (UTC)</th><th class=\"n\">Rows</th>\
            <th class=\"n\">Rules</th><th class=\"n\">Score</th><th>Status</th></tr>\n".to_owned();
        for entry in self.history.iter().rev() {
            let status = [
                entry.active.then_some("in use"),
                entry.edited.then_some("edited by hand"),
                entry.reason.as_deref(),
            ];
            let second = |micros: i64| Ordered::Timestamp.label(micros - micros % 1_000_000);
            let _ = writeln!(
                html,
                "<tr{}><td class=\"n\">{}</td><td class=\"date\">{}</td><td class=\"n\">{}</td><td class=\"n\">{}</td><td class=\"n\">{}</td><td>{}</td></tr>",
                if entry.active { " class=\"active\"" } else { "" },
                entry.number,
                entry.created_at.map(second).unwrap_or_default(),
                grouped(entry.rows),
                grouped(entry.hypotheses as u64),
                entry
                    .headline
                    .score
                    .map(|it| format!("{} {it:.3}", entry.headline.metric.name()))
                    .unwrap_or_default(),
                escape_syntax(&status.into_iter().flatten().collect::<Vec<_>>().join("; ")),
            );
        }
        html + "</table>\n"
    }
}

/// A user's text, cut short if it is long and isolated so that its direction stays its own.
fn text(content: &str) -> String {
    let end = excerpt(content, 120).len();
    format!(
        "<bdi>{}{}</bdi>",
        escape_syntax(&content[..end]),
        if end < content.len() { "&hellip;" } else { "" }
    )
}

fn name(column: &str) -> String {
    format!("<b>{}</b>", text(column))
}

fn value(label: &str) -> String {
    format!(
        "<span class=\"value\">{}</span>",
        if label.is_empty() { "<i>empty text</i>".into() } else { text(label) }
    )
}

/// Only all and nothing are written as 100% and 0%.
fn percent(share: f64) -> String {
    match share {
        0.0 | 1.0 => format!("{}%", 100.0 * share),
        _ => format!("{:.1}%", (100.0 * share).clamp(0.1, 99.9)),
    }
}

fn grouped(number: u64) -> String {
    if number < 1000 {
        number.to_string()
    } else {
        format!("{},{:03}", grouped(number / 1000), number % 1000)
    }
}

fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

fn omitted(number: usize, noun: &str) -> String {
    if number == 0 {
        String::new()
    } else {
        format!("<p class=\"aside\">Not shown: {}.</p>\n", counted(number as u64, noun))
    }
}
