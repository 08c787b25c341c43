//! How much of a prediction, and of a whole model, is owed to each column.

use super::{Method, Model, Predictor, Scoring};
use crate::fca::BitSet;
use crate::runtime::Control;
use crate::scale::{Attribute, Variables};
use crate::table::{self, Table};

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

/// Each hypothesis's columns, with shares that add up to 1.
///
/// A condition's share follows the part of the rows that it rules out, so one that nearly every
/// row meets gets nearly nothing. Without percentages, all conditions count alike.
pub struct Attribution(Vec<Vec<(usize, f64)>>);

impl Attribution {
    pub fn new(model: &Model, percentages: &[u8]) -> Self {
        let scale = &model.scale;
        let ruled_out = |attribute| {
            let percentage = scale.index_of(attribute).and_then(|index| percentages.get(index));
            101.0 - f64::from(percentage.map_or(0, |&it| it.min(100)))
        };
        let shares = |premise: &BitSet| {
            let condition = |(feature, tests): (usize, Vec<_>)| {
                let part: f64 =
                    tests.into_iter().map(|test| ruled_out(Attribute { feature, test })).sum();
                (scale.features()[feature].column, part)
            };
            let parts: Vec<(usize, f64)> =
                scale.conditions(premise).into_iter().map(condition).collect();
            let total: f64 = parts.iter().map(|&(_, part)| part).sum();
            parts.into_iter().map(|(column, part)| (column, part / total)).collect()
        };
        Self(model.hypotheses.iter().map(|hypothesis| shares(&hypothesis.premise)).collect())
    }

    /// The columns that count for or against a class in a scored row, strongest first. Another
    /// class's hypotheses count against it, in proportion to that class's chances among the rivals.
    pub fn reasons(
        &self,
        model: &Model,
        predictor: &Predictor,
        scoring: &Scoring,
        class: usize,
    ) -> Vec<(usize, f64)> {
        let mut signs = vec![1.0; model.classes.len()];
        if model.method == Method::Weighted {
            predictor.rival_probabilities(scoring, class, &mut signs);
        }
        signs.iter_mut().for_each(|sign| *sign = -*sign);
        signs[class] = 1.0;
        let amount = |index: usize| {
            (index, model.hypotheses[index].weight * signs[model.hypotheses[index].class])
        };
        let mut reasons = self.by_column(model, predictor.fired(scoring).map(amount));
        reasons.retain(|&(_, contribution)| contribution != 0.0);
        reasons
    }

    /// Every column's share, largest first. A hypothesis counts by how far it moves the score of
    /// the average training row: its weight times c(1 − c), where it covers the part c of them.
    pub fn importance(&self, model: &Model) -> Vec<(usize, f64)> {
        let rows: f64 = model.classes.iter().map(|class| class.rows as f64).sum();
        let effects = model.hypotheses.iter().map(|hypothesis| {
            let covered =
                ((hypothesis.support as f64 + hypothesis.counter_examples as f64) / rows).min(1.0);
            hypothesis.weight.abs() * covered * (1.0 - covered)
        });
        let mut shares = self.by_column(model, effects.enumerate());
        let total: f64 = shares.iter().map(|&(_, effect)| effect).sum();
        shares.iter_mut().filter(|_| total > 0.0).for_each(|(_, effect)| *effect /= total);
        shares
    }

    fn by_column(
        &self,
        model: &Model,
        amounts: impl Iterator<Item = (usize, f64)>,
    ) -> Vec<(usize, f64)> {
        let mut totals: Vec<(usize, f64)> =
            (0..model.scale.columns().len()).map(|column| (column, 0.0)).collect();
        for (hypothesis, amount) in amounts {
            self.0[hypothesis]
                .iter()
                .for_each(|&(column, share)| totals[column].1 += amount * share);
        }
        totals.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        totals
    }
}
