//! Reads a row's target and its weight.

use pgrx::pg_sys;

use super::Selection;
use crate::diagnose::TargetType;
use crate::pg::errors::{ERRCODE_DATATYPE_MISMATCH, Report, Result, quoted};
use crate::pg::ffi::{Field, Relation, Typed};
use crate::pg::value::{Reader, SqlType};
use crate::table::{Cell, ColumnSpec, Kind, Ordered, Reading, Scalar, Table, parsed};
use crate::task::InputError;

/// A target may turn out to be a quantity while it is being read, so it has two readers.
pub struct TargetReader {
    labels: Reader,
    /// Whether the label "NaN" is the number, and so missing.
    has_numbers: bool,
    numbers: Reader,
    weights: Reader,
}

impl TargetReader {
    pub fn new(selection: &Selection) -> Result<Self> {
        let type_of =
            |field: &Option<Field>| field.as_ref().map_or(pg_sys::INT4OID, |it| it.type_oid);
        let numbers = |field, decimals: Option<u8>| {
            let reading = decimals.map_or(Reading::Plain, Reading::Money);
            Reader::new(&ColumnSpec { reading, ..ColumnSpec::numbers("") }, type_of(field))
        };
        let weights = numbers(&selection.weights, None);
        if let Some(field) = selection.weights.as_ref().filter(|_| weights.is_mismatch()) {
            let message = format!("weights {} are not numbers", quoted(&field.name));
            return Err(Report::new(ERRCODE_DATATYPE_MISMATCH, message)
                .detail(format!("The column has the type {}.", SqlType::of(field.type_oid).name()))
                .hint("Cast it to double precision in a view."));
        }
        let labels = Reader::as_class(type_of(&selection.target), selection.money_decimals);
        let numbers = numbers(&selection.target, selection.money_decimals);
        Ok(Self { labels, has_numbers: !numbers.is_mismatch(), numbers, weights })
    }

    /// The target in the form that `table` keeps it in, and the weight.
    #[inline(always)]
    pub fn read<'a>(
        &'a mut self,
        [target, weight]: [Option<Typed<'a>>; 2],
        table: &Table,
    ) -> Result<[Cell<'a>; 2]> {
        let weight = if weight.is_some() { self.weights.read(weight)? } else { Cell::Null };
        if table.has_quantity() && self.has_numbers {
            return Ok([self.numbers.read(target)?, weight]);
        }
        let target = match self.labels.read_label(target) {
            Some(label) if table.has_quantity() => Cell::Key(parse(label, table)?),
            Some(b"NaN") if self.has_numbers => Cell::Null,
            label => label.map_or(Cell::Null, Cell::Label),
        };
        Ok([target, weight])
    }
}

#[cold]
fn parse(label: &[u8], table: &Table) -> Result<i64> {
    let target = || table.target_name().unwrap_or_default().into();
    parsed::quantity_key(label).ok_or_else(|| InputError::NotAQuantity { target: target() }.into())
}

/// What the catalog says about a target.
pub fn target_type(field: &Field, source: &Relation) -> TargetType {
    let Kind::Scalar(Scalar::Ordered(ordered)) = SqlType::feature_spec(field).kind else {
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
