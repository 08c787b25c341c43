//! A checked request to train.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::{Duration, Instant};

use super::{ClassWeight, InputError, Options};
use crate::model::{Class, Hypothesis, Model, Monotone, round_weight};
use crate::objective::Objective;
use crate::scale::Scale;
use crate::split::Deal;
use crate::table::{Column, NULL_CODE, Table};

pub const MAX_CLASSES: usize = 10_000;

pub struct Task<'t> {
    /// Every row has a target.
    pub table: &'t Table,
    pub options: &'t Options,
    pub target: String,
    /// The classes in byte order, with their preferences and with priors of 0. A quantity has one
    /// class.
    pub classes: Vec<Class>,
    /// For classes: each row's index into `classes`.
    pub labels: Vec<u32>,
    /// For a quantity: what to predict, and each row's value.
    pub objective: Option<Objective>,
    pub values: Vec<f64>,
    /// Each row's weight, with a mean of 1. Empty if all count alike.
    pub weights: Vec<f32>,
    /// Which rows must be held out together, if any must.
    pub deal: Option<Deal>,
    /// The columns whose labels name entities, which new rows may not share.
    pub keys: &'t [usize],
    /// The columns whose scales the user has named.
    pub scaled: &'t [usize],
    /// The columns whose whole values rules must not test. `slopes` is the number of slopes that
    /// the model will have beside its rules.
    pub hidden: Vec<usize>,
    pub slopes: usize,
    /// For two classes: what the slopes add to each row's log odds of the first class. Empty
    /// without slopes.
    pub offsets: Vec<f32>,
    pub positive: Option<usize>,
    pub monotone: Monotone,
    pub deadline: Option<Instant>,
}

/// What every hypothesis has to meet.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// At least 1, which rejects the concept with an empty extent.
    pub min_support: usize,
    pub max_counter_examples: usize,
}

impl<'t> Task<'t> {
    /// `options` have passed their own check, and `max_seconds` counts from `started`.
    pub fn new(
        table: &'t Table,
        options: &'t Options,
        started: Instant,
    ) -> Result<Self, InputError> {
        Self::with_classes(table, options, started, &[])
    }

    /// Like [`Self::new`], but includes the `known` classes even if no row has them.
    pub fn with_classes(
        table: &'t Table,
        options: &'t Options,
        started: Instant,
        known: &[Class],
    ) -> Result<Self, InputError> {
        let column = table.target.as_ref().ok_or(InputError::NoTarget)?;
        if table.rows == 0 {
            return Err(InputError::NoRows);
        }
        let weights = || table.weights.iter().flat_map(Column::numbers);
        let mean_weight = weights().sum::<f64>() / table.rows as f64;
        let mut task = Self {
            table,
            options,
            target: column.spec.name.clone(),
            classes: vec![Class::new(String::new(), table.rows as u64)],
            labels: Vec::new(),
            objective: table.has_quantity().then(|| options.objective()),
            values: column.numbers().collect(),
            weights: weights().map(|weight| (weight / mean_weight) as f32).collect(),
            deal: None,
            keys: &[],
            scaled: &[],
            hidden: Vec::new(),
            slopes: 0,
            offsets: Vec::new(),
            positive: None,
            monotone: Monotone::default(),
            deadline: options.max_seconds.map(|seconds| started + Duration::from_secs_f64(seconds)),
        };
        if task.objective.is_none() {
            task.find_classes(column, known)?;
        }
        if let Some(directions) = &options.monotone {
            task.constrain(directions)?;
        }
        if table.columns.is_empty() { Err(InputError::NoUsableColumn) } else { Ok(task) }
    }

    /// The bytes of a task's labels or values, weights and deal, and of the copy of the values that
    /// `weighted` keeps.
    pub fn bytes_for(table: &Table) -> usize {
        let is_dealt = table.group.is_some() || table.time.is_some();
        let lists = if table.has_quantity() { 3 } else { 1 };
        4 * (lists + usize::from(table.weights.is_some()) + usize::from(is_dealt)) * table.rows
    }

