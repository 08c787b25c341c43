//! Turns the datums of one type into cells, before any conversion.

use std::borrow::Cow;

use pgrx::pg_sys::{self, Datum};

use super::json_leaves::{read_leaves, read_numbers};
use super::native::Native;
use super::numbers::{Keys, Positions};
use super::size::{check_positions, check_room_for_item};
use super::speller::Speller;
use super::{SqlType, money};
use crate::pg::errors::{ERRCODE_DATATYPE_MISMATCH, Report, Result};
use crate::pg::ffi::encoding::to_utf8;
use crate::pg::ffi::jsonb::Item;
use crate::pg::ffi::{Array, Value, varbit, varlena_bytes};
use crate::table::{Cell, CellBuffer, ColumnSpec, Kind, Ordered, Reading, Scalar, Scaling};

pub enum Form {
    Key(Keys),
    /// With so many decimals.
    Money(u8),
    Label(Speller),
    Elements(Array, Speller),
    Vector(Positions),
    Lexemes,
    Bits,
    Json,
    Jsonb,
    /// Of this JSON type.
    JsonNumbers(pg_sys::Oid),
    /// Only NULL can be read, which is how a bare `NULL AS age` arrives.
    Mismatch(Box<(ColumnSpec, SqlType)>),
}

pub struct Decoder {
    pub form: Form,
    buffer: CellBuffer,
    label: Vec<u8>,
}

impl Form {
    /// For values of type `actual` in a column that may have had another type.
    pub fn new(spec: &ColumnSpec, actual: SqlType) -> Self {
        let mismatch = || Self::Mismatch(Box::new((spec.clone(), actual)));
        let is_amount = matches!(spec.kind.ordered(), Some(Ordered::Numeric | Ordered::Double));
        let is_of_text = spec.reading.is_parsed() || spec.reading.has_words();
        match (spec.kind, actual.kind(pg_sys::InvalidOid), Native::of(actual.base)) {
            (_, Kind::Json | Kind::Jsonb, _) if spec.reading == Reading::JsonNumbers => {
                Self::JsonNumbers(actual.base)
            }
            _ if spec.scaling == Scaling::Vector => {
                Positions::new(actual, spec).map_or_else(mismatch, Self::Vector)
            }
            (_, Kind::Scalar(_), _) if spec.scaling == Scaling::Flag => {
                Self::Label(Speller::as_text(actual))
            }
            _ if actual.base == pg_sys::MONEYOID && is_amount => {
                let decimals = match spec.reading {
                    Reading::Money(decimals) => decimals,
                    _ => money::session_decimals(),
                };
                if spec.scaling.uses_keys() {
                    Self::Money(decimals)
                } else {
                    Self::Label(Speller::Money(decimals))
                }
            }
            (_, Kind::Scalar(Scalar::Text | Scalar::Other), _) if is_of_text => {
                Self::Label(Speller::as_text(actual))
            }
            (Kind::Scalar(wanted), Kind::Scalar(given), native)
                if are_compatible(wanted, given) =>
            {
                match native.filter(|_| spec.scaling.uses_keys()) {
                    Some(native) => Self::Key(Keys::new(native, spec)),
                    None => Self::Label(Speller::new(actual, wanted)),
                }
            }
            // The nominal scale of an array, a document or the like.
            (Kind::Scalar(Scalar::Other), given, _) if !matches!(given, Kind::Scalar(_)) => {
                Self::Label(Speller::cast(actual))
            }
            (Kind::Scalar(Scalar::CollatedText), Kind::Array(_), _) => {
                Self::Label(Speller::cast(actual))
            }
            (Kind::Array(wanted), Kind::Array(given), _) if are_compatible(wanted, given) => {
                let element = actual.element().unwrap_or(pg_sys::TEXTOID);
                Self::Elements(Array::of(element), Speller::new(SqlType::of(element), wanted))
            }
            (Kind::Lexemes, Kind::Lexemes, _) => Self::Lexemes,
            (Kind::Bits, Kind::Bits, _) => Self::Bits,
            (Kind::Json | Kind::Jsonb, Kind::Json, _) => Self::Json,
            (Kind::Json | Kind::Jsonb, Kind::Jsonb, _) => Self::Jsonb,
            _ => mismatch(),
        }
    }
}

impl Decoder {
    pub fn new(form: Form) -> Self {
        Self { form, buffer: CellBuffer::default(), label: Vec::new() }
    }

    /// # Safety
    /// `value` is of the form's type. The cell lives no longer than it and the current memory
    /// context do.
    #[inline(always)]
    pub unsafe fn read(&mut self, value: Value) -> Result<Cell<'_>> {
        let Some(datum) = value else { return Ok(Cell::Null) };
        // SAFETY: as the caller promises.
        unsafe {
            match self.form {
                Form::Key(keys) => Ok(keys.key(datum).map_or(Cell::Null, Cell::Key)),
                Form::Money(decimals) => Ok(Cell::Key(money::key(datum.value() as i64, decimals))),
                Form::Label(_) => Ok(self.read_label(value).map_or(Cell::Null, Cell::Label)),
                _ => self.read_items(datum),
            }
        }
    }

    /// The label of a value; `None` for NULL, and unless the form is of labels.
    ///
    /// # Safety
    /// As for [`Self::read`].
    #[inline(always)]
    pub unsafe fn read_label(&mut self, value: Value) -> Option<&[u8]> {
        let Form::Label(speller) = &mut self.form else { return None };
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
        let CellBuffer { texts, positions, keys } = &mut self.buffer;
        texts.clear();
        // SAFETY: the form was chosen for the datum's type.
        unsafe {
            match &mut self.form {
                Form::Elements(array, speller) => {
                    for element in array.elements(datum).flatten() {
                        check_room_for_item(texts)?;
                        speller.label(element).into_iter().for_each(|label| texts.push(&label));
                    }
                }
                Form::Vector(vector) => {
                    vector.read(datum, keys)?;
                    return Ok(Cell::Vector(keys));
                }
                Form::Lexemes => {
                    lexemes(varlena_bytes(datum)).for_each(|it| texts.push(&to_utf8(it)))
                }
                Form::Bits => {
                    let bits = varbit::bits(varlena_bytes(datum));
                    check_positions(bits.len())?;
                    positions.clear();
                    positions.extend(bits.iter_ones().map(|position| position as u32));
                    return Ok(Cell::Bits(positions, bits.len()));
                }
                Form::Json => read_leaves(Item::root(datum, pg_sys::JSONOID), texts)?,
                Form::Jsonb => read_leaves(Item::root(datum, pg_sys::JSONBOID), texts)?,
                Form::JsonNumbers(given) => {
                    read_numbers(Item::root(datum, *given), keys);
                    return Ok(Cell::Vector(keys));
                }
                Form::Mismatch(types) => return Err(mismatch(&types.0, &types.1.name())),
                Form::Key(_) | Form::Money(_) | Form::Label(_) => {
                    unreachable!("these are not sets")
                }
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

pub fn mismatch(spec: &ColumnSpec, given: &str) -> Report {
    let ColumnSpec { name, type_name, .. } = spec;
    Report::new(ERRCODE_DATATYPE_MISMATCH, format!("column \"{name}\" has an incompatible type"))
        .detail(format!("The model was trained on {type_name}, and the row has {given}."))
        .hint(format!("Cast the column to {type_name}."))
}

/// A `tsvector` holds a count, that many entries, and the lexemes' bytes. An entry has a flag,
/// an 11-bit length and a 20-bit offset.
pub fn lexemes(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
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
