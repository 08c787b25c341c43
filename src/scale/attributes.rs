//! The numbered attributes of a set of features, and the context that they give a table.

use std::ops::Range;

use super::{Axis, Feature, Nulls, Passing, Sort, Test, Variable, Variables};
use crate::fca::{BitMatrix, BitSet, Context, bits};
use crate::runtime::{Control, Reservation, checkpoint};
use crate::table::json::Facet;
use crate::table::{Cells, ColumnSpec, Error, Part, Result, Scaling, Table};

pub const MAX_ATTRIBUTES: usize = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Attribute {
    pub feature: usize,
    pub test: Test,
}

/// What each bit of an intent means.
#[derive(Clone, Debug, PartialEq)]
pub struct Scale {
    columns: Vec<ColumnSpec>,
    features: Vec<Feature>,
    /// Sorted, since features and their tests are numbered in order.
    attributes: Vec<Attribute>,
    /// Each feature's first attribute, and then the number of attributes.
    starts: Vec<usize>,
}

/// Whether the feature's axis sorts the kind of cells that its column gives it.
fn suits(feature: &Feature, column: &ColumnSpec) -> bool {
    let cells = match (&feature.part, &column.scaling) {
        (Some(Part::Json(part)), _) if column.kind.is_json() => match part.facet {
            Facet::Scalar => Cells::labels(),
            Facet::Number => Cells::keys(),
            Facet::Elements => Cells::sets(),
        },
        (Some(Part::Position(_)), Scaling::Vector) => Cells::keys(),
        (Some(Part::Calendar(unit)), scaling) if scaling.units().contains(unit) => Cells::keys(),
        (None, scaling) if !column.kind.is_json() && !scaling.has_parts_only() => {
            Cells::for_column(column)
        }
        _ => return false,
    };
    let is_set = matches!(feature.axis, Axis::Set(_));
    feature.stand_in.is_none_or(|it| it < feature.other_level() && Sort::of(feature) == Sort::Label)
        && feature.typical.is_sorted_by(|a, b| is_set && a < b)
        && feature.typical.iter().all(|&it| it < feature.other_level() + u32::from(!is_set))
        && match feature.axis {
            Axis::Interval(_) => matches!(cells, Cells::Keys { .. }),
            Axis::Set(_) => matches!(cells, Cells::Sets { .. }),
            _ => matches!(cells, Cells::Labels { .. }),
        }
}

impl Scale {
    pub fn new(columns: Vec<ColumnSpec>, features: Vec<Feature>) -> Result<Self> {
        let tests: Vec<Vec<Test>> = features.iter().map(Feature::tests).collect();
        let count = tests.iter().map(Vec::len).sum();
        if count > MAX_ATTRIBUTES {
            let largest = features.iter().max_by_key(|feature| feature.axis.levels());
            let largest_column = largest.map_or("", |feature| &columns[feature.column].name).into();
            return Err(Error::TooManyAttributes { attributes: count, largest_column });
        }
        let sizes = tests.iter().map(Vec::len).chain([0]);
        let starts =
            sizes.scan(0, |start, size| Some(std::mem::replace(start, *start + size))).collect();
        let attributes = (tests.into_iter().enumerate())
            .flat_map(|(feature, tests)| {
                tests.into_iter().map(move |test| Attribute { feature, test })
            })
            .collect();
        Ok(Self { columns, features, attributes, starts })
    }

