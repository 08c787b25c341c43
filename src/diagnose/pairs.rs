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
            let [sum, squares] = distances(column, pairs);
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
pub fn distance(column: &Column, pair: Pair) -> f64 {
    distances(column, &[pair])[0]
}

/// The sum of the pairs' [`distance`]s, and of their squares. The kind of the cells is settled outside the loop.
fn distances(Column { spec, cells }: &Column, pairs: &[Pair]) -> [f64; 2] {
    fn sums(pairs: &[Pair], distance: impl Fn(Pair) -> f64) -> [f64; 2] {
        let add = |[sum, squares]: [f64; 2], it: f64| [sum + it, squares + it * it];
        pairs.iter().copied().map(distance).fold([0.0; 2], add)
    }
    match cells {
        Cells::Keys { keys, nulls } => {
            let ordered = spec.keys();
            sums(pairs, |[a, b]| match nulls.has(a) | nulls.has(b) {
                true => 0.0,
                false => (ordered.number(keys[a]) - ordered.number(keys[b])).abs(),
            })
        }
        Cells::Labels { codes, .. } => sums(pairs, |[a, b]| f64::from(codes[a] != codes[b])),
        _ => sums(pairs, |[a, b]| {
            f64::from(cells.items(a) != cells.items(b) || !cells.vector(a).eq(cells.vector(b)))
        }),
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
