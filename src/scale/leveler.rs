//! Finds the levels of one row at a time, for prediction.

use std::ops::Range;

use super::cut_index::CutIndex;
use super::{Attribute, Axis, Scale};
use crate::fca::BitSet;
use crate::table::json::{self, Facet};
use crate::table::{Cell, CellBuffer, Dictionary, Kind, Table};

/// One row as a scale sees it.
#[derive(Clone, Debug)]
pub struct Levels {
    /// A level per feature.
    pub of_feature: Vec<u32>,
    /// The row's `Has` attributes, in any order and perhaps repeated.
    pub items: Vec<u32>,
}

impl Levels {
    /// Call this before the columns of each row are read.
    #[inline]
    pub fn start_row(&mut self) {
        self.items.clear();
    }

    /// The row's attributes.
    pub fn attributes(&self, scale: &Scale) -> BitSet {
        let items = self.items.iter().map(|&item| item as usize);
        let mut attributes = BitSet::from_members(scale.attributes().len(), items);
        for (index, (feature, &level)) in scale.features().iter().zip(&self.of_feature).enumerate()
        {
            let (range, levels) = (scale.attributes_of(index), feature.axis.levels() as usize);
            let (start, own) = (range.start, &scale.attributes()[range]);
            let holds = |attribute: &Attribute| feature.holds(attribute.test, level);
            let settled = match feature.axis {
                Axis::Set(_) => levels,
                // Upper bounds widen and then lower bounds narrow, so those passed are one run.
                _ if feature.axis.is_ordered() && levels > 0 => {
                    let (upper, lower) = own[..2 * (levels - 1)].split_at(levels - 1);
                    let first = upper.partition_point(|bound| !holds(bound));
                    let end = upper.len() + lower.partition_point(holds);
                    insert_run(&mut attributes, start + first..start + end);
                    2 * upper.len()
                }
                _ => 0,
            };
            for (offset, attribute) in own.iter().enumerate().skip(settled) {
                if holds(attribute) {
                    attributes.insert(start + offset);
                }
            }
        }
        attributes
    }
}

fn insert_run(words: &mut [u64], Range { mut start, end }: Range<usize>) {
    while start < end {
        let length = (end - start).min(64 - start % 64);
        words[start / 64] |= u64::MAX >> (64 - length) << (start % 64);
        start += length;
    }
}

/// One feature's way from a value to a level.
struct Lookup {
    feature: usize,
    other: u32,
    cuts: CutIndex,
    labels: Dictionary,
    /// The level of each code in `labels`, unless that is the code itself.
    levels: Vec<u32>,
    /// The index of the first `Has` attribute, if the feature is a set.
    first_item: Option<u32>,
    /// The positions of a bit string that have an attribute, increasing, with their levels.
    positions: Vec<(u32, u32)>,
}

#[derive(Default)]
struct ColumnLookups {
    lookups: Vec<Lookup>,
    /// For JSON: the paths, and for each of them the facets of its `lookups`.
    paths: Dictionary,
    facets: Vec<Vec<(Facet, usize)>>,
}

pub struct Leveler {
    columns: Vec<ColumnLookups>,
    null_levels: Vec<u32>,
}

impl Lookup {
    fn new(scale: &Scale, index: usize) -> Self {
        let feature = &scale.features()[index];
        let labels = feature.axis.labels();
        let mut positions = Vec::new();
        if scale.columns()[feature.column].kind == Kind::Bits {
            let position = |label: &str| label.parse::<u32>().ok()?.checked_sub(1);
            positions.extend(
                labels.iter().filter_map(|&(label, level)| Some((position(label)?, level))),
            );
            positions.sort_unstable();
        }
        Self {
            feature: index,
            other: feature.other_level(),
            cuts: CutIndex::new(if let Axis::Interval(cuts) = &feature.axis { cuts } else { &[] }),
            labels: labels.iter().map(|(label, _)| label).collect(),
            levels: match feature.axis {
                Axis::Order(_) => labels.iter().map(|&(_, level)| level).collect(),
                _ => Vec::new(),
            },
            first_item: matches!(feature.axis, Axis::Set(_))
                .then(|| scale.attributes_of(index).start as u32),
            positions,
        }
    }

