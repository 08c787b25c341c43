//! Terms that grow with a column's value, and the exposure that multiplies a prediction.

use super::{Hypothesis, Method, Model, UNITS_PER_WEIGHT};
use crate::scale::{Batch, Levels};
use crate::table::{ColumnSpec, Ordered, Table, key_float};

pub const MAX_SLOPES: usize = 32;
/// No slope adds more units than this, so that no score overflows.
pub const MOST_UNITS: f64 = 1e17;
pub const MOST_EXPOSURE: f64 = 1e100;

/// What the weight of a hypothesis without a premise is multiplied by: the distance of a column's
/// value from a centre. The distance is in days for dates and timestamps, and in hours for times of
/// day.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slope {
    pub column: usize,
    /// `center` and `range` are keys of the column. For numbers of any type they are keys of
    /// floats.
    pub center: i64,
    /// The term is flat outside this range.
    pub range: [i64; 2],
    /// If false, the range is so wide that it only keeps wild values finite.
    pub is_bounded: bool,
    /// The mean of the distance in the training rows. `spread` is the mean deviation from it.
    pub mean: f64,
    pub spread: f64,
}

impl Slope {
    pub fn fits(column: &ColumnSpec) -> bool {
        column.scaling.uses_keys() && column.keys() != Ordered::Interval
    }

    /// The server's operators in `render/slope.rs` give the same bits.
    #[inline(always)]
    pub fn distance(&self, keys: Ordered, key: i64) -> f64 {
        let [low, high] = self.range;
        if keys.is_number() {
            return keys.number(key).max(key_float(low)).min(key_float(high))
                - key_float(self.center);
        }
        let distance = key.max(low).min(high).wrapping_sub(self.center) as f64;
        Self::seconds_per_unit(keys).map_or(distance, |seconds| distance / 1e6 / seconds)
    }

    /// The seconds in one unit of distance, for the types whose keys are microseconds.
    #[inline(always)]
    pub fn seconds_per_unit(keys: Ordered) -> Option<f64> {
        match keys {
            Ordered::Time => Some(3600.0),
            Ordered::Timestamp | Ordered::TimestampTz => Some(86_400.0),
            _ => None,
        }
    }

    /// The ends of the slope's range, for people to read.
    pub fn bounds(&self, column: &ColumnSpec) -> [String; 2] {
        let keys = if column.keys().is_number() { Ordered::Double } else { column.keys() };
        self.range.map(|key| keys.label(key))
    }

    /// The greatest distance that a row can have.
    pub fn reach(&self, keys: Ordered) -> f64 {
        let keys = if keys.is_number() { Ordered::Double } else { keys };
        self.range.map(|end| self.distance(keys, end).abs()).into_iter().fold(0.0, f64::max)
    }
}

/// Where the levels of a row hold the key of a column.
#[derive(Clone, Copy)]
pub struct KeyPlace {
    feature: usize,
    null_level: u32,
    pub keys: Ordered,
}

impl KeyPlace {
    #[inline(always)]
    pub fn key(&self, levels: &Levels) -> Option<i64> {
        (levels.of_feature[self.feature] != self.null_level).then(|| levels.key(self.feature))
    }

    /// The key of each row of a batch that keeps this column's keys.
    #[inline(always)]
    pub fn keys_in(self, batch: &Batch) -> impl Iterator<Item = Option<i64>> {
        let (levels, keys) = batch.kept_column(self.feature);
        levels.iter().zip(keys).map(move |(&level, &key)| (level != self.null_level).then_some(key))
    }

    /// A missing value is at the centre.
    #[inline(always)]
    pub fn distance(&self, slope: &Slope, levels: &Levels) -> f64 {
        self.key(levels).map_or(0.0, |key| slope.distance(self.keys, key))
    }

    #[inline(always)]
    pub fn exposure(&self, levels: &Levels) -> f64 {
        exposure(self.keys, self.key(levels))
    }
}

/// NaN if the exposure is missing. Such a row is a stranger, and gets no prediction.
#[inline(always)]
fn exposure(keys: Ordered, key: Option<i64>) -> f64 {
    key.map_or(f64::NAN, |key| keys.number(key).clamp(0.0, MOST_EXPOSURE))
}

impl Model {
    /// A hypothesis's slope, if it has one. The hypotheses with slopes have the first ids.
    pub fn slope_of(&self, hypothesis: &Hypothesis) -> Option<&Slope> {
        self.slopes.get((hypothesis.id as usize).wrapping_sub(1))
    }

    /// The slopes that have not been deleted, with the indexes of their hypotheses.
    pub fn sloped(&self) -> impl Iterator<Item = (usize, &Hypothesis, &Slope)> {
        self.hypotheses
            .iter()
            .enumerate()
            .map_while(|(index, it)| Some((index, it, self.slope_of(it)?)))
    }

    pub fn key_place(&self, column: usize) -> Option<KeyPlace> {
        let feature = self.scale.whole_feature(column)?;
        let null_level = self.scale.features()[feature].null_level();
        Some(KeyPlace { feature, null_level, keys: self.scale.columns()[column].keys() })
    }

    /// The exposures of some rows of a table that has the model's columns; none if the model has no
    /// exposure.
    pub fn exposures(
        &self,
        table: &Table,
        rows: impl Iterator<Item = usize>,
    ) -> impl Iterator<Item = f64> {
        let column = self.exposure.map(|it| &table.columns[it]);
        rows.map_while(move |row| column.map(|it| exposure(it.spec.keys(), it.cells.key(row))))
    }

    /// What a slope of this weight adds to a score for each unit of distance, in the score's units.
    pub fn units_per_distance(&self, weight: f64) -> f64 {
        weight * self.weight_factor() * UNITS_PER_WEIGHT
    }

    /// Whether the slopes and the exposure of a model that came from outside can be relied on.
    pub fn has_sound_terms(&self) -> bool {
        let is_sound = |slope: &Slope| {
            let Some(KeyPlace { keys, .. }) = self.key_place(slope.column) else { return false };
            let [low, high] = slope.range;
            Slope::fits(&self.scale.columns()[slope.column])
                && (low..=high).contains(&slope.center)
                && (keys.is_number() || high.checked_sub(low).is_some())
                && (!keys.is_number() || [low, high].iter().all(|&it| key_float(it).is_finite()))
                && slope.reach(keys).is_finite()
        };
        let has_one_score = self.method == Method::Weighted && self.classes.len() <= 2;
        self.slopes.len() <= if has_one_score { MAX_SLOPES } else { 0 }
            && self.slopes.iter().all(is_sound)
            && self.exposure.is_none_or(|it| {
                self.quantity.is_some() && self.key_place(it).is_some_and(|it| it.keys.is_number())
            })
    }
}
