//! Whether a target holds classes or a quantity, and whether some of its values are wild.

use hashbrown::HashSet;

use super::{Finding, spelling};
use crate::model::Quantity;
use crate::objective::Objective;
use crate::table::{Column, Dictionary, Ordered, float_key, parsed};
use crate::task::{InputError, MAX_CLASSES, Options, TaskKind};

/// Up to this many numbers are classes without doubt.
const FEW_VALUES: usize = 20;
/// More whole numbers than this are classes only on request.
const MANY_VALUES: usize = 100;
/// A value is wild if it is this many times as far from the middle as any value that is not wild.
const GAP: f64 = 10.0;
/// Both the most distinct values that can be wild, and the fewest rows for each slip.
const MOST_WILD: usize = 20;
/// The most wild values that may repeat in any number of rows, as placeholders do.
const MOST_PLACEHOLDERS: usize = 3;
/// The fewest distinct values beside which a repeated one can be told to be a placeholder.
const LEAST_ORDINARY: usize = 5;

/// What a target's type says about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum TargetType {
    Other,
    Time,
    /// Numbers that a foreign key shows to be codes.
    Codes,
    /// Integers and decimals.
    Exact,
    Real,
    Double,
}

impl TargetType {
    /// For a target whose type is not known, such as a context's.
    pub fn of_labels(target: &Column) -> Self {
        let is_padded = |label: &[u8]| matches!(label, [b'0', b'0'..=b'9', ..]);
        let mut labels = target.cells.dictionary().into_iter().flat_map(|it| it.iter());
        match labels.all(|label| number(label).is_some() && !is_padded(label)) {
            true => Self::Exact,
            false => Self::Other,
        }
    }

    /// The key that a value with this label has when it is read as a number.
    pub fn key(self, label: &[u8]) -> Option<i64> {
        let text = str::from_utf8(label).ok()?;
        match self {
            Self::Real => text.parse::<f32>().ok().map(|it| float_key(it.into())),
            Self::Double => text.parse().ok().map(float_key),
            _ => parsed::quantity_key(label),
        }
    }
}

/// What is known of a target before its values are read.
#[derive(Clone, Copy)]
pub struct TargetRule {
    pub given: TargetType,
    /// The task. `None` leaves the choice to the values.
    pub task: Option<TaskKind>,
    /// Whether the task was named, and not only implied by other options.
    is_named: bool,
    objective: Objective,
    /// An option that was given and that needs classes.
    for_classes: Option<&'static str>,
}

impl TargetRule {
    /// `task` is the default of the option `task`.
    pub fn new(given: TargetType, options: &Options, task: Option<TaskKind>) -> Self {
        let (named, objective, for_classes) =
            (options.task.or(task), options.objective(), options.by_task()[0]);
        Self {
            given,
            task: named.or(options.implied_task()),
            is_named: named.is_some(),
            objective,
            for_classes,
        }
    }

    fn may_be_quantity(&self) -> bool {
        self.task.is_none()
            && matches!(self.given, TargetType::Exact | TargetType::Real | TargetType::Double)
    }

    /// Whether a target with this number of labels is a quantity, whatever further rows hold.
    #[inline]
    pub fn is_sure_quantity(&self, labels: usize) -> bool {
        self.task == Some(TaskKind::Regression) || labels > MANY_VALUES && self.may_be_quantity()
    }

    /// Whether the target is a quantity, given the labels of all `rows`.
    pub fn is_quantity(&self, labels: &Dictionary, rows: u64) -> bool {
        self.is_sure_quantity(labels.len())
            || self.may_be_quantity() && self.is_continuous(labels, rows)
    }

    /// Whether the labels are measurements or identifiers.
    fn is_continuous(&self, labels: &Dictionary, rows: u64) -> bool {
        let (distinct, rows) = (labels.len(), rows as usize);
        match self.given {
            TargetType::Other => distinct > FEW_VALUES && distinct == rows,
            _ if has_fractions(labels) => distinct > FEW_VALUES || distinct > 2 && distinct == rows,
            _ => distinct > FEW_VALUES && 2 * distinct > rows,
        }
    }

    pub fn check_classes(
        &self,
        target: &str,
        labels: &Dictionary,
        rows: u64,
    ) -> Result<Option<Finding>, InputError> {
        let distinct = labels.len();
        if !self.is_named && self.is_continuous(labels, rows) {
            return Err(InputError::ContinuousTarget {
                target: target.into(),
                distinct,
                option: self.for_classes,
            });
        }
        // Text is one way to ask for classes, but an import leaves prices as text too.
        let spells_numbers = || {
            (self.task, self.given) == (None, TargetType::Other)
                && spelling("", labels).is_some_and(|it| it.ordered == Ordered::Numeric)
        };
        let is_doubtful = self.may_be_quantity() && has_fractions(labels)
            || distinct > FEW_VALUES && (self.may_be_quantity() || spells_numbers());
        Ok(is_doubtful.then_some(Finding::NumbersAsClasses(distinct)))
    }

