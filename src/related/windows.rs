//! Chooses the windows of a path, and the unit of its ages, by how old its events are.

use super::derivation::{MICROS_PER_SECOND, SECONDS_PER_DAY as DAY};
use super::{Events, Path, Window};

const ROUND_SPANS: [u32; 15] = [
    60,
    600,
    3600,
    6 * 3600,
    DAY,
    7 * DAY,
    14 * DAY,
    30 * DAY,
    60 * DAY,
    90 * DAY,
    180 * DAY,
    365 * DAY,
    730 * DAY,
    1825 * DAY,
    3650 * DAY,
];
/// A window must have an event for this share of the examples that have any.
const LEAST_FILLED: f64 = 0.02;
/// A window must hold this many times the events of the next shorter one, and at most the share
/// `MOST_COVERED` of all events.
const LEAST_GROWTH: f64 = 1.15;
const MOST_COVERED: f64 = 0.92;

/// Each example is an entity and an `as_of`. Returns the spans in seconds, and the unit.
pub fn choose(
    path: &Path,
    events: &Events,
    examples: impl Iterator<Item = (usize, i64)>,
) -> (Vec<u32>, u32) {
    const PARTS: usize = 1 << 10;
    let (mut filled, mut covered) = ([0usize; ROUND_SPANS.len()], [0usize; ROUND_SPANS.len()]);
    let mut ages = Vec::new();
    for (entity, as_of) in examples.filter(|_| !path.times.is_empty()) {
        let cutoff = path.cutoff(as_of);
        let before = events.before(entity, cutoff);
        let Some(last) = before.clone().last() else { continue };
        ages.push(cutoff.saturating_sub(events.times[last]) / MICROS_PER_SECOND);
        for (place, span) in ROUND_SPANS.into_iter().enumerate() {
            let count =
                before.end - events.window_start(before.clone(), cutoff, Window::Seconds(span));
            filled[place] += usize::from(count > 0);
            covered[place] += (PARTS * count).div_ceil(before.len());
        }
    }
    let (mut spans, mut shorter, count) = (Vec::new(), 0.0, ages.len() as f64);
    for (place, span) in ROUND_SPANS.into_iter().enumerate() {
        let share = covered[place] as f64 / PARTS as f64 / count;
        if filled[place] as f64 >= LEAST_FILLED * count
            && share > LEAST_GROWTH * shorter
            && share <= MOST_COVERED
        {
            spans.push(span);
            shorter = share;
        }
    }
    ages.sort_unstable();
    // Most examples must be told apart by the age of their last event.
    let usual = ages.get(3 * ages.len() / 4).filter(|_| !path.is_daily());
    let fits = |&unit: &u32| usual.is_none_or(|&age| age >= 3 * i64::from(unit));
    (spans, [DAY, 3600, 60].into_iter().find(fits).unwrap_or(1))
}
