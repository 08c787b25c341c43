//! Reads the members of a JSON object as the cells of a model's columns.

use pgrx::pg_sys;

use crate::pg::errors::*;
use crate::pg::ffi::Typed;
use crate::pg::ffi::encoding::{from_utf8, string, to_utf8};
use crate::pg::ffi::jsonb::{Content, Item};
use crate::pg::value::decoder::mismatch;
use crate::pg::value::json_leaves::{read_leaves, read_numbers};
use crate::pg::value::native::{Native, boolean_label};
use crate::pg::value::reader::Shortcut;
use crate::pg::value::size::check_room_for_item;
use crate::pg::value::{Reader, SqlType, money, numeric};
use crate::table::{
    Cell, ColumnSpec, Kind, MAX_POSITIONS, Oddities, Ordered, Reading, Scalar, Scaling, Texts,
    float_key,
};

pub struct MemberReader {
    /// The column's name in the database's encoding.
    pub key: Vec<u8>,
    /// The member's index in the last object, which is tried first in the next.
    pub place: usize,
    /// Reads the column's value or, for an array, a text that holds the whole array.
    whole: ScalarReader,
    element: Option<ScalarReader>,
    items: Texts,
    keys: Vec<Option<i64>>,
    /// Whether the column may be an array or a document on the nominal scale.
    may_be_nested: bool,
}

/// Reads a JSON value with a type's input function, or more directly where that gives the same.
struct ScalarReader {
    column: String,
    input: SqlType,
    is_integer: bool,
    is_as_in_sql: bool,
    is_formatted: bool,
    /// The decimals of `money`.
    decimals: Option<u8>,
    parsed: Reader,
    label: Vec<u8>,
}

impl ScalarReader {
    fn new(spec: &ColumnSpec, input: SqlType) -> Self {
        let parsed = Reader::new(spec, input.base);
        let is_integer =
            spec.kind.ordered() == Some(Ordered::Integer) && spec.scaling != Scaling::Flag;
        let is_as_in_sql = spec.oddities == Oddities::AsInSql;
        let decimals =
            if let Reading::Money(decimals) = spec.reading { Some(decimals) } else { None };
        Self {
            column: spec.name.clone(),
            input,
            is_integer,
            is_as_in_sql,
            is_formatted: matches!(spec.reading, Reading::Formatted(_)),
            decimals,
            parsed,
            label: Vec::new(),
        }
    }

    fn read<'a>(&'a mut self, node: Item<'a>) -> Result<Cell<'a>> {
        let Self { column, input, is_integer, is_as_in_sql, is_formatted, decimals, parsed, label } =
            self;
        let direct = match (node.content(), input.base) {
            (Content::String(text), pg_sys::TEXTOID | pg_sys::VARCHAROID) => {
                label.clear();
                label.extend_from_slice(&to_utf8(text));
                let cell = Cell::Label(label);
                return parsed.converter.as_mut().map_or(Ok(cell), |it| it.convert(cell));
            }
            (Content::Array, pg_sys::TEXTOID) => {
                // An array of a type that is not built in. It prints as the `text[]` of its
                // elements does.
                let texts = SqlType::of(pg_sys::TEXTARRAYOID);
                let (array, mut reader) =
                    (parse(texts, column, node)?, Reader::as_text(texts.base));
                label.clear();
                label.extend_from_slice(reader.read_label(array).unwrap_or_default());
                return Ok(Cell::Label(label));
            }
            (Content::String(text), _) if let Some(decimals) = *decimals => {
                let text = string(text);
                let refuse = || invalid(ERRCODE_INVALID_TEXT_REPRESENTATION, &text, column);
                let amount = money::respell(&text, decimals).ok_or_else(refuse)?;
                Some(input.try_parse(&amount).map_err(|_| refuse())?)
            }
            (Content::String(text), pg_sys::TSVECTOROID) if !*is_as_in_sql && is_prose(text) => {
                return Err(raw_text(column, &string(text)));
            }
            // pgvector prints brackets.
            (
                Content::String([b'[', numbers @ .., b']']),
                pg_sys::FLOAT4ARRAYOID | pg_sys::FLOAT8ARRAYOID,
            ) if !*is_as_in_sql => {
                let array = format!("{{{}}}", string(numbers));
                Some(input.try_parse(&array).map_err(|code| invalid(code, &array, column))?)
            }
            (Content::String(b"NaN"), _) if *is_integer && !*is_as_in_sql => return Ok(Cell::Null),
            // As a `numeric`, "NaN" would pass for the largest integer.
            (Content::String(text), _) if *is_integer && !text.iter().any(u8::is_ascii_digit) => {
                return Err(invalid(ERRCODE_INVALID_TEXT_REPRESENTATION, &string(text), column));
            }
            // A JSON number is in JSON's notation, whatever format the column's texts have.
            (Content::Number(number), _) if *is_formatted => {
                return Ok(Cell::Key(numeric::key(number, false)));
            }
            (Content::Number(number), pg_sys::NUMERICOID) => Some(number.into()),
            (Content::Number(number), pg_sys::FLOAT4OID | pg_sys::FLOAT8OID) => {
                numeric::to_float(number, input.base)
            }
            _ => None,
        };
        let value = if direct.is_some() { direct } else { parse(*input, column, node)? };
        parsed.read(value)
    }
}

