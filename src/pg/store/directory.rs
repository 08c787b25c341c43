//! Where the rows of each version are. One pass finds all, so a long history takes linear time.

use std::collections::BTreeMap;

use pgrx::pg_sys::ItemPointerData;

use super::ModelTable;
use super::pages::{self, Buffer, Page};
use super::rows::Column;
use crate::pg::errors::Result;
use crate::pg::ffi::{OwnedDescription, TupleBuffer};
use crate::pg::settings;
use crate::pg::snapshot::is_serializable;

pub struct Directory {
    pub versions: BTreeMap<i32, Addresses>,
    pub pages: Vec<Page>,
}

/// In the table's order.
#[derive(Default)]
pub struct Addresses {
    /// Exactly one, unless the table is damaged.
    pub headers: Vec<ItemPointerData>,
    pub hypotheses: Vec<ItemPointerData>,
    pub active: bool,
}

impl Directory {
    pub fn read(table: &ModelTable) -> Result<Self> {
        let ModelTable { relation, snapshot, positions, .. } = table;
        let [version, id, active] =
            [Column::Version, Column::Id, Column::Active].map(|it| positions[it as usize]);
        let keys = OwnedDescription::of_first(relation.description(), id + 1);
        let mut directory = Self { versions: BTreeMap::new(), pages: Vec::new() };
        let (mut memory, mut rows, mut columns) =
            (settings::reserve(0)?, Vec::new(), TupleBuffer::default());
        if is_serializable() {
            pages::lock_for_serializable(relation, snapshot);
        }
        for block in 0..relation.blocks() {
            let buffer = Buffer::read(relation, block);
            let page = Page::read(&buffer, relation, snapshot, &mut rows);
            if is_serializable() {
                page.writers.meet(relation, snapshot);
            }
            directory.pages.push(page);
            memory.grow(200 + 12 * rows.len())?;
            for row in &mut rows {
                // SAFETY: the page is pinned, and the row starts with these columns.
                let key = unsafe { columns.deform(row, keys.get()) };
                let Some(number) = key.get(version) else { continue };
                let addresses = directory.versions.entry(number).or_default();
                if addresses.hypotheses.is_empty() {
                    memory.grow(200)?;
                }
                if key.get(id) == Some(0) {
                    addresses.headers.push(row.t_self);
                    // SAFETY: the page is pinned.
                    addresses.active |= unsafe { columns.deform(row, relation.description()) }
                        .get(active)
                        == Some(true);
                } else {
                    addresses.hypotheses.push(row.t_self);
                }
            }
        }
        Ok(directory)
    }
}
