//! Searches one side of a sample for premises, one after another.

mod column_choice;
mod criterion;
mod draw;
mod greedy;
mod limits;
mod ranges;
mod refine;
mod sample;

use std::ops::Range;

use rand::Rng;

pub use self::column_choice::ColumnChoice;
use self::criterion::Criterion;
use self::draw::{Scope, SeededChain};
use self::greedy::Greedy;
pub use self::limits::LimitCheck;
use self::refine::Draft;
use self::sample::Literal;
pub use self::sample::Sample;
use super::Tuning;
use super::data::{Data, Premise};
use crate::fca::bits;
use crate::learn::ChainCounts;
use crate::runtime::random::{self, Generator};
use crate::runtime::{Control, Result, simd};
use crate::scale::Attribute;

/// What a rule does: raise an output, or lower it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Aim {
    pub output: usize,
    /// The side of a sample that has its examples: 0 for positive gradients, and 1 for negative.
    pub side: usize,
}

/// What is left to explain about one output.
#[derive(Clone, Copy)]
pub struct Residuals {
    pub output: usize,
    /// The sum of the gradients' sizes, in units of the loss's reach.
    pub mass: f64,
    /// The mean size of a sampled one.
    pub typical: f64,
    /// Chance alone gives a rule a gain of about half of this.
    pub chance_gain: f64,
}

impl Residuals {
    /// The variance that chance in the target gives each of `rows` sampled rows.
    pub fn noise(&self, rows: usize) -> f64 {
        self.typical * rows as f64 / self.mass
    }
}

/// The fields of [`Tuning`] that differ from one kind of search to another.
#[derive(Clone, Copy)]
pub struct Effort {
    pub draws: usize,
    pub smoothing: f64,
    pub condition_cost: f64,
    pub damping: f64,
    pub visible: f64,
    pub refine: bool,
}

/// A premise, and the rest of the intent that it came from.
pub struct Proposal {
    pub premise: Premise,
    /// Filled only for a search that was asked to keep it.
    pub intent: Vec<Attribute>,
}

pub struct Search<'a> {
    data: &'a Data<'a>,
    criterion: Criterion<'a>,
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
        data: &'a Data<'a>,
        sample: &'a Sample<'a>,
        side: usize,
        effort: Effort,
        residuals: Residuals,
        tuning: &'a Tuning,
    ) -> Self {
        let rows = 64 * sample.words;
        let smoothing =
            (effort.smoothing * rows as f64 / residuals.mass + tuning.sample_smoothing) as f32;
        let condition_cost =
            (effort.condition_cost * residuals.noise(rows) + tuning.sample_condition_cost) as f32;
        Self {
            data,
            criterion: Criterion { sample, side, smoothing, condition_cost, tuning },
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
                        &self.criterion,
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
                let premise = self.draft.finish(
                    &self.criterion,
                    refining,
                    &best,
                    &self.open,
                    &mut self.cover,
                );
                self.close_explained(rng);
                let intent =
                    intent.into_iter().map(|it| self.criterion.sample.attribute(it)).collect();
                Ok(Some(Proposal { premise: self.data.simplified(&premise), intent }))
            },
        )
    }

    /// Anchors leave some turns to free searches: every other one, or fewer if there are many.
    fn next_anchor(&mut self) -> Range<usize> {
        let anchors = &self.criterion.sample.anchors[self.criterion.side];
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
        let sample = self.criterion.sample;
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
            self.counts.steps +=
                self.chain.draw(&self.criterion, scope, &mut self.intent, rng, control)?;
            self.counts.draws += 1;
        }
        Ok(literals)
    }

    /// The words of the examples.
    #[inline(always)]
    fn own_words(&self) -> Range<usize> {
        let half = self.open.len() / 2;
        self.criterion.side * half..(self.criterion.side + 1) * half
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
        let [examples, counter_examples] = self.criterion.count(&self.cover, &self.cover);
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
