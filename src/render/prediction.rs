//! A whole model as one SQL expression, which does not need the extension.
//!
//! Scores are sums of integers, as they are in the predictor, so the two agree even on ties.

use super::identifier::quote_identifier;
use super::quote_literal;
use super::slope::exposure_sql;
use crate::fca::{BitSet, bits};
use crate::model::{
    Class, Hypothesis, MOST_UNITS, Method, Model, Quantity, UNITS_PER_STEP, UNITS_PER_WEIGHT,
    to_units,
};
use crate::objective::{LONGEST_LOGARITHM, Link};
use crate::runtime::{Control, Result, checkpoint};
use crate::table::NewLabels;

/// From about this length, just-in-time compilation of an expression takes over a second. It
/// cannot be cancelled, and grows faster than the length.
pub const LONGEST_COMPILED: usize = 20_000;

/// `rules` are the hypotheses' premises.
pub fn prediction_sql(model: &Model, rules: &[String]) -> String {
    if let Some(quantity) = model.quantity {
        return value_sql(model, quantity, rules);
    }
    let names: Vec<String> = model.classes.iter().map(|class| quote_literal(&class.name)).collect();
    let mut scores = scores(model, rules, |it| to_units(it.prior) + to_units(it.preference));
    if model.method != Method::Weighted {
        return unanimous_class(model, &names, &scores);
    }
    drop_common_zeros(&mut scores);
    match &scores[..] {
        [first, second] => {
            let margin = second.less(first).sql();
            format!("CASE WHEN {margin} > 0\nTHEN {} ELSE {} END", names[1], names[0])
        }
        _ => highest_class(&names, scores),
    }
}

/// The probability of a class, for `weighted`. The server's `exp` raises an error beyond its
/// range, so it gets only bounded differences of scores.
pub fn probability_sql(
    model: &Model,
    rules: &[String],
    class: usize,
    control: &Control,
) -> Result<String> {
    /// Within this distance of 0, the best rival keeps all its digits beside those that are cut off.
    const REACH: f64 = LONGEST_LOGARITHM - 50.0;
    let mut rivals = scores(model, rules, |it| to_units(it.prior));
    let per_weight = UNITS_PER_WEIGHT / drop_common_zeros(&mut rivals);
    let (own, mut memory) = (rivals.remove(class), control.reserve(0)?);
    let gap = |score: &Score, from: &Score| {
        checkpoint();
        format!("({})::float8 / {per_weight:e}", score.less(from).sql())
    };
    let mut odds_against = |score: &Score| {
        let odds = rivals.iter().map(|rival| Link::Log.sql(&gap(rival, score)));
        let odds = odds.map(|odds| memory.grow(4 * odds.len()).map(|()| odds));
        odds.collect::<Result<_>>().map(sum)
    };
    // Measuring each rival from the class repeats its rules. A constant serves as well, unless the
    // best rival's score can range too widely.
    let [least, most] = [i128::min, i128::max]
        .map(|side| rivals.iter().map(|it| it.extreme(side)).max().unwrap_or(0));
    let odds = if rivals.len() > 1 && (most - least) as f64 / per_weight < 2.0 * REACH {
        let middle = Score { base: least.midpoint(most), terms: Vec::new(), slopes: Vec::new() };
        Link::Log.sql(&format!("ln({})\n- {}", odds_against(&middle)?, gap(&own, &middle)))
    } else {
        odds_against(&own)?
    };
    Ok(format!("(1 / (1 + {odds}))"))
}

