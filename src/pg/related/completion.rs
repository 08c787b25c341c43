//! Gives a row that is to be scored the derived columns that it lacks.

use pgrx::pg_sys;

use super::Deriver;
use super::keys::{KeyFields, KeyReader, key_type, lacks_key, parameter_type};
use crate::pg::errors::*;
use crate::pg::ffi::encoding::from_utf8;
use crate::pg::ffi::jsonb::Item;
use crate::pg::ffi::{Field, Node, Row, Typed, WiderRows};
use crate::pg::score::Missing;
use crate::pg::value::native::Native;
use crate::pg::value::{Reader, SqlType};
use crate::related::{AsOf, Clock, Derivation, Derived};
use crate::table::Ordered;

#[derive(Default)]
pub struct Completion {
    /// Whether the call runs for each row of one statement. PL/pgSQL runs other calls again in later
    /// statements, for which a policy or a view may show other events.
    is_in_scan: bool,
    deriver: Option<Deriver>,
    /// What rows of one shape lack, if anything.
    known: Option<(u64, Option<Lack>)>,
    rows: WiderRows,
}

struct Lack {
    fields: KeyFields,
    keys: Vec<RowKey>,
    /// The places of the derived columns.
    columns: Vec<usize>,
}

/// Reads one column of a key.
struct RowKey {
    name: String,
    partner: (SqlType, KeyReader),
    /// For a field of another type than its partner's, which goes through its text.
    as_text: Option<Reader>,
    own: Option<KeyReader>,
    spelling: Option<Vec<u8>>,
}

fn is_from_scan(node: Node) -> bool {
    node.cast::<pg_sys::Var>().is_some()
        || node
            .cast::<pg_sys::Param>()
            .is_some_and(|it| it.paramkind == pg_sys::ParamKind::PARAM_EXEC)
        || node.any_child(&mut is_from_scan)
}

fn cannot_read(column: &str) -> Report {
    Report::new(ERRCODE_UNDEFINED_COLUMN, format!("row has no column {}", quoted(column)))
        .detail("The model derives it from related tables, which an exported model cannot read.")
        .hint("Pass the rows of the query that vkf_features_query() writes.")
}

impl RowKey {
    /// `None` for a key that only names the entity.
    fn new(name: &str, field: Option<&Field>, deriver: &Deriver) -> Option<Self> {
        let partner = deriver.partner(name)?;
        let own = field.filter(|it| key_type(it) == key_type(partner)).map(KeyReader::new);
        let as_text = field.filter(|_| own.is_none()).map(|it| Reader::as_text(it.type_oid));
        let parsed = Field { type_oid: parameter_type(partner), ..partner.clone() };
        let partner = (SqlType::of(parsed.type_oid), KeyReader::new(&parsed));
        Some(Self { name: name.into(), partner, as_text, own, spelling: None })
    }

    fn read_text(&mut self, text: Option<String>) {
        self.spelling = text.map(|text| {
            let (mut key, (sql_type, reader)) = (Vec::new(), &mut self.partner);
            reader.write(sql_type.parse(&text), &mut key);
            key
        });
    }

    fn read(&mut self, value: Option<Typed>) {
        match (&mut self.own, value) {
            (Some(reader), Some(value)) => {
                let key = self.spelling.get_or_insert_default();
                key.clear();
                reader.write(value, key);
            }
            _ => {
                let label = self.as_text.as_mut().and_then(|it| it.read_label(value));
                let text = label.map(|it| String::from_utf8_lossy(it).into_owned());
                self.read_text(text);
            }
        }
    }
}

fn derive(deriver: &mut Deriver, keys: &[RowKey], as_of: i64) -> Result<()> {
    deriver.derive(|name| keys.iter().find(|it| it.name == *name)?.spelling.as_deref(), as_of)
}

impl Completion {
    pub fn start(&mut self, row: Option<Node>) {
        self.is_in_scan = row.is_some_and(is_from_scan);
    }

    pub fn forget(&mut self) {
        self.deriver.iter_mut().for_each(Deriver::forget);
    }

