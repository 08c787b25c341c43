//! The report's section on the rows and the options behind a version.

use std::collections::BTreeMap;

use maud::{Markup, html};
use serde_json::Value;

use super::Numbered;
use super::numbers::{counted, grouped, percent};
use super::text::{cut, listed, name, text, value};
use crate::lifecycle::{RelationName, Training, Version};
use crate::model::{Class, Model};
use crate::stored::given_options;

pub fn section(subject: Numbered) -> Markup {
    let Version { model, training, provenance, .. } = subject.version;
    let (used, unused): (Vec<_>, Vec<_>) =
        subject.attribution.importance(model).into_iter().partition(|it| it.1 > 0.0);
    let unused = unused.iter().map(|&(column, _)| name(&model.scale.columns()[column].name));
    let identifiers = provenance.as_ref().map_or(&[][..], |it| &it.identifiers);
    html! {
        h2 { "What it learned from" }
        dl {
            dt { "Source" }
            dd {
                @match subject.version.source() {
                    Some(source) => { (relation(&source.relation)) },
                    None => { "not recorded, as the model was imported or trained on a context" },
                }
            }
            dt { "Rows" } dd { (rows(training)) }
            @if model.quantity.is_none() { dt { "Outcomes" } dd { (outcomes(model)) } }
            dt { "Columns" }
            dd {
                "The rules use " (grouped(used.len() as u64)) " of the "
                (counted(model.scale.columns().len() as u64, "column")) " that it was given."
                @if unused.len() > 0 { " Without influence: " (listed(unused, "and")) "." }
                @if !identifiers.is_empty() {
                    " Left out as identifiers: "
                    (listed(identifiers.iter().map(|it| name(it)), "and")) "."
                }
            }
            @if let Some(derivation) = &training.derivation {
                dt { "From related tables" }
                dd {
                    ul {
                        @for column in &derivation.columns {
                            li { (name(&column.name)) ": " (cut(&column.description(&derivation.paths[column.path]), 1000)) "." }
                        }
                    }
                }
            }
            dt { "Options" }
            dd {
                @for (index, (option, given)) in options(subject.version).iter().enumerate() {
                    @if index > 0 { ", " } (option) " " (value(given))
                }
            }
        }
    }
}

pub fn relation(RelationName { schema, name }: &RelationName) -> Markup {
    html! { b { (text(schema)) "." (text(name)) } }
}

/// The method, and the options that were given and still hold.
pub fn options(version: &Version) -> BTreeMap<String, String> {
    let Value::Object(mut options) = given_options(&version.kept_options()) else {
        return BTreeMap::new();
    };
    options.extend(version.source().and_then(|it| Some(("scales".into(), it.scales.clone()?))));
    let spelled = |given: &Value| given.as_str().map_or_else(|| given.to_string(), String::from);
    options.into_iter().map(|(option, given)| (option, spelled(&given))).collect()
}

fn rows(training: &Training) -> Markup {
    let &Training { rows_seen, rows_skipped, rows_used, .. } = training;
    let copies = training.evidence.as_ref().map_or(0, |evidence| evidence.copies);
    let unsampled =
        [rows_skipped, copies, rows_used].into_iter().fold(rows_seen, u64::saturating_sub);
    let skipped = match training.options.weights {
        Some(_) => "without a target or with the weight 0",
        None => "without a target",
    };
    let left_out = [(rows_skipped, skipped), (copies, "as copies"), (unsampled, "by sampling")];
    let left_out = left_out.into_iter().filter(|it| it.0 > 0);
    let left_out = Vec::from_iter(left_out.map(|(rows, why)| html! { (grouped(rows)) " " (why) }));
    html! {
        @if left_out.is_empty() {
            (grouped(rows_used)) ", and none was left out."
        } @else {
            (grouped(rows_used)) " of " (grouped(rows_seen)) ". Left out: "
            (listed(left_out, "and")) "."
        }
        @if let Some(weights) = &training.options.weights {
            " Each counts by its " (name(weights)) "."
        }
        @if training.evidence.as_ref().is_some_and(|evidence| evidence.has_copies) {
            " Some rows seem to be copies of others."
        }
    }
}

pub fn share_of(class: &Class, model: &Model) -> f64 {
    class.rows as f64 / model.classes.iter().map(|it| it.rows as f64).sum::<f64>()
}

fn outcomes(model: &Model) -> Markup {
    let mut classes = Vec::from_iter(&model.classes);
    classes.sort_by_key(|class| std::cmp::Reverse(class.rows));
    let outcome = |class: &Class| {
        html! {
            (value(&class.name)) " in " (counted(class.rows, "row")) " ("
            (percent(share_of(class, model))) ")"
        }
    };
    listed(classes.into_iter().map(outcome), "and")
}
