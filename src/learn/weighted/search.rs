//! Generalises drawn intents to short premises that separate the two sides of a sample.

use rand::Rng;

use super::data::{Data, Premise};
use super::draw::{Literal, SeededChain};
use super::levels::{LevelRange, unpacked_row};
use super::sample::Sample;
use crate::fca::random::{self, Generator};
use crate::fca::{Control, Result, bits, simd};
use crate::learn::ChainCounts;
use crate::scale::{Attribute, Test};

const MAX_CONDITIONS: usize = 8;

/// How hard a search tries, and how much it asks of a condition.
#[derive(Clone, Copy)]
pub struct Effort {
    /// The draws of which the best becomes a premise.
    pub draws: usize,
    /// Added to the residuals on both sides of a premise, which favours those that cover more.
    pub smoothing: f64,
    /// By how much a further condition must lower the loss.
    pub condition_cost: f64,
    /// The share of a premise's lead that later searches of the same sample take as explained.
    pub damping: f64,
    /// Whether thresholds move to their best level.
    pub refine: bool,
}

/// A premise, and the rest of the intent that it came from.
pub struct Proposal {
    pub premise: Premise,
    /// Filled only for a search that was asked to keep it.
    pub intent: Vec<Attribute>,
}

/// Sampled examples and counter-examples.
type Counts = [u32; 2];

/// Searches one side of a sample for premises, one after another.
pub struct Search<'a> {
    data: &'a Data,
    sample: &'a Sample,
    side: usize,
    effort: Effort,
    /// The settings of `effort`, in sampled rows.
    smoothing: f32,
    condition_cost: f32,
    /// The objects that earlier premises have not explained.
    open: Vec<u64>,
    cover: Vec<u64>,
    chain: SeededChain,
    pub counts: ChainCounts,
}

/// An attribute of a premise under construction, with the sampled objects that have it.
struct Condition {
    attribute: Attribute,
    candidate: usize,
    column: Vec<u64>,
}

impl<'a> Search<'a> {
    /// `row_mass` is the residual that one sampled row stands for.
    pub fn new(
        data: &'a Data,
        sample: &'a Sample,
        side: usize,
        effort: Effort,
        row_mass: f64,
    ) -> Self {
        Self {
            data,
            sample,
            side,
            effort,
            smoothing: (effort.smoothing / row_mass + SAMPLE_SMOOTHING) as f32,
            condition_cost: (effort.condition_cost / row_mass + SAMPLE_COST) as f32,
            open: vec![u64::MAX; sample.words],
            cover: vec![0; sample.words],
            chain: SeededChain::default(),
            counts: ChainCounts::default(),
        }
    }

    pub fn propose(
        &mut self,
        keep_intent: bool,
        rng: &mut Generator,
        control: &Control,
    ) -> Result<Option<Proposal>> {
        simd::dispatch(
            #[inline(always)]
            || {
                let (mut best, mut best_value) = (Vec::new(), 0.0);
                let (mut intent, mut kept) = (Vec::new(), Vec::new());
                for _ in 0..self.effort.draws {
                    control.check()?;
                    let seed = self.pick_seed(rng);
                    self.counts.steps +=
                        self.chain.draw(self.sample, seed, &mut intent, rng, control)?;
                    self.counts.draws += 1;
                    let whole = if keep_intent { intent.clone() } else { Vec::new() };
                    let (literals, value) = self.generalise(&mut intent);
                    if value > best_value {
                        (best, best_value, kept) = (literals, value, whole);
                    }
                }
                let intent = kept.into_iter().map(|literal| self.attribute(literal)).collect();
                Ok(self.finish(&best, rng).map(|premise| Proposal { premise, intent }))
            },
        )
    }

    /// A random example, and most likely an open one.
    #[inline(always)]
    fn pick_seed(&self, rng: &mut Generator) -> usize {
        let half = self.sample.words * 32;
        let mut pick = || self.side * half + random::below(rng, half);
        (0..8).map(|_| pick()).find(|&seed| bits::contains(&self.open, seed)).unwrap_or_else(pick)
    }

    /// Its square is about the fall in loss that the premise allows, in sampled rows.
    #[inline(always)]
    fn lead(&self, [examples, counter_examples]: Counts) -> f32 {
        (examples as f32 + self.smoothing).sqrt()
            - (counter_examples as f32 + self.smoothing).sqrt()
    }

