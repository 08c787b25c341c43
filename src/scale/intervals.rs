//! Turns all the keys of a row into levels at once.
//!
//! Each step of a search waits for the step before. So the first step is taken for several features
//! in one vector. The few features that need more steps take them side by side afterwards.

use std::array::from_fn;
use std::hint::{black_box, select_unpredictable};

use super::cut_index::{CutIndex, WIDTH};
use super::{Axis, Scale};
use crate::table::NAN_KEY;

pub const LANES: usize = 8;

/// A number for each feature of a group.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Lanes([i64; LANES]);

pub struct Intervals {
    groups: Vec<Group>,
    deep: Vec<Deep>,
}

/// Up to [`LANES`] consecutive features, of which some have cuts.
struct Group {
    index: usize,
    /// The first pivot of each feature, then the second, and so on.
    pivots: Vec<Lanes>,
    /// Each feature's number of cuts, up to [`WIDTH`].
    tops: Lanes,
    null_levels: Lanes,
    /// All ones where NaN counts as NULL.
    misses_nan: Lanes,
}

/// A feature with more cuts than pivots.
struct Deep {
    feature: usize,
    null_level: u32,
    cuts: CutIndex,
}

impl Intervals {
    /// [`Self::resolve`] will leave the levels of features that are not `wanted` as they are.
    pub fn new(scale: &Scale, wanted: impl Fn(usize) -> bool) -> Self {
        let (mut groups, mut deep) = (Vec::new(), Vec::new());
        for (index, features) in scale.features().chunks(LANES).enumerate() {
            let null_levels =
                Lanes(from_fn(|lane| features.get(lane).map_or(0, |it| it.null_level().into())));
            let (tops, misses_nan) = Default::default();
            let mut group = Group { index, pivots: Vec::new(), tops, null_levels, misses_nan };
            let mut has_cuts = false;
            for (lane, feature) in features.iter().enumerate() {
                let Axis::Interval(listed) = &feature.axis else { continue };
                if !wanted(index * LANES + lane) {
                    continue;
                }
                has_cuts = true;
                let cuts = CutIndex::new(listed);
                for (row, &pivot) in cuts.pivots().iter().enumerate() {
                    group.pivots.resize(group.pivots.len().max(row + 1), Lanes([i64::MIN; LANES]));
                    group.pivots[row].0[lane] = pivot;
                }
                group.tops.0[lane] = listed.len().min(WIDTH) as i64;
                group.misses_nan.0[lane] = -i64::from(scale.columns()[feature.column].misses_nan());
                if listed.len() > WIDTH {
                    let null_level = feature.null_level();
                    deep.push(Deep { feature: index * LANES + lane, null_level, cuts });
                }
            }
            if has_cuts {
                groups.push(group);
            }
        }
        Self { groups, deep }
    }

    /// Finds the level of each feature with cuts. A level of 0 becomes the level of the feature's
    /// key, and a level at or above NULL's becomes NULL's. Both lists are padded to whole vectors.
    /// It is a kernel, for `simd::dispatch`.
    #[inline(always)]
    pub fn resolve(&self, keys: &[i64], levels: &mut [u32]) {
        let vectors = levels.as_chunks_mut::<LANES>().0;
        for group in &self.groups {
            let (keys, levels) =
                (keys.as_chunks::<LANES>().0[group.index], &mut vectors[group.index]);
            let mut found = group.tops.0;
            for Lanes(pivots) in &group.pivots {
                for lane in 0..LANES {
                    found[lane] -= i64::from(pivots[lane] > keys[lane]);
                }
                // Without this barrier, the compiler makes vectors of several pivots of one
                // feature.
                black_box(());
            }
            let mut resolved = *levels;
            for lane in 0..LANES {
                let missing = -i64::from(keys[lane] == NAN_KEY) & group.misses_nan.0[lane];
                let level = resolved[lane] | (found[lane] | missing) as u32;
                resolved[lane] = level.min(group.null_levels.0[lane] as u32);
            }
            *levels = resolved;
        }
        let levels = &mut levels[..keys.len()];
        for &Deep { feature, null_level, ref cuts } in &self.deep {
            let (key, level) = (keys[feature], &mut levels[feature]);
            let found = cuts.level_under(WIDTH.saturating_sub(*level as usize), key);
            *level = select_unpredictable(*level == null_level, null_level, found);
        }
    }
}
