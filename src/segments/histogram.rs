//! The best conditions that one feature offers to a set of rows.

use std::ops::{Add, Sub};

use super::condition::{Condition, luck_of_picking};
use crate::learn::weighted::{Column, Data, RareItems, Source, Values};
use crate::scale::{Attribute, Axis, Nulls, Test};

/// The most labels in a list.
const LIST_LABELS: usize = 20;
/// The most single labels or items that a feature offers.
const OFFERED: usize = 6;
/// The price of each further digit of a threshold: this many rows' share of the score, plus one
/// squared standard error.
const ROWS_PER_DIGIT: f64 = 2.0;

/// Some rows, and the sum of their leads over the baseline.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Sum {
    pub rows: f64,
    pub lead: f64,
}

impl Add for Sum {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { rows: self.rows + other.rows, lead: self.lead + other.lead }
    }
}

impl Sub for Sum {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { rows: self.rows - other.rows, lead: self.lead - other.lead }
    }
}

pub struct Offer {
    pub condition: Condition,
    /// The sum over the rows that meet the condition.
    pub sum: Sum,
    /// The price of the condition's digits and labels.
    pub price: f64,
}

/// The rows that a further condition would narrow.
pub struct Rows<'a> {
    pub data: &'a Data<'a>,
    pub positions: &'a [u32],
    /// Each row's lead over the baseline, in standard deviations.
    pub leads: &'a [f32],
    pub min_support: f64,
    /// For each feature and level, the digits of the threshold below it.
    pub digits: &'a [Vec<f64>],
}

impl Offer {
    fn of_test(Attribute { feature, test }: Attribute, is_absence: bool, sum: Sum) -> Self {
        Self { condition: Condition { feature, tests: vec![test], is_absence }, sum, price: 0.0 }
    }
}

impl Sum {
    /// The square of the quality, with its sign.
    #[inline(always)]
    pub fn score(self, min_support: f64) -> f64 {
        if self.rows < min_support { f64::MIN } else { self.lead * self.lead.abs() / self.rows }
    }
}

