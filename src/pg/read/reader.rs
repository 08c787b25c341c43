//! Turns the datums of one type into the cells of one column.

use std::borrow::Cow;

use pgrx::pg_sys::{self, Datum, Oid};

use super::SqlType;
use super::json_leaves::read_leaves;
use super::native::Native;
use super::size::{check_positions, check_room_for_item, push_counted};
use super::speller::Speller;
use crate::pg::errors::{ERRCODE_DATATYPE_MISMATCH, Report, Result};
use crate::pg::ffi::encoding::{is_utf8, to_utf8};
use crate::pg::ffi::jsonb::Item;
use crate::pg::ffi::{Array, Value, varbit, varlena_bytes};
use crate::table::{Cell, CellBuffer, Cells, ColumnSpec, Kind, Ordered, Scalar};

enum Decoder {
    Key(Native, Ordered),
    Label(Speller),
    Elements(Array, Speller),
    Lexemes,
    Bits,
    Json,
    Jsonb,
    /// Only NULL can be read, which is how a bare `NULL AS age` arrives.
    Mismatch(Box<(ColumnSpec, SqlType)>),
}

#[derive(Clone, Copy)]
enum Shortcut {
    Key(Native, Ordered),
    /// Text that needs no conversion.
    Utf8,
    None,
}

pub struct Reader {
    shortcut: Shortcut,
    decoder: Decoder,
    buffer: CellBuffer,
    label: Vec<u8>,
}

impl Reader {
    /// Reads values of type `actual` as those of a column that may have had another type.
    pub fn new(spec: &ColumnSpec, actual: Oid) -> Self {
        let actual = SqlType::of(actual);
        let decoder = match (spec.kind, actual.kind(pg_sys::InvalidOid), Native::of(actual.base)) {
            (Kind::Scalar(wanted), Kind::Scalar(given), native)
                if are_compatible(wanted, given) =>
            {
                match (wanted, native) {
                    (Scalar::Ordered(ordered), Some(native)) if spec.scaling.uses_keys() => {
                        Decoder::Key(native, ordered)
                    }
                    _ => Decoder::Label(Speller::new(actual, wanted)),
                }
            }
            // The nominal scale of an array, a document or the like.
            (Kind::Scalar(Scalar::Other), given, _) if !matches!(given, Kind::Scalar(_)) => {
                Decoder::Label(Speller::cast(actual))
            }
            (Kind::Scalar(Scalar::CollatedText), Kind::Array(_), _) => {
                Decoder::Label(Speller::cast(actual))
            }
            (Kind::Array(wanted), Kind::Array(given), _) if are_compatible(wanted, given) => {
                let element = actual.element().unwrap_or(pg_sys::TEXTOID);
                Decoder::Elements(Array::of(element), Speller::new(SqlType::of(element), wanted))
            }
            (Kind::Lexemes, Kind::Lexemes, _) => Decoder::Lexemes,
            (Kind::Bits, Kind::Bits, _) => Decoder::Bits,
            (Kind::Json | Kind::Jsonb, Kind::Json, _) => Decoder::Json,
            (Kind::Json | Kind::Jsonb, Kind::Jsonb, _) => Decoder::Jsonb,
            _ => Decoder::Mismatch(Box::new((spec.clone(), actual))),
        };
        Self::with(decoder)
    }

    /// Reads values of any type as labels spelled like `value::text`.
    pub fn as_text(actual: Oid) -> Self {
        let actual = SqlType::of(actual);
        let is_spelled_natively =
            |native: &Native| native.ordered().is_none_or(|it| it == Ordered::Integer);
        let native = Native::of(actual.base).filter(is_spelled_natively);
        Self::with(Decoder::Label(native.map_or_else(|| Speller::cast(actual), Speller::Native)))
    }

    pub fn is_mismatch(&self) -> bool {
        matches!(self.decoder, Decoder::Mismatch(_))
    }

    fn with(decoder: Decoder) -> Self {
        let shortcut = match decoder {
            Decoder::Key(native, ordered) => Shortcut::Key(native, ordered),
            Decoder::Label(Speller::Native(Native::Text)) if is_utf8() => Shortcut::Utf8,
            _ => Shortcut::None,
        };
        Self { shortcut, decoder, buffer: CellBuffer::default(), label: Vec::new() }
    }

