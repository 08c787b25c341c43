//! Whether a looked-up column got its values when its rows were changed after `as_of`.
//!
//! A fixed trait may well go with such changes, since active customers are changed more often. So
//! two things are asked. The values must all but separate the changed rows from the unchanged ones.
//! And the changes must be spread over time, as closures of accounts are. Those of rows that are
//! touched again and again pile up at the end, and those of a bulk update at one moment.

use std::collections::BTreeMap;

/// One side hardly ever has some values if its share of them is this many times below the other
/// side's.
const RARER: f64 = 20.0;
/// Values must be missed in this many rows for their absence to be more than chance.
const MISSED_ROWS: f64 = 20.0;
/// The values that changed rows lack must be in this share of the unchanged rows, since those of a
/// closed market are missed as well. `LEAST_SHARE` is enough if the changes look like the setting of
/// a status: they all give one value, or they all replace NULL.
const USUAL_SHARE: f64 = 0.5;
const LEAST_SHARE: f64 = 0.25;
/// Changes are spread out if there are `LEAST_MOMENTS` distinct ones, and none of the time's
/// `PARTS` has more than `PILE` of the changes.
const LEAST_MOMENTS: usize = 20;
const PARTS: f64 = 10.0;
const PILE: f64 = 0.25;

/// A looked-up row as an example sees it.
#[derive(Clone, Copy)]
pub struct Sighting {
    /// Equal for equal values of the column, and `None` for NULL.
    pub value: Option<u64>,
    /// The moment of the row's last change, if that was not before the example's `as_of`.
    pub later_change: Option<f64>,
}

/// `since` is the earliest `as_of`.
pub fn is_overwritten(rows: &[Sighting], since: f64) -> bool {
    // For each value, its unchanged and its changed rows.
    let (mut counts, mut all) = (BTreeMap::<_, [f64; 2]>::new(), [0.0; 2]);
    for row in rows {
        let side = usize::from(row.later_change.is_some());
        counts.entry(row.value).or_default()[side] += 1.0;
        all[side] += 1.0;
    }
    let is_missed = |own: [f64; 2], side: usize| {
        let expected = all[side] * own[1 - side] / all[1 - side];
        expected >= MISSED_ROWS && RARER * own[side] <= expected
    };
    let last = rows.iter().filter_map(|it| it.later_change).fold(since, f64::max);
    let others = |own: [f64; 2]| [all[0] - own[0], all[1] - own[1]];
    // Whether the rows with some values, counted in `own`, got those values from their changes.
    let are_written = |own: [f64; 2], share: f64, has: &dyn Fn(Option<u64>) -> bool| {
        let changes = rows.iter().filter(|it| has(it.value)).filter_map(|it| it.later_change);
        (is_missed(own, 0) || is_missed(others(own), 1) && others(own)[0] >= share * all[0])
            && are_spread(changes.collect(), last - since)
    };
    counts.iter().any(|(&value, &own)| {
        let share = if value.is_none() { LEAST_SHARE } else { USUAL_SHARE };
        are_written(own, LEAST_SHARE, &|it| it == value)
            || are_written(others(own), share, &|it| it != value)
    })
}

fn are_spread(mut changes: Vec<f64>, span: f64) -> bool {
    changes.sort_by(f64::total_cmp);
    let pile = (PILE * changes.len() as f64) as usize;
    changes.chunk_by(|a, b| a == b).count() >= LEAST_MOMENTS
        && changes.windows(pile + 1).all(|it| it[pile] - it[0] > span / PARTS)
}
