//! The best conditions that one feature offers to a set of rows.

use std::ops::{Add, Sub};

use super::condition::Condition;
use crate::learn::weighted::{Column, Data, RareItems, Source, Values};
use crate::scale::{Attribute, Axis, Nulls, Test};

/// The most labels in a list.
const LIST_LABELS: usize = 6;
/// The most single labels or items that a feature offers.
const OFFERED: usize = 6;
/// What each further digit of a threshold must gain: so many rows' share of the score, and one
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
    /// Of the rows that meet it.
    pub sum: Sum,
    /// What its digits and labels cost.
    pub price: f64,
}

/// The rows that a further condition would narrow.
pub struct Rows<'a> {
    pub data: &'a Data<'a>,
    pub positions: &'a [u32],
    /// Each one's lead, in standard deviations.
    pub leads: &'a [f32],
    pub min_support: f64,
    /// For each feature and level, the digits of the threshold below it.
    pub digits: &'a [Vec<f64>],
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
        let mut offers = Vec::new();
        let mut offer = |tests: Vec<Test>, sum: Sum, price: f64| {
            if sum.score(self.min_support) > 0.0 && sum.rows < self.positions.len() as f64 {
                offers.push(Offer { condition: Condition { feature, tests }, sum, price });
            }
        };
        let levels = match &column.values {
            Values::Levels(levels) => levels,
            Values::Items(items) => {
                let of_frequent = |&test: &Test| match self.data.source(Attribute { feature, test })
                {
                    Source::Levels(flags, _) => Some((test, self.histogram(flags)[1])),
                    _ => None,
                };
                let best = self.best(items.tests.iter().filter_map(of_frequent).collect());
                best.into_iter().for_each(|(test, sum)| offer(vec![test], sum, 0.0));
                return offers;
            }
        };
        let sums = &self.histogram(levels)[..=column.feature.null_level() as usize];
        let (all, null) =
            (sums.iter().copied().fold(Sum::default(), Sum::add), sums[sums.len() - 1]);
        let ordinary = &sums[..sums.len() - 2];
        match column.feature.axis {
            Axis::Nominal(_) => self.labels(column, ordinary, all, &mut offer),
            _ => self.ranges(&self.digits[feature], ordinary, &mut offer),
        }
        if column.feature.nulls == Nulls::Value {
            offer(vec![Test::Null], null, 0.0);
            offer(vec![Test::NotNull], all - null, 0.0);
        }
        offers
    }

    fn histogram(&self, levels: &[u8]) -> [Sum; 256] {
        // Neighbouring rows often share a level, and would wait for each other's sum.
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
        let offer = |(&Attribute { feature, test }, sum)| Offer {
            condition: Condition { feature, tests: vec![test] },
            sum,
            price: 0.0,
        };
        self.best(sums).into_iter().map(offer).collect()
    }

    fn best<T>(&self, mut tests: Vec<(T, Sum)>) -> Vec<(T, Sum)> {
        let score = |it: &(T, Sum)| it.1.score(self.min_support);
        tests.retain(|it| score(it) > 0.0 && it.1.rows < self.positions.len() as f64);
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
        self.best(single.collect()).into_iter().for_each(|(test, sum)| offer(vec![test], sum, 0.0));
        // Among many labels, some would join any list by chance.
        let label_price = 2.0 * libm::log(sums.len() as f64);
        let mut waiting = Vec::from_iter(equal().filter(|it| it.1.lead > 0.0));
        let (mut tests, mut listed) = (Vec::new(), Sum::default());
        while tests.len() < LIST_LABELS {
            let with = |&index: &usize| (listed + waiting[index].1).score(1.0);
            let best = (0..waiting.len()).max_by(|a, b| with(a).total_cmp(&with(b)));
            let Some((test, sum)) = best.map(|index| waiting.swap_remove(index)) else { break };
            tests.push(test);
            tests.sort_unstable();
            listed = listed + sum;
            if tests.len() > 1 {
                offer(tests.clone(), listed, label_price * (tests.len() - 1) as f64);
            }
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
