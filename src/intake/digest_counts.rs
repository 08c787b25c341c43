//! A hash table of counts that can fetch the slots of many digests at once.
//!
//! It is larger than the caches, and waiting for each slot in turn took a quarter of a reading.

use std::hash::BuildHasher;

#[derive(Clone, Copy, Default)]
#[repr(C, packed(4))]
struct Slot {
    digest: u64,
    /// One more than the count, and 0 in a free slot.
    successor: u32,
}

pub struct DigestCounts {
    /// A power of two of them, at most half in use.
    slots: Vec<Slot>,
    len: usize,
    /// Random and odd, so that nobody can write rows that crowd into one place.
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

    /// Returns the count before, if the digest has one.
    #[inline(always)]
    pub fn increment(&mut self, digest: u64) -> Option<u32> {
        let slot = self.slot(digest);
        let count = slot.successor.checked_sub(1)?;
        slot.successor = slot.successor.saturating_add(1);
        Some(count)
    }

    /// The digest has no count yet.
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

    /// One comparison, which nearly always fails, keeps this pass short: other readers wait for it.
    fn slots_from(&self, least: u32) -> impl Iterator<Item = &Slot> {
        self.slots.iter().filter(move |slot| slot.successor > least)
    }

    /// The counts from `least` on.
    pub fn values_from(&self, least: u32) -> impl Iterator<Item = u32> {
        self.slots_from(least).map(|slot| slot.successor - 1)
    }

    /// Changes the counts from `least` on, and removes the other digests.
    pub fn change_from(&mut self, least: u32, change: impl Fn(u32) -> u32) {
        let changed = |slot: &Slot| (slot.digest, change(slot.successor - 1));
        let kept = Vec::from_iter(self.slots_from(least).map(changed));
        self.slots.fill(Slot::default());
        self.len = 0;
        kept.into_iter().for_each(|(digest, count)| self.insert(digest, count));
    }
}
