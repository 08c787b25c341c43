//! The source's keys and `as_of`. A key is held as its canonical spelling, so equal keys have equal
//! text.

use std::io::Write;

use pgrx::pg_sys::{self, Oid};

use super::catalog::input_kind;
use crate::pg::errors::*;
use crate::pg::ffi::{Field, FieldsByName, Typed};
use crate::pg::value::native::Native;
use crate::pg::value::{Reader, SqlType};
use crate::related::{AsOf, Clock, Derivation, InputKind};
use crate::table::ordered::plain_decimal;
use crate::table::{Cell, Column, ColumnSpec, Kind, Ordered, Scalar, Scaling, Table};

/// The type as which a column is compared with others. `None` unless equal values are spelled alike.
pub fn key_type(field: &Field) -> Option<Oid> {
    let sql_type = SqlType::of(field.type_oid);
    match (sql_type.kind(field.collation), Native::of(sql_type.base)) {
        (Kind::Scalar(Scalar::Ordered(Ordered::Integer)), _) => Some(pg_sys::INT8OID),
        (Kind::Scalar(Scalar::Ordered(Ordered::Real | Ordered::Double | Ordered::Interval)), _) => {
            None
        }
        (Kind::Scalar(Scalar::Text), Some(_)) => Some(pg_sys::TEXTOID),
        (Kind::Scalar(Scalar::Text | Scalar::Boolean | Scalar::Ordered(_)), _) => {
            Some(sql_type.base)
        }
        _ => None,
    }
}

/// The type that the text of a key is read as, to be compared with this column.
pub fn parameter_type(field: &Field) -> Oid {
    let base = SqlType::of(field.type_oid).base;
    key_type(field).filter(|_| base != pg_sys::BPCHAROID).unwrap_or(base)
}

/// The spec of a column that holds a part of a key as labels. Its name starts with NUL, so no
/// column of a table has the same.
fn key_spec(field: &Field) -> ColumnSpec {
    ColumnSpec {
        name: format!("\0{}", field.name),
        scaling: Scaling::Nominal,
        ..SqlType::spec(field)
    }
}

fn one_spelling(label: &[u8], is_numeric: bool) -> &[u8] {
    let plain = || plain_decimal(str::from_utf8(label).ok()?);
    is_numeric.then(plain).flatten().map_or(label, str::as_bytes)
}

pub struct KeyReader {
    reader: Reader,
    native: Option<Native>,
}

impl KeyReader {
    pub fn new(field: &Field) -> Self {
        let native = Native::of(SqlType::of(field.type_oid).base);
        Self { reader: Reader::new(&key_spec(field), field.type_oid), native }
    }

    /// Adds a value's spelling to a key.
    #[inline]
    pub fn write(&mut self, value: Typed, key: &mut Vec<u8>) {
        match self.native {
            Some(native @ (Native::SmallInt | Native::Int | Native::BigInt)) => {
                write!(key, "{}", native.key(value, Ordered::Integer)).expect("a vector can grow");
            }
            native => {
                let label = self.reader.read_label(Some(value)).unwrap_or_default();
                key.extend_from_slice(one_spelling(label, native == Some(Native::Numeric)));
            }
        }
    }
}

/// The fields of a source that say whose history is wanted, and as of when.
pub struct KeyFields {
    /// Each column of the derivation's source keys, once.
    pub keys: Vec<Field>,
    pub as_of: Option<(Field, AsOf)>,
}

/// What the [`KeyFields`] hold in the rows of a table.
pub struct SourceKeys {
    columns: Vec<(String, Column)>,
    /// Each row's `as_of` in microseconds, or 0 if there is no `as_of`.
    pub as_of: Vec<i64>,
}

pub fn lacks_key(column: &str) -> Report {
    Report::new(ERRCODE_UNDEFINED_COLUMN, format!("row has no column {}", quoted(column)))
        .detail("The model needs it to read the related tables.")
        .hint("Add the column, or pass the rows of the query that vkf_features_query() writes.")
}

