//! Numbers equal rows as they stream by, so that a sample can take some and leave others.
//!
//! With more distinct rows than there is room to count, the rare ones are forgotten (Misra and
//! Gries). A forgotten row has occurred at most n times, so the first n occurrences of every row
//! share the number 0. They are sampled together, which is still fair. Numbers above 0 then depend
//! on the order of the rows. If any were given or may be due, a second pass corrects them by
//! counting only the remembered rows.

use super::digest_counts::DigestCounts;
use crate::runtime::{Control, Reservation, Result};

/// The bytes of an entry, including the room that a hash table leaves free and needs to grow.
const BYTES_PER_ENTRY: usize = 64;
const MOST_ENTRIES: usize = 1 << 20;

pub struct Occurrences {
    counts: DigestCounts,
    room: usize,
    rows: u64,
    /// No count is lower than the truth by more than this.
    forgotten: u32,
    /// Whether any number has been above 0.
    has_numbered: bool,
    /// In a second pass: how many equal rows share the number 0.
    shared: Option<u32>,
    _memory: Reservation,
}

impl Occurrences {
    pub fn new(control: &Control) -> Result<Self> {
        let room = Self::bytes_within(control.available()) / BYTES_PER_ENTRY;
        Ok(Self {
            counts: DigestCounts::default(),
            room,
            rows: 0,
            forgotten: 0,
            has_numbered: false,
            shared: None,
            _memory: control.reserve(room * BYTES_PER_ENTRY)?,
        })
    }

    pub fn bytes_within(budget: usize) -> usize {
        (budget / 8 / BYTES_PER_ENTRY).clamp(16, MOST_ENTRIES) * BYTES_PER_ENTRY
    }

    /// The numbers of the next rows, which have these digests.
    pub fn number(&mut self, digests: &[u64], control: &Control) -> Result<Vec<u32>> {
        let mut numbers = Vec::with_capacity(digests.len());
        for some in digests.chunks(64) {
            control.check()?;
            self.counts.fetch(some);
            numbers.extend(some.iter().map(|&digest| self.count(digest)));
        }
        let shared = self.shared.unwrap_or(self.shared_so_far());
        numbers.iter_mut().filter(|number| **number < shared).for_each(|number| *number = 0);
        self.has_numbered |= numbers.iter().any(|&number| number > 0);
        Ok(numbers)
    }

    /// The number of the next row, for a stream that cannot be read again.
    pub fn number_one(&mut self, digest: u64) -> u32 {
        Some(self.count(digest)).filter(|&number| number >= self.shared_so_far()).unwrap_or(0)
    }

    /// Whether the rows must be numbered once more, from the first. If so, prepares for that second
    /// pass.
    pub fn restart(&mut self) -> bool {
        let shared = self.shared_so_far();
        let may_be_common = |count: u32| count.saturating_add(self.forgotten) > shared;
        let is_needed = self.shared.is_none()
            && self.forgotten > 0
            && (self.has_numbered || self.counts.values_from(0).any(may_be_common));
        if is_needed {
            self.shared = Some(shared);
            self.counts.change_from(0, |_| 0);
        }
        is_needed
    }

    /// How many equal rows share the number 0. It exceeds `forgotten` in any order of the rows,
    /// since forgetting takes the same amount from at least half of the counts.
    fn shared_so_far(&self) -> u32 {
        let lost = if self.forgotten > 0 { self.rows / (self.room / 2) as u64 } else { 0 };
        u32::try_from(lost + 1).unwrap_or(u32::MAX)
    }

    /// Counts a row, and returns how many equal rows are known to have come before it.
    fn count(&mut self, digest: u64) -> u32 {
        self.rows += 1;
        if let Some(count) = self.counts.increment(digest) {
            return count;
        }
        if self.shared.is_none() {
            if self.counts.len() == self.room {
                self.forget_half();
            }
            self.counts.insert(digest, 1);
        }
        0
    }

    fn forget_half(&mut self) {
        // Most rows come once, and then the median is 1.
        let mut repeated = Vec::from_iter(self.counts.values_from(2));
        let place = (self.room / 2).checked_sub(self.room - repeated.len());
        let median = place.map_or(1, |place| *repeated.select_nth_unstable(place).1);
        self.counts.change_from(median + 1, |count| count - median);
        self.forgotten = self.forgotten.saturating_add(median);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::random;

    fn numbered(digests: &[u64], room: usize, batch: usize) -> Vec<(u64, u32)> {
        let control = Control::new(8 * BYTES_PER_ENTRY * room);
        let mut occurrences = Occurrences::new(&control).unwrap();
        loop {
            let numbers =
                digests.chunks(batch).flat_map(|it| occurrences.number(it, &control).unwrap());
            let mut rows: Vec<_> = digests.iter().copied().zip(numbers).collect();
            if !occurrences.restart() {
                rows.sort_unstable();
                return rows;
            }
        }
    }

    #[test]
    fn numbers_are_those_of_sorted_rows_in_any_order() {
        for seed in 0..300 {
            let mut rng = random::generator(seed, 0);
            let mut draw = |bound| random::below(&mut rng, bound);
            let (room, rows, kinds) = (16 + draw(20), 1 + draw(500), 2 << draw(20));
            let row = |_| {
                let bound = 1 + (kinds >> draw(1 + seed as usize % 20));
                draw(bound) as u64
            };
            let digests: Vec<u64> = (0..rows).map(row).collect();
            let mut sorted = digests.clone();
            sorted.sort_unstable();
            let runs = || sorted.chunk_by(u64::eq);
            let shared = if runs().count() > room { rows / (room / 2) + 1 } else { 1 };
            let number = |at: usize| if at < shared { 0 } else { at as u32 };
            let expected: Vec<_> =
                runs().flat_map(|run| (0..run.len()).map(|at| (run[0], number(at)))).collect();
            assert_eq!(numbered(&digests, room, 1 + draw(rows)), expected, "seed {seed}");
            assert_eq!(numbered(&sorted, room, 1 + draw(rows)), expected, "seed {seed}");
        }
    }

    #[test]
    fn a_few_repeats_among_many_rows_need_no_second_pass() {
        let control = Control::new(8 * BYTES_PER_ENTRY * 100);
        let mut occurrences = Occurrences::new(&control).unwrap();
        let digests: Vec<u64> = (0..1000).chain([998, 999, 999]).collect();
        assert!(occurrences.number(&digests, &control).unwrap().iter().all(|&it| it == 0));
        assert!(!occurrences.restart());
    }
}
