//! Finds the levels of one row at a time, for prediction.

use std::ops::Range;

use super::intervals::{Intervals, LANES};
use super::lookup::{Lookup, Sort};
use super::new_labels::LabelChecks;
use super::types::ScaleType;
use super::{Attribute, Axis, Batch, Scale, Stranger};
use crate::fca::{BitSet, bits};
use crate::runtime::simd::{self, Aligned};
use crate::runtime::{Control, Result};
use crate::table::{Cell, CellBuffer, Scaling, Table};

/// One row as a scale sees it.
#[derive(Clone, Debug)]
pub struct Levels {
    /// A level per feature, and some spare ones.
    pub of_feature: Vec<u32>,
    /// Per feature with cuts, the key that [`Leveler::finish`] finds its level from.
    pub(super) keys: Aligned<i64>,
    /// For each order that knows the row's label, its place among the labels of its level.
    pub places: Vec<u32>,
    /// The row's `Has` attributes, in any order and perhaps repeated.
    pub items: Vec<u32>,
    /// A value for which the row must get no prediction. It has levels all the same.
    pub stranger: Option<Stranger>,
}

impl Levels {
    /// Call this before the columns of each row are read.
    #[inline]
    pub fn start_row(&mut self) {
        self.items.clear();
        self.stranger = None;
    }

    /// A function that takes a feature with cuts, its key, and whether its value is NULL instead.
    #[inline(always)]
    pub fn key_setter(&mut self) -> impl FnMut(usize, i64, bool) {
        let keys = &mut *self.keys;
        let levels = &mut self.of_feature[..keys.len()];
        move |feature, key, is_null| {
            (keys[feature], levels[feature]) = (key, u32::from(is_null).wrapping_neg());
        }
    }

