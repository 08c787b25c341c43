//! Intervals around a quantity's predictions, from its errors on held-out rows.
//!
//! Errors are measured in a unit that may grow with the prediction. In that unit they get a middle and a
//! reach to either side, which vary with the prediction too. An interval goes a multiple of each reach from
//! the middle, and the multiples are those that cover enough held-out rows.

use super::Outcomes;
use crate::model::Model;
use crate::objective::{Estimate, Link, weighted_quantile};
use crate::scale::SHARED_BY;

const LEAST_ROWS: usize = 10;
const MOST_ROWS: usize = 4096;
const ROWS_PER_KNOT: usize = 100;
const MOST_KNOTS: usize = 16;
/// A reach is the distance from the median error to the point beyond which this share of the errors
/// lies.
const TAIL: f64 = 0.1;
/// The levels of coverage for which multiples are stored.
const LEVELS: [f64; 11] = [0.0, 0.25, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.997, 0.999];
/// If this share of the targets equal the least or the greatest one, that value is taken as a bound
/// of the target.
const SHARE_AT_BOUND: f64 = 0.02;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Intervals {
    /// The knots, by rising prediction.
    pub knots: Vec<Knot>,
    /// For each of [`LEVELS`], the multiples of the reach below and above.
    pub multiples: Vec<(f64, f64)>,
    pub least: Option<f64>,
    pub most: Option<f64>,
    /// Whether an interval must contain its prediction. It need not for a quantile other than the
    /// median.
    pub is_central: bool,
    pub unit: ErrorUnit,
}

/// What errors are in proportion to.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ErrorUnit {
    /// The power of the prediction that errors grow with: 0, 0.5 or 1.
    pub power: f64,
    /// Predictions below this floor count as the floor.
    pub floor: f64,
}

impl ErrorUnit {
    /// `rows` are sorted by prediction. The power is the rounded slope of the errors' logarithms
    /// against the predictions' logarithms.
    fn fitted(rows: &[Row], link: Link) -> Self {
        let positive = &rows[rows.partition_point(|it| it.predicted <= 0.0)..];
        let point = |part: &[Row]| {
            let errors = part.iter().map(|it| (it.actual - it.predicted).abs() / it.predicted);
            let predicted = part[part.len() / 2].predicted;
            let error = predicted * errors.sum::<f64>() / part.len() as f64;
            (error > 0.0).then(|| [predicted, error].map(libm::log))
        };
        let parts = positive.chunks(positive.len().div_ceil(MOST_KNOTS).max(LEAST_ROWS));
        let points = Vec::from_iter(parts.filter_map(point));
        let mean = |term: &dyn Fn(&[f64; 2]) -> f64| {
            points.iter().map(term).sum::<f64>() / points.len() as f64
        };
        let middle = mean(&|it| it[0]);
        let slope = mean(&|it| (it[0] - middle) * it[1]) / mean(&|it| (it[0] - middle).powi(2));
        if points.len() < 3 || !slope.is_finite() {
            return Self::default();
        }
        // A sum of rules may come near 0 by chance, without its errors doing so.
        let floor = if link == Link::Log { 0.0 } else { positive[positive.len() / 32].predicted };
        Self { power: ((2.0 * slope).round() / 2.0).clamp(0.0, 1.0), floor }
    }

