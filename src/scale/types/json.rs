//! Documents, taken apart into a variable for each facet of each path.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::{Parts, ScaleType};
use crate::runtime::{Control, Reservation, checkpoint};
use crate::scale::leveler::{CellReader, Lookup};
use crate::scale::{Feature, Levels};
use crate::table::json::{self, Facet, Tag};
use crate::table::{Cell, Cells, Column, ColumnSpec, Dictionary, Error, Part, Result, Texts};

const FACETS: [Facet; 3] = [Facet::Scalar, Facet::Number, Facet::Elements];

pub const JSON: ScaleType = ScaleType {
    split: Some(split),
    reader: Some(reader),
    ..ScaleType::plain("json", |spec| spec.kind.is_json())
};

/// The facets that each path of a JSON column has, with their cells.
fn split<'t>(column: &'t Column, memory: &mut Reservation, control: &Control) -> Result<Parts<'t>> {
    let Some(dictionary) = column.cells.dictionary() else { return Ok(Vec::new()) };
    let leaves: Vec<_> = dictionary.iter().map(json::split_leaf).collect();
    let mut paths: BTreeMap<&[u8], [Option<Cells>; 3]> = BTreeMap::new();
    for &(path, tag, _) in leaves.iter().flatten() {
        control.check()?;
        let [scalar, number, elements] = paths.entry(path).or_default();
        scalar.get_or_insert_with(Cells::labels);
        match tag {
            Tag::Number => *number = Some(Cells::keys()),
            Tag::Element => *elements = Some(Cells::sets()),
            Tag::Scalar | Tag::Container => {}
        }
        if paths.len() > json::MAX_PATHS {
            return Err(Error::TooManyJsonPaths { column: column.spec.name.clone() });
        }
    }
    let rows = column.cells.rows();
    let variables = paths.values().flatten().flatten().count();
    memory.grow(column.cells.bytes() + variables * rows * 9)?;

    let (mut row_leaves, mut elements) = (Vec::new(), Texts::default());
    for row in 0..rows {
        control.check()?;
        row_leaves.clear();
        row_leaves.extend(column.cells.items(row).iter().filter_map(|&code| leaves[code as usize]));
        row_leaves.sort_unstable_by(|a, b| {
            checkpoint();
            a.0.cmp(b.0)
        });
        let mut by_path = row_leaves.chunk_by(|a, b| a.0 == b.0).peekable();
        for (&path, facets) in &mut paths {
            let here = by_path.next_if(|leaves| leaves[0].0 == path).unwrap_or_default();
            for (facet, cells) in FACETS.into_iter().zip(facets) {
                let Some(cells) = cells else { continue };
                let mut values = here.iter().filter_map(|&(_, tag, value)| facet.read(tag, value));
                if facet == Facet::Elements {
                    elements.clear();
                    values.for_each(|value| {
                        if let Cell::Label(label) = value {
                            elements.push(label)
                        }
                    });
                    cells.push(Cell::Items(&elements));
                } else {
                    cells.push(values.next().unwrap_or(Cell::Null));
                }
            }
        }
    }
    let parts = paths.into_iter().flat_map(|(path, facets)| {
        let facets = FACETS.into_iter().zip(facets);
        facets.filter_map(move |(facet, cells)| {
            Some((Some(Part::Json(json::Part::new(path, facet))), Cow::Owned(cells?)))
        })
    });
    Ok(parts.collect())
}

#[derive(Default)]
struct Paths {
    paths: Dictionary,
    /// For each path, its facets and their places among the column's features.
    facets: Vec<Vec<(Facet, usize)>>,
}

fn reader(_: &ColumnSpec, features: &[&Feature]) -> Box<dyn CellReader> {
    let mut reader = Paths::default();
    for (index, feature) in features.iter().enumerate() {
        let Some(Part::Json(part)) = &feature.part else { continue };
        let path = reader.paths.intern(&part.joined_path()) as usize;
        reader.facets.resize(reader.paths.len(), Vec::new());
        reader.facets[path].push((part.facet, index));
    }
    Box::new(reader)
}

impl CellReader for Paths {
    fn read(&self, cell: Cell, lookups: &[Lookup], levels: &mut Levels) {
        lookups.iter().for_each(|lookup| lookup.read(Cell::Null, levels));
        let Cell::Items(leaves) = cell else { return };
        for (path, tag, value) in leaves.iter().filter_map(json::split_leaf) {
            let Some(path) = self.paths.find(path) else { continue };
            for &(facet, lookup) in &self.facets[path as usize] {
                if let Some(cell) = facet.read(tag, value) {
                    lookups[lookup].read(cell, levels);
                }
            }
        }
    }
}
