//! The shares of a column's values that a profile knows, in training and now.

use super::digest::digest_label;
use super::{Bins, Labels, Profile};
use crate::scale::SHARED_BY;
use crate::table::{Cells, Column, Detail, Ordered};

/// Which of a column's values a share counts.
#[derive(Clone, Debug, PartialEq)]
pub enum Portion {
    Null,
    /// Labels that the profile lacks, with the commonest of them if it can be named.
    NewLabels(Option<String>),
    /// Keys outside the first range. The second is the range that the column has now.
    Outside(Ordered, [i64; 2], [i64; 2]),
    /// Vectors of a length that training never met.
    NewLengths,
    /// One label. A profile holds only digests, so a label that is gone has no name.
    Label(Option<String>),
    Below(Ordered, i64),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Shift {
    pub column: String,
    /// The position, if the shift concerns one position of a vector.
    pub detail: Option<Detail>,
    pub portion: Portion,
    pub was: f64,
    pub now: f64,
    /// The numbers of values that `was` and `now` are shares of.
    pub counted: [f64; 2],
    /// The share of values that differ from the commonest one, be that NULL or a default: the
    /// larger of the share in training and now. In a column that is mostly 0, only these values
    /// carry information.
    pub varied: f64,
}

impl Shift {
    pub fn name(&self) -> String {
        self.detail.as_ref().map_or_else(|| self.column.clone(), |it| it.name(&self.column))
    }
}

impl Profile {
    /// How `column` differs from the profile, with the simplest causes first.
    pub fn shifts(&self, column: &Column) -> Vec<Shift> {
        let mut shifts = self.shifts_of_whole(column, &column.spec.name, None);
        for it in self.details.iter().filter(|it| matches!(it.detail, Detail::Position(_))) {
            crate::runtime::checkpoint();
            let part = it.detail.column(column, 0..column.cells.rows());
            shifts.extend(it.profile.shifts_of_whole(&part, &column.spec.name, Some(&it.detail)));
        }
        shifts
    }

    fn shifts_of_whole(&self, column: &Column, name: &str, detail: Option<&Detail>) -> Vec<Shift> {
        let counts = self.bins.count(column);
        let both = [&self.counts, &counts];
        let counted = both.map(|counts| counts.iter().map(|&it| it as f64).sum::<f64>().max(1.0));
        if counts.len() != self.counts.len() {
            return Vec::new();
        }
        let shares = |bins: std::ops::Range<usize>| {
            let sum =
                |side: usize| both[side][bins.clone()].iter().map(|&it| it as f64).sum::<f64>();
            [0, 1].map(|side| sum(side) / counted[side])
        };
        let (null, keys) = (counts.len() - 1, column.spec.keys());
        // The bin before that of NULL holds all the rare labels, which differ from each other.
        let plain = |&bin: &usize| !(matches!(self.bins, Bins::Labels(_)) && bin + 1 == null);
        let fullest = |side: usize| {
            (0..=null).filter(plain).map(|bin| shares(bin..bin + 1)[side]).fold(0.0, f64::max)
        };
        let varied = match column.cells {
            Cells::Vectors { .. } => 1.0,
            _ => 1.0 - fullest(0).min(fullest(1)),
        };
        let unknown = self.bins.unknown(column).map(|rows| {
            let now = rows as f64 / column.cells.rows().max(1) as f64;
            [self.unknown_share, now.max(self.unknown_share)]
        });
        let mut portions = vec![(Portion::Null, shares(null..null + 1))];
        match (&self.bins, &column.cells) {
            (_, Cells::Vectors { .. }) => {
                portions.extend(unknown.map(|it| (Portion::NewLengths, it)))
            }
            (Bins::Quantiles(marks), _) => {
                if let [least, ref cuts @ .., most] = marks[..] {
                    let now = usual_range(column).unwrap_or([least, most]);
                    portions
                        .extend(unknown.map(|it| (Portion::Outside(keys, [least, most], now), it)));
                    let below = |(&cut, end)| (Portion::Below(keys, cut), shares(0..end));
                    portions.extend(cuts.iter().zip(1..null).map(below));
                }
            }
            // JSON is skipped: a key that no rule reads, such as the time of a load, would count as
            // much as any other.
            _ if column.spec.kind.is_json() => {}
            (Bins::Labels(Labels { digests, .. }), cells) => {
                let labels = shared_labels(column);
                let name = |is_meant: &dyn Fn(u32) -> bool| {
                    let found = labels.iter().find(|it| is_meant(it.0));
                    found.map(|it| String::from_utf8_lossy(it.1).into_owned())
                };
                let new = name(&|digest| !digests.contains(&digest));
                // Most texts and sets have some word or item that is new.
                let unknown = unknown.filter(|_| matches!(cells, Cells::Labels { .. }));
                portions.extend(unknown.map(|it| (Portion::NewLabels(new), it)));
                portions.extend(digests.iter().zip(0..null - 1).map(|(&digest, bin)| {
                    (Portion::Label(name(&|it| it == digest)), shares(bin..bin + 1))
                }));
            }
        }
        let shift = |(portion, [was, now]): (Portion, [f64; 2])| Shift {
            column: name.to_owned(),
            detail: detail.cloned(),
            portion,
            was,
            now,
            counted,
            varied,
        };
        portions.into_iter().map(shift).collect()
    }
}

/// The range of the keys, without extremes that too few rows reach to be shown.
fn usual_range(column: &Column) -> Option<[i64; 2]> {
    match Bins::of_keys(column) {
        Bins::Quantiles(marks) => Some([*marks.first()?, *marks.last()?]),
        Bins::Labels(_) => None,
    }
}

/// The commonest labels that enough rows have for them to be shown, with their digests.
fn shared_labels(column: &Column) -> Vec<(u32, &[u8])> {
    const MOST: usize = 64;
    let labels = column.cells.dictionary();
    let counts = column.cells.code_counts();
    let mut shared = Vec::from_iter(labels.into_iter().flat_map(|it| it.iter()).zip(counts));
    shared.retain(|&(_, rows)| rows as usize >= SHARED_BY);
    shared.sort_unstable_by_key(|&(label, rows)| (std::cmp::Reverse(rows), label));
    shared.into_iter().take(MOST).map(|(label, _)| (digest_label(label), label)).collect()
}
