//! How many of a source's rows have come and gone since a version was trained.
//!
//! Each row adds 1 or -1 to one bucket of a sketch, by its digest. The rows that two tables share
//! cancel, so the squared distance of their sketches is about the number of the other rows (Alon,
//! Matias and Szegedy).

use hashbrown::HashSet;

use crate::runtime::{Control, Result};
use crate::table::{Covering, Table, Terms};

/// The buckets of a sketch, which give the estimate a relative standard error of an eighth.
const BUCKETS: usize = 128;
/// The factor by which the estimate is raised. Too high an estimate only makes a guard a little
/// more lenient.
const MARGIN: f64 = 1.25;
/// The columns are dealt to this many groups. For each group, a small sketch leaves its columns
/// out.
const GROUPS: usize = 8;
const SMALL_BUCKETS: usize = 32;
/// A small sketch counts if it finds under this share of the changes, which chance hardly ever gives.
const CLEARLY_FEWER: f64 = 0.25;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sketch {
    pub rows: u64,
    pub whole: Vec<i32>,
    /// For each group of columns, a sketch of the rows without that group. It is empty where the
    /// other columns do not tell rows apart.
    pub partial: Vec<Vec<i32>>,
}

/// The shares of rows that have come and gone. A row stays the same row if one of its features
/// changes: a damaged column must not pass for new rows, of which less is expected.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Turnover {
    /// The share of tonight's rows that are new.
    pub new: f64,
    /// The share of both nights' rows that only one night has. A difference between the nights has
    /// this share of the variance that independent samples would give it.
    pub unshared: f64,
    /// Like `new`, but also counting the rows that have changed in any way.
    pub changed: f64,
}

impl Turnover {
    pub const COMPLETE: Self = Self { new: 1.0, unshared: 1.0, changed: 1.0 };
}

impl Sketch {
    /// The bytes per row that the caller of [`Self::of`] reserves.
    pub const BYTES_PER_ROW: usize = 16;

    pub fn of(table: &Table, control: &Control) -> Result<Self> {
        let whole = table.digests(Covering::Target, control)?;
        let mut columns = Vec::from_iter(&table.columns);
        columns.sort_by_key(|column| &column.spec.name);
        let partial = |group: usize| {
            let mut terms = vec![0; table.rows];
            for column in columns.iter().skip(group).step_by(GROUPS) {
                control.check()?;
                Terms::new(column).add_to(&mut terms, 0);
            }
            let rest = || whole.iter().zip(&terms).map(|(all, own)| all.wrapping_sub(*own));
            let mut distinct = HashSet::new();
            let tells_apart =
                rest().any(|it| distinct.insert(it) && distinct.len() >= 2 * SMALL_BUCKETS);
            Ok(if tells_apart { buckets(rest(), SMALL_BUCKETS) } else { Vec::new() })
        };
        // A target alone does not say that a row is the same.
        let groups = if columns.len() > 1 { GROUPS.min(columns.len()) } else { 0 };
        let partial = (0..groups).map(partial).collect::<Result<_>>()?;
        Ok(Self { rows: table.rows as u64, whole: buckets(whole.into_iter(), BUCKETS), partial })
    }

    /// The turnover since the sketch `before`. `growth` is the size of the whole source divided by
    /// its former size.
    pub fn since(&self, before: &Self, growth: f64) -> Turnover {
        let changes = distance(&self.whole, &before.whole).unwrap_or(f64::INFINITY);
        let partial = self.partial.iter().zip(&before.partial).filter_map(|(a, b)| distance(a, b));
        let others = partial.filter(|&it| it < CLEARLY_FEWER * changes).fold(changes, f64::min);
        let (now, was) = (self.rows.max(1) as f64, before.rows as f64);
        let [unshared, changed] =
            [others, changes].map(|it| (MARGIN * it).clamp((now - was).abs(), now + was));
        // When a source shrinks, other old rows fill its sample, and those are not new.
        let arrived = |unshared: f64| {
            let stayed = (now + was - unshared) / 2.0;
            (1.0 - (stayed / now).max(stayed / was / growth)).max(0.0)
        };
        Turnover {
            new: arrived(unshared),
            unshared: unshared / (now + was),
            changed: arrived(changed),
        }
    }
}

fn buckets(digests: impl Iterator<Item = u64>, count: usize) -> Vec<i32> {
    let mut buckets = vec![0; count];
    // Rows are chosen by the high bits of their digests, which leaves the low ones free.
    digests.for_each(|it| buckets[(it >> 1) as usize & (count - 1)] += 1 - 2 * (it & 1) as i32);
    buckets
}

fn distance(a: &[i32], b: &[i32]) -> Option<f64> {
    let square = |(&a, &b): (&i32, &i32)| (f64::from(a) - f64::from(b)).powi(2);
    (a.len() == b.len() && !a.is_empty()).then(|| a.iter().zip(b).map(square).sum())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::{Column, ColumnSpec};

    /// The second column is multiplied by `unit`.
    fn sketch(rows: std::ops::Range<i64>, unit: i64) -> Sketch {
        let column = |(name, unit)| {
            Column::of_keys(ColumnSpec::numbers(name), rows.clone().map(|it| it * unit).collect())
        };
        let columns = [("a", 1), ("b", unit), ("c", 0)].map(column).into();
        let table = Table { rows: rows.clone().count(), columns, ..Table::default() };
        Sketch::of(&table, &Control::unlimited()).unwrap()
    }

    #[test]
    fn the_share_of_new_rows_is_estimated() {
        let before = sketch(0..4000, 1);
        assert_eq!(before.since(&before, 1.0), Turnover { new: 0.0, unshared: 0.0, changed: 0.0 });
        for (gone, come) in [(0, 40), (40, 40), (0, 4000), (1000, 1500), (4000, 4000)] {
            let growth = (4000 + come - gone) as f64 / 4000.0;
            let new = sketch(gone..4000 + come, 1).since(&before, growth).new;
            let real = come as f64 / (4000 + come - gone) as f64;
            assert!((0.9 * real..=1.6 * real).contains(&new), "{gone} {come} {new}");
        }
    }

    #[test]
    fn a_changed_column_makes_no_row_new() {
        let Turnover { new, changed, .. } = sketch(40..4040, 100).since(&sketch(0..4000, 1), 1.0);
        assert!(new < 0.02 && changed > 0.9, "{new} {changed}");
    }
}
