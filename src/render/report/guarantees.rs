//! The report's section on the constraints that hold for every possible row.

use maud::{Markup, html};

use super::numbers::counted;
use super::text::{listed, name, value};
use crate::model::Model;
use crate::task::Options;

/// `kept` are the options without the directions that an edit has broken.
pub fn section(model: &Model, kept: &Options) -> Markup {
    let subject = html! {
        @match model.class_of_interest() {
            Some(class) => { "the chance of " (value(&model.classes[class].name)) },
            None => { "the prediction" },
        }
    };
    html! {
        @if kept.monotone.is_some() || kept.max_conditions.is_some() {
            section {
                h2 { "What it guarantees" }
                p { "These hold for every possible row, by the form of the rules." }
                ul {
                    @for (column, &direction) in kept.monotone.iter().flatten() {
                        li {
                            "If only " (name(column)) " rises, " (subject)
                            @if direction > 0 { " never falls." } @else { " never rises." }
                        }
                    }
                    @if let Some(most) = kept.max_conditions {
                        li {
                            "No rule speaks of more than "
                            (counted(most.unsigned_abs(), "column")) "."
                        }
                    }
                }
            }
        }
    }
}

/// A warning, if training gave guarantees that no longer hold.
pub fn broken(asked: &Options, kept: &Options) -> Option<Markup> {
    let is_kept =
        |column: &String| kept.monotone.as_ref().is_some_and(|it| it.contains_key(column));
    let columns = asked.monotone.as_ref()?.keys().filter(|column| !is_kept(column));
    let columns = Vec::from_iter(columns.map(|column| name(column)));
    (!columns.is_empty()).then(|| {
        html! {
            "It was trained to move only one way with " (listed(columns, "and"))
            ". After a hand edit, that is no longer guaranteed."
        }
    })
}
