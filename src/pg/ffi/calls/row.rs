//! Reads a function's `row` argument: a table's row, any record or a JSON object.

use pgrx::pg_sys::{self, Datum, NullableDatum, Oid};

use super::addressed::{self, AddressedRows, Demand};
use super::generated::GeneratedColumns;
use super::packed::{self, Pack};
use crate::pg::ffi::jsonb::{Content, Item};
use crate::pg::ffi::report::*;
use crate::pg::ffi::{
    Any, Arg, Description, Field, OwnedDescription, Tuple, TupleBuffer, Typed, changes, types,
};

/// Takes apart the row argument of one call site.
pub struct RowSource {
    /// The call site and the position of the argument that this source reads.
    place: (u64, u8),
    form: Form,
    /// The base type of the field at each position.
    bases: Vec<Oid>,
    fields: Vec<Field>,
    /// A number that changes whenever `fields` do, as they can from one anonymous record to the
    /// next.
    shape: u64,
    values: Vec<NullableDatum>,
}

enum Form {
    /// Passed column by column. It holds the bytes of the pack's names.
    Packed(Vec<u8>),
    /// Passed by address. It holds the bytes of the pack's names.
    Addressed(Vec<u8>, Box<AddressedRows>),
    Record(Record),
    Json(Oid),
}

#[derive(Default)]
struct Record {
    known: Option<KnownType>,
    generated: GeneratedColumns,
    buffer: TupleBuffer,
}

/// The type of the last record.
struct KnownType {
    type_and_modifier: (Oid, i32),
    /// The server's number for its layout, which ALTER TYPE changes even during a statement.
    layout: u64,
    /// The count of the catalogs' changes when `layout` was last compared.
    compared_at: u64,
    description: OwnedDescription,
}

/// One row, valid during one call.
pub struct Row<'a> {
    /// The values by position. Empty if the row is JSON.
    values: &'a [NullableDatum],
    bases: &'a [Oid],
    json: Option<Item<'a>>,
    pub fields: &'a [Field],
    pub shape: u64,
}

impl RowSource {
    pub fn new(argument: Arg<Any>) -> Result<Self> {
        use pg_sys::{JSONBOID, JSONOID, TEXTOID, UNKNOWNOID, VARCHAROID};
        let (form, fields) = match (pack_in(argument)?, types::base(argument.actual_type())) {
            (Some(pack), _) if let Some(table) = addressed::table_in(&pack) => {
                let (rows, fields) = AddressedRows::new(table, pack.names()?)?;
                (Form::Addressed(pack.name_bytes().to_vec(), rows), fields)
            }
            (Some(pack), _) => (Form::Packed(pack.name_bytes().to_vec()), pack.fields()?),
            (_, given @ (JSONBOID | JSONOID | TEXTOID | VARCHAROID | UNKNOWNOID)) => {
                (Form::Json(given), Vec::new())
            }
            (_, given) if types::is_row(given) => (Form::Record(Record::default()), Vec::new()),
            (_, given) => return Err(not_a_row(&format!("It has type {}.", types::name(given)))),
        };
        Ok(Self {
            place: argument.place(),
            form,
            bases: bases_of(&fields),
            fields,
            shape: 1,
            values: Vec::new(),
        })
    }

    /// Makes this source read the argument of another call site, and returns whether it can.
    pub fn adopt(&mut self, argument: Arg<Any>) -> bool {
        let suits = self.place == argument.place() || self.suits(argument);
        if suits {
            self.place = argument.place();
            if let Form::Addressed(_, rows) = &mut self.form {
                rows.forget();
            }
        }
        suits
    }