/// Makes `expression` NULL for a row with a value that the model refuses, or else raises an error.
/// `strangers` are columns, each with the condition for such a value.
pub fn refusing(model: &Model, strangers: &[(usize, String)], expression: String) -> String {
    let refusal = |(column, condition): &(usize, String)| {
        let spec = &model.scale.columns()[*column];
        if spec.new_labels == NewLabels::Null {
            return format!("({condition}) IS TRUE");
        }
        // Plain SQL can raise an error only by a cast that fails. The cast includes the column's
        // value, since the cast of a constant would fail while the query is planned.
        let message = quote_literal(&format!("training never met this value of {}: ", spec.name));
        format!(
            "CASE WHEN {condition} THEN ({message} || {}::text)::boolean END",
            quote_identifier(&spec.name)
        )
    };
    match strangers {
        [] => expression,
        _ => format!(
            "CASE WHEN {} THEN NULL ELSE\n{expression}\nEND",
            Vec::from_iter(strangers.iter().map(refusal)).join("\nOR ")
        ),
    }
}

/// An expression with the same value, which the server interprets even where it compiles the rest
/// of the query. The server never compiles a row of `VALUES` that has a subplan, and sets such a
/// row up only once.
pub fn uncompiled(expression: &str) -> String {
    format!(
        "(SELECT max(column1) FROM (VALUES (NULL), (CASE WHEN true IN (SELECT true) THEN\n\
         {expression}\nEND)) AS without_jit)"
    )
}

/// Each class's score, in units.
fn scores<'a>(model: &Model, rules: &'a [String], base: fn(&Class) -> i64) -> Vec<Score<'a>> {
    let empty = |class| Score { base: base(class).into(), terms: Vec::new(), slopes: Vec::new() };
    let (mut scores, factor) =
        (Vec::from_iter(model.classes.iter().map(empty)), model.weight_factor());
    for (hypothesis, rule) in model.hypotheses.iter().zip(rules) {
        let score = &mut scores[hypothesis.class];
        match model.slope_of(hypothesis) {
            Some(_) => score.slopes.push((rule, model.units_per_distance(hypothesis.weight))),
            None => score.terms.push((rule, to_units(hypothesis.weight * factor).into())),
        }
    }
    scores
}

/// Divides all scores by the largest power of ten that divides them, and returns that power.
fn drop_common_zeros(scores: &mut [Score]) -> f64 {
    let mut divisor = 1.0;
    while scores.iter().all(|score| score.is_divisible(10))
        && scores.iter().any(|score| score.amounts().any(|amount| amount != 0))
    {
        scores.iter_mut().for_each(|score| score.rescale(|amount| amount / 10));
        divisor *= 10.0;
    }
    divisor
}

/// The operations of [`Quantity::score`], in its order.
fn value_sql(model: &Model, quantity: Quantity, rules: &[String]) -> String {
    let mut score = scores(model, rules, |_| 0).remove(0);
    // Only a slope or a hand edit leaves a score that is no whole number of steps.
    let is_whole = score.is_divisible(UNITS_PER_STEP.into());
    if is_whole {
        score.rescale(|amount| amount / i128::from(UNITS_PER_STEP));
    }
    let in_steps = if is_whole { String::new() } else { format!(" / {UNITS_PER_STEP}") };
    let (prior, step) = (model.classes[0].prior, quantity.steps(1.0));
    let sum =
        format!("'{prior:?}'::float8 + ({})::float8{in_steps} * '{step:?}'::float8", score.sql());
    let value = quantity.objective.link().sql(&sum);
    match model.exposure {
        Some(column) => format!("({value} * {})", exposure_sql(&model.scale.columns()[column])),
        None if quantity.is_never_negative => format!("GREATEST(0, {value})"),
        None => value,
    }
}