    /// The least lead that pays for one more condition.
    #[inline(always)]
    fn lead_to_beat(&self, lead: f32) -> f32 {
        if lead > 0.0 { (lead * lead + self.condition_cost).sqrt() } else { lead + 1e-3 }
    }

    #[inline(always)]
    fn count(&self, a: &[u64], b: &[u64]) -> Counts {
        let (a, b) = (a.as_chunks::<4>().0, b.as_chunks::<4>().0);
        let ((a_first, a_second), (b_first, b_second)) =
            (a.split_at(a.len() / 2), b.split_at(a.len() / 2));
        let mut lanes = [0; 4];
        for ((a, b), (c, d)) in a_first.iter().zip(b_first).zip(a_second.iter().zip(b_second)) {
            for lane in 0..4 {
                let [first, second] = [a[lane] & b[lane], c[lane] & d[lane]];
                lanes[lane] += u64::from(first.count_ones()) | u64::from(second.count_ones()) << 32;
            }
        }
        let both = lanes.iter().sum::<u64>().rotate_left(32 * self.side as u32);
        [both as u32, (both >> 32) as u32]
    }

    /// Greedily picks the literals of `intent` that raise the lead most. Returns them with their
    /// gain net of their cost.
    #[inline(always)]
    fn generalise(&mut self, intent: &mut Vec<Literal>) -> (Vec<Literal>, f32) {
        self.cover.copy_from_slice(&self.open);
        let mut covered = self.count(&self.open, &self.open);
        let mut chosen = Vec::with_capacity(MAX_CONDITIONS);
        while chosen.len() < MAX_CONDITIONS {
            let to_beat =
                if chosen.is_empty() { f32::MIN } else { self.lead_to_beat(self.lead(covered)) };
            let Some((literal, counts)) = self.best_literal(intent, covered, to_beat) else {
                break;
            };
            let flip = u64::from(literal.is_opposite).wrapping_neg();
            let column = self.sample.column(literal.candidate as usize);
            self.cover.iter_mut().zip(column).for_each(|(word, column)| *word &= column ^ flip);
            chosen.push(literal);
            covered = counts;
        }
        let lead = self.lead(covered).max(0.0);
        let value = lead * lead - self.condition_cost * (chosen.len() as f32 - 1.0);
        (chosen, if lead > 0.0 { value.max(f32::MIN_POSITIVE) } else { 0.0 })
    }

    /// Also drops the literals that can no longer help.
    #[inline(always)]
    fn best_literal(
        &self,
        intent: &mut Vec<Literal>,
        covered: Counts,
        mut to_beat: f32,
    ) -> Option<(Literal, Counts)> {
        let root = to_beat.max(0.0) + self.smoothing.sqrt();
        let fewest_examples = (root * root - self.smoothing) as u32;
        let (mut best, mut kept) = (None, 0);
        for index in 0..intent.len() {
            let literal = intent[index];
            let inside = self.count(&self.cover, self.sample.column(literal.candidate as usize));
            let outside = [covered[0] - inside[0], covered[1] - inside[1]];
            let counts = std::hint::select_unpredictable(literal.is_opposite, outside, inside);
            let helps = (counts[0] >= fewest_examples) & (counts[1] < covered[1]);
            intent[kept] = literal;
            kept += usize::from(helps);
            let lead = self.lead(counts);
            if (lead > to_beat) & helps {
                (best, to_beat) = (Some((literal, counts)), lead);
            }
        }
        intent.truncate(kept);
        best
    }

    fn attribute(&self, literal: Literal) -> Attribute {
        let candidate = self.sample.candidates[literal.candidate as usize];
        let opposite = candidate.opposite.filter(|_| literal.is_opposite);
        Attribute { test: opposite.unwrap_or(candidate.attribute.test), ..candidate.attribute }
    }

