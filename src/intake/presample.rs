//! A sample that the servers which hold the rows draw, a little larger than the one that is kept.
//!
//! The servers give each row the priority that the sample itself would give it, and send the rows
//! up to a limit. Thinning the rows that were sent leaves the same rows as thinning all would.

use serde::{Deserialize, Serialize};

use super::occurrences::Occurrences;
use super::sample::working_bytes;
use super::sampler::{Step, priority, priority_limit};
use super::{Collected, Collecting, RowCounts, Sample};
use crate::runtime::{Control, Result};
use crate::table::{Cells, Column};

/// The share of the budget that the rows should at least fill: more than the sample will keep.
const FILL: f64 = 0.8;

/// How far the servers thin their rows out.
#[derive(Clone, Copy)]
pub enum Presample {
    /// For the memory budget, sparing rare classes.
    Ladder(Step),
    /// For `max_rows`, to this share.
    Uniform(f64),
}

/// The highest priority of each class that the servers send.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct PriorityLimits {
    pub seed: u64,
    pub common: u32,
    pub rare: Vec<(Vec<u8>, u32)>,
}

/// The share of `rows` that is almost sure to hold `wanted` of them.
fn share_for(wanted: usize, rows: u64) -> f64 {
    let wanted = wanted as f64;
    ((wanted + 7.0 * wanted.sqrt() + 20.0) / rows as f64).min(1.0)
}

impl Presample {
    /// `None` if all of the source's rows are needed. `pilot` has some of the rows, and the counts
    /// of all.
    pub fn new(pilot: &Sample<Collecting>) -> Option<Self> {
        let (table, rows, budget) = (&pilot.table, pilot.counts.counted(), pilot.budget());
        // Only labels that hardly repeat take room in proportion to the rows.
        let shared = |it: &Column| match &it.cells {
            Cells::Labels { dictionary, .. } if 20 * dictionary.len() > 19 * table.rows => 0,
            cells => cells.dictionary().map_or(0, |labels| labels.bytes()),
        };
        let bytes = table.bytes() - table.all_columns().map(shared).sum::<usize>();
        let per_row = bytes as f64 / table.rows.max(1) as f64;
        let size = |share: f64| {
            let rows = share * rows as f64;
            per_row * rows + working_bytes(rows as usize, budget) as f64
        };
        let uniform = share_for(pilot.sampler.max_rows, rows);
        if size(uniform) <= budget as f64 || !pilot.sampler.may_shrink {
            return (uniform < 1.0).then_some(Self::Uniform(uniform));
        }
        Self::on_ladder(|step| size(step.share()) > FILL * budget as f64)
    }

    /// The last step at which the rows still fill the budget. The first step down is skipped: it
    /// would save too little, and would not show that all rows are too many.
    fn on_ladder(fills: impl Fn(Step) -> bool) -> Option<Self> {
        let steps = std::iter::successors(Some(Step::default()), |step| step.next());
        steps.skip(2).take_while(|&step| fills(step)).last().map(Self::Ladder)
    }

    pub fn limits(self, pilot: &Sample<Collecting>) -> PriorityLimits {
        let (share, spared) = match self {
            Self::Ladder(step) => (step.share(), Some(step.spared())),
            Self::Uniform(share) => (share, None),
        };
        let limit = |(class, rows): (&[u8], u64)| {
            let own = Some(share_for(spared?, rows)).filter(|&own| own > share)?;
            Some((class.to_vec(), priority_limit(own)))
        };
        let rare = pilot.counts.iter().filter_map(limit).collect();
        PriorityLimits { seed: pilot.sampler.seed, common: priority_limit(share), rare }
    }

    /// An empty sample like the pilot, for rows that come with [`Sample::set_priority`].
    pub fn start(self, pilot: &Sample<Collecting>) -> Sample<Collecting> {
        let mut sample = pilot.emptied();
        if let Self::Ladder(step) = self {
            (sample.sampler.step, sample.stage.was_full) = (step, true);
        }
        sample
    }

    /// Fails if the sample has room for more rows than it got. The error is a larger presample to
    /// try, or `None` to read all rows.
    pub fn check(
        self,
        sample: &Sample<Collected>,
        budget: usize,
    ) -> std::result::Result<(), Option<Self>> {
        match self {
            Self::Ladder(step) if !sample.is_shrunk => {
                let size =
                    |other: Step| sample.peak_bytes(budget) as f64 * other.share() / step.share();
                Err(Self::on_ladder(|other| other != step && size(other) > FILL * budget as f64))
            }
            // Equal rows may be taken or left together.
            Self::Uniform(share)
                if !sample.is_shrunk && sample.table.rows < sample.sampler.max_rows =>
            {
                Err((share < 0.5).then_some(Self::Uniform(2.0 * share)))
            }
            _ => Ok(()),
        }
    }
}

impl Sample<Collecting> {
    /// Sets the priority of the row that was last admitted.
    pub fn set_priority(&mut self, priority: u32) {
        self.sampler.priorities.push(priority);
    }
}

impl RowCounts {
    /// Raises the counts to those of the `whole` source. A count that is higher already stays,
    /// since the source may have gained rows after it was counted.
    pub fn raise_to(&mut self, whole: &Self) {
        whole
            .iter()
            .for_each(|(class, rows)| self.add(Some(class), rows.saturating_sub(self.of(class))));
        self.skipped = whole.skipped;
    }
}

/// Decides which of one server's rows to send.
pub struct Sieve {
    limits: PriorityLimits,
    rare: hashbrown::HashMap<Vec<u8>, u32>,
    occurrences: Occurrences,
    /// Differs between shards, so that their equal rows are sampled independently.
    salt: Option<u64>,
}

impl Sieve {
    pub fn new(mut limits: PriorityLimits, control: &Control) -> Result<Self> {
        let rare = std::mem::take(&mut limits.rare).into_iter().collect();
        Ok(Self { limits, rare, occurrences: Occurrences::new(control)?, salt: None })
    }

    /// The priority of the next row, whose terms add up to `digest`, if it is to be sent.
    pub fn pass(&mut self, class: &[u8], digest: u64) -> Option<u32> {
        let salt = *self.salt.get_or_insert(digest);
        let number = match self.occurrences.number_one(digest) {
            0 => 0,
            number => salt.wrapping_add(number.into()),
        };
        let limit = self.rare.get(class).copied().unwrap_or(self.limits.common);
        Some(priority(self.limits.seed, digest, number)).filter(|&priority| priority <= limit)
    }
}
