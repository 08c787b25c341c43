//! Slopes and an exposure: the part of a model that is settled before its rules are learned.
//!
//! A rough additive model of a sample (`pilot`) chooses the slopes and measures them, with the other columns
//! held equal. Each row's terms then become an offset, and the rules learn what is left.

mod choice;
mod line;
mod pilot;
mod trend;

use self::line::Line;
use super::Trained;
use crate::fca::BitSet;
use crate::model::{Hypothesis, Model};
use crate::objective::Link;
use crate::runtime::{Control, Reservation};
use crate::task::{InputError, Result, Task};

/// In logarithms: no offset multiplies by more than this, which keeps a learner's floats in range.
const LONGEST_OFFSET: f64 = 25.0;

#[derive(Default)]
pub struct Linear {
    /// With weights that raise the quantity's score, or that of the first class.
    lines: Vec<(Line, f64)>,
    exposure: Option<usize>,
    /// The columns whose values rules must not test.
    hidden: Vec<usize>,
    /// Those of them that only follow the time, and made forecasts worse.
    misleading: Vec<usize>,
}

/// The terms of a task that has been rid of them.
pub struct Offsets {
    linear: Linear,
    /// By row. It is empty without any term.
    offsets: Vec<f64>,
    is_never_negative: bool,
    _memory: Reservation,
}

fn exposure(task: &Task) -> std::result::Result<Option<usize>, InputError> {
    let Some(name) = &task.options.exposure else { return Ok(None) };
    let unusable = |value| InputError::UnusableExposure { column: name.clone(), value };
    let index = task.table.columns.iter().position(|it| it.spec.name == *name);
    let is_number = |&it: &usize| {
        let spec = &task.table.columns[it].spec;
        spec.scaling.uses_keys() && spec.keys().is_number()
    };
    let index = index
        .filter(is_number)
        .ok_or_else(|| InputError::NotNumbers { option: "exposure", column: name.clone() })?;
    let column = &task.table.columns[index];
    let mut values = (0..task.table.rows)
        .map(|row| column.cells.key(row).map(|it| column.spec.keys().number(it)));
    match values.find(|it| !it.is_some_and(|it| (1e-100..=1e100).contains(&it))) {
        Some(value) => Err(unusable(value)),
        None => Ok(Some(index)),
    }
}

fn log_exposure(task: &Task, exposure: Option<usize>, row: usize) -> f64 {
    let column = exposure.map(|it| &task.table.columns[it]);
    column.and_then(|it| Some(libm::log(it.spec.keys().number(it.cells.key(row)?)))).unwrap_or(0.0)
}

impl Linear {
    /// Leaves the task what the rules must learn.
    pub fn take_out(self, task: &mut Task, control: &Control) -> Result<Offsets> {
        let has_terms = !self.lines.is_empty() || self.exposure.is_some();
        let rows = if has_terms { task.table.rows } else { 0 };
        let memory = control.reserve_for::<[f64; 2]>(rows)?;
        let mut offsets =
            Vec::from_iter((0..rows).map(|row| log_exposure(task, self.exposure, row)));
        for (line, weight) in &self.lines {
            control.check()?;
            offsets
                .iter_mut()
                .zip(line.distances(task.table))
                .for_each(|(sum, it)| *sum += weight * it);
        }
        let is_never_negative = task.values.iter().all(|&it| it >= 0.0);
        match task.objective.filter(|_| has_terms) {
            None => {
                task.offsets = offsets
                    .iter()
                    .map(|it| it.clamp(-LONGEST_OFFSET, LONGEST_OFFSET) as f32)
                    .collect()
            }
            Some(objective) if objective.link() == Link::Identity => {
                task.values.iter_mut().zip(&offsets).for_each(|(value, offset)| *value -= offset);
            }
            // A rate with a weight has the same loss as the amount with its offset.
            Some(objective) => {
                let middle = offsets.iter().sum::<f64>() / rows as f64;
                task.weights.resize(rows, 1.0);
                for ((value, weight), offset) in
                    task.values.iter_mut().zip(&mut task.weights).zip(&offsets)
                {
                    control.check()?;
                    let factor =
                        libm::exp((offset - middle).clamp(-LONGEST_OFFSET, LONGEST_OFFSET));
                    *value /= factor * libm::exp(middle);
                    *weight *= objective.weight_of_factor(factor) as f32;
                }
                let mean = task.weights.iter().map(|&it| f64::from(it)).sum::<f64>() / rows as f64;
                task.weights.iter_mut().for_each(|weight| *weight /= mean as f32);
            }
        }
        (task.hidden, task.slopes) = (self.hidden.clone(), self.lines.len());
        Ok(Offsets { linear: self, offsets, is_never_negative, _memory: memory })
    }
}

impl Offsets {
    /// Adds the terms to a model of the rest, and to its held-out predictions.
    pub fn put_back(
        &self,
        Trained { model, held_out, misleading, .. }: &mut Trained,
    ) -> Result<()> {
        self.add_to(model)?;
        misleading.extend(
            self.linear.misleading.iter().map(|&it| model.scale.columns()[it].name.clone()),
        );
        let (Some(quantity), Some(held_out)) = (model.quantity, held_out) else { return Ok(()) };
        for (prediction, &row) in held_out.predictions.iter_mut().zip(&held_out.rows) {
            let offset = self.offsets.get(row as usize).copied().unwrap_or(0.0);
            *prediction = quantity.bounded(match quantity.objective.link() {
                Link::Identity => *prediction + offset,
                Link::Log => *prediction * libm::exp(offset),
            });
        }
        Ok(())
    }

    pub fn add_to(&self, model: &mut Model) -> Result<()> {
        let Linear { lines, exposure, .. } = &self.linear;
        if let Some(quantity) = &mut model.quantity {
            quantity.is_never_negative =
                self.is_never_negative && quantity.objective.link() == Link::Identity;
        }
        for column in lines.iter().map(|it| it.0.slope.column).chain(*exposure) {
            model.scale.add_whole_feature(column)?;
        }
        let class = model.class_of_interest().unwrap_or(0);
        let (support, none) =
            (model.classes[class].rows, BitSet::empty(model.scale.attributes().len()));
        let hypothesis = |&(_, weight): &(Line, f64)| Hypothesis {
            id: 0,
            class,
            weight: if class == 0 { weight } else { -weight },
            intent: none.clone(),
            premise: none.clone(),
            support,
            counter_examples: model.rows() as u64 - support,
        };
        let first = Vec::from_iter(lines.iter().map(hypothesis));
        model.hypotheses.splice(0..0, first);
        model.hypotheses.iter_mut().zip(1..).for_each(|(hypothesis, id)| hypothesis.id = id);
        (model.slopes, model.exposure) = (lines.iter().map(|it| it.0.slope).collect(), *exposure);
        Ok(())
    }
}
