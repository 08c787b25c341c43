//! Describes the source and the related tables to the engine.

use pgrx::pg_sys::{self, Oid};

use super::keys::key_type;
use crate::pg::errors::Result;
use crate::pg::ffi::builtins::money_decimals;
use crate::pg::ffi::rights::CATALOG_ONLY;
use crate::pg::ffi::{Field, Relation, Snapshot, encoding, spi};
use crate::pg::value::SqlType;
use crate::pg::value::native::Native;
use crate::related::{Clock, ForeignKey, InputKind, Schema, SchemaColumn, SchemaTable};
use crate::table::CatalogName;

/// An index that covers all rows of its table.
pub struct Index {
    pub table: CatalogName,
    pub columns: Vec<String>,
    pub is_unique: bool,
}

/// What can be derived from a column, going by its type.
pub fn input_kind(field: &Field) -> Option<InputKind> {
    let sql_type = SqlType::of(field.type_oid);
    Some(match Native::of(sql_type.base) {
        Some(Native::SmallInt | Native::Int) => InputKind::Whole,
        Some(Native::BigInt | Native::Real | Native::Double | Native::Numeric) => {
            InputKind::Number(0)
        }
        Some(Native::Boolean) => InputKind::Flag,
        Some(Native::Text | Native::PaddedText) => InputKind::Label,
        Some(native) => InputKind::Date(Clock::of(native.ordered()?)?),
        None if sql_type.base == pg_sys::MONEYOID => InputKind::Money(money_decimals()),
        None if sql_type.base == pg_sys::UUIDOID || sql_type.is_enum() || sql_type.is_citext() => {
            InputKind::Label
        }
        None => return None,
    })
}

pub fn describe(relations: &[&Relation]) -> Result<(Schema, Vec<Index>)> {
    let column = |field: Field| SchemaColumn {
        kind: input_kind(&field),
        key_type: key_type(&field).map(Oid::to_u32),
        name: field.name,
    };
    let table = |relation: &&Relation| SchemaTable {
        id: relation.oid().to_u32(),
        name: relation.full_name(),
        columns: relation.fields().into_iter().map(column).collect(),
        primary_key: Vec::new(),
        foreign_keys: Vec::new(),
    };
    let (mut tables, mut indexes) = (Vec::from_iter(relations.iter().map(table)), Vec::new());
    for (id, kind, columns, parent, parent_columns) in keys_and_indexes(&tables)? {
        for table in tables.iter_mut().filter(|it| it.id == id) {
            let (columns, parent_columns) = (columns.clone(), parent_columns.clone());
            if kind == 'f' {
                table.foreign_keys.push(ForeignKey { columns, parent, parent_columns });
                continue;
            } else if kind == 'p' {
                table.primary_key.clone_from(&columns);
            }
            indexes.push(Index { table: table.name.clone(), columns, is_unique: kind != 'i' });
        }
    }
    Ok((Schema { tables }, indexes))
}

/// A table, the letter of a foreign, primary or unique key or of another index, its columns, and what they point at.
type Entry = (u32, char, Vec<String>, u32, Vec<String>);

/// The tables' keys and indexes, in the order of their columns. A key to a partitioned table has a
/// copy for each partition, which is left out.
fn keys_and_indexes(tables: &[SchemaTable]) -> Result<Vec<Entry>> {
    let ids = Vec::from_iter(tables.iter().map(|it| it.id.to_string())).join(",");
    let names = |table: &str, numbers: &str| {
        format!(
            "ARRAY(SELECT coalesce(attname, '') FROM unnest({numbers}) WITH ORDINALITY numbers (number, place) \
             LEFT JOIN pg_attribute ON (attrelid, attnum) = ({table}, number) ORDER BY place)"
        )
    };
    let text = &format!(
        "SELECT json_build_array(id::int8, kind, {}, parent::int8, {})::text FROM ( \
             SELECT conrelid, 'f', conkey, confrelid, confkey FROM pg_constraint own WHERE contype = 'f' \
             AND NOT EXISTS (SELECT FROM pg_constraint WHERE (oid, conrelid) = (own.conparentid, own.conrelid)) \
             UNION ALL \
             SELECT indrelid, CASE WHEN indisprimary THEN 'p' WHEN indisunique THEN 'u' ELSE 'i' END, \
                 (indkey::int2[])[0:indnkeyatts - 1], 0, NULL FROM pg_index WHERE indisvalid AND indpred IS NULL \
         ) entries (id, kind, numbers, parent, parent_numbers) WHERE id = ANY ('{{{ids}}}') ORDER BY numbers, parent",
        names("id", "numbers"),
        names("parent", "parent_numbers"),
    );
    let (query, mut entries) = (
        spi::Query { text, types: &[pg_sys::TEXTOID], snapshot: |_| Ok(Snapshot::latest()) },
        Vec::new(),
    );
    spi::with_settings(CATALOG_ONLY, || {
        spi::stream(query, &mut |row| {
            let json = row.get(0).map(|it| encoding::string(it.bytes())).unwrap_or_default();
            entries.push(serde_json::from_str(&json).expect("the query writes such arrays"));
            true
        })
    })?;
    Ok(entries)
}
