//! Whether an array of numbers is a vector of measurements or a set of codes.

use crate::table::Reading;
use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashSet;

use super::variance::{Association, EVIDENCE, distinct_rows};
use super::{Doubt, names};
use crate::runtime::checkpoint;
use crate::table::{Cells, Column, Kind, MAX_POSITIONS, Ordered, Scalar, json};

const SAMPLED_ROWS: usize = 1024;
/// The number of positions of each array that are looked at.
const SAMPLED_POSITIONS: usize = 256;
/// More distinct values than this, with fractions, are measurements. Sets of sizes or versions have
/// fractions too, but fewer distinct values.
const MANY_VALUES: usize = 100;
/// Vectors with more distinct lengths than this are series, which may have any length.
const MOST_LENGTHS: usize = 5;

/// Whether a column that has been read as vectors really holds vectors, and not sets.
pub fn are_vectors(column: &Column, target: &Column) -> bool {
    let (cells, ordered, lengths) = (&column.cells, column.spec.keys(), lengths(&column.cells));
    let Some((&commonest, &count)) = lengths.iter().max_by_key(|it| it.1) else { return false };

    let (arrays, rows) =
        (lengths.values().sum::<usize>(), distinct_rows(column, target, SAMPLED_ROWS));
    let start = |row: usize| cells.vector(row).take(SAMPLED_POSITIONS).flatten();
    let values = |row: usize| BTreeSet::from_iter(start(row));
    let all: HashSet<i64> = rows.iter().flat_map(|&row| start(row)).collect();
    let has_fractions = all.iter().any(|&key| ordered.whole(key).is_none());
    // JSON has one type for all numbers, so there the values must tell.
    let is_json = column.spec.reading == Reading::JsonNumbers;
    let are_integers = ordered == Ordered::Integer || is_json && !has_fractions;
    // Arrays of integers that were cut off at `MAX_POSITIONS` stay sets, since a set is read in
    // full.
    if are_integers && lengths.contains_key(&MAX_POSITIONS) {
        return false;
    }
    // A usual length of 1 proves nothing, since many sets nearly always have one element.
    let has_one_length =
        |share: f64| count == arrays || commonest > 1 && count as f64 >= share * arrays as f64;
    let are_measured = all.len() > MANY_VALUES && has_fractions;
    // Flags and counts repeat within an array, and codes do not.
    let repeat = || {
        4 * rows.iter().filter(|&&row| values(row).len() < start(row).count()).count() >= rows.len()
    };
    if are_measured || !are_integers && has_one_length(0.95) || has_one_length(0.5) && repeat() {
        return true;
    }
    // The remaining arrays are vectors if the size at some position says more about the target than
    // the presence of any one value does.
    let of_position = |position: usize| {
        checkpoint();
        let mut some = Vec::from_iter(
            rows.iter().copied().filter(|&row| cells.element(row, position).is_some()),
        );
        some.sort_by_key(|&row| cells.element(row, position));
        Association::of_order(target, &some, 4)
    };
    let best = |effects: Vec<Association>| {
        effects.iter().filter(|it| it.evidence >= EVIDENCE).fold(0.0, |most, it| it.share.max(most))
    };
    has_one_length(0.5)
        && !names::is_key(&column.spec.name)
        && best((0..commonest.min(SAMPLED_POSITIONS)).map(of_position).collect())
            > best(Association::of_items(target, &rows, |row| values(row).into_iter()))
}

/// Whether a JSON column holds nothing but arrays of numbers and nulls, which may be vectors.
pub fn has_only_number_arrays(Column { spec, cells }: &Column) -> bool {
    let Some(leaves) = cells.dictionary().filter(|_| spec.kind.is_json()) else { return false };
    let is_number = |leaf: &[u8]| is_json_number(leaf) && !leaf.contains(&0);
    let is_frame = |leaf: &[u8]| {
        use json::Tag::{Container, Element, Scalar};
        let parts = json::split_leaf(leaf);
        matches!(parts, Some((b"", Container, _) | (b"", Element | Scalar, b"null")))
    };
    leaves.iter().any(is_number) && leaves.iter().all(|leaf| is_number(leaf) || is_frame(leaf))
}

fn is_json_number(leaf: &[u8]) -> bool {
    matches!(json::split_leaf(leaf), Some((_, json::Tag::Element, [b'-' | b'0'..=b'9', ..])))
}

/// The number of arrays of each length, apart from empty ones.
fn lengths(cells: &Cells) -> BTreeMap<usize, usize> {
    let mut counts = BTreeMap::new();
    cells
        .lengths()
        .filter(|&length| length > 0)
        .for_each(|length| *counts.entry(length).or_default() += 1);
    counts
}

/// The least and the greatest length of a column's vectors, if any other length would be a mistake.
pub fn usual_lengths(cells: &Cells) -> Option<[u32; 2]> {
    let lengths = Vec::from_iter(lengths(cells).into_keys());
    let (&least, &most) = lengths.first().zip(lengths.last())?;
    (lengths.len() <= MOST_LENGTHS && most < MAX_POSITIONS).then_some([least as u32, most as u32])
}

/// A doubt if the reading of a column of arrays or documents loses information.
pub fn doubt_about_items(Column { spec, cells }: &Column) -> Option<Doubt> {
    if cells.lengths().any(|length| length == MAX_POSITIONS) {
        return Some(Doubt::CutVector);
    }
    let is_number = |item: &[u8]| match spec.kind {
        Kind::Array(Scalar::Ordered(ordered)) => ordered.is_number(),
        _ => is_json_number(item),
    };
    let may_be_measured =
        spec.kind.is_json() || matches!(spec.kind, Kind::Array(Scalar::Ordered(_)));
    let items = cells.dictionary().filter(|_| may_be_measured && !names::is_key(&spec.name))?;
    let numbers = items.iter().zip(cells.code_counts()).filter(|it| is_number(it.0));
    let (values, uses) =
        numbers.fold((0, 0), |(values, uses), (_, rows)| (values + 1, uses + rows as usize));
    (values > MANY_VALUES && uses < 10 * values).then_some(Doubt::NumbersAsSet)
}
