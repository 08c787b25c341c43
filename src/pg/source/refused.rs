//! Finds the texts that a model refuses, which a table of its columns holds as NULL.

use super::Selection;
use crate::pg::errors::Result;
use crate::pg::ffi::Values;
use crate::pg::value::Reader;
use crate::table::{Cell, ColumnSpec, NullRows, Table};

/// The rows of a batch whose text in one column is refused, and the first such text.
pub struct RefusedTexts {
    pub spec: ColumnSpec,
    pub rows: NullRows,
    pub first: String,
}

/// For each column that refuses texts: its place, its reader and what it has found in the batch.
pub(super) struct TextChecks(Vec<(usize, Reader, Option<RefusedTexts>)>);

impl TextChecks {
    pub fn new(selection: &Selection) -> Self {
        let features = selection.features.iter().enumerate();
        let checks = features
            .filter(|(_, (_, spec))| spec.missing_texts.is_some())
            .map(|(place, (field, spec))| (place, Reader::new(spec, field.type_oid), None));
        Self(checks.collect())
    }

    /// Checks the last row of `table`, which was read from `values`.
    pub fn run(&mut self, table: &Table, values: &Values) -> Result<()> {
        for (place, reader, found) in &mut self.0 {
            let (column, row) = (&table.columns[*place], table.rows - 1);
            if column.cells.is_null(row)
                && let Cell::Label(text) = reader.read(values.get(*place))?
            {
                let first_found = || RefusedTexts {
                    spec: column.spec.clone(),
                    rows: NullRows::default(),
                    first: String::from_utf8_lossy(text).into_owned(),
                };
                found.get_or_insert_with(first_found).rows.insert(row);
            }
        }
        Ok(())
    }

    /// Ends a batch.
    pub fn take(&mut self) -> Vec<RefusedTexts> {
        self.0.iter_mut().filter_map(|it| it.2.take()).collect()
    }
}
