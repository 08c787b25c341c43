//! A sample that the servers which hold the rows draw, a little larger than the one that is kept.
//!
//! They give each row the priority that the sample itself would give it, and send those up to a
//! limit. Thinning these leaves the rows that thinning all would leave.

use serde::{Deserialize, Serialize};

use super::occurrences::Occurrences;
use super::thinning::{Step, priority, priority_limit, target_key};
use super::{ClassCounts, RowSample};
use crate::runtime::{Control, Result, random};
use crate::table::digest::Terms;
use crate::table::{Cell, Cells, Column};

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

/// The share of `rows` that is all but sure to hold `wanted` of them.
fn share_for(wanted: usize, rows: u64) -> f64 {
    let wanted = wanted as f64;
    ((wanted + 7.0 * wanted.sqrt() + 20.0) / rows as f64).min(1.0)
}

impl Presample {
    /// `None` if all of the source's `rows` are needed. `pilot` has some of them.
    pub fn new(pilot: &RowSample, rows: u64, budget: usize) -> Option<Self> {
        let table = &pilot.table;
        // Only labels that hardly repeat take room in proportion to the rows.
        let shared = |it: &Column| match &it.cells {
            Cells::Labels { dictionary, .. } if 20 * dictionary.len() > 19 * table.rows => 0,
            cells => cells.dictionary().map_or(0, |labels| labels.bytes()),
        };
        let bytes = table.bytes() - table.all_columns().map(shared).sum::<usize>();
        let per_row = bytes as f64 / table.rows.max(1) as f64;
        let size = |share: f64| {
            let rows = share * rows as f64;
            per_row * rows + RowSample::working_bytes(rows as usize, budget) as f64
        };
        let uniform = share_for(pilot.thinning.max_rows, rows);
        if size(uniform) <= budget as f64 || !pilot.may_shrink {
            return (uniform < 1.0).then_some(Self::Uniform(uniform));
        }
        Self::on_ladder(|step| size(step.share()) > FILL * budget as f64)
    }

    /// The first step down would save too little, and would not show that all rows are too many.
    fn on_ladder(fills: impl Fn(Step) -> bool) -> Option<Self> {
        let steps = std::iter::successors(Some(Step::default()), |step| step.next());
        steps.skip(2).take_while(|&step| fills(step)).last().map(Self::Ladder)
    }

    pub fn limits(self, sample: &RowSample, classes: &ClassCounts) -> PriorityLimits {
        let (share, spared) = match self {
            Self::Ladder(step) => (step.share(), Some(step.spared())),
            Self::Uniform(share) => (share, None),
        };
        let limit = |(class, rows): (&[u8], u64)| {
            let own = Some(share_for(spared?, rows)).filter(|&own| own > share)?;
            Some((class.to_vec(), priority_limit(own)))
        };
        let rare = classes.iter().filter_map(limit).collect();
        PriorityLimits { seed: sample.thinning.seed, common: priority_limit(share), rare }
    }

    /// Readies an empty sample for rows that come with [`RowSample::set_priority`].
    pub fn start(self, sample: &mut RowSample) {
        if let Self::Ladder(step) = self {
            sample.thinning.step = step;
        }
    }

    /// Fails with a larger one, or with none at all, if the sample has room for more than it got.
    pub fn check(self, sample: &RowSample, budget: usize) -> std::result::Result<(), Option<Self>> {
        match self {
            Self::Ladder(step) if !sample.shrunk => {
                let size =
                    |other: Step| sample.peak_bytes(budget) as f64 * other.share() / step.share();
                Err(Self::on_ladder(|other| other != step && size(other) > FILL * budget as f64))
            }
            // Equal rows may be taken or left together.
            Self::Uniform(share)
                if !sample.shrunk && sample.table.rows < sample.thinning.max_rows =>
            {
                Err((share < 0.5).then_some(Self::Uniform(2.0 * share)))
            }
            _ => Ok(()),
        }
    }
}

impl RowSample {
    /// Of the row that was last admitted.
    pub fn set_priority(&mut self, priority: u32) {
        self.thinning.priorities.push(priority);
    }

    /// What a row's target and weight add to its digest.
    pub fn term_of(&self, [target, weight]: [Cell; 2]) -> u64 {
        let key = match target {
            Cell::Label(label) => target_key(self.rule.given, label),
            Cell::Key(key) => key as u64,
            _ => 0,
        };
        let weighed = |it: &Column| Terms::of_cell(self.table.columns.len(), &it.spec, weight);
        random::hash(usize::MAX as u64, key)
            .wrapping_add(self.table.weights.as_ref().map_or(0, weighed))
    }

    /// Takes the counts of the whole source. It may have gained rows since they were made.
    pub fn stand_for(&mut self, classes: &ClassCounts, rows_skipped: u64) {
        for (class, rows) in classes.iter() {
            self.classes.add(class, rows.saturating_sub(self.classes.of(class)));
        }
        (self.rows_skipped, self.rows_seen) = (rows_skipped, rows_skipped + self.classes.total());
    }
}

/// Decides which of one server's rows to send.
pub struct Sieve {
    limits: PriorityLimits,
    rare: hashbrown::HashMap<Vec<u8>, u32>,
    occurrences: Occurrences,
    /// Keeps the equal rows of different shards from sharing their luck.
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
