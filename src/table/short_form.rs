//! A string of up to 31 bytes as one, two or four words, which are quick to hash and compare.
//!
//! A column's labels differ in length from row to row, so the length-dependent branches of hashing
//! and comparing bytes are mispredicted. Here the length only changes addresses and shifts.

use std::hint::select_unpredictable;

use bytemuck::pod_read_unaligned;

use crate::runtime::random::spread;

/// A string's bytes, filled up with zeros. The last byte that its [`Reach`] uses is the length.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ShortForm([u64; 4]);

/// The greatest length in bytes at which forms tell strings apart. A shorter reach reads fewer
/// words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    #[default]
    Tiny = 3,
    Short = 7,
    Medium = 15,
    Long = 31,
}

/// A string at the start of a longer buffer, so that whole words can be read past its end.
#[derive(Clone, Copy)]
pub struct PaddedText<'a> {
    pub buffer: &'a [u8; PaddedText::BYTES],
    pub length: u8,
}

impl<'a> PaddedText<'a> {
    pub const BYTES: usize = 256;

    #[inline(always)]
    pub fn text(self) -> &'a [u8] {
        &self.buffer[..self.length.into()]
    }
}

impl Reach {
    pub fn of(text: &[u8]) -> Option<Self> {
        let all = [Self::Tiny, Self::Short, Self::Medium, Self::Long];
        all.into_iter().find(|&reach| text.len() <= reach as usize)
    }

    #[inline(always)]
    fn words(self) -> usize {
        self as usize / 8 + 1
    }
}

impl ShortForm {
    /// No string has this form: its length is 0, and yet it has a byte.
    pub const NONE: Self = Self([1, 0, 0, 0]);

    /// The form of `text`. It equals the form of a string within `reach` only if the strings are
    /// equal.
    #[inline(always)]
    pub fn of(text: &[u8], reach: Reach) -> Self {
        // Bytes that are read twice land in the same place, and missing ones are read as zeros.
        let mut words = [0; 4];
        if let Some(end) = text.len().checked_sub(1) {
            let ends = placed_byte(text, text.len() / 2) | placed_byte(text, end);
            let is_tiny = reach == Reach::Tiny || text.len() <= Reach::Tiny as usize;
            words[0] = placed_byte(text, 0) | select_unpredictable(is_tiny, ends, 0);
        }
        if reach >= Reach::Short {
            let text = or_zeros::<4>(text);
            let at = 4.min(text.len() - 4);
            words[0] |= half_word_at(text, 0) | half_word_at(text, at) << (8 * at);
        }
        let long = or_zeros::<8>(text);
        if reach >= Reach::Medium {
            words[1] = filled_word_at(long, 8);
        }
        if reach >= Reach::Long {
            (words[2], words[3]) = (filled_word_at(long, 16), filled_word_at(long, 24));
        }
        let last = &mut words[reach.words() - 1];
        *last = *last << 8 >> 8 | (text.len().min(255) as u64) << 56;
        Self(words)
    }

    /// Like [`Self::of`], in fewer steps.
    #[inline(always)]
    pub fn of_padded(text: PaddedText, reach: Reach) -> Self {
        /// From index 32 - n on, this keeps the first n bytes.
        const KEEP: [[u8; 32]; 2] = [[u8::MAX; 32], [0; 32]];
        let length = usize::from(text.length);
        let keep = &KEEP.as_flattened()[32 - (length & reach as usize)..];
        let mut words = [0; 4];
        #[allow(clippy::needless_range_loop, reason = "an adapter may not be inlined")]
        for index in 0..reach.words() {
            words[index] = word_at(text.buffer, 8 * index) & word_at(keep, 8 * index);
        }
        words[reach.words() - 1] |= (length as u64) << 56;
        Self(words)
    }

    /// A hash whose highest bits are the best mixed.
    #[inline(always)]
    pub fn hash(self) -> u64 {
        let [a, b, c, d] = self.0;
        spread(
            a.wrapping_add(b.rotate_left(23)) ^ c.rotate_left(11).wrapping_add(d.rotate_left(37)),
        )
    }

    #[inline(always)]
    pub fn equals(self, other: &Self, reach: Reach) -> bool {
        let mut difference = 0;
        for word in 0..reach.words() {
            difference |= self.0[word] ^ other.0[word];
        }
        difference == 0
    }
}

#[inline(always)]
fn word_at(bytes: &[u8], start: usize) -> u64 {
    u64::from_le_bytes(pod_read_unaligned(&bytes[start..][..8]))
}

#[inline(always)]
fn half_word_at(bytes: &[u8], start: usize) -> u64 {
    u32::from_le_bytes(pod_read_unaligned(&bytes[start..][..4])).into()
}

/// A byte, at the place that it has in its word.
#[inline(always)]
fn placed_byte(bytes: &[u8], at: usize) -> u64 {
    u64::from(bytes[at]) << (8 * (at % 8))
}

/// The word at `start`, with zeros for what lies past the end. There are at least eight bytes.
#[inline(always)]
fn filled_word_at(bytes: &[u8], start: usize) -> u64 {
    let at = start.min(bytes.len() - 8);
    word_at(bytes, at).unbounded_shr(8 * (start - at) as u32)
}

/// The text, or `COUNT` zeros if it is shorter than that.
#[inline(always)]
fn or_zeros<const COUNT: usize>(text: &[u8]) -> &[u8] {
    select_unpredictable(text.len() >= COUNT, text, const { &[0; COUNT] })
}
