//! Strings kept in one allocation, and numbered.

use std::hash::BuildHasher;

use hashbrown::HashTable;

/// A list of UTF-8 strings. They are passed as bytes, so that hot paths need not validate them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Texts {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Texts {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }

    #[inline]
    pub fn push(&mut self, text: &[u8]) {
        self.push_joined(&[text]);
    }

    /// Adds one string made of `parts`.
    #[inline]
    pub fn push_joined(&mut self, parts: &[&[u8]]) {
        parts.iter().for_each(|part| self.bytes.extend_from_slice(part));
        self.ends.push(self.bytes.len());
    }

    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        let start = if index == 0 { 0 } else { self.ends[index - 1] };
        &self.bytes[start..self.ends[index]]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        (0..self.len()).map(|index| self.get(index))
    }

    pub fn bytes(&self) -> usize {
        self.bytes.len() + 8 * self.ends.len()
    }
}

/// Distinct strings, coded from 0 in order of arrival.
#[derive(Clone, Debug, Default)]
pub struct Dictionary {
    texts: Texts,
    codes: HashTable<u32>,
    hasher: foldhash::fast::RandomState,
}

impl Dictionary {
    pub fn len(&self) -> usize {
        self.texts.len()
    }

    pub fn is_empty(&self) -> bool {
        self.texts.is_empty()
    }

    #[inline]
    pub fn find(&self, text: &[u8]) -> Option<u32> {
        let matches = |&code: &u32| self.texts.get(code as usize) == text;
        self.codes.find(self.hasher.hash_one(text), matches).copied()
    }

    #[inline]
    pub fn intern(&mut self, text: &[u8]) -> u32 {
        self.find(text).unwrap_or_else(|| self.add(text))
    }

    #[cold]
    fn add(&mut self, text: &[u8]) -> u32 {
        let Self { texts, codes, hasher } = self;
        let code = texts.len() as u32;
        texts.push(text);
        let rehash = |&code: &u32| hasher.hash_one(texts.get(code as usize));
        codes.insert_unique(hasher.hash_one(text), code, rehash);
        code
    }

    #[inline]
    pub fn get(&self, code: u32) -> &[u8] {
        self.texts.get(code as usize)
    }

    pub fn text(&self, code: u32) -> String {
        String::from_utf8_lossy(self.get(code)).into_owned()
    }

    /// The strings in the order of their codes.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.texts.iter()
    }

    pub fn bytes(&self) -> usize {
        self.texts.bytes() + self.codes.allocation_size()
    }
}

impl PartialEq for Dictionary {
    fn eq(&self, other: &Self) -> bool {
        self.texts == other.texts
    }
}

impl<T: AsRef<[u8]>> FromIterator<T> for Dictionary {
    fn from_iter<I: IntoIterator<Item = T>>(texts: I) -> Self {
        let mut dictionary = Self::default();
        for text in texts {
            dictionary.intern(text.as_ref());
        }
        dictionary
    }
}
