//! Makes room for a training by keeping the keys of a large table in two bytes each.
//!
//! A column of very many numbers is cut into some thousands of ranges, far more than a search tells
//! apart. Thresholds then lie between ranges, so every row passes the tests that it passes in SQL.

use super::{Arranged, Sample};
use crate::runtime::{self, Control, parallel};
use crate::scale::CutIndex;
use crate::table::{Cells, Codebook, Column, KeyList, Ordered, Scaling, Table};
use crate::task::Result;

/// The rows that the ranges are made from: the first rows of the table, and further rows that are
/// divided equally among the classes.
const SAMPLED_ROWS: [usize; 2] = [8192, 2048];
/// A shorter column would save little beside its codebook.
const LEAST_ROWS: usize = 1 << 16;
const ROWS_PER_TASK: usize = 1 << 15;

impl Sample<Arranged> {
    /// Codes the keys if the arranged rows take over a third of the budget. Unless `may_merge` lets
    /// values share a code, the rows still compare equal to those of another table.
    pub(crate) fn compact(&mut self, may_merge: bool, control: &Control) -> Result<()> {
        let (table, bytes) = (&self.table, self.bytes());
        let is_large = table.rows >= LEAST_ROWS && bytes > control.available() / 3;
        if !(is_large && self.sampler.may_shrink && self.stage.profiles.is_none()) {
            return Ok(());
        }
        // This fits: arranging the rows needed more room than a column of codes does.
        let _memory = control.reserve(bytes + 2 * table.rows)?;
        self.stage.profiles = Some(self.profiles(control)?);
        let sample = sampled_rows(table);
        for (index, column) in self.table.columns.iter_mut().enumerate() {
            let may_merge = may_merge && self.stage.entity != Some(index);
            code_keys(column, if may_merge { &sample } else { &[] }, control)?;
        }
        Ok(())
    }
}

/// The first rows, and the first of each class, as a rare one may have a narrow range of its own.
fn sampled_rows(table: &Table) -> Vec<usize> {
    let mut rows = Vec::from_iter(0..SAMPLED_ROWS[0].min(table.rows));
    if let Some(Cells::Labels { dictionary, codes }) = table.target.as_ref().map(|it| &it.cells) {
        let mut left = vec![SAMPLED_ROWS[1].div_ceil(dictionary.len()); dictionary.len()];
        rows.extend((0..table.rows).filter(|&row| {
            let left = &mut left[codes[row] as usize];
            std::mem::replace(left, left.saturating_sub(1)) > 0
        }));
    }
    rows
}

/// Without a `sample`, a column is coded only if each of its values can have a code of its own.
fn code_keys(column: &mut Column, sample: &[usize], control: &Control) -> runtime::Result<()> {
    let (Column { spec, cells }, ordered) = (&*column, column.spec.keys());
    let Cells::Keys { keys: KeyList::Wide(keys), nulls } = cells else { return Ok(()) };
    let widen = |[least, most]: [i64; 2], key: i64| [least.min(key), most.max(key)];
    let range = matches!(ordered, Ordered::Integer | Ordered::Date)
        .then(|| cells.present_keys().fold([i64::MAX, i64::MIN], widen))
        .filter(|[least, most]| least <= most);
    let (mut codes, book) = match range.and_then(|[least, most]| Codebook::of_range(least, most)) {
        Some(book) => {
            let least = book.keys[1];
            (coded(keys, |key| (key.wrapping_sub(least) as u16).wrapping_add(1), control)?, book)
        }
        None if ordered.is_number() && spec.scaling == Scaling::Interval => {
            let mut values = Vec::from_iter(sample.iter().filter_map(|&row| cells.key(row)));
            values.sort_unstable();
            values.dedup();
            if values.is_empty() {
                return Ok(());
            }
            let start = |&[low, high]: &[i64; 2]| ordered.roundest(low, high);
            let mut starts = Vec::from_iter(values.array_windows().map(start));
            let index = CutIndex::new(&starts);
            let codes = coded(
                keys,
                #[inline(always)]
                |key| index.level(key) as u16 + 1,
                control,
            )?;
            values.insert(0, 0);
            let is_kept = |row: usize| values[usize::from(codes[row])] == keys[row];
            if (0..keys.len()).all(|row| is_kept(row) || nulls.has(row)) {
                starts.clear();
            }
            (codes, Codebook { keys: values, starts })
        }
        None => return Ok(()),
    };
    nulls.rows().for_each(|row| codes[row] = 0);
    column.cells = Cells::Keys { keys: KeyList::Coded(codes, book.into()), nulls: nulls.clone() };
    Ok(())
}

fn coded(
    keys: &[i64],
    code: impl Fn(i64) -> u16 + Sync,
    control: &Control,
) -> runtime::Result<Vec<u16>> {
    let mut codes = vec![0; keys.len()];
    let tasks = codes.chunks_mut(ROWS_PER_TASK).zip(keys.chunks(ROWS_PER_TASK));
    parallel::map(tasks, |(codes, keys)| {
        runtime::simd::dispatch(
            #[inline(always)]
            || {
                for (slot, &key) in codes.iter_mut().zip(keys) {
                    *slot = code(key);
                }
            },
        );
        control.check()
    })?;
    Ok(codes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::random;
    use crate::table::{Cell, ColumnSpec, Kind, Scalar, float_key};

    #[test]
    fn aligned_thresholds_part_codes_as_they_part_values() {
        for seed in 0..200 {
            let mut rng = random::generator(seed, 0);
            let mut draw = |bound| random::below(&mut rng, bound);
            let ordered = [Ordered::Integer, Ordered::Double, Ordered::Real][draw(3)];
            let (kinds, unit) = (2 << draw(40), [1.0, 0.001, 1e300, 1e-300][draw(4)]);
            let mut column =
                Column::new(ColumnSpec::new("x", Kind::Scalar(Scalar::Ordered(ordered)), ""));
            for _ in 0..500 {
                let number = draw(kinds) as i64 - kinds as i64 / 3;
                column.cells.push(match ordered {
                    _ if draw(10) == 0 => Cell::Null,
                    Ordered::Integer => Cell::Key(number),
                    Ordered::Real => Cell::Key(float_key(((number as f64 * unit) as f32).into())),
                    _ => Cell::Key(float_key(number as f64 * unit)),
                });
            }
            let plain = column.cells.clone();
            code_keys(&mut column, &Vec::from_iter(0..50), &Control::unlimited()).unwrap();
            let Cells::Keys { keys: keys @ KeyList::Coded(..), .. } = &column.cells else {
                panic!("seed {seed}")
            };
            let mut values = Vec::from_iter(column.cells.present_keys());
            values.sort_unstable();
            values.dedup();
            let mut cuts =
                Vec::from_iter(values.array_windows().map(|&[a, b]| ordered.round_cut(a, b)));
            keys.align(&mut cuts);
            assert_eq!(cuts.len(), values.len() - 1);
            for row in 0..500 {
                let level =
                    |it: &Cells| it.key(row).map(|key| cuts.partition_point(|&it| it <= key));
                assert_eq!(level(&column.cells), level(&plain), "seed {seed}");
            }
        }
    }
}