    pub fn check_quantity(&self, column: &Column) -> Result<Option<Finding>, InputError> {
        let (target, values) = (column.spec.name.clone(), Vec::from_iter(column.numbers()));
        let is_unusable =
            |value: &f64| value.abs() > Quantity::LARGEST || !self.objective.accepts(*value);
        let largest = values.iter().fold(0.0, |most, it| it.abs().max(most));
        let vanishing = Some(largest).filter(|&it| 0.0 < it && it < Quantity::SMALLEST);
        if let Some(value) =
            values.iter().copied().filter(is_unusable).reduce(f64::min).or(vanishing)
        {
            return Err(InputError::UnusableTarget { target, value });
        }
        // Whole numbers that repeat may be codes as well as amounts.
        let (mut seen, most) = (HashSet::new(), MAX_CLASSES.min(values.len() / 2));
        let may_be_code = |value: &f64| {
            seen.insert(float_key(*value));
            value.fract() == 0.0 && seen.len() <= most
        };
        if self.task.is_none()
            && self.given == TargetType::Exact
            && values.iter().all(may_be_code)
            && seen.len() > MANY_VALUES
        {
            return Err(InputError::AmbiguousTarget { target, distinct: seen.len() });
        }
        Ok(wild_values(&values))
    }
}

/// The values that lie far from all others: a few slips such as a mistaken 999999999, or a
/// placeholder such as 999999 in any number of rows.
fn wild_values(values: &[f64]) -> Option<Finding> {
    let middle = inner_median(values)?;
    let distance = |value: f64| (value - middle).abs();
    let farthest = farthest_values(values, distance, MOST_WILD + FEW_VALUES);
    let rows = |values: &[(f64, usize)]| values.iter().map(|it| it.1).sum::<usize>();
    let are_wild = |&count: &usize| {
        let (wild, others) = farthest.split_at(count);
        let has_gap = |gap: f64| {
            distance(others[0].0) > 0.0 && distance(wild[count - 1].0) > gap * distance(others[0].0)
        };
        if rows(wild) <= MOST_WILD.min(values.len() / MOST_WILD) {
            return has_gap(GAP);
        }
        // Many zeros beside large amounts are honest. So is the top of a short price list, which
        // therefore needs a wider gap.
        (1..=MOST_PLACEHOLDERS).contains(&wild.iter().filter(|it| it.1 > 1).count())
            && wild.iter().all(|it| it.0 != 0.0)
            && others.len() >= LEAST_ORDINARY
            && has_gap(if others.len() < FEW_VALUES { GAP * GAP } else { GAP })
    };
    let wild = &farthest[..(1..farthest.len().min(MOST_WILD + 1)).rfind(are_wild)?];
    let repeated = wild.iter().filter(|it| it.1 > 1).max_by_key(|it| it.1).copied();
    Some(Finding::WildValues { rows: rows(wild), farthest: wild[0].0, repeated })
}

/// The median of the values between the least and the greatest, since a placeholder or 0 may be in
/// most rows.
fn inner_median(values: &[f64]) -> Option<f64> {
    let least = values.iter().copied().reduce(f64::min)?;
    let greatest = values.iter().copied().reduce(f64::max)?;
    let mut inner =
        Vec::from_iter(values.iter().copied().filter(|&it| least < it && it < greatest));
    let middle = inner.len().checked_sub(1)? / 2;
    Some(*inner.select_nth_unstable_by(middle, f64::total_cmp).1)
}

/// Up to `most` distinct values by falling `distance`, each with its number of rows.
fn farthest_values(
    values: &[f64],
    distance: impl Fn(f64) -> f64,
    most: usize,
) -> Vec<(f64, usize)> {
    let mut farthest = Vec::<(f64, usize)>::new();
    for &value in values {
        let precedes = |it: &(f64, usize)| (distance(it.0), it.0) > (distance(value), value);
        if farthest.get(most - 1).is_some_and(precedes) {
            continue;
        }
        let place = farthest.partition_point(precedes);
        match farthest.get_mut(place) {
            Some((known, rows)) if *known == value => *rows += 1,
            _ => farthest.insert(place, (value, 1)),
        }
        farthest.truncate(most);
    }
    farthest
}

fn has_fractions(labels: &Dictionary) -> bool {
    labels.iter().filter_map(number).any(|it| it.fract().abs() > 0.0)
}

fn number(label: &[u8]) -> Option<f64> {
    str::from_utf8(label).ok()?.parse().ok()
}
