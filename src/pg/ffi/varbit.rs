//! `bit varying`: a length, then the bits from the most significant of the first byte on.

use bitvec::prelude::{BitSlice, Lsb0, Msb0};
use bitvec::view::BitView;
use pgrx::pg_sys::{self, Datum, Oid};

use super::{FromSql, IntoSql, Value, varlena_bytes, varlena_datum};
use crate::fca::BitSet;
use crate::pg::errors::Result;

/// The bits in a value's content.
pub fn bits(content: &[u8]) -> &BitSlice<u8, Msb0> {
    let (length, bytes) = content.split_at(4);
    &bytes.view_bits()[..bytemuck::pod_read_unaligned::<i32>(length) as usize]
}

impl FromSql for BitSet {
    const TYPE: Oid = pg_sys::VARBITOID;

    unsafe fn from_sql(datum: Datum) -> Result<Self> {
        // SAFETY: the type has variable length.
        let content = unsafe { varlena_bytes(datum) };
        let (bytes, length) = (&content[4..], bits(content).len());
        let mut set = Self::empty(length);
        for (word, bytes) in set.iter_mut().zip(bytes.chunks(8)) {
            let mut padded = [0; 8];
            padded[..bytes.len()].copy_from_slice(bytes);
            *word = u64::from_be_bytes(padded).reverse_bits();
        }
        // A set has no members past its universe, whatever the padding held.
        set.view_bits_mut::<Lsb0>()[length..].fill(false);
        Ok(set)
    }
}

impl IntoSql for &BitSet {
    fn into_sql(self) -> Value {
        let mut content = (self.universe() as i32).to_ne_bytes().to_vec();
        content.extend(self.iter().flat_map(|word| word.reverse_bits().to_be_bytes()));
        Some(varlena_datum(&content[..4 + self.universe().div_ceil(8)]))
    }
}

impl IntoSql for BitSet {
    fn into_sql(self) -> Value {
        (&self).into_sql()
    }
}
