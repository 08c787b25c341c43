//! Rows with their true and their predicted targets.

use rayon::prelude::*;

use crate::model::{Decision, Method, Model, Predictor};
use crate::objective::Objective;
use crate::runtime::{Control, Result};
use crate::table::{Cell, Column, ColumnSpec, Dictionary, Table};

/// Predictions for rows, each made without fitting to that row.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HeldOut {
    pub rows: Vec<u32>,
    /// For each of `rows`, the probability of each class, or the value.
    pub predictions: Vec<f64>,
}

#[derive(Clone, Debug, Default)]
pub struct Outcomes {
    /// The model's classes, then any that only the rows have.
    pub classes: Vec<String>,
    pub actual: Vec<u32>,
    pub decisions: Vec<Decision>,
    /// Per row, a probability for each of the model's classes; empty unless it is `weighted`.
    pub probabilities: Vec<f64>,
    /// For a quantity, in place of classes and decisions: each row's true and predicted value.
    pub values: Vec<[f64; 2]>,
    pub objective: Option<Objective>,
    /// Each row's exposure. Empty if the model has none.
    pub exposures: Vec<f64>,
    /// Each row's weight. Empty if all rows count alike.
    pub weights: Vec<f64>,
    /// Each row's group, within which errors may be correlated. Empty if all rows are independent.
    pub groups: Vec<u32>,
}

impl Outcomes {
    pub fn new(model: &Model) -> Self {
        let objective = model.quantity.map(|quantity| quantity.objective);
        Self { classes: model.class_names(), objective, ..Self::default() }
    }

    /// The outcomes of every row of a table that has the model's columns.
    pub fn of(model: &Model, table: &Table, control: &Control) -> Result<Self> {
        let _memory = control.reserve(table.rows * Self::bytes_per_row(model))?;
        let mut outcomes = Self::new(model);
        outcomes.add(model, &Predictor::new(model, control)?, table, control)?;
        Ok(outcomes)
    }

    pub fn rows(&self) -> usize {
        self.decisions.len() + self.values.len()
    }

    pub(super) fn class_named(&self, name: &str) -> Option<usize> {
        self.classes.iter().position(|class| class == name)
    }

    /// The predictions as a column under the target's name: a quantity's values, the probabilities of
    /// the first of two classes, or else the decisions.
    pub fn predictions(&self, model: &Model) -> Column {
        let numbers = |values: &dyn Fn(usize) -> f64| Column {
            spec: ColumnSpec::numbers(&model.target),
            ..Column::of_numbers((0..self.rows()).map(values))
        };
        if model.quantity.is_some() {
            return numbers(&|row| self.values[row][1]);
        } else if model.method == Method::Weighted && model.classes.len() == 2 {
            return numbers(&|row| self.probability(row, 0));
        }
        let mut column = Column::new(ColumnSpec::labels(&model.target));
        for class in self.decisions.iter().map(|decision| decision.class()) {
            column
                .cells
                .push(class.map_or(Cell::Null, |it| Cell::Label(self.classes[it].as_bytes())));
        }
        column
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.weights.get(row).copied().unwrap_or(1.0)
    }

    /// Predicts every row of a table that has the model's columns. Metrics need a table with a
    /// target. The caller reserves [`Self::bytes_per_row`].
    pub fn add(
        &mut self,
        model: &Model,
        predictor: &Predictor,
        table: &Table,
        control: &Control,
    ) -> Result<()> {
        let per_task = (table.rows / 8).clamp(256, 4096);
        let values: Vec<f64> = table.target.iter().flat_map(Column::numbers).collect();
        if let Some(target) = table.target.as_ref().filter(|_| model.quantity.is_none()) {
            let (names, labels) = target.sorted_labels();
            let mut known: Dictionary = self.classes.iter().collect();
            let indexes: Vec<u32> =
                names.iter().map(|name| known.intern(name.as_bytes())).collect();
            self.classes
                .extend((self.classes.len()..known.len()).map(|code| known.text(code as u32)));
            self.actual.extend(labels.iter().map(|&label| indexes[label as usize]));
        }
        self.weights.extend(table.weights.iter().flat_map(Column::numbers));
        self.exposures.extend(model.exposures(table, 0..table.rows));
        let predict = |first: usize| {
            let (mut part, mut scoring, mut probabilities) =
                (Self::default(), predictor.scoring(), Vec::new());
            for row in first..table.rows.min(first + per_task) {
                control.check()?;
                predictor.score_row(table, row, &mut scoring);
                if let Some(predicted) = predictor.value(&scoring) {
                    part.values.push([values.get(row).copied().unwrap_or(f64::NAN), predicted]);
                    continue;
                }
                part.decisions.push(predictor.decide(&scoring));
                if model.method == Method::Weighted {
                    predictor.probabilities(&scoring, &mut probabilities);
                    part.probabilities.extend_from_slice(&probabilities);
                }
            }
            Ok(part)
        };
        let parts: Result<Vec<Self>> =
            (0..table.rows).into_par_iter().step_by(per_task).map(predict).collect();
        for part in parts? {
            self.values.extend(part.values);
            self.decisions.extend(part.decisions);
            self.probabilities.extend(part.probabilities);
        }
        Ok(())
    }