    #[inline(always)]
    fn level(&self, label: &[u8]) -> Option<u32> {
        self.labels.find(label).map(|code| self.levels.get(code as usize).copied().unwrap_or(code))
    }

    #[inline(always)]
    fn read(&self, cell: Cell, levels: &mut Levels) {
        levels.of_feature[self.feature] = match (cell, self.first_item) {
            (Cell::Null, _) => self.other + 1,
            (Cell::Key(key), _) => self.cuts.level(key),
            (Cell::Label(label), None) => self.level(label).unwrap_or(self.other),
            (_, first_item) => {
                self.read_items(cell, first_item.unwrap_or_default(), &mut levels.items);
                self.other
            }
        };
    }

    fn read_items(&self, cell: Cell, first_item: u32, items: &mut Vec<u32>) {
        let mut add = |level: Option<u32>| items.extend(level.map(|level| first_item + level));
        match cell {
            Cell::Label(item) => add(self.level(item)),
            Cell::Items(texts) => texts.iter().for_each(|item| add(self.level(item))),
            Cell::Bits(ones, _) => {
                for one in ones {
                    let found = self.positions.binary_search_by_key(one, |&(position, _)| position);
                    add(found.ok().map(|index| self.positions[index].1));
                }
            }
            Cell::Null | Cell::Key(_) => {}
        }
    }
}

impl ColumnLookups {
    fn read_json(&self, cell: Cell, levels: &mut Levels) {
        self.lookups.iter().for_each(|lookup| lookup.read(Cell::Null, levels));
        let Cell::Items(leaves) = cell else { return };
        for (path, tag, value) in leaves.iter().filter_map(json::split_leaf) {
            let Some(path) = self.paths.find(path) else { continue };
            for &(facet, lookup) in &self.facets[path as usize] {
                if let Some(cell) = facet.read(tag, value) {
                    self.lookups[lookup].read(cell, levels);
                }
            }
        }
    }
}

impl Leveler {
    pub fn new(scale: &Scale) -> Self {
        let mut columns: Vec<ColumnLookups> =
            scale.columns().iter().map(|_| Default::default()).collect();
        for (index, feature) in scale.features().iter().enumerate() {
            let column = &mut columns[feature.column];
            if let Some(part) = &feature.part {
                let path = column.paths.intern(&part.joined_path()) as usize;
                column.facets.resize(column.paths.len(), Vec::new());
                column.facets[path].push((part.facet, column.lookups.len()));
            }
            column.lookups.push(Lookup::new(scale, index));
        }
        Self { columns, null_levels: scale.features().iter().map(|it| it.null_level()).collect() }
    }

    /// The levels of a row of NULLs, to be filled by [`Self::read`].
    pub fn levels(&self) -> Levels {
        Levels { of_feature: self.null_levels.clone(), items: Vec::new() }
    }

    /// Whether any attribute depends on the column. If none does, it need not be read.
    pub fn uses(&self, column: usize) -> bool {
        !self.columns[column].lookups.is_empty()
    }

    #[inline(always)]
    pub fn read(&self, column: usize, cell: Cell, levels: &mut Levels) {
        let column = &self.columns[column];
        if matches!(cell, Cell::Key(_) | Cell::Label(_)) || column.facets.is_empty() {
            for lookup in &column.lookups {
                lookup.read(cell, levels);
            }
        } else {
            column.read_json(cell, levels);
        }
    }

    /// Reads a row of a table that has the scale's columns.
    pub fn read_row(
        &self,
        table: &Table,
        row: usize,
        buffer: &mut CellBuffer,
        levels: &mut Levels,
    ) {
        levels.start_row();
        for (index, column) in
            table.columns.iter().enumerate().filter(|&(index, _)| self.uses(index))
        {
            self.read(index, column.cells.get(row, buffer), levels);
        }
    }
}
