//! Which rows a sample keeps.
//!
//! Each row gets a pseudo-random priority from its values, and the sample is the rows up to a limit,
//! with the first few of each class. Limits come from a fixed ladder, so the sample that fits a
//! budget is the same in whatever order rows arrive.

use xxhash_rust::xxh3::xxh3_64;

use super::occurrences::Occurrences;
use super::target::TargetType;
use crate::fca::BitSet;
use crate::runtime::{Control, Result, random};
use crate::table::digest::{Terms, sums};
use crate::table::{Cells, Table};

/// Saving memory leaves each class this many rows, until little else is left.
const RARE_CLASS_ROWS: f64 = 1000.0;
/// With fewer rows of each class, an error serves better than a model.
const LEAST_CLASS_ROWS: usize = 10;
/// Each step down the ladder keeps this share of the rows.
const STEP_SHARE: f64 = 0.75;
/// The step from which rare classes lose rows too, and the last one.
const STEPS: [u32; 2] = [40, 80];

/// A rung of the ladder. The first keeps all rows.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Step(u32);

impl Step {
    pub fn next(self) -> Option<Self> {
        (self.0 < STEPS[1]).then_some(Self(self.0 + 1))
    }

    /// Of the rows of a common class.
    pub fn share(self) -> f64 {
        libm::pow(STEP_SHARE, self.0.into())
    }

    /// The rows that each class keeps.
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

/// A target that is read as labels may turn into numbers at any row, and must keep its term.
pub fn target_key(given: TargetType, label: &[u8]) -> u64 {
    given.key(label).map_or(xxh3_64(label), |key| key as u64)
}

/// The terms of the rows of a sample, of which so many `rows` are asked for.
fn sampling_terms(table: &Table, given: TargetType, rows: usize) -> Vec<Terms<'_>> {
    let others = table.weights.iter().chain(&table.group).chain(&table.time);
    let columns = table.columns.iter().chain(others).enumerate();
    let mut terms = Vec::from_iter(columns.map(|(place, it)| Terms::for_rows(it, place, rows)));
    let key = |label: &[u8]| target_key(given, label);
    terms.extend(table.target.iter().map(|it| Terms::with_labels(it, usize::MAX, key)));
    terms
}

pub struct Thinning {
    pub seed: u64,
    pub max_rows: usize,
    pub step: Step,
    /// Those of the first rows. There are none until rows have to go.
    pub priorities: Vec<u32>,
    occurrences: Option<Occurrences>,
    /// Whether no further rows will come.
    pub is_complete: bool,
}

impl Thinning {
    /// A priority, and a copy of it while limits are found.
    pub const BYTES_PER_ROW: usize = 8;

    pub fn new(seed: u64, max_rows: usize) -> Self {
        let (step, priorities) = Default::default();
        Self { seed, max_rows, step, priorities, occurrences: None, is_complete: false }
    }

    pub fn has_begun(&self) -> bool {
        self.occurrences.is_some()
    }

    pub fn keeps_all(&self, rows: usize) -> bool {
        self.step == Step::default() && rows <= self.max_rows
    }

    /// The rows that are left had luck with the old priorities, so the next must be independent.
    pub fn start_anew(&mut self) {
        *self = Self { is_complete: true, ..Self::new(random::hash(self.seed, 0), self.max_rows) };
    }

    /// Ends the stream of rows. It returns false if their priorities depend on their order, and so
    /// has passed on to `next` what it takes to get them right in a second stream.
    pub fn complete(&mut self, next: &mut Self) -> bool {
        self.is_complete = true;
        next.occurrences = self.occurrences.take().and_then(|mut it| it.restart().then_some(it));
        next.occurrences.is_none()
    }

    /// Gives every row a priority.
    pub fn prioritise(
        &mut self,
        table: &Table,
        given: TargetType,
        control: &Control,
    ) -> Result<()> {
        const ROWS_AT_ONCE: usize = 1 << 15;
        let first = self.priorities.len();
        if first == table.rows {
            return Ok(());
        }
        let terms = sampling_terms(table, given, table.rows - first);
        let occurrences = match &mut self.occurrences {
            Some(occurrences) => occurrences,
            none => none.insert(Occurrences::new(control)?),
        };
        loop {
            for start in (first..table.rows).step_by(ROWS_AT_ONCE) {
                let digests = sums(&terms, start..table.rows.min(start + ROWS_AT_ONCE), control)?;
                let numbers = digests.iter().zip(occurrences.number(&digests, control)?);
                self.priorities.extend(numbers.map(|(&it, at)| priority(self.seed, it, at.into())));
            }
            if !(self.is_complete && occurrences.restart()) {
                break;
            }
            self.priorities.clear();
        }
        self.occurrences.take_if(|_| self.is_complete);
        Ok(())
    }

    /// The rows that `max_rows` and the step allow. All have priorities.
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
        let (lower, &mut limit, _) = lowest.select_nth_unstable(self.max_rows);
        let mut ties = 0..lower.iter().filter(|&&priority| priority == limit).count();
        let stays = |&row: &usize| {
            priorities[row] < limit || priorities[row] == limit && ties.next().is_some()
        };
        Ok(BitSet::from_members(table.rows, kept.ones().filter(stays)))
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
