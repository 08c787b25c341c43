//! How a model's derived columns follow from related tables. It is data, and holds no SQL.

use std::ops::Range;

use crate::table::{
    CatalogName, Cell, ColumnSpec, Dictionary, Kind, MICROS_PER_DAY, Ordered, Scalar, float_key,
};

pub const MICROS_PER_SECOND: i64 = 1_000_000;
pub const SECONDS_PER_DAY: u32 = 86_400;
pub(super) const MAX_PATHS: usize = 64;
pub(super) const MAX_STEPS: usize = 32;
/// The server cuts a longer name.
pub(super) const MAX_NAME_BYTES: usize = 63;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Derivation {
    pub as_of: Option<AsOf>,
    /// The source's columns that name the entity. Rows that share one are held out together.
    pub entity: Vec<String>,
    /// The latest `as_of` of the training, in microseconds.
    pub latest: Option<i64>,
    pub paths: Vec<Path>,
    pub columns: Vec<Derived>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AsOf {
    pub column: String,
    pub clock: Clock,
}

/// The type of a time. Beside a `Zoned` one, the others are read as UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    Date,
    Timestamp,
    Zoned,
}

/// A join from the source to a table of events, or to the rows that the source points at.
#[derive(Clone, Debug, PartialEq)]
pub struct Path {
    /// The prefix of the names of the path's derived columns.
    pub name: String,
    pub steps: Vec<Step>,
    /// An event happens at the latest of these times. Without any, all events count.
    pub times: Vec<Time>,
    /// The unit in which ages are counted, in seconds.
    pub unit: u32,
    pub inputs: Vec<Input>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub table: CatalogName,
    /// The join columns of `table`. They equal the `from_columns` of the earlier step `from`, or of
    /// the source in the first step.
    pub columns: Vec<String>,
    pub from: usize,
    pub from_columns: Vec<String>,
    /// Whether the earlier step's row points at this step's row. The join is then a left join,
    /// which keeps the earlier row if nothing matches.
    pub is_lookup: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Time {
    pub step: usize,
    pub column: String,
    pub clock: Clock,
}

/// A column of a path that derived columns are computed from.
#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    pub step: usize,
    pub column: String,
    pub kind: InputKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputKind {
    /// `smallint` or `integer`.
    Whole,
    /// Any other number, with the decimals to which sums round it so that they do not depend on the
    /// order of the rows.
    Number(i32),
    /// `money`, with the decimals that it is read with whatever the locale.
    Money(u8),
    Label,
    Flag,
    Date(Clock),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Derived {
    pub name: String,
    pub path: usize,
    pub measure: Measure,
    pub input: Option<usize>,
    pub window: Window,
    /// Only the events that meet all of these are measured.
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Condition {
    pub input: usize,
    pub label: String,
}

/// Which of the events before `as_of` count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Window {
    All,
    Seconds(u32),
    /// The events at this number of the latest distinct times. Events of one time count together,
    /// so ties need no order.
    Latest(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Count,
    /// The share of the window's events that meet the conditions.
    Share,
    Sum,
    Mean,
    /// The number of the latest event that has one. Of several at that time, the greatest.
    Last,
    Least,
    Greatest,
    Distinct,
    ActiveDays,
    SinceFirst,
    SinceLast,
    MeanGap,
    /// The time since the last event, divided by the mean gap.
    Overdue,
    /// The events per unit of time since the first event.
    Rate,
    /// A lookup's number or label.
    Value,
    /// The days since the latest date of a lookup.
    Age,
}

impl Clock {
    /// A key as microseconds. `None` for the infinities.
    #[inline]
    pub fn micros(self, key: i64) -> Option<i64> {
        match self {
            Self::Date if key.abs() >= i32::MAX.into() => None,
            Self::Date => Some(key.saturating_mul(MICROS_PER_DAY)),
            _ => (key != i64::MIN && key != i64::MAX).then_some(key),
        }
    }

    pub fn of(ordered: Ordered) -> Option<Self> {
        match ordered {
            Ordered::Date => Some(Self::Date),
            Ordered::Timestamp => Some(Self::Timestamp),
            Ordered::TimestampTz => Some(Self::Zoned),
            _ => None,
        }
    }

    /// Whether two times can be compared without choosing a zone.
    pub fn agrees_with(self, other: Self) -> bool {
        (self == Self::Zoned) == (other == Self::Zoned)
    }
}

impl InputKind {
    pub fn is_label(self) -> bool {
        matches!(self, Self::Label | Self::Flag)
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Whole | Self::Number(_) | Self::Money(_))
    }

    pub fn decimals(self) -> i32 {
        match self {
            Self::Number(decimals) => decimals,
            Self::Money(decimals) => decimals.into(),
            _ => 0,
        }
    }

    /// The factor that makes a number whole, and the largest size whose product fits a `bigint`.
    /// A larger number counts as NULL, as NaN does. SQL gets these as text, so they are read from text here too.
    pub fn scale_and_limit(self) -> [String; 2] {
        [format!("1e{}", self.decimals()), format!("9e{}", 18 - self.decimals())]
    }
}

impl Path {
    pub fn is_lookup(&self) -> bool {
        self.steps[0].is_lookup
    }

    /// The source's columns at which the path starts.
    pub fn source_key(&self) -> &[String] {
        &self.steps[0].from_columns
    }

    /// The step whose rows are counted.
    pub fn main_step(&self) -> usize {
        self.steps.iter().rposition(|it| !it.is_lookup).unwrap_or(0)
    }

    /// Whether the path's times are all dates. An event then counts once its day is over.
    pub fn is_daily(&self) -> bool {
        !self.times.is_empty() && self.times.iter().all(|it| it.clock == Clock::Date)
    }

    /// The moment before which the path's events count. Events without a time have the time 0.
    #[inline]
    pub fn cutoff(&self, as_of: i64) -> i64 {
        match self.times.is_empty() {
            true => 1,
            false if self.is_daily() => as_of.saturating_sub(as_of.rem_euclid(MICROS_PER_DAY)),
            false => as_of,
        }
    }

    /// The times of the events that count as of a moment, for columns of this [`Derivation::reach`].
    pub fn span(&self, as_of: i64, reach: Option<u32>) -> Range<i64> {
        let start =
            |seconds| self.cutoff(as_of).saturating_sub(i64::from(seconds) * MICROS_PER_SECOND);
        reach.map_or(i64::MIN, start)..as_of
    }

    /// A lookup that gives neither an input nor a time need not be joined.
    pub(super) fn without_idle_lookups(mut self) -> Self {
        for place in (1..self.steps.len()).rev() {
            if self.steps[place].is_lookup && self.step_numbers().all(|it| *it != place) {
                self.step_numbers().filter(|it| **it > place).for_each(|it| *it -= 1);
                self.steps.remove(place);
            }
        }
        self
    }

    fn step_numbers(&mut self) -> impl Iterator<Item = &mut usize> {
        let joins = self.steps.iter_mut().map(|it| &mut it.from);
        let times = self.times.iter_mut().map(|it| &mut it.step);
        joins.chain(times).chain(self.inputs.iter_mut().map(|it| &mut it.step))
    }
}

impl Derived {
    pub fn new(path: usize, measure: Measure, input: Option<usize>, window: Window) -> Self {
        Self { name: String::new(), path, measure, input, window, conditions: Vec::new() }
    }

    /// The type of the column's values in SQL.
    pub fn scalar(&self, path: &Path) -> Scalar {
        use Measure::{ActiveDays, Age, Count, Distinct, SinceFirst, SinceLast, Value};
        match (self.measure, self.input.map(|it| path.inputs[it].kind)) {
            (Value, Some(InputKind::Label)) => Scalar::Text,
            (Value, Some(InputKind::Flag)) => Scalar::Boolean,
            (Count | Distinct | ActiveDays | SinceFirst | SinceLast | Age, _) => {
                Scalar::Ordered(Ordered::Integer)
            }
            _ => Scalar::Ordered(Ordered::Double),
        }
    }

    /// The name and the OID of the column's type.
    pub fn sql_type(&self, path: &Path) -> (&'static str, u32) {
        match self.scalar(path) {
            Scalar::Text => ("text", 25),
            Scalar::Boolean => ("boolean", 16),
            Scalar::Ordered(Ordered::Integer) => ("bigint", 20),
            _ => ("double precision", 701),
        }
    }

    pub fn spec(&self, path: &Path) -> ColumnSpec {
        let (type_name, oid) = self.sql_type(path);
        let spec = ColumnSpec::new(&self.name, Kind::Scalar(self.scalar(path)), type_name);
        ColumnSpec { builtin_type: Some(oid), ..spec }
    }

    /// The cell of a computed value, which is NaN for NULL and a code among the input's `labels` for a label.
    #[inline]
    pub fn cell(scalar: Scalar, value: f64, labels: Option<&Dictionary>) -> Cell<'_> {
        match (scalar, labels) {
            _ if value.is_nan() => Cell::Null,
            (Scalar::Ordered(Ordered::Integer), _) => Cell::Key(value as i64),
            (Scalar::Text | Scalar::Boolean, Some(labels)) => Cell::Label(labels.get(value as u32)),
            _ => Cell::Key(float_key(value)),
        }
    }

    /// Whether the column's value grows with `as_of` while no event happens.
    pub fn is_age(&self) -> bool {
        use Measure::{Age, Overdue, SinceFirst, SinceLast};
        matches!(self.measure, Age | Overdue | SinceFirst | SinceLast)
    }

    /// The inputs that the column reads.
    pub fn inputs(&self) -> impl Iterator<Item = usize> {
        self.input.into_iter().chain(self.conditions.iter().map(|it| it.input))
    }
}

impl Derivation {
    pub fn find(&self, name: &str) -> Option<&Derived> {
        self.columns.iter().find(|it| it.name == name)
    }

