//! Reads a function's `row` argument: a table's row, any record or a JSON object.

use hashbrown::HashMap;
use pgrx::pg_sys::{self, Datum, Oid};

use super::json_row::MemberReader;
use super::packed::{PackedRow, packed_fields};
use super::{Reader, SqlType};
use crate::pg::errors::*;
use crate::pg::relation::Field;
use crate::pg::sql::jsonb::{self, Content, Node};
use crate::pg::sql::{Call, OwnedContext, Value};
use crate::scale::{Cell, ColumnSpec};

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

/// Takes apart the row argument of one call site.
pub struct RowSource {
    form: Form,
    fields: Vec<Field>,
    /// Changes whenever `fields` do, as they can from one anonymous record to the next.
    shape: u64,
}

enum Form {
    Packed,
    Record(Record),
    Json(Oid),
}

struct Record {
    identity: (Oid, i32),
    description: pg_sys::TupleDesc,
    values: Vec<Datum>,
    nulls: Vec<bool>,
    memory: OwnedContext,
}

#[derive(Clone, Copy)]
enum Values<'a> {
    Packed(PackedRow),
    Record(&'a [Datum], &'a [bool]),
    Json(Node),
}

/// One row, valid during one call.
pub struct Row<'a> {
    values: Values<'a>,
    pub fields: &'a [Field],
    pub shape: u64,
}

impl RowSource {
    pub fn new(call: &Call, argument: usize) -> Result<Self> {
        // SAFETY: the expression is that of the running call.
        let packed = call
            .argument_expression(argument)
            .map(|it| unsafe { packed_fields(it) })
            .transpose()?;
        if let Some(fields) = packed.flatten() {
            return Ok(Self { form: Form::Packed, fields, shape: 1 });
        }
        let given = SqlType::of(call.argument_type(argument));
        let form = match given.base {
            pg_sys::JSONBOID
            | pg_sys::JSONOID
            | pg_sys::TEXTOID
            | pg_sys::VARCHAROID
            | pg_sys::UNKNOWNOID => Form::Json(given.base),
            _ if given.is_row() => Form::Record(Record {
                identity: (pg_sys::InvalidOid, 0),
                description: std::ptr::null_mut(),
                values: Vec::new(),
                nulls: Vec::new(),
                memory: OwnedContext::new(),
            }),
            _ => return Err(not_a_row(&format!("It has type {}.", given.name()))),
        };
        Ok(Self { form, fields: Vec::new(), shape: 1 })
    }

    /// `None` for a NULL row.
    ///
    /// # Safety
    /// `argument` is the argument that this source was made for, in the running call.
    #[inline(always)]
    pub unsafe fn row(&mut self, argument: Value) -> Result<Option<Row<'_>>> {
        let Some(datum) = argument else { return Ok(None) };
        // SAFETY: the form was chosen for the argument's type and expression.
        let values = unsafe {
            match &mut self.form {
                Form::Packed => PackedRow::new(datum).map(Values::Packed),
                Form::Json(given) => json_object(datum, *given)?.map(Values::Json),
                Form::Record(record) => {
                    if record.deform(datum) {
                        (self.fields, self.shape) =
                            (Field::all_of(record.description), self.shape + 1);
                    }
                    Some(Values::Record(&record.values, &record.nulls))
                }
            }
        };
        Ok(values.map(|values| Row { values, fields: &self.fields, shape: self.shape }))
    }
}

impl Record {
    /// Fills `values` and `nulls`, and returns whether the record's type is a new one.
    ///
    /// # Safety
    /// `datum` is a composite value.
    unsafe fn deform(&mut self, datum: Datum) -> bool {
        // SAFETY: a composite value names its own type, and the arrays have room for its columns.
        unsafe {
            let header = pg_sys::pg_detoast_datum(datum.cast_mut_ptr())
                .cast::<pg_sys::HeapTupleHeaderData>();
            let identity =
                ((*header).t_choice.t_datum.datum_typeid, (*header).t_choice.t_datum.datum_typmod);
            let is_new = identity != self.identity;
            if is_new {
                let memory = OwnedContext::new();
                self.description =
                    memory.run(|| pg_sys::lookup_rowtype_tupdesc_copy(identity.0, identity.1));
                let columns = (*self.description).natts as usize;
                (self.identity, self.memory) = (identity, memory);
                (self.values, self.nulls) = (vec![Datum::null(); columns], vec![true; columns]);
            }
            let mut tuple = pg_sys::HeapTupleData {
                t_len: pgrx::varsize_4b(header.cast()) as u32,
                t_data: header,
                ..Default::default()
            };
            pg_sys::heap_deform_tuple(
                &mut tuple,
                self.description,
                self.values.as_mut_ptr(),
                self.nulls.as_mut_ptr(),
            );
            is_new
        }
    }
}

