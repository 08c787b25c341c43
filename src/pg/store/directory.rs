//! Where the rows of each version are. One pass finds all, so a long history takes linear time.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use pgrx::pg_sys::Oid;
use xxhash_rust::xxh3::Xxh3Default;

use super::ModelTable;
use super::rows::Column;
use crate::pg::errors::Result;
use crate::pg::ffi::{OwnedDescription, RowIdentity, TupleBuffer, settings};

#[derive(PartialEq)]
pub struct Directory {
    pub versions: BTreeMap<i32, VersionRows>,
}

/// The rows of one version, in the table's order.
#[derive(Default, PartialEq)]
pub struct VersionRows {
    /// The header rows: exactly one, unless the table is damaged.
    pub headers: Vec<RowIdentity>,
    pub hypotheses: Vec<RowIdentity>,
    pub active: bool,
}

impl VersionRows {
    /// Equal digests mean the very same rows. `file` is the table's `relfilenode`.
    pub fn digest(&self, file: Oid) -> u64 {
        let mut hasher = Xxh3Default::new();
        (file, &self.headers, &self.hypotheses).hash(&mut hasher);
        hasher.finish()
    }
}

impl Directory {
    pub fn read(table: &ModelTable) -> Result<Self> {
        let ModelTable { relation, snapshot, positions, .. } = table;
        let [version, id, active] =
            [Column::Version, Column::Id, Column::Active].map(|it| positions[it as usize]);
        let keys = OwnedDescription::of_first(relation.description(), id + 1);
        let (mut versions, mut columns) =
            (BTreeMap::<i32, VersionRows>::new(), TupleBuffer::default());
        let mut memory = settings::reserve(0)?;
        relation.scan((Oid::INVALID, &[]), Some(snapshot), |row| {
            let key = row.first_columns(&keys, &mut columns);
            let Some(number) = key.get(version) else { return Ok(true) };
            let rows = versions.entry(number).or_default();
            if rows.hypotheses.is_empty() {
                memory.grow_by::<(i32, VersionRows)>(2)?;
            }
            if key.get(id) == Some(0) {
                memory.push(&mut rows.headers, row.identity())?;
                rows.active |= row.columns(&mut columns).get(active) == Some(true);
            } else {
                memory.push(&mut rows.hypotheses, row.identity())?;
            }
            Ok(true)
        })?;
        Ok(Self { versions })
    }
}
