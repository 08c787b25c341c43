//! Searches one side of a sample for premises, one after another.

mod column_choice;
mod criterion;
mod draft;
mod draw;
mod limits;
mod ranking;
mod sample;
mod start;
#[cfg(test)]
mod tests;
mod threshold;

use std::cell::Cell;
use std::iter::StepBy;
use std::ops::RangeFrom;

use rand::Rng;

pub use self::column_choice::ColumnChoice;
use self::criterion::Criterion;
use self::draft::Draft;
pub use self::limits::LimitCheck;
use self::ranking::Ranking;
use self::sample::Literal;
pub use self::sample::{Sample, SampleSize};
use self::start::Starter;
use super::Tuning;
use super::data::{Data, Premise};
use crate::fca::bits;
use crate::learn::ChainCounts;
use crate::runtime::random::Generator;
use crate::runtime::simd::{self, Aligned, aligned};
use crate::runtime::{Control, Result};
use crate::scale::Attribute;

/// The most conditions that the search gives a premise.
const MOST_CONDITIONS: usize = 10;
/// The least penalty on the square of a step, which keeps steps finite where the residuals vanish.
const LEAST_RIDGE: f64 = 0.005;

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
    /// The mean size of a sampled row's gradient, in units of the loss's reach.
    pub typical: f64,
    /// Chance alone gives a rule a gain of about half of this.
    pub chance_gain: f64,
}

impl Residuals {
    /// The variance that chance in the target gives each of `rows` sampled rows.
    pub fn noise(&self, rows: usize) -> f64 {
        self.typical * rows as f64 / self.mass
    }

    /// The penalty on the square of a weight. Where much is unexplained, more small rules fit chance.
    pub fn ridge(&self, tuning: &Tuning) -> f64 {
        tuning.ridge * self.mass.sqrt() * self.typical + LEAST_RIDGE
    }
}

/// What differs from one kind of search to another. [`Tuning`] describes the fields.
#[derive(Clone, Copy)]
pub struct Strategy {
    /// The drafts of which the best is proposed.
    pub starts: usize,
    /// The concepts that the chain draws for each start.
    pub draws: usize,

    pub smoothing: f64,
    pub condition_cost: f64,
    pub relative_condition_cost: f32,
    /// The share of the features that one draft sees.
    pub visible: f64,
}

/// A premise, and the intent of one of its examples.
pub struct Proposal {
    pub premise: Premise,
    /// Filled only for a search that was asked to keep it.
    pub intent: Vec<Attribute>,
}

/// What a search leaves to the next one on its thread. Allocating it anew would take a tenth of the
/// time of a search in a small sample.
struct Buffers {
    open: Aligned<u64>,
    starter: Starter,
    drafts: [Draft; 2],
}

thread_local! {
    static SPARE: Cell<Option<Buffers>> = const { Cell::new(None) };
}

pub struct Search<'a> {
    data: &'a Data<'a>,
    criterion: Criterion<'a>,
    strategy: Strategy,
    /// The objects that earlier premises have not explained.
    open: Aligned<u64>,
    proposals: usize,
    /// The ranks of the anchors that are this search's to use.
    anchors: StepBy<RangeFrom<usize>>,
    starter: Starter,
    draft: Draft,
    best: Draft,
}

impl<'a> Search<'a> {
    pub fn new(
        data: &'a Data<'a>,
        sample: &'a Sample<'a>,
        side: usize,
        anchors: StepBy<RangeFrom<usize>>,
        strategy: Strategy,
        residuals: Residuals,
        tuning: &'a Tuning,
    ) -> Self {
        let rows = 64 * sample.words;
        let noise = residuals.noise(rows);
        let smoothing = (strategy.smoothing * rows as f64 / residuals.mass.sqrt()) as f32;
        let condition_cost = (strategy.condition_cost * noise) as f32;
        let relative_cost = strategy.relative_condition_cost;
        let criterion =
            Criterion { sample, side, smoothing, condition_cost, relative_cost, tuning };
        let Buffers { mut open, mut starter, drafts: [draft, best] } =
            SPARE.take().unwrap_or_else(|| Buffers {
                open: aligned(0),
                starter: Starter::new(),
                drafts: [Draft::new(), Draft::new()],
            });
        open.clear();
        open.resize(sample.words, u64::MAX);
        starter.prepare(&criterion, &strategy, noise);
        Self { data, criterion, strategy, open, proposals: 0, anchors, starter, draft, best }
    }

    pub fn finish(self) -> ChainCounts {
        let Self { open, starter, draft, best, .. } = self;
        let counts = starter.counts;
        SPARE.set(Some(Buffers { open, starter, drafts: [draft, best] }));
        counts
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
                let (mut best_gain, mut anchor) = (0.0, self.next_anchor());
                for start in 0..self.strategy.starts {
                    control.check()?;
                    let Self { draft, criterion, open, .. } = self;
                    match anchor.take() {
                        Some(anchor) => draft.start(criterion, &[anchor], open),
                        // One of several drafts is plainly greedy.
                        None if start == 1 => draft.start(criterion, &[], open),
                        None => self.starter.start(draft, criterion, open, rng, control)?,
                    }
                    draft.extend(criterion, random_bits(self.strategy.visible, rng));
                    let gain = draft.gain(criterion);
                    if gain > best_gain {
                        best_gain = gain;
                        std::mem::swap(draft, &mut self.best);
                    }
                }
                if best_gain == 0.0 {
                    return Ok(None);
                }
                self.best.thin(&self.criterion, &self.open);
                self.best.drop_months_beside_time(self.data, &self.open);
                if self.best.refine(&self.criterion, self.data, &self.open) {
                    self.best.thin(&self.criterion, &self.open);
                }
                let intent = if keep_intent { self.intent_of_an_example(rng) } else { Vec::new() };
                self.close_explained(rng);
                Ok(Some(Proposal { premise: self.data.simplified(&self.best.premise()), intent }))
            },
        )
    }

    /// The rare item that the next premise starts from. Every second premise starts from none, or every fourth
    /// if there are many such items.
    fn next_anchor(&mut self) -> Option<Literal> {
        let anchors = &self.criterion.sample.anchors[self.criterion.side];
        self.proposals += 1;
        if self.proposals.is_multiple_of(if anchors.len() > 16 { 4 } else { 2 }) {
            return None;
        }
        Some(Literal::new(anchors.get(self.anchors.next()?)?.candidate, false))
    }

    /// All attributes of one of the examples that the best draft covers.
    fn intent_of_an_example(&self, rng: &mut Generator) -> Vec<Attribute> {
        let (sample, word) =
            (self.criterion.sample, self.criterion.word_with_examples(&self.best.cover, rng));
        let Some(bit) = bits::ones(&[self.best.cover[word]]).next() else { return Vec::new() };
        let literal = |candidate| sample.literal_of(candidate, 64 * word + bit);
        (0..sample.candidates.len()).filter_map(literal).map(|it| sample.attribute(it)).collect()
    }

    /// Closes a random share of the covered examples, much as weighing the premise will.
    #[inline(always)]
    fn close_explained(&mut self, rng: &mut Generator) {
        let [examples, counter_examples] = self.criterion.count(&self.best.cover, &self.best.cover);
        let lead = 1.0 - f64::from(counter_examples) / f64::from(examples.max(1));
        for word in self.criterion.example_words() {
            self.open[word] &= !(self.best.cover[word] & random_bits(lead, rng));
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