fn parse(input: SqlType, column: &str, node: Item) -> Result<Option<Typed<'static>>> {
    let Some(text) = input_text(input, column, node)? else { return Ok(None) };
    input.try_parse(&text).map(Some).map_err(|code| invalid(code, &text, column))
}

/// The server's own message names neither the column nor, for integers, its type.
fn invalid(code: PgSqlErrorCode, text: &str, column: &str) -> Report {
    let hint = match code {
        ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE => {
            "Keep it within the range of the type that the column had in training."
        }
        _ => {
            "Write it as PostgreSQL prints a value of the column's type, with dates as in 2024-12-31."
        }
    };
    Report::new(code, format!("invalid value {} for column \"{column}\"", quoted(text))).hint(hint)
}

/// Whether text has a word that is neither quoted nor placed. A `tsvector` prints none.
fn is_prose(text: &[u8]) -> bool {
    let is_placed =
        |word: &[u8]| word.array_windows().any(|[a, b]| *a == b':' && b.is_ascii_digit());
    let unquoted = text.split(|&byte| byte == b'\'').step_by(2);
    let mut words = unquoted.flat_map(|part| part.split(u8::is_ascii_whitespace));
    words.any(|word| !word.is_empty() && !is_placed(word))
}

/// The error for plain text in place of a `tsvector`. The type's input function would accept the
/// text, and stem nothing.
fn raw_text(column: &str, text: &str) -> Report {
    let message = format!("invalid value {} for column \"{column}\"", quoted(text));
    Report::new(ERRCODE_INVALID_TEXT_REPRESENTATION, message)
        .detail("The model was trained on a tsvector, and this is plain text.")
        .hint("Apply to_tsvector() as in training, or train on the text itself.")
}

/// Undoes `to_jsonb`: the text from which the input function makes the value again.
fn input_text(input: SqlType, column: &str, node: Item) -> Result<Option<String>> {
    Ok(match node.content() {
        Content::Null => None,
        _ if is_json(input) => Some(node.json_text()),
        Content::Array => Some(array_text(input, column, node, 1)?),
        Content::Object => return Err(lost_text(column)),
        _ if input.base == pg_sys::INTERVALOID => node.text().map(with_both_signs),
        _ => node.text(),
    })
}

fn array_text(input: SqlType, column: &str, array: Item, depth: u32) -> Result<String> {
    let element = SqlType::of(input.element().unwrap_or(pg_sys::TEXTOID));
    let mut texts = Texts::default();
    for child in array.children() {
        check_room_for_item(&texts)?;
        let text = match child.content() {
            Content::Array if depth == pg_sys::MAXDIM => return Err(lost_text(column)),
            Content::Array if !is_json(element) => array_text(input, column, child, depth + 1)?,
            _ => input_text(element, column, child)?.map_or("NULL".into(), |text| {
                format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
            }),
        };
        texts.push(text.as_bytes());
    }
    let texts: Vec<_> = texts.iter().map(String::from_utf8_lossy).collect();
    Ok(format!("{{{}}}", texts.join(if element.base == pg_sys::BOXOID { ";" } else { "," })))
}

fn is_json(sql_type: SqlType) -> bool {
    matches!(sql_type.base, pg_sys::JSONOID | pg_sys::JSONBOID)
}

/// The style `sql_standard` prints `-1 2:00:00`, and means the sign for the hours too.
fn with_both_signs(interval: String) -> String {
    let is_whole = |text: &str| text.parse::<u32>().is_ok();
    match interval.strip_prefix('-').and_then(|rest| rest.split_once(' ')) {
        Some((days, time))
            if is_whole(days)
                && time.bytes().all(|byte| byte.is_ascii_digit() || b":.".contains(&byte)) =>
        {
            format!("-{days} -{time}")
        }
        _ => interval,
    }
}

