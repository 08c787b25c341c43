//! Generalises drawn intents to short premises that separate the two sides of a sample.

use rand::Rng;

use super::data::{Data, Premise};
use super::draw::{Literal, Scope, SeededChain};
use super::levels::{LevelRange, unpacked_row};
use super::sample::Sample;
use super::scores::Residuals;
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
    /// The share of the features that one draw sees. Hiding some makes the rules of a small table
    /// rest on more than its few strongest features.
    pub visible: f64,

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
    /// For each literal that is still in play.
    literal_counts: Vec<Counts>,
    ranks: Vec<u32>,
    turn: usize,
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
    pub fn new(
        data: &'a Data,
        sample: &'a Sample,
        side: usize,
        effort: Effort,
        residuals: Residuals,
    ) -> Self {
        let row_mass = residuals.mass / (64 * sample.words) as f64;
        Self {
            data,
            sample,
            side,
            effort,
            smoothing: (effort.smoothing / row_mass + SAMPLE_SMOOTHING) as f32,
            condition_cost: (effort.condition_cost * residuals.typical / row_mass + SAMPLE_COST)
                as f32,
            open: vec![u64::MAX; sample.words],
            cover: vec![0; sample.words],
            literal_counts: Vec::new(),
            ranks: Vec::new(),
            turn: 0,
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
                let anchor = self.next_anchor();
                for draw in 0..self.effort.draws {
                    control.check()?;
                    let start = self.start_at(if draw == 0 { anchor.clone() } else { 0..0 });
                    let Some(seed) = self.pick_seed(rng) else { continue };
                    let (objects, probes) =
                        (self.cover[seed / 64], random_bits(self.effort.visible, rng));
                    let scope = Scope { seed, objects, probes };
                    self.counts.steps +=
                        self.chain.draw(self.sample, scope, &mut intent, rng, control)?;
                    self.counts.draws += 1;
                    let whole = if keep_intent { intent.clone() } else { Vec::new() };
                    let (literals, value) = self.generalise(start, &mut intent);
                    if value > best_value {
                        (best, best_value, kept) = (literals, value, whole);
                    }
                }
                let intent = kept.into_iter().map(|literal| self.attribute(literal)).collect();
                Ok(self.finish(&best, rng).map(|premise| Proposal { premise, intent }))
            },
        )
    }

    /// Anchors take every other turn, so that free searches go on too.
    fn next_anchor(&mut self) -> std::ops::Range<usize> {
        self.turn += 1;
        let anchor = self.sample.anchors[self.side].get(self.turn / 2);
        anchor.filter(|_| self.turn % 2 == 1).map_or(0..0, |anchor| anchor.candidates.clone())
    }

    /// Sets the cover to the open objects that have `candidates`, and returns those as literals.
    #[inline(always)]
    fn start_at(&mut self, candidates: std::ops::Range<usize>) -> Vec<Literal> {
        self.cover.copy_from_slice(&self.open);
        let mut literals = Vec::with_capacity(MAX_CONDITIONS);
        for candidate in candidates {
            bits::intersect(&mut self.cover, self.sample.column(candidate));
            literals.push(Literal { candidate: candidate as u32, is_opposite: false });
        }
        literals
    }

    /// A random example of the cover.
    #[inline(always)]
    fn pick_seed(&self, rng: &mut Generator) -> Option<usize> {
        let half = self.sample.words / 2;
        let examples = &self.cover[self.side * half..][..half];
        let mut rank = random::below(rng, bits::count(examples));
        for (index, word) in examples.iter().enumerate() {
            match rank.checked_sub(word.count_ones() as usize) {
                Some(rest) => rank = rest,
                None => {
                    return Some(64 * (self.side * half + index) + bits::ones(&[*word]).nth(rank)?);
                }
            }
        }
        None
    }

    #[inline(always)]
    fn lead(&self, counts: Counts) -> f32 {
        lead(counts, self.smoothing)
    }

    /// The least lead that pays for one more condition.
    #[inline(always)]
    fn lead_to_beat(&self, lead: f32) -> f32 {
        if lead > 0.0 { (lead * lead + self.condition_cost).sqrt() } else { lead + 1e-3 }
    }

    #[inline(always)]
    fn count(&self, a: &[u64], b: &[u64]) -> Counts {
        let half = a.len() / 2;
        let of_side =
            |side: usize| bits::count_common(&a[side * half..][..half], &b[side * half..]);
        [of_side(self.side) as u32, of_side(1 - self.side) as u32]
    }

    /// Greedily picks the literals of `intent` that raise the lead most. Returns them with their
    /// gain net of their cost.
    #[inline(always)]
    fn generalise(
        &mut self,
        mut chosen: Vec<Literal>,
        intent: &mut Vec<Literal>,
    ) -> (Vec<Literal>, f32) {
        let mut covered = self.count(&self.cover, &self.cover);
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
        &mut self,
        intent: &mut Vec<Literal>,
        covered: Counts,
        to_beat: f32,
    ) -> Option<(Literal, Counts)> {
        // Fixed sizes let the cover stay in registers.
        match self.sample.words {
            8 => self.count_literals::<4>(intent, covered),
            16 => self.count_literals::<8>(intent, covered),
            32 => self.count_literals::<16>(intent, covered),
            64 => self.count_literals::<32>(intent, covered),
            _ => self.count_literals::<64>(intent, covered),
        }
        let smoothing = self.smoothing;
        let root = to_beat.max(0.0) + smoothing.sqrt();
        let fewest_examples = (root * root - smoothing) as u32;
        let rank = |&counts: &Counts| {
            let helps = (counts[0] >= fewest_examples) & (counts[1] < covered[1]);
            // Positive floats order as their bits do, and integers have a vector maximum.
            let bits = (lead(counts, smoothing) + 128.0).to_bits();
            if helps { bits } else { 0 }
        };
        self.ranks.clear();
        self.ranks.resize(intent.len(), 0);
        self.ranks.iter_mut().zip(&self.literal_counts).for_each(|(to, from)| *to = rank(from));
        let highest = self.ranks.iter().fold(1, |highest, &rank| rank.max(highest));
        let index = self.ranks.iter().position(|&rank| rank == highest)?;
        let (literal, counts) = (intent[index], self.literal_counts[index]);
        let mut kept = 0;
        for (index, &rank) in self.ranks.iter().enumerate() {
            intent[kept] = intent[index];
            kept += usize::from(rank != 0);
        }
        intent.truncate(kept);
        (self.lead(counts) > to_beat).then_some((literal, counts))
    }

    /// Counts what each literal leaves of the cover. A side has `HALF` words.
    #[inline(always)]
    fn count_literals<const HALF: usize>(&mut self, intent: &[Literal], covered: Counts) {
        let (columns, side) = (self.sample.sides::<HALF>(), self.side % 2);
        let cover = self.cover.as_chunks::<HALF>().0;
        let (examples, counter_examples) = (cover[side], cover[1 - side]);
        let covered = u64::from(covered[0]) | u64::from(covered[1]) << 32;
        self.literal_counts.resize(intent.len(), [0; 2]);
        for (literal, counts) in intent.iter().zip(&mut self.literal_counts) {
            let column = &columns[literal.candidate as usize];
            let mut inside = 0;
            for word in 0..HALF {
                let low = (examples[word] & column[side][word]).count_ones();
                let high = (counter_examples[word] & column[1 - side][word]).count_ones();
                inside += u64::from(low) + (u64::from(high) << 32);
            }
            let both =
                std::hint::select_unpredictable(literal.is_opposite, covered - inside, inside);
            *counts = [both as u32, (both >> 32) as u32];
        }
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
        Some(self.data.simplified(&premise))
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
        let half = self.sample.words / 2;
        for word in self.side * half..(self.side + 1) * half {
            self.open[word] &= !(self.cover[word] & random_bits(share, rng));
        }
    }
}

/// A word in which each bit is set with about the given chance.
#[inline(always)]
fn random_bits(chance: f64, rng: &mut Generator) -> u64 {
    let sixteenths = (16.0 * chance + 0.5) as u32;
    // Each binary digit of the chance halves what is set, or what is not.
    let digits = (0..4).fold(0, |bits, digit| match sixteenths >> digit & 1 {
        0 => bits & rng.next_u64(),
        _ => bits | rng.next_u64(),
    });
    if sixteenths < 16 { digits } else { u64::MAX }
}

/// Its square is about the fall in loss that a premise allows, in sampled rows.
#[inline(always)]
fn lead(counts: Counts, smoothing: f32) -> f32 {
    let root = |count: u32| (count as i32 as f32 + smoothing).sqrt();
    root(counts[0]) - root(counts[1])
}

/// The least smoothing and cost of a condition, in sampled rows, against the noise of sampling.
const SAMPLE_SMOOTHING: f64 = 1.0;
const SAMPLE_COST: f64 = 0.1;
