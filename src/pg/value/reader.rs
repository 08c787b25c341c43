//! Turns the values of one type into the cells of one column.

use std::mem::take;

use pgrx::pg_sys::{self, Oid};

use super::SqlType;
use super::converter::Converter;
use super::decoder::{Decoder, Form};
use super::native::{Native, boolean_label};
use super::numbers::Keys;
use super::size::push_counted;
use super::speller::Speller;
use crate::pg::errors::Result;
use crate::pg::ffi::Typed;
use crate::pg::ffi::builtins::money_decimals;
use crate::pg::ffi::encoding::is_utf8;
use crate::table::{Cell, Cells, ColumnSpec, Ordered};

/// The quick ways from a datum to its cell.
#[derive(Clone, Copy, PartialEq)]
pub enum Shortcut {
    Key(Native, Ordered),
    /// Text that needs no conversion.
    Utf8,
    Boolean,
    /// Any other label that needs no conversion.
    Label,
    None,
}

pub struct Reader {
    pub shortcut: Shortcut,
    decoder: Decoder,
    pub converter: Option<Box<Converter>>,
}

impl Reader {
    /// Reads values of type `actual` as those of a column that may have had another type.
    pub fn new(spec: &ColumnSpec, actual: Oid) -> Self {
        Self::with(Form::new(spec, SqlType::of(actual)), Converter::new(spec))
    }

    /// Reads values of any type as labels spelled like `value::text`.
    pub fn as_text(actual: Oid) -> Self {
        Self::with(Form::Label(Speller::as_text(SqlType::of(actual))), None)
    }

    /// Like [`Self::as_text`], but `money` is a decimal with `decimals` places, whatever the
    /// locale.
    pub fn as_class(actual: Oid, decimals: Option<u8>) -> Self {
        match SqlType::of(actual).base {
            pg_sys::MONEYOID => Self::with(
                Form::Label(Speller::Money(decimals.unwrap_or_else(money_decimals))),
                None,
            ),
            _ => Self::as_text(actual),
        }
    }

    /// The [`Keys`] of a reader that does nothing but give a `numeric` its key.
    #[inline(always)]
    pub fn numeric_keys(&self) -> Option<Keys> {
        let Form::Key(keys) = self.decoder.form else { return None };
        (keys.native == Native::Numeric && self.converter.is_none()).then_some(keys)
    }

    /// Whether the reader gives labels that depend on nothing but a datum's bits.
    pub fn spells_bits(&self) -> bool {
        self.converter.is_none()
            && matches!(&self.decoder.form, Form::Label(it) if it.spells_bits())
    }

    pub fn is_mismatch(&self) -> bool {
        matches!(self.decoder.form, Form::Mismatch(_))
    }

    /// Whether, since the last call, the reader has met a value that a listed rule would misread or
    /// raise an error on.
    pub fn take_oddity(&mut self) -> bool {
        match (&mut self.decoder.form, &mut self.converter) {
            (Form::Vector(positions), _) => take(&mut positions.has_met_shifted),
            (_, converter) => converter.as_mut().is_some_and(|it| take(&mut it.has_met_oddity)),
        }
    }

    fn with(form: Form, converter: Option<Converter>) -> Self {
        let shortcut = match form {
            _ if converter.is_some() => Shortcut::None,
            Form::Key(Keys { native, column, is_by_value: false }) => Shortcut::Key(native, column),
            Form::Label(Speller::Native(Native::Text)) if is_utf8() => Shortcut::Utf8,
            Form::Label(Speller::Native(Native::Boolean)) => Shortcut::Boolean,
            Form::Label(_) => Shortcut::Label,
            _ => Shortcut::None,
        };
        Self { shortcut, decoder: Decoder::new(form), converter: converter.map(Box::new) }
    }

    /// Passes a value's cell to `receive`. Inlining that once per common sort of cell keeps the
    /// cell in registers, which returning it would not.
    #[inline(always)]
    pub fn read_into(&mut self, value: Option<Typed>, mut receive: impl FnMut(Cell)) -> Result<()> {
        match (value, self.shortcut) {
            (Some(datum), Shortcut::Key(native, ordered)) => {
                receive(Cell::Key(native.key(datum, ordered)))
            }
            (Some(datum), Shortcut::Utf8) => receive(Cell::Label(datum.bytes())),
            (Some(datum), Shortcut::Boolean) => {
                receive(Cell::Label(boolean_label(datum.word() != 0)))
            }
            (_, Shortcut::Label) if let Some(label) = self.read_label(value) => {
                receive(Cell::Label(label))
            }
            (_, Shortcut::Label)
            | (None, Shortcut::Key(..) | Shortcut::Utf8 | Shortcut::Boolean) => receive(Cell::Null),
            _ => receive(self.read(value)?),
        }
        Ok(())
    }

    /// Adds a value to a column, and roughly its size to `row_bytes`.
    #[inline(always)]
    pub fn push_to(
        &mut self,
        cells: &mut Cells,
        value: Option<Typed>,
        row_bytes: &mut usize,
    ) -> Result<()> {
        let mut outcome = Ok(());
        self.read_into(
            value,
            #[inline(always)]
            |cell| outcome = push_counted(cells, cell, row_bytes),
        )?;
        outcome
    }

    #[inline(never)]
    pub fn read<'a>(&'a mut self, value: Option<Typed<'a>>) -> Result<Cell<'a>> {
        let cell = self.decoder.read(value)?;
        self.converter.as_mut().map_or(Ok(cell), |converter| converter.convert(cell))
    }

    /// The label of a value; `None` for NULL, and unless the reader reads plain labels.
    #[inline(always)]
    pub fn read_label<'a>(&'a mut self, value: Option<Typed<'a>>) -> Option<&'a [u8]> {
        self.decoder.read_label(value)
    }
}
