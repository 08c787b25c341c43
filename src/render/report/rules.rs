//! The report's section on the rules.

use maud::{Markup, html};

use super::numbers::{Change, amount, counted, grouped, percent};
use super::source::share_of;
use super::text::{omitted, value};
use super::wording;
use crate::model::{Hypothesis, Method, Model};

/// A model with at most this many rules shows them all, and a larger one its `MAIN_RULES`.
const FEW_RULES: usize = 50;
const MAIN_RULES: usize = 12;
/// The most rules that are listed. The page gives only the number of the others.
const MOST_RULES: usize = 1000;

pub fn section(model: &Model) -> Markup {
    let all_rows: f64 = model.classes.iter().map(|class| class.rows as f64).sum();
    let influence = |it: &Hypothesis| match (model.method, covered(it) as f64 / all_rows) {
        (Method::Weighted, share) => it.weight.abs() * (share * (1.0 - share)).max(0.0).sqrt(),
        (_, share) => share,
    };
    let mut ranked = Vec::from_iter(
        model.hypotheses[model.sloped().count()..].iter().map(|it| (influence(it), it)),
    );
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let shown = Vec::from_iter(ranked.iter().take(MOST_RULES).map(|&(_, it)| it));
    let (main, rest) =
        shown.split_at(if shown.len() > FEW_RULES { MAIN_RULES } else { shown.len() });
    html! {
        h2 { @if rest.is_empty() { "The rules" } @else { "The main rules" } }
        @if main.is_empty() {
            p { "The model has no rule" @if model.hypotheses.is_empty() && model.exposure.is_none() { ", so it predicts the same for every row" } "." }
        } @else {
            p { (working(model)) " The most influential come first." }
            p.aside {
                i { "Rows" } " counts the training rows that meet a rule" (last_column(model)) "."
            }
            (table(model, main))
        }
        @if !rest.is_empty() {
            details {
                summary { (counted(rest.len() as u64, "more rule")) }
                (table(model, rest))
                (omitted(ranked.len() - shown.len(), "weaker rule"))
            }
        }
    }
}

fn covered(hypothesis: &Hypothesis) -> u64 {
    hypothesis.support.saturating_add(hypothesis.counter_examples)
}

/// The class whose odds all rules of a `weighted` model of two classes are said to change.
fn subject(model: &Model) -> Option<usize> {
    model
        .class_of_interest()
        .filter(|_| model.method == Method::Weighted && model.classes.len() == 2)
}

fn working(model: &Model) -> Markup {
    html! {
        @if let Some(quantity) = model.quantity {
            "A prediction starts at " (amount(quantity.objective.link().prediction(model.classes[0].prior)))
            ", and each rule that a row meets "
            @match Change::of(model) {
                Change::Factor => { "multiplies it." },
                Change::Amount => { "raises or lowers it." }
            }
        } @else if let Some(class) = subject(model) {
            @let against = model.classes[1 - class].prior - model.classes[class].prior;
            "The chance of " (value(&model.classes[class].name)) " starts at "
            (percent(1.0 / (1.0 + libm::exp(against))))
            ", and each rule that a row meets multiplies the odds."
        } @else if model.method == Method::Weighted {
            "Each rule that a row meets multiplies its odds of one outcome."
        } @else if model.fallback_class().is_some() {
            "A row that meets a rule gets that rule's outcome, and any other row gets the other "
            "outcome."
        } @else {
            "A row gets an outcome when it meets rules for that outcome only; otherwise the model "
            "does not decide."
        }
    }
}

fn last_column(model: &Model) -> Markup {
    html! {
        @if let Some(class) = subject(model).map(|it| &model.classes[it]) {
            ", and " i { "rate" } " is the share of " (value(&class.name)) " among them, against "
            (percent(share_of(class, model))) " among all"
        } @else if model.quantity.is_none() {
            ", and " i { "rate" } " is the share of them that had its outcome"
        }
    }
}

fn table(model: &Model, hypotheses: &[&Hypothesis]) -> Markup {
    let (change, subject) = (Change::of(model), subject(model));
    html! {
        table.stacked.rules {
            thead {
                tr {
                    th { "If" }
                    th.n { @if subject.is_some() { "Odds" } @else { "Then" } }
                    th.n { "Rows" }
                    @if model.quantity.is_none() { th.n { "Rate" } }
                }
            }
            @for hypothesis in hypotheses {
                @let is_opposed = subject.is_some_and(|class| class != hypothesis.class);
                @let score = if is_opposed { -hypothesis.weight } else { hypothesis.weight };
                @let hits = [hypothesis.support, hypothesis.counter_examples][is_opposed as usize];
                "\n"
                tr {
                    td { (wording::premise(&model.scale, &hypothesis.premise)) }
                    td.n.then {
                        @if let (Some(class), None) = (model.class_name(hypothesis.class), subject) {
                            (value(class)) " "
                        }
                        @if model.method == Method::Weighted {
                            b.up[score > 0.0].down[score < 0.0] { (change.say(score)) }
                        }
                    }
                    td.n { (grouped(covered(hypothesis))) }
                    @if model.quantity.is_none() {
                        td.n { (percent(hits as f64 / covered(hypothesis).max(1) as f64)) }
                    }
                }
            }
        }
    }
}
