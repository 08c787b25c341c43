//! Cuts rows into periods of about equal size, to learn from earlier and measure on later ones.

use super::{Groups, Split};
use crate::fca::BitSet;
use crate::runtime::{Control, Result, random};
use crate::table::{Cells, Column};

const SAMPLED_ROWS: usize = 1 << 14;
/// Of the groups that have rows on both sides of a split, one in this many is measured.
const MEASURED_GROUPS: u64 = 3;

/// Periods, numbered in the order of time. Rows of one time share a period, and rows without a time
/// come first.
pub struct Periods(pub Groups);

impl Periods {
    /// The rows must be arranged, so that the first are a random sample. There are fewer periods
    /// than `wanted` if there are fewer times.
    pub fn new(time: &Column, wanted: usize, control: &Control) -> Result<Self> {
        let Cells::Keys { keys, .. } = &time.cells else {
            return Ok(Self(Groups { of_row: vec![0; time.cells.rows()], count: 1 }));
        };
        let times = || (0..keys.len()).map(|row| time.cells.key(row));
        let mut sample: Vec<Option<i64>> = times().take(SAMPLED_ROWS).collect();
        sample.sort_unstable();
        let mut starts: Vec<Option<i64>> = sample.first().copied().into_iter().collect();
        for part in 1..wanted {
            let later = sample.partition_point(|time| Some(time) <= starts.last());
            starts.extend(sample.get(later.max(part * sample.len() / wanted)));
        }
        // A tiny last period, such as a day that has only begun, joins the one before it.
        let rows_from = |start| sample.len() - sample.partition_point(|&time| time < start);
        while starts.len() > 2 && 4 * wanted * rows_from(starts[starts.len() - 1]) < sample.len() {
            starts.pop();
        }
        let period = |time| {
            let started = starts.partition_point(|&start| start <= time);
            control.check().map(|()| started.saturating_sub(1) as u32)
        };
        let of_row = times().map(period).collect::<Result<_>>()?;
        Ok(Self(Groups { of_row, count: starts.len() }))
    }

    pub fn count(&self) -> usize {
        self.0.count
    }

    /// Measures on a period and learns from those before it. No group is on both sides.
    pub fn split(&self, period: usize, groups: Option<&Groups>, seed: u64) -> Split {
        let periods = &self.0.of_row;
        let rows = |is_taken: &dyn Fn(usize) -> bool| {
            BitSet::from_members(periods.len(), (0..periods.len()).filter(|&row| is_taken(row)))
        };
        let fitted = rows(&|row| (periods[row] as usize) < period);
        let tested = rows(&|row| periods[row] as usize == period);
        let Some(Groups { of_row, count }) = groups else { return Split { fitted, tested } };
        let [early, late] = [&fitted, &tested]
            .map(|side| BitSet::from_members(*count, side.ones().map(|row| of_row[row] as usize)));
        let turn = random::hash(seed, period as u64) % MEASURED_GROUPS;
        let is_measured = |row: usize| match of_row[row] as usize {
            group if early.has(group) && late.has(group) => group as u64 % MEASURED_GROUPS == turn,
            group => late.has(group),
        };
        Split {
            fitted: rows(&|row| fitted.has(row) && !is_measured(row)),
            tested: rows(&|row| tested.has(row) && is_measured(row)),
        }
    }
}
