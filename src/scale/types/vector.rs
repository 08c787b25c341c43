//! Arrays of numbers in which each position has a meaning of its own.

use std::borrow::Cow;

use super::{Parts, ScaleType};
use crate::runtime::{Control, Reservation};
use crate::scale::leveler::CellReader;
use crate::scale::lookup::Lookup;
use crate::scale::{Feature, Levels};
use crate::table::{Cell, Column, ColumnSpec, Part, Result, Scaling};

pub const VECTOR: ScaleType = ScaleType {
    scaling: |_, _, _| Ok(Scaling::Vector),
    split: Some(split),
    reader: Some(reader),
    ..ScaleType::plain("vector", |spec| Scaling::Vector.fits(spec.kind))
};

fn split<'t>(column: &'t Column, _: &mut Reservation, _: &Control) -> Result<Parts<'t>> {
    let positions = column.cells.positions().iter().zip(0..);
    Ok(positions
        .map(|(cells, at)| (Some(Part::Position(at)), Cow::Borrowed(cells), None))
        .collect())
}

/// The position of each feature.
struct Positions(Vec<usize>);

fn reader(_: &ColumnSpec, features: &[&Feature]) -> Box<dyn CellReader> {
    let position = |feature: &&Feature| match feature.part {
        Some(Part::Position(position)) => position as usize,
        _ => unreachable!("a vector's features are positions"),
    };
    Box::new(Positions(features.iter().map(position).collect()))
}

impl CellReader for Positions {
    fn read(&self, cell: Cell, lookups: &[Lookup], levels: &mut Levels) {
        let keys = if let Cell::Vector(keys) = cell { keys } else { &[] };
        for (lookup, &position) in lookups.iter().zip(&self.0) {
            let key = keys.get(position).copied().flatten();
            lookup.read(key.map_or(Cell::Null, Cell::Key), levels);
        }
    }
}
