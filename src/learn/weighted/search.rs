//! Searches one side of a sample for premises, one after another.

use std::ops::Range;

use rand::Rng;

use super::cover::Judge;
use super::data::{Data, Premise};
use super::draw::{Scope, SeededChain};
use super::greedy::Greedy;
use super::polish::Draft;
use super::sample::{Literal, Sample};
use super::scores::Residuals;
use crate::fca::bits;
use crate::learn::ChainCounts;
use crate::runtime::random::{self, Generator};
use crate::runtime::{Control, Result, simd};
use crate::scale::Attribute;

/// The least smoothing and cost of a condition, in sampled rows, against the noise of sampling.
const SAMPLE_SMOOTHING: f64 = 4.0;
const SAMPLE_COST: f64 = 0.1;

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

pub struct Search<'a> {
    data: &'a Data,
    judge: Judge<'a>,
    effort: Effort,
    /// The objects that earlier premises have not explained.
    open: Vec<u64>,
    cover: Vec<u64>,
    intent: Vec<Literal>,
    proposals: usize,
    anchors_used: usize,
    chain: SeededChain,
    greedy: Greedy,
    draft: Draft,
    pub counts: ChainCounts,
}

impl<'a> Search<'a> {
    pub fn new(
        data: &'a Data,
        sample: &'a Sample,
        side: usize,
        effort: Effort,
        residuals: Residuals,
    ) -> Self {
        let rows = 64 * sample.words;
        let smoothing = (effort.smoothing * rows as f64 / residuals.mass + SAMPLE_SMOOTHING) as f32;
        let condition_cost = (effort.condition_cost * residuals.noise(rows) + SAMPLE_COST) as f32;
        Self {
            data,
            judge: Judge { sample, side, smoothing, condition_cost },
            effort,
            open: vec![u64::MAX; sample.words],
            cover: vec![0; sample.words],
            intent: Vec::new(),
            proposals: 0,
            anchors_used: 0,
            chain: SeededChain::default(),
            greedy: Greedy::default(),
            draft: Draft::default(),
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
                let (mut best, mut best_gain, mut intent) = (Vec::new(), 0.0, Vec::new());
                let mut anchor = self.next_anchor();
                for _ in 0..self.effort.draws {
                    let mut chosen = self.draw(std::mem::take(&mut anchor), rng, control)?;
                    let whole = if keep_intent { self.intent.clone() } else { Vec::new() };
                    let gain = self.greedy.extend(
                        &self.judge,
                        &mut chosen,
                        &mut self.cover,
                        &mut self.intent,
                    );
                    if gain > best_gain && !chosen.is_empty() {
                        (best, best_gain, intent) = (chosen, gain, whole);
                    }
                }
                if best.is_empty() {
                    return Ok(None);
                }
                let refining = self.effort.refine.then_some(self.data);
                let premise =
                    self.draft.finish(&self.judge, refining, &best, &self.open, &mut self.cover);
                self.close_explained(rng);
                let intent = intent.into_iter().map(|it| self.judge.sample.attribute(it)).collect();
                Ok(Some(Proposal { premise: self.data.simplified(&premise), intent }))
            },
        )
    }

    /// Anchors leave some turns to free searches: every other one, or fewer if there are many.
    fn next_anchor(&mut self) -> Range<usize> {
        let anchors = &self.judge.sample.anchors[self.judge.side];
        self.proposals += 1;
        if self.proposals.is_multiple_of(if anchors.len() > 16 { 4 } else { 2 }) {
            return 0..0;
        }
        self.anchors_used += 1;
        anchors.get(self.anchors_used - 1).map_or(0..0, |anchor| anchor.candidates.clone())
    }

    /// Draws an intent among the open objects that have the candidates of `anchor`. Those become
    /// the cover, and the candidates are returned as the first literals.
    #[inline(always)]
    fn draw(
        &mut self,
        anchor: Range<usize>,
        rng: &mut Generator,
        control: &Control,
    ) -> Result<Vec<Literal>> {
        control.check()?;
        let sample = self.judge.sample;
        let mut literals = Vec::with_capacity(8);
        literals.extend(anchor.map(|candidate| Literal::new(candidate, false)));
        self.cover.copy_from_slice(&self.open);
        for &literal in &literals {
            sample.narrow(&mut self.cover, literal);
        }
        self.intent.clear();
        if let Some(seed) = self.pick_seed(rng) {
            let probes = random_bits(self.effort.visible, rng);
            let scope = Scope { seed, objects: self.cover[seed / 64], probes };
            self.counts.steps += self.chain.draw(sample, scope, &mut self.intent, rng, control)?;
            self.counts.draws += 1;
        }
        Ok(literals)
    }

    /// The words of the examples.
    #[inline(always)]
    fn own_words(&self) -> Range<usize> {
        let half = self.open.len() / 2;
        self.judge.side * half..(self.judge.side + 1) * half
    }

    /// A random example of the cover.
    #[inline(always)]
    fn pick_seed(&self, rng: &mut Generator) -> Option<usize> {
        let mut rank = random::below(rng, bits::count(&self.cover[self.own_words()]));
        for index in self.own_words() {
            let word = self.cover[index];
            match rank.checked_sub(word.count_ones() as usize) {
                Some(rest) => rank = rest,
                None => return Some(64 * index + bits::ones(&[word]).nth(rank)?),
            }
        }
        None
    }

    /// Closes a random share of the covered examples, much as weighing the premise will.
    #[inline(always)]
    fn close_explained(&mut self, rng: &mut Generator) {
        let [examples, counter_examples] = self.judge.count(&self.cover, &self.cover);
        let lead = 1.0 - f64::from(counter_examples) / f64::from(examples.max(1));
        for word in self.own_words() {
            self.open[word] &= !(self.cover[word] & random_bits(self.effort.damping * lead, rng));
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