impl AsOf {
    pub(super) fn micros(&self, key: Option<i64>) -> Result<i64> {
        key.and_then(|it| self.clock.micros(it)).ok_or_else(|| {
            let message = format!("column {} is NULL or infinite in a row", quoted(&self.column));
            Report::new(ERRCODE_NULL_VALUE_NOT_ALLOWED, message)
                .detail(
                    "It is the column of \"as_of\", and without a moment no history can be read.",
                )
                .hint("Give each row a moment, or leave such rows out.")
        })
    }
}

impl KeyFields {
    pub fn find(derivation: &Derivation, fields: &[Field]) -> Result<Self> {
        let by_name = FieldsByName::new(fields);
        let find = |name: &String| by_name.find(name)?.cloned().ok_or_else(|| lacks_key(name));
        let keys = derivation.key_columns().into_iter().map(find).collect::<Result<_>>()?;
        let as_of = |as_of: &AsOf| {
            let field = find(&as_of.column)?;
            match input_kind(&field) {
                Some(InputKind::Date(clock)) if clock.agrees_with(as_of.clock) => {
                    Ok((field, AsOf { clock, ..as_of.clone() }))
                }
                _ => Err(other_clock(as_of, &field)),
            }
        };
        Ok(Self { keys, as_of: derivation.as_of.as_ref().map(as_of).transpose()? })
    }

    /// The fields, with the specs by which they are read beside a source's features.
    pub fn with_specs(&self) -> impl Iterator<Item = (Field, ColumnSpec)> {
        let moment = |(field, _): &(Field, AsOf)| {
            (field.clone(), ColumnSpec { name: "\0".into(), ..SqlType::spec(field) })
        };
        self.keys.iter().map(|it| (it.clone(), key_spec(it))).chain(self.as_of.iter().map(moment))
    }

    /// Takes the key columns out of a table that was read with [`Self::with_specs`].
    pub fn take(&self, table: &mut Table) -> Result<SourceKeys> {
        let mut take = |spec: &ColumnSpec| {
            let place = table.columns.iter().rposition(|it| it.spec.name == spec.name);
            table.columns.remove(place.expect("it was read"))
        };
        let mut columns =
            Vec::from_iter(self.with_specs().map(|(field, spec)| (field.name, take(&spec))));
        let as_of = match &self.as_of {
            Some((_, as_of)) => {
                let (_, Column { cells, .. }) = columns.pop().expect("it was read last");
                (0..table.rows).map(|row| as_of.micros(cells.key(row))).collect::<Result<_>>()?
            }
            None => vec![0; table.rows],
        };
        for (_, column) in
            columns.iter_mut().filter(|it| it.1.spec.kind.ordered() == Some(Ordered::Numeric))
        {
            let mut plain = Column::new(column.spec.clone());
            let label = |row| {
                column.label_bytes(row).map_or(Cell::Null, |it| Cell::Label(one_spelling(it, true)))
            };
            (0..table.rows).for_each(|row| plain.cells.push(label(row)));
            *column = plain;
        }
        Ok(SourceKeys { columns, as_of })
    }
}

impl SourceKeys {
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|it| it.0 == name).map(|it| &it.1)
    }

    pub fn columns(&self, key: &[String]) -> Vec<&Column> {
        key.iter().filter_map(|name| self.column(name)).collect()
    }
}

fn other_clock(as_of: &AsOf, field: &Field) -> Report {
    let (wanted, now) = match as_of.clock {
        Clock::Zoned => ("timestamp with time zone", "now()"),
        _ => ("date or timestamp without time zone", "localtimestamp"),
    };
    let message =
        format!("column {} has type {}", quoted(&field.name), SqlType::of(field.type_oid).name());
    Report::new(ERRCODE_DATATYPE_MISMATCH, message)
        .detail(format!("It is the column of \"as_of\", which the model knows as a {wanted}."))
        .hint(format!("Cast it, or give {now} for the present."))
}
