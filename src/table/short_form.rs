//! The length and overlapping words that identify a string of up to 32 bytes.
//!
//! A column's labels differ in length from row to row, so the length-dependent branches of hashing
//! and comparing bytes are mispredicted. Here the length only moves the words' offsets.

#[derive(Clone, Copy, Debug)]
pub struct ShortForm(u64, [u64; 4]);

impl ShortForm {
    pub const NONE: Self = Self(u64::MAX, [0; 4]);

    #[inline(always)]
    pub fn of(text: &[u8]) -> Option<Self> {
        let length = text.len() as u64;
        let words = match *text {
            [] => [0; 4],
            [a] => [a.into(), 0, 0, 0],
            [a, .., b] if length < 4 => [u32::from_le_bytes([a, text[1], b, 0]).into(), 0, 0, 0],
            _ if (4..=32).contains(&length) => {
                [pair(text, 0), pair(text, 8), pair(text, 16), pair(text, 24)]
            }
            _ => return None,
        };
        Some(Self(length, words))
    }

    /// `slots` is a power of two.
    #[inline(always)]
    pub fn slot(self, slots: usize) -> usize {
        let Self(length, [a, b, c, d]) = self;
        let mixed = (a ^ length).wrapping_add(b.rotate_left(13))
            ^ c.rotate_left(27).wrapping_add(d.rotate_left(41));
        let product = u128::from(mixed) * 0x9e37_79b9_7f4a_7c15;
        ((product >> 64) as usize ^ (product >> 40) as usize) & (slots - 1)
    }

    #[inline(always)]
    pub fn equals(self, other: Self) -> bool {
        let ([a, b, c, d], [e, f, g, h]) = (self.1, other.1);
        (self.0 ^ other.0) | (a ^ e) | (b ^ f) | (c ^ g) | (d ^ h) == 0
    }
}

/// Two words of four bytes from `offset` on, moved back where they would pass the end.
#[inline(always)]
fn pair(text: &[u8], offset: usize) -> u64 {
    let (low, high) = (offset.min(text.len() - 4), (offset + 4).min(text.len() - 4));
    let words = [&text[low..low + 4], &text[high..high + 4]];
    u64::from(bytemuck::pod_read_unaligned::<u32>(words[0]))
        | u64::from(bytemuck::pod_read_unaligned::<u32>(words[1])) << 32
}
