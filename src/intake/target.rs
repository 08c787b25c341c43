//! Decides whether a target holds classes or a quantity, and checks its values and the weights.

use super::RowSample;
use super::wild::tame_range;
use crate::fca::BitSet;
use crate::model::Quantity;
use crate::objective::Objective;
use crate::runtime::Control;
use crate::scale::by_value::spelled_type;
use crate::table::{Cell, Cells, Column, ColumnSpec, Ordered, float_key, key_float, parsed};
use crate::task::{InputError, MAX_CLASSES, Options, Result, TaskKind};

/// Up to this many numbers are classes without doubt.
const FEW_VALUES: usize = 20;
/// More whole numbers than this are classes only on request.
const MANY_VALUES: usize = 100;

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
    pub(super) fn key(self, label: &[u8]) -> Option<i64> {
        let text = str::from_utf8(label).ok()?;
        match self {
            Self::Real => text.parse::<f32>().ok().map(|it| float_key(it.into())),
            Self::Double => text.parse().ok().map(float_key),
            _ => parsed::quantity_key(label),
        }
    }
}

/// What the user should be told about a target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Remark {
    /// So many whole numbers were taken for classes.
    ManyClasses(usize),
    /// So many values were moved to the nearest of the others.
    WildValues(usize),
}

/// What is known of a target before its values are read.
#[derive(Clone, Copy)]
pub struct TargetRule {
    pub given: TargetType,
    /// `None` leaves it to the values.
    pub task: Option<TaskKind>,
    /// Whether the task was named, and not only implied by other options.
    pub is_named: bool,
    pub needs_positive: bool,
    /// An option that was given and that needs classes.
    pub for_classes: Option<&'static str>,
}

impl TargetRule {
    /// For a table whose target has been settled.
    pub const SETTLED: Self = Self {
        given: TargetType::Other,
        task: None,
        is_named: true,
        needs_positive: false,
        for_classes: None,
    };

    /// `task` stands in for the option of that name, if it was not given.
    pub fn new(given: TargetType, options: &Options, task: Option<TaskKind>) -> Self {
        let named = options.task.or(task);
        let needs_positive = options.objective() == Objective::Poisson;
        Self {
            given,
            task: named.or(options.implied_task()),
            is_named: named.is_some(),
            needs_positive,
            for_classes: options.by_task()[0],
        }
    }

    fn may_be_quantity(&self) -> bool {
        self.task.is_none()
            && matches!(self.given, TargetType::Exact | TargetType::Real | TargetType::Double)
    }
}

/// A quantity's value. `None` for a row without one.
#[inline(always)]
pub fn target_value(cell: Cell, target: &Column) -> std::result::Result<Option<f64>, InputError> {
    let Cell::Key(key) = cell else { return Ok(None) };
    match key_float(key) {
        value if value.is_infinite() => Err(unusable(target, value)),
        value => Ok(Some(value).filter(|value| !value.is_nan())),
    }
}

/// Whether a row with this weight counts.
#[inline(always)]
pub fn has_weight(weight: Option<f64>, column: &str) -> std::result::Result<bool, InputError> {
    match weight {
        Some(weight @ 0.0..=Quantity::LARGEST) => Ok(weight > 0.0),
        _ => Err(InputError::UnusableWeight { column: column.into(), weight }),
    }
}

fn unusable(target: &Column, value: f64) -> InputError {
    InputError::UnusableTarget { target: target.spec.name.clone(), value }
}

impl RowSample {
    /// Whether the target is read as labels, and is now known not to be classes.
    #[inline]
    pub fn has_outgrown_classes(&self) -> bool {
        let is_asked = self.rule.task == Some(TaskKind::Regression);
        (is_asked || self.classes.names().len() > MANY_VALUES && self.rule.may_be_quantity())
            && !self.table.has_quantity()
    }

    /// Reads the target's labels as numbers. Further rows must give it as keys.
    pub fn become_quantity(&mut self, control: &Control) -> Result<()> {
        let labels = self.table.target.take().ok_or(InputError::NoTarget)?;
        let mut target = Column::new(ColumnSpec::numbers(&labels.spec.name));
        let not_numbers = || InputError::NotAQuantity { target: labels.spec.name.clone() };
        let Cells::Labels { dictionary, codes } = &labels.cells else {
            return Err(not_numbers().into());
        };
        let keys =
            dictionary.iter().map(|label| self.rule.given.key(label).ok_or_else(not_numbers));
        let keys = keys.collect::<std::result::Result<Vec<i64>, _>>()?;
        let mut present = BitSet::empty(codes.len());
        for (row, &code) in codes.iter().enumerate() {
            let cell = Cell::Key(keys[code as usize]);
            target_value(cell, &target)?.iter().for_each(|_| present.insert(row));
            target.cells.push(cell);
        }
        self.table.target = Some(target);
        self.classes = self.classes.renamed(|class| (!parsed::is_missing(class)).then_some(b""));
        self.rows_skipped = self.rows_seen - self.classes.total();
        self.retain(&present, control)?;
        Ok(self.trim(control)?)
    }