    /// Adds the outcomes of a model that has some of the first `known` classes.
    pub fn absorb(&mut self, other: Self, known: usize) {
        let mut names: Dictionary = self.classes.iter().collect();
        let index: Vec<u32> = other.classes.iter().map(|it| names.intern(it.as_bytes())).collect();
        self.classes.extend((self.classes.len()..names.len()).map(|code| names.text(code as u32)));
        self.actual.extend(other.actual.iter().map(|&class| index[class as usize]));
        self.decisions.extend(other.decisions.iter().map(|&decision| match decision {
            Decision::Class(class) => Decision::Class(index[class] as usize),
            undecided => undecided,
        }));
        for given in other.probabilities.chunks(other.width().max(1)) {
            let start = self.probabilities.len();
            self.probabilities.resize(start + known, 0.0);
            given
                .iter()
                .zip(&index)
                .for_each(|(&it, &at)| self.probabilities[start + at as usize] = it);
        }
        self.values.extend(other.values);
        self.exposures.extend(other.exposures);
        self.weights.extend(other.weights);
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        fn pick<T: Copy>(all: &[T], rows: &[usize]) -> Vec<T> {
            rows.iter().map_while(|&row| all.get(row).copied()).collect()
        }
        let of_row = |&row: &usize| &self.probabilities[row * self.width()..][..self.width()];
        Self {
            classes: self.classes.clone(),
            actual: pick(&self.actual, rows),
            decisions: pick(&self.decisions, rows),
            probabilities: rows.iter().flat_map(of_row).copied().collect(),
            values: pick(&self.values, rows),
            objective: self.objective,
            exposures: pick(&self.exposures, rows),
            weights: pick(&self.weights, rows),
            groups: pick(&self.groups, rows),
        }
    }

    /// The number of probabilities per row.
    fn width(&self) -> usize {
        self.probabilities.len() / self.decisions.len().max(1)
    }

    pub fn bytes_per_row(model: &Model) -> usize {
        48 + if model.method == Method::Weighted { 8 * model.classes.len() } else { 0 }
    }

    /// `labels` are the classes of the table's rows. `boosts` multiply each class's probability
    /// and its rows' weights, as a correction of the model's priors did.
    pub fn of_held_out(
        model: &Model,
        held_out: &HeldOut,
        table: &Table,
        labels: &[u32],
        boosts: &[f64],
    ) -> Self {
        let mut outcomes = Self::new(model);
        let [values, weights] = [&table.target, &table.weights]
            .map(|column| column.iter().flat_map(Column::numbers).collect::<Vec<_>>());
        for (&row, given) in held_out.rows.iter().zip(held_out.predictions.chunks(boosts.len())) {
            let (row, weight) = (row as usize, weights.get(row as usize).copied().unwrap_or(1.0));
            if model.quantity.is_some() {
                outcomes.values.push([values[row], given[0]]);
                outcomes.weights.push(weight);
                continue;
            }
            let boosted = given.iter().zip(boosts).map(|(given, boost)| given * boost);
            let total: f64 = boosted.clone().sum();
            outcomes.probabilities.extend(boosted.map(|odds| odds / total));
            outcomes.actual.push(labels[row]);
            outcomes.weights.push(weight * boosts[labels[row] as usize]);
        }
        outcomes
            .exposures
            .extend(model.exposures(table, held_out.rows.iter().map(|&it| it as usize)));
        outcomes.decide_again(model, None);
        outcomes
    }

    /// Decides from the probabilities. With a class and a threshold, a row is of that class
    /// exactly when its probability reaches the threshold.
    pub fn decide_again(&mut self, model: &Model, threshold: Option<(usize, f64)>) {
        let weights: Vec<f64> = model.classes.iter().map(|it| libm::exp(it.preference)).collect();
        let decide = |probabilities: &[f64]| {
            let merit =
                |class: usize| match threshold {
                    Some((positive, least)) if class == positive => {
                        if probabilities[class] >= least { f64::INFINITY } else { -1.0 }
                    }
                    _ => probabilities[class] * weights[class],
                };
            let better = |best, next| if merit(next) > merit(best) { next } else { best };
            Decision::Class((1..weights.len()).fold(0, better))
        };
        self.decisions = self.probabilities.chunks(weights.len()).map(decide).collect();
    }

    /// A row's probability of a class. Without probabilities: 1 if the decision is that class, and
    /// otherwise 0.
    pub(super) fn claim(&self, row: usize, class: usize) -> f64 {
        match self.probabilities.is_empty() {
            true => f64::from(self.decisions[row].class() == Some(class)),
            false => self.probability(row, class),
        }
    }

    /// A row's probability of a class; 0 for a class that the model lacks.
    pub fn probability(&self, row: usize, class: usize) -> f64 {
        let known = self.width();
        if class < known { self.probabilities[row * known + class] } else { 0.0 }
    }
}
