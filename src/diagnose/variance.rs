//! Analyses of variance, which ask whether the target differs between parts of the rows.
//!
//! A quantity counts by its ranks, so that no wild value decides. A class is a point on an axis of
//! its own.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use crate::runtime::checkpoint;
use crate::table::{Cells, Column, Terms};

/// The evidence that an effect needs, in standard errors. Many columns and words are looked at, and
/// none should stand out by chance.
pub const EVIDENCE: f64 = 4.5;

/// A row's target.
#[derive(Clone, Copy)]
pub struct Point {
    axis: u32,
    amount: f64,
}

pub fn points(target: &Column, rows: &[usize]) -> Vec<Point> {
    if let Cells::Labels { codes, .. } = &target.cells {
        return rows.iter().map(|&row| Point { axis: codes[row], amount: 1.0 }).collect();
    }
    let key = |&row: &usize| target.cells.key(row).unwrap_or(i64::MIN);
    let mut sorted = Vec::from_iter(rows.iter().map(key).zip(0_u32..));
    sorted.sort_unstable_by_key(|it| it.0);
    let (mut points, mut below) = (vec![Point { axis: 0, amount: 0.0 }; rows.len()], 0);
    for ties in sorted.chunk_by(|a, b| a.0 == b.0) {
        // Twice the mean rank, which is a whole number.
        ties.iter().for_each(|it| points[it.1 as usize].amount = (2 * below + ties.len()) as f64);
        below += ties.len();
    }
    points
}

/// The sums of some rows' targets. The terms are whole numbers, so their order does not matter.
#[derive(Clone, Default)]
pub struct Sums {
    pub rows: f64,
    /// By rising axis. A test has thousands of groups, most of which lie on one or two axes.
    by_axis: SmallVec<[Point; 2]>,
    squares: f64,
}

impl<'a> FromIterator<&'a Point> for Sums {
    fn from_iter<I: IntoIterator<Item = &'a Point>>(points: I) -> Self {
        let mut sums = Self::default();
        for &Point { axis, amount } in points {
            match sums.place_of(axis) {
                Ok(place) => sums.by_axis[place].amount += amount,
                Err(place) => sums.by_axis.insert(place, Point { axis, amount }),
            }
            (sums.rows, sums.squares) = (sums.rows + 1.0, sums.squares + amount * amount);
        }
        sums
    }
}

impl Sums {
    fn place_of(&self, axis: u32) -> Result<usize, usize> {
        self.by_axis.binary_search_by_key(&axis, |it| it.axis)
    }

    fn product(&self, other: &Self) -> f64 {
        let term =
            |it: &Point| Some(it.amount * other.by_axis[other.place_of(it.axis).ok()?].amount);
        self.by_axis.iter().filter_map(term).sum()
    }

    /// The sum of the squared distances from the mean.
    pub fn spread(&self) -> f64 {
        self.squares - self.product(self) / self.rows
    }

    /// The squared distance between two means.
    pub fn distance(&self, other: &Self) -> f64 {
        let product = |a: &Self, b: &Self| a.product(b) / (a.rows * b.rows);
        (product(self, self) + product(other, other) - 2.0 * product(self, other)).max(0.0)
    }
}

/// How much a way of parting the rows says about the target.
#[derive(Clone, Copy, Default)]
pub struct Association {
    /// The share of the target's variance that lies between the parts.
    pub share: f64,
    /// How far the share exceeds chance, in standard errors.
    pub evidence: f64,
}

impl Association {
    fn new(between: f64, parts: usize, all: &Sums) -> Self {
        let (share, freedom) = (between / all.spread(), parts as f64 - 1.0);
        // Wilson and Hilferty: the cube root of a chi-square variable is nearly normal.
        let variance = 2.0 / (9.0 * freedom);
        let evidence = (libm::cbrt(share * all.rows / freedom) - 1.0 + variance) / variance.sqrt();
        if evidence.is_finite() { Self { share, evidence } } else { Self::default() }
    }

    /// The association with the order of `rows`, which are cut into `stretches` parts.
    pub fn of_order(target: &Column, rows: &[usize], stretches: usize) -> Self {
        let points = points(target, rows);
        let (all, parts) =
            (Sums::from_iter(&points), points.chunks(rows.len().div_ceil(stretches).max(1)));
        let between =
            parts.clone().map(Sums::from_iter).map(|it| it.rows * it.distance(&all)).sum();
        Self::new(between, parts.len(), &all)
    }

    /// The association with having an item, for each item that enough of `rows` have. `items` must
    /// list each item of a row once.
    pub fn of_items<I: Iterator<Item: Ord>>(
        target: &Column,
        rows: &[usize],
        items: impl Fn(usize) -> I,
    ) -> Vec<Self> {
        const LEAST_ROWS: usize = 10;
        let (points, mut holders) = (points(target, rows), BTreeMap::<_, Vec<Point>>::new());
        for (&row, &point) in rows.iter().zip(&points) {
            checkpoint();
            items(row).for_each(|item| holders.entry(item).or_default().push(point));
        }
        let all = Sums::from_iter(&points);
        let effect = |some: Sums| {
            Self::new(some.distance(&all) * some.rows * all.rows / (all.rows - some.rows), 2, &all)
        };
        holders
            .values()
            .filter(|it| it.len() >= LEAST_ROWS)
            .map(Sums::from_iter)
            .map(effect)
            .collect()
    }
}

/// About `wanted` rows with different values of a column or the target, whatever the rows' order.
pub fn distinct_rows(column: &Column, target: &Column, wanted: usize) -> Vec<usize> {
    let (values, targets, rows) = (Terms::new(column), Terms::new(target), column.cells.rows());
    let (mut limit, mut found) = (u64::MAX, BTreeMap::new());
    for row in (0..rows).filter(|&row| !column.cells.is_null(row)) {
        checkpoint();
        let digest = values.of(row).wrapping_add(targets.of(row));
        if digest < limit && found.insert(digest, row).is_none() && found.len() > wanted {
            limit = found.pop_last().map_or(limit, |last| last.0);
        }
    }
    found.into_values().collect()
}
