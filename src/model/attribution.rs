//! How much of a prediction, and of a whole model, is owed to each column.

use std::collections::BTreeMap;

use super::{Method, Model, Predictor, Scoring};
use crate::fca::BitSet;
use crate::runtime::Control;
use crate::scale::{Attribute, Axis, Feature, Scale, Test, Variables};
use crate::table::{self, Detail, Part, Reading, Table};

/// The percentage of rows that have each attribute, estimated from a few of them.
pub fn attribute_percentages(
    model: &Model,
    table: &Table,
    control: &Control,
) -> table::Result<Vec<u8>> {
    const ROWS: usize = 200;
    if model.method != Method::Weighted {
        return Ok(Vec::new());
    }
    let rows = BitSet::from_members(table.rows, (0..table.rows).step_by((table.rows / ROWS) | 1));
    let sample = table.select(&rows, control)?;
    let supports = model.scale.supports(&Variables::of(&sample, control)?, control)?;
    Ok(supports.into_iter().map(|rows| (100 * rows / sample.rows as u64) as u8).collect())
}

/// A column, or a detail of one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cause {
    pub column: usize,
    pub detail: Option<Detail>,
}

impl Cause {
    fn of(scale: &Scale, Attribute { feature, test }: Attribute) -> Self {
        let Feature { column, part, axis, .. } = &scale.features()[feature];
        let detail = match (&scale.columns()[*column].reading, axis, test) {
            (Reading::Words(_), Axis::Set(words), Test::Has(word)) => {
                Some(Detail::Word(words[word as usize].clone()))
            }
            _ => part.as_ref().and_then(Part::detail),
        };
        Self { column: *column, detail }
    }

    pub fn name(&self, scale: &Scale) -> String {
        let column = &scale.columns()[self.column].name;
        self.detail.as_ref().map_or_else(|| column.clone(), |detail| detail.name(column))
    }
}

/// Each hypothesis's causes, with shares that add up to 1.
///
/// A condition's share follows the part of the rows that it rules out, so one that nearly every
/// row meets gets nearly nothing. Without percentages, all conditions count alike.
pub struct Attribution {
    /// The columns, and then the details.
    causes: Vec<Cause>,
    shares: Vec<Vec<(usize, f64)>>,
}

impl Attribution {
    pub fn new(model: &Model, percentages: &[u8]) -> Self {
        let scale = &model.scale;
        let ruled_out = |attribute| {
            let percentage = scale.index_of(attribute).and_then(|index| percentages.get(index));
            101.0 - f64::from(percentage.map_or(0, |&it| it.min(100)))
        };
        let columns = (0..scale.columns().len()).map(|column| Cause { column, detail: None });
        let mut causes = Vec::from_iter(columns);
        let mut numbers = BTreeMap::from_iter(causes.iter().cloned().zip(0..));
        let mut shares = |premise: &BitSet| {
            let mut parts: Vec<(usize, f64)> = Vec::new();
            for (feature, tests) in scale.conditions(premise) {
                let first = parts.len();
                for attribute in tests.into_iter().map(|test| Attribute { feature, test }) {
                    let cause =
                        *numbers.entry(Cause::of(scale, attribute)).or_insert_with_key(|it| {
                            causes.push(it.clone());
                            causes.len() - 1
                        });
                    match parts[first..].last_mut().filter(|last| last.0 == cause) {
                        Some((_, part)) => *part += ruled_out(attribute),
                        None => parts.push((cause, ruled_out(attribute))),
                    }
                }
            }
            let total: f64 = parts.iter().map(|&(_, part)| part).sum();
            parts.into_iter().map(|(cause, part)| (cause, part / total)).collect()
        };
        let shares =
            model.hypotheses.iter().map(|hypothesis| shares(&hypothesis.premise)).collect();
        Self { causes, shares }
    }

    /// The causes that count for or against a class in a scored row, strongest first. Another
    /// class's hypotheses count against it, in proportion to that class's chances among the rivals.
    pub fn reasons(
        &self,
        model: &Model,
        predictor: &Predictor,
        scoring: &Scoring,
        class: usize,
    ) -> Vec<(&Cause, f64)> {
        let mut signs = vec![1.0; model.classes.len()];
        if model.method == Method::Weighted {
            predictor.rival_probabilities(scoring, class, &mut signs);
        }
        signs.iter_mut().for_each(|sign| *sign = -*sign);
        signs[class] = 1.0;
        let amount = |index: usize| {
            (index, model.hypotheses[index].weight * signs[model.hypotheses[index].class])
        };
        self.by_cause(predictor.fired(scoring).map(amount))
    }

    /// Every column's share, largest first.
    pub fn importance(&self, model: &Model) -> Vec<(usize, f64)> {
        let mut shares = Vec::from_iter((0..model.scale.columns().len()).map(|it| (it, 0.0)));
        self.influence(model)
            .into_iter()
            .for_each(|(cause, share)| shares[cause.column].1 += share);
        shares.sort_by(|a, b| f64::total_cmp(&b.1, &a.1));
        shares
    }

    /// The share of each cause that has any, largest first. A hypothesis counts by how far it moves
    /// the score of the average training row: its weight times c(1 − c), where it covers the part c
    /// of them.
    pub fn influence(&self, model: &Model) -> Vec<(&Cause, f64)> {
        let rows: f64 = model.classes.iter().map(|class| class.rows as f64).sum();
        let effects = model.hypotheses.iter().map(|hypothesis| {
            let covered =
                ((hypothesis.support as f64 + hypothesis.counter_examples as f64) / rows).min(1.0);
            hypothesis.weight.abs() * covered * (1.0 - covered)
        });
        let mut shares = self.by_cause(effects.enumerate());
        let total: f64 = shares.iter().map(|&(_, effect)| effect).sum();
        shares.iter_mut().filter(|_| total > 0.0).for_each(|(_, effect)| *effect /= total);
        shares
    }

    fn by_cause(&self, amounts: impl Iterator<Item = (usize, f64)>) -> Vec<(&Cause, f64)> {
        let mut totals = Vec::from_iter(self.causes.iter().map(|cause| (cause, 0.0_f64)));
        for (hypothesis, amount) in amounts {
            for &(cause, share) in &self.shares[hypothesis] {
                totals[cause].1 += amount * share;
            }
        }
        totals.retain(|(_, total)| *total != 0.0);
        totals.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        totals
    }
}
