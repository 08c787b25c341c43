//! The report's section on how much each column matters, and what the model guarantees of it.

use maud::{Markup, html};

use super::Numbered;
use super::chart::extent;
use super::effect_charts::EffectCharts;
use super::numbers::percent;
use super::text::{omitted, text};

/// The words, positions or calendar parts that are named below a column.
const DETAILS_SHOWN: usize = 3;
const MOST_COLUMNS: usize = 25;

pub struct Ranked {
    pub column: usize,
    /// Its share of the rules' influence.
    in_rules: f64,
    /// Its share of the columns' effects, if these are known.
    effect: Option<f64>,
}

impl Ranked {
    fn share(&self) -> f64 {
        self.effect.unwrap_or(self.in_rules)
    }
}

/// The columns that rules use, strongest first.
pub fn ranked(subject: Numbered, charts: Option<&EffectCharts>) -> Vec<Ranked> {
    let model = &subject.version.model;
    let effects = charts.filter(|it| !it.list.is_empty()).map(|charts| charts.shares(model));
    let used = subject.attribution.importance(model).into_iter().filter(|it| it.1 > 0.0);
    let mut ranked = Vec::from_iter(used.map(|(column, in_rules)| Ranked {
        column,
        in_rules,
        effect: effects.as_ref().map(|it| it[column]),
    }));
    ranked.sort_by(|a, b| b.share().total_cmp(&a.share()));
    ranked
}

pub fn section(Numbered { version, attribution, .. }: Numbered, columns: &[Ranked]) -> Markup {
    let (model, Some(first)) = (&version.model, columns.first()) else { return html! {} };
    let causes = attribution.influence(model);
    let details = |column: usize| {
        let own = causes.iter().filter(move |(it, _)| it.column == column && it.detail.is_some());
        own.take(DETAILS_SHOWN).map(|(it, _)| text(&it.name(&model.scale)))
    };
    html! {
        section {
            h2 { "Which columns matter" }
            @if first.effect.is_some() {
                p {
                    i { "Effect" } " is a column's share in moving predictions away from the "
                    "average. " i { "Influence" } " is its share of the rules' weights. That also "
                    "counts what it does only together with others, and rules that cancel out."
                }
            } @else {
                p { "Each column's share of the rules' weights." }
            }
            table.bars {
                thead {
                    tr {
                        th { "Column" } td {} @if first.effect.is_some() { th.n { "Effect" } }
                        th.n { "Influence" }
                    }
                }
                @for it in columns.iter().take(MOST_COLUMNS) {
                    tr {
                        th {
                            (text(&model.scale.columns()[it.column].name))
                            @for detail in details(it.column) { br; small.aside { (detail) } }
                        }
                        td { div style={ "width:" (extent(it.share() / first.share())) } {} }
                        @if let Some(effect) = it.effect { td.n { (percent(effect)) } }
                        td.n.aside[it.effect.is_some()] { (percent(it.in_rules)) }
                    }
                }
            }
            (omitted(columns.len().saturating_sub(MOST_COLUMNS), "weaker column"))
        }
    }
}
