//! Reads a field with few values that fit a datum, such as a boolean or an enum. Each value's label
//! is spelled and looked up once, and then cached.

use crate::pg::ffi::{Row, Typed};
use crate::pg::value::Reader;
use crate::runtime::random::spread;
use crate::scale::{Levels, Lookup};

const SLOT_BITS: u32 = 7;
const UNUSED: u32 = u32::MAX;

pub struct CodedField {
    pub position: usize,
    lookup: usize,
    /// Values with the codes of their labels, each in the slot of its hash.
    known: Box<[(u64, u32); 1 << SLOT_BITS]>,
    reader: Box<Reader>,
}

impl CodedField {
    /// The labels of `reader` must depend on a datum's bits alone.
    pub fn new(position: usize, lookup: usize, reader: Reader) -> Self {
        Self { position, lookup, known: Box::new([(0, UNUSED); _]), reader: reader.into() }
    }

    #[inline(always)]
    pub fn read(&mut self, row: &Row, lookups: &[Lookup], levels: &mut Levels) {
        let ((value, is_null), lookup) = (row.word(self.position), &lookups[self.lookup]);
        if is_null {
            return lookup.read_label(None, levels);
        }
        let slot = spread(value) >> (64 - SLOT_BITS);
        let known = &mut self.known[slot as usize];
        if known.0 != value || known.1 == UNUSED {
            *known = (value, code_of(row.get(self.position), &mut self.reader, lookup));
        }
        lookup.read_code(known.1, levels);
    }
}

#[cold]
fn code_of(value: Option<Typed>, reader: &mut Reader, lookup: &Lookup) -> u32 {
    lookup.code(reader.read_label(value))
}
