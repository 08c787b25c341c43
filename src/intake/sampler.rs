//! Which rows a sample keeps.
//!
//! Each row gets a pseudo-random priority from its values, and the sample is the rows up to a limit,
//! with the first few of each class. Limits come from a fixed ladder, so the sample that fits a
//! budget is the same in whatever order rows arrive.

use super::occurrences::Occurrences;
use crate::fca::BitSet;
use crate::model::Method;
use crate::runtime::{Control, Result, random};
use crate::table::{Cells, Covering, Digests, Table};
use crate::task::Options;

/// Saving memory leaves each class this many rows, until little else is left.
const RARE_CLASS_ROWS: f64 = 1000.0;
/// The fewest rows that a class is shrunk to. With fewer, an error serves better than a model.
const LEAST_CLASS_ROWS: usize = 10;
/// Each step down the ladder keeps this share of the rows.
const STEP_SHARE: f64 = 0.75;
/// The step from which rare classes lose rows too, and the last one.
const STEPS: [u32; 2] = [40, 80];

/// A step of the ladder of shares 1, 3/4, 9/16 and so on. Step 0 keeps all rows.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Step(u32);

impl Step {
    pub fn next(self) -> Option<Self> {
        (self.0 < STEPS[1]).then_some(Self(self.0 + 1))
    }

    /// The share of a common class's rows that the step keeps.
    pub fn share(self) -> f64 {
        libm::pow(STEP_SHARE, self.0.into())
    }

    /// The fewest rows that each class keeps, if it has that many.
    pub fn spared(self) -> usize {
        let share = Self(self.0.saturating_sub(STEPS[0])).share();
        ((RARE_CLASS_ROWS * share) as usize).max(LEAST_CLASS_ROWS)
    }
}

/// The priority up to which this share of rows lies.
pub fn priority_limit(share: f64) -> u32 {
    (share * f64::from(u32::MAX)) as u32
}

/// The priority of a row that has `number` equal ones before it.
#[inline(always)]
pub fn priority(seed: u64, digest: u64, number: u64) -> u32 {
    (random::hash(seed ^ digest, number) >> 32) as u32
}

pub struct Sampler {
    pub seed: u64,
    pub max_rows: usize,
    /// Only `weighted` learns from a sample when memory is short.
    pub may_shrink: bool,
    pub step: Step,
    /// The priorities of the table's first rows. There are none until rows have to be dropped.
    pub priorities: Vec<u32>,
}

impl Sampler {
    /// A priority, and a copy of it while limits are found.
    pub const BYTES_PER_ROW: usize = 8;

    pub fn new(options: &Options) -> Self {
        let (seed, may_shrink) = (options.seed as u64, options.method == Method::Weighted);
        let max_rows = options.max_rows.map_or(usize::MAX, |rows| rows as usize);
        Self { seed, max_rows, may_shrink, step: Step::default(), priorities: Vec::new() }
    }

    pub fn restarted(&self) -> Self {
        Self { step: Step::default(), priorities: Vec::new(), ..*self }
    }

    pub fn keeps_all(&self, rows: usize) -> bool {
        self.step == Step::default() && rows <= self.max_rows
    }

    /// Returns false if there is no further step.
    pub fn step_down(&mut self) -> bool {
        self.step.next().filter(|_| self.may_shrink).map(|step| self.step = step).is_some()
    }

    /// Gives a priority to the rows that have come since the last call.
    pub fn prioritise(
        &mut self,
        table: &Table,
        occurrences: &mut Option<Occurrences>,
        control: &Control,
    ) -> Result<()> {
        const ROWS_AT_ONCE: usize = 1 << 15;
        let first = self.priorities.len();
        if first == table.rows {
            return Ok(());
        }
        let all = Digests::new(table, Covering::Weight, table.rows - first);
        let occurrences = match occurrences {
            Some(occurrences) => occurrences,
            none => none.insert(Occurrences::new(control)?),
        };
        for start in (first..table.rows).step_by(ROWS_AT_ONCE) {
            let digests = all.of(start..table.rows.min(start + ROWS_AT_ONCE), control)?;
            let numbers = digests.iter().zip(occurrences.number(&digests, control)?);
            self.priorities.extend(numbers.map(|(&it, at)| priority(self.seed, it, at.into())));
        }
        Ok(())
    }

    /// Like [`Self::prioritise`], for a table to which no more rows will come.
    pub fn prioritise_all(&mut self, table: &Table, control: &Control) -> Result<()> {
        let mut occurrences = None;
        self.prioritise(table, &mut occurrences, control)?;
        if occurrences.as_mut().is_some_and(Occurrences::restart) {
            self.priorities.clear();
            self.prioritise(table, &mut occurrences, control)?;
        }
        Ok(())
    }

    /// The rows that `max_rows` and the step allow. All rows must have priorities.
    pub fn kept(&self, table: &Table, control: &Control) -> Result<BitSet> {
        let (classes, count) = match table.target.as_ref().map(|it| &it.cells) {
            Some(Cells::Labels { dictionary, codes }) => (&codes[..], dictionary.len()),
            _ => (&[][..], 1),
        };
        let class = |row: usize| classes.get(row).map_or(0, |&code| code as usize);
        let (mut kept, priorities) = (BitSet::full(table.rows), &self.priorities);
        if self.step != Step::default() {
            let limits = self.limits(count, class, control)?;
            let staying = (0..table.rows).filter(|&row| priorities[row] <= limits[class(row)]);
            kept = BitSet::from_members(table.rows, staying);
        }
        if kept.count() <= self.max_rows {
            return Ok(kept);
        }
        let mut lowest = Vec::from_iter(kept.ones().map(|row| priorities[row]));
        let limit = *lowest.select_nth_unstable(self.max_rows).1;
        let mut stays =
            BitSet::from_members(table.rows, kept.ones().filter(|&row| priorities[row] < limit));
        // Among many rows, different ones may share the last priority. Their digests break the tie.
        let (all, mut tied) = (Digests::new(table, Covering::Weight, 0), Vec::new());
        for row in kept.ones().filter(|&row| priorities[row] == limit) {
            tied.push((all.of(row..row + 1, control)?[0], row));
        }
        tied.sort_unstable();
        tied[..self.max_rows - stays.count()].iter().for_each(|&(_, row)| stays.insert(row));
        Ok(stays)
    }

    /// The highest priority that each class keeps at this step.
    fn limits(
        &self,
        classes: usize,
        class: impl Fn(usize) -> usize,
        control: &Control,
    ) -> Result<Vec<u32>> {
        let (common, spared) = (priority_limit(self.step.share()), self.step.spared());
        let rows = || self.priorities.iter().enumerate().map(|(row, &it)| (class(row), it));
        let (mut within, mut rare) = (vec![0; classes], vec![Vec::new(); classes]);
        rows().for_each(|(class, priority)| within[class] += usize::from(priority <= common));
        control.check()?;
        rows().filter(|it| within[it.0] < spared).for_each(|it| rare[it.0].push(it.1));
        let limit = |(mut priorities, within): (Vec<u32>, usize)| {
            control.check().map(|()| match priorities.len() > spared {
                _ if within >= spared => common,
                true => *priorities.select_nth_unstable(spared - 1).1,
                false => u32::MAX,
            })
        };
        rare.into_iter().zip(within).map(limit).collect()
    }

    pub fn retain(&mut self, rows: &BitSet) {
        let mut row = 0..;
        self.priorities.retain(|_| row.next().is_some_and(|row| rows.has(row)));
        self.priorities.shrink_to_fit();
    }
}
