//! Reads a row's target and its weight.

use pgrx::pg_sys;

use super::{Reader, Selection, SqlType};
use crate::learn::{InputError, TargetType};
use crate::pg::errors::{ERRCODE_DATATYPE_MISMATCH, Report, Result, quoted};
use crate::pg::ffi::Value;
use crate::pg::relation::{Field, Relation};
use crate::table::{Cell, ColumnSpec, Kind, Ordered, Scalar, Table, decimal_key};

/// A target may turn out to be a quantity while it is being read, so it has two readers.
pub struct TargetReader {
    labels: Reader,
    numbers: Reader,
    weights: Reader,
}

impl TargetReader {
    pub fn new(selection: &Selection) -> Result<Self> {
        let type_of =
            |field: &Option<Field>| field.as_ref().map_or(pg_sys::INT4OID, |it| it.type_oid);
        let numbers = |field| Reader::new(&ColumnSpec::numbers(""), type_of(field));
        let weights = numbers(&selection.weights);
        if let Some(field) = selection.weights.as_ref().filter(|_| weights.is_mismatch()) {
            let message = format!("weights {} are not numbers", quoted(&field.name));
            return Err(Report::new(ERRCODE_DATATYPE_MISMATCH, message)
                .detail(format!("The column has the type {}.", SqlType::of(field.type_oid).name()))
                .hint("Cast it to double precision in a view."));
        }
        let labels = Reader::as_text(type_of(&selection.target));
        Ok(Self { labels, numbers: numbers(&selection.target), weights })
    }

    /// The target in the form that `table` keeps it in, and the weight.
    ///
    /// # Safety
    /// The values are of the selection's types, and outlive the cells.
    #[inline(always)]
    pub unsafe fn read(
        &mut self,
        [target, weight]: [Value; 2],
        table: &Table,
    ) -> Result<[Cell<'_>; 2]> {
        // SAFETY: as the caller promises.
        unsafe {
            let weight = if weight.is_some() { self.weights.read(weight)? } else { Cell::Null };
            if table.has_quantity() && !self.numbers.is_mismatch() {
                return Ok([self.numbers.read(target)?, weight]);
            }
            let target = match self.labels.read_label(target) {
                Some(label) if table.has_quantity() => Cell::Key(parse(label, table)?),
                label => label.map_or(Cell::Null, Cell::Label),
            };
            Ok([target, weight])
        }
    }
}

#[cold]
fn parse(label: &[u8], table: &Table) -> Result<i64> {
    let target = table.target_name().unwrap_or_default().into();
    let key = str::from_utf8(label).ok().and_then(decimal_key);
    key.ok_or_else(|| InputError::NotAQuantity { target }.into())
}

/// What the catalog says about a target.
pub fn target_type(field: &Field, source: &Relation) -> TargetType {
    let Kind::Scalar(Scalar::Ordered(ordered)) = SqlType::spec(field).kind else {
        return TargetType::Other;
    };
    match ordered {
        _ if !ordered.is_number() => TargetType::Time,
        _ if source.is_foreign_key(field) => TargetType::Codes,
        Ordered::Real => TargetType::Real,
        Ordered::Double => TargetType::Double,
        _ => TargetType::Exact,
    }
}
