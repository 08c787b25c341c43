//! Arrays of numbers in which each position has a meaning of its own.

use std::borrow::Cow;

use super::{LISTED, Parts, ScaleType};
use crate::runtime::{Control, Reservation};
use crate::scale::leveler::CellReader;
use crate::scale::lookup::Lookup;
use crate::scale::{Feature, Levels, Stranger};
use crate::table::{Cell, Cells, Column, ColumnSpec, Part, Result, Scaling};

pub const VECTOR: ScaleType = ScaleType {
    scaling: |_, _, _| Ok(Scaling::Vector),
    split: Some(split),
    reader: Some(reader),
    ..ScaleType::plain("vector", |spec| Scaling::Vector.fits(spec.kind))
};

fn split<'t>(column: &'t Column, memory: &mut Reservation, control: &Control) -> Result<Parts<'t>> {
    let (cells, mut parts) = (&column.cells, Parts::new());
    let mut longer = Vec::from_iter(0..cells.rows() as u32);
    // Each pass takes the next positions that the same rows have: at most 8, which is a cache line
    // of keys.
    loop {
        let first = parts.len();
        longer.retain(|&row| cells.span(row as usize).len() > first);
        let Some(shortest) = longer.iter().map(|&row| cells.span(row as usize).len()).min() else {
            return Ok(parts);
        };
        control.check()?;
        let listed = (longer.len() * LISTED < cells.rows()).then_some(&longer);
        let (count, length) = ((shortest - first).min(8), listed.map_or(cells.rows(), Vec::len));
        memory.grow(count * (listed.map_or(9, |_| 13) * length + 256))?;
        let mut positions = vec![Cells::keys(); count];
        for place in 0..length {
            let row = listed.map_or(place, |rows| rows[place] as usize);
            for (keys, position) in positions.iter_mut().zip(first..) {
                keys.push(cells.element(row, position).map_or(Cell::Null, Cell::Key));
            }
        }
        for (mut keys, position) in positions.into_iter().zip(first as u32..) {
            listed.inspect(|_| keys.push(Cell::Null));
            parts.push((Some(Part::Position(position)), Cow::Owned(keys), listed.cloned()));
        }
    }
}

struct Positions {
    /// The position that each feature reads.
    positions: Vec<usize>,
    lengths: Option<[u32; 2]>,
}

fn reader(spec: &ColumnSpec, features: &[&Feature]) -> Box<dyn CellReader> {
    let position = |feature: &&Feature| match feature.part {
        Some(Part::Position(position)) => position as usize,
        _ => unreachable!("a vector's features are positions"),
    };
    Box::new(Positions {
        positions: features.iter().map(position).collect(),
        lengths: spec.lengths,
    })
}

impl CellReader for Positions {
    fn read(&self, cell: Cell, lookups: &[Lookup], levels: &mut Levels) {
        let keys = if let Cell::Vector(keys) = cell { keys } else { &[] };
        if let (Some(lookup), Some([least, most]), length @ 1..) =
            (lookups.first(), self.lengths, keys.len() as u32)
            && !(least..=most).contains(&length)
        {
            levels.stranger = Some(Stranger::Length { feature: lookup.feature, length });
        }
        for (lookup, &position) in lookups.iter().zip(&self.positions) {
            let key = keys.get(position).copied().flatten();
            lookup.read(key.map_or(Cell::Null, Cell::Key), levels);
        }
    }
}
