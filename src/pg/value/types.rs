//! The server's types, as the scales see them.

use pgrx::pg_sys::{self, Oid};

use super::native::Native;
use crate::pg::errors::PgSqlErrorCode;
use crate::pg::ffi::builtins::{self, money_decimals};
use crate::pg::ffi::types::{self, is_builtin};
use crate::pg::ffi::{Field, Typed, server};
use crate::table::{ColumnSpec, Kind, Ordered, Reading, Scalar, Scaling};

/// A type, looked at through any domains.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SqlType {
    pub base: Oid,
    is_domain: bool,
}

impl SqlType {
    pub fn of(oid: Oid) -> Self {
        let base = types::base(oid);
        Self { base, is_domain: base != oid }
    }

    pub fn name(self) -> String {
        types::name(self.base)
    }

    fn category(self) -> u8 {
        server::get_typtype(self.base) as u8
    }

    pub fn is_enum(self) -> bool {
        !is_builtin(self.base) && self.category() == pg_sys::TYPTYPE_ENUM
    }

    /// Whether the type is a base type that is not built in. Only a superuser can make one, so its
    /// name and its casts can be trusted.
    fn is_of_extension(self) -> bool {
        !is_builtin(self.base) && self.category() == pg_sys::TYPTYPE_BASE
    }

    pub fn is_citext(self) -> bool {
        self.is_of_extension() && self.name() == "citext"
    }

    pub fn element(self) -> Option<Oid> {
        Some(server::get_element_type(self.base)).filter(|&it| it != pg_sys::InvalidOid)
    }

    /// The array type with these elements, or else `text[]`.
    pub fn array(self) -> Self {
        let array = server::get_array_type(self.base);
        Self::of(if array == pg_sys::InvalidOid { pg_sys::TEXTARRAYOID } else { array })
    }

    /// The function of the type's own cast to `text`.
    pub fn text_cast(self) -> Option<Oid> {
        types::cast_function(self.base, pg_sys::TEXTOID)
    }

    /// Whether parallel workers may call the casts that reading a value may need.
    pub fn is_read_in_parallel(self) -> bool {
        if Native::of(self.base).is_some() {
            return true;
        }
        let of_element = self.element().and_then(|element| Self::of(element).text_cast());
        let mut casts = [self.text_cast(), self.floats_cast(), of_element].into_iter().flatten();
        casts.all(|cast| server::func_parallel(cast) as u8 == pg_sys::PROPARALLEL_SAFE)
    }

    /// The function by which a type of an extension, such as pgvector's, becomes a `real[]`.
    pub fn floats_cast(self) -> Option<Oid> {
        (self.is_of_extension() && self.element().is_none())
            .then(|| types::cast_function(self.base, pg_sys::FLOAT4ARRAYOID))?
    }

    /// The OID of the built-in type that has the same values, if there is one.
    pub fn builtin(self) -> Option<u32> {
        let plain = match is_builtin(self.base) {
            true => self,
            false => Some(Self::of(self.element()?))
                .filter(|element| is_builtin(element.base) && element.element().is_none())?
                .array(),
        };
        Some(plain.base.to_u32())
    }

    pub fn kind(self, collation: Oid) -> Kind {
        match self.base {
            pg_sys::TSVECTOROID => Kind::Lexemes,
            pg_sys::BITOID | pg_sys::VARBITOID => Kind::Bits,
            pg_sys::JSONOID => Kind::Json,
            pg_sys::JSONBOID => Kind::Jsonb,
            base if Native::of(base).is_some() => Kind::Scalar(self.scalar(collation)),
            _ => match self.element() {
                Some(element) => Kind::Array(Self::of(element).scalar(collation)),
                None => Kind::Scalar(self.scalar(collation)),
            },
        }
    }

    fn scalar(self, collation: Oid) -> Scalar {
        let is_default =
            collation == pg_sys::InvalidOid || collation == pg_sys::DEFAULT_COLLATION_OID;
        if !is_default && !server::get_collation_isdeterministic(collation) {
            return Scalar::CollatedText;
        }
        match (self.base, Native::of(self.base)) {
            (_, Some(Native::Boolean)) => Scalar::Boolean,
            (_, Some(native)) => native.ordered().map_or(Scalar::Text, Scalar::Ordered),
            (
                pg_sys::NAMEOID
                | pg_sys::UUIDOID
                | pg_sys::BYTEAOID
                | pg_sys::TIMETZOID
                | pg_sys::DATERANGEOID
                | pg_sys::TSRANGEOID
                | pg_sys::TSTZRANGEOID
                | pg_sys::INT4RANGEOID
                | pg_sys::INT8RANGEOID,
                _,
            ) => Scalar::Text,
            // A domain over an enum has no equality with a bare literal, and a cast gives no label.
            _ if self.is_enum() && !self.is_domain && self.text_cast().is_none() => Scalar::Text,
            _ => Scalar::Other,
        }
    }