    fn at(&self, prediction: f64) -> f64 {
        match prediction.max(self.floor).max(1e-150) {
            _ if self.power == 0.0 => 1.0,
            size if self.power < 1.0 => size.sqrt(),
            size => size,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Knot {
    pub prediction: f64,
    pub middle: f64,
    pub below: f64,
    pub above: f64,
}

/// The share of rows that an interval should cover, and where that lies between two of the `LEVELS`.
#[derive(Clone, Copy)]
pub struct Level {
    pub share: f64,
    next: usize,
    way: f64,
}

impl Level {
    /// For a share above 0 and below 1. Past the last level that is kept, the tails are exponential.
    pub fn new(share: f64) -> Self {
        let next = LEVELS.partition_point(|&it| it < share).clamp(1, LEVELS.len() - 1);
        let [from, to, at] = [LEVELS[next - 1], LEVELS[next], share].map(|it| libm::log1p(-it));
        Self { share, next, way: (at - from) / (to - from) }
    }
}

#[derive(Clone, Copy)]
struct Row {
    actual: f64,
    predicted: f64,
    weight: f64,
}

impl Row {
    fn error(&self, unit: ErrorUnit) -> f64 {
        (self.actual - self.predicted) / unit.at(self.predicted)
    }
}

impl Intervals {
    /// `None` for classes, and for too few rows.
    pub fn of(outcomes: &Outcomes, model: &Model) -> Option<Self> {
        let (quantity, estimate) = (model.quantity?, outcomes.objective?.estimate());
        let is_never_negative =
            quantity.is_never_negative || quantity.objective.link() == Link::Log;
        let row = |it: usize| Row {
            actual: outcomes.values[it][0],
            predicted: outcomes.values[it][1],
            weight: outcomes.weight(it),
        };
        let count = Some(outcomes.values.len()).filter(|&it| it >= LEAST_ROWS)?;
        let mut rows = Vec::from_iter((0..count).step_by(count.div_ceil(MOST_ROWS)).map(row));
        rows.sort_unstable_by(|a, b| a.predicted.total_cmp(&b.predicted));
        let bound = |further: fn(f64, f64) -> f64| {
            let end = rows.iter().map(|it| it.actual).reduce(further)?;
            let ties = rows.iter().filter(|it| it.actual == end).count();
            (ties >= 3 * SHARED_BY && ties as f64 >= SHARE_AT_BOUND * rows.len() as f64)
                .then_some(end)
        };
        let unit = match is_never_negative {
            true => ErrorUnit::fitted(&rows, quantity.objective.link()),
            false => ErrorUnit::default(),
        };
        let mut intervals = Self {
            knots: knots(&rows, unit),
            unit,
            multiples: Vec::new(),
            least: bound(f64::min).or(is_never_negative.then_some(0.0)),
            most: bound(f64::max),
            is_central: matches!(estimate, Estimate::Mean | Estimate::Quantile(0.5)),
        };
        intervals.multiples = intervals.calibrate(&rows);
        intervals.is_valid().then_some(intervals)
    }

    pub fn is_valid(&self) -> bool {
        let knots = self.knots.iter().flat_map(|it| [it.prediction, it.middle, it.below, it.above]);
        !self.knots.is_empty()
            && self.multiples.len() == LEVELS.len()
            && knots.chain(self.multiples.iter().flat_map(|it| [it.0, it.1])).all(f64::is_finite)
    }

    /// The multiples for each of [`LEVELS`]. Both tails get the same share of the rows.
    fn calibrate(&self, rows: &[Row]) -> Vec<(f64, f64)> {
        let total: f64 = rows.iter().map(|it| it.weight).sum();
        // Each error in reaches, with its share of the weight.
        let scaled = |row: &Row| {
            let Knot { middle, below, above, .. } = self.knot_at(row.predicted);
            let error = row.error(self.unit) - middle;
            (error / if error < 0.0 { below } else { above }, row.weight / total)
        };
        let mut errors = Vec::from_iter(rows.iter().map(scaled));
        errors.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let side = |errors: &mut dyn Iterator<Item = &(f64, f64)>, sign: f64| {
            let beyond = |share: &mut f64, it: &(f64, f64)| {
                Some((sign * it.0, std::mem::replace(share, *share + it.1) + it.1 / 2.0))
            };
            Vec::from_iter(errors.scan(0.0, beyond))
        };
        let sides = [side(&mut errors.iter(), -1.0), side(&mut errors.iter().rev(), 1.0)];
        let multiples = |level: f64| {
            // The tails are narrowed to allow for the new row itself, and for the knots having been
            // fitted to these rows.
            let tail =
                (1.0 - level) / 2.0 * (1.0 - (1.0 + self.knots.len() as f64) / rows.len() as f64);
            let [below, above] = sides.each_ref().map(|side| multiple_at(side, tail).max(0.0));
            (below, above)
        };
        LEVELS.map(multiples).into()
    }

    fn knot_at(&self, prediction: f64) -> Knot {
        let next = self.knots.partition_point(|it| it.prediction < prediction);
        let (low, high) =
            (self.knots[next.saturating_sub(1)], self.knots[next.min(self.knots.len() - 1)]);
        let way = if low.prediction < high.prediction {
            (prediction - low.prediction) / (high.prediction - low.prediction)
        } else {
            0.0
        };
        let between = |low: f64, high: f64| low + way * (high - low);
        Knot {
            prediction,
            middle: between(low.middle, high.middle),
            below: between(low.below, high.below),
            above: between(low.above, high.above),
        }
    }

    pub fn around(&self, prediction: f64, Level { next, way, .. }: Level) -> [f64; 2] {
        let (lower, higher) = (self.multiples[next - 1], self.multiples[next]);
        let multiples =
            (lower.0 + way * (higher.0 - lower.0), lower.1 + way * (higher.1 - lower.1));
        let Knot { middle, below, above, .. } = self.knot_at(prediction);
        let (least, most) = (self.least.unwrap_or(f64::MIN), self.most.unwrap_or(f64::MAX));
        let ends = [middle - multiples.0 * below, middle + multiples.1 * above];
        let [low, high] =
            ends.map(|it| (prediction + it * self.unit.at(prediction)).max(least).min(most));
        let inner = prediction.max(least).min(most);
        if self.is_central { [low.min(inner), high.max(inner)] } else { [low, high] }
    }
}

/// The multiple beyond which the share `tail` of the weight lies. `side` has the errors from the
/// outermost inwards, each with the share of the weight beyond it.
fn multiple_at(side: &[(f64, f64)], tail: f64) -> f64 {
    let next = side.partition_point(|it| it.1 < tail).min(side.len() - 1);
    if next == 0 {
        let inner = side[side.len().min(LEAST_ROWS) / 2];
        let rate = (side[0].0 - inner.0) / libm::log(inner.1 / side[0].1).max(1.0);
        return side[0].0 + rate * libm::log(side[0].1 / tail).max(0.0);
    }
    let (outer, inner) = (side[next - 1], side[next]);
    outer.0 + ((tail - outer.1) / (inner.1 - outer.1)).min(1.0) * (inner.0 - outer.0)
}

/// `rows` are sorted by prediction. Each knot also takes half of its neighbours' rows.
fn knots(rows: &[Row], unit: ErrorUnit) -> Vec<Knot> {
    let count = (rows.len() / ROWS_PER_KNOT).clamp(1, MOST_KNOTS);
    let knot = |index: usize| {
        let place = |halves: usize| (halves * rows.len() / (2 * count)).min(rows.len());
        let own = &rows[place((2 * index).saturating_sub(1))..place(2 * index + 3)];
        let errors = Vec::from_iter(own.iter().map(|it| (it.error(unit), it.weight)));
        let [low, middle, high] =
            [TAIL, 0.5, 1.0 - TAIL].map(|it| weighted_quantile(errors.clone(), it));
        // Where most errors are equal, the few others set the scale.
        let mean = errors.iter().map(|it| (it.0 - middle).abs()).sum::<f64>() / own.len() as f64;
        let least = if high > low { 0.05 * (high - low) } else { mean }.max(1e-150);
        Knot {
            prediction: own[own.len() / 2].predicted,
            middle,
            below: (middle - low).max(least),
            above: (high - middle).max(least),
        }
    };
    let mut knots = Vec::from_iter((0..count).map(knot));
    knots.dedup_by(|a, b| a.prediction == b.prediction);
    knots
}
