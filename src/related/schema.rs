//! What the catalog and the user say about the source and the related tables.

use std::collections::BTreeMap;

use super::{Clock, Error, InputKind};
use crate::table::CatalogName;

/// The source is the first table. It is listed again if it is also among the related tables.
pub struct Schema {
    pub tables: Vec<SchemaTable>,
}

pub struct SchemaTable {
    /// The table's OID.
    pub id: u32,
    pub name: CatalogName,
    pub columns: Vec<SchemaColumn>,
    pub primary_key: Vec<String>,
    pub foreign_keys: Vec<ForeignKey>,
}

pub struct SchemaColumn {
    pub name: String,
    /// `None` if nothing can be derived from its type.
    pub kind: Option<InputKind>,
    /// Columns with the same number can be linked. `None` if the type cannot be a key.
    pub key_type: Option<u32>,
}

pub struct ForeignKey {
    pub columns: Vec<String>,
    pub parent: u32,
    pub parent_columns: Vec<String>,
}

/// The options of a training that shape the paths.
#[derive(Default)]
pub struct Hints {
    pub target: String,
    pub as_of: Option<String>,
    /// `None` takes a link, or a table's time, away.
    pub links: BTreeMap<String, Option<String>>,
    pub times: BTreeMap<String, Option<String>>,
    /// Columns of the source, and others as `table.column`.
    pub exclude: Vec<String>,
}

impl SchemaTable {
    pub fn column(&self, name: &str) -> Option<&SchemaColumn> {
        self.columns.iter().find(|it| it.name == name)
    }

    pub(super) fn clock(&self, column: &str) -> Option<Clock> {
        match self.column(column)?.kind? {
            InputKind::Date(clock) => Some(clock),
            _ => None,
        }
    }

    /// `None` unless all the columns are there and can be keys.
    pub(super) fn key_types(&self, columns: &[String]) -> Option<Vec<u32>> {
        columns.iter().map(|name| self.column(name)?.key_type).collect()
    }

    /// Some columns as `table.column`, which is how users write them in `links`.
    pub(super) fn spell(&self, columns: &[String]) -> String {
        format!("{}.{}", self.name.name, columns.join(","))
    }

    fn spellings(&self) -> [String; 2] {
        [format!("{}.{}", self.name.schema, self.name.name), self.name.name.clone()]
    }
}

impl Schema {
    pub fn source(&self) -> &SchemaTable {
        &self.tables[0]
    }

    /// The place of a related table.
    pub(super) fn listed(&self, id: u32) -> Option<usize> {
        (1..self.tables.len()).find(|&it| self.tables[it].id == id)
    }

    /// The one table that a user's name stands for, with or without its schema.
    pub(super) fn table(&self, option: &'static str, name: &str) -> Result<&SchemaTable, Error> {
        let found = self.tables.iter().filter(|it| it.spellings().iter().any(|it| it == name));
        only(found, |it| it.id).ok_or_else(|| Error::UnknownName { option, name: name.into() })
    }

    /// Reads `table.column`, or `table.first,second` for a key of several columns.
    pub fn columns(
        &self,
        option: &'static str,
        text: &str,
    ) -> Result<(&SchemaTable, Vec<String>), Error> {
        let found = self.tables.iter().filter_map(|table| {
            let mut rests = table.spellings().into_iter();
            let rest = rests.find_map(|it| text.strip_prefix(&it)?.strip_prefix('.'))?;
            let columns: Vec<String> = match table.column(rest) {
                Some(_) => vec![rest.into()],
                None => rest.split(',').map(|it| it.trim().into()).collect(),
            };
            columns.iter().all(|it| table.column(it).is_some()).then_some((table, columns))
        });
        only(found, |it| it.0.id).ok_or_else(|| Error::UnknownName { option, name: text.into() })
    }
}

/// The first item, if all items have the same `id`.
fn only<T>(mut items: impl Iterator<Item = T>, id: impl Fn(&T) -> u32) -> Option<T> {
    let first = items.next()?;
    items.all(|it| id(&it) == id(&first)).then_some(first)
}
