//! The length and overlapping words that identify a string of up to 32 bytes.
//!
//! A column's labels differ in length from row to row, so the length-dependent branches of hashing
//! and comparing bytes are mispredicted. Here the length only moves the words' addresses.

use std::hint::select_unpredictable;

use bytemuck::pod_read_unaligned;

use crate::runtime::random::spread;

#[derive(Clone, Copy, Debug)]
pub struct ShortForm([u64; 6]);

/// The greatest length, in bytes, up to which forms tell strings apart. A shorter reach reads fewer
/// words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    #[default]
    Tiny = 3,
    Short = 8,
    Medium = 16,
    Long = 32,
}

impl Reach {
    pub fn of(text: &[u8]) -> Option<Self> {
        let all = [Self::Tiny, Self::Short, Self::Medium, Self::Long];
        all.into_iter().find(|&reach| text.len() <= reach as usize)
    }

    fn words(self) -> usize {
        match self {
            Self::Tiny => 1,
            Self::Short => 2,
            Self::Medium => 4,
            Self::Long => 6,
        }
    }
}

impl ShortForm {
    pub const NONE: Self = Self([u64::MAX; 6]);

    /// The form of `text`. It equals the form of a string within `reach` only if the strings are
    /// equal.
    #[inline(always)]
    pub fn of(text: &[u8], reach: Reach) -> Self {
        let mut form = [(text.len() as u64) << 24, 0, 0, 0, 0, 0];
        if let (Some(&first), Some(&last)) = (text.first(), text.last()) {
            form[0] |=
                u64::from(first) | u64::from(text[text.len() / 2]) << 8 | u64::from(last) << 16;
        }
        if reach >= Reach::Short {
            let [first, last] = ends::<4>(text).map(u32::from_le_bytes);
            form[1] = u64::from(first) | u64::from(last) << 32;
        }
        if reach >= Reach::Medium {
            [form[2], form[3]] = ends::<8>(text).map(u64::from_le_bytes);
        }
        if reach >= Reach::Long {
            let [first, last] = ends::<16>(text);
            (form[4], form[5]) = (pod_read_unaligned(&first[8..]), pod_read_unaligned(&last[..8]));
        }
        Self(form)
    }

    /// A hash whose highest bits are the best mixed.
    #[inline(always)]
    pub fn hash(self) -> u64 {
        let [a, b, c, d, e, f] = self.0;
        let mixed = (a ^ c.rotate_left(27) ^ e).wrapping_add(b.rotate_left(13) ^ f.rotate_left(7));
        spread(mixed.wrapping_add(d.rotate_left(41)))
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

/// The first and the last `COUNT` bytes, or zeros if the text is shorter.
#[inline(always)]
fn ends<const COUNT: usize>(text: &[u8]) -> [[u8; COUNT]; 2] {
    let text = select_unpredictable(text.len() >= COUNT, text, const { &[0; COUNT] });
    [pod_read_unaligned(&text[..COUNT]), pod_read_unaligned(&text[text.len() - COUNT..])]
}