    /// Like [`Self::new`], for columns and features that come from outside.
    pub fn checked(
        columns: Vec<ColumnSpec>,
        features: Vec<Feature>,
    ) -> std::result::Result<Self, &'static str> {
        if !columns.iter().all(ColumnSpec::is_coherent) {
            return Err("a column's scale does not fit its type");
        }
        let is_valid = |feature: &Feature| {
            feature.axis.is_well_formed()
                && columns.get(feature.column).is_some_and(|column| suits(feature, column))
        };
        if !features.iter().all(is_valid) {
            return Err("a feature's levels do not fit its column");
        }
        Self::new(columns, features).map_err(|_| "the scale has too many attributes")
    }

    /// The feature that has the keys of a whole column.
    pub fn whole_feature(&self, column: usize) -> Option<usize> {
        let is_whole =
            |it: &Feature| it.column == column && it.part.is_none() && Sort::of(it) == Sort::Key;
        self.features.iter().position(is_whole)
    }

    /// Makes sure that [`Self::whole_feature`] finds a feature for `column`. A new feature has no
    /// attributes, so premises stay valid.
    pub fn add_whole_feature(&mut self, column: usize) -> Result<()> {
        if self.whole_feature(column).is_none() {
            let (axis, nulls, mut features) =
                (Axis::Interval(Vec::new()), Nulls::Absent, self.features.clone());
            let feature = Feature {
                column,
                part: None,
                axis,
                nulls,
                typical: Vec::new(),
                stand_in: None,
                negations: false,
            };
            features.insert(features.partition_point(|it| it.column < column), feature);
            *self = Self::new(self.columns.clone(), features)?;
        }
        Ok(())
    }

    /// Scales a table as the exact queries do, or with at most `max_bins` levels per ordered
    /// variable. The reservation covers the context.
    pub fn plain(
        table: &Table,
        max_bins: usize,
        control: &Control,
    ) -> Result<(Self, Context, Reservation)> {
        let variables = Variables::of(table, control)?;
        let scale = Self::of_variables(table, &variables, max_bins, control)?;
        let memory = control.reserve(Context::bytes_for(table.rows, scale.attributes.len()))?;
        let context = Context::from_columns(scale.extents(&variables, control)?, control)?;
        Ok((scale, context, memory))
    }

    /// The scale that [`Self::plain`] gives, without building the context.
    pub fn of_variables(
        table: &Table,
        variables: &Variables,
        max_bins: usize,
        control: &Control,
    ) -> Result<Self> {
        let (mut features, mut memory) = (Vec::new(), control.reserve(0)?);
        // Counts take the place of estimates column by column, so that a refusal comes early.
        let mut counts = Vec::from_iter(variables.list.iter().map(Variable::least_attributes));
        let mut attributes: usize = counts.iter().sum();
        for (index, variable) in variables.list.iter().enumerate() {
            control.check()?;
            if attributes > MAX_ATTRIBUTES {
                let largest = variables.list.iter().zip(counts).max_by_key(|&(_, count)| count);
                let largest_column = largest.map_or("", |(it, _)| &it.spec.name).into();
                return Err(Error::TooManyAttributes { attributes, largest_column });
            }
            let _sorting = control.reserve(2 * variable.cells.bytes())?;
            let axis = variable.plain_axis(max_bins, control)?;
            memory.grow(96 * axis.levels() as usize)?;
            let feature = variable.feature(axis, false);
            let count = feature.tests().len();
            attributes = attributes + count - std::mem::replace(&mut counts[index], count);
            features.push(feature);
        }
        Self::new(table.specs(), features)
    }

    pub fn columns(&self) -> &[ColumnSpec] {
        &self.columns
    }

    pub fn features(&self) -> &[Feature] {
        &self.features
    }

    pub fn attributes(&self) -> &[Attribute] {
        &self.attributes
    }

    /// The attributes that ask for an item of a set.
    pub fn items(&self) -> BitSet {
        let is_item = |&index: &usize| matches!(self.attributes[index].test, Test::Has(_));
        BitSet::from_members(self.attributes.len(), (0..self.attributes.len()).filter(is_item))
    }

    pub fn index_of(&self, attribute: Attribute) -> Option<usize> {
        self.attributes.binary_search(&attribute).ok()
    }

    /// The indexes of one feature's attributes.
    pub fn attributes_of(&self, feature: usize) -> Range<usize> {
        self.starts[feature]..self.starts[feature + 1]
    }

    /// A set of attributes by feature, without the tests that others of the feature imply.
    pub fn conditions(&self, attributes: &[u64]) -> Vec<(usize, Vec<Test>)> {
        checkpoint();
        let mut conditions = Vec::new();
        self.for_each_condition(attributes, &mut Vec::new(), |feature, tests| {
            conditions.push((feature, tests.to_vec()))
        });
        conditions
    }

    /// Visits each feature's condition as [`Self::conditions`] gives it, with `tests` as working
    /// memory.
    #[inline]
    pub fn for_each_condition(
        &self,
        attributes: &[u64],
        tests: &mut Vec<Test>,
        mut visit: impl FnMut(usize, &[Test]),
    ) {
        let mut rest = bits::ones(attributes).map(|index| self.attributes[index]).peekable();
        while let Some(Attribute { feature, test }) = rest.next() {
            tests.clear();
            tests.push(test);
            while let Some(next) = rest.next_if(|next| next.feature == feature) {
                tests.push(next.test);
            }
            if tests.len() > 1 {
                self.features[feature].drop_implied(tests);
            }
            visit(feature, tests);
        }
    }

    /// The columns that a set of attributes speaks of, in increasing order.
    pub fn columns_in(&self, attributes: &[u64]) -> Vec<usize> {
        checkpoint();
        let column = |index: usize| self.features[self.attributes[index].feature].column;
        let mut columns: Vec<usize> = bits::ones(attributes).map(column).collect();
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    /// How many rows have each attribute, found without building the extents.
    pub fn supports(&self, variables: &Variables, control: &Control) -> Result<Vec<u64>> {
        let mut supports = vec![0; self.attributes.len()];
        for (index, feature) in self.features.iter().enumerate() {
            control.check()?;
            let Some(Variable { cells, .. }) = variables.behind(feature) else { continue };
            let null = feature.null_level();
            // The rows below each level, so that any range of levels is a difference.
            let mut below = vec![0; null as usize + 2];
            let mut last = 0;
            feature.for_each_level(cells, |_, level| {
                last = level as usize + 1;
                below[last] += 1;
            });
            // The last cell of a listed variable stands for all the rows that have none.
            below[last] += (variables.rows - cells.rows()) as u64;
            (1..below.len()).for_each(|level| below[level] += below[level - 1]);
            let between =
                |levels: Range<u32>| below[levels.end as usize] - below[levels.start as usize];
            let mut with_item = vec![0; null as usize];
            for (level, count) in feature.code_levels(cells).into_iter().zip(cells.code_counts()) {
                with_item[level as usize] = u64::from(count);
            }
            for attribute in self.attributes_of(index) {
                supports[attribute] = match feature.passing(self.attributes[attribute].test) {
                    Passing::Item(item) => with_item[item as usize],
                    Passing::Range(levels) => between(levels),
                    passing => passing.ranges().map(between).sum(),
                };
            }
        }
        Ok(supports)
    }

    /// The rows that have each attribute. The caller reserves the matrix.
    pub fn extents(&self, variables: &Variables, control: &Control) -> Result<BitMatrix> {
        let mut extents = BitMatrix::new(self.attributes.len(), variables.rows);
        for (index, feature) in self.features.iter().enumerate() {
            if let Some(variable) = variables.behind(feature) {
                let _memory = control.reserve(variable.bytes_in_full(variables.rows))?;
                let variable = variable.in_full(variables.rows);
                self.fill_extents(index, &variable.cells, &mut extents, control)?;
            }
        }
        Ok(extents)
    }

    /// Marks each row under its own level's attribute, then derives the others a word at a time.
    fn fill_extents(
        &self,
        index: usize,
        cells: &Cells,
        extents: &mut BitMatrix,
        control: &Control,
    ) -> Result<()> {
        let feature = &self.features[index];
        let range = self.attributes_of(index);
        let levels = feature.axis.levels() as usize;
        let own_attributes = levels.saturating_sub(usize::from(feature.axis.is_ordered()));
        let mut mark = |row, level: u32| {
            if (level as usize) < own_attributes {
                bits::insert(extents.row_mut(range.start + level as usize), row);
            }
        };
        let mut ordinary = BitSet::empty(cells.rows());
        if let Axis::Set(_) = feature.axis {
            let levels = feature.code_levels(cells);
            for row in 0..cells.rows() {
                control.check()?;
                cells.items(row).iter().for_each(|&code| mark(row, levels[code as usize]));
            }
        } else {
            feature.for_each_level(cells, |row, level| {
                mark(row, level);
                if (level as usize) < levels {
                    ordinary.insert(row);
                }
            });
        }

        let present = cells.present();
        let own = |level: u32| range.start + level as usize;
        // The rows below level `bound`. Only thresholds ask for a bound inside the axis, and the
        // extent that they read is complete by then.
        let below = |extents: &BitMatrix, bound: u32| match bound {
            0 => BitSet::empty(cells.rows()),
            _ if bound == feature.other_level() => ordinary.clone(),
            _ if bound == feature.null_level() => present.clone(),
            _ if bound > feature.null_level() => BitSet::full(cells.rows()),
            _ => BitSet::from_words(cells.rows(), extents.row(own(bound - 1))),
        };
        let without = |mut rows: BitSet, unwanted: &[u64]| {
            bits::subtract(&mut rows, unwanted);
            rows
        };
        for attribute in range.clone() {
            control.check()?;
            let is_marked = attribute < range.start + own_attributes;
            let extent = match feature.passing(self.attributes[attribute].test) {
                Passing::Item(_) => continue,
                Passing::Range(levels) if is_marked && levels.len() == 1 => continue,
                Passing::Range(levels) if is_marked => {
                    let mut rows = below(extents, levels.end - 1);
                    bits::unite(&mut rows, extents.row(attribute));
                    rows
                }
                Passing::Range(levels) => {
                    without(below(extents, levels.end), &below(extents, levels.start))
                }
                Passing::AllBut { level, end } => {
                    without(below(extents, end), extents.row(own(level)))
                }
                // A member that was already widened to its descendants adds only members.
                Passing::Members(members) => {
                    let mut rows = BitSet::empty(cells.rows());
                    members.iter().for_each(|&it| bits::unite(&mut rows, extents.row(own(it))));
                    rows
                }
            };
            extents.row_mut(attribute).copy_from_slice(&extent);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::testing::mixed_table;

    #[test]
    fn splitting_and_appending_keeps_the_context() {
        let control = Control::unlimited();
        let whole = mixed_table(7, 100);
        let first_rows = BitSet::from_members(100, 0..37);
        let (mut first, mut second) = (whole.clone(), whole.clone());
        first.retain(&first_rows, &control).unwrap();
        second.retain(&first_rows.complement(), &control).unwrap();
        first.append(&second, &control).unwrap();
        let scaled = |table| Scale::plain(table, usize::MAX, &control).unwrap();
        let ((scale, context, _), (merged_scale, merged_context, _)) =
            (scaled(&whole), scaled(&first));
        assert_eq!((scale, context), (merged_scale, merged_context));
    }
}
