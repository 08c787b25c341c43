//! Reads a function's `row` argument: a table's row, any record or a JSON object.

use pgrx::pg_sys::{self, Datum, Oid};

use super::packed::{Pack, PackedRow};
use super::{Reader, SqlType};
use crate::pg::errors::*;
use crate::pg::ffi::jsonb::{self, Content, Node};
use crate::pg::ffi::{Any, Arg, OwnedContext, Value};
use crate::pg::relation::Field;

/// Takes apart the row argument of one call site.
pub struct RowSource {
    form: Form,
    fields: Vec<Field>,
    /// Changes whenever `fields` do, as they can from one anonymous record to the next.
    shape: u64,
}

enum Form {
    /// With the bytes of its names.
    Packed(Vec<u8>),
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
    pub fn new(argument: Arg<Any>) -> Result<Self> {
        if let Some(pack) = pack_in(argument)? {
            return Ok(Self {
                form: Form::Packed(pack.name_bytes().to_vec()),
                fields: pack.fields()?,
                shape: 1,
            });
        }
        let given = SqlType::of(argument.actual_type());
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

    /// Whether a source that was made for another call site can serve this one, provided that
    /// the catalogs have not changed since.
    pub fn suits(&self, argument: Arg<Any>) -> bool {
        match &self.form {
            Form::Packed(names) => pack_in(argument).ok().flatten().is_some_and(|pack| {
                pack.name_bytes() == names
                    && pack.types().eq(self.fields.iter().map(|it| it.type_oid))
            }),
            Form::Json(given) => argument.actual_type() == *given,
            Form::Record(Record { identity: (row_type, _), .. }) => {
                argument.actual_type() == *row_type && matches!(pack_in(argument), Ok(None))
            }
        }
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
                Form::Packed(_) => Some(Values::Packed(PackedRow::new(datum))),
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

fn pack_in(argument: Arg<Any>) -> Result<Option<Pack>> {
    // SAFETY: the expression is that of the running call.
    argument.expression().map_or(Ok(None), |it| unsafe { Pack::of(it) })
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

    #[inline(always)]
    pub fn json(&self) -> Option<Node> {
        if let Values::Json(object) = self.values { Some(object) } else { None }
    }

    /// A column's value as text, for people to read.
    pub fn text(&self, column: &str) -> Option<String> {
        if let Some(object) = self.json() {
            return object.member(&crate::pg::ffi::encoding::from_utf8(column))?.text();
        }
        let field = self.fields.iter().find(|field| field.name == column)?;
        let mut reader = Reader::as_text(field.type_oid);
        // SAFETY: the reader was made for the field's type.
        unsafe { reader.read_label(self.get(field.position)) }
            .map(|it| String::from_utf8_lossy(it).into_owned())
    }
}
