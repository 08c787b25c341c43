//! Induction: run the chain until enough draws are accepted.

use std::collections::BTreeMap;
use std::time::Instant;

use rayon::prelude::*;

use super::Examples;
use super::abduction::explain_the_rest;
use crate::fca::chain::Chain;
use crate::fca::{self, BitSet};
use crate::learn::{ChainCounts, Error, Result};
use crate::runtime::{self, Control, Phase, Reservation, random};

/// Each batch of draws has its own random stream, and batches count in order. So neither the
/// number of threads nor the batches that they run past the end change the result.
const BATCH_DRAWS: u64 = 128;
const MAX_BATCHES_AT_ONCE: u64 = 1024;

/// Without a deadline, induction gives up once `TRIAL_DRAWS` draws show that fewer than one in
/// `RARE` is accepted and that it would need more than `MAX_DRAWS`.
const TRIAL_DRAWS: u64 = 2_000_000;
const RARE: u64 = 1000;
const MAX_DRAWS: u64 = 100_000_000;

/// The number of accepted draws that predict every ε-important object with probability over 1 − δ.
///
/// `None` unless both lie strictly between 0 and 1 and the number fits a `bigint`.
pub fn sample_size(attributes: usize, epsilon: f64, delta: f64) -> Option<u64> {
    let is_probability = |value| 0.0 < value && value < 1.0;
    let size = ((2.0 * (attributes as f64 + 1.0) - 2.0 * libm::log2(delta)) / epsilon).ceil();
    (is_probability(epsilon) && is_probability(delta) && size < i64::MAX as f64)
        .then_some(size as u64)
}

#[derive(Clone, Copy, Debug)]
pub struct Induction {
    /// Accepted draws, repeats included.
    pub hypotheses: u64,
    pub abduction: bool,
    pub seed: u64,
    pub deadline: Option<Instant>,
}

pub struct Induced {
    /// Each accepted intent, with the number of times that it was drawn.
    pub intents: BTreeMap<BitSet, u64>,
    pub counts: ChainCounts,
    pub out_of_time: bool,
    memory: Reservation,
}

/// The accepted draws of a batch, each with the batch's draws and steps up to it.
#[derive(Default)]
struct Batch {
    accepted: Vec<(BitSet, Effort)>,
    effort: Effort,
}

#[derive(Clone, Copy, Default)]
struct Effort {
    draws: u64,
    steps: u64,
}

impl Induction {
    pub fn run(&self, examples: &Examples, control: &Control) -> Result<Induced> {
        if !examples.may_have_hypothesis(control)? {
            return Err(Error::NoHypothesis { class: examples.class.to_owned() });
        }
        let mut induced = self.draw_enough(examples, control)?;
        if self.abduction && !induced.out_of_time {
            explain_the_rest(examples, self, &mut induced, control)?;
        }
        Ok(induced)
    }

    pub(super) fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    fn draw_enough(&self, examples: &Examples, control: &Control) -> Result<Induced> {
        let mut induced = Induced::new(control)?;
        let batch_bytes = BATCH_DRAWS as usize * intent_bytes(examples.positives.attributes());
        let affordable = (control.available() / 4 / batch_bytes) as u64;
        let start = Chain::new(&examples.positives);
        let mut done = 0;
        while induced.counts.accepted < self.hypotheses && !induced.out_of_time {
            control.report(
                Phase::DrawingHypotheses,
                induced.counts.accepted,
                Some(self.hypotheses),
            );
            let batches = self.batches_to_run(&induced).min(affordable).max(1);
            let _memory = control.reserve(batches as usize * batch_bytes)?;
            let wave = (done..done + batches).into_par_iter();
            let wave = wave.map(|batch| self.draw_batch(examples, start.clone(), batch, control));
            for batch in wave.collect::<runtime::Result<Vec<_>>>()? {
                induced.absorb(batch, self.hypotheses)?;
                self.check_prospects(examples, &induced)?;
            }
            done += batches;
            induced.out_of_time = induced.counts.accepted < self.hypotheses && self.is_late();
        }
        Ok(induced)
    }

    /// As many as the acceptance so far asks for, while that estimate is still rough.
    fn batches_to_run(&self, induced: &Induced) -> u64 {
        let missing = self.expected_draws(induced).saturating_sub(induced.counts.draws);
        (missing.min(8 * induced.counts.draws) / BATCH_DRAWS + 2).min(MAX_BATCHES_AT_ONCE)
    }

    fn expected_draws(&self, induced: &Induced) -> u64 {
        (self.hypotheses as f64 * induced.counts.draws as f64
            / induced.counts.accepted.max(1) as f64) as u64
    }

    fn check_prospects(&self, examples: &Examples, induced: &Induced) -> Result<()> {
        let ChainCounts { accepted, draws, .. } = induced.counts;
        let hopeless = self.deadline.is_none()
            && accepted < self.hypotheses
            && draws >= TRIAL_DRAWS
            && accepted < draws / RARE
            && self.expected_draws(induced) > MAX_DRAWS;
        if hopeless {
            let class = examples.class.to_owned();
            return Err(Error::RarelyAccepted { class, accepted, draws, wanted: self.hypotheses });
        }
        Ok(())
    }

    fn draw_batch(
        &self,
        examples: &Examples,
        mut chain: Chain,
        index: u64,
        control: &Control,
    ) -> runtime::Result<Batch> {
        let mut rng = random::generator(self.seed, index);
        let mut batch = Batch::default();
        while batch.effort.draws < BATCH_DRAWS && !self.is_late() {
            batch.effort.steps += chain.draw(&mut rng, control)?;
            batch.effort.draws += 1;
            control.check()?;
            if examples.admit(chain.intent()) {
                batch.accepted.push((chain.intent().clone(), batch.effort));
            }
        }
        Ok(batch)
    }
}

impl Induced {
    fn new(control: &Control) -> runtime::Result<Self> {
        let memory = control.reserve(0)?;
        let intents = BTreeMap::new();
        Ok(Self { intents, counts: ChainCounts::default(), out_of_time: false, memory })
    }

    /// Counts the batch up to the draw that makes `wanted` accepted ones.
    fn absorb(&mut self, batch: Batch, wanted: u64) -> runtime::Result<()> {
        let mut spent = Effort::default();
        for (intent, effort) in
            batch.accepted.into_iter().take((wanted - self.counts.accepted) as usize)
        {
            self.add(intent)?;
            self.counts.accepted += 1;
            spent = effort;
        }
        if self.counts.accepted < wanted {
            spent = batch.effort;
        }
        self.counts.draws += spent.draws;
        self.counts.steps += spent.steps;
        Ok(())
    }

    pub(super) fn add(&mut self, intent: BitSet) -> runtime::Result<()> {
        if !self.intents.contains_key(&intent) {
            self.memory.grow(intent_bytes(intent.universe()))?;
        }
        *self.intents.entry(intent).or_default() += 1;
        Ok(())
    }
}

/// An intent with its share of the collection that holds it.
fn intent_bytes(attributes: usize) -> usize {
    8 * fca::bits::words_for(attributes) + 96
}
