//! The attributes that few rows have, by row, so that a sample finds its own without a search.

use super::items::Extent;
use super::{Column, Layout, Values};
use crate::fca::Lists;
use crate::runtime::{Control, Reservation, Result};
use crate::scale::Attribute;

/// Those of one column of the table: the items of a set, or the tests of all the paths of JSON.
pub struct RareItems {
    pub attributes: Vec<Attribute>,
    of_position: Lists,
    _memory: Reservation,
}

impl RareItems {
    pub fn of(columns: &[Column], layout: &Layout, control: &Control) -> Result<Vec<Self>> {
        let (mut all, mut features) = (Vec::new(), 0..);
        for columns in columns.chunk_by(|a, b| a.feature.column == b.feature.column) {
            let (mut attributes, mut extents) = (Vec::new(), Vec::new());
            let mut memory = control.reserve(0)?;
            for (column, feature) in columns.iter().zip(&mut features) {
                let Values::Items(items) = &column.values else { continue };

                for (&test, extent) in items.tests.iter().zip(&items.extents) {
                    if let Extent::Sparse(positions) = extent {
                        memory.push(&mut attributes, Attribute { feature, test })?;
                        memory.push(&mut extents, &positions[..])?;
                    }
                }
            }
            let size = extents.iter().map(|positions| positions.len()).sum();
            if size == 0 {
                continue;
            }
            let of_position = Lists::gather(layout.len(), size, control, |lists| {
                for (positions, item) in extents.iter().zip(0..) {
                    control.check()?;
                    positions.iter().for_each(|&position| lists.add(position as usize, item));
                }
                Ok(())
            })?;
            all.push(Self { attributes, of_position, _memory: memory });
        }
        Ok(all)
    }

    /// Indexes into `attributes`.
    #[inline(always)]
    pub fn at(&self, position: usize) -> &[u32] {
        self.of_position.get(position)
    }
}
