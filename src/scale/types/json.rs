//! Documents, taken apart into a variable for each facet of each path.

use std::borrow::Cow;

use super::{LISTED, Parts, ScaleType};
use crate::fca::Lists;
use crate::runtime::{Control, Reservation};
use crate::scale::leveler::CellReader;
use crate::scale::lookup::Lookup;
use crate::scale::{Feature, Levels};
use crate::table::json::{self, Facet, Tag};
use crate::table::{Cell, Cells, Column, ColumnSpec, Dictionary, Error, Part, Result, Texts};

pub const JSON: ScaleType = ScaleType {
    split: Some(split),
    reader: Some(reader),
    ..ScaleType::plain("json", |spec| spec.kind.is_json())
};

/// The facets that each path of a JSON column has, with their cells.
fn split<'t>(column: &'t Column, memory: &mut Reservation, control: &Control) -> Result<Parts<'t>> {
    let Cells::Sets { dictionary, codes, .. } = &column.cells else { return Ok(Vec::new()) };
    let mut scratch = control.reserve(0)?;
    let (mut paths, mut leaves) = (Dictionary::default(), scratch.list(dictionary.len())?);
    for leaf in dictionary.iter() {
        control.check()?;
        let leaf = json::split_leaf(leaf);
        leaves.push(leaf.map(|(path, tag, value)| (paths.intern(path) as usize, tag, value)));
        if paths.len() > json::MAX_PATHS {
            return Err(Error::TooManyJsonPaths { column: column.spec.name.clone() });
        }
    }
    let rows = column.cells.rows();
    // Each path's leaves, as pairs of a row and a code.
    let by_path = Lists::gather(paths.len(), 2 * codes.len(), control, |lists| {
        for row in 0..rows {
            control.check()?;
            for &code in column.cells.items(row) {
                let Some((path, ..)) = leaves[code as usize] else { continue };
                lists.add(path, row as u32);
                lists.add(path, code);
            }
        }
        Ok(())
    })?;
    memory.grow(column.cells.bytes())?;

    let (mut parts, mut sorted) = (Vec::new(), Vec::from_iter(0..paths.len() as u32));
    paths.sort(&mut sorted);
    for path in sorted {
        let pairs = by_path.get(path as usize).as_chunks::<2>().0;
        let leaf = |&[_, code]: &[u32; 2]| leaves[code as usize].map(|it| (it.1, it.2));
        let has = |wanted| pairs.iter().filter_map(leaf).any(|(tag, _)| tag == wanted);
        let by_row = pairs.chunk_by(|a, b| a[0] == b[0]);
        let is_listed = by_row.clone().count() * LISTED < rows;
        let listed = is_listed.then(|| Vec::from_iter(by_row.clone().map(|pairs| pairs[0][0])));
        let length = listed.as_ref().map_or(rows, |listed| listed.len() + 1);
        let facets = [
            Some((Facet::Scalar, Cells::labels())),
            has(Tag::Number).then(|| (Facet::Number, Cells::keys())),
            has(Tag::Element).then(|| (Facet::Elements, Cells::sets())),
        ];
        for (facet, mut cells) in facets.into_iter().flatten() {
            memory.grow(if is_listed { 13 } else { 9 } * length + 512)?;
            let (mut by_row, mut elements) = (by_row.clone().peekable(), Texts::default());
            for row in 0..length as u32 {
                control.check()?;
                let here = by_row.next_if(|pairs| is_listed || pairs[0][0] == row);
                let leaves = here.unwrap_or_default().iter().filter_map(leaf);
                push_facet(&mut cells, facet, leaves, &mut elements);
            }
            let part = Part::Json(json::Part::new(paths.get(path), facet));
            parts.push((Some(part), Cow::Owned(cells), listed.clone()));
        }
    }
    Ok(parts)
}

/// Adds what one row's leaves at a path mean for a facet.
fn push_facet<'a>(
    cells: &mut Cells,
    facet: Facet,
    leaves: impl Iterator<Item = (Tag, &'a [u8])>,
    elements: &mut Texts,
) {
    let mut values = leaves.filter_map(|(tag, value)| facet.read(tag, value));
    if facet != Facet::Elements {
        return cells.push(values.next().unwrap_or(Cell::Null));
    }
    elements.clear();
    for value in values {
        if let Cell::Label(label) = value {
            elements.push(label);
        }
    }
    cells.push(Cell::Items(elements));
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
