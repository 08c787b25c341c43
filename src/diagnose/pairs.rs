//! Compares rows that are neighbours in one column with rows that are not.

use crate::runtime::random;
use crate::table::{Cells, Column};

/// No comparison rests on fewer pairs of rows.
pub const LEAST_PAIRS: usize = 30;

pub type Pair = [usize; 2];

/// How much a column differs within close pairs of rows, relative to far pairs.
pub struct Contrast {
    pub ratio: f64,
    /// The number of standard errors by which close pairs differ less.
    pub evidence: f64,
}

impl Contrast {
    pub fn of(column: &Column, close: &[Pair], far: &[Pair]) -> Self {
        let [(close, close_variance), (far, far_variance)] = [close, far].map(|pairs| {
            let add = |(sum, squares), it: f64| (sum + it, squares + it * it);
            let (sum, squares) = pairs.iter().map(|&it| distance(column, it)).fold((0.0, 0.0), add);
            let count = pairs.len() as f64;
            (sum / count, (squares / count - (sum / count).powi(2)).max(0.0) / count)
        });
        match far > 0.0 && (far + close + far_variance + close_variance).is_finite() {
            // Neighbouring pairs share a row, which adds to their variance.
            true => Self {
                ratio: close / far,
                evidence: (far - close) / (1.5 * (close_variance + far_variance)).sqrt(),
            },
            false => Self { ratio: 1.0, evidence: 0.0 },
        }
    }
}

/// The distance of two rows in a column: the difference of numbers, and otherwise 1 if the values
/// differ. It is 0 if a number is missing.
pub fn distance(column: &Column, [a, b]: Pair) -> f64 {
    match &column.cells {
        cells @ Cells::Keys { .. } => {
            let keys = cells.key(a).zip(cells.key(b));
            keys.map_or(0.0, |(a, b)| {
                (column.spec.keys().number(a) - column.spec.keys().number(b)).abs()
            })
        }
        Cells::Labels { codes, .. } => f64::from(codes[a] != codes[b]),
        cells => {
            f64::from(cells.items(a) != cells.items(b) || !cells.vector(a).eq(cells.vector(b)))
        }
    }
}

/// `rows` sorted by a column. Rows with equal values keep their order, which is random.
pub fn sorted(column: &Column, rows: impl Iterator<Item = usize>) -> Vec<usize> {
    let value = |row: usize| match &column.cells {
        cells @ Cells::Keys { .. } => cells.key(row).unwrap_or(i64::MIN),
        // Codes are hashed: common labels have low codes, so neighbouring codes may be alike in the
        // target.
        Cells::Labels { codes, .. } => random::hash(0, codes[row].into()) as i64,
        Cells::Sets { nulls, .. } | Cells::Vectors { nulls, .. } => nulls[row].into(),
    };
    let mut entries: Vec<(i64, u32)> = rows.map(|row| (value(row), row as u32)).collect();
    entries.sort_by_key(|&(value, _)| value);
    entries.into_iter().map(|(_, row)| row as usize).collect()
}
