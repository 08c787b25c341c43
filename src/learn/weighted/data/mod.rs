//! The table as the search reads it: a byte per row and feature, in the order of a layout.

mod axes;
mod constraints;
mod cuts;
mod given;
mod items;
mod label_order;
mod layout;
mod levels;
mod quads;
mod rare_items;
mod rare_paths;

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use self::constraints::Constraints;
use self::levels::{common_levels, levels_of};
use super::{Target, Tuning};
use crate::runtime::simd::{self, Aligned, aligned};
use crate::runtime::{self, Control, Reservation, parallel};
use crate::scale::{Attribute, Axis, Feature, Test, Variable, Variables};
use crate::table::Ordered;
use crate::task::Result;

pub use self::given::Unmet;
pub use self::items::{Extent, Items};
pub use self::layout::Layout;
pub use self::levels::{
    LevelRange, MAX_LEVELS, PACKED_ROWS, count_flags, packed_position, unpacked_row,
};
pub use self::rare_items::RareItems;

/// Attributes of the working features, in increasing order.
pub type Premise = Vec<Attribute>;

/// The rules that are matched and weighed together: a bit of a byte each.
pub const GROUP: usize = 8;
/// The rows that one thread takes at a time in a pass. They are few enough for their sums of gradients to fit
/// 31 bits.
pub const BLOCK_ROWS: usize = 4096;

pub struct Data<'a> {
    pub layout: &'a Layout,
    pub columns: Vec<Column>,
    /// The columns of bytes that a sample can be drawn from.
    pub probes: Vec<Probe>,
    /// The other attributes that a sample can offer, for each of the table's columns that has any.
    pub rare: Vec<RareItems>,
    pub constraints: Constraints,
    quads: Vec<Vec<u32>>,
    memory: Reservation,
}

