//! How each column's values were distributed in training, and how far other rows have drifted.

use std::cmp::Reverse;

use hashbrown::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::digest::{Digests, digest_label};
use crate::scale::json::{self, Tag};
use crate::scale::{Cells, Column, keys_as_text};

const QUANTILES: usize = 10;
/// The most frequent labels get a bin each, and the others share one.
const LABEL_BINS: usize = 20;
/// With more labels than this, a profile cannot say whether one is new.
const MAX_LABELS: usize = 10_000;
/// Stands in for an empty bin's share, whose logarithm is infinite.
const LEAST_SHARE: f64 = 1e-4;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    bins: Bins,
    /// Values per bin; the last one counts NULLs. A set counts once for each item.
    counts: Vec<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Bins {
    /// The least key, the cuts between bins, and the greatest key.
    Quantiles(#[serde(with = "keys_as_text")] Vec<i64>),
    /// From the most frequent down.
    Labels { digests: Digests, complete: bool },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Drift {
    /// The population stability index.
    pub psi: Option<f64>,
    pub null_share: Option<f64>,
    /// The share of rows with a label that training never saw, or a key outside its range.
    pub unseen_share: Option<f64>,
}

impl Profile {
    pub fn of(column: &Column) -> Self {
        let bins = match &column.cells {
            Cells::Keys { keys, nulls } => Bins::Quantiles(quantiles(keys, nulls)),
            _ => {
                let mut counts: HashMap<u32, u64> = HashMap::new();
                for (digest, count) in label_digests(column).zip(column.cells.code_counts()) {
                    *counts.entry(digest).or_default() += u64::from(count);
                }
                let mut labels: Vec<_> =
                    counts.into_iter().map(|(digest, count)| (Reverse(count), digest)).collect();
                labels.sort_unstable();
                let complete = labels.len() <= MAX_LABELS;
                labels.truncate(if complete { MAX_LABELS } else { LABEL_BINS });
                Bins::Labels {
                    digests: Digests(labels.into_iter().map(|(_, digest)| digest).collect()),
                    complete,
                }
            }
        };
        Self { counts: bins.count(column), bins }
    }

    pub fn tally(&self) -> Tally<'_> {
        Tally { profile: self, rows: 0, counts: Vec::new(), unseen: Some(0) }
    }
}

/// Other rows, counted into a profile's bins.
pub struct Tally<'p> {
    profile: &'p Profile,
    rows: usize,
    counts: Vec<u64>,
    unseen: Option<usize>,
}

impl Tally<'_> {
    pub fn add(&mut self, column: &Column) {
        let counts = self.profile.bins.count(column);
        self.counts.resize(counts.len(), 0);
        self.counts.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
        self.rows += column.cells.rows();
        self.unseen =
            self.unseen.zip(self.profile.bins.unseen(column)).map(|(sum, rows)| sum + rows);
    }

    pub fn drift(&self) -> Drift {
        let share_of_rows = |count: u64| (self.rows > 0).then(|| count as f64 / self.rows as f64);
        let shares = |counts: &[u64]| -> Vec<f64> {
            let total: f64 = counts.iter().map(|&count| count as f64).sum();
            counts.iter().map(|&count| (count as f64 / total).max(LEAST_SHARE)).collect()
        };
        let pairs = shares(&self.counts).into_iter().zip(shares(&self.profile.counts));
        Drift {
            psi: (self.rows > 0)
                .then(|| pairs.map(|(now, then)| (now - then) * libm::log(now / then)).sum()),
            null_share: self.counts.last().and_then(|&nulls| share_of_rows(nulls)),
            unseen_share: self.unseen.and_then(|rows| share_of_rows(rows as u64)),
        }
    }
}

impl Bins {
    fn count(&self, column: &Column) -> Vec<u64> {
        let cells = &column.cells;
        let nulls = (0..cells.rows()).filter(|&row| cells.is_null(row)).count() as u64;
        let mut counts = match (self, cells) {
            (Self::Quantiles(marks), Cells::Keys { keys, .. }) => {
                let cuts = marks.get(1..marks.len().saturating_sub(1)).unwrap_or_default();
                // A NULL's key is 0.
                let below = |&cut: &i64| {
                    keys.iter().filter(|&&key| key < cut).count() as u64
                        - if 0 < cut { nulls } else { 0 }
                };
                let ends = cuts.iter().map(below).chain([keys.len() as u64 - nulls]);
                ends.scan(0, |start, end| Some(end.saturating_sub(std::mem::replace(start, end))))
                    .collect()
            }
            (Self::Labels { digests, .. }, _) => {
                let frequent = &digests.0[..digests.0.len().min(LABEL_BINS)];
                let mut counts = vec![0; frequent.len() + 1];
                for (digest, count) in label_digests(column).zip(cells.code_counts()) {
                    let bin = frequent.iter().position(|&known| known == digest);
                    counts[bin.unwrap_or(frequent.len())] += u64::from(count);
                }
                counts
            }
            _ => Vec::new(),
        };
        counts.push(nulls);
        counts
    }

    fn unseen(&self, column: &Column) -> Option<usize> {
        let cells = &column.cells;
        let rows = (0..cells.rows()).filter(|&row| !cells.is_null(row));
        match (self, cells) {
            (Self::Quantiles(marks), Cells::Keys { keys, .. }) => {
                let range = marks.first().zip(marks.last()).map(|(&least, &most)| least..=most);
                Some(
                    rows.filter(|&row| !range.as_ref().is_some_and(|it| it.contains(&keys[row])))
                        .count(),
                )
            }
            (Self::Labels { digests, complete: true }, _) => {
                let known: HashSet<u32> = digests.0.iter().copied().collect();
                let is_new: Vec<bool> =
                    label_digests(column).map(|it| !known.contains(&it)).collect();
                let has_new = |&row: &usize| match cells {
                    Cells::Labels { codes, .. } => is_new[codes[row] as usize],
                    _ => cells.items(row).iter().any(|&code| is_new[code as usize]),
                };
                Some(rows.filter(has_new).count())
            }
            _ => None,
        }
    }
}

fn quantiles(keys: &[i64], nulls: &[bool]) -> Vec<i64> {
    let present = keys.iter().zip(nulls).filter(|&(_, &null)| !null).map(|(&key, _)| key);
    let (Some(least), Some(most)) = (present.clone().min(), present.clone().max()) else {
        return Vec::new();
    };
    // An odd stride does not fall into step with alternating rows.
    let mut sample: Vec<i64> = present.step_by((keys.len() / 512) | 1).collect();
    sample.sort_unstable();
    let quantiles = (1..QUANTILES).map(|part| sample[part * sample.len() / QUANTILES]);
    // Cutting above each quantile gives a frequent least value a bin of its own.
    let mut cuts: Vec<i64> = quantiles.map(|key| key.saturating_add(1)).collect();
    cuts.dedup();
    [vec![least], cuts, vec![most]].concat()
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
