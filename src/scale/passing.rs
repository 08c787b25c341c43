//! What a test means: the levels that pass it. Extents, supports, a row's attributes, the
//! predictor's masks and the text of rules are all derived from [`Feature::passing`].

use std::ops::Range;

use super::{Axis, Feature, Nulls, Test};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Passing<'a> {
    Range(Range<u32>),
    /// The levels below `end`, apart from `level`.
    AllBut {
        level: u32,
        end: u32,
    },
    /// Increasing levels.
    Members(&'a [u32]),
    /// The row's set must have this item, whatever the row's level.
    Item(u32),
}

impl<'a> Passing<'a> {
    #[inline(always)]
    pub fn contains(&self, level: u32) -> bool {
        match *self {
            Self::Range(ref range) => range.contains(&level),
            Self::AllBut { level: unwanted, end } => level != unwanted && level < end,
            Self::Members(members) => members.binary_search(&level).is_ok(),
            Self::Item(_) => false,
        }
    }

    /// The levels, in increasing ranges of which some may be empty.
    pub fn ranges(self) -> impl Iterator<Item = Range<u32>> + 'a {
        let (ranges, members) = match self {
            Self::Range(range) => ([range, 0..0], &[][..]),
            Self::AllBut { level, end } => ([0..level, level + 1..end], &[][..]),
            Self::Members(members) => ([0..0, 0..0], members),
            Self::Item(_) => ([0..0, 0..0], &[][..]),
        };
        ranges.into_iter().chain(members.iter().map(|&level| level..level + 1))
    }

    /// Visits the levels below `end` that do not pass, in increasing ranges that are not empty.
    #[inline(always)]
    pub fn for_each_gap(self, end: u32, mut visit: impl FnMut(Range<u32>)) {
        let mut start = 0;
        let mut close = |next: Range<u32>| {
            if start < next.start {
                visit(start..next.start);
            }
            start = next.end;
        };
        self.ranges().filter(|range| !range.is_empty()).for_each(&mut close);
        close(end..end);
    }

    #[inline(always)]
    fn covers(&self, levels: Range<u32>) -> bool {
        match *self {
            Self::Range(ref range) => range.start <= levels.start && levels.end <= range.end,
            Self::AllBut { level, end } => !levels.contains(&level) && levels.end <= end,
            _ => levels.into_iter().all(|level| self.contains(level)),
        }
    }
}

impl Feature {
    #[inline(always)]
    pub fn passing(&self, test: Test) -> Passing<'_> {
        let (other, null) = (self.other_level(), self.null_level());
        match test {
            Test::Equal(level) => Passing::Range(level..level + 1),
            Test::Distinct(level) => {
                Passing::AllBut { level, end: null + u32::from(self.nulls != Nulls::Absent) }
            }
            Test::Below(bound) => Passing::Range(0..bound),
            Test::AtLeast(bound) => Passing::Range(bound..other),
            Test::Within(group) => Passing::Members(match &self.axis {
                Axis::Taxonomy(groups) => &groups[group as usize].members,
                _ => &[],
            }),
            Test::Has(item) => Passing::Item(item),
            Test::Null => Passing::Range(null..null + 1),
            Test::NotNull => Passing::Range(0..null),
        }
    }

    #[inline(always)]
    pub fn holds(&self, test: Test, level: u32) -> bool {
        self.passing(test).contains(level)
    }

    /// The levels that pass all of `tests`. It is quickest with the narrowest test first.
    pub fn levels_passing<'a>(&'a self, tests: &'a [Test]) -> impl Iterator<Item = u32> + 'a {
        let (first, rest) = match tests {
            [first, rest @ ..] => (self.passing(*first), rest),
            [] => (Passing::Range(0..self.null_level() + 1), tests),
        };
        first.ranges().flatten().filter(|&level| rest.iter().all(|&test| self.holds(test, level)))
    }

    /// Whether every value that passes `test` passes `other`.
    #[inline(always)]
    pub fn implies(&self, test: Test, other: Test) -> bool {
        let wider = self.passing(other);
        match self.passing(test) {
            Passing::Range(levels) => wider.covers(levels),
            // A set that has an item is not NULL.
            Passing::Item(_) => test == other || wider.contains(self.other_level()),
            narrower => narrower.ranges().all(|levels| levels.is_empty() || wider.covers(levels)),
        }
    }

    /// Drops from sorted tests those that another implies. An intent may have a million tests, so
    /// each is compared only with the first and with its neighbours. That misses an implication
    /// only among contradictory tests.
    pub(super) fn drop_implied(&self, tests: &mut Vec<Test>) {
        if self.axis.is_ordered() {
            // A shortcut: bounds are nested, so only the first upper and the last lower can stay.
            let upper = tests.partition_point(|test| matches!(test, Test::Below(_)));
            let bounds = tests.partition_point(|&test| test < Test::Null);
            tests.drain(upper.min(1)..upper.max(bounds.saturating_sub(1)));
        }
        // Groups all stay, since each has its share in a stored model's explanations.
        let replaces = |test, other| !matches!(other, Test::Within(_)) && self.implies(test, other);
        let mut kept = tests.len().min(1);
        for index in 1..tests.len() {
            let test = tests[index];
            if !replaces(tests[0], test) {
                while kept > 0 && replaces(test, tests[kept - 1]) {
                    kept -= 1;
                }
                tests[kept] = test;
                kept += 1;
            }
        }
        tests.truncate(kept);
    }
}
