//! A hash table of counts that can fetch the slots of many digests at once.
//!
//! The table is larger than the processor's caches, so waiting for each slot in turn would take a
//! quarter of the time of reading the rows.

use std::hash::BuildHasher;

#[derive(Clone, Copy, Default)]
#[repr(C, packed(4))]
struct Slot {
    digest: u64,
    /// One more than the count, and 0 in a free slot.
    successor: u32,
}

pub struct DigestCounts {
    /// The number of slots is a power of two, and at most half are in use.
    slots: Vec<Slot>,
    len: usize,
    /// The multiplier of the hash. It is random and odd, so that nobody can craft rows that crowd
    /// into one place.
    factor: u64,
}

impl Default for DigestCounts {
    fn default() -> Self {
        let factor = foldhash::quality::RandomState::default().hash_one(0) | 1;
        Self { slots: vec![Slot::default(); 64], len: 0, factor }
    }
}

impl DigestCounts {
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn home(&self, digest: u64) -> usize {
        (digest.wrapping_mul(self.factor) >> (64 - self.slots.len().trailing_zeros())) as usize
    }

    /// The slot that has the digest, or else the free one where it belongs.
    #[inline(always)]
    fn slot(&mut self, digest: u64) -> &mut Slot {
        let mut place = self.home(digest);
        while self.slots[place].successor != 0 && self.slots[place].digest != digest {
            place = (place + 1) & (self.slots.len() - 1);
        }
        &mut self.slots[place]
    }

    /// Brings the slots of these digests into the cache.
    pub fn fetch(&self, digests: &[u64]) {
        let slots = digests.iter().map(|&digest| self.slots[self.home(digest)].successor);
        std::hint::black_box(slots.fold(0, u32::wrapping_add));
    }

    /// Adds 1 to the digest's count and returns the count before. Does nothing if the digest has no
    /// count.
    #[inline(always)]
    pub fn increment(&mut self, digest: u64) -> Option<u32> {
        let slot = self.slot(digest);
        let count = slot.successor.checked_sub(1)?;
        slot.successor = slot.successor.saturating_add(1);
        Some(count)
    }

    /// The digest must not have a count yet.
    #[inline(always)]
    pub fn insert(&mut self, digest: u64, count: u32) {
        if 2 * self.len == self.slots.len() {
            self.grow();
        }
        *self.slot(digest) = Slot { digest, successor: count + 1 };
        self.len += 1;
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![Slot::default(); 2 * self.slots.len()];
        let old = std::mem::replace(&mut self.slots, larger);
        old.into_iter().filter(|it| it.successor != 0).for_each(|it| *self.slot(it.digest) = it);
    }

    /// The slots whose count is at least `least`. A single comparison, which nearly always fails,
    /// keeps the pass short, since parallel readers wait for it.
    fn slots_from(&self, least: u32) -> impl Iterator<Item = &Slot> {
        self.slots.iter().filter(move |slot| slot.successor > least)
    }

    /// The counts that are at least `least`.
    pub fn values_from(&self, least: u32) -> impl Iterator<Item = u32> {
        self.slots_from(least).map(|slot| slot.successor - 1)
    }

    /// Changes the counts that are at least `least`, and removes the other digests.
    pub fn change_from(&mut self, least: u32, change: impl Fn(u32) -> u32) {
        let changed = |slot: &Slot| (slot.digest, change(slot.successor - 1));
        let kept = Vec::from_iter(self.slots_from(least).map(changed));
        self.slots.fill(Slot::default());
        self.len = 0;
        kept.into_iter().for_each(|(digest, count)| self.insert(digest, count));
    }
}