    /// Decides what the target is, once all rows have been read.
    pub fn settle_target(&mut self, control: &Control) -> Result<Option<Remark>> {
        self.trim(control)?;
        let target = self.table.target_name().ok_or(InputError::NoTarget)?.to_owned();
        let (rule, distinct) = (self.rule, self.classes.names().len());
        if !self.table.has_quantity() {
            if self.has_outgrown_classes() || rule.may_be_quantity() && self.is_continuous() {
                self.become_quantity(control)?;
            } else if self.has_too_many_classes() {
                return Err(InputError::TooManyClasses { target }.into());
            } else if !rule.is_named && self.is_continuous() {
                return Err(InputError::ContinuousTarget {
                    target,
                    distinct,
                    option: rule.for_classes,
                }
                .into());
            } else {
                // Text is how 0.1.0 asked for classes, but an import leaves prices as text too.
                let spells_numbers = || {
                    (rule.task, rule.given) == (None, TargetType::Other)
                        && spelled_type(self.classes.names()) == Some(Ordered::Numeric)
                };
                let are_many =
                    distinct > FEW_VALUES && (rule.may_be_quantity() || spells_numbers());
                return Ok(are_many.then_some(Remark::ManyClasses(distinct)));
            }
        }
        let Some(target @ Column { cells: Cells::Keys { keys, .. }, .. }) = &self.table.target
        else {
            return Err(InputError::NoTarget.into());
        };
        let keys = &*keys.all();
        if rule.task.is_none() && rule.given == TargetType::Exact {
            check_unambiguous(keys, target)?;
        }
        let [lowest, highest] = tame_range(keys, &self.table).map(key_float);
        if let Some(value) = [lowest, highest].into_iter().find(|it| it.abs() > Quantity::LARGEST) {
            return Err(unusable(target, value).into());
        }
        if let Some(&key) = keys.iter().find(|&&key| rule.needs_positive && key < 0) {
            return Err(unusable(target, key_float(key)).into());
        }
        let mut wild = 0;
        if let Some(Column { cells: Cells::Keys { keys, .. }, .. }) = &mut self.table.target {
            for key in keys.wide_mut() {
                let tame = (*key).clamp(float_key(lowest), float_key(highest));
                wild += usize::from(std::mem::replace(key, tame) != tame);
            }
        }
        Ok((wild > 0).then_some(Remark::WildValues(wild)))
    }

    /// Whether the labels are measurements or identifiers.
    fn is_continuous(&self) -> bool {
        let (distinct, rows) =
            (self.classes.names().len(), (self.rows_seen - self.rows_skipped) as usize);
        let is_fraction = |label| number(label).is_some_and(|it| it.fract().abs() > 0.0);
        match self.rule.given {
            TargetType::Other => distinct > FEW_VALUES && distinct == rows,
            _ if self.classes.names().iter().any(is_fraction) => {
                distinct > FEW_VALUES || distinct > 2 && distinct == rows
            }
            _ => distinct > FEW_VALUES && 2 * distinct > rows,
        }
    }
}

fn number(label: &[u8]) -> Option<f64> {
    str::from_utf8(label).ok()?.parse().ok()
}

/// Whole numbers that repeat may be codes as well as amounts.
fn check_unambiguous(keys: &[i64], target: &Column) -> std::result::Result<(), InputError> {
    let mut distinct = hashbrown::HashSet::new();
    let most = MAX_CLASSES.min(keys.len() / 2);
    let may_be_code = |&key: &i64| {
        distinct.insert(key);
        key_float(key).fract() == 0.0 && distinct.len() <= most
    };
    match keys.iter().all(may_be_code) && distinct.len() > MANY_VALUES {
        true => Err(InputError::AmbiguousTarget {
            target: target.spec.name.clone(),
            distinct: distinct.len(),
        }),
        false => Ok(()),
    }
}
