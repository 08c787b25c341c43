//! Sets of a [`super::clarified::Clarified`] context's objects, as their non-zero words.
//!
//! Extents thin out quickly on the way down a search, and so does the cost of these operations.

use super::bits;
use crate::runtime::{Buffer, Control, Result};

#[derive(Clone, Copy, Default)]
pub struct Word {
    pub bits: u64,
    pub index: u32,
    /// Each object in this word stands for 2^`shift` equal ones.
    pub shift: u32,
}

impl Word {
    #[inline(always)]
    fn weigh(&self, bits: u64) -> usize {
        (bits.count_ones() as usize) << self.shift
    }

    #[inline(always)]
    pub fn within(&self, column: &[u64]) -> u64 {
        self.bits & column[self.index as usize]
    }
}

pub type Selection = Buffer<Word>;

/// The number of original objects in `set`.
#[inline(always)]
pub fn weight(set: &[Word]) -> usize {
    set.iter().map(|word| word.weigh(word.bits)).sum()
}

#[inline(always)]
pub fn weight_within(set: &[Word], column: &[u64]) -> usize {
    set.iter().map(|word| word.weigh(word.within(column))).sum()
}

/// Whether [`weight_within`] is at least `wanted`.
#[inline(always)]
pub fn reaches(set: &[Word], column: &[u64], wanted: usize) -> bool {
    let mut weight = 0;
    wanted == 0
        || set.iter().any(|word| {
            weight += word.weigh(word.within(column));
            weight >= wanted
        })
}

#[inline(always)]
pub fn is_subset(set: &[Word], column: &[u64]) -> bool {
    set.iter().all(|word| word.within(column) == word.bits)
}

/// Each object with its weight.
#[inline(always)]
pub fn members(set: &[Word]) -> impl Iterator<Item = (usize, usize)> + Clone {
    set.iter().flat_map(|word| {
        let member = move |bit| (word.index as usize * 64 + bit, 1 << word.shift);
        bits::ones(std::slice::from_ref(&word.bits)).map(member)
    })
}

impl Selection {
    /// Appends what `keep` leaves of each word of `set`.
    #[inline(always)]
    pub fn append_kept(
        &mut self,
        set: &[Word],
        keep: impl Fn(&Word) -> u64,
        control: &Control,
    ) -> Result<()> {
        let mut len = self.len();
        let words = self.resize(len + set.len(), control)?;
        for word in set {
            let bits = keep(word);
            words[len] = Word { bits, ..*word };
            len += usize::from(bits != 0);
        }
        self.truncate(len);
        Ok(())
    }

    #[inline(always)]
    pub fn assign_within(&mut self, set: &[Word], column: &[u64], control: &Control) -> Result<()> {
        self.clear();
        self.append_kept(set, |word| word.within(column), control)
    }

    #[inline(always)]
    pub fn keep(&mut self, keep: impl Fn(&Word) -> u64) {
        let (words, mut len) = (&mut **self, 0);
        for next in 0..words.len() {
            let word = Word { bits: keep(&words[next]), ..words[next] };
            words[len] = word;
            len += usize::from(word.bits != 0);
        }
        self.truncate(len);
    }

    #[inline(always)]
    pub fn intersect(&mut self, column: &[u64]) {
        self.keep(|word| word.within(column));
    }
}