    /// Passes a value's cell to `receive`. Inlining that once per common sort of cell keeps the
    /// cell in registers, which returning it would not.
    ///
    /// # Safety
    /// `value` is of the reader's type.
    #[inline(always)]
    pub unsafe fn read_into(&mut self, value: Value, mut receive: impl FnMut(Cell)) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe {
            match (value, self.shortcut) {
                (Some(datum), Shortcut::Key(native, ordered)) => {
                    receive(Cell::Key(native.key(datum, ordered)))
                }
                (Some(datum), Shortcut::Utf8) => receive(Cell::Label(varlena_bytes(datum))),
                _ => receive(self.read(value)?),
            }
        }
        Ok(())
    }

    /// Adds a value to a column, and roughly its size to `row_bytes`.
    ///
    /// # Safety
    /// `value` is of the reader's type.
    #[inline(always)]
    pub unsafe fn push_to(
        &mut self,
        cells: &mut Cells,
        value: Value,
        row_bytes: &mut usize,
    ) -> Result<()> {
        let mut outcome = Ok(());
        // SAFETY: as the caller promises.
        unsafe {
            self.read_into(
                value,
                #[inline(always)]
                |cell| outcome = push_counted(cells, cell, row_bytes),
            )?;
        }
        outcome
    }

    /// # Safety
    /// `value` is of the reader's type. The cell lives no longer than it and the current memory
    /// context do.
    #[inline(never)]
    pub unsafe fn read(&mut self, value: Value) -> Result<Cell<'_>> {
        let Some(datum) = value else { return Ok(Cell::Null) };
        // SAFETY: as the caller promises.
        unsafe {
            match self.decoder {
                Decoder::Key(native, ordered) => Ok(Cell::Key(native.key(datum, ordered))),
                Decoder::Label(_) => Ok(self.read_label(value).map_or(Cell::Null, Cell::Label)),
                _ => self.read_items(datum),
            }
        }
    }

    /// The label of a value; `None` for NULL, and unless the reader reads labels.
    ///
    /// # Safety
    /// As for [`Self::read`].
    #[inline(always)]
    pub unsafe fn read_label(&mut self, value: Value) -> Option<&[u8]> {
        let Decoder::Label(speller) = &mut self.decoder else { return None };
        // SAFETY: as the caller promises.
        Some(match unsafe { speller.label(value?) }? {
            Cow::Borrowed(label) => label,
            Cow::Owned(label) => {
                self.label = label;
                &self.label
            }
        })
    }

    /// # Safety
    /// As for [`Self::read`].
    unsafe fn read_items(&mut self, datum: Datum) -> Result<Cell<'_>> {
        let CellBuffer { texts, positions } = &mut self.buffer;
        texts.clear();
        // SAFETY: the decoder was chosen for the datum's type.
        unsafe {
            match &mut self.decoder {
                Decoder::Elements(array, speller) => {
                    for element in array.elements(datum).flatten() {
                        check_room_for_item(texts)?;
                        speller.label(element).into_iter().for_each(|label| texts.push(&label));
                    }
                }
                Decoder::Lexemes => {
                    lexemes(varlena_bytes(datum)).for_each(|it| texts.push(&to_utf8(it)))
                }
                Decoder::Bits => {
                    let bits = varbit::bits(varlena_bytes(datum));
                    check_positions(bits.len())?;
                    positions.clear();
                    positions.extend(bits.iter_ones().map(|position| position as u32));
                    return Ok(Cell::Bits(positions, bits.len()));
                }
                Decoder::Json => read_leaves(Item::root(datum, pg_sys::JSONOID), texts)?,
                Decoder::Jsonb => read_leaves(Item::root(datum, pg_sys::JSONBOID), texts)?,
                Decoder::Mismatch(types) => return Err(mismatch(&types.0, &types.1.name())),
                Decoder::Key(..) | Decoder::Label(_) => unreachable!("these are not sets"),
            }
        }
        Ok(Cell::Items(texts))
    }
}

fn are_compatible(wanted: Scalar, given: Scalar) -> bool {
    match (wanted, given) {
        (Scalar::Ordered(wanted), Scalar::Ordered(given)) => {
            wanted == given || wanted.is_number() && given.is_number()
        }
        (Scalar::Boolean | Scalar::Ordered(_), _) | (_, Scalar::Boolean | Scalar::Ordered(_)) => {
            wanted == given
        }
        _ => true,
    }
}

pub(super) fn mismatch(spec: &ColumnSpec, given: &str) -> Report {
    let ColumnSpec { name, type_name, .. } = spec;
    Report::new(ERRCODE_DATATYPE_MISMATCH, format!("column \"{name}\" has an incompatible type"))
        .detail(format!("The model was trained on {type_name}, and the row has {given}."))
        .hint(format!("Cast the column to {type_name}."))
}

/// A `tsvector` holds a count, that many entries, and the lexemes' bytes. An entry has a flag,
/// an 11-bit length and a 20-bit offset.
fn lexemes(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let (count, rest) = bytes.split_at(4);
    let (entries, strings) = rest.split_at(4 * bytemuck::pod_read_unaligned::<u32>(count) as usize);
    entries.as_chunks::<4>().0.iter().map(move |&entry| {
        let entry = u32::from_ne_bytes(entry) as usize;
        let (length, offset) = match cfg!(target_endian = "little") {
            true => (entry >> 1 & 0x7ff, entry >> 12),
            false => (entry >> 20 & 0x7ff, entry & 0xf_ffff),
        };
        &strings[offset..][..length]
    })
}
