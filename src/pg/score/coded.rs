//! A field of few values that fit a datum, such as a boolean or an enum, is spelled once per value.

use pgrx::pg_sys::{Datum, NullableDatum};

use crate::pg::value::Reader;
use crate::runtime::random::spread;
use crate::scale::{Levels, Lookup};

const SLOT_BITS: u32 = 7;
const UNUSED: u32 = u32::MAX;

pub struct CodedField {
    position: usize,
    lookup: usize,
    /// Values with the codes of their labels, each in the slot of its hash.
    known: Box<[(Datum, u32); 1 << SLOT_BITS]>,
    reader: Box<Reader>,
}

impl CodedField {
    /// The reader's labels depend on the datums' bits alone.
    pub fn new(position: usize, lookup: usize, reader: Reader) -> Self {
        Self {
            position,
            lookup,
            known: Box::new([(Datum::null(), UNUSED); _]),
            reader: reader.into(),
        }
    }

    /// # Safety
    /// The value at the field's position is of its reader's type.
    #[inline(always)]
    pub unsafe fn read(
        &mut self,
        values: &[NullableDatum],
        lookups: &[Lookup],
        levels: &mut Levels,
    ) {
        let (NullableDatum { value, isnull }, lookup) =
            (values[self.position], &lookups[self.lookup]);
        if isnull {
            return lookup.read_label(None, levels);
        }
        let slot = spread(value.value() as u64) >> (64 - SLOT_BITS);
        let known = &mut self.known[slot as usize];
        if known.0 != value || known.1 == UNUSED {
            // SAFETY: as the caller promises.
            *known = (value, unsafe { code_of(value, &mut self.reader, lookup) });
        }
        lookup.read_code(known.1, levels);
    }
}

/// # Safety
/// `value` is of the reader's type.
#[cold]
unsafe fn code_of(value: Datum, reader: &mut Reader, lookup: &Lookup) -> u32 {
    // SAFETY: as the caller promises.
    lookup.code(unsafe { reader.read_label(Some(value)) })
}
