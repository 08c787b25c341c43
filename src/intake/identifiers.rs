//! Recognises, by their values, columns that name rows and say nothing about them.

use crate::fca::BitSet;
use crate::table::{Cells, Column, Kind, Ordered, Reading, Scalar, key_float};

/// Fewer values than this can all differ by chance.
const ENOUGH_VALUES: usize = 10;

/// Whether a column is nearly unique text or a row counter. It may hold a sample of `rows_seen`.
pub fn is_identifier(column: &Column, rows_seen: u64) -> bool {
    match (&column.cells, column.spec.kind) {
        (_, Kind::Scalar(Scalar::Ordered(Ordered::Integer))) if column.cells.has_nulls() => false,
        (Cells::Keys { keys, .. }, Kind::Scalar(Scalar::Ordered(Ordered::Integer))) => {
            keys.len() >= ENOUGH_VALUES && is_counter(&keys.all(), rows_seen, &column.spec.name)
        }
        (Cells::Keys { keys, nulls }, Kind::Scalar(Scalar::Ordered(Ordered::Numeric)))
            if column.spec.reading == Reading::Parsed && nulls.is_empty() =>
        {
            let whole = |key: i64| Some(key_float(key)).filter(|it| it.fract() == 0.0);
            let keys: Option<Vec<i64>> = keys.iter().map(|key| Some(whole(key)? as i64)).collect();
            keys.is_some_and(|keys| {
                keys.len() >= ENOUGH_VALUES && is_counter(&keys, rows_seen, &column.spec.name)
            })
        }
        (Cells::Labels { dictionary, .. }, _) if dictionary.len() >= ENOUGH_VALUES => {
            let is_nearly_unique = 10 * dictionary.len() >= 9 * column.cells.rows();
            is_nearly_unique && column.spec.kind.ordered().is_none_or(|it| it == Ordered::Integer)
        }
        _ => false,
    }
}

pub fn is_named_like_a_key(name: &str) -> bool {
    name == "id" || ["_id", "Id", "ID", "_key"].iter().any(|end| name.ends_with(end))
}

/// No value repeats, and they fill at least half of their range; a filter may have left gaps. A few
/// measurements can do that by chance, so those must also be named like a key or leave no gap.
fn is_counter(keys: &[i64], rows_seen: u64, name: &str) -> bool {
    let (least, most) = keys
        .iter()
        .fold((i64::MAX, i64::MIN), |(least, most), &key| (least.min(key), most.max(key)));
    let range = most.abs_diff(least);
    let is_telling =
        keys.len() >= 5 * ENOUGH_VALUES || is_named_like_a_key(name) || range < rows_seen;
    if range >= 2 * rows_seen || !is_telling {
        return false;
    }
    // The bits of the range of a small sample would take more room than its keys.
    if range / 64 > keys.len() as u64 {
        let mut sorted = keys.to_vec();
        sorted.sort_unstable();
        return sorted.is_sorted_by(|a, b| a < b);
    }
    let mut seen = BitSet::empty(range as usize + 1);
    keys.iter().all(|key| {
        let offset = key.abs_diff(least) as usize;
        let is_new = !seen.has(offset);
        seen.insert(offset);
        is_new
    })
}
