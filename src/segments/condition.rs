//! What a segment says about one feature.

use crate::fca::bits;
use crate::learn::weighted::{Data, Source};
use crate::scale::{Attribute, Test};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Condition {
    pub feature: usize,
    /// One test, or two bounds that both hold, or several labels of which one does.
    pub tests: Vec<Test>,
    /// Whether the condition selects the rows that lack a frequent item or a cross. There is no
    /// test for such an absence.
    pub is_absence: bool,
}

impl Condition {
    pub fn new(feature: usize, tests: Vec<Test>) -> Self {
        Self { feature, tests, is_absence: false }
    }

    /// What picking the condition's labels or items among all can gain by chance, in squared
    /// standard errors.
    pub fn luck(&self, data: &Data) -> f64 {
        let axis = &data.columns[self.feature].feature.axis;
        let picked = self.tests.iter().filter(|&&test| !axis.is_ordered() && test < Test::Null);
        luck_of_picking(picked.count(), axis.levels() as usize)
    }

    pub fn is_list(&self) -> bool {
        matches!(self.tests[..], [Test::Equal(_), _, ..])
    }

    /// The `positions` that meet the condition. They must be increasing.
    pub fn select(&self, data: &Data, positions: &[u32]) -> Vec<u32> {
        let source = |test| data.source(Attribute { feature: self.feature, test });
        let levels = match source(self.tests[0]) {
            Source::Levels(levels, _) => levels,
            Source::Positions(members) => {
                let is_given = |member: &u32| positions.binary_search(member).is_ok();
                return members.iter().copied().filter(is_given).collect();
            }
            Source::AllBut(others) => {
                let is_member = |position: &u32| others.binary_search(position).is_err();
                return positions.iter().copied().filter(is_member).collect();
            }
        };
        let mut passing = [if self.is_list() { 0 } else { u64::MAX }; 4];
        for &test in &self.tests {
            let Source::Levels(_, range) = source(test) else { continue };
            let mut own = [0; 4];
            (0..=u8::MAX)
                .filter(|&it| range.contains(it))
                .for_each(|it| bits::insert(&mut own, it.into()));
            [bits::intersect, bits::unite][usize::from(self.is_list())](&mut passing, &own);
        }
        let passing = passing.map(|word| if self.is_absence { !word } else { word });
        let (mut selected, mut count) = (vec![0; positions.len()], 0);
        for &position in positions {
            selected[count] = position;
            count += usize::from(bits::contains(&passing, levels[position as usize].into()));
        }
        selected.truncate(count);
        selected
    }
}

/// The `positions` that meet all `conditions`.
pub fn select(conditions: &[Condition], data: &Data, positions: &[u32]) -> Vec<u32> {
    let Some((first, others)) = conditions.split_first() else { return positions.to_vec() };
    others.iter().fold(first.select(data, positions), |selected, it| it.select(data, &selected))
}

/// What the best `count` of `choices` choices gain by chance, in squared standard errors.
pub fn luck_of_picking(count: usize, choices: usize) -> f64 {
    let ways =
        (0..count.min(choices)).map(|picked| (choices - picked) as f64 / (picked + 1) as f64);
    2.0 * libm::log(ways.product())
}