struct Score<'a> {
    base: i128,
    terms: Vec<(&'a str, i128)>,
    /// Each slope's distance as SQL, with its units per distance. Only a model of one or two scores
    /// has slopes.
    slopes: Vec<(&'a str, f64)>,
}

impl Score<'_> {
    fn amounts(&self) -> impl Iterator<Item = i128> {
        self.terms.iter().map(|&(_, amount)| amount).chain([self.base])
    }

    fn is_divisible(&self, divisor: i128) -> bool {
        self.slopes.is_empty() && self.amounts().all(|amount| amount % divisor == 0)
    }

    fn rescale(&mut self, change: impl Fn(i128) -> i128) {
        self.base = change(self.base);
        self.terms.iter_mut().for_each(|(_, amount)| *amount = change(*amount));
    }

    /// The lowest or the highest value that the score can have.
    fn extreme(&self, side: fn(i128, i128) -> i128) -> i128 {
        self.base + self.terms.iter().map(|&(_, amount)| side(amount, 0)).sum::<i128>()
    }

    fn less(&self, other: &Self) -> Self {
        let against = other.terms.iter().map(|&(rule, amount)| (rule, -amount));
        let terms = self.terms.iter().copied().chain(against).collect();
        let against = other.slopes.iter().map(|&(distance, units)| (distance, -units));
        Self {
            base: self.base - other.base,
            terms,
            slopes: self.slopes.iter().copied().chain(against).collect(),
        }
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
        let slopes = self.slopes.iter().map(|(distance, units)| {
            let product = format!("'{units:?}'::float8 * ({distance})");
            format!("round(GREATEST(-{MOST_UNITS:e}, LEAST({MOST_UNITS:e}, {product})))::bigint")
        });
        sum([self.base.to_string()].into_iter().chain(terms).chain(slopes).collect())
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
    let floor = scores.iter().map(|it| it.extreme(i128::min)).min().unwrap_or(0);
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
fn unanimous_class(model: &Model, names: &[String], scores: &[Score]) -> String {
    let fires = |class: usize| match &scores[class].terms[..] {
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

/// The class that the nearest hypotheses vote for. The row's attributes are worked out once, as bits,
/// each by its `condition`.
pub fn vote_sql(model: &Model, condition: impl Fn(usize) -> String) -> String {
    let mut needed = BitSet::empty(model.scale.attributes().len());
    model.hypotheses.iter().for_each(|it| bits::unite(&mut needed, &it.premise));
    let lacks =
        needed.ones().map(|it| format!("CASE WHEN {} THEN '0' ELSE '1' END", condition(it)));
    let mut ranked = Vec::from_iter(0..model.classes.len());
    ranked.sort_by_key(|&class| std::cmp::Reverse(model.classes[class].rows));
    let names = Vec::from_iter(ranked.iter().map(|&it| quote_literal(&model.classes[it].name)));
    let mut ranks = vec![0; ranked.len()];
    ranked.iter().zip(1..).for_each(|(&class, rank)| ranks[class] = rank);
    let literal = |set: &BitSet| {
        String::from_iter(needed.ones().map(|bit| if set.has(bit) { '1' } else { '0' }))
    };
    let voter = |it: &Hypothesis| {
        checkpoint();
        format!("({}, {}, B'{}')", ranks[it.class], it.support, literal(&it.premise))
    };
    let (items, commonest) = (literal(&model.scale.items()), &names[0]);
    if model.hypotheses.is_empty() {
        return format!("{commonest}::text");
    }
    format!(
        "COALESCE((SELECT (ARRAY[{}])[voters.class]\n\
         FROM (SELECT array_to_string(ARRAY[\n{}]::text[], '')::varbit OFFSET 0) AS scored (lacks),\n\
         (VALUES {}) AS voters (class, support, premise),\n\
         LATERAL (SELECT bit_count(voters.premise & scored.lacks), voters.premise & ~scored.lacks) AS gap (lacking, shared)\n\
         WHERE gap.lacking = 0 OR bit_count(gap.shared) > 0\n\
         GROUP BY nullif(gap.lacking, 0) - bit_count(gap.shared & B'{items}'), voters.class\n\
         ORDER BY nullif(gap.lacking, 0) - bit_count(gap.shared & B'{items}') NULLS FIRST,\n\
         sum(voters.support) DESC, voters.class LIMIT 1), {commonest})",
        names.join(", "),
        Vec::from_iter(lacks).join(",\n"),
        Vec::from_iter(model.hypotheses.iter().map(voter)).join(",\n"),
    )
}
