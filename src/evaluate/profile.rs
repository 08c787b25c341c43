//! How each column's values were distributed in training, and how far other rows have drifted.
//!
//! Whoever may use a model can read its profiles, so they hold no value that only a row or two have,
//! unless it is next to another, as among dense integers, and no cut fits between them.

use std::cmp::Reverse;

use hashbrown::{HashMap, HashSet};

use super::digest::digest_label;
use crate::runtime::{checkpoint, simd};
use crate::scale::SHARED_BY;
use crate::table::json::{self, Tag};
use crate::table::{Cells, Column, ColumnSpec, Detail, NullRows, Ordered};

const QUANTILES: usize = 10;
/// The most frequent labels get a bin each, and the others share one.
const LABEL_BINS: usize = 20;
/// With more labels than this, a profile cannot say whether one is new.
const MAX_LABELS: usize = 10_000;
/// The commonest words get a profile each.
const WORDS: usize = 100;
/// About how many rows the profile of a detail is made from. They are few, since a vector has
/// hundreds of details.
const DETAIL_ROWS: usize = 4096;
/// The most details of one column that drift names.
const DETAILS_SHOWN: usize = 10;
/// Stands in for an empty bin's share, whose logarithm is infinite.
const LEAST_SHARE: f64 = 1e-4;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    pub bins: Bins,
    /// Values per bin; the last one counts NULLs. A set counts once for each item.
    pub counts: Vec<u64>,
    /// The share of the training's own rows with a value that the bins do not know.
    pub unknown_share: f64,
    pub details: Vec<DetailProfile>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DetailProfile {
    pub detail: Detail,
    pub profile: Profile,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Bins {
    /// The least key of the range, the cuts between bins, and the greatest key of the range.
    Quantiles(Vec<i64>),
    Labels(Labels),
}

impl Default for Bins {
    fn default() -> Self {
        Self::Quantiles(Vec::new())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Labels {
    /// The digests of the labels, from the most frequent down.
    pub digests: Vec<u32>,
    pub complete: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Drift {
    /// The population stability index.
    pub psi: Option<f64>,
    pub null_share: Option<f64>,
    /// The share of rows with a label that training never saw, or a key outside its range.
    /// Training's own rare values look unseen too, so their share is subtracted.
    pub unseen_share: Option<f64>,
}

impl Profile {
    pub fn of(column: &Column) -> Self {
        let bins = match &column.cells {
            Cells::Keys { .. } | Cells::Vectors { .. } => Bins::of_keys(column),
            _ => {
                let mut counts: HashMap<u32, u64> = HashMap::new();
                for (digest, count) in label_digests(column).zip(column.cells.code_counts()) {
                    *counts.entry(digest).or_default() += u64::from(count);
                }
                let mut labels: Vec<_> =
                    counts.into_iter().map(|(digest, count)| (Reverse(count), digest)).collect();
                let complete = labels.len() <= MAX_LABELS;
                labels.retain(|&(Reverse(count), _)| count >= SHARED_BY as u64);
                labels.sort_unstable();
                labels.truncate(if complete { MAX_LABELS } else { LABEL_BINS });
                let digests = labels.into_iter().map(|(_, digest)| digest).collect();
                Bins::Labels(Labels { digests, complete })
            }
        };
        let unknown_share =
            bins.unknown(column).unwrap_or(0) as f64 / column.cells.rows().max(1) as f64;
        let rows = column.cells.rows();
        let of_detail = |detail: Detail| {
            checkpoint();
            let sample = detail.column(column, (0..rows).step_by((rows / DETAIL_ROWS) | 1));
            DetailProfile { detail, profile: Self::of(&sample) }
        };
        let details = details(column).into_iter().map(of_detail).collect();
        Self { counts: bins.count(column), bins, unknown_share, details }
    }

    pub fn tally(&self) -> Tally<'_> {
        let details = self.details.iter().map(|it| (&it.detail, it.profile.tally())).collect();
        Tally { profile: self, rows: 0, counts: Vec::new(), unknown: Some(0), details }
    }
}

fn details(Column { spec, cells }: &Column) -> Vec<Detail> {
    if let Some(words) = cells.dictionary().filter(|_| spec.reading.has_words()) {
        let mut common =
            Vec::from_iter(cells.code_counts().into_iter().map(Reverse).zip(words.iter()));
        common.retain(|&(Reverse(rows), _)| rows >= SHARED_BY as u32);
        common.sort_unstable();
        let common = common.into_iter().take(WORDS);
        return common
            .map(|(_, word)| Detail::Word(String::from_utf8_lossy(word).into()))
            .collect();
    }
    let positions = (0..cells.lengths().max().unwrap_or(0) as u32).map(Detail::Position);
    positions.chain(spec.scaling.units().iter().copied().map(Detail::Calendar)).collect()
}

/// Other rows, counted into a profile's bins.
pub struct Tally<'p> {
    profile: &'p Profile,
    rows: usize,
    counts: Vec<u64>,
    unknown: Option<usize>,
    details: Vec<(&'p Detail, Tally<'p>)>,
}

impl Tally<'_> {
    pub fn add(&mut self, column: &mut Column) {
        column.hide_nan();
        for (detail, tally) in &mut self.details {
            checkpoint();
            tally.add(&mut detail.column(column, 0..column.cells.rows()));
        }
        let counts = self.profile.bins.count(column);
        self.counts.resize(counts.len(), 0);
        self.counts.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
        self.rows += column.cells.rows();
        self.unknown =
            self.unknown.zip(self.profile.bins.unknown(column)).map(|(sum, rows)| sum + rows);
    }

    /// The drift of a column, and then that of the details that have moved most.
    pub fn drifts(&self, spec: &ColumnSpec) -> Vec<(String, Drift)> {
        let column = &spec.name;
        let details = self.details.iter().map(|(detail, it)| (detail.name(column), it.drift()));
        let (mut drifts, mut whole) = (Vec::from_iter(details), self.drift());
        drifts.sort_by(|a, b| b.1.psi.unwrap_or(0.0).total_cmp(&a.1.psi.unwrap_or(0.0)));
        // A column that the model knows only by its parts takes the drift of the part that moved
        // most.
        if let Some((_, most)) =
            drifts.first().filter(|_| spec.scaling.has_parts_only() || spec.is_order)
        {
            // A vector of another length is unseen, whatever its elements.
            let unseen_share = whole
                .unseen_share
                .filter(|&it| Some(it) > most.unseen_share && it > 0.0)
                .or(most.unseen_share);
            whole = Drift { psi: most.psi, unseen_share, ..whole };
        }
        drifts.truncate(DETAILS_SHOWN);
        drifts.insert(0, (column.to_owned(), whole));
        drifts
    }

    pub fn drift(&self) -> Drift {
        let share_of_rows = |count: u64| (self.rows > 0).then(|| count as f64 / self.rows as f64);
        let shares = |counts: &[u64]| -> Vec<f64> {
            let total: f64 = counts.iter().map(|&count| count as f64).sum();
            counts.iter().map(|&count| (count as f64 / total).max(LEAST_SHARE)).collect()
        };
        let pairs = shares(&self.counts).into_iter().zip(shares(&self.profile.counts));
        let usual = self.profile.unknown_share;
        let unknown =
            self.unknown.and_then(|rows| share_of_rows(rows as u64)).filter(|_| usual < 1.0);
        Drift {
            psi: (self.rows > 0)
                .then(|| pairs.map(|(now, then)| (now - then) * libm::log(now / then)).sum()),
            null_share: self.counts.last().and_then(|&nulls| share_of_rows(nulls)),
            unseen_share: unknown.map(|share| ((share - usual) / (1.0 - usual)).max(0.0)),
        }
    }
}

fn count_below(keys: &[i64], cut: i64) -> u64 {
    simd::dispatch(
        #[inline(always)]
        || {
            let mut count = 0;
            for &key in keys {
                count += u64::from(key < cut);
            }
            count
        },
    )
}

impl Bins {
    pub(super) fn of_keys(Column { spec, cells }: &Column) -> Self {
        let Cells::Keys { keys, nulls } = cells else { return Self::default() };
        Self::Quantiles(quantiles(spec.keys(), &keys.all(), nulls))
    }

    pub(super) fn count(&self, column: &Column) -> Vec<u64> {
        let cells = &column.cells;
        let nulls = cells.null_count() as u64;
        let mut counts = match (self, cells) {
            (Self::Quantiles(marks), Cells::Keys { keys, .. }) => {
                let keys = &keys.all();
                let cuts = marks.get(1..marks.len().saturating_sub(1)).unwrap_or_default();
                // A NULL's key is 0.
                let below = |&cut: &i64| count_below(keys, cut) - if 0 < cut { nulls } else { 0 };
                let ends = cuts.iter().map(below).chain([keys.len() as u64 - nulls]);
                ends.scan(0, |start, end| Some(end.saturating_sub(std::mem::replace(start, end))))
                    .collect()
            }
            (Self::Labels(Labels { digests, .. }), _) => {
                let frequent = &digests[..digests.len().min(LABEL_BINS)];
                let mut counts = vec![0; frequent.len() + 1];
                for (digest, count) in label_digests(column).zip(cells.code_counts()) {
                    let bin = frequent.iter().position(|&known| known == digest);
                    counts[bin.unwrap_or(frequent.len())] += u64::from(count);
                }
                counts
            }
            _ => vec![cells.rows() as u64 - nulls],
        };
        counts.push(nulls);
        counts
    }

    pub(super) fn unknown(&self, column: &Column) -> Option<usize> {
        let cells = &column.cells;
        match (self, cells) {
            (Self::Quantiles(marks), Cells::Keys { keys, nulls }) => {
                // Without marks, no key is within the range.
                let (least, most) = marks.first().zip(marks.last()).unwrap_or((&1, &0));
                let is_new = |key: &&i64| (*key < least) | (*key > most);
                // A NULL's key is 0.
                let missing = if is_new(&&0) { nulls.count() } else { 0 };
                Some(keys.all().iter().filter(is_new).count() - missing)
            }
            (_, Cells::Vectors { .. }) => {
                let [least, most] = column.spec.lengths?;
                Some(
                    cells
                        .lengths()
                        .filter(|&it| it > 0 && !(least..=most).contains(&(it as u32)))
                        .count(),
                )
            }
            (Self::Labels(Labels { digests, complete: true }), _) => {
                let known: HashSet<u32> = digests.iter().copied().collect();
                let is_new: Vec<bool> =
                    label_digests(column).map(|it| !known.contains(&it)).collect();
                let is_new_code = |&code: &u32| is_new.get(code as usize) == Some(&true);
                Some(match cells {
                    _ if !is_new.contains(&true) => 0,
                    Cells::Labels { codes, .. } => {
                        codes.iter().filter(|it| is_new_code(it)).count()
                    }
                    _ => (0..cells.rows())
                        .filter(|&row| cells.items(row).iter().any(is_new_code))
                        .count(),
                })
            }
            _ => None,
        }
    }
}

fn quantiles(ordered: Ordered, keys: &[i64], nulls: &NullRows) -> Vec<i64> {
    let present = keys.iter().zip(0..).filter(|&(_, row)| !nulls.has(row)).map(|(&key, _)| key);
    // An odd stride does not fall into step with alternating rows.
    let mut sample: Vec<i64> = present.clone().step_by((keys.len() / 512) | 1).collect();
    let (lowest, highest) = (least_few(present.clone()), least_few(present.map(|key| !key)));
    let (Some(lowest), Some(highest)) = (lowest, highest.map(|few| few.map(|key| !key))) else {
        return Vec::new();
    };
    sample.sort_unstable();
    // A key above `low` and at most `high` that reveals neither of them.
    let between = |low: i64, high: i64| match ordered.round_cut(low, high) {
        cut if cut == high && low + 1 < high => roundest_key(low, high),
        cut => cut,
    };
    let cut_above = |key: i64| {
        let end = sample.partition_point(|&it| it <= key);
        // This gives a frequent least value a bin of its own.
        if end >= SHARED_BY && sample[end - SHARED_BY] == key {
            return Some(key.saturating_add(1));
        }
        sample[..sample.len().saturating_sub(SHARED_BY)].get(end).map(|&next| between(key, next))
    };
    let places = (1..QUANTILES).map(|part| part * sample.len() / QUANTILES);
    let mut cuts: Vec<i64> = places.filter_map(|at| cut_above(sample[at])).collect();
    cuts.dedup();
    // The range ends at a value that enough rows share, or else just outside the third most extreme
    // value.
    let [low, high] = [lowest, highest].map(|few| few[SHARED_BY - 1]);
    let least = lowest.into_iter().rfind(|&it| it < low).map_or(low, |it| between(it, low));
    let most = highest.into_iter().rfind(|&it| it > high).map_or(high, |it| between(high, it) - 1);
    [vec![least], cuts, vec![most]].concat()
}

/// The key in the middle half of a gap that ends in the most zero bits. From the exact middle,
/// whoever knows one end could work out the other.
fn roundest_key(low: i64, high: i64) -> i64 {
    let margin = (high.abs_diff(low) / 4).max(1) as i64;
    let (first, last) = (low + margin, high - margin);
    let zeros = ((first ^ last) as u64 | 1).ilog2();
    last >> zeros << zeros
}

/// The [`SHARED_BY`] least keys in increasing order, if there are that many.
fn least_few(mut keys: impl Iterator<Item = i64>) -> Option<[i64; SHARED_BY]> {
    let mut few: [i64; SHARED_BY] =
        keys.by_ref().take(SHARED_BY).collect::<Vec<_>>().try_into().ok()?;
    few.sort_unstable();
    for key in keys {
        if key < few[SHARED_BY - 1] {
            few[SHARED_BY - 1] = key;
            few.sort_unstable();
        }
    }
    Some(few)
}

/// A digest per code. The numbers at a JSON path share a label while they agree in sign, exponent
/// and first binary digit, so each label spans a factor of at most 1.5.
fn label_digests(column: &Column) -> impl Iterator<Item = u32> {
    let labels = column.cells.dictionary().into_iter().flat_map(|dictionary| dictionary.iter());
    labels.map(|label| match json::split_leaf(label) {
        Some((path, Tag::Number, number)) if column.spec.kind.is_json() => {
            let value: f64 = String::from_utf8_lossy(number).parse().unwrap_or_default();
            digest_label(path) ^ (value.to_bits() >> 51) as u32
        }
        _ => digest_label(label),
    })
}
