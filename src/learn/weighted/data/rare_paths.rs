//! JSON with thousands of keys, and a few long vectors among short ones. The tests of a path or a
//! position that few rows have are kept as rare items, so it costs what its values take and not
//! a byte for every row.

use std::cmp::Reverse;

use super::axes::{MAX_ITEMS, frequent_labels, needs_negations};
use super::items::{DENSE, Extent};
use super::{Column, Items, Layout, MAX_LEVELS, Tuning, Values};
use crate::fca::BitSet;
use crate::runtime::{self, Buffer, Control};
use crate::scale::{Axis, Feature, Test, Variable, Variables};
use crate::table::{self, Cells};

/// So many of the variables that few rows have still get a column of bytes, and all thresholds.
const KEPT_IN_FULL: usize = 256;
/// A value passes a test for each threshold, and each of those is an item.
const MOST_BINS: usize = 8;
const ROWS_PER_BIN: usize = 16;

pub struct RarePaths {
    variables: BitSet,
    /// Of each row of the table.
    positions: Buffer<u32>,
}

impl RarePaths {
    pub fn new(variables: &Variables, layout: &Layout, control: &Control) -> runtime::Result<Self> {
        let rows = |index: usize| variables.list[index].listed.as_ref().map(Vec::len);
        let is_rare = |&index: &usize| rows(index).is_some_and(|it| it * DENSE < variables.rows);
        let mut rare = Vec::from_iter((0..variables.list.len()).filter(is_rare));
        rare.sort_by_key(|&index| Reverse(rows(index)));
        // Fewer rows could not use more thresholds, and the positions of one long vector are many.
        let in_full = rare.partition_point(|&it| rows(it) >= Some(ROWS_PER_BIN)).min(KEPT_IN_FULL);
        let mut positions = Buffer::default();
        if rare.len() > in_full {
            let positions = positions.resize(variables.rows, control)?;
            layout.rows.iter().zip(0..).for_each(|(&row, at)| positions[row as usize] = at);
        }
        let rare = rare.into_iter().skip(in_full);
        Ok(Self { variables: BitSet::from_members(variables.list.len(), rare), positions })
    }

    pub fn contains(&self, variable: usize) -> bool {
        self.variables.has(variable)
    }

    pub fn column(
        &self,
        variable: &Variable,
        tuning: &Tuning,
        reserve: impl Fn(usize) -> runtime::Result<()>,
        control: &Control,
    ) -> table::Result<Column> {
        let (cells, rows) = (&*variable.cells, variable.listed.as_deref().unwrap_or_default());
        let axis = match cells {
            Cells::Keys { .. } => {
                variable.plain_axis((rows.len() / ROWS_PER_BIN).clamp(2, MOST_BINS), control)?
            }
            Cells::Labels { .. } => Axis::Nominal(frequent_labels(variable, MAX_LEVELS, tuning)),
            _ => Axis::Set(frequent_labels(variable, MAX_ITEMS, tuning)),
        };
        let mut feature = variable.feature(axis, false);
        feature.negations = needs_negations(&feature, cells);
        let items = self.items(&feature, cells, rows);
        let bytes = |extent: &Extent| match extent {
            Extent::Sparse(positions) | Extent::AllBut(positions) => 48 + 4 * positions.capacity(),
            Extent::Dense(flags) => flags.len(),
        };
        reserve(cells.bytes() + items.extents.iter().map(bytes).sum::<usize>())?;
        let values = Values::Items(items);
        Ok(Column {
            feature,
            values,
            is_fixed: false,
            is_complete: false,
            common: [0; 4],
            ordered: variable.ordered(),
            learned: None,
        })
    }

    /// Each test lists the positions at which it does not do what it does where the path is missing.
    fn items(&self, feature: &Feature, cells: &Cells, rows: &[u32]) -> Items {
        let (tests, mut levels) = (feature.tests(), Vec::with_capacity(cells.rows()));
        feature.for_each_level(cells, |_, level| levels.push(level));
        let missing = levels[rows.len()];
        let mut order =
            Vec::from_iter(rows.iter().map(|&row| self.positions[row as usize]).zip(0..));
        order.sort_unstable();

        let (mut lists, of_code) = (vec![Vec::new(); tests.len()], feature.code_levels(cells));
        let mut differing = vec![None; feature.null_level() as usize + 1];
        for (position, cell) in order {
            let level = levels[cell];
            let differs =
                |&it: &usize| feature.holds(tests[it], level) != feature.holds(tests[it], missing);
            let differing = differing[level as usize]
                .get_or_insert_with(|| Vec::from_iter((0..tests.len()).filter(differs)));
            let items = cells.items(cell).iter().map(|&code| of_code[code as usize]);
            let items = items.filter(|&item| item < feature.other_level()).map(|it| it as usize);
            items.chain(differing.iter().copied()).for_each(|test| lists[test].push(position));
        }
        let extent = |(&test, positions): (&Test, _)| match feature.holds(test, missing) {
            true => Extent::AllBut(positions),
            false => Extent::Sparse(positions),
        };
        Items { extents: tests.iter().zip(lists).map(extent).collect(), tests }
    }
}