pub struct Column {
    pub feature: Feature,
    pub values: Values,
    /// Whether the user chose the levels, in which case the model keeps all of them.
    pub is_fixed: bool,
    /// Whether every row has an ordinary level.
    pub is_complete: bool,
    /// The labels that are frequent enough for "distinct from" them to say something.
    pub common: [u64; 4],
    /// The type of its thresholds, if it has any.
    ordered: Ordered,
    /// For a learned order.
    pub learned: Option<Learned>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Learned {
    /// The fold that the order was made without.
    pub fold: u8,
    /// The output that it was made for.
    pub output: usize,
}

pub enum Values {
    /// A level per position, padded to whole packed blocks.
    Levels(Aligned<u8>),
    Items(Items),
}

#[derive(Clone, Copy)]
pub struct Probe {
    pub feature: usize,
    /// A frequent item, or `None` for the feature's levels.
    pub item: Option<Test>,
    /// Whether it has too many levels for a sample to test them all.
    pub is_fine: bool,
    lane: Option<quads::Lane>,
}

/// How the rows that have an attribute are found.
pub enum Source<'a> {
    Levels(&'a [u8], LevelRange),
    Positions(&'a [u32]),
    AllBut(&'a [u32]),
}

impl<'a> Data<'a> {
    pub fn new(
        variables: &Variables,
        Target { layout, values, .. }: &'a Target,
        learners: usize,
        seed: u64,
        tuning: &Tuning,
        control: &Control,
    ) -> Result<Self> {
        let memory = Mutex::new(control.reserve(layout.bytes())?);
        let reserve = |bytes| memory.lock().unwrap_or_else(PoisonError::into_inner).grow(bytes);
        let members: Vec<_> =
            (0..layout.strata()).map(|stratum| &layout.rows[layout.positions(stratum)]).collect();
        let sample = cuts::sample_rows(&members, tuning.enough_rows, seed);
        let rare_paths = rare_paths::RarePaths::new(variables, layout, control)?;
        let of_variable = |(index, variable): (usize, &Variable)| -> Result<Vec<Column>> {
            control.check()?;
            if rare_paths.contains(index) {
                return Ok(vec![rare_paths.column(variable, tuning, reserve, control)?]);
            }
            let variable = &variable.in_full(variables.rows);
            let column = |feature| Column::new(feature, variable, layout, reserve, control);
            let mut columns = vec![column(axes::feature_for(
                variable,
                &sample,
                layout.strata(),
                tuning,
                control,
            )?)?];
            for fold in 0..learners as u8 {
                for (output, order) in
                    label_order::orders(variable, layout, values, fold, tuning, control)?
                {
                    columns.push(Column {
                        learned: Some(Learned { fold, output }),
                        ..column(Feature { stand_in: None, ..variable.feature(order, false) })?
                    });
                }
            }
            Ok(columns)
        };
        // A variable in full, its levels before they are sorted, and the sums that order its labels.
        let scratch = |it: &Variable| {
            it.bytes_in_full(layout.len())
                + layout.len()
                + 32 * it.cells.dictionary().map_or(0, |it| it.len())
        };
        let scratch = variables.list.iter().map(scratch).max().unwrap_or(0);
        let work = |index: usize| of_variable((index, &variables.list[index]));
        let columns = parallel::map_with_scratch(variables.list.len(), scratch, control, work)?;
        let columns: Vec<Column> = columns.into_iter().flatten().collect();
        let probes =
            columns.iter().enumerate().flat_map(|(index, it)| it.probes(index, tuning)).collect();
        let memory = memory.into_inner().unwrap_or_else(PoisonError::into_inner);
        let rare = RareItems::of(&columns, layout, control)?;
        Ok(Self {
            layout,
            columns,
            probes,
            rare,
            constraints: Constraints::default(),
            quads: Vec::new(),
            memory,
        })
    }

    /// The features that a sample can offer attributes of.
    pub fn searched_features(&self) -> impl Iterator<Item = usize> {
        let is_searched = |&feature: &usize| match &self.columns[feature].values {
            Values::Levels(_) => {
                self.probes.binary_search_by_key(&feature, |it| it.feature).is_ok()
            }
            Values::Items(items) => !items.tests.is_empty(),
        };
        (0..self.columns.len()).filter(is_searched)
    }

    /// A feature, and the orders that were learned of its labels.
    pub fn with_orders(&self, feature: usize) -> Range<usize> {
        let orders = self.columns[feature + 1..].iter().take_while(|it| it.learned.is_some());
        feature..feature + 1 + orders.count()
    }

    pub fn has_mostly_rare_items(&self) -> bool {
        let items = |column: &Column| match &column.values {
            Values::Items(items) => items.tests.len(),
            Values::Levels(_) => 0,
        };
        self.columns.iter().map(items).sum::<usize>() > 8 * self.probes.len() + 100
    }

    #[inline(always)]
    pub fn source(&self, attribute: Attribute) -> Source<'_> {
        let column = &self.columns[attribute.feature];
        match &column.values {
            Values::Levels(levels) => {
                Source::Levels(levels, LevelRange::passing(&column.feature, attribute.test))
            }
            Values::Items(items) => match items.extent(attribute.test) {
                Extent::Dense(flags) => Source::Levels(flags, LevelRange::only(1)),
                Extent::Sparse(positions) => Source::Positions(positions),
                Extent::AllBut(positions) => Source::AllBut(positions),
            },
        }
    }

    fn levels_of(&self, Probe { feature, item, .. }: Probe) -> &[u8] {
        match self.source(Attribute { feature, test: item.unwrap_or(Test::Null) }) {
            Source::Levels(levels, _) => levels,
            _ => unreachable!("rare items have no probe"),
        }
    }

    /// Says "equal to the last label" where a premise says "distinct from" all the others.
    pub fn simplified(&self, premise: &[Attribute]) -> Premise {
        let mut simple = Vec::with_capacity(premise.len());
        for tests in premise.chunk_by(|a, b| a.feature == b.feature) {
            let column = &self.columns[tests[0].feature];
            let levels = column.feature.axis.levels();
            let is_allowed = |&level: &u32| tests.iter().all(|it| it.test != Test::Distinct(level));
            let all_but_one = column.is_complete
                && column.feature.negations
                && tests.len() + 1 == levels as usize
                && (0..levels).filter(is_allowed).count() == 1;
            match (0..levels).find(is_allowed).filter(|_| all_but_one) {
                Some(level) => simple.push(Attribute { test: Test::Equal(level), ..tests[0] }),
                None => simple.extend_from_slice(tests),
            }
        }
        simple
    }

    /// For the positions from `start` on, sets bit `i` of a pattern where premise `i` holds.
    pub fn match_premises(&self, premises: &[&[Attribute]], start: usize, patterns: &mut [u8]) {
        let window = start..start + patterns.len();
        simd::dispatch(
            #[inline(always)]
            || {
                patterns.fill(((1u32 << premises.len()) - 1) as u8);
                for (index, premise) in premises.iter().enumerate() {
                    for &attribute in *premise {
                        self.source(attribute).clear_others(&window, patterns, 1 << index);
                    }
                }
            },
        );
    }
}

impl Source<'_> {
    #[inline(always)]
    fn clear_others(&self, window: &Range<usize>, patterns: &mut [u8], bit: u8) {
        match *self {
            Self::Levels(levels, range) => {
                range.clear_outside(&levels[window.clone()], patterns, bit);
            }
            Self::Positions(positions) => {
                let mut flags = vec![0; window.len()];
                within(positions, window).for_each(|place| flags[place] = 1);
                LevelRange::only(1).clear_outside(&flags, patterns, bit);
            }
            Self::AllBut(positions) => {
                within(positions, window).for_each(|place| patterns[place] &= !bit);
            }
        }
    }
}

/// The increasing `positions` that lie in `window`, counted from its start.
pub fn within(positions: &[u32], window: &Range<usize>) -> impl Iterator<Item = usize> {
    let Range { start, end } = *window;
    let first = positions.partition_point(|&position| (position as usize) < start);
    let rest = positions[first..].iter().map(|&position| position as usize);
    rest.take_while(move |&position| position < end).map(move |position| position - start)
}

impl Column {
    fn new(
        feature: Feature,
        variable: &Variable,
        layout: &Layout,
        reserve: impl Fn(usize) -> runtime::Result<()>,
        control: &Control,
    ) -> runtime::Result<Self> {
        let labels = feature.axis.labels();
        reserve(labels.iter().map(|(label, _)| label.len() + 48).sum())?;
        let (mut is_complete, mut common) = (false, [0; 4]);
        let values = if let Axis::Set(_) | Axis::Taxonomy(_) = feature.axis {
            Values::Items(Items::new(&feature, &variable.cells, layout, reserve, control)?)
        } else {
            let padded = layout.len().next_multiple_of(PACKED_ROWS);
            reserve(padded)?;

            let by_row = levels_of(&feature, &variable.cells);
            control.check()?;
            let highest = by_row.iter().fold(0, |highest, &level| level.max(highest));
            is_complete = u32::from(highest) < feature.other_level();
            let mut levels = aligned(padded);
            levels
                .iter_mut()
                .zip(&layout.rows)
                .for_each(|(level, &row)| *level = by_row[row as usize]);
            if feature.negations {
                common = common_levels(&levels[..layout.len()]);
            }
            Values::Levels(levels)
        };
        let is_fixed = variable.has_fixed_axis();
        Ok(Self {
            feature,
            values,
            is_fixed,
            is_complete,
            common,
            ordered: variable.ordered(),
            learned: None,
        })
    }

    /// Another feature of the same variable.
    pub fn with_levels(&self, feature: Feature, levels: Aligned<u8>) -> Self {
        Self { feature, values: Values::Levels(levels), is_complete: false, ..*self }
    }

    /// Of the threshold at which a level starts.
    pub fn digits_below(&self, level: usize) -> f64 {
        match &self.feature.axis {
            Axis::Interval(cuts) if level > 0 => self.ordered.digits(cuts[level - 1]),
            _ => 0.0,
        }
    }

    fn probes(&self, feature: usize, tuning: &Tuning) -> Vec<Probe> {
        match &self.values {
            Values::Levels(_) if self.is_complete && self.feature.axis.levels() < 2 => Vec::new(),
            Values::Levels(_) => {
                let is_fine = self.feature.axis.levels() as usize > tuning.tests;
                vec![Probe { feature, item: None, is_fine, lane: None }]
            }
            Values::Items(items) => (items.tests.iter().zip(&items.extents))
                .filter(|(_, extent)| matches!(extent, Extent::Dense(_)))
                .map(|(&test, _)| Probe { feature, item: Some(test), is_fine: false, lane: None })
                .collect(),
        }
    }
}
