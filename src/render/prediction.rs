//! A whole model as one SQL expression, which needs neither the extension nor a subquery.
//!
//! Scores are sums of integers, as they are in the predictor, so the two agree even on ties.

use super::quote_literal;
use crate::model::{Method, Model, Objective, Quantity, UNITS_PER_STEP, to_units};

/// `rules` are the hypotheses' premises.
pub fn prediction_sql(model: &Model, rules: &[String]) -> String {
    if let Some(quantity) = model.quantity {
        return value_sql(model, quantity, rules);
    }
    let names: Vec<String> = model.classes.iter().map(|class| quote_literal(&class.name)).collect();
    let mut by_class = vec![Vec::new(); names.len()];
    for (hypothesis, rule) in model.hypotheses.iter().zip(rules) {
        by_class[hypothesis.class].push((&**rule, i128::from(to_units(hypothesis.weight))));
    }
    if model.method != Method::Weighted {
        return unanimous_class(model, &names, &by_class);
    }
    let base = |class: &crate::model::Class| {
        i128::from(to_units(class.prior) + to_units(class.preference))
    };
    let mut scores: Vec<Score> = model
        .classes
        .iter()
        .zip(by_class)
        .map(|(class, terms)| Score { base: base(class), terms })
        .collect();
    while scores.iter().all(|score| score.amounts().all(|amount| amount % 10 == 0))
        && scores.iter().any(|score| score.amounts().any(|amount| amount != 0))
    {
        scores.iter_mut().for_each(|score| score.rescale(|amount| amount / 10));
    }
    match &mut scores[..] {
        [first, second] => {
            first.rescale(|amount| -amount);
            let margin = Score {
                base: first.base + second.base,
                terms: [&second.terms[..], &first.terms].concat(),
            };
            format!("CASE WHEN {} > 0\nTHEN {} ELSE {} END", margin.sql(), names[1], names[0])
        }
        _ => highest_class(&names, scores),
    }
}

/// The operations of [`Quantity::value`], in its order.
fn value_sql(model: &Model, quantity: Quantity, rules: &[String]) -> String {
    let factor = model.weight_factor();
    let units = model.hypotheses.iter().map(|it| i128::from(to_units(it.weight * factor)));
    let mut score = Score { base: 0, terms: rules.iter().map(String::as_str).zip(units).collect() };
    // Only a hand edit leaves a weight that is no whole number of steps.
    let is_whole = score.amounts().all(|amount| amount % i128::from(UNITS_PER_STEP) == 0);
    if is_whole {
        score.rescale(|amount| amount / i128::from(UNITS_PER_STEP));
    }
    let in_steps = if is_whole { String::new() } else { format!(" / {UNITS_PER_STEP}") };
    let (prior, step) = (model.classes[0].prior, quantity.steps(1.0));
    let sum =
        format!("'{prior:?}'::float8 + ({})::float8{in_steps} * '{step:?}'::float8", score.sql());
    match (quantity.objective, Quantity::LONGEST_LOGARITHM) {
        (Objective::Poisson, most) => format!("exp(GREATEST(-{most}, LEAST({most}, {sum})))"),
        _ => format!("({sum})"),
    }
}

struct Score<'a> {
    base: i128,
    terms: Vec<(&'a str, i128)>,
}

impl Score<'_> {
    fn amounts(&self) -> impl Iterator<Item = i128> {
        self.terms.iter().map(|&(_, amount)| amount).chain([self.base])
    }

    fn rescale(&mut self, change: impl Fn(i128) -> i128) {
        self.base = change(self.base);
        self.terms.iter_mut().for_each(|(_, amount)| *amount = change(*amount));
    }

    fn sql(&self) -> String {
        let zero = match self.amounts().map(i128::abs).sum::<i128>() {
            total if total <= i32::MAX.into() => "0",
            total if total <= i64::MAX.into() => "0::bigint",
            _ => "0::numeric",
        };
        let terms = self
            .terms
            .iter()
            .map(|(rule, amount)| format!("CASE WHEN {rule} THEN {amount} ELSE {zero} END"));
        sum([self.base.to_string()].into_iter().chain(terms).collect())
    }
}

/// Groups the terms in parentheses, since a long flat sum overflows the parser's stack.
fn sum(mut terms: Vec<String>) -> String {
    const GROUP: usize = 32;
    while terms.len() > GROUP {
        terms = terms.chunks(GROUP).map(|group| format!("({})", group.join("\n+ "))).collect();
    }
    terms.join("\n+ ")
}

/// Each score is multiplied by the number of classes and carries its class in the remainder, so
/// that one GREATEST finds the winner and evaluates each rule once.
fn highest_class(names: &[String], mut scores: Vec<Score>) -> String {
    let count = names.len() as i128;
    let lowest = |score: &Score| {
        score.base + score.terms.iter().map(|&(_, amount)| amount.min(0)).sum::<i128>()
    };
    let floor = scores.iter().map(lowest).min().unwrap_or(0);
    for (score, remainder) in scores.iter_mut().zip((0..count).rev()) {
        score.base -= floor;
        score.rescale(|amount| amount * count);
        score.base += remainder;
    }
    let scores: Vec<String> = scores.iter().map(Score::sql).collect();
    format!(
        "(ARRAY[{}])[{count} - mod(GREATEST(\n{}), {count})]",
        names.join(", "),
        scores.join(",\n")
    )
}

/// The class whose hypotheses alone fire.
fn unanimous_class(model: &Model, names: &[String], by_class: &[Vec<(&str, i128)>]) -> String {
    let fires = |class: usize| match &by_class[class][..] {
        [] => "false".to_owned(),
        terms => {
            terms.iter().map(|(rule, _)| format!("({rule})")).collect::<Vec<_>>().join("\nOR ")
        }
    };
    if let Some(positive) = model.positive {
        let otherwise = model
            .fallback_class()
            .map(|class| format!(" ELSE {}", names[class]))
            .unwrap_or_default();
        return format!("CASE WHEN {}\nTHEN {}{otherwise} END", fires(positive), names[positive]);
    }
    // The subscript is in range only if exactly one class adds to it.
    let count = names.len();
    let votes = (0..count)
        .map(|class| format!("CASE WHEN {} THEN {} ELSE 0 END", fires(class), count + 1 + class));
    format!("(ARRAY[{}])[{} - {count}]", names.join(", "), sum(votes.collect()))
}
