//! An owned set of objects or attributes.

use std::ops::{Deref, DerefMut};

use super::bits;

/// A subset of `0..universe`. It dereferences to its words, so every kernel in [`bits`] takes it.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BitSet {
    words: Vec<u64>,
    universe: usize,
}

impl BitSet {
    pub fn empty(universe: usize) -> Self {
        Self { words: vec![0; bits::words_for(universe)], universe }
    }

    pub fn full(universe: usize) -> Self {
        let mut set = Self::empty(universe);
        bits::fill(&mut set, universe);
        set
    }

    pub fn from_members(universe: usize, members: impl IntoIterator<Item = usize>) -> Self {
        let mut set = Self::empty(universe);
        members.into_iter().for_each(|member| set.insert(member));
        set
    }

    /// Copies `words`, whose bits past `universe` must be zero.
    pub fn from_words(universe: usize, words: &[u64]) -> Self {
        Self { words: words[..bits::words_for(universe)].to_vec(), universe }
    }

    pub fn universe(&self) -> usize {
        self.universe
    }

    #[inline(always)]
    pub fn has(&self, member: usize) -> bool {
        bits::contains(self, member)
    }

    #[inline(always)]
    pub fn insert(&mut self, member: usize) {
        debug_assert!(member < self.universe);
        bits::insert(self, member);
    }

    #[inline(always)]
    pub fn remove(&mut self, member: usize) {
        bits::remove(self, member);
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        bits::count(self)
    }

    #[inline(always)]
    pub fn ones(&self) -> bits::Ones<'_> {
        bits::ones(self)
    }

    pub fn complement(&self) -> Self {
        let mut rest = Self::full(self.universe);
        bits::subtract(&mut rest, self);
        rest
    }
}

impl Deref for BitSet {
    type Target = [u64];

    #[inline(always)]
    fn deref(&self) -> &[u64] {
        &self.words
    }
}

impl DerefMut for BitSet {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u64] {
        &mut self.words
    }
}

impl std::fmt::Debug for BitSet {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_set().entries(self.ones()).finish()
    }
}
