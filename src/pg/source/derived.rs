//! Gives the rows of a relation the derived columns that a model needs and the relation lacks.

use super::Selection;
use crate::pg::errors::Result;
use crate::pg::ffi::Relation;
use crate::pg::job::Job;
use crate::pg::related::{Deriver, KeyFields};
use crate::related::Derivation;
use crate::table::{Column, ColumnSpec, Table};

pub struct Supplement {
    /// The model's columns that the relation has.
    pub own: Vec<ColumnSpec>,
    lack: Option<Lack>,
}

struct Lack {
    deriver: Deriver,
    keys: KeyFields,
    /// The specs of the lacking columns, each with its place among the derived columns.
    specs: Vec<(usize, ColumnSpec)>,
}

impl Supplement {
    pub fn new(
        specs: &[ColumnSpec],
        derivation: Option<&Derivation>,
        source: &Relation,
    ) -> Result<Self> {
        let (fields, mut own, mut lacking) = (source.fields(), Vec::new(), Vec::new());
        for spec in specs {
            let place =
                derivation.and_then(|it| it.columns.iter().position(|it| it.name == spec.name));
            match place.filter(|_| fields.iter().all(|it| it.name != spec.name)) {
                Some(place) => lacking.push((place, spec.clone())),
                None => own.push(spec.clone()),
            }
        }
        let Some(derivation) = derivation.filter(|_| !lacking.is_empty()) else {
            return Ok(Self { own, lack: None });
        };
        let (keys, deriver) = (KeyFields::find(derivation, &fields)?, Deriver::new(derivation)?);
        deriver.check_keys(&keys.keys)?;
        Ok(Self { own, lack: Some(Lack { deriver, keys, specs: lacking }) })
    }

    pub fn is_needed(&self) -> bool {
        self.lack.is_some()
    }

    /// Adds the keys to the fields that `selection` reads.
    pub fn extend(&self, selection: &mut Selection) {
        selection.features.extend(self.lack.iter().flat_map(|it| it.keys.with_specs()));
    }

    /// Takes the keys out of rows that were read with [`Self::extend`], and returns the columns
    /// that are derived from them.
    pub fn derive(&mut self, rows: &mut Table, job: &Job) -> Result<Table> {
        let mut derived = Table { rows: rows.rows, ..Table::default() };
        let Some(Lack { deriver, keys, specs }) = &mut self.lack else {
            return Ok(derived);
        };
        let _memory = job.control.reserve(8 * (specs.len() + 1) * rows.rows)?;
        derived.columns = specs.iter().map(|it| Column::new(it.1.clone())).collect();
        let mut columns = Vec::from_iter(specs.iter().map(|it| it.0).zip(&mut derived.columns));
        deriver.fill(&keys.take(rows)?, &mut columns, job)?;
        Ok(derived)
    }

    /// Replaces the keys in `rows` with the derived columns, and orders the columns as `specs` are.
    pub fn complete(&mut self, rows: &mut Table, specs: &[ColumnSpec], job: &Job) -> Result<()> {
        if self.is_needed() {
            let derived = self.derive(rows, job)?;
            rows.columns.extend(derived.columns);
            rows.columns.sort_by_cached_key(|column| {
                specs.iter().position(|it| it.name == column.spec.name)
            });
        }
        Ok(())
    }
}

impl Table {
    /// Like [`Self::with_columns`], where some of the columns are among those `derived`.
    pub(in crate::pg) fn with_derived<T>(
        &mut self,
        derived: &mut Self,
        specs: &[ColumnSpec],
        work: impl FnOnce(&Self) -> T,
    ) -> T {
        let names = Vec::from_iter(derived.columns.iter().map(|it| it.spec.name.clone()));
        self.columns.append(&mut derived.columns);
        let result = self.with_columns(specs, work);
        derived.columns.extend(self.columns.extract_if(.., |it| names.contains(&it.spec.name)));
        result
    }
}