impl Rows<'_> {
    pub fn offers(&self, feature: usize) -> Vec<Offer> {
        let column = &self.data.columns[feature];
        let levels = match &column.values {
            Values::Levels(levels) => levels,
            Values::Items(items) => return self.frequent_offers(feature, &items.tests),
        };
        let sums = &self.histogram(levels)[..=column.feature.null_level() as usize];
        let (all, null) =
            (sums.iter().copied().fold(Sum::default(), Sum::add), sums[sums.len() - 1]);
        let (ordinary, mut offers) = (&sums[..sums.len() - 2], Vec::new());
        let mut offer = |tests: Vec<Test>, sum: Sum, price: f64| {
            offers.push(Offer { condition: Condition::new(feature, tests), sum, price });
        };
        match column.feature.axis {
            Axis::Nominal(_) => self.labels(column, ordinary, all, &mut offer),
            _ => self.ranges(&self.digits[feature], ordinary, &mut offer),
        }
        if column.feature.nulls == Nulls::Value {
            offer(vec![Test::Null], null, 0.0);
            offer(vec![Test::NotNull], all - null, 0.0);
        }
        if let (Axis::Nominal(_), Nulls::Absent, &[cross]) =
            (&column.feature.axis, column.feature.nulls, ordinary)
        {
            offers.push(Offer::of_test(
                Attribute { feature, test: Test::Equal(0) },
                true,
                all - cross,
            ));
        }
        offers.retain(|it| self.narrows(it.sum));
        offers
    }

    /// Whether a condition keeps enough rows, but not all. It needs no lead of its own, since it
    /// may stand out together with another condition.
    fn narrows(&self, sum: Sum) -> bool {
        (self.min_support..self.positions.len() as f64).contains(&sum.rows)
    }

    fn frequent_offers(&self, feature: usize, tests: &[Test]) -> Vec<Offer> {
        let mut sums = Vec::new();
        for attribute in tests.iter().map(|&test| Attribute { feature, test }) {
            if let Source::Levels(flags, _) = self.data.source(attribute) {
                let [without, with, ..] = self.histogram(flags);
                sums.extend([((attribute, false), with), ((attribute, true), without)]);
            }
        }
        self.best(sums)
            .into_iter()
            .map(|((it, is_absence), sum)| Offer::of_test(it, is_absence, sum))
            .collect()
    }

    fn histogram(&self, levels: &[u8]) -> [Sum; 256] {
        // Two separate sums: neighbouring rows often share a level, and each addition would wait
        // for the one before.
        let [mut even, mut odd] = [[Sum::default(); 256]; 2];
        let add = |sums: &mut [Sum; 256], position: u32, lead: f32| {
            let sum = &mut sums[usize::from(levels[position as usize])];
            *sum = *sum + Sum { rows: 1.0, lead: lead.into() };
        };
        let ((pairs, last), (leads, last_lead)) =
            (self.positions.as_chunks(), self.leads.as_chunks());
        for (&[first, second], &[first_lead, second_lead]) in pairs.iter().zip(leads) {
            add(&mut even, first, first_lead);
            add(&mut odd, second, second_lead);
        }
        last.iter().zip(last_lead).for_each(|(&position, &lead)| add(&mut even, position, lead));
        even.iter_mut().zip(odd).for_each(|(sum, more)| *sum = *sum + more);
        even
    }

    pub fn rare_offers(&self, items: &RareItems) -> Vec<Offer> {
        let mut sums = Vec::from_iter(items.attributes.iter().map(|it| (it, Sum::default())));
        for (&position, &lead) in self.positions.iter().zip(self.leads) {
            for &item in items.at(position as usize) {
                let sum = &mut sums[item as usize].1;
                *sum = *sum + Sum { rows: 1.0, lead: lead.into() };
            }
        }
        self.best(sums).into_iter().map(|(&it, sum)| Offer::of_test(it, false, sum)).collect()
    }

    fn best<T>(&self, mut tests: Vec<(T, Sum)>) -> Vec<(T, Sum)> {
        let score = |it: &(T, Sum)| it.1.score(self.min_support);
        tests.retain(|it| self.narrows(it.1));
        tests.sort_by(|a, b| score(b).total_cmp(&score(a)));
        tests.truncate(OFFERED);
        tests
    }

    fn labels(
        &self,
        column: &Column,
        sums: &[Sum],
        all: Sum,
        offer: &mut impl FnMut(Vec<Test>, Sum, f64),
    ) {
        let equal = || (0..).map(Test::Equal).zip(sums.iter().copied());
        let distinct = (0..).map(Test::Distinct).zip(sums.iter().map(|&sum| all - sum));
        let single = equal().chain(distinct.filter(|_| column.feature.negations));
        // Among many labels, some would join any list by chance, or be worth leaving out.
        let label_price = luck_of_picking(1, sums.len());
        for (test, sum) in self.best(single.collect()) {
            offer(vec![test], sum, if matches!(test, Test::Equal(_)) { 0.0 } else { label_price });
        }
        let mut waiting = Vec::from_iter(equal().filter(|it| it.1.lead > 0.0));
        let (mut tests, mut listed, mut lists) = (Vec::new(), Sum::default(), Vec::new());
        while tests.len() < LIST_LABELS {
            let with = |&index: &usize| (listed + waiting[index].1).score(1.0);
            let best = (0..waiting.len()).max_by(|a, b| with(a).total_cmp(&with(b)));
            let Some((test, sum)) = best.map(|index| waiting.swap_remove(index)) else { break };
            tests.push(test);
            listed = listed + sum;
            let price = (luck_of_picking(tests.len(), sums.len()) - label_price).max(0.0);
            lists.push((listed.score(self.min_support) - price, tests.len(), listed, price));
        }
        if let Some(&(_, count, sum, price)) =
            lists.iter().skip(1).max_by(|a, b| a.0.total_cmp(&b.0))
        {
            tests.truncate(count);
            tests.sort_unstable();
            offer(tests, sum, price);
        }
    }

    /// The best upper bound and the best lower one, each alone and with the best opposite bound.
    fn ranges(&self, digits: &[f64], sums: &[Sum], offer: &mut impl FnMut(Vec<Test>, Sum, f64)) {
        let count = sums.len();
        let mut below = [Sum::default(); 256];
        (0..count).for_each(|level| below[level + 1] = below[level] + sums[level]);
        let sum = |[start, end]: [usize; 2]| below[end] - below[start];
        let price = |ends: [usize; 2]| {
            let digits = ends.map(|end| digits.get(end).unwrap_or(&0.0));
            let lead = sum(ends).lead / sum(ends).rows;
            (digits[0] + digits[1]) * (1.0 + ROWS_PER_DIGIT * lead * lead)
        };
        let moved = |mut ends: [usize; 2], which: usize| {
            let mut best = (sum(ends).score(self.min_support) - price(ends), ends);
            for end in [0..ends[1], ends[0] + 1..count + 1][which].clone() {
                ends[which] = end;
                let score = sum(ends).score(self.min_support);
                if score > best.0 && score - price(ends) > best.0 {
                    best = (score - price(ends), ends);
                }
            }
            best.1
        };
        let mut found = Vec::with_capacity(4);
        for which in 0..2 {
            let one = moved([0, count], which);
            let two = moved(one, 1 - which);
            found.extend([one, if two == one { one } else { moved(two, which) }]);
        }
        found.sort_unstable();
        found.dedup();
        for ends @ [start, end] in found.into_iter().filter(|&ends| ends != [0, count]) {
            let upper = (end < count).then_some(Test::Below(end as u32));
            let lower = (start > 0).then_some(Test::AtLeast(start as u32));
            offer(upper.into_iter().chain(lower).collect(), sum(ends), price(ends));
        }
    }
}