    /// The key of a feature with cuts. It means nothing if the feature's level is that of NULL.
    #[inline(always)]
    pub fn key(&self, feature: usize) -> i64 {
        self.keys[feature]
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
                // Upper bounds widen and then lower bounds narrow, so the bounds that a level
                // passes are one run of attributes.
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

/// Hands a cell, or its parts, to the lookups of its column's features. Each lookup must get a
/// value, if only NULL, or its feature keeps the level of the row before.
pub trait CellReader: Send + Sync {
    fn read(&self, cell: Cell, lookups: &[Lookup], levels: &mut Levels);
}

struct ColumnLookups {
    lookups: Range<usize>,
    reader: Option<Box<dyn CellReader>>,
    /// Whether a label in the column is a refused text, since all other cells are keys.
    refuses_texts: bool,
}

pub struct Leveler {
    /// Column by column.
    lookups: Vec<Lookup>,
    columns: Vec<ColumnLookups>,
    intervals: Intervals,
    checks: LabelChecks,
    null_levels: Vec<u32>,
}

impl ColumnLookups {
    #[inline(never)]
    fn read(&self, cell: Cell, lookups: &[Lookup], levels: &mut Levels) {
        match &self.reader {
            Some(reader) => reader.read(cell, lookups, levels),
            None => lookups.iter().for_each(|lookup| lookup.read(cell, levels)),
        }
    }
}

impl Leveler {
    pub fn new(scale: &Scale) -> Self {
        let mut of_column = vec![Vec::new(); scale.columns().len()];
        scale.features().iter().enumerate().for_each(|(at, it)| of_column[it.column].push(at));
        let mut lookups = Vec::with_capacity(scale.features().len());
        let column = |(indexes, spec): (Vec<usize>, _)| {
            let features = Vec::from_iter(indexes.iter().map(|&index| &scale.features()[index]));
            let reader = ScaleType::of(spec).reader.map(|new| new(spec, &features));
            let (first, is_label) =
                (lookups.len(), |it: usize| Sort::of(&scale.features()[it]) == Sort::Label);
            // A label is looked up once for all the orders that were learned for it.
            let shared = indexes.chunk_by(|&a, &b| reader.is_none() && is_label(a) && is_label(b));
            lookups.extend(shared.map(|indexes| Lookup::new(scale, indexes)));
            ColumnLookups {
                lookups: first..lookups.len(),
                reader,
                refuses_texts: spec.missing_texts.is_some(),
            }
        };
        let columns = of_column.into_iter().zip(scale.columns()).map(column).collect();
        let mut null_levels = Vec::from_iter(scale.features().iter().map(|it| it.null_level()));
        null_levels.resize(null_levels.len().next_multiple_of(LANES), 0);
        Self {
            lookups,
            columns,
            intervals: Intervals::new(scale, |_| true),
            checks: LabelChecks::new(scale),
            null_levels,
        }
    }

    /// Makes a row a stranger if it has NULL in `feature`.
    pub fn requiring(mut self, feature: Option<usize>) -> Self {
        feature.into_iter().for_each(|it| self.checks.refuse_null(it, self.null_levels[it]));
        self
    }

    /// The levels of a row of NULLs, to be filled by [`Self::read`].
    pub fn levels(&self) -> Levels {
        let (keys, places) =
            (simd::aligned(self.null_levels.len()), vec![0; self.null_levels.len()]);
        Levels {
            of_feature: self.null_levels.clone(),
            keys,
            places,
            items: Vec::new(),
            stranger: None,
        }
    }

    /// Whether an attribute or a refusal depends on the column. Otherwise it need not be read.
    pub fn uses(&self, column: usize) -> bool {
        !self.columns[column].lookups.is_empty() || self.columns[column].refuses_texts
    }

    /// The numbers of a column's lookups, if all take its cell as it is and are of this sort.
    pub fn direct_lookups(&self, column: usize, sort: Sort) -> Option<Range<usize>> {
        self.lookups_of_sort(column, sort).filter(|_| self.columns[column].reader.is_none())
    }

    /// The numbers of a column's lookups, if a [`Batch`] can serve them from cells of this sort.
    pub fn batch_lookups(&self, scale: &Scale, column: usize, sort: Sort) -> Option<Range<usize>> {
        match scale.columns()[column].scaling {
            Scaling::Calendar(_) if sort == Sort::Key => self.lookups_of_sort(column, sort),
            _ => self.direct_lookups(column, sort),
        }
    }

    fn lookups_of_sort(&self, column: usize, sort: Sort) -> Option<Range<usize>> {
        let lookups = self.columns[column].lookups.clone();
        self.lookups[lookups.clone()].iter().all(|it| it.sort == sort).then_some(lookups)
    }

    #[inline(always)]
    pub fn lookups(&self) -> &[Lookup] {
        &self.lookups
    }

    #[inline(always)]
    pub fn read(&self, index: usize, cell: Cell, levels: &mut Levels) {
        let column = &self.columns[index];
        let lookups = &self.lookups[column.lookups.clone()];
        // Copying a whole cell just after its parts were written stalls the processor for longer
        // than a lookup takes, so the common sorts of cell are taken apart first.
        match (&column.reader, lookups, cell) {
            (None, [lookup], Cell::Key(key)) if lookup.sort == Sort::Key => {
                levels.key_setter()(lookup.feature, key, false)
            }
            (None, [lookup], Cell::Label(label)) if lookup.sort == Sort::Label => {
                lookup.read_label(Some(label), levels)
            }
            (Some(reader), _, Cell::Key(key)) => reader.read(Cell::Key(key), lookups, levels),
            (_, _, Cell::Label(_)) if column.refuses_texts => {
                levels.stranger = Some(Stranger::Text { column: index });
                column.read(Cell::Null, lookups, levels)
            }
            _ => column.read(cell, lookups, levels),
        }
    }

    /// Call this after the columns of each row are read. It is a kernel, for `simd::dispatch`.
    #[inline(always)]
    pub fn finish(&self, levels: &mut Levels) {
        self.intervals.resolve(&levels.keys, &mut levels.of_feature);
        self.check_labels(levels);
    }

    /// Like [`Self::finish`], for a row that has started from a [`super::Batch`].
    #[inline(always)]
    pub fn finish_from(&self, batch: &Batch, levels: &mut Levels) {
        batch.other_intervals.resolve(&levels.keys, &mut levels.of_feature);
        self.check_labels(levels);
    }

    /// Notes a label that training never met as the row's stranger, if the model refuses new
    /// labels.
    #[inline(always)]
    pub fn check_labels(&self, levels: &mut Levels) {
        self.checks.run(levels);
    }

    /// The rows of a table that its `scale` refuses.
    pub fn strangers(
        &self,
        scale: &Scale,
        table: &Table,
        control: &Control,
    ) -> Result<Vec<(usize, Stranger)>> {
        let has_lengths = scale.columns().iter().any(|it| it.lengths.is_some());
        let rows = if has_lengths || !self.checks.is_empty() { table.rows } else { 0 };
        let (mut buffer, mut levels, mut found) =
            (CellBuffer::default(), self.levels(), Vec::new());
        for row in 0..rows {
            control.check()?;
            self.read_row(table, row, &mut buffer, &mut levels);
            found.extend(levels.stranger.map(|it| (row, it)));
        }
        Ok(found)
    }

    /// Reads a row of a table that has the scale's columns.
    #[inline(always)]
    pub fn read_row(
        &self,
        table: &Table,
        row: usize,
        buffer: &mut CellBuffer,
        levels: &mut Levels,
    ) {
        levels.start_row();
        for (index, column) in table.columns.iter().enumerate() {
            if self.uses(index) {
                self.read(index, column.cells.get(row, buffer), levels);
            }
        }
        self.finish(levels);
    }
}

#[cfg(test)]
mod tests {
    use rand::seq::SliceRandom;

    use super::*;
    use crate::runtime::testing::on_all_paths;
    use crate::runtime::{random, simd};
    use crate::scale::Feature;
    use crate::table::{ColumnSpec, Kind, Ordered, Scalar};

    #[test]
    fn each_of_a_columns_features_gets_the_level_that_its_axis_defines() {
        let mut rng = random::generator(1, 0);
        let labels = Vec::from_iter((0..40).map(|it| "x".repeat(it) + &it.to_string()));
        let mut features = Vec::new();
        for size in [0, 1, 15, 16, 17, 33, 288, 289, 700] {
            let cuts = (0..size).map(|cut| if cut == 0 { i64::MIN } else { 3 * cut - size });
            let mut known = labels.clone();
            known.shuffle(&mut rng);
            known.truncate(size as usize % 37);
            let ranks = known.chunks(3).map(<[_]>::to_vec).collect();
            let axes = [Axis::Interval(cuts.collect()), Axis::Nominal(known), Axis::Order(ranks)];
            let feature = |(axis, column)| Feature { column, ..Feature::with_every_test(axis) };
            features.extend(axes.into_iter().zip([0, 1, 1]).map(feature));
        }
        let integer = Kind::Scalar(Scalar::Ordered(Ordered::Integer));
        let columns = vec![ColumnSpec::new("n", integer, "bigint"), ColumnSpec::labels("text")];
        let scale = Scale::new(columns, features).unwrap();
        let keys = (-710..1410).chain([i64::MIN, i64::MAX]).map(Some).chain([None]);
        let rows = keys.zip(labels.iter().map(Some).chain([None]).cycle());
        on_all_paths(|| {
            let leveler = Leveler::new(&scale);
            let mut levels = leveler.levels();
            for (key, label) in rows.clone() {
                leveler.read(0, key.map_or(Cell::Null, Cell::Key), &mut levels);
                leveler.read(
                    1,
                    label.map_or(Cell::Null, |it| Cell::Label(it.as_bytes())),
                    &mut levels,
                );
                simd::dispatch(
                    #[inline(always)]
                    || leveler.finish(&mut levels),
                );
                for (index, feature) in scale.features().iter().enumerate() {
                    let expected = match &feature.axis {
                        Axis::Interval(cuts) => {
                            key.map(|key| cuts.iter().filter(|&&it| it <= key).count() as u32)
                        }
                        axis => label.map(|label| {
                            let holds = |&level: &u32| axis.labels_at(level).contains(label);
                            let level = (0..axis.levels()).find(holds);
                            let place = levels.places[index] as usize;
                            assert!(level.is_none_or(|it| axis.labels_at(it)[place] == *label));
                            level.unwrap_or(feature.other_level())
                        }),
                    };
                    assert_eq!(levels.of_feature[index], expected.unwrap_or(feature.null_level()));
                }
            }
        });
    }
}
