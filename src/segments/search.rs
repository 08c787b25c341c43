//! A beam search for the best segment among some rows.

use rayon::prelude::*;

use super::condition::{Condition, select};
use super::evidence::Evidence;
use super::histogram::{Offer, Rows, Sum};
use crate::learn::weighted::Data;
use crate::runtime::{Control, Result};
use crate::scale::Test;

/// The number of best drafts whose conditions are then exchanged one at a time.
const POLISHED: usize = 2;
/// The values that a thread should visit for it to be worth waking.
const VALUES_PER_TASK: usize = 16_384;

#[derive(Clone, Copy)]
pub struct Goal {
    pub min_support: usize,
    pub max_conditions: usize,
    /// The number of drafts of each length that get a further condition.
    pub width: usize,
}

#[derive(Clone)]
pub struct Segment {
    /// The conditions, in the order of their features.
    pub conditions: Vec<Condition>,
    /// 0 if the segment lies above the overall rate, and 1 if below.
    pub side: usize,
    pub positions: Vec<u32>,
}

#[derive(Clone)]
struct Draft {
    /// Each condition with its price.
    conditions: Vec<(Condition, f64)>,
    side: usize,
    sum: Sum,
    score: f64,
}

pub struct Search<'a> {
    pub data: &'a Data<'a>,
    pub evidence: &'a Evidence<'a>,
    /// The positions that are searched, in increasing order.
    pub positions: &'a [u32],
    pub goal: Goal,
    pub digits: &'a [Vec<f64>],
    pub control: &'a Control,
}

impl Segment {
    pub fn among(self, data: &Data, positions: &[u32]) -> Self {
        Self { positions: select(&self.conditions, data, positions), ..self }
    }
}

impl Draft {
    fn segment(&self) -> Segment {
        let mut conditions = Vec::from_iter(self.conditions.iter().map(|it| it.0.clone()));
        conditions.sort_unstable();
        Segment { conditions, side: self.side, positions: Vec::new() }
    }
}