/// # Safety
/// `datum` is of type `given`, which is `jsonb` or holds JSON text.
unsafe fn json_object(datum: Datum, given: Oid) -> Result<Option<Node>> {
    // SAFETY: as the caller promises; a bare literal arrives as a C string.
    let root = unsafe {
        Node::root(match given {
            pg_sys::JSONBOID => datum,
            pg_sys::UNKNOWNOID => jsonb::parse(datum.cast_mut_ptr()),
            _ => jsonb::parse(pg_sys::text_to_cstring(datum.cast_mut_ptr())),
        })
    };
    match root.content() {
        Content::Object => Ok(Some(root)),
        Content::Null => Ok(None),
        _ => Err(not_a_row("It is JSON, but not an object.")),
    }
}

fn not_a_row(detail: &str) -> Report {
    Report::new(ERRCODE_DATATYPE_MISMATCH, "\"row\" must be a table row, a record or a JSON object")
        .detail(detail)
        .hint("Pass a row as t.*, or an object such as '{\"age\": 30}'.")
}

impl Row<'_> {
    /// The value of one of the row's `fields`, by its position.
    #[inline(always)]
    pub fn get(&self, position: usize) -> Value {
        match self.values {
            // SAFETY: a packed row has the positions of all its fields.
            Values::Packed(row) if position < self.fields.len() => unsafe { row.get(position) },
            Values::Record(values, nulls) => (!nulls[position]).then(|| values[position]),
            _ => None,
        }
    }

    /// A column's value as text, for people to read.
    pub fn text(&self, column: &str) -> Option<String> {
        if let Values::Json(object) = self.values {
            return object.member(&crate::pg::sql::encoding::from_utf8(column))?.text();
        }
        let field = self.fields.iter().find(|field| field.name == column)?;
        let mut reader = Reader::as_text(field.type_oid);
        // SAFETY: the reader was made for the field's type.
        unsafe { reader.read_label(self.get(field.position)) }
            .map(|it| String::from_utf8_lossy(it).into_owned())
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
}

impl RowReader {
    /// Passes the cell of each column that `is_used` to `receive`. Others are not even detoasted.
    #[inline(always)]
    pub fn read(
        &mut self,
        row: &Row,
        columns: &[ColumnSpec],
        missing: Missing,
        is_used: impl Fn(usize) -> bool,
        mut receive: impl FnMut(usize, Cell),
    ) -> Result<()> {
        if let Values::Json(object) = row.values {
            return self.read_json(object, columns, missing, &is_used, &mut receive);
        }
        if self.shape != row.shape {
            self.bind(row, columns, missing, &is_used)?;
            self.absent.iter().for_each(|&column| receive(column, Cell::Null));
        }
        for (column, position, reader) in &mut self.fields {
            // SAFETY: the reader was made for this field's type.
            unsafe {
                reader.read_into(
                    row.get(*position),
                    #[inline(always)]
                    |cell| receive(*column, cell),
                )?;
            }
        }
        Ok(())
    }

    #[cold]
    fn bind(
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
                self.absent.push(column);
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

    fn read_json(
        &mut self,
        object: Node,
        columns: &[ColumnSpec],
        missing: Missing,
        is_used: &dyn Fn(usize) -> bool,
        receive: &mut dyn FnMut(usize, Cell),
    ) -> Result<()> {
        if self.members.is_empty() {
            self.members = columns.iter().map(MemberReader::new).collect();
        }
        for (column, (spec, reader)) in columns.iter().zip(&mut self.members).enumerate() {
            match object.member(&reader.key) {
                Some(member) if is_used(column) || !spec.kind.is_json() => {
                    receive(column, reader.read(spec, member)?)
                }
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

/// A join's row can have two fields of one name, which is an error only if that name is needed.
pub struct FieldsByName<'a>(HashMap<&'a str, Option<&'a Field>>);

impl<'a> FieldsByName<'a> {
    pub fn new(fields: &'a [Field]) -> Self {
        let mut by_name = HashMap::with_capacity(fields.len());
        for field in fields {
            by_name.entry(&*field.name).and_modify(|known| *known = None).or_insert(Some(field));
        }
        Self(by_name)
    }

    pub fn find(&self, name: &str) -> Result<Option<&'a Field>> {
        let ambiguous = || {
            Report::new(
                ERRCODE_AMBIGUOUS_COLUMN,
                format!("row has more than one column \"{name}\""),
            )
            .hint("Rename or leave out one of them in a subquery.")
        };
        self.0.get(name).map(|field| field.ok_or_else(ambiguous)).transpose()
    }
}
