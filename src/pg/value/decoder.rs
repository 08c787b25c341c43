//! Turns the values of one type into cells, before any conversion.

use std::borrow::Cow;

use pgrx::pg_sys;

use super::json_leaves::{read_leaves, read_numbers};
use super::native::Native;
use super::numbers::{Keys, Positions};
use super::size::{check_positions, check_room_for_item};
use super::speller::Speller;
use super::{SqlType, money};
use crate::pg::errors::{ERRCODE_DATATYPE_MISMATCH, Report, Result, quoted};
use crate::pg::ffi::builtins::{self, money_decimals};
use crate::pg::ffi::encoding::to_utf8;
use crate::pg::ffi::jsonb::Item;
use crate::pg::ffi::{ArrayType, Typed, varbit};
use crate::table::{Cell, CellBuffer, ColumnSpec, Kind, Ordered, Reading, Scalar, Scaling};

pub enum Form {
    Key(Keys),
    /// `money`, with the decimals that it is read with.
    Money(u8),
    Label(Speller),
    Elements(ArrayType, Speller),
    Vector(Positions),
    Lexemes,
    Bits,
    /// `Json` and `JsonNumbers` have the name of their column.
    Json(String),
    JsonNumbers(String),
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
                Self::JsonNumbers(spec.name.clone())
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
                    _ => money_decimals(),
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
            (Kind::Array(wanted), Kind::Array(given), _) => {
                match (ArrayType::of(actual.base), &spec.reading) {
                    (Some(array), &Reading::Money(decimals))
                        if array.element == pg_sys::MONEYOID =>
                    {
                        Self::Elements(array, Speller::Money(decimals))
                    }
                    (Some(array), _) if are_compatible(wanted, given) => {
                        Self::Elements(array, Speller::new(SqlType::of(array.element), wanted))
                    }
                    _ => mismatch(),
                }
            }
            (Kind::Lexemes, Kind::Lexemes, _) => Self::Lexemes,
            (Kind::Bits, Kind::Bits, _) => Self::Bits,
            (Kind::Json | Kind::Jsonb, Kind::Json | Kind::Jsonb, _) => {
                Self::Json(spec.name.clone())
            }
            _ => mismatch(),
        }
    }
}

impl Decoder {
    pub fn new(form: Form) -> Self {
        Self { form, buffer: CellBuffer::default(), label: Vec::new() }
    }

    #[inline(always)]
    pub fn read<'a>(&'a mut self, value: Option<Typed<'a>>) -> Result<Cell<'a>> {
        let Some(datum) = value else { return Ok(Cell::Null) };
        match self.form {
            Form::Key(keys) => Ok(keys.key(datum).map_or(Cell::Null, Cell::Key)),
            Form::Money(decimals) => Ok(Cell::Key(money::key(datum.word() as i64, decimals))),
            Form::Label(_) => Ok(self.read_label(value).map_or(Cell::Null, Cell::Label)),
            _ => self.read_items(datum),
        }
    }

    /// The label of a value; `None` for NULL, and unless the form is of labels.
    #[inline(always)]
    pub fn read_label<'a>(&'a mut self, value: Option<Typed<'a>>) -> Option<&'a [u8]> {
        let Form::Label(speller) = &mut self.form else { return None };
        Some(match speller.label(value?)? {
            Cow::Borrowed(label) => label,
            Cow::Owned(label) => {
                self.label = label;
                &self.label
            }
        })
    }

    fn read_items(&mut self, datum: Typed) -> Result<Cell<'_>> {
        let CellBuffer { texts, positions, keys } = &mut self.buffer;
        texts.clear();
        match &mut self.form {
            Form::Elements(array, speller) => {
                for element in array.open(datum).elements().flatten() {
                    check_room_for_item(texts)?;
                    speller.label(element).into_iter().for_each(|label| texts.push(&label));
                }
            }
            Form::Vector(vector) => {
                vector.read(datum, keys)?;
                return Ok(Cell::Vector(keys));
            }
            Form::Lexemes => lexemes(datum.bytes()).for_each(|it| texts.push(&to_utf8(it))),
            Form::Bits => {
                let bits = varbit::bits(datum.bytes());
                check_positions(bits.len())?;
                positions.clear();
                positions.extend(bits.iter_ones().map(|position| position as u32));
                return Ok(Cell::Bits(positions, bits.len()));
            }
            Form::Json(column) => read_leaves(document(datum, column)?, texts)?,
            Form::JsonNumbers(column) => {
                read_numbers(document(datum, column)?, keys);
                return Ok(Cell::Vector(keys));
            }
            Form::Mismatch(types) => return Err(mismatch(&types.0, &types.1.name())),
            Form::Key(_) | Form::Money(_) | Form::Label(_) => {
                unreachable!("these are not sets")
            }
        }
        Ok(Cell::Items(texts))
    }
}

/// Rules read a `json` as `jsonb`, which refuses a few values, such as the escape of character 0.
fn document<'a>(value: Typed<'a>, column: &str) -> Result<Item<'a>> {
    builtins::catching_bad_input(|| value.json()).map_err(|(code, detail)| {
        Report::new(
            code,
            format!("column {} has a JSON value that jsonb cannot hold", quoted(column)),
        )
        .detail(detail.unwrap_or("A number in it is out of range.".into()))
        .hint("Replace the value in a view, or leave the column out.")
    })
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