    /// Whether values can be equal to one another, and so can be categories. Rows, points, XML
    /// and references to catalog entries are not.
    pub fn is_usable(self) -> bool {
        let scalar = self.element().map_or(self, Self::of);
        let has_own_scale =
            !matches!(self.kind(pg_sys::InvalidOid), Kind::Scalar(_) | Kind::Array(_))
                || self.floats_cast().is_some();

        let is_reference = is_builtin(scalar.base) && scalar.name().starts_with("reg");
        has_own_scale
            || types::has_equality(scalar.base) && !types::is_row(scalar.base) && !is_reference
    }

    /// The description of a column of this type, with its default scale.
    pub fn spec(field: &Field) -> ColumnSpec {
        let sql_type = Self::of(field.type_oid);
        ColumnSpec {
            builtin_type: sql_type.builtin(),
            ..ColumnSpec::new(&field.name, sql_type.kind(field.collation), &sql_type.name())
        }
    }

    /// Like [`Self::spec`], with the reading that the type gives a whole column.
    pub fn feature_spec(field: &Field) -> ColumnSpec {
        let (sql_type, number) = (Self::of(field.type_oid), Scalar::Ordered);
        let (kind, reading, scaling) = if sql_type.base == pg_sys::MONEYOID {
            let reading = Reading::Money(money_decimals());
            (Kind::Scalar(number(Ordered::Numeric)), reading, Scaling::Interval)
        } else if sql_type.element().map(|it| Self::of(it).base) == Some(pg_sys::MONEYOID) {
            (
                Kind::Array(number(Ordered::Numeric)),
                Reading::Money(money_decimals()),
                Scaling::Items,
            )
        } else if sql_type.floats_cast().is_some() {
            (Kind::Array(number(Ordered::Real)), Reading::Floats, Scaling::Vector)
        } else {
            return Self::spec(field);
        };
        ColumnSpec { kind, reading, scaling, ..Self::spec(field) }
    }

    /// The type whose input function reads a column's values from JSON. A model may come from
    /// anywhere, so this is only ever a built-in type, whose input runs no user's code.
    pub fn for_input(spec: &ColumnSpec) -> Self {
        let recorded =
            spec.builtin_type.map(Oid::from).filter(|&oid| is_builtin(oid)).map(Self::of);
        let is_plain = |it: &Self| {
            [pg_sys::TYPTYPE_BASE, pg_sys::TYPTYPE_RANGE, pg_sys::TYPTYPE_MULTIRANGE]
                .contains(&it.category())
        };
        Self::of(match (spec.kind, recorded.filter(is_plain)) {
            _ if spec.scaling == Scaling::Flag && !spec.is_text() => pg_sys::TEXTOID,
            _ if spec.reading.is_parsed() || spec.reading.has_words() => pg_sys::TEXTOID,
            (Kind::Scalar(Scalar::Ordered(ordered)), _) => Self::for_ordered(ordered).base,
            (Kind::Array(Scalar::Ordered(ordered)), _) => Self::for_ordered(ordered).array().base,
            (Kind::Scalar(Scalar::Boolean), _) => pg_sys::BOOLOID,
            (Kind::Array(Scalar::Boolean), _) => pg_sys::BOOLARRAYOID,
            (Kind::Scalar(_) | Kind::Array(_), Some(recorded)) => recorded.base,
            (Kind::Scalar(_), None) => pg_sys::TEXTOID,
            (Kind::Array(_), None) => pg_sys::TEXTARRAYOID,
            (Kind::Lexemes, _) => pg_sys::TSVECTOROID,
            (Kind::Bits, _) => pg_sys::VARBITOID,
            (Kind::Json | Kind::Jsonb, _) => pg_sys::JSONBOID,
        })
    }

    /// Integers are read as `numeric`, since JSON does not tell 2 from 2.0.
    pub fn for_ordered(ordered: Ordered) -> Self {
        Self::of(match ordered {
            Ordered::Real => pg_sys::FLOAT4OID,
            Ordered::Double => pg_sys::FLOAT8OID,
            Ordered::Integer | Ordered::Numeric => pg_sys::NUMERICOID,
            Ordered::Date => pg_sys::DATEOID,
            Ordered::Time => pg_sys::TIMEOID,
            Ordered::Timestamp => pg_sys::TIMESTAMPOID,
            Ordered::TimestampTz => pg_sys::TIMESTAMPTZOID,
            Ordered::Interval => pg_sys::INTERVALOID,
        })
    }

    /// Like [`Self::parse`] for a built-in type, but bad text gives the code of its error.
    pub fn try_parse<'a>(self, text: &str) -> Result<Typed<'a>, PgSqlErrorCode> {
        builtins::catching_bad_input(|| self.parse(text)).map_err(|(code, _)| code)
    }

    /// Reads text with the type's input function, into the current memory context.
    pub fn parse<'a>(self, text: &str) -> Typed<'a> {
        builtins::parse(self.base, text)
    }
}
