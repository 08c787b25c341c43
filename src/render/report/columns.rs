//! The report's section on how much each column matters.

use maud::{Markup, html};

use super::Numbered;
use super::chart::extent;

use super::numbers::percent;
use super::text::{omitted, text};

/// The words, positions or calendar parts that are named below a column.
const DETAILS_SHOWN: usize = 3;
const MOST_COLUMNS: usize = 25;

/// The columns that move predictions, each with its share, strongest first.
pub fn ranked(subject: Numbered) -> Vec<(usize, f64)> {
    let mut columns = subject.attribution.importance(&subject.version.model);
    columns.retain(|it| it.1 > 0.0);
    columns
}

pub fn section(
    Numbered { version, attribution, .. }: Numbered,
    columns: &[(usize, f64)],
) -> Markup {
    let (model, Some(first)) = (&version.model, columns.first()) else { return html! {} };
    let causes = attribution.importance_of_causes(model);
    let details = |column: usize| {
        let own = causes.iter().filter(move |(it, _)| it.column == column && it.detail.is_some());
        own.take(DETAILS_SHOWN).map(|(it, _)| text(&it.name(&model.scale)))
    };
    html! {
        section {
            h2 { "Which columns matter" }
            p { "Each column's share in moving predictions, by itself and together with others." }
            table.bars {
                thead { tr { th { "Column" } td {} th.n { "Share" } } }
                @for &(column, share) in columns.iter().take(MOST_COLUMNS) {
                    tr {
                        th {
                            (text(&model.scale.columns()[column].name))
                            @for detail in details(column) { br; small.aside { (detail) } }
                        }
                        td { div style={ "width:" (extent(share / first.1)) } {} }
                        td.n { (percent(share)) }
                    }
                }
            }
            (omitted(columns.len().saturating_sub(MOST_COLUMNS), "weaker column"))
        }
    }
}