    fn suits(&self, argument: Arg<Any>) -> bool {
        match &self.form {
            Form::Packed(names) => pack_in(argument).ok().flatten().is_some_and(|pack| {
                pack.name_bytes() == names
                    && pack.types().eq(self.fields.iter().map(|it| it.type_oid))
            }),
            Form::Addressed(names, rows) => pack_in(argument).ok().flatten().is_some_and(|pack| {
                pack.name_bytes() == names && addressed::table_in(&pack) == Some(rows.named_table)
            }),
            Form::Json(given) => argument.actual_type() == *given,
            Form::Record(Record { known, .. }) => {
                known.as_ref().is_some_and(|it| argument.actual_type() == it.type_and_modifier.0)
                    && matches!(pack_in(argument), Ok(None))
            }
        }
    }

    #[inline(always)]
    pub fn is_addressed(&self) -> bool {
        matches!(self.form, Form::Addressed(..))
    }

    /// The page of a row that is passed by its address, if most of its rows are being asked for.
    #[inline(always)]
    pub fn dense_page<'a>(&'a mut self, argument: Arg<Any>) -> Result<Option<DensePage<'a>>> {
        let Form::Addressed(_, rows) = &mut self.form else { return Ok(None) };
        assert!(self.place == argument.place(), "the source is that of another argument");
        // SAFETY: the form was chosen for the argument's expression, which is never NULL.
        unsafe { rows.seek(argument.datum().expect("a call of vkf_columns has a value")) }?;
        Ok((rows.demand() == Demand::Most).then(|| DensePage {
            rows,
            fields: &self.fields,
            bases: &self.bases,
        }))
    }

    /// `None` for a NULL row. In a trigger, the generated columns whose names are `is_wanted` are
    /// computed.
    #[inline(always)]
    pub fn row<'a>(
        &'a mut self,
        argument: Arg<'a, Any>,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Option<Row<'a>>> {
        assert!(self.place == argument.place(), "the source is that of another argument");
        let Some(datum) = argument.datum() else { return Ok(None) };
        // SAFETY: the form was chosen for the argument's type and expression.
        let (values, json) = unsafe {
            match &mut self.form {
                Form::Packed(_) => (packed::columns(datum, &mut self.values), None),
                Form::Addressed(_, rows) => {
                    rows.seek(datum)?;
                    rows.read_row(&mut self.values)?;
                    (&self.values[..], None)
                }
                Form::Json(given) => match json_object(Item::root(datum, *given))? {
                    None => return Ok(None),
                    object => (&[][..], object),
                },
                Form::Record(record) => {
                    let mut generated = None;
                    let tuple = record.deform(datum, |row_type, description| {
                        generated = Some(GeneratedColumns::new(
                            row_type,
                            description.attributes(),
                            is_wanted,
                        ));
                        (self.fields, self.shape) = (Field::all_of(description), self.shape + 1);
                        self.bases = bases_of(&self.fields);
                    });
                    self.values.clear();
                    self.values.extend(tuple.nullable_datums());
                    if let Some(generated) = generated {
                        record.generated = generated;
                    }
                    record.generated.fill(&mut self.values)?;
                    (&self.values[..], None)
                }
            }
        };
        Ok(Some(Row { values, bases: &self.bases, json, fields: &self.fields, shape: self.shape }))
    }
}

/// The page of the present row.
pub struct DensePage<'a> {
    pub rows: &'a mut AddressedRows,
    fields: &'a [Field],
    bases: &'a [Oid],
}

impl DensePage<'_> {
    /// A row that has the fields and no values, for binding readers.
    pub fn blank_row(&self) -> Row<'_> {
        Row { values: &[], bases: self.bases, json: None, fields: self.fields, shape: 1 }
    }

    /// The present row, with NULL in all but the fields that `find_columns` was told to pass.
    #[inline(always)]
    pub fn passed_row(&mut self) -> Row<'_> {
        let values = self.rows.passed_values();
        Row { values, bases: self.bases, json: None, fields: self.fields, shape: 1 }
    }
}

fn bases_of(fields: &[Field]) -> Vec<Oid> {
    let mut bases = vec![Oid::INVALID; fields.last().map_or(0, |last| last.position + 1)];
    fields.iter().for_each(|field| bases[field.position] = types::base(field.type_oid));
    bases
}

