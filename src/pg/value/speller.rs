//! The way from a value to its label.

use std::borrow::Cow;

use hashbrown::HashMap;

use super::native::Native;
use super::{SqlType, money};
use crate::pg::ffi::encoding::to_utf8;
use crate::pg::ffi::{Conversion, Typed};
use crate::table::{Ordered, Scalar};

pub enum Speller {
    Native(Native),
    /// A number, for a column of another number type.
    Number(Native, Ordered),
    /// `money`, with the decimals that it is read with.
    Money(u8),
    Cast(Box<TextCast>),
}

/// A type's cast to `text`, which is its output function unless it has one of its own.
pub struct TextCast {
    conversion: Conversion,
    /// An enum's labels, as each costs a catalog look-up.
    known: Option<HashMap<u32, Option<Vec<u8>>>>,
}

impl Speller {
    /// Spells values of `sql_type` as those of a compatible `column` are spelled.
    pub fn new(sql_type: SqlType, column: Scalar) -> Self {
        match (Native::of(sql_type.base), column) {
            (Some(native), Scalar::Ordered(ordered)) if native.ordered() != Some(ordered) => {
                Self::Number(native, ordered)
            }
            (Some(native), _) => Self::Native(native),
            (None, _) => Self::cast(sql_type),
        }
    }

    /// Spells values like `value::text`.
    pub fn as_text(sql_type: SqlType) -> Self {
        let is_spelled_natively =
            |native: &Native| native.ordered().is_none_or(|it| it == Ordered::Integer);
        let native = Native::of(sql_type.base).filter(is_spelled_natively);
        native.map_or_else(|| Self::cast(sql_type), Self::Native)
    }

    pub fn cast(sql_type: SqlType) -> Self {
        let conversion = Conversion::to_text(sql_type.base);
        let known = (sql_type.is_enum() && conversion.is_constant()).then(HashMap::new);
        Self::Cast(Box::new(TextCast { conversion, known }))
    }

    /// Whether the type is passed by value, and each value keeps its label while the catalogs do.
    pub fn spells_bits(&self) -> bool {
        match self {
            Self::Native(native) | Self::Number(native, _) => {
                matches!(native, Native::Boolean | Native::SmallInt | Native::Int | Native::BigInt)
            }
            Self::Money(_) => false,
            Self::Cast(cast) => cast.known.is_some(),
        }
    }

    /// `None` where a cast gives NULL.
    #[inline(always)]
    pub fn label<'a>(&'a mut self, value: Typed<'a>) -> Option<Cow<'a, [u8]>> {
        match self {
            Self::Native(native) => Some(native.label(value)),
            Self::Number(native, column) => Some(column.respell(native.label(value))),
            Self::Money(decimals) => {
                Some(money::label(value.word() as i64, *decimals).into_bytes().into())
            }
            Self::Cast(cast) => cast.apply(value),
        }
    }
}

impl TextCast {
    fn apply<'a>(&'a mut self, value: Typed<'a>) -> Option<Cow<'a, [u8]>> {
        let Self { conversion, known } = self;
        let mut call = || conversion.text(value).map(to_utf8);
        let Some(known) = known else { return call() };
        let label = known.entry(value.word() as u32).or_insert_with(|| call().map(Cow::into_owned));
        label.as_deref().map(Cow::Borrowed)
    }
}
