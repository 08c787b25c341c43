//! Arrays of numbers, which only their values show to be vectors or sets.
//!
//! A set keeps no positions, so the arrays are read as vectors, and read again if they turn out to
//! be sets.

use super::Selection;
use crate::diagnose::{are_vectors, has_only_number_arrays};
use crate::runtime::{Control, Result};
use crate::scale::ScaleRequest;
use crate::table::{ColumnSpec, Kind, Oddities, Ordered, Reading, Scalar, Scaling, Table};

/// The features whose reading is still open: their places, and their specs as sets.
#[derive(Default)]
pub struct OpenArrays(Vec<(usize, ColumnSpec)>);

impl OpenArrays {
    /// Selects SQL's arrays as vectors. JSON must first be seen to hold arrays.
    pub fn new(selection: &mut Selection, scales: &ScaleRequest) -> Self {
        let mut open = Vec::new();
        for (place, (_, spec)) in selection.features.iter_mut().enumerate() {
            let is_open = spec.scaling == Scaling::Items && scales.asked(spec).is_none();
            let is_array = Scaling::Vector.fits(spec.kind) && spec.reading == Reading::Plain;
            if is_open && (is_array || spec.kind.is_json()) {
                open.push((place, spec.clone()));
            }
            if is_open && is_array || spec.scaling == Scaling::Vector {
                *spec = as_vector(spec.clone());
            }
        }
        Self(open)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Changes the readings that `rows` show to be wrong, and returns whether there were any.
    pub fn revise(
        &mut self,
        selection: &mut Selection,
        rows: &Table,
        control: &Control,
    ) -> Result<bool> {
        let mut has_changed = false;
        for (place, set) in std::mem::take(&mut self.0) {
            control.check()?;
            let (column, spec) = (&rows.columns[place], &mut selection.features[place].1);
            if has_only_number_arrays(column) {
                let numbers = Kind::Array(Scalar::Ordered(Ordered::Numeric));
                (*spec, has_changed) =
                    (as_vector(set.read_as(numbers, Reading::JsonNumbers)), true);
                self.0.push((place, set));
            } else if spec.scaling == Scaling::Vector
                && rows.target.as_ref().is_some_and(|target| !are_vectors(column, target))
            {
                (*spec, has_changed) = (set, true);
            }
        }
        Ok(has_changed)
    }
}

/// Unlike a context, a training takes subscripts that do not start at 1.
fn as_vector(spec: ColumnSpec) -> ColumnSpec {
    ColumnSpec { scaling: Scaling::Vector, oddities: Oddities::Unseen, ..spec }
}
