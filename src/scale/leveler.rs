//! Finds the levels of one row at a time, for prediction.

use super::cut_index::CutIndex;
use super::types::ScaleType;
use super::{Attribute, Axis, Scale};
use crate::fca::{BitSet, bits};
use crate::table::{Cell, CellBuffer, Dictionary, NAN_KEY, Table};

/// One row as a scale sees it.
#[derive(Clone, Debug)]
pub struct Levels {
    /// A level per feature.
    pub of_feature: Vec<u32>,
    /// For each order that knows the row's label, its place among the labels of its level.
    pub places: Vec<u32>,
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
            let level = feature.scored_level(level);
            let holds = |attribute: &Attribute| feature.holds(attribute.test, level);
            let settled = match feature.axis {
                Axis::Set(_) => levels,
                // Upper bounds widen and then lower bounds narrow, so those passed are one run.
                _ if feature.axis.is_ordered() && levels > 0 => {
                    let (upper, lower) = own[..2 * (levels - 1)].split_at(levels - 1);
                    let first = upper.partition_point(|bound| !holds(bound));
                    let end = upper.len() + lower.partition_point(holds);
                    bits::insert_range(&mut attributes, start + first..start + end);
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

/// One feature's way from a value to a level.
pub struct Lookup {
    feature: usize,
    other: u32,
    cuts: CutIndex,
    /// The level of the key that NaN has among floats.
    nan: u32,
    labels: Dictionary,
    /// The level of each code in `labels` and its place there, unless the code is the level.
    levels: Vec<(u32, u32)>,
    /// The index of the first `Has` attribute, if the feature is a set.
    first_item: Option<u32>,
    /// The `Has` attributes of NULL.
    null_items: Vec<u32>,
}

/// Hands a cell, or its parts, to the lookups of its column's features. Each must get something,
/// if only NULL, or it keeps the level of the row before.
pub trait CellReader: Send + Sync {
    fn read(&self, cell: Cell, lookups: &[Lookup], levels: &mut Levels);
}

struct ColumnLookups {
    lookups: Vec<Lookup>,
    reader: Option<Box<dyn CellReader>>,
}

pub struct Leveler {
    columns: Vec<ColumnLookups>,
    null_levels: Vec<u32>,
}

impl Lookup {
    fn new(scale: &Scale, index: usize) -> Self {
        let feature = &scale.features()[index];
        let labels = feature.axis.labels();
        let cuts = CutIndex::new(if let Axis::Interval(cuts) = &feature.axis { cuts } else { &[] });
        let misses_nan = scale.columns()[feature.column].misses_nan();
        let first = scale.attributes_of(index).start as u32;
        Self {
            feature: index,
            other: feature.other_level(),
            nan: if misses_nan { feature.null_level() } else { cuts.level(NAN_KEY) },
            cuts,
            labels: labels.iter().map(|(label, _)| label).collect(),
            levels: match &feature.axis {
                Axis::Order(ranks) => (ranks.iter().zip(0..))
                    .flat_map(|(rank, level)| (0..rank.len() as u32).map(move |it| (level, it)))
                    .collect(),
                _ => Vec::new(),
            },
            first_item: matches!(feature.axis, Axis::Set(_)).then_some(first),
            null_items: feature.typical_items().iter().map(|item| first + item).collect(),
        }
    }

    #[inline(always)]
    pub fn read(&self, cell: Cell, levels: &mut Levels) {
        match cell {
            Cell::Key(key) => self.read_key(key, levels),
            Cell::Label(label) => self.read_label(label, levels),
            Cell::Null if self.first_item.is_none() => {
                levels.of_feature[self.feature] = self.other + 1
            }
            _ => levels.of_feature[self.feature] = self.read_items(cell, levels),
        }
    }

    #[inline(always)]
    fn read_key(&self, key: i64, levels: &mut Levels) {
        levels.of_feature[self.feature] =
            if key == NAN_KEY { self.nan } else { self.cuts.level(key) };
    }

    #[inline(always)]
    fn read_label(&self, label: &[u8], levels: &mut Levels) {
        levels.of_feature[self.feature] = match self.first_item {
            None => self.labels.find(label).map_or(self.other, |code| {
                let Some(&(level, place)) = self.levels.get(code as usize) else { return code };
                levels.places[self.feature] = place;
                level
            }),
            Some(_) => self.read_items(Cell::Label(label), levels),
        };
    }

    fn read_items(&self, cell: Cell, levels: &mut Levels) -> u32 {
        let mut add = |item| self.add_item(self.labels.find(item), levels);
        match cell {
            Cell::Label(item) => add(item),
            Cell::Items(items) => items.iter().for_each(add),
            Cell::Null => levels.items.extend(&self.null_items),
            Cell::Key(_) | Cell::Bits(..) | Cell::Vector(_) => {}
        }
        self.other + u32::from(matches!(cell, Cell::Null))
    }

    #[inline(always)]
    pub fn add_item(&self, level: Option<u32>, levels: &mut Levels) {
        levels.items.extend(level.map(|level| self.first_item.unwrap_or_default() + level));
    }
}

impl ColumnLookups {
    #[inline(never)]
    fn read(&self, cell: Cell, levels: &mut Levels) {
        match &self.reader {
            Some(reader) => reader.read(cell, &self.lookups, levels),
            None => self.lookups.iter().for_each(|lookup| lookup.read(cell, levels)),
        }
    }
}

impl Leveler {
    pub fn new(scale: &Scale) -> Self {
        let mut columns = Vec::from_iter(scale.columns().iter().map(|_| (Vec::new(), Vec::new())));
        for (index, feature) in scale.features().iter().enumerate() {
            let (features, lookups) = &mut columns[feature.column];
            features.push(feature);
            lookups.push(Lookup::new(scale, index));
        }
        let columns =
            columns.into_iter().zip(scale.columns()).map(|((features, lookups), spec)| {
                ColumnLookups {
                    lookups,
                    reader: ScaleType::of(spec).reader.map(|new| new(spec, &features)),
                }
            });
        let null_levels = scale.features().iter().map(|it| it.null_level()).collect();
        Self { columns: columns.collect(), null_levels }
    }

    /// The levels of a row of NULLs, to be filled by [`Self::read`].
    pub fn levels(&self) -> Levels {
        let places = vec![0; self.null_levels.len()];
        Levels { of_feature: self.null_levels.clone(), places, items: Vec::new() }
    }

    /// Whether any attribute depends on the column. If none does, it need not be read.
    pub fn uses(&self, column: usize) -> bool {
        !self.columns[column].lookups.is_empty()
    }

    #[inline(always)]
    pub fn read(&self, column: usize, cell: Cell, levels: &mut Levels) {
        let column = &self.columns[column];
        // Copying a whole cell just after its parts were written stalls the processor for longer
        // than a lookup takes, so the common ones are taken apart first.
        match (&column.reader, cell) {
            (None, Cell::Key(key)) => {
                for lookup in &column.lookups {
                    lookup.read_key(key, levels);
                }
            }
            (None, Cell::Label(label)) => {
                for lookup in &column.lookups {
                    lookup.read_label(label, levels);
                }
            }
            _ => column.read(cell, levels),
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
