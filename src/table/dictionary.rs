//! Strings kept in one allocation, and numbered.

use std::hash::BuildHasher;

use hashbrown::HashTable;

use super::short_form::PaddedText;
use super::shortcuts::{Shortcuts, UNSURE};
use crate::runtime::checkpoint;

/// A pass over a dictionary of more strings takes long enough to need checkpoints.
const MANY_STRINGS: usize = 1 << 14;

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

    pub fn truncate(&mut self, len: usize) {
        self.ends.truncate(len);
        self.bytes.truncate(self.ends.last().copied().unwrap_or(0));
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
    shortcuts: Shortcuts,
}

impl Dictionary {
    pub fn len(&self) -> usize {
        self.texts.len()
    }

    pub fn is_empty(&self) -> bool {
        self.texts.is_empty()
    }

    #[inline(always)]
    pub fn find(&self, text: &[u8]) -> Option<u32> {
        Some(self.code_or(text, u32::MAX)).filter(|&code| code != u32::MAX)
    }

    /// The code of `text`, or `absent`. Unlike [`Self::find`], it does not branch on whether the
    /// string is there, so it stays quick when that is unpredictable.
    #[inline(always)]
    pub fn code_or(&self, text: &[u8], absent: u32) -> u32 {
        match self.shortcuts.code_or(text, absent) {
            Some(code) => code,
            None => self.find_by_hash(text).unwrap_or(absent),
        }
    }

    /// Writes the code of each of the `texts`, or `absent` if it has none.
    #[inline(always)]
    pub fn codes_or<'t>(
        &self,
        texts: impl Iterator<Item = PaddedText<'t>> + Clone,
        absent: u32,
        codes: &mut [u32],
    ) {
        if self.shortcuts.codes_or(texts.clone(), absent, codes) {
            for (code, text) in codes.iter_mut().zip(texts).filter(|it| *it.0 == UNSURE) {
                *code = self.find_by_hash(text.text()).unwrap_or(absent);
            }
        }
    }

    #[inline(never)]
    fn find_by_hash(&self, text: &[u8]) -> Option<u32> {
        if self.len() > MANY_STRINGS {
            checkpoint();
        }
        self.codes.find(self.hasher.hash_one(text), |&code| self.get(code) == text).copied()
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
        let Self { texts, codes, hasher, .. } = self;
        let code = texts.len() as u32;
        texts.push(text);
        let hash = |&code: &u32| hasher.hash_one(texts.get(code as usize));
        codes.insert_unique(hash(&code), code, hash);
        self.shortcuts.add_last(&self.texts);
        code
    }

    #[inline(always)]
    pub fn get(&self, code: u32) -> &[u8] {
        self.texts.get(code as usize)
    }

    /// Sorts codes by the bytes of their strings.
    pub fn sort(&self, codes: &mut [u32]) {
        codes.sort_unstable_by(|&a, &b| {
            checkpoint();
            self.get(a).cmp(self.get(b))
        });
    }

    pub fn text(&self, code: u32) -> String {
        checkpoint();
        String::from_utf8_lossy(self.get(code)).into_owned()
    }

    /// The strings in the order of their codes.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.texts.iter()
    }

    pub fn bytes(&self) -> usize {
        self.texts.bytes() + self.codes.allocation_size() + self.shortcuts.bytes()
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
        // Small dictionaries have shortcuts, and large ones do not.
        for known in [3, 20, 50, texts.len()].into_iter().flat_map(|size| texts.chunks(size)) {
            let dictionary: Dictionary = known.iter().collect();
            for text in &texts {
                let (mut buffer, mut code) = ([b'a'; PaddedText::BYTES], [0]);
                buffer[..text.len()].copy_from_slice(text);
                let padded = PaddedText { buffer: &buffer, length: text.len() as u8 };
                dictionary.codes_or([padded].into_iter(), u32::MAX, &mut code);
                assert_eq!(code, [dictionary.code_or(text, u32::MAX)]);
                let position = known.iter().position(|it| it == text);
                assert_eq!(dictionary.find(text), position.map(|code| code as u32));
            }
        }
    }
}
