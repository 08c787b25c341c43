//! Numbers the keys of entities, by their fingerprints.
//!
//! With a million entities, each step of a look-up waits for memory. So a slot holds all that is compared, and
//! keys are looked up in batches, whose waits overlap.

use xxhash_rust::xxh3::xxh3_128;

/// The byte between the parts of a key. No text contains it.
pub const KEY_SEPARATOR: u8 = 0;
const NUMBER_BITS: u128 = u32::MAX as u128;

/// 96 bits of a key's hash. Two among a billion keys agree with a chance of 10⁻¹¹.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fingerprint(u128);

#[derive(Default)]
pub struct KeyIndex {
    /// Each slot has a fingerprint with its key's number plus 1, or else 0. The number of slots is
    /// a power of two.
    slots: Vec<u128>,
    len: usize,
}

/// The parts of a key as one text, or `None` if a part is NULL.
#[inline]
pub fn joined_key<'a>(
    parts: impl Iterator<Item = Option<&'a [u8]>>,
    buffer: &mut Vec<u8>,
) -> Option<&[u8]> {
    buffer.clear();
    for part in parts {
        buffer.extend_from_slice(part?);
        buffer.push(KEY_SEPARATOR);
    }
    buffer.pop();
    Some(buffer)
}

impl Fingerprint {
    #[inline]
    pub fn of(key: &[u8]) -> Self {
        Self(xxh3_128(key) & !NUMBER_BITS)
    }

    #[inline]
    pub(super) fn word(self) -> u64 {
        (self.0 >> 64) as u64
    }
}

impl KeyIndex {
    /// The number of keys that are looked up at a time.
    pub const BATCH: usize = 256;

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn bytes(&self) -> usize {
        size_of::<u128>() * self.slots.len()
    }

    /// Fetches the slots of keys that are about to be looked up.
    #[inline]
    pub fn warm(&self, keys: impl Iterator<Item = Fingerprint>) {
        let slot = |key: Fingerprint| {
            self.slots.get(key.word() as usize & self.slots.len().wrapping_sub(1))
        };
        std::hint::black_box(keys.filter_map(slot).fold(0, |all, it| all ^ *it as u32));
    }

    /// The slot that has the key, or that would get it.
    #[inline]
    fn place(&self, key: Fingerprint) -> usize {
        let (mut place, mask) = (key.word() as usize, self.slots.len() - 1);
        while self.slots[place & mask] != 0 && self.slots[place & mask] & !NUMBER_BITS != key.0 {
            place = place.wrapping_add(1);
        }
        place & mask
    }

    #[inline]
    pub fn find(&self, key: Fingerprint) -> Option<u32> {
        (!self.is_empty()).then(|| (self.slots[self.place(key)] as u32).checked_sub(1))?
    }

    /// A new key gets the next number.
    #[inline]
    pub fn intern(&mut self, key: Fingerprint) -> u32 {
        if 3 * self.len >= 2 * self.slots.len() {
            self.grow();
        }
        let place = self.place(key);
        if self.slots[place] == 0 {
            self.len += 1;
            self.slots[place] = key.0 | self.len as u128;
        }
        self.slots[place] as u32 - 1
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![0; (2 * self.slots.len()).max(4)];
        for slot in std::mem::replace(&mut self.slots, larger).into_iter().filter(|&it| it != 0) {
            let place = self.place(Fingerprint(slot & !NUMBER_BITS));
            self.slots[place] = slot;
        }
    }

    /// Replaces each key's number `n` with `numbers[n]`.
    pub(super) fn renumber(&mut self, numbers: &[u32]) {
        for slot in self.slots.iter_mut().filter(|it| **it != 0) {
            *slot = *slot & !NUMBER_BITS | u128::from(numbers[*slot as u32 as usize - 1] + 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::runtime::random;

    #[test]
    fn it_numbers_keys_as_a_map_does() {
        let (mut index, mut map) = (KeyIndex::default(), HashMap::new());
        for step in 0..20_000 {
            let key = (random::hash(0, step) % 7000).to_string();
            let (print, next) = (Fingerprint::of(key.as_bytes()), map.len() as u32);
            index.warm([print].into_iter());
            assert_eq!(index.find(print), map.get(&key).copied());
            assert_eq!(index.intern(print), *map.entry(key).or_insert(next));
        }
    }
}
