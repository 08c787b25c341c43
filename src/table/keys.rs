//! The keys of an ordered column, in eight bytes a row or in two, and its NULLs as bits.

use std::borrow::Cow;
use std::ops::{Index, Range};
use std::sync::Arc;

use crate::fca::bits;

/// The key of each row. A NULL's key is 0.
#[derive(Clone, Debug)]
pub enum KeyList {
    Wide(Vec<i64>),
    Coded(Vec<u16>, Arc<Codebook>),
}

/// What the codes of a column stand for. Code 0 is NULL.
#[derive(Debug)]
pub struct Codebook {
    /// The key of each code. They increase from code 1 on.
    pub keys: Vec<i64>,
    /// Where a code stands for a range of keys: the start of each range but the first.
    pub starts: Vec<i64>,
}

impl Codebook {
    /// A codebook with a code for each key in `least..=most`, in order. `None` if there are too
    /// many keys.
    pub fn of_range(least: i64, most: i64) -> Option<Self> {
        let keys = || [0].into_iter().chain(least..=most).collect();
        (most.abs_diff(least) < u16::MAX.into()).then(|| Self { keys: keys(), starts: Vec::new() })
    }
}

impl Default for KeyList {
    fn default() -> Self {
        Self::Wide(Vec::new())
    }
}

impl KeyList {
    pub fn len(&self) -> usize {
        match self {
            Self::Wide(keys) => keys.len(),
            Self::Coded(codes, _) => codes.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Wide(keys) => 8 * keys.len(),
            Self::Coded(codes, book) => 2 * codes.len() + 8 * (book.keys.len() + book.starts.len()),
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = i64> + Clone {
        (0..self.len()).map(|row| self[row])
    }

    /// The keys of `rows`, which are copied only if they are coded.
    pub fn wide(&self, rows: Range<usize>) -> Cow<'_, [i64]> {
        match self {
            Self::Wide(keys) => Cow::Borrowed(&keys[rows]),
            Self::Coded(..) => rows.map(|row| self[row]).collect(),
        }
    }

    pub fn all(&self) -> Cow<'_, [i64]> {
        self.wide(0..self.len())
    }

    #[inline(always)]
    pub fn wide_mut(&mut self) -> &mut Vec<i64> {
        if let Self::Coded(..) = self {
            self.widen();
        }
        let Self::Wide(keys) = self else { unreachable!("they have just been widened") };
        keys
    }

    #[cold]
    fn widen(&mut self) {
        *self = Self::Wide(self.all().into_owned());
    }

    pub(super) fn copy_row(&mut self, from: usize, to: usize) {
        match self {
            Self::Wide(keys) => keys[to] = keys[from],
            Self::Coded(codes, _) => codes[to] = codes[from],
        }
    }

    /// Appends `rows` of `other`. An empty list becomes coded if `other` is.
    pub(super) fn extend(&mut self, other: &Self, rows: impl Iterator<Item = usize>) {
        match other {
            Self::Coded(codes, book) if self.is_empty() => {
                *self = Self::Coded(rows.map(|row| codes[row]).collect(), book.clone());
            }
            Self::Coded(..) => self.wide_mut().extend(rows.map(|row| other[row])),
            Self::Wide(keys) => self.wide_mut().extend(rows.map(|row| keys[row])),
        }
    }

    /// Where a code stands for a range of keys, moves each threshold to the start of a range. It
    /// then splits the rows' original values as it splits their coded keys.
    pub fn align(&self, cuts: &mut Vec<i64>) {
        let Self::Coded(_, book) = self else { return };
        for cut in cuts.iter_mut() {
            let below = book.keys[1..].partition_point(|key| key < cut);
            *cut = book.starts.get(below.wrapping_sub(1)).copied().unwrap_or(*cut);
        }
        cuts.dedup();
    }
}

impl Index<usize> for KeyList {
    type Output = i64;

    #[inline(always)]
    fn index(&self, row: usize) -> &i64 {
        match self {
            Self::Wide(keys) => &keys[row],
            Self::Coded(codes, book) => &book.keys[usize::from(codes[row])],
        }
    }
}

impl PartialEq for KeyList {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

/// A set of rows. Its bits end with the word of its last member, so most columns have none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NullRows(Vec<u64>);

impl NullRows {
    pub(super) fn from_words(words: Vec<u64>) -> Self {
        Self(words)
    }

    pub(super) fn words(&self) -> &[u64] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn count(&self) -> usize {
        bits::count(&self.0)
    }

    pub fn rows(&self) -> impl Iterator<Item = usize> {
        bits::ones(&self.0)
    }

    #[inline(always)]
    pub fn has(&self, row: usize) -> bool {
        self.0.get(row / 64).is_some_and(|word| word >> (row % 64) & 1 == 1)
    }

    #[inline]
    pub fn insert(&mut self, row: usize) {
        if self.0.len() <= row / 64 {
            self.0.resize(row / 64 + 1, 0);
        }
        bits::insert(&mut self.0, row);
    }

    pub(super) fn remove(&mut self, row: usize) {
        if self.has(row) {
            bits::remove(&mut self.0, row);
            while self.0.pop_if(|word| *word == 0).is_some() {}
        }
    }

    /// The set renumbered for a selection of rows: the positions in `rows` that hold a member.
    pub fn among(&self, rows: impl Iterator<Item = usize>) -> Self {
        let places = rows.enumerate().take_while(|_| !self.is_empty());
        places.filter(|&(_, row)| self.has(row)).map(|(place, _)| place).collect()
    }
}

impl FromIterator<usize> for NullRows {
    fn from_iter<I: IntoIterator<Item = usize>>(rows: I) -> Self {
        let mut all = Self::default();
        rows.into_iter().for_each(|row| all.insert(row));
        all
    }
}
