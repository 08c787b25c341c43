//! The top of the report: what the model does, its main figures, and any warnings.

use maud::{Markup, html};

use super::numbers::{ERRORS, amount, counted, moment, percent};
use super::text::{listed, name, text, value};
use super::{Numbered, change, guarantees, quality};
use crate::evaluate::Gain;
use crate::lifecycle::Version;
use crate::model::{Method, Model};
use crate::objective::Estimate;

const LEADING_COLUMNS: usize = 3;

pub fn section(
    title: &str,
    subject: Numbered,
    is_active: bool,
    columns: &[(usize, f64)],
) -> Markup {
    let Version { model, training, provenance, .. } = subject.version;
    let leading =
        columns.iter().take(LEADING_COLUMNS).map(|it| name(&model.scale.columns()[it.0].name));
    html! {
        header {
            h1 { (text(title)) }
            p.aside {
                "Model report on version " (subject.number) ", which is "
                @if is_active { "in use." } @else { b { "not in use" } "." }
                @if let Some(provenance) = provenance {
                    @if provenance.source.is_some() { " Trained on " } @else { " Stored on " }
                    (moment(provenance.created_at).split(' ').next().unwrap_or_default()) "."
                }
            }
        }
        p.lead {
            "It predicts " (prediction(model)) " with "
            (counted(model.hypotheses.len() as u64, "rule")) ", learned from "
            (counted(training.rows_used, "row")) "."
            @if !columns.is_empty() { " It relies most on " (listed(leading, "and")) "." }
        }
        @for warning in warnings(subject.version).into_iter().flatten() { p.warning { (warning) } }
        (cards(subject.version))
    }
}

fn prediction(model: &Model) -> Markup {
    let target = name(&model.target);
    html! {
        @match (model.quantity.map(|it| it.objective.estimate()), model.class_of_interest()) {
            (Some(Estimate::Quantile(share)), _) => {
                "a bound on " (target) " that " (percent(share)) " of such rows should not exceed,"
            },
            (Some(_), _) => { "the expected value of " (target) },
            (None, Some(class)) => {
                @if model.method == Method::Weighted { "the chance that " } @else { "whether " }
                (target) " is " (value(&model.classes[class].name))
            },
            (None, None) => { "which of " (model.classes.len()) " outcomes " (target) " has," },
        }
    }
}

fn warnings(version: &Version) -> [Option<Markup>; 6] {
    let training = &version.training;
    let is_guess = quality::main_score(version).is_some_and(|it| it.lead() <= ERRORS * it.error);
    let leak = training.evidence.as_ref().and_then(|evidence| evidence.leak.as_ref());
    [
        version.is_edited().then(|| {
            html! {
                "Rules were deleted or reweighted by hand after the scores were measured. "
                "The scores are those of the model as it was trained; rules and effects are the "
                "present ones."
            }
        }),
        guarantees::broken(&training.options, &version.kept_options()),
        training.reason.as_ref().map(|it| {
            html! {
                "Its training noted: " (change::reason(it)) "."
            }
        }),
        training.quality.is_none().then(|| {
            html! {
                "Its quality on new rows has not been measured."
            }
        }),
        is_guess.then(|| {
            html! {
                "The measurement does not show that it is better than guessing."
            }
        }),
        leak.map(|column| {
            html! {
                (name(column)) " alone all but determines the target. If its value is known only "
                "after the outcome, the scores will not hold in use."
            }
        }),
    ]
}

fn card(title: &str, figure: Option<String>, meaning: Markup) -> Markup {
    html! { @if let Some(figure) = figure { div { h3 { (title) } strong { (figure) } (meaning) } } }
}

fn cards(version: &Version) -> Markup {
    let (Some(metrics), model) = (version.metrics(), &version.model) else { return html! {} };
    let headline = version.headline();
    let main = html! {
        @if let Some(score) = quality::main_score(version) {
            "likely " (quality::range(score)) "; "
        }
        "guessing gets " (format!("{:.2}", headline.baseline)) " and perfection 1"
    };
    let score = headline.score.map(|it| format!("{it:.3}"));
    let subject = model.class_of_interest().map(|class| value(&model.classes[class].name));
    html! {
        div.cards {
            (card(quality::title(headline.metric), score, main))
            @if let Some((subject, gain)) = subject.as_ref().zip(top_gain(version)) {
                (card("Gain", Some(percent(gain.recall)), html! {
                    "of " (subject) " is among the " (percent(gain.flagged))
                    " of rows with the highest chance"
                }))
            }
            (card("Accuracy", metrics.accuracy.map(percent), html! {
                "of all predictions are right"
                @if let Some(share) = commonest(version) {
                    ", against " (percent(share)) " for the commonest outcome"
                }
            }))
            @if let Some(subject) = subject.as_ref().filter(|_| metrics.precision.is_some()) {
                (card("Precision", metrics.precision.map(percent), html! {
                    "of the rows predicted as " (subject) " really are"
                }))
                (card("Recall", metrics.recall.map(percent), html! {
                    "of the rows that really are " (subject) " are found"
                }))
            }
            (card("Typical error", metrics.mae.map(amount), html! {
                "is the mean distance between a prediction and the truth"
            }))
            @if metrics.coverage.is_none() {
                (card("Root mean square error", metrics.rmse.map(amount), html! {
                    "counts large errors more"
                }))
            }
            (card("Covered", metrics.coverage.map(percent), html! {
                "of the rows are at or below their prediction"
                @if let Some(aim) = version.training.options.quantile {
                    ", where the aim is " (percent(aim))
                }
            }))
        }
        @if let Some(subject) = subject.filter(|_| metrics.precision.is_none()) {
            p {
                "No measured row was predicted as " (subject) "."
                @if model.method == Method::Weighted {
                    " That is usual for a rare outcome: use the model with a cut-off on the chance."
                }
            }
        }
    }
}

/// The gain of flagging about a fifth of the rows.
fn top_gain(version: &Version) -> Option<&Gain> {
    let gains = &version.training.quality.as_ref()?.charts.gains;
    gains.iter().find(|it| (0.19..0.5).contains(&it.flagged) && it.recall > 0.0)
}

/// The share of the commonest class among the measured rows, if the stored cells tell it.
fn commonest(Version { model, training, .. }: &Version) -> Option<f64> {
    let quality = training.quality.as_ref().filter(|_| training.options.weights.is_none())?;
    let mut rows = vec![0.0; model.classes.len()];
    for &(actual, _, count) in &quality.charts.confusion {
        *rows.get_mut(actual)? += count as f64;
    }
    let all: f64 = rows.iter().sum();
    (all == quality.metrics.rows as f64).then(|| rows.into_iter().fold(0.0, f64::max) / all)
}