impl Search<'_> {
    /// The bytes of a search. Drafts are extended one after another, so only a few sets of rows are
    /// alive at a time.
    pub fn bytes_for(rows: usize) -> usize {
        32 * rows
    }

    /// The best segment that overlaps little with the earlier ones, without needless conditions.
    pub fn best(&self) -> Result<Option<Segment>> {
        let empty = |side| Draft { conditions: Vec::new(), side, sum: Sum::default(), score: 0.0 };
        let (mut beam, mut all) = (Vec::from_iter(self.evidence.sides().map(empty)), Vec::new());
        for _ in 0..self.goal.max_conditions {
            let longer = beam.iter().map(|draft| self.extensions(draft));
            beam = best_distinct(longer.collect::<Result<Vec<_>>>()?.concat(), self.goal.width);
            all.extend_from_slice(&beam);
        }
        all.retain(|draft| draft.score > 0.0);
        sort_by_score(&mut all);
        for index in 0..all.len().min(POLISHED) {
            all.push(self.polished(all[index].clone())?);
        }
        sort_by_score(&mut all);
        for draft in all {
            self.control.check()?;
            let segment = self.pruned(draft.segment().among(self.data, self.positions));
            if self.evidence.overlaps_little(&segment) {
                return Ok(Some(segment));
            }
        }
        Ok(None)
    }

    /// The best drafts with one more condition. Some may score less than this one.
    fn extensions(&self, draft: &Draft) -> Result<Vec<Draft>> {
        let positions = &draft.segment().among(self.data, self.positions).positions;
        let (leads, min_support) = (self.evidence.leads(draft.side), self.goal.min_support as f64);
        let leads = &Vec::from_iter(positions.iter().map(|&it| leads[it as usize]));
        let rows = Rows { data: self.data, positions, leads, min_support, digits: self.digits };
        // A set may give several items.
        let is_used = |feature: usize| {
            let mut own = draft.conditions.iter().filter(|it| it.0.feature == feature);
            own.any(|it| !matches!(it.0.tests[0], Test::Has(_)))
        };
        let features = (0..self.data.columns.len()).into_par_iter();
        let offers: Vec<Vec<Offer>> = features
            .with_min_len(VALUES_PER_TASK / (positions.len() + 512))
            .map(|it| {
                self.control
                    .check()
                    .map(|()| if is_used(it) { Vec::new() } else { rows.offers(it) })
            })
            .collect::<Result<_>>()?;
        let paid: f64 = draft.conditions.iter().map(|it| it.1).sum();
        let score = |it: &Offer| it.sum.score(min_support) - it.price - paid;
        let rare = self.data.rare.iter().flat_map(|items| rows.rare_offers(items));
        let rare = rare.filter(|it| !is_used(it.condition.feature));
        let mut offers = Vec::from_iter(offers.into_iter().flatten().chain(rare));
        offers.sort_by(|a, b| score(b).total_cmp(&score(a)));
        let extended = |offer: Offer| Draft {
            score: score(&offer),
            sum: offer.sum,
            conditions: [&draft.conditions[..], &[(offer.condition, offer.price)]].concat(),
            side: draft.side,
        };
        Ok(offers.into_iter().take(self.goal.width).map(extended).collect())
    }

    /// Replaces each condition with the best one given the others, until none changes.
    fn polished(&self, mut draft: Draft) -> Result<Draft> {
        // The last condition is already the best.
        let mut settled = 1;
        while settled < draft.conditions.len() {
            draft.conditions.rotate_left(1);
            let others = draft.conditions[..draft.conditions.len() - 1].to_vec();
            let best = self.extensions(&Draft { conditions: others, ..draft })?.into_iter().next();
            settled += 1;
            if let Some(better) =
                best.filter(|it| it.score - draft.score > 1e-9 * (1.0 + draft.score.abs()))
            {
                (draft, settled) = (better, 1);
            }
        }
        Ok(draft)
    }

    /// Drops the conditions and bounds that leave out rows which are much like those that stay.
    fn pruned(&self, mut segment: Segment) -> Segment {
        loop {
            let wider = wider(&segment).into_iter().map(|it| it.among(self.data, self.positions));
            let judged = wider.map(|it| (self.evidence.contrast(&segment, &it), it));
            match judged.min_by(|a, b| a.0.total_cmp(&b.0)) {
                Some((contrast, it)) if contrast < self.evidence.luck(1) => segment = it,
                _ => return segment,
            }
        }
    }
}

/// The segment without each of its conditions or bounds, unless that leaves none.
fn wider(segment: &Segment) -> Vec<Segment> {
    let mut all = Vec::new();
    for (index, condition) in segment.conditions.iter().enumerate() {
        let is_range = condition.tests.len() == 2 && !condition.is_list();
        for bound in 0..=usize::from(is_range) {
            let mut conditions = segment.conditions.clone();
            if is_range {
                conditions[index].tests.remove(bound);
            } else {
                conditions.remove(index);
            }
            all.push(Segment { conditions, side: segment.side, positions: Vec::new() });
        }
    }
    all.retain(|it| !it.conditions.is_empty());
    all
}

fn sort_by_score(drafts: &mut [Draft]) {
    drafts.sort_by(|a, b| b.score.total_cmp(&a.score));
}

/// The best `width` drafts, without duplicates. Drafts of several conditions with the same sums are
/// taken to have the same rows, as when only the order of their conditions differs.
fn best_distinct(mut drafts: Vec<Draft>, width: usize) -> Vec<Draft> {
    sort_by_score(&mut drafts);
    let mut best: Vec<Draft> = Vec::new();
    for draft in drafts {
        let is_same = |it: &Draft| {
            it.sum.rows == draft.sum.rows && (it.sum.lead / draft.sum.lead - 1.0).abs() < 1e-9
        };
        if best.len() < width && (draft.conditions.len() == 1 || !best.iter().any(is_same)) {
            best.push(draft);
        }
    }
    best
}