    fn constrain(&mut self, directions: &BTreeMap<String, i8>) -> Result<(), InputError> {
        if let classes @ 3.. = self.classes.len() {
            return Err(InputError::NeedsOneScore {
                option: "monotone",
                target: self.target.clone(),
                classes,
            });
        }
        let specs = || self.table.columns.iter().map(|column| &column.spec);
        for column in directions.keys() {
            let spec = specs().find(|spec| spec.name == *column);
            if !spec.is_some_and(|it| {
                Monotone::fits(it) && self.options.exposure.as_ref() != Some(column)
            }) {
                let is_time = self.options.order_by.as_ref() == Some(column);
                let is_feature =
                    spec.is_some() && !is_time && self.options.exposure.as_ref() != Some(column);
                return Err(InputError::NotMonotone { column: column.clone(), is_feature });
            }
        }
        if let (None, [first, second]) = (self.positive, &self.classes[..]) {
            let classes = [&first.name, &second.name];
            let unclear = || InputError::NoPositiveClass {
                target: self.target.clone(),
                classes: classes.map(String::clone),
            };
            self.positive =
                Some(Class::affirmative(classes.map(String::as_str)).ok_or_else(unclear)?);
        }
        self.monotone = Monotone::new(directions, specs(), self.positive);
        Ok(())
    }

    fn find_classes(&mut self, column: &Column, known: &[Class]) -> Result<(), InputError> {
        let (options, target, (mut names, mut labels)) =
            (self.options, self.target.clone(), column.sorted_labels());
        debug_assert!(!labels.contains(&NULL_CODE));
        if let [class] = &names[..] {
            return Err(InputError::OneClass { target, class: class.clone() });
        }
        if !known.is_empty() {
            let all = BTreeSet::from_iter(names.iter().chain(known.iter().map(|it| &it.name)));
            let all = Vec::from_iter(all.into_iter().cloned());
            let places =
                Vec::from_iter(names.iter().map(|name| all.partition_point(|it| it < name)));
            labels.iter_mut().for_each(|label| *label = places[*label as usize] as u32);
            names = all;
        }
        if names.len() > MAX_CLASSES {
            return Err(InputError::TooManyClasses { target });
        }
        let index = |option, class: &String| {
            let unknown = |_| InputError::UnknownClass {
                option,
                class: class.clone(),
                classes: names.clone(),
            };
            names.binary_search(class).map_err(unknown)
        };
        self.positive =
            options.positive.as_ref().map(|class| index("positive", class)).transpose()?;
        let mut classes: Vec<Class> =
            names.iter().map(|name| Class::new(name.clone(), 0)).collect();
        labels.iter().for_each(|&label| classes[label as usize].rows += 1);
        match &options.class_weight {
            Some(ClassWeight::Balanced) => {
                let mut totals = vec![0.0; classes.len()];
                for (row, &label) in labels.iter().enumerate() {
                    totals[label as usize] += self.weights.get(row).copied().map_or(1.0, f64::from);
                }
                let even_share = labels.len() as f64 / classes.len() as f64;
                for (class, total) in classes.iter_mut().zip(totals).filter(|it| it.0.rows > 0) {
                    class.preference = round_weight(libm::log(even_share / total.max(1e-30)));
                }
            }
            Some(ClassWeight::Given(weights)) => {
                for (class, &weight) in weights {
                    classes[index("class_weight", class)?].preference =
                        round_weight(libm::log(weight));
                }
            }
            None => {}
        }
        (self.classes, self.labels) = (classes, labels);
        Ok(())
    }

    /// The classes that `classic` and `jsm` find hypotheses for.
    pub fn learned_classes(&self) -> Range<usize> {
        self.positive.map_or(0..self.classes.len(), |class| class..class + 1)
    }

    pub fn seed(&self) -> u64 {
        self.options.seed as u64
    }

    pub fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// `counter_examples` is the method's default for the most that a hypothesis may have.
    pub fn limits(&self, counter_examples: usize) -> Limits {
        let Options { min_support, max_counter_examples, .. } = *self.options;
        Limits {
            min_support: min_support.map_or(1, |least| least as usize),
            max_counter_examples: max_counter_examples
                .map_or(counter_examples, |most| most as usize),
        }
    }

    /// Numbers the hypotheses by class, and within a class from the strongest.
    pub fn model(&self, scale: Scale, mut hypotheses: Vec<Hypothesis>) -> Model {
        hypotheses.sort_by(|a, b| {
            let by_strength =
                b.weight.abs().total_cmp(&a.weight.abs()).then(b.support.cmp(&a.support));
            a.class.cmp(&b.class).then(by_strength)
        });
        hypotheses.iter_mut().zip(1..).for_each(|(hypothesis, id)| hypothesis.id = id);
        let (target, classes) = (self.target.clone(), self.classes.clone());
        let (method, positive) = (self.options.method, self.positive);
        Model {
            method,
            target,
            classes,
            positive,
            quantity: None,
            slopes: Vec::new(),
            exposure: None,
            undecided: self.options.undecided.unwrap_or_default(),
            scale,
            hypotheses,
        }
    }
}
