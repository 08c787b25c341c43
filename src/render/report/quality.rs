//! The report's section on how the scores were measured, and how sure they are.

use maud::{Markup, html};

use super::numbers::{ERRORS, counted};
use super::source::relation;
use super::text::{name, value};
use super::{classes, quantities};
use crate::evaluate::Score;
use crate::lifecycle::Version;
use crate::model::Model;
use crate::objective::Metric;
use crate::validate::{Basis, Evidence};

pub fn section(version: &Version) -> Markup {
    let Version { model, training, .. } = version;
    let is_own = training.evidence.iter().any(Evidence::is_apart);
    let is_inherited = version.retraining().is_some_and(|it| it.is_refit) && !is_own;
    html! {
        h2 { "How good it is" }
        @if let Some(quality) = &training.quality {
            p {
                "Measured on " (counted(quality.metrics.rows, "row")) (basis(version))
                @match training.evidence.as_ref().map(|it| &it.basis) {
                    Some(Basis::Refitted) => { ". New rows are likely to do worse." },
                    Some(Basis::Validation) | None => { ", each predicted without having been learned from." },
                    Some(_) => {
                        ", each predicted without having been learned from."
                        " The model itself then learned from all rows."
                    },
                }
                @if is_inherited {
                    " These figures are those of the training that found the rules, not of this refit."
                }
                @if let Some(evidence) = &training.evidence { (remarks(model, evidence)) }
                @if training.options.weights.is_some() {
                    " Scores and charts count each row by its weight. Tables of row counts, and the "
                    "rules' rates, do not."
                }
            }
            @match &training.evidence {
                Some(evidence) => { (scores(model, &evidence.scores)) },
                None => p.aside {
                    "This version was trained by release 0.1.0, which kept no margins of error and "
                    "no gains. A retraining adds them."
                },
            }
            @match model.quantity {
                Some(quantity) => { (quantities::charts(quantity, &quality.charts)) },
                None => { (classes::charts(model, quality, is_own)) },
            }
        } @else {
            p {
                "It was not measured on rows that it had not learned from. Training with "
                "validation rows measures it."
            }
        }
    }
}

/// Completes "Measured on 100 rows".
pub fn basis(version: &Version) -> Markup {
    let validation = version.source().and_then(|source| source.validation.as_ref());
    html! {
        @match (version.training.evidence.as_ref().map(|evidence| &evidence.basis), validation) {
            (Some(Basis::HeldOut), _) => { " held out at random" },
            (Some(Basis::NewRows), _) => { " without an equal among those learned from" },
            (Some(Basis::NewGroups(column)), _) => { " with new values of " (name(column)) },
            (Some(Basis::Latest(column)), _) => { " that come last by " (name(column)) },
            (Some(Basis::Refitted), _) => { " that its weights were fitted to" },
            (Some(Basis::Validation) | None, Some(source)) => { " of " (relation(source)) },
            (Some(Basis::Validation), None) => { " given for validation" },
            (None, None) => {},
        }
    }
}

fn remarks(model: &Model, evidence: &Evidence) -> Markup {
    let metric = Metric::main(model);
    let [reported, usual] = [&evidence.scores, &evidence.held_out].map(|it| metric.among(it));
    html! {
        @if let Some(usual) = usual.filter(|_| usual != reported) {
            " On the rows that training usually holds out, the main score is "
            (format!("{:.3}", usual.value)) "."
        }
        @if let [first, later @ .., ] = &evidence.periods[..] { @if !later.is_empty() {
            " The main score is the mean of several periods, in which it was " (format!("{first:.3}"))
            @for score in later { ", " (format!("{score:.3}")) } "."
        } }
        @if evidence.overlap > 0 {
            " The source and the validation rows have " (counted(evidence.overlap, "row"))
            " in common, which the measurement allows for."
        }
    }
}

pub fn main_score(version: &Version) -> Option<Score> {
    Metric::main(&version.model).among(&version.training.evidence.as_ref()?.scores)
}

pub fn title(metric: Metric) -> &'static str {
    match metric {
        Metric::BalancedAccuracy => "Balanced accuracy",
        Metric::F1 => "F1",
        Metric::Auc => "AUC",
        Metric::AveragePrecision => "Average precision",
        Metric::R2 => "R-squared",
        Metric::D2 => "Loss avoided",
    }
}

pub fn range(score: Score) -> String {
    let least = if matches!(score.metric, Metric::R2 | Metric::D2) { f64::MIN } else { 0.0 };
    let [low, high] =
        [-ERRORS, ERRORS].map(|it| (score.value + it * score.error).clamp(least, 1.0));
    format!("{low:.3} to {high:.3}")
}

fn scores(model: &Model, scores: &[Score]) -> Markup {
    let main = Metric::main(model);
    let mut shown =
        Vec::from_iter(scores.iter().filter(|it| it.metric != Metric::D2 || main == it.metric));
    shown.sort_by_key(|score| score.metric != main);
    html! {
        @if shown.is_empty() {
            p { "These rows are too few or too alike to tell how sure the scores are." }
        } @else {
            table.stacked {
                thead { tr { th { "Score" } th.n { "Value" } th.n { "Likely range" } } }
                @for &score in shown {
                    tr {
                        td {
                            b { (title(score.metric)) } " " span.aside { (meaning(model, score)) }
                        }
                        td.n { (format!("{:.3}", score.value)) }
                        td.n { (range(score)) }
                    }
                }
            }
            p.aside {
                "The range is a 95% confidence interval. It allows for the luck of the sample, "
                "and not for a future that differs from these rows."
            }
        }
    }
}

fn meaning(model: &Model, score: Score) -> Markup {
    let subject = model.class_of_interest().map(|class| value(&model.classes[class].name));
    let averaged = if subject.is_some() { "" } else { ", averaged over the outcomes" };
    html! {
        @match (score.metric, subject) {
            (Metric::Auc, Some(subject)) => {
                "is how often a row that is " (subject) " ranks above one that is not. It equals a "
                "Gini coefficient of " (format!("{:.2}", 2.0 * score.value - 1.0)) "."
            },
            (Metric::Auc, None) => {
                "is how often a row with an outcome ranks above one without it" (averaged) "."
            },
            (Metric::BalancedAccuracy, _) => {
                "is the share of right predictions if all outcomes count equally."
            },
            (Metric::F1, _) => { "is high only if precision and recall both are" (averaged) "." },
            (Metric::AveragePrecision, _) => {
                "is the mean precision over all cut-offs" (averaged) "."
            },
            (Metric::R2, _) => { "is the share of the variance that the predictions explain." },
            (Metric::D2, _) => {
                "is the share of the loss of guessing that the predictions save."
            },
        }
    }
}
