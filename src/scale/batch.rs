//! Finds the levels of many rows at once, one column after another.
//!
//! A loop over the rows of one column has nothing to decide, and fills the lanes of a vector.

use super::intervals::Intervals;
use super::{Axis, BATCH_LANES, CutIndex, Levels, Lookup, Scale};
use crate::table::{NAN_KEY, Ordered, Part, Unit};

pub struct Batch {
    /// The length of a column: the number of rows, filled up to a multiple of [`BATCH_LANES`].
    height: usize,
    /// The levels of all rows, in one column for each feature.
    levels: Vec<u32>,
    /// Per feature, its cuts if the batch is given its keys.
    cuts: Vec<Option<Cuts>>,
    /// The features whose levels a row needs even if it is scored with the batch. Each comes with
    /// its column of keys, if it has keys.
    kept: Vec<(usize, Vec<i64>)>,
    /// Finds the levels of the features with cuts that are read row by row.
    pub(super) other_intervals: Intervals,
    /// Each row's hour, weekday, day or month.
    parts: Vec<i64>,
}

struct Cuts {
    index: CutIndex,
    null_level: u32,
    misses_nan: bool,
    /// For a part of the calendar: which one, and the type of the moments.
    unit: Option<(Unit, Ordered)>,
}

/// Stands for the part of a moment that has none, such as `infinity`.
const NO_PART: i64 = i64::MIN;

impl Batch {
    /// `keyed` are the features that [`Self::read_keys`] will be called for. Only the keys of the
    /// `kept_columns` are kept for the rows.
    pub fn new(scale: &Scale, keyed: &[usize], kept_columns: &[usize]) -> Self {
        let features = scale.features();
        let mut cuts = Vec::from_iter(features.iter().map(|_| None));
        for &index in keyed {
            let (feature, column) = (&features[index], &scale.columns()[features[index].column]);
            let Axis::Interval(listed) = &feature.axis else { unreachable!("keys need cuts") };
            cuts[index] = Some(Cuts {
                index: CutIndex::new(listed),
                null_level: feature.null_level(),
                misses_nan: column.misses_nan(),
                unit: match feature.part {
                    Some(Part::Calendar(unit)) => Some((unit, column.keys())),
                    _ => None,
                },
            });
        }
        let whole = kept_columns.iter().filter_map(|&column| scale.whole_feature(column));
        let checked = (0..features.len()).filter(|&feature| scale.refuses_new_labels(feature));
        let kept = whole.chain(checked).map(|feature| (feature, Vec::new())).collect();
        let other_intervals = Intervals::new(scale, |feature| cuts[feature].is_none());
        Self { height: 0, levels: Vec::new(), cuts, kept, other_intervals, parts: Vec::new() }
    }

    /// Makes room for `rows` rows, and returns the length of a column.
    pub fn start(&mut self, rows: usize) -> usize {
        self.height = rows.max(1).next_multiple_of(BATCH_LANES);
        self.levels.resize(self.cuts.len() * self.height, 0);
        self.height
    }

    /// Takes a column of keys for a feature. It is a kernel, for `simd::dispatch`.
    #[inline(always)]
    pub fn read_keys(&mut self, feature: usize, keys: &[i64], nulls: impl Iterator<Item = bool>) {
        let cuts = self.cuts[feature].as_ref().expect("the feature was announced");
        for (_, kept) in self.kept.iter_mut().filter(|it| it.0 == feature) {
            keys.clone_into(kept);
        }
        let (keys, has_missing, missing) = match cuts.unit {
            Some((unit, ordered)) => {
                self.parts.clear();
                self.parts.extend(keys.iter().map(|&key| unit.of(ordered, key).unwrap_or(NO_PART)));
                (&*self.parts, true, NO_PART)
            }
            None => (keys, cuts.misses_nan, NAN_KEY),
        };
        let levels = &mut self.levels[feature * self.height..][..self.height];
        cuts.index.levels(keys, levels);
        let null_level = cuts.null_level;
        for ((level, &key), is_null) in levels.iter_mut().zip(keys).zip(nulls) {
            let is_missing = is_null | (has_missing & (key == missing));
            *level = (*level | u32::from(is_missing).wrapping_neg()).min(null_level);
        }
    }

    /// Takes a column of the codes of labels. It is a kernel, for `simd::dispatch`.
    #[inline(always)]
    pub fn read_codes(
        &mut self,
        lookup: &Lookup,
        codes: &mut [u32],
        nulls: impl Iterator<Item = bool>,
    ) {
        // No label has a higher code than NULL.
        let null_code = lookup.code(None);
        for (code, is_null) in codes.iter_mut().zip(nulls) {
            *code = (*code | u32::from(is_null).wrapping_neg()).min(null_code);
        }
        lookup.read_codes(&codes[..self.height], &mut self.levels);
    }

    /// A column of levels for each feature, and the length of a column.
    #[inline(always)]
    pub fn columns(&self) -> (&[u32], usize) {
        (&self.levels, self.height)
    }

    /// The levels and the keys of the whole feature of one of the kept columns.
    #[inline(always)]
    pub fn kept_column(&self, feature: usize) -> (&[u32], &[i64]) {
        let (_, keys) = self.kept.iter().find(|it| it.0 == feature).expect("the keys are kept");
        (&self.levels[feature * self.height..][..self.height], keys)
    }

    /// Starts a row with all the levels that the batch has for it. The other columns are read next,
    /// and then comes `Leveler::finish_from`.
    #[inline(always)]
    pub fn start_row(&self, row: usize, levels: &mut Levels) {
        for (feature, level) in levels.of_feature[..self.cuts.len()].iter_mut().enumerate() {
            *level = self.levels[feature * self.height + row];
        }
        self.start_scored_row(row, levels);
    }

    /// Like [`Self::start_row`] for a row whose rules were summed with the batch. It gets only the
    /// levels and keys that the exposure, intervals and the check for new labels need.
    #[inline(always)]
    pub fn start_scored_row(&self, row: usize, levels: &mut Levels) {
        levels.start_row();
        for (feature, keys) in &self.kept {
            levels.of_feature[*feature] = self.levels[feature * self.height + row];
            levels.keys[*feature] = keys.get(row).copied().unwrap_or_default();
        }
    }
}
