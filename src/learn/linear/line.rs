//! The centre and the range of a slope.

use crate::model::Slope;
use crate::scale::SHARED_BY;
use crate::table::{MICROS_PER_DAY, Ordered, Table, float_key};

/// How far an unbounded slope of a time reaches. Microseconds stay exact in a float for twice as many days.
const FAR_DAYS: i64 = 50_000;
/// How far an unbounded slope of a number reaches, in spans of the training's values.
const FAR_SPANS: f64 = 1e6;
/// A value is wild if it lies so many times the span of nine in ten values from the centre.
const WILD_SPANS: f64 = 30.0;
const SAMPLED_ROWS: usize = 1 << 16;

/// How far a slope goes on beyond the training's values.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// The user has asked for it.
    Unbounded,
    /// A trend goes on for as long again as it has been seen.
    OneSpan,
    Flat,
    /// Twice the span of nine in ten values to either side, which stops before wild ones.
    Tame,
}

#[derive(Clone, Copy)]
pub struct Line {
    pub slope: Slope,
}

impl Line {
    /// `None` if the column hardly varies. A refit keeps its `center`.
    pub fn new(table: &Table, column: usize, reach: Reach, center: Option<i64>) -> Option<Self> {
        let (keys, cells) = (table.columns[column].spec.keys(), &table.columns[column].cells);
        let is_finite = |&key: &i64| match keys {
            Ordered::Date => i64::from(i32::MIN) < key && key < i32::MAX.into(),
            _ => keys.number(key).abs() < if keys.is_number() { 1e100 } else { 9e18 },
        };
        let mut values = Vec::from_iter(cells.present_keys().filter(is_finite).take(SAMPLED_ROWS));
        // A model holds no value of a single row, and one wild value must not stretch the range.
        let (count, mut at) = (values.len(), |rank| {
            Some(*(rank < values.len()).then(|| values.select_nth_unstable(rank))?.1)
        });
        let trimmed = if reach == Reach::Tame { SHARED_BY.max(count / 20) } else { SHARED_BY };
        let [low, middle, high] =
            [at(trimmed - 1)?, at(count / 2)?, at(count - trimmed)?].map(|it| keys.number(it));
        let span = Some(high - low).filter(|&it| it > 0.0)?;
        let (unit, far) = match keys {
            Ordered::Date => (1.0, FAR_DAYS as f64),
            Ordered::Time => (MICROS_PER_DAY as f64 / 24.0, MICROS_PER_DAY as f64),
            _ if keys.is_number() => {
                (libm::exp10(libm::log10(span).floor() - 1.0), FAR_SPANS * span)
            }
            _ if span < MICROS_PER_DAY as f64 => (1e6, (FAR_DAYS * MICROS_PER_DAY) as f64),
            _ => (MICROS_PER_DAY as f64, (FAR_DAYS * MICROS_PER_DAY) as f64),
        };
        let ends = match reach {
            Reach::Unbounded => [middle - far, middle + far],
            Reach::OneSpan => [low, high + span],
            Reach::Flat => [low, high],
            Reach::Tame => [low - 2.0 * span, high + 2.0 * span],
        };
        let key = |units: f64| match keys {
            _ if keys.is_number() => {
                float_key(format!("{units}e{}", libm::log10(unit).round()).parse().unwrap_or(0.0))
            }
            Ordered::Time => ((units * unit) as i64).clamp(0, MICROS_PER_DAY),
            // The server's dates begin 6,712 years before 2000.
            _ => ((units * unit) as i64)
                .max(-2_451_000 * if keys == Ordered::Date { 1 } else { MICROS_PER_DAY }),
        };
        let range = [key((ends[0] / unit).floor()), key((ends[1] / unit).ceil())];
        let center = center.unwrap_or_else(|| key((middle / unit).round()));
        let range = [range[0].min(center), range[1].max(center)];
        let mut line = Self {
            slope: Slope {
                column,
                center,
                range,
                is_bounded: reach != Reach::Unbounded,
                mean: 0.0,
                spread: 0.0,
            },
        };
        let distances = Vec::from_iter(line.distances(table).take(SAMPLED_ROWS));
        let mean = distances.iter().sum::<f64>() / distances.len() as f64;
        let spread =
            distances.iter().map(|it| (it - mean).abs()).sum::<f64>() / distances.len() as f64;
        (line.slope.mean, line.slope.spread) = (mean, spread);
        (spread > 1e-100).then_some(line)
    }

    /// A bounded line in place of one that wild values would lever, or `None` if there are none.
    pub fn tamed(&self, table: &Table) -> Option<Self> {
        let tame = Self::new(table, self.slope.column, Reach::Tame, None)?;
        let span = tame.slope.reach(table.columns[self.slope.column].spec.keys()) / 2.5;
        self.distances(table).any(|it| it.abs() > WILD_SPANS * span).then_some(tame)
    }

    /// Each row's distance from the line's centre.
    pub fn distances<'t>(&self, table: &'t Table) -> impl Iterator<Item = f64> + use<'t> {
        let (slope, column) = (self.slope, &table.columns[self.slope.column]);
        let keys = column.spec.keys();
        (0..table.rows)
            .map(move |row| column.cells.key(row).map_or(0.0, |key| slope.distance(keys, key)))
    }
}
