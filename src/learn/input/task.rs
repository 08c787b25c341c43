//! A checked request to train, and what a method gives back.

use std::time::{Duration, Instant};

use crate::evaluate::HeldOut;
use crate::learn::{ClassWeight, InputError, Options, Tuning};
use crate::model::{Class, Hypothesis, Model, round_weight};
use crate::scale::Scale;
use crate::table::{NULL_CODE, Table};

pub const MAX_CLASSES: usize = 10_000;

pub struct Task<'t> {
    /// Every row has a class.
    pub table: &'t Table,
    pub options: &'t Options,
    pub target: String,
    /// At least two, in byte order, with their preferences and with priors of 0.
    pub classes: Vec<Class>,
    /// Each row's index into `classes`.
    pub labels: Vec<u32>,
    pub positive: Option<usize>,
    /// Whether held-out probabilities are wanted.
    pub measure: bool,
    pub deadline: Option<Instant>,
    pub tuning: &'t Tuning,
}

pub struct Trained {
    pub model: Model,
    pub held_out: Option<HeldOut>,
    pub chain: ChainCounts,
    /// Whether `max_seconds` ended the training.
    pub out_of_time: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ChainCounts {
    pub draws: u64,
    pub accepted: u64,
    pub steps: u64,
}

impl std::ops::AddAssign for ChainCounts {
    fn add_assign(&mut self, other: Self) {
        self.draws += other.draws;
        self.accepted += other.accepted;
        self.steps += other.steps;
    }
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
        let column = table.target.as_ref().ok_or(InputError::NoTarget)?;
        let target = column.spec.name.clone();
        let (names, labels) = column.sorted_labels();
        debug_assert!(!labels.contains(&NULL_CODE));
        match &names[..] {
            [] => return Err(InputError::NoRows),
            [class] => return Err(InputError::OneClass { target, class: class.clone() }),
            _ if names.len() > MAX_CLASSES => return Err(InputError::TooManyClasses { target }),
            _ if table.columns.is_empty() => return Err(InputError::NoUsableColumn),
            _ => {}
        }
        let index = |option, class: &String| {
            let unknown = |_| InputError::UnknownClass {
                option,
                class: class.clone(),
                classes: names.clone(),
            };
            names.binary_search(class).map_err(unknown)
        };
        let positive =
            options.positive.as_ref().map(|class| index("positive", class)).transpose()?;
        let new_class =
            |name: &String| Class { name: name.clone(), rows: 0, prior: 0.0, preference: 0.0 };
        let mut classes: Vec<Class> = names.iter().map(new_class).collect();
        labels.iter().for_each(|&label| classes[label as usize].rows += 1);
        match &options.class_weight {
            Some(ClassWeight::Balanced) => {
                let even_share = labels.len() as f64 / classes.len() as f64;
                for class in &mut classes {
                    class.preference = round_weight(libm::log(even_share / class.rows as f64));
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
        let deadline =
            options.max_seconds.map(|seconds| started + Duration::from_secs_f64(seconds));
        Ok(Self {
            table,
            options,
            target,
            classes,
            labels,
            positive,
            measure: true,
            deadline,
            tuning: &Tuning::DEFAULT,
        })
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
            let by_strength = b.weight.total_cmp(&a.weight).then(b.support.cmp(&a.support));
            a.class.cmp(&b.class).then(by_strength)
        });
        hypotheses.iter_mut().zip(1..).for_each(|(hypothesis, id)| hypothesis.id = id);
        let (target, classes) = (self.target.clone(), self.classes.clone());
        let (method, positive) = (self.options.method, self.positive);
        Model { method, target, classes, positive, scale, hypotheses }
    }
}