    #[inline(always)]
    fn finish(&mut self, literals: &[Literal], rng: &mut Generator) -> Option<Premise> {
        let condition = |&literal: &Literal| {
            let (candidate, flip) = (literal.candidate as usize, u64::from(literal.is_opposite));
            let column =
                self.sample.column(candidate).iter().map(|word| word ^ flip.wrapping_neg());
            Condition { attribute: self.attribute(literal), candidate, column: column.collect() }
        };
        let mut conditions: Vec<Condition> = literals.iter().map(condition).collect();
        self.drop_needless(&mut conditions);
        if self.effort.refine {
            for index in 0..conditions.len() {
                self.cover_without(&conditions, index);
                self.refine(&mut conditions[index]);
            }
            self.drop_needless(&mut conditions);
        }
        if conditions.is_empty() {
            return None;
        }
        self.cover_without(&conditions, usize::MAX);
        self.close_explained(rng);
        let mut premise: Premise = conditions.iter().map(|it| it.attribute).collect();
        premise.sort_unstable();
        Some(premise)
    }

    #[inline(always)]
    fn cover_without(&mut self, conditions: &[Condition], skipped: usize) {
        self.cover.copy_from_slice(&self.open);
        for (_, condition) in conditions.iter().enumerate().filter(|&(index, _)| index != skipped) {
            bits::intersect(&mut self.cover, &condition.column);
        }
    }

    /// Drops the conditions that later ones have made needless.
    #[inline(always)]
    fn drop_needless(&mut self, conditions: &mut Vec<Condition>) {
        let mut index = 0;
        while index < conditions.len() && conditions.len() > 1 {
            self.cover_without(conditions, index);
            let without = self.lead(self.count(&self.cover, &self.cover));
            let with = self.lead(self.count(&self.cover, &conditions[index].column));
            if with < self.lead_to_beat(without) {
                conditions.remove(index);
                index = 0;
            } else {
                index += 1;
            }
        }
    }

    /// Moves a threshold to the middle of the best levels for the objects in `cover`.
    #[inline(always)]
    fn refine(&self, condition: &mut Condition) {
        let Attribute { feature, test } = condition.attribute;
        let (Test::Below(_) | Test::AtLeast(_)) = test else { return };
        let feature = &self.data.columns[feature].feature;
        let (count, levels) =
            (feature.axis.levels() as usize, self.sample.levels(condition.candidate));
        if count <= 2 {
            return;
        }
        let mut at_level = [[0u16; 2]; 256];
        for position in bits::ones(&self.cover) {
            let side = usize::from(position >= levels.len() / 2) ^ self.side;
            at_level[usize::from(levels[unpacked_row(position)])][side] += 1;
        }
        let is_below = matches!(test, Test::Below(_));
        let (mut counts, mut best) = ([0; 2], (f32::MIN, 0, 0));
        for taken in 1..count {
            let added = at_level[if is_below { taken - 1 } else { count - taken }];
            counts = [0, 1].map(|side| counts[side] + u32::from(added[side]));
            match self.lead(counts) {
                lead if lead > best.0 => best = (lead, taken, taken),
                lead if lead == best.0 && best.2 + 1 == taken => best.2 = taken,
                _ => {}
            }
        }
        let taken = best.1.midpoint(best.2) as u32;
        let test = if is_below { Test::Below(taken) } else { Test::AtLeast(count as u32 - taken) };
        condition.attribute.test = test;
        LevelRange::passing(feature, test).pack(levels, &mut condition.column);
    }

    /// Closes a random share of the covered examples, much as weighing the premise will.
    #[inline(always)]
    fn close_explained(&mut self, rng: &mut Generator) {
        let [examples, counter_examples] = self.count(&self.cover, &self.cover).map(f64::from);
        let share = self.effort.damping * (1.0 - counter_examples / examples.max(1.0));
        let sixteenths = (16.0 * share + random::unit(rng)) as u32;
        let half = self.sample.words / 2;
        for word in self.side * half..(self.side + 1) * half {
            // Each binary digit of the share halves or completes the chance of a bit.
            let closed = (0..4).fold(0, |closed, digit| match sixteenths >> digit & 1 {
                0 => closed & rng.next_u64(),
                _ => closed | rng.next_u64(),
            });
            self.open[word] &=
                !(self.cover[word] & if sixteenths < 16 { closed } else { u64::MAX });
        }
    }
}

/// The least smoothing and cost of a condition, in sampled rows, against the noise of sampling.
const SAMPLE_SMOOTHING: f64 = 1.0;
const SAMPLE_COST: f64 = 0.1;
