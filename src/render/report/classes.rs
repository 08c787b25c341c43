//! The report's charts and tables of how well classes are predicted.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, PreEscaped, html};

use super::chart::{Axis, Plot};
use super::numbers::{ERRORS, grouped, percent, to_unit};
use super::text::{omitted, value};
use crate::evaluate::{self, Gain};
use crate::model::{Method, Model};
use crate::validate::Quality;

/// A larger confusion matrix is shown as a list of its commonest mistakes.
const MOST_CLASSES: usize = 7;
const MOST_MISTAKES: usize = 10;
const MOST_LISTED_CLASSES: usize = 30;
const HEIGHT: f64 = 200.0;

type Cell = (usize, Option<usize>, u64);

/// If `is_own`, the probabilities come from this very model, and otherwise from models like it.
pub fn charts(model: &Model, Quality { metrics, charts, .. }: &Quality, is_own: bool) -> Markup {
    let subject = model.class_of_interest().map(|class| value(&model.classes[class].name));
    let subject = subject.as_ref();
    html! {
        div.figures {
            @if !charts.calibration.is_empty() { (calibration(&charts.calibration, subject)) }
            @if let Some(subject) = subject.filter(|_| has_gains(&charts.gains)) {
                (gains(&charts.gains, subject))
            }
            @if !charts.roc.is_empty() { (roc(&charts.roc, subject)) }
        }
        @if has_gains(&charts.gains) { (cutoffs(&charts.gains, subject, is_own)) }
        @if model.classes.len() > MOST_CLASSES {
            (by_class(model, &charts.confusion, metrics.rows))
            (mistakes(model, &charts.confusion))
        } @else {
            (confusion(model, &charts.confusion))
        }
    }
}

fn has_gains(gains: &[Gain]) -> bool {
    matches!(gains, [_, .., all] if all.precision > 0.0)
}

fn likely_shares(share: f64, rows: u64) -> [f64; 2] {
    evaluate::likely_shares(share, ERRORS * ERRORS / rows.max(1) as f64)
}

fn calibration(groups: &[(f64, f64, u64)], subject: Option<&Markup>) -> Markup {
    let highest =
        |&(predicted, seen, rows): &(f64, f64, u64)| predicted.max(likely_shares(seen, rows)[1]);
    let most = groups.iter().map(highest).fold(0.0, f64::max);
    let [x, y] = ["Predicted chance", "How often it happened"].map(|it| Axis::of_shares(it, most));
    let plot = Plot::new(x, y, HEIGHT);
    let marks = html! {
        (plot.diagonal())
        @for &(predicted, seen, rows) in groups {
            (plot.line("whisker", likely_shares(seen, rows).map(|it| (predicted, it))))
            (plot.dot("dot", (predicted, seen)))
        }
    };
    let caption = html! {
        "Rows grouped by the chance that the model gave "
        @match subject { Some(subject) => { (subject) }, None => { "its prediction" } }
        ". Where the bars, which are 95% ranges, reach the dashed line, chances can be taken at "
        "face value."
    };
    plot.figure("Calibration", marks, caption)
}

