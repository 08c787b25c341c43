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

    #[inline(always)]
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

    #[inline(always)]
    #[allow(clippy::manual_find, reason = "see below")]
    pub fn find(&self, text: &[u8]) -> Option<u32> {
        let Some(form) = short_form(text) else {
            return self
                .codes
                .find(self.hasher.hash_one(text), |&code| self.get(code) == text)
                .copied();
        };
        // A loop of our own, as the table's `find` does not inline so large a comparison.
        for &code in self.codes.iter_hash(self.hasher.hash_one(form)) {
            if short_form(self.get(code)) == Some(form) {
                return Some(code);
            }
        }
        None
    }

    #[inline(always)]
    pub fn intern(&mut self, text: &[u8]) -> u32 {
        match self.find(text) {
            Some(code) => code,
            None => self.add(text),
        }
    }

    #[cold]
    fn add(&mut self, text: &[u8]) -> u32 {
        let Self { texts, codes, hasher } = self;
        let code = texts.len() as u32;
        texts.push(text);
        let hash = |&code: &u32| {
            let text = texts.get(code as usize);
            short_form(text).map_or_else(|| hasher.hash_one(text), |form| hasher.hash_one(form))
        };
        codes.insert_unique(hash(&code), code, hash);
        code
    }

    #[inline(always)]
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

/// The length and overlapping words that identify a string of up to 32 bytes.
///
/// A column's labels differ in length from row to row, so the length-dependent branches of hashing
/// and comparing bytes are mispredicted. Here the length only moves the words' offsets.
#[inline(always)]
fn short_form(text: &[u8]) -> Option<(usize, u64, u64, u64, u64)> {
    let length = text.len();
    if !(4..=32).contains(&length) {
        let byte = |index: usize| text.get(index).map_or(0, |&byte| u64::from(byte));
        return (length < 4).then(|| {
            (length, byte(0) | byte(length / 2) << 8 | byte(length.wrapping_sub(1)) << 16, 0, 0, 0)
        });
    }
    let word = |offset: usize| {
        u64::from(bytemuck::pod_read_unaligned::<u32>(&text[offset.min(length - 4)..][..4]))
    };
    Some((
        length,
        word(0) | word(4) << 32,
        word(8) | word(12) << 32,
        word(16) | word(20) << 32,
        word(24) | word(28) << 32,
    ))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_that_differ_in_one_byte_or_in_length_get_different_codes() {
        let mut texts = Vec::new();
        for length in 0..40 {
            texts.push(vec![b'a'; length]);
            texts.extend(
                (0..length).map(|at| (0..length).map(|it| b'a' + u8::from(it == at)).collect()),
            );
        }
        let dictionary: Dictionary = texts.iter().collect();
        assert!(texts.iter().zip(0..).all(|(text, code)| dictionary.find(text) == Some(code)));
        assert_eq!(dictionary.find(b"abb"), None);
    }
}