/// A JSON object keeps neither the order nor the types of a composite value's fields.
fn lost_text(column: &str) -> Report {
    Report::new(ERRCODE_DATATYPE_MISMATCH, format!("column \"{column}\" has an incompatible type"))
        .detail("The model compares it by its text, which nested JSON does not give.")
        .hint("Cast the value to text before it becomes JSON, or pass the row itself.")
}

impl MemberReader {
    pub fn new(spec: &ColumnSpec) -> Self {
        let input = SqlType::for_input(spec);
        let element = match (spec.kind, input.element()) {
            (Kind::Array(scalar), Some(element)) => {
                let is_vector = spec.scaling == Scaling::Vector;
                let scaling = if is_vector { Scaling::Interval } else { Scaling::Nominal };
                let element_spec =
                    ColumnSpec { kind: Kind::Scalar(scalar), scaling, ..spec.clone() };
                Some(ScalarReader::new(&element_spec, SqlType::of(element)))
            }
            _ => None,
        };
        Self {
            key: from_utf8(&spec.name).into_owned(),
            place: 0,
            whole: ScalarReader::new(spec, input),
            element,
            items: Texts::default(),
            keys: Vec::new(),
            may_be_nested: spec.kind == Kind::Scalar(Scalar::Other)
                || spec.kind == Kind::Scalar(Scalar::CollatedText) && input.element().is_some(),
        }
    }

    /// Passes a member's cell to `receive`, as [`Reader::read_into`] does.
    #[inline(always)]
    pub fn read_into(
        &mut self,
        spec: &ColumnSpec,
        member: Item,
        mut receive: impl FnMut(Cell),
    ) -> Result<()> {
        match (member.content(), self.whole.parsed.shortcut) {
            (Content::String(text), Shortcut::Utf8) => receive(Cell::Label(text)),
            (Content::Boolean(truth), Shortcut::Boolean) => {
                receive(Cell::Label(boolean_label(truth)))
            }
            (Content::Number(number), _) if let Some(keys) = self.whole.parsed.numeric_keys() => {
                let key = keys.key(number.into());
                if let Some(key) = key { receive(Cell::Key(key)) } else { receive(Cell::Null) }
            }
            (Content::Number(number), Shortcut::Key(Native::Double, Ordered::Double))
                if let Some(value) = number.with_bytes(numeric::short_value) =>
            {
                receive(Cell::Key(float_key(value)))
            }
            _ => receive(self.read(spec, member)?),
        }
        Ok(())
    }

    #[inline(never)]
    fn read<'a>(&'a mut self, spec: &ColumnSpec, member: Item<'a>) -> Result<Cell<'a>> {
        match (member.content(), &mut self.element) {
            (Content::Null, _) => return Ok(Cell::Null),
            _ if spec.kind.is_json() => read_leaves(member, &mut self.items)?,
            _ if spec.reading == Reading::JsonNumbers => {
                read_numbers(member, &mut self.keys);
                return Ok(Cell::Vector(&self.keys));
            }
            (Content::Array, Some(reader)) if spec.scaling == Scaling::Vector => {
                self.keys.clear();
                for node in member.children().take(MAX_POSITIONS) {
                    // One subscript finds nothing in an array of several dimensions.
                    if let Content::Array = node.content() {
                        return Ok(Cell::Vector(&[]));
                    }
                    let cell = reader.read(node)?;
                    self.keys.push(if let Cell::Key(key) = cell { Some(key) } else { None });
                }
                return Ok(Cell::Vector(&self.keys));
            }
            (Content::Array, Some(reader)) => {
                self.items.clear();
                let mut pending = Vec::from_iter(member.children());
                while let Some(node) = pending.pop() {
                    check_room_for_item(&self.items)?;
                    // An element that is itself JSON may be an array, and is not a dimension.
                    if matches!(node.content(), Content::Array) && !is_json(reader.input) {
                        pending.extend(node.children());
                    } else if let Cell::Label(item) = reader.read(node)? {
                        self.items.push(item);
                    }
                }
            }
            (Content::Array | Content::Object, _) if !self.may_be_nested => {
                return Err(mismatch(spec, "a JSON array or object"));
            }
            _ => return self.whole.read(member),
        }
        Ok(Cell::Items(&self.items))
    }
}