    /// Each list of the source's columns that a path starts at or that names the entity, once.
    pub fn source_keys(&self) -> Vec<&[String]> {
        let mut keys = vec![&self.entity[..]];
        for key in self.paths.iter().map(Path::source_key) {
            keys.extend((!keys.contains(&key)).then_some(key));
        }
        keys
    }

    /// The columns of the source at which paths start, each once.
    pub fn key_columns(&self) -> Vec<&String> {
        let mut columns = Vec::new();
        for column in self.source_keys().into_iter().flatten() {
            place_of(&mut columns, column);
        }
        columns
    }

    /// The columns of the source that a row needs to find its history.
    pub fn source_columns(&self) -> Vec<&String> {
        self.key_columns().into_iter().chain(self.as_of.iter().map(|it| &it.column)).collect()
    }

    /// How many seconds back the columns of a path look, unless one looks at all events or the path has several times.
    pub fn reach(&self, path: usize) -> Option<u32> {
        let mut windows = self.columns.iter().filter(|it| it.path == path).map(|it| it.window);
        let longer = |longest: u32, window| {
            if let Window::Seconds(span) = window { Some(longest.max(span)) } else { None }
        };
        windows.try_fold(0, longer).filter(|&it| it > 0 && self.paths[path].times.len() == 1)
    }

    /// The derivation with only these columns, and only the paths and inputs that they read.
    pub fn narrowed(&self, mut columns: Vec<Derived>) -> Self {
        let mut paths = Vec::new();
        columns.sort_by_key(|it| it.path);
        for run in columns.chunk_by_mut(|a, b| a.path == b.path) {
            let (old, mut used) = (&self.paths[run[0].path], Vec::new());
            let mut renumber = |input: &mut usize| *input = place_of(&mut used, *input);
            for column in run {
                column.path = paths.len();
                column.input.iter_mut().for_each(&mut renumber);
                column.conditions.iter_mut().for_each(|it| renumber(&mut it.input));
            }
            let inputs = used.iter().map(|&it| old.inputs[it].clone()).collect();
            paths.push(Path { inputs, ..old.clone() }.without_idle_lookups());
        }
        Self { paths, columns, ..self.clone() }
    }
}

/// The index of `item` in `list`. An item that the list lacks is added at its end.
pub(super) fn place_of<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|it| *it == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}