fn pack_in(argument: Arg<'_, Any>) -> Result<Option<Pack<'_>>> {
    argument.expression().map_or(Ok(None), Pack::of)
}

impl Record {
    /// Takes a record apart. It first calls `on_new_type` if the last record had another type.
    ///
    /// # Safety
    /// `datum` is a composite value. It and the current memory context outlast the result.
    unsafe fn deform(
        &mut self,
        datum: Datum,
        on_new_type: impl FnOnce(Oid, Description),
    ) -> Tuple<'_> {
        // SAFETY: a composite value names its own type.
        unsafe {
            let header = pg_sys::pg_detoast_datum(datum.cast_mut_ptr())
                .cast::<pg_sys::HeapTupleHeaderData>();
            let pg_sys::DatumTupleFields { datum_typeid, datum_typmod, .. } =
                (*header).t_choice.t_datum;
            let (type_and_modifier, now) = ((datum_typeid, datum_typmod), changes::count());
            let layout = || pg_sys::assign_record_type_identifier(datum_typeid, datum_typmod);
            self.known.take_if(|it| {
                it.type_and_modifier != type_and_modifier
                    || it.compared_at != now && it.layout != layout()
            });
            let KnownType { description, compared_at, .. } = self.known.get_or_insert_with(|| {
                let (layout, description) =
                    (layout(), OwnedDescription::of(datum_typeid, datum_typmod));
                on_new_type(datum_typeid, description.get());
                KnownType { type_and_modifier, layout, compared_at: now, description }
            });
            *compared_at = now;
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

impl<'a> Row<'a> {
    /// The value of one of the row's `fields`, by its position.
    #[inline(always)]
    pub fn get(&self, position: usize) -> Option<Typed<'a>> {
        let value = self.values.get(position).filter(|it| !it.isnull)?.value;
        // SAFETY: the source has noted the types of this row's fields.
        Some(unsafe { Typed::new(value, self.bases[position]) })
    }

    /// The bits of a field that is passed by value, and whether it is NULL instead.
    #[inline(always)]
    pub fn word(&self, position: usize) -> (u64, bool) {
        let NullableDatum { value, isnull } = self.values[position];
        (value.value() as u64, isnull)
    }

    #[inline(always)]
    pub fn json(&self) -> Option<Item<'a>> {
        self.json
    }

    pub fn of_json(object: Item<'a>) -> Self {
        Self { values: &[], bases: &[], json: Some(object), fields: &[], shape: 1 }
    }
}

/// Appends further fields to rows of one shape.
#[derive(Default)]
pub struct WiderRows {
    shape: u64,
    own: usize,
    fields: Vec<Field>,
    bases: Vec<Oid>,
    values: Vec<NullableDatum>,
}

impl WiderRows {
    /// For rows like `row`, and fields of these names and types.
    pub fn new(row: &Row, added: impl Iterator<Item = (String, Oid)>) -> Self {
        let field =
            |((name, type_oid), position)| Field { name, position, type_oid, ..Field::default() };
        let own = row.bases.len();
        let fields = Vec::from_iter(row.fields.iter().cloned().chain(added.zip(own..).map(field)));
        Self { shape: row.shape, own, bases: bases_of(&fields), fields, values: Vec::new() }
    }

    pub fn widen<'a>(
        &'a mut self,
        row: &Row<'a>,
        added: impl Iterator<Item = Option<Typed<'a>>>,
    ) -> Row<'a> {
        assert!(
            row.shape == self.shape && row.bases == &self.bases[..self.own],
            "the row has another shape"
        );
        self.values.clear();
        self.values.extend_from_slice(&row.values[..self.own]);
        self.values.extend(added.zip(&self.bases[self.own..]).map(|(value, &base)| {
            NullableDatum {
                value: value.map_or(Datum::null(), |it| it.datum_of(base)),
                isnull: value.is_none(),
            }
        }));
        Row {
            values: &self.values,
            bases: &self.bases,
            json: None,
            fields: &self.fields,
            shape: self.shape,
        }
    }
}
