//! Tells vectors from sets. That must be known before the rows are read: a set keeps no positions.

use super::scan::STEADY_ORDER;
use super::{Reader, Selection};
use crate::pg::errors::Result;
use crate::pg::ffi::encoding::quote_identifier;
use crate::pg::ffi::{OwnedContext, spi};
use crate::pg::relation::{Field, Relation};
use crate::scale::ScaleRequest;
use crate::scale::by_value::ArraySurvey;
use crate::table::{Cell, ColumnSpec, Oddities, Scaling};

const SURVEYED_ARRAYS: usize = 1000;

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
                    && survey(field, &vectors, source)?.shows_vectors(spec.keys())
            {
                *spec = vectors;
            }
        }
        Ok(())
    }
}

/// Looks at the first arrays of a column, which `spec` reads as vectors.
fn survey(field: &Field, spec: &ColumnSpec, source: &Relation) -> Result<ArraySurvey> {
    let (column, source) = (quote_identifier(&field.name), source.sql_name());
    let query = format!(
        "SELECT {column} FROM {source} \
         WHERE pg_catalog.cardinality({column}) OPERATOR(pg_catalog.>) 0 LIMIT {SURVEYED_ARRAYS}"
    );
    let (mut survey, mut scratch) = (ArraySurvey::default(), OwnedContext::new());
    let mut reader = Reader::new(spec, field.type_oid);
    let mut receive = |values: &[_], nulls: &[bool]| {
        // SAFETY: the reader was made for the type of the query's column.
        scratch.run_and_reset(|| match unsafe { reader.read((!nulls[0]).then_some(values[0])) } {
            Ok(Cell::Vector(keys)) if !keys.is_empty() => survey.add(keys, spec.keys()),
            _ => {}
        });
        true
    };
    spi::with_settings(STEADY_ORDER, || spi::stream(&query, &[field.type_oid], &mut receive))?;
    Ok(survey)
}
