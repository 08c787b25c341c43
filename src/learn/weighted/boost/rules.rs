//! Weighted rules, as the boosting makes them.

use rayon::prelude::*;

use crate::learn::weighted::data::Premise;
use crate::learn::weighted::search::Aim;
use crate::scale::{Attribute, Test};

#[derive(Clone)]
pub struct Rule {
    pub aim: Aim,
    /// Not negative: the aim gives the direction.
    pub weight: f64,
    pub premise: Premise,
}

impl Rule {
    /// For a single output, to which it adds `effect`.
    pub fn on_feature(feature: usize, tests: impl IntoIterator<Item = Test>, effect: f64) -> Self {
        Self {
            aim: Aim { output: 0, side: usize::from(effect < 0.0) },
            weight: effect.abs(),
            premise: tests.into_iter().map(|test| Attribute { feature, test }).collect(),
        }
    }
}

#[derive(Clone, Default)]
pub struct RuleSet {
    pub priors: Vec<f64>,
    pub rules: Vec<Rule>,
}

impl RuleSet {
    /// Makes each score `factor * score + offset`.
    pub fn transform(&mut self, factor: f64, offset: f64) {
        self.priors.iter_mut().for_each(|prior| *prior = *prior * factor + offset);
        self.rules.iter_mut().for_each(|rule| rule.weight *= factor);
    }
}

/// One rule for each output and premise, unless `round` leaves it no weight.
pub fn merged(mut rules: Vec<Rule>, round: impl Fn(f64) -> f64) -> Vec<Rule> {
    rules.par_sort_by(|a, b| (a.aim.output, &a.premise).cmp(&(b.aim.output, &b.premise)));
    rules.dedup_by(|repeat, first| {
        let is_same = (repeat.aim.output, &repeat.premise) == (first.aim.output, &first.premise);
        if is_same {
            let sum =
                first.weight + if repeat.aim == first.aim { 1.0 } else { -1.0 } * repeat.weight;
            (first.aim, first.weight) = (if sum < 0.0 { repeat.aim } else { first.aim }, sum.abs());
        }
        is_same
    });
    rules.iter_mut().for_each(|rule| rule.weight = round(rule.weight));
    rules.retain(|rule| rule.weight > 0.0);
    rules
}
