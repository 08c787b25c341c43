//! The rows in the features of a model that exists already.

use std::borrow::Cow;
use std::sync::{Mutex, PoisonError};

use super::{Column, Constraints, Data, Layout, MAX_LEVELS, Values};
use crate::runtime::{Control, parallel};
use crate::scale::{Axis, Feature, Nulls, Scale, Variable, Variables};
use crate::table::{Cell, Cells, Texts};
use crate::task::{InputError, Result};

/// What a row passes where it has NULL or a label that the model's training never met.
#[derive(Clone, Copy, PartialEq)]
pub enum Unmet {
    /// The tests that a typical value passes, as in a prediction.
    AsScored,
    /// The tests that it passes in the SQL of a listed rule.
    AsListed,
}

impl<'a> Data<'a> {
    /// A column for each feature of the scale. Premises can be matched, but not searched for.
    pub fn of_scale(
        scale: &Scale,
        variables: &Variables,
        layout: &'a Layout,
        unmet: Unmet,
        control: &Control,
    ) -> Result<Self> {
        let memory = Mutex::new(control.reserve(layout.bytes())?);
        let reserve = |bytes| memory.lock().unwrap_or_else(PoisonError::into_inner).grow(bytes);
        let of_feature = |index: usize| -> Result<Column> {
            let mut feature = scale.features()[index].clone();
            let spec = &scale.columns()[feature.column];
            let has_items = matches!(feature.axis, Axis::Set(_) | Axis::Taxonomy(_));
            if !has_items && feature.axis.levels() as usize > MAX_LEVELS {
                return Err(InputError::TooManyLevels.into());
            } else if unmet == Unmet::AsListed && feature.nulls == Nulls::Unseen {
                feature.typical.clear();
            }
            let variable = match variables.behind(&feature) {
                Some(variable) => variable.in_full(variables.rows),
                None => {
                    let cells = Cow::Owned(absent(&feature, variables.rows));
                    Variable::new(feature.column, spec, feature.part.clone(), cells)
                }
            };
            let (other, stand_in) = (feature.other_level() as u8, feature.stand_in);
            let mut column = Column::new(feature, &variable, layout, reserve, control)?;
            if let (Values::Levels(levels), Some(stand_in), Unmet::AsScored) =
                (&mut column.values, stand_in, unmet)
            {
                levels.iter_mut().filter(|it| **it == other).for_each(|it| *it = stand_in as u8);
            }
            Ok(column)
        };
        let scratch = variables.list.iter().map(|it| it.bytes_in_full(layout.len())).max();
        let scratch = scratch.unwrap_or(0) + 9 * layout.len();
        Ok(Self {
            layout,
            columns: parallel::map_with_scratch(
                scale.features().len(),
                scratch,
                control,
                of_feature,
            )?,
            probes: Vec::new(),
            rare: Vec::new(),
            constraints: Constraints::default(),
            quads: Vec::new(),
            memory: memory.into_inner().unwrap_or_else(PoisonError::into_inner),
        })
    }
}

/// The cells of a JSON path or a position that no row has any longer.
fn absent(feature: &Feature, rows: usize) -> Cells {
    let nothing = Texts::default();
    let (mut cells, cell) = match feature.axis {
        Axis::Set(_) => (Cells::sets(), Cell::Items(&nothing)),
        Axis::Interval(_) => (Cells::keys(), Cell::Null),
        _ => (Cells::labels(), Cell::Null),
    };
    (0..rows).for_each(|_| cells.push(cell));
    cells
}
