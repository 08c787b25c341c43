//! Reads the members of a JSON object as the cells of a model's columns.

use pgrx::PgTryBuilder;
use pgrx::pg_sys::panic::CaughtError;
use pgrx::pg_sys::{self, Datum};

use super::json_leaves::read_leaves;
use super::reader::mismatch;
use super::size::check_room_for_item;
use super::{Reader, SqlType};
use crate::pg::errors::{ERRCODE_DATA_EXCEPTION, PgSqlErrorCode, Report, Result, quoted};
use crate::pg::sql::encoding::{from_utf8, to_utf8};
use crate::pg::sql::jsonb::{Content, Node};
use crate::scale::{Cell, ColumnSpec, Kind, Ordered, Scalar, Texts};

pub struct MemberReader {
    /// The column's name in the database's encoding.
    pub key: Vec<u8>,
    /// Of the column or, for an array, of the text that holds a whole array.
    whole: ScalarReader,
    element: Option<ScalarReader>,
    items: Texts,
}

/// Reads a JSON scalar with a type's input function, or more directly where that gives the same.
struct ScalarReader {
    column: String,
    input: SqlType,
    parsed: Reader,
    number: Option<Reader>,
    label: Vec<u8>,
}

impl ScalarReader {
    fn new(spec: &ColumnSpec, input: SqlType) -> Self {
        // A `real` must be rounded as its input function rounds it.
        let takes_numeric =
            spec.kind.ordered().is_some_and(|it| it.is_number() && it != Ordered::Real);
        let number = takes_numeric.then(|| Reader::new(spec, pg_sys::NUMERICOID));
        Self {
            column: spec.name.clone(),
            input,
            parsed: Reader::new(spec, input.base),
            number,
            label: Vec::new(),
        }
    }

    fn read(&mut self, node: Node) -> Result<Cell<'_>> {
        match (node.content(), &mut self.number) {
            (Content::String(text), _)
                if matches!(self.input.base, pg_sys::TEXTOID | pg_sys::VARCHAROID) =>
            {
                self.label.clear();
                self.label.extend_from_slice(&to_utf8(text));
                Ok(Cell::Label(&self.label))
            }
            // SAFETY: the reader was made for `numeric`.
            (Content::Number(number), Some(reader)) => unsafe { reader.read(Some(number)) },
            _ => {
                let value =
                    node.text().map(|text| parse(self.input, &self.column, &text)).transpose()?;
                // SAFETY: the reader was made for the type that parsed the text.
                unsafe { self.parsed.read(value) }
            }
        }
    }
}

/// The server's own message names neither the column nor, for integers, its type.
fn parse(input: SqlType, column: &str, text: &str) -> Result<Datum> {
    let refuse = |error: CaughtError| {
        match &error {
            // A built-in input function holds nothing that an abort would have to release.
            CaughtError::PostgresError(cause) if is_data_exception(cause.sql_error_code()) => {
                Err(Report::new(cause.sql_error_code(), format!("invalid value {} for column \"{column}\"", quoted(text)))
                    .hint("Write it as PostgreSQL prints a value of the column's type, with dates as in 2024-12-31."))
            }
            _ => error.rethrow(),
        }
    };
    PgTryBuilder::new(|| Ok(input.parse(text))).catch_others(refuse).execute()
}

/// The low twelve bits of an SQLSTATE are its class.
fn is_data_exception(code: PgSqlErrorCode) -> bool {
    code as i32 & 0xfff == ERRCODE_DATA_EXCEPTION as i32
}

impl MemberReader {
    pub fn new(spec: &ColumnSpec) -> Self {
        let input = SqlType::for_input(spec);
        let element = match (spec.kind, input.element()) {
            (Kind::Array(scalar), Some(element)) => {
                let element_spec =
                    ColumnSpec { kind: Kind::Scalar(scalar), ..ColumnSpec::labels(&spec.name) };
                Some(ScalarReader::new(&element_spec, SqlType::of(element)))
            }
            _ => None,
        };
        Self {
            key: from_utf8(&spec.name).into_owned(),
            whole: ScalarReader::new(spec, input),
            element,
            items: Texts::default(),
        }
    }

    pub fn read(&mut self, spec: &ColumnSpec, member: Node) -> Result<Cell<'_>> {
        match (member.content(), &mut self.element) {
            (Content::Null, _) => return Ok(Cell::Null),
            _ if spec.kind.is_json() => read_leaves(member, &mut self.items)?,
            (Content::Array, Some(reader)) => {
                self.items.clear();
                let mut pending = vec![member];
                while let Some(node) = pending.pop() {
                    check_room_for_item(&self.items)?;
                    if let Content::Array = node.content() {
                        pending.extend(node.children());
                    } else if let Cell::Label(item) = reader.read(node)? {
                        self.items.push(item);
                    }
                }
            }
            (Content::Array | Content::Object, _) if spec.kind != Kind::Scalar(Scalar::Other) => {
                return Err(mismatch(spec, "a JSON array or object"));
            }
            _ => return self.whole.read(member),
        }
        Ok(Cell::Items(&self.items))
    }
}
