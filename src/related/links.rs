//! Which columns point at which table: by the option `links`, by foreign keys, and then by names.

use super::{Error, Hints, Schema, SchemaTable};

#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    pub child: u32,
    pub columns: Vec<String>,
    /// The table that is pointed at. It may be one that is not listed, and so is never read.
    pub parent: u32,
    pub parent_columns: Vec<String>,
}

/// A key that columns of the same names are taken to point at.
struct NamedKey<'s> {
    parent: u32,
    columns: &'s [String],
    parent_columns: &'s [String],
    types: Option<Vec<u32>>,
    /// The lowest rank wins. Listed tables come first, then the source, then tables that only a
    /// foreign key names. Last come the names of columns that point, such as `customer_id` for
    /// `customers.id`.
    rank: u8,
}

impl Schema {
    pub(super) fn links(&self, hints: &Hints) -> Result<Vec<Link>, Error> {
        let (mut links, mut settled) = (Vec::new(), Vec::new());
        for (from, to) in &hints.links {
            let (child, columns) = self.columns("links", from)?;
            settled.push((child.id, columns.clone()));
            if let Some((parent, parent_columns)) =
                to.as_ref().map(|it| self.columns("links", it)).transpose()?
            {
                links.push(Link { child: child.id, columns, parent: parent.id, parent_columns });
            }
        }
        for table in &self.tables {
            for key in &table.foreign_keys {
                let (columns, parent_columns) = (key.columns.clone(), key.parent_columns.clone());
                let link = Link { child: table.id, columns, parent: key.parent, parent_columns };
                if !settled.contains(&(table.id, key.columns.clone())) && !links.contains(&link) {
                    links.push(link);
                }
            }
        }
        settled.extend(links.iter().map(|it| (it.child, it.columns.clone())));
        let by_name = self.links_by_name(&links, &settled)?;
        links.extend(by_name);
        Ok(links)
    }

    fn links_by_name(
        &self,
        known: &[Link],
        settled: &[(u32, Vec<String>)],
    ) -> Result<Vec<Link>, Error> {
        let (keys, mut links) = (self.named_keys(known), Vec::<Link>::new());
        for (place, table) in self.tables.iter().enumerate() {
            let fits = |key: &&NamedKey| {
                let is_settled = |it: &(u32, Vec<String>)| {
                    it.0 == table.id && key.columns.iter().all(|name| it.1.contains(name))
                };
                // A listed table's own key points nowhere, or two tables with one key would point at each other.
                let is_own_key = place > 0 && table.primary_key == key.columns;
                // Only the source and tables without keys, such as views, are linked by a foreign
                // key's name. Any other table would have declared the foreign key itself.
                let may_borrow =
                    place == 0 || table.primary_key.is_empty() && table.foreign_keys.is_empty();
                key.parent != table.id
                    && (key.rank < 3 || may_borrow)
                    && !is_own_key
                    && key.types.is_some()
                    && table.key_types(key.columns) == key.types
                    && !settled.iter().any(is_settled)
            };
            let fitting = Vec::from_iter(keys.iter().filter(fits));
            for key in &fitting {
                let rivals = || fitting.iter().filter(|it| it.columns == key.columns);
                let equals = || rivals().filter(|it| it.rank == key.rank);
                if rivals().any(|it| it.rank < key.rank) {
                    continue;
                } else if key.rank == 0 && equals().count() > 1 {
                    let parents = equals().filter_map(|it| self.listed(it.parent));
                    return Err(Error::AmbiguousLink {
                        column: table.spell(key.columns),
                        parents: parents.map(|it| self.tables[it].spell(key.columns)).collect(),
                    });
                }
                let (columns, parent_columns) = (key.columns.to_vec(), key.parent_columns.to_vec());
                let link = Link { child: table.id, columns, parent: key.parent, parent_columns };
                links.extend((!links.contains(&link)).then_some(link));
            }
        }
        Ok(links)
    }

    fn named_keys<'s>(&'s self, known: &'s [Link]) -> Vec<NamedKey<'s>> {
        // A table whose key points at another table, or contains a time, holds events and not
        // entities. A lookup in it could show the future.
        let is_entity = |table: &SchemaTable| {
            let key = &table.primary_key;
            !known.iter().any(|it| it.child == table.id && it.columns == *key)
                && (key.len() == 1 || key.iter().all(|it| table.clock(it).is_none()))
        };
        let mut keys = Vec::<NamedKey>::new();
        for (place, table) in self.tables.iter().enumerate().rev().filter(|it| is_entity(it.1)) {
            let (columns, rank) = (&table.primary_key[..], u8::from(place == 0));
            if keys.iter().all(|it| it.parent != table.id) {
                keys.push(NamedKey {
                    parent: table.id,
                    columns,
                    parent_columns: columns,
                    types: table.key_types(columns),
                    rank,
                });
            }
        }
        keys.reverse();
        for Link { child, columns, parent, parent_columns } in known {
            let child = self.tables.iter().find(|it| it.id == *child);
            let types = child.and_then(|it| it.key_types(columns));
            let key = |columns, rank| NamedKey {
                parent: *parent,
                columns,
                parent_columns,
                types: types.clone(),
                rank,
            };
            keys.extend(
                self.tables.iter().all(|it| it.id != *parent).then(|| key(parent_columns, 2)),
            );
            keys.extend((columns != parent_columns).then(|| key(columns, 3)));
        }
        // Many tables call their own key "id", so that name says nothing.
        keys.retain(|key| match key.columns {
            [name] => !name.eq_ignore_ascii_case("id"),
            columns => !columns.is_empty(),
        });
        keys
    }
}
