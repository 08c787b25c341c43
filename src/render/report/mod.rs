//! A model as one self-contained HTML page, for readers who know no SQL.
//!
//! Our own words are ASCII, with references for other signs, since users' text may still be bytes.

mod change;
mod chart;
mod classes;
mod columns;
mod effect_charts;
mod effects;
mod guarantees;
pub(super) mod numbers;
mod quality;
mod quantities;
mod rules;
mod slopes;
mod source;
mod summary;
mod text;
mod wording;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use self::effect_charts::EffectCharts;
use super::markup::in_ascii;
use crate::explain::{Attribution, Effects};
use crate::lifecycle::Version;

pub use self::change::HistoryEntry;

const STYLE: &str = include_str!("style.css");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

/// A version with its place in the model's table.
#[derive(Clone, Copy)]
pub struct Numbered<'a> {
    pub number: i32,
    pub version: &'a Version,
    pub attribution: &'a Attribution,
}

pub struct Page<'a> {
    pub name: &'a str,
    pub subject: Numbered<'a>,
    /// `None` if the method is not `weighted`, or if the effects do not fit the memory budget.
    pub effects: Option<&'a Effects<'a>>,
    pub before: Option<Numbered<'a>>,
    /// All versions, oldest first.
    pub history: &'a [HistoryEntry],
}

impl Page<'_> {
    /// `readable` gives the characters that the engine's text stands for.
    pub fn html(&self, readable: impl Fn(String) -> String) -> String {
        in_ascii(&readable(self.markup().into_string()))
    }

    fn markup(&self) -> Markup {
        let Numbered { number, version, .. } = self.subject;
        let is_active = self.history.iter().any(|it| it.active && it.number == number);
        let charts = self.effects.map(|effects| EffectCharts::new(&version.model, effects));
        let columns = columns::ranked(self.subject);
        let sections = [
            summary::section(self.name, self.subject, is_active, &columns),
            source::section(self.subject),
            quality::section(version),
            guarantees::section(&version.model, &version.kept_options()),
            columns::section(self.subject, &columns),
            slopes::section(&version.model),
            effects::section(version, charts.as_ref()),
            rules::section(&version.model),
            change::section(self.subject, self.before),
            change::history(self.history),
        ];
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    title { (self.name) ", version " (number) }
                    style { (PreEscaped(STYLE)) }
                }
                body { @for section in sections { "\n" (section) } }
            }
            "\n"
        }
    }
}
