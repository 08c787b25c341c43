//! The report's section on how good the predictions are.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::{chart, counted, grouped, percent, value};
use crate::learn::{Basis, Quality, Version};
use crate::model::Model;

/// A larger confusion matrix is shown as a list of its commonest mistakes.
const MOST_CLASSES: usize = 10;

pub fn section(version: &Version) -> String {
    let heading = "<h2>How good it is</h2>\n";
    let Some(quality) = &version.training.quality else {
        return format!(
            "{heading}<p>It was not measured on rows that it had not learned from. Training with validation rows measures it.</p>\n"
        );
    };
    let model = &version.model;
    let rows = counted(quality.metrics.rows, "row");
    let which = match version.training.evidence.as_ref().map(|evidence| &evidence.basis) {
        Some(Basis::NewRows) => " without an equal among those learned from".into(),
        Some(Basis::NewGroups(column)) => format!(" with new values of {}", value(column)),
        Some(Basis::Latest(column)) => format!(" that come last by {}", value(column)),
        _ => String::new(),
    };
    let heading = format!(
        "{heading}<p>Measured on {rows}{which}, each predicted without having been learned from.</p>\n"
    );
    if let Some(quantity) = model.quantity {
        return heading + &super::errors::section(quantity, quality);
    }
    let subject = model.class_of_interest().map(|class| value(&model.classes[class].name));
    format!(
        "{heading}{}{}{}",
        cards(model, quality, subject.as_deref()),
        confusion(model, &quality.charts.confusion),
        curves(quality, subject.as_deref()),
    )
}

fn cards(model: &Model, Quality { metrics, .. }: &Quality, subject: Option<&str>) -> String {
    let rows = model.classes.iter().map(|class| class.rows as f64);
    let commonest = percent(rows.clone().fold(0.0, f64::max) / rows.sum::<f64>().max(1.0));
    let mut cards = vec![
        (
            "Accuracy",
            metrics.accuracy,
            format!(
                "of all predictions are right; always guessing the commonest outcome gives {commonest}"
            ),
        ),
        (
            "Balanced accuracy",
            metrics.balanced_accuracy,
            "are right when every outcome counts equally, however rare it is".into(),
        ),
    ];
    if let Some(subject) = subject {
        cards.push((
            "Precision",
            metrics.precision,
            format!("of the rows predicted as {subject} really are"),
        ));
        cards.push((
            "Recall",
            metrics.recall,
            format!("of the rows that really are {subject} are found"),
        ));
    }
    let card = |(title, share, meaning): (_, Option<f64>, _)| {
        Some(format!("<div><h3>{title}</h3><strong>{}</strong>{meaning}</div>\n", percent(share?)))
    };
    format!(
        "<div class=\"cards\">\n{}</div>\n",
        cards.into_iter().filter_map(card).collect::<String>()
    )
}

fn confusion(model: &Model, cells: &[(usize, Option<usize>, u64)]) -> String {
    let label = |class: Option<usize>| {
        class.and_then(|it| model.classes.get(it)).map_or("undecided".into(), |it| value(&it.name))
    };
    if model.classes.len() > MOST_CLASSES {
        let mistakes: Vec<_> =
            cells.iter().filter(|&&(actual, predicted, _)| Some(actual) != predicted).collect();
        let mut html = "<h3>The commonest mistakes</h3>\n<table class=\"matrix\">\n<tr><th>Really</th><th>Predicted</th><th class=\"n\">Rows</th></tr>\n".to_owned();
        for &&(actual, predicted, rows) in mistakes.iter().take(MOST_CLASSES) {
            let _ = writeln!(
                html,
                "<tr><td>{}</td><td>{}</td><td class=\"n\">{}</td></tr>",
                label(Some(actual)),
                label(predicted),
                grouped(rows)
            );
        }
        return if mistakes.is_empty() { String::new() } else { html + "</table>\n" };
    }
    let undecided = cells.iter().map(|cell| cell.1).filter(Option::is_none);
    let columns: BTreeSet<Option<usize>> =
        (0..model.classes.len()).map(Some).chain(undecided).collect();
    let heads: String =
        columns.iter().map(|&class| format!("<th class=\"n\">{}</th>", label(class))).collect();
    let mut html = format!(
        "<h3>What was predicted for what</h3>\n<div class=\"scroll\"><table class=\"matrix\">\n\
         <tr><td></td><th colspan=\"{}\" class=\"over\">Predicted</th></tr>\n<tr><th>Really</th>{heads}</tr>\n",
        columns.len()
    );
    for actual in 0..model.classes.len() {
        let count = |predicted| {
            cells
                .iter()
                .find(|cell| (cell.0, cell.1) == (actual, predicted))
                .map_or(0, |cell| cell.2)
        };
        let total: f64 = columns.iter().map(|&predicted| count(predicted) as f64).sum();
        let cell = |&predicted: &Option<usize>| {
            let (hue, strength) = (
                if predicted == Some(actual) { "42,120,214" } else { "227,73,72" },
                count(predicted) as f64 / total.max(1.0),
            );
            format!(
                "<td class=\"n\" style=\"background:rgba({hue},{:.2})\">{}</td>",
                0.45 * strength,
                grouped(count(predicted))
            )
        };
        let _ = writeln!(
            html,
            "<tr><th>{}</th>{}</tr>",
            label(Some(actual)),
            columns.iter().map(cell).collect::<String>()
        );
    }
    html + "</table></div>\n"
}

fn curves(Quality { metrics, charts }: &Quality, subject: Option<&str>) -> String {
    let (mut figures, tick) = (String::new(), |share: f64| format!("{}%", 100.0 * share));
    if !charts.roc.is_empty() {
        let (caption, axes) = match subject {
            Some(subject) => (
                format!("Flagging more rows as {subject} finds more of them, and raises more false alarms. The nearer the curve is to the top left, the better; the dashed line is guessing.{}",
                    metrics.auc.map(|auc| format!(" The area under it is {auc:.3}.")).unwrap_or_default()),
                ["False alarms", "Found"],
            ),
            None => ("Trusting only the surest predictions keeps right ones and drops wrong ones. The nearer the curve is to the top left, the better.".into(), ["Wrong predictions kept", "Right predictions kept"]),
        };
        figures += &chart::figure("ROC curve", &chart::line(&charts.roc), axes, &tick, &caption);
    }
    if !charts.calibration.is_empty() {
        let event = subject.map_or("the predicted outcome".into(), str::to_owned);
        let caption = format!(
            "Rows grouped by the chance that the model gave {event}. Dots on the dashed line mean that the chances can be taken at face value; larger dots stand for more rows."
        );
        figures += &chart::figure(
            "Calibration",
            &chart::dots(&charts.calibration),
            ["Predicted chance", "How often it happened"],
            &tick,
            &caption,
        );
    }
    format!("<div class=\"figures\">\n{figures}</div>\n")
}
