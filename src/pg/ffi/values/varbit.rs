//! `bit varying`: a length, then the bits from the most significant of the first byte on.

use bitvec::prelude::{BitSlice, Msb0};
use bitvec::view::BitView;
use pgrx::pg_sys::{self, Datum, Oid};

use crate::fca::BitSet;
use crate::pg::ffi::report::Result;
use crate::pg::ffi::{FromSql, IntoSql, Value, varlena_bytes, varlena_datum};

/// The bits in a value's content.
pub fn bits(content: &[u8]) -> &BitSlice<u8, Msb0> {
    let (length, bytes) = content.split_at(4);
    &bytes.view_bits()[..bytemuck::pod_read_unaligned::<i32>(length) as usize]
}

impl FromSql for BitSet {
    const TYPE: Oid = pg_sys::VARBITOID;

    unsafe fn from_sql(datum: Datum) -> Result<Self> {
        let mut set = Self::default();
        // SAFETY: the type has variable length.
        read_into(&mut set, unsafe { varlena_bytes(datum) });
        Ok(set)
    }
}

/// Reads a value's content, into the set's memory if that has the right size.
#[inline(always)]
pub fn read_into(set: &mut BitSet, content: &[u8]) {
    let (length, (whole, rest)) = (bits(content).len(), content[4..].as_chunks::<8>());
    if set.universe() != length {
        *set = BitSet::empty(length);
    }
    for (word, bytes) in set.iter_mut().zip(whole) {
        *word = u64::from_be_bytes(*bytes).reverse_bits();
    }
    if let Some(word) = set.get_mut(whole.len()) {
        *word =
            rest.iter().rfold(0, |word, &byte| word >> 8 | u64::from(byte) << 56).reverse_bits();
    }
    // A set has no members past its universe, whatever the padding held.
    if let Some(word) = set.get_mut(length / 64) {
        *word &= (1 << (length % 64)) - 1;
    }
}

impl IntoSql for &BitSet {
    fn into_sql(self) -> Value {
        let mut content = Vec::with_capacity(4 + 8 * self.len());
        content.extend((self.universe() as i32).to_ne_bytes());
        self.iter().for_each(|word| content.extend(word.reverse_bits().to_be_bytes()));
        Some(varlena_datum(&content[..4 + self.universe().div_ceil(8)]))
    }
}

/// The string of `length` bits that has these increasing `ones`.
///
/// A string that is nearly all zeros is returned compressed, as a stored value may be, so that its
/// cost depends only on its ones: the concepts of baskets with 30,000 items are listed 5 times as
/// fast. The format is that of pg_lzcompress.c, which cannot change since it is on disk.
pub fn of_ones(ones: &[u32], length: usize) -> Value {
    const LEAST_BYTES_PER_ONE: usize = 32;
    let bytes = length.div_ceil(8);
    if bytes < LEAST_BYTES_PER_ONE * (ones.len() + 2) {
        let mut content = vec![0; 4 + bytes];
        content[..4].copy_from_slice(&(length as i32).to_ne_bytes());
        ones.iter().for_each(|one| content[4 + *one as usize / 8] |= 0x80 >> (one % 8));
        return Some(varlena_datum(&content));
    }
    let mut packed = Packed { bytes: Vec::with_capacity(256), flags_at: 0, items: 0 };
    packed.bytes.extend_from_slice(&(4 + bytes as u32).to_ne_bytes());
    (length as i32).to_ne_bytes().into_iter().for_each(|byte| packed.item(&[byte]));
    let mut done = 0;
    for ones in ones.chunk_by(|a, b| a / 8 == b / 8) {
        packed.zeros(ones[0] as usize / 8 - done);
        packed.item(&[ones.iter().fold(0, |byte, one| byte | 0x80 >> (one % 8))]);
        done = ones[0] as usize / 8 + 1;
    }
    packed.zeros(bytes - done);
    let datum = varlena_datum(&packed.bytes);
    let compressed: u32 = if cfg!(target_endian = "big") { 0x4000_0000 } else { 2 };
    // SAFETY: the new value has an aligned header of four bytes. This is SET_VARSIZE_COMPRESSED.
    unsafe { *datum.cast_mut_ptr::<u32>() |= compressed };
    Some(datum)
}

/// Groups of eight items, each after a byte that says which of them are repetitions.
struct Packed {
    bytes: Vec<u8>,
    flags_at: usize,
    items: usize,
}

impl Packed {
    /// Adds an item. One byte is a literal, and two or three bytes encode a repetition.
    #[inline(always)]
    fn item(&mut self, item: &[u8]) {
        if self.items.is_multiple_of(8) {
            self.flags_at = self.bytes.len();
            self.bytes.push(0);
        }
        self.bytes[self.flags_at] |= u8::from(item.len() > 1) << (self.items % 8);
        item.iter().for_each(|&byte| self.bytes.push(byte));
        self.items += 1;
    }

    fn zeros(&mut self, count: usize) {
        let mut left = count;
        while left > 0 {
            // A repetition copies the byte before it, from 3 to 273 times.
            let run = if left == count || left < 3 { 1 } else { left.min(273) };
            match run {
                1 => self.item(&[0]),
                ..18 => self.item(&[run as u8 - 3, 1]),
                _ => self.item(&[15, 1, (run - 18) as u8]),
            }
            left -= run;
        }
    }
}

impl IntoSql for BitSet {
    fn into_sql(self) -> Value {
        (&self).into_sql()
    }
}
