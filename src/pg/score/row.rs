//! Reads a function's `row` argument: a table's row, any record or a JSON object.

use pgrx::pg_sys::{self, Datum, NullableDatum, Oid};

use super::packed::{self, Pack};
use crate::pg::errors::*;
use crate::pg::ffi::encoding::from_utf8;
use crate::pg::ffi::jsonb::{Content, Item};
use crate::pg::ffi::{Any, Arg, Description, OwnedDescription, Tuple, TupleBuffer, Value};
use crate::pg::relation::Field;
use crate::pg::value::{Reader, SqlType};

/// Takes apart the row argument of one call site.
pub struct RowSource {
    form: Form,
    fields: Vec<Field>,
    /// Changes whenever `fields` do, as they can from one anonymous record to the next.
    shape: u64,
    values: Vec<NullableDatum>,
}

enum Form {
    /// With the bytes of its names.
    Packed(Vec<u8>),
    Record(Record),
    Json(Oid),
}

#[derive(Default)]
struct Record {
    /// The last record's type and modifier, and their description.
    known: Option<((Oid, i32), OwnedDescription)>,
    buffer: TupleBuffer,
}

/// One row, valid during one call.
pub struct Row<'a> {
    /// By position, unless the row is JSON.
    pub values: &'a [NullableDatum],
    json: Option<Item<'a>>,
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
                values: Vec::new(),
            });
        }
        let given = SqlType::of(argument.actual_type());
        let form = match given.base {
            pg_sys::JSONBOID
            | pg_sys::JSONOID
            | pg_sys::TEXTOID
            | pg_sys::VARCHAROID
            | pg_sys::UNKNOWNOID => Form::Json(given.base),
            _ if given.is_row() => Form::Record(Record::default()),
            _ => return Err(not_a_row(&format!("It has type {}.", given.name()))),
        };
        Ok(Self { form, fields: Vec::new(), shape: 1, values: Vec::new() })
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
            Form::Record(Record { known, .. }) => {
                known.as_ref().is_some_and(|((row_type, _), _)| argument.actual_type() == *row_type)
                    && matches!(pack_in(argument), Ok(None))
            }
        }
    }

    /// `None` for a NULL row.
    ///
    /// # Safety
    /// `argument` is the argument that this source was made for.
    #[inline(always)]
    pub unsafe fn row<'a>(&'a mut self, argument: Arg<'a, Any>) -> Result<Option<Row<'a>>> {
        let Some(datum) = argument.datum() else { return Ok(None) };
        // SAFETY: the form was chosen for the argument's type and expression.
        let (values, json) = unsafe {
            match &mut self.form {
                Form::Packed(_) => (packed::columns(datum, &mut self.values), None),
                Form::Json(given) => match json_object(Item::root(datum, *given))? {
                    None => return Ok(None),
                    object => (&[][..], object),
                },
                Form::Record(record) => {
                    let tuple = record.deform(datum, |description| {
                        (self.fields, self.shape) = (Field::all_of(description), self.shape + 1);
                    });
                    self.values.clear();
                    self.values.extend(tuple.nullable_datums());
                    (&self.values[..], None)
                }
            }
        };
        Ok(Some(Row { values, json, fields: &self.fields, shape: self.shape }))
    }
}

fn pack_in(argument: Arg<'_, Any>) -> Result<Option<Pack<'_>>> {
    argument.expression().map_or(Ok(None), Pack::of)
}

impl Record {
    /// Takes a record apart, and first tells `on_new_type` if the last one had another type.
    ///
    /// # Safety
    /// `datum` is a composite value. It and the current memory context outlast the result.
    unsafe fn deform(&mut self, datum: Datum, on_new_type: impl FnOnce(Description)) -> Tuple<'_> {
        // SAFETY: a composite value names its own type.
        unsafe {
            let header = pg_sys::pg_detoast_datum(datum.cast_mut_ptr())
                .cast::<pg_sys::HeapTupleHeaderData>();
            let pg_sys::DatumTupleFields { datum_typeid, datum_typmod, .. } =
                (*header).t_choice.t_datum;
            self.known.take_if(|(identity, _)| *identity != (datum_typeid, datum_typmod));
            let (_, description) = self.known.get_or_insert_with(|| {
                let description = OwnedDescription::of(datum_typeid, datum_typmod);
                on_new_type(description.get());
                ((datum_typeid, datum_typmod), description)
            });
            let mut tuple = pg_sys::HeapTupleData {
                t_len: pgrx::varsize_4b(header.cast()) as u32,
                t_data: header,
                ..Default::default()
            };
            self.buffer.deform(&mut tuple, description.get())
        }
    }
}

fn json_object(root: Item) -> Result<Option<Item>> {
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
        self.values.get(position).filter(|it| !it.isnull).map(|it| it.value)
    }

    #[inline(always)]
    pub fn json(&self) -> Option<Item<'_>> {
        self.json
    }

    /// A column's value as text, for people to read.
    pub fn text(&self, column: &str) -> Option<String> {
        if let Some(object) = self.json() {
            return object.members(&mut Vec::new()).get(&from_utf8(column), &mut 0)?.text();
        }
        let field = self.fields.iter().find(|field| field.name == column)?;
        let mut reader = Reader::as_text(field.type_oid);
        // SAFETY: the reader was made for the field's type.
        unsafe { reader.read_label(self.get(field.position)) }
            .map(|it| String::from_utf8_lossy(it).into_owned())
    }
}
