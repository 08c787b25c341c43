//! Rows of arrays and numbers, without NULLs, for answers that have millions.
//!
//! They are laid out as `heap_form_tuple` would, but in one buffer and from elements that were
//! encoded once. Listing association rules takes 1.2 times as long with the server's functions.

use pgrx::pg_sys::{self, Datum};

use crate::pg::ffi::{
    IntoSql, RowType, Varlena, array_header, push_element, size_header, varlena_bytes,
    varlena_datum,
};

/// Texts in the form that they have in an array.
pub struct Elements {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

/// An element of up to this many bytes is copied as a block of this fixed size, which is faster.
const SHORT: usize = 32;

impl<'a> FromIterator<&'a str> for Elements {
    fn from_iter<I: IntoIterator<Item = &'a str>>(texts: I) -> Self {
        let mut this = Self { bytes: Vec::new(), ends: vec![0] };
        for text in texts {
            push_element(&mut this.bytes, text);
            this.ends.push(this.bytes.len());
        }
        this.bytes.extend([0; SHORT]);
        this
    }
}

/// Makes rows whose columns are `ARRAYS` of `text[]` and then `NUMBERS` of eight bytes.
pub struct PlainRows<const ARRAYS: usize, const NUMBERS: usize> {
    /// The row after its four bytes of size. The header is the same for all rows.
    content: Vec<u8>,
    header: usize,
}

impl<const ARRAYS: usize, const NUMBERS: usize> PlainRows<ARRAYS, NUMBERS> {
    pub fn new(row_type: RowType) -> Self {
        let empty = crate::pg::ffi::text_array(std::iter::empty::<&str>()).into_sql();
        let row = row_type.row(&[&[empty; ARRAYS][..], &[Some(Datum::null()); NUMBERS]].concat()).0;
        // SAFETY: a row has variable length, and starts with a tuple's header.
        let (content, header) = unsafe {
            (varlena_bytes(row), (*row.cast_mut_ptr::<pg_sys::HeapTupleHeaderData>()).t_hoff)
        };
        let header = usize::from(header) - pg_sys::VARHDRSZ;
        Self { content: content[..header].to_vec(), header }
    }

    /// Each array lists some of the `elements`.
    #[inline]
    pub fn row(
        &mut self,
        elements: &Elements,
        arrays: [&[u32]; ARRAYS],
        numbers: [[u8; 8]; NUMBERS],
    ) -> Varlena {
        let content = &mut self.content;
        content.truncate(self.header);
        for members in arrays {
            let start = content.len();
            content.extend_from_slice(&[0; pg_sys::VARHDRSZ]);
            array_header(content, members.len());
            for &member in members {
                let (from, to) =
                    (elements.ends[member as usize], elements.ends[member as usize + 1]);
                let end = content.len() + to - from;
                match to - from <= SHORT {
                    true => content.extend_from_slice(&elements.bytes[from..][..SHORT]),
                    false => content.extend_from_slice(&elements.bytes[from..to]),
                }
                content.truncate(end);
            }
            let size = size_header(content.len() - start);
            content[start..][..size.len()].copy_from_slice(&size);
        }
        if !(content.len() + pg_sys::VARHDRSZ).is_multiple_of(pg_sys::ALIGNOF_DOUBLE as usize) {
            content.extend_from_slice(&[0; 4]);
        }
        content.extend_from_slice(numbers.as_flattened());
        Varlena(varlena_datum(content))
    }
}
