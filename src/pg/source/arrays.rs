//! Tells vectors from sets. That must be known before the rows are read: a set keeps no positions.
//!
//! All arrays have a say, so that the order of the rows has none.

use pgrx::pg_sys::{INT4OID, INT8OID};

use super::Selection;
use crate::pg::errors::Result;
use crate::pg::ffi::encoding::quote_identifier;
use crate::pg::ffi::{OwnedContext, spi};
use crate::pg::relation::{Field, Relation};
use crate::pg::value::Reader;
use crate::scale::ScaleRequest;
use crate::scale::by_value::{RepeatSurvey, have_one_length};
use crate::table::{Cell, ColumnSpec, MAX_POSITIONS, Oddities, Ordered, Scaling};

impl Selection {
    /// Gives the vector scale to the arrays of numbers that have none on request, and look like it.
    /// Vectors are then read as a training reads them, and not as a context does.
    pub fn find_vectors(&mut self, source: &Relation, scales: &ScaleRequest) -> Result<()> {
        for (field, spec) in &mut self.features {
            let is_open = spec.scaling == Scaling::Items && scales.asked(spec).is_none();
            let (scaling, oddities) = (Scaling::Vector, Oddities::Unseen);
            let vectors = ColumnSpec { scaling, oddities, ..spec.clone() };
            if spec.scaling == Scaling::Vector
                || is_open
                    && Scaling::Vector.fits(spec.kind)
                    && have_one_length(&lengths(field, source)?)
                    && (spec.keys() != Ordered::Integer || repeat_values(field, &vectors, source)?)
            {
                *spec = vectors;
            }
        }
        Ok(())
    }
}

/// Each length of the column's arrays, as far as a vector is read, and how many have it.
fn lengths(field: &Field, source: &Relation) -> Result<Vec<(usize, usize)>> {
    let (column, source) = (quote_identifier(&field.name), source.sql_name());
    let query = format!(
        "SELECT LEAST(pg_catalog.cardinality({column}), {MAX_POSITIONS}), pg_catalog.count(*) \
         FROM {source} WHERE pg_catalog.array_ndims({column}) OPERATOR(pg_catalog.=) 1 GROUP BY 1"
    );
    let mut counts = Vec::new();
    spi::stream(&query, &[INT4OID, INT8OID], &mut |values, _| {
        counts.push((values[0].value(), values[1].value()));
        true
    })?;
    Ok(counts)
}

/// Of a column that `spec` reads as vectors.
fn repeat_values(field: &Field, spec: &ColumnSpec, source: &Relation) -> Result<bool> {
    let query = format!("SELECT {} FROM {}", quote_identifier(&field.name), source.sql_name());
    let (mut survey, mut scratch) = (RepeatSurvey::default(), OwnedContext::new());
    let mut reader = Reader::new(spec, field.type_oid);
    let mut receive = |values: &[_], nulls: &[bool]| {
        // SAFETY: the reader was made for the type of the query's column.
        scratch.run_and_reset(|| match unsafe { reader.read((!nulls[0]).then_some(values[0])) } {
            Ok(Cell::Vector(keys)) if !keys.is_empty() => survey.add(keys),
            _ => {}
        });
        true
    };
    spi::stream(&query, &[field.type_oid], &mut receive)?;
    Ok(survey.shows_vectors())
}
