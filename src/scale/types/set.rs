//! Values that are sets: of elements, of lexemes, or of the positions of a bit string's ones.

use super::ScaleType;
use crate::scale::leveler::CellReader;
use crate::scale::lookup::Lookup;
use crate::scale::{Feature, Levels};
use crate::table::{Cell, Kind, Reading};

pub const SET: ScaleType = ScaleType::plain("set", |spec| {
    matches!(spec.kind, Kind::Array(_) | Kind::Lexemes)
        && !matches!(spec.reading, Reading::Floats | Reading::JsonNumbers)
});

pub const BITS: ScaleType = ScaleType {
    reader: Some(|_, features| {
        Box::new(Positions(features.iter().copied().map(positions).collect()))
    }),
    ..ScaleType::plain("bits", |spec| spec.kind == Kind::Bits)
};

/// For each feature, the positions that have an attribute, increasing, with their levels.
struct Positions(Vec<Vec<(u32, u32)>>);

fn positions(feature: &Feature) -> Vec<(u32, u32)> {
    let position =
        |(label, level): (&str, _)| Some((label.parse::<u32>().ok()?.checked_sub(1)?, level));
    let mut positions = Vec::from_iter(feature.axis.labels().into_iter().filter_map(position));
    positions.sort_unstable();
    positions
}

impl CellReader for Positions {
    fn read(&self, cell: Cell, lookups: &[Lookup], levels: &mut Levels) {
        for (lookup, positions) in lookups.iter().zip(&self.0) {
            lookup.read(cell, levels);
            let Cell::Bits(ones, _) = cell else { continue };
            for one in ones {
                let found = positions.binary_search_by_key(one, |&(position, _)| position);
                lookup.add_item(found.ok().map(|index| positions[index].1), levels);
            }
        }
    }
}
