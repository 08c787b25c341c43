//! Matches a model's columns with the fields of rows, by name.

use super::json_row::MemberReader;
use crate::pg::errors::*;
use crate::pg::ffi::encoding::from_utf8;
use crate::pg::ffi::jsonb::Item;
use crate::pg::ffi::{FieldsByName, Row};
use crate::pg::value::Reader;
use crate::table::{Cell, ColumnSpec, Kind, Scalar};

/// What to do about a column that the model was trained on and the row lacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Missing {
    #[default]
    Error,
    Null,
}

impl Missing {
    #[inline(always)]
    pub fn parse(text: &[u8]) -> Result<Self> {
        match text {
            b"error" => Ok(Self::Error),
            b"null" => Ok(Self::Null),
            _ => Err(out_of_range("missing", "\"error\" or \"null\"")),
        }
    }

    fn check(self, column: &str) -> Result<()> {
        match self {
            Self::Null => Ok(()),
            Self::Error => Err(Report::new(
                ERRCODE_UNDEFINED_COLUMN,
                format!("row has no column \"{column}\""),
            )
            .detail("The model was trained on it, and columns match by name.")
            .hint("Add the column to the row, or pass missing => 'null' to read it as NULL.")),
        }
    }
}

/// Reads the columns of one model from rows.
#[derive(Default)]
pub struct RowReader {
    /// The shape of the rows that the readers suit.
    shape: u64,
    /// The model's column, the position of the row's field and its reader.
    fields: Vec<(usize, usize, Reader)>,
    /// The model's columns that the rows lack.
    absent: Vec<usize>,
    members: Vec<MemberReader>,
    member_starts: Vec<u32>,
}

impl RowReader {
    /// Passes the cell of each column that `is_used` to `receive`. Unused columns are not even
    /// detoasted.
    #[inline(always)]
    pub fn read(
        &mut self,
        row: &Row,
        columns: &[ColumnSpec],
        missing: Missing,
        is_used: impl Fn(usize) -> bool,
        mut receive: impl FnMut(usize, Cell),
    ) -> Result<()> {
        if let Some(object) = row.json() {
            return self.read_json(object, columns, missing, &is_used, receive);
        }
        if !self.suits(row) {
            self.bind(row, columns, missing, &is_used)?;
        }
        self.absent.iter().for_each(|&column| receive(column, Cell::Null));
        for (column, position, reader) in &mut self.fields {
            reader.read_into(
                row.get(*position),
                #[inline(always)]
                |cell| receive(*column, cell),
            )?;
        }
        Ok(())
    }

    /// The columns in which rows have had a value that listed rules do not allow for.
    pub fn take_oddities(&mut self) -> impl Iterator<Item = usize> {
        self.fields
            .iter_mut()
            .filter_map(|(column, _, reader)| reader.take_oddity().then_some(*column))
    }

    #[inline(always)]
    pub(super) fn suits(&self, row: &Row) -> bool {
        self.shape == row.shape
    }

    /// Whether this reader has no column left to read.
    #[inline(always)]
    pub(super) fn is_idle(&self) -> bool {
        self.fields.is_empty() && self.absent.is_empty()
    }

    pub(super) fn positions(&self) -> impl Iterator<Item = usize> {
        self.fields.iter().map(|field| field.1)
    }

    /// Offers each field's column, position and reader, and keeps the readers that come back.
    pub(super) fn give_up(
        &mut self,
        mut offer: impl FnMut(usize, usize, Reader) -> Option<Reader>,
    ) {
        let kept =
            |(column, position, reader)| Some((column, position, offer(column, position, reader)?));
        self.fields = std::mem::take(&mut self.fields).into_iter().filter_map(kept).collect();
    }

    #[cold]
    pub(super) fn bind(
        &mut self,
        row: &Row,
        columns: &[ColumnSpec],
        missing: Missing,
        is_used: &dyn Fn(usize) -> bool,
    ) -> Result<()> {
        *self = Self::default();
        let by_name = FieldsByName::new(row.fields);
        for (column, spec) in columns.iter().enumerate() {
            let Some(field) = by_name.find(&spec.name)? else {
                missing.check(&spec.name)?;
                self.absent.extend(is_used(column).then_some(column));
                continue;
            };
            let reader = Reader::new(spec, field.type_oid);
            if is_used(column) || reader.is_mismatch() {
                self.fields.push((column, field.position, reader));
            }
        }
        self.shape = row.shape;
        Ok(())
    }

    #[inline(always)]
    fn read_json(
        &mut self,
        object: Item,
        columns: &[ColumnSpec],
        missing: Missing,
        is_used: impl Fn(usize) -> bool,
        mut receive: impl FnMut(usize, Cell),
    ) -> Result<()> {
        if self.members.is_empty() {
            self.members = columns.iter().map(MemberReader::new).collect();
        }
        let members = object.members(&mut self.member_starts);
        for (column, (spec, reader)) in columns.iter().zip(&mut self.members).enumerate() {
            // Only free-form columns may be skipped. The others are checked even if no rule uses
            // them.
            let is_free_form = matches!(
                spec.kind,
                Kind::Json | Kind::Jsonb | Kind::Scalar(Scalar::Other) | Kind::Array(Scalar::Other)
            );
            match members.get(&reader.key, &mut reader.place) {
                Some(member) if is_used(column) || !is_free_form => reader.read_into(
                    spec,
                    member,
                    #[inline(always)]
                    |cell| receive(column, cell),
                )?,
                Some(_) => {}
                None => {
                    missing.check(&spec.name)?;
                    receive(column, Cell::Null);
                }
            }
        }
        Ok(())
    }
}

/// A row's value in a column as text, for people to read.
pub fn shown_value(row: &Row, column: &str) -> Option<String> {
    if let Some(object) = row.json() {
        return object.members(&mut Vec::new()).get(&from_utf8(column), &mut 0)?.text();
    }
    let field = row.fields.iter().find(|field| field.name == column)?;
    let mut reader = Reader::as_text(field.type_oid);
    reader.read_label(row.get(field.position)).map(|it| String::from_utf8_lossy(it).into_owned())
}