    /// Only a stored model may read related tables (`may_read`). With `missing => 'null'`, a row
    /// without a key stays as it is.
    #[inline(never)]
    pub fn complete<'a>(
        &'a mut self,
        row: Row<'a>,
        derivation: &Derivation,
        may_read: bool,
        missing: Missing,
    ) -> Result<Row<'a>> {
        if !self.is_in_scan {
            self.forget();
        }
        if let Some(object) = row.json() {
            let text = self.complete_json(object, derivation, may_read, missing)?;
            return Ok(text
                .map_or(row, |it| Row::of_json(SqlType::of(pg_sys::JSONBOID).parse(&it).json())));
        }
        if self.known.as_ref().is_none_or(|it| it.0 != row.shape) {
            self.known = Some((row.shape, self.bind(&row, derivation, may_read, missing)?));
        }
        let (Some((_, Some(lack))), Some(deriver)) = (&mut self.known, &mut self.deriver) else {
            return Ok(row);
        };
        for key in &mut lack.keys {
            let field = lack.fields.keys.iter().find(|it| it.name == key.name);
            key.read(field.and_then(|it| row.get(it.position)));
        }
        let moment = |(field, as_of): &(Field, AsOf)| {
            let native = if as_of.clock == Clock::Date {
                Native::Date
            } else {
                Native::Clock(Ordered::Timestamp)
            };
            as_of.micros(row.get(field.position).map(|it| native.key(it, Ordered::Timestamp)))
        };
        derive(deriver, &lack.keys, lack.fields.as_of.as_ref().map_or(Ok(0), moment)?)?;
        let value = |&place: &usize| deriver.value(place, Typed::text);
        Ok(self.rows.widen(&row, lack.columns.iter().map(value)))
    }

    fn deriver(&mut self, derivation: &Derivation) -> Result<&mut Deriver> {
        Ok(match &mut self.deriver {
            Some(deriver) => deriver,
            empty => empty.insert(Deriver::new(derivation)?),
        })
    }

    /// Whether a row that has the columns of these names is to be completed.
    fn is_needed(
        derivation: &Derivation,
        has: impl Fn(&str) -> bool,
        may_read: bool,
        missing: Missing,
    ) -> Result<bool> {
        let Some(lacking) = derivation.columns.iter().find(|it| !has(&it.name)) else {
            return Ok(false);
        };
        match (may_read, derivation.source_columns().into_iter().find(|it| !has(it)), missing) {
            (true, None, _) => Ok(true),
            // A missing `as_of` is always an error: a history without a moment would look like an
            // empty one.
            (true, Some(key), _) if !derivation.key_columns().contains(&key) => Err(lacks_key(key)),
            (_, _, Missing::Null) => Ok(false),
            (true, Some(key), _) => Err(lacks_key(key)),
            (false, ..) => Err(cannot_read(&lacking.name)),
        }
    }

    fn bind(
        &mut self,
        row: &Row,
        derivation: &Derivation,
        may_read: bool,
        missing: Missing,
    ) -> Result<Option<Lack>> {
        let has = |name: &str| row.fields.iter().any(|it| it.name == name);
        if !Self::is_needed(derivation, has, may_read, missing)? {
            return Ok(None);
        }
        let (fields, deriver) =
            (KeyFields::find(derivation, row.fields)?, self.deriver(derivation)?);
        let keys =
            fields.keys.iter().filter_map(|it| RowKey::new(&it.name, Some(it), deriver)).collect();
        let columns = Vec::from_iter(
            (0..derivation.columns.len()).filter(|&it| !has(&derivation.columns[it].name)),
        );
        let typed = |column: &Derived| {
            let (_, oid) = column.sql_type(&derivation.paths[column.path]);
            (column.name.clone(), oid.into())
        };
        self.rows = WiderRows::new(row, columns.iter().map(|&it| typed(&derivation.columns[it])));
        Ok(Some(Lack { fields, keys, columns }))
    }

    /// The text of the object with all derived columns, unless it stays as it is.
    fn complete_json(
        &mut self,
        object: Item,
        derivation: &Derivation,
        may_read: bool,
        missing: Missing,
    ) -> Result<Option<String>> {
        let mut starts = Vec::new();
        let members = object.members(&mut starts);
        let member = |name: &str| members.get(&from_utf8(name), &mut 0);
        if !Self::is_needed(derivation, |it| member(it).is_some(), may_read, missing)? {
            return Ok(None);
        }
        let (deriver, text) = (self.deriver(derivation)?, |name: &str| member(name)?.text());
        let mut keys = Vec::from_iter(
            derivation.key_columns().into_iter().filter_map(|it| RowKey::new(it, None, deriver)),
        );
        keys.iter_mut().for_each(|key| key.read_text(text(&key.name)));
        let moment = |as_of: &AsOf| {
            let ordered =
                if as_of.clock == Clock::Zoned { Ordered::TimestampTz } else { Ordered::Timestamp };
            let value = text(&as_of.column)
                .map(|it| SqlType::for_ordered(ordered).parse(&it).word() as i64);
            AsOf { clock: Clock::Timestamp, ..as_of.clone() }.micros(value)
        };
        derive(deriver, &keys, derivation.as_of.as_ref().map_or(Ok(0), moment)?)?;
        let mut derived = serde_json::Map::new();
        for (place, column) in
            derivation.columns.iter().enumerate().filter(|it| member(&it.1.name).is_none())
        {
            let value = deriver
                .value(place, |label| serde_json::Value::from(String::from_utf8_lossy(label)));
            derived.insert(column.name.clone(), value.unwrap_or_default());
        }
        // Both objects have members: the key, and what the row lacks.
        let (own, derived) = (object.json_text(), serde_json::Value::Object(derived).to_string());
        Ok(Some(format!("{}, {}", &own[..own.len() - 1], &derived[1..])))
    }
}
