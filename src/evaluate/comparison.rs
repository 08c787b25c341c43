//! How the predictions of two models differ on the same rows.

use hashbrown::HashMap;

use super::Outcomes;
use crate::model::Decision;
use crate::runtime::{Control, Result};

/// The means count each row by its weight, and are `None` without rows.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Comparison {
    pub rows: u64,
    /// The share of the decisions that differ. A quantity has none.
    pub changed: Option<f64>,
    /// The mean value, or the mean probability of the class of interest if there is one.
    pub mean: Option<f64>,
    pub other_mean: Option<f64>,
    /// The mean absolute difference of a row's two values, or the mean probability that has moved
    /// from some classes to others.
    pub mean_difference: Option<f64>,
}

impl Comparison {
    /// Both models must predict classes, or both a quantity. Classes are matched by their names.
    pub fn of(
        own: &Outcomes,
        other: &Outcomes,
        positive: Option<&str>,
        control: &Control,
    ) -> Result<Self> {
        let total: f64 = (0..own.rows()).map(|row| own.weight(row)).sum();
        let mean = |of_row: &dyn Fn(usize) -> f64| {
            let add = |sum, row| control.check().map(|()| sum + own.weight(row) * of_row(row));
            let sum = (0..own.rows()).try_fold(0.0, add)?;
            Result::Ok(Some(sum / total).filter(|it| it.is_finite()))
        };
        let rows = own.rows() as u64;
        if own.objective.is_some() {
            let values = |row: usize| [own.values[row][1], other.values[row][1]];
            return Ok(Self {
                rows,
                changed: None,
                mean: mean(&|row| values(row)[0])?,
                other_mean: mean(&|row| values(row)[1])?,
                mean_difference: mean(&|row| (values(row)[0] - values(row)[1]).abs())?,
            });
        }
        let places: HashMap<&String, usize> = other.classes.iter().zip(0..).collect();
        let same = Vec::from_iter(own.classes.iter().map(|name| places.get(name).copied()));
        let others_claim = |row, class: usize| same[class].map_or(0.0, |it| other.claim(row, it));
        let has_changed = |row: usize| match (own.decisions[row], other.decisions[row]) {
            (Decision::Class(class), Decision::Class(others)) => same[class] != Some(others),
            (own, other) => own.class() != other.class(),
        };
        let moved = |row: usize| match own.decisions[row].class() {
            Some(_) => (0..same.len())
                .map(|class| (own.claim(row, class) - others_claim(row, class)).max(0.0))
                .sum(),
            None => f64::from(has_changed(row)),
        };
        let class = positive.and_then(|name| own.class_named(name));
        let of_class = |claim: &dyn Fn(usize, usize) -> f64| {
            class.map_or(Ok(None), |class| mean(&|row| claim(row, class)))
        };
        Ok(Self {
            rows,
            changed: mean(&|row| f64::from(has_changed(row)))?,
            mean: of_class(&|row, class| own.claim(row, class))?,
            other_mean: of_class(&others_claim)?,
            mean_difference: mean(&moved)?,
        })
    }
}