fn square(titles: [&'static str; 2]) -> Plot {
    let [x, y] = titles.map(|title| Axis::of_shares(title, 1.0));
    Plot::new(x, y, HEIGHT)
}

fn gains(gains: &[Gain], subject: &Markup) -> Markup {
    let plot = square(["Rows flagged", "Found"]);
    let rate = gains.last().map_or(0.0, |all| all.precision);
    let points = [(0.0, 0.0)].into_iter().chain(gains.iter().map(|it| (it.flagged, it.recall)));
    let marks = html! {
        (plot.diagonal())
        (plot.line("ideal", [(0.0, 0.0), (rate, 1.0), (1.0, 1.0)]))
        (plot.line("curve", points))
    };
    let caption = html! {
        "How much of " (subject) " is found by flagging the rows with the highest chance. "
        "The dashed line is guessing, and the dotted one perfection."
    };
    plot.figure("Gains", marks, caption)
}

fn roc(points: &[(f64, f64)], subject: Option<&Markup>) -> Markup {
    let plot = square(match subject {
        Some(_) => ["False alarms", "Found"],
        None => ["Wrong predictions kept", "Right predictions kept"],
    });
    let caption = html! {
        @match subject {
            Some(subject) => {
                "Finding more of " (subject) " raises more false alarms among the other rows."
            },
            None => {
                "Trusting only the surest predictions keeps right ones and drops wrong ones."
            },
        }
        " The nearer the curve is to the top left, the better. The dashed line is guessing."
    };
    let marks = html! { (plot.diagonal()) (plot.line("curve", points.iter().copied())) };
    plot.figure("ROC curve", marks, caption)
}

fn cutoffs(gains: &[Gain], subject: Option<&Markup>, is_own: bool) -> Markup {
    let rate = gains.last().map_or(1.0, |all| all.precision);
    html! {
        section {
            @if let Some(subject) = subject {
                h3 { "What a cut-off would do" }
                p.aside {
                    "Each line flags the rows with the highest chance of " (subject) ". "
                    i { "Right" } " is the share of them that really are, " i { "found" }
                    " the share of all such rows that are flagged, and " i { "lift" }
                    " how many times better that is than guessing."
                }
            } @else {
                h3 { "If only the surest predictions are used" }
            }
            @if !is_own {
                p.aside {
                    "These are estimates from models that were trained alike without the measured "
                    "rows. vkf_gains gives this model's own cut-offs."
                }
            }
            table.narrow {
                thead {
                    tr {
                        @if is_own { th.n { "Chance from" } }
                        th.n { @if subject.is_some() { "Flagged" } @else { "Rows" } }
                        th.n { "Right" }
                        @if subject.is_some() { th.n { "Found" } th.n { "Lift" } }
                    }
                }
                @for gain in gains {
                    tr {
                        @if is_own { td.n { (percent(gain.threshold)) } }
                        td.n { (percent(gain.flagged)) }
                        td.n { (percent(gain.precision)) }
                        @if subject.is_some() {
                            td.n { (percent(gain.recall)) }
                            td.n { (PreEscaped("&times;")) (to_unit(gain.precision / rate, 0.1)) }
                        }
                    }
                }
            }
        }
    }
}

fn label(model: &Model, class: Option<usize>) -> Markup {
    class.and_then(|it| model.classes.get(it)).map_or(html! { "undecided" }, |it| value(&it.name))
}

/// A table of how each class fares. It is empty unless the cells hold all the measured rows.
fn by_class(model: &Model, cells: &[Cell], rows: u64) -> Markup {
    // By class: the rows that have it, those predicted to have it, and those that are both.
    let mut counts = BTreeMap::<usize, [f64; 3]>::new();
    for &(actual, predicted, rows) in cells {
        let classes = [Some(actual), predicted, predicted.filter(|&it| it == actual)];
        for (index, class) in classes.into_iter().enumerate() {
            class.into_iter().for_each(|it| counts.entry(it).or_default()[index] += rows as f64);
        }
    }
    let mut classes = Vec::from_iter(counts);
    classes.sort_by(|a, b| b.1[0].total_cmp(&a.1[0]));
    let shown = classes.iter().take(MOST_LISTED_CLASSES);
    let share = |part: f64, whole: f64| html! { @if whole > 0.0 { (percent(part / whole)) } };
    html! {
        @if classes.iter().map(|it| it.1[0]).sum::<f64>() == rows as f64 {
            section {
                h3 { "How each outcome fares" }
                table.narrow {
                    thead {
                        tr {
                            th { "Outcome" } th.n { "Rows" } th.n { "Found" }
                            th.n { "Right if predicted" }
                        }
                    }
                    @for &(class, [actual, predicted, both]) in shown {
                        tr {
                            td { (label(model, Some(class))) }
                            td.n { (grouped(actual as u64)) }
                            td.n { (share(both, actual)) }
                            td.n { (share(both, predicted)) }
                        }
                    }
                }
                (omitted(classes.len().saturating_sub(MOST_LISTED_CLASSES), "rarer outcome"))
            }
        }
    }
}

fn mistakes(model: &Model, cells: &[Cell]) -> Markup {
    let wrong = cells.iter().filter(|&&(actual, predicted, _)| Some(actual) != predicted);
    let mistakes = Vec::from_iter(wrong.take(MOST_MISTAKES));
    html! {
        @if !mistakes.is_empty() {
            section {
                h3 { "The commonest mistakes" }
                table.narrow {
                    thead { tr { th { "Really" } th { "Predicted" } th.n { "Rows" } } }
                    @for &(actual, predicted, rows) in mistakes {
                        tr {
                            td { (label(model, Some(actual))) }
                            td { (label(model, predicted)) }
                            td.n { (grouped(rows)) }
                        }
                    }
                }
            }
        }
    }
}

fn confusion(model: &Model, cells: &[Cell]) -> Markup {
    let undecided = cells.iter().map(|cell| cell.1).filter(Option::is_none);
    let columns = BTreeSet::from_iter((0..model.classes.len()).map(Some).chain(undecided));
    let count = |actual, predicted| {
        cells.iter().find(|cell| (cell.0, cell.1) == (actual, predicted)).map_or(0, |cell| cell.2)
    };
    html! {
        section {
            h3 { "What was predicted for what" }
            @if model.method == Method::Weighted {
                p.aside {
                    "Here, and for accuracy, precision and recall, the likeliest outcome is "
                    "predicted"
                    @if model.classes.iter().any(|it| it.preference != 0.0) {
                        ", after weighting by class_weight"
                    }
                    "."
                }
            }
            div.scroll {
                table.narrow.matrix {
                    thead {
                        tr { td {} th.over colspan=(columns.len()) { "Rows predicted as" } }
                        tr {
                            th { "Really" }
                            @for &class in &columns { th.n { (label(model, class)) } }
                        }
                    }
                    @for actual in 0..model.classes.len() {
                        @let total: f64 = columns.iter().map(|&it| count(actual, it) as f64).sum();
                        tr {
                            th { (label(model, Some(actual))) }
                            @for &predicted in &columns {
                                @let rows = count(actual, predicted);
                                @let side = if predicted == Some(actual) { -1.0 } else { 1.0 };
                                td.n style=(shade(side * rows as f64 / total.max(1.0))) {
                                    (grouped(rows))
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}

/// A cell's background, from blue at -1 to orange at 1.
pub fn shade(strength: f64) -> String {
    let hue = if strength < 0.0 { "42,120,214" } else { "217,98,43" };
    format!("background:rgba({hue},{:.2})", 0.5 * strength.abs().min(1.0))
}
