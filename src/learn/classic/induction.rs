//! Induction: run the chain until enough draws are accepted.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use rayon::prelude::*;

use super::Examples;
use super::abduction::Abduction;
use super::effort::Effort;
use super::shortcut::Shortcut;
use crate::fca::chain::Chain;
use crate::fca::{self, BitSet, bits};
use crate::learn::ChainCounts;
use crate::runtime::{self, Control, Phase, Reservation, random};
use crate::task::{Error, Result};

/// Each batch of draws has its own random stream, and batches count in order. So neither the
/// number of threads nor the batches that they run past the end change the result.
const BATCH_DRAWS: u64 = 128;
/// This many batches run the plain chain, before draws that cannot be accepted are passed over.
const PLAIN_BATCHES: u64 = 64;
/// The most attempts between two checks of whether to give up.
const WAVE_ATTEMPTS: f64 = 1e6;

/// Without a deadline, induction gives up once `TRIAL_ATTEMPTS` show that fewer than one in `RARE`
/// is accepted and that it would need more than `MAX_ATTEMPTS`.
const TRIAL_ATTEMPTS: u64 = 2_000_000;
const RARE: u64 = 1000;
const MAX_ATTEMPTS: f64 = 1e8;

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
    /// The accepted draws that are wanted, repeats included.
    pub hypotheses: u64,
    /// If given, induction ends after this many steps, with the draws that it has accepted by then.
    pub most_steps: Option<u64>,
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

/// The accepted draws of a batch, each with the batch's effort up to it.
#[derive(Default)]
struct Batch {
    accepted: Vec<(BitSet, Effort)>,
    effort: Effort,
}

impl Induction {
    pub fn run(&self, examples: &Examples, control: &Control) -> Result<Induced> {
        if !examples.may_have_hypothesis(control)? {
            return Err(Error::NoHypothesis { class: examples.class.to_owned() });
        }
        let mut induced = self.draw_enough(examples, control)?;
        if self.abduction && !induced.out_of_time {
            self.explain_the_rest(examples, &mut induced, control)?;
        }
        Ok(induced)
    }

    fn explain_the_rest(
        &self,
        examples: &Examples,
        induced: &mut Induced,
        control: &Control,
    ) -> Result<()> {
        control.report(Phase::ExplainingExamples, 0, None);
        let Examples { everything: context, members, limits, .. } = *examples;
        let mut unexplained = members.clone();
        for intent in induced.intents.keys() {
            control.check()?;
            bits::subtract(&mut unexplained, &context.extent(intent));
        }
        let abduction =
            Abduction { context, examples: members, counter_examples: &examples.negatives, limits };
        for (intent, _) in abduction.run(unexplained, &|| self.is_late(), control)? {
            induced.add(intent)?;
        }
        induced.out_of_time = self.is_late();
        if induced.intents.is_empty() && !induced.out_of_time {
            return Err(Error::NoHypothesis { class: examples.class.to_owned() });
        }
        Ok(())
    }

    fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    fn draw_enough(&self, examples: &Examples, control: &Control) -> Result<Induced> {
        let mut induced = Induced::new(control)?;
        let plain = self.draw(
            examples,
            &Shortcut::none(examples),
            0..PLAIN_BATCHES,
            &mut induced,
            control,
        )?;
        (induced.counts.draws, induced.counts.steps) = (plain.draws, plain.steps);
        if induced.counts.accepted < self.hypotheses
            && !induced.out_of_time
            && self.most_steps.is_none()
        {
            let shortcut = Shortcut::find(examples, control)?;
            let batches = PLAIN_BATCHES..u64::MAX;
            let rest = self.draw(examples, &shortcut, batches, &mut induced, control)?;
            induced.counts += rest.as_plain(shortcut.runs, plain);
        }
        Ok(induced)
    }

    /// Adds the draws of these batches until there are enough.
    pub(super) fn draw(
        &self,
        examples: &Examples,
        shortcut: &Shortcut,
        mut batches: Range<u64>,
        induced: &mut Induced,
        control: &Control,
    ) -> Result<Effort> {
        let batch_bytes = BATCH_DRAWS as usize * intent_bytes(examples.positives.attributes());
        // Each thread keeps its chain, with the closures that it has met.
        let threads = rayon::current_num_threads();
        let _chains = control.reserve(threads * Chain::bytes_for(&examples.positives))?;
        let chains = Vec::from_iter((0..threads).map(|_| Mutex::new(None)));
        let draw_batch = |index| {
            let own = chains[rayon::current_thread_index().unwrap_or(0)].lock();
            let mut own = own.unwrap_or_else(PoisonError::into_inner);
            let (chain, shortcut) =
                own.get_or_insert_with(|| (Chain::new(&examples.positives), shortcut.clone()));
            self.draw_batch(examples, chain, shortcut, index, control)
        };
        let (mut spent, accepted_before) = (Effort::default(), induced.counts.accepted);
        while induced.counts.accepted < self.hypotheses && !batches.is_empty() {
            let accepted = induced.counts.accepted;
            control.report(Phase::DrawingHypotheses, accepted, Some(self.hypotheses));
            let count =
                batches_to_run(spent, accepted - accepted_before, self.hypotheses - accepted)
                    .min((control.available() / 4 / batch_bytes).max(1) as u64)
                    .min(if self.most_steps.is_some() { 2 } else { u64::MAX })
                    .min(batches.end - batches.start);
            let _memory = control.reserve(count as usize * batch_bytes)?;
            let wave = (batches.start..batches.start + count).into_par_iter().map(draw_batch);
            for batch in wave.collect::<runtime::Result<Vec<_>>>()? {
                spent += induced.absorb(batch, self.hypotheses)?;
                self.check_prospects(examples, induced.counts, spent, shortcut.runs)?;
                if self.most_steps.is_some_and(|most| spent.steps >= most) {
                    return Ok(spent);
                }
            }
            batches.start += count;
            if induced.counts.accepted < self.hypotheses && self.is_late() {
                induced.out_of_time = true;
                break;
            }
        }
        Ok(spent)
    }

    /// Fails if enough accepted draws are out of reach. The counts do not yet include the draws
    /// that `spent` stands for.
    fn check_prospects(
        &self,
        examples: &Examples,
        ChainCounts { accepted, draws, .. }: ChainCounts,
        spent: Effort,
        runs: usize,
    ) -> Result<()> {
        let attempts = draws + spent.attempts();
        let hopeless = self.deadline.is_none()
            && accepted < self.hypotheses
            && attempts >= TRIAL_ATTEMPTS
            && accepted < attempts / RARE
            && attempts as f64 * self.hypotheses as f64 / accepted.max(1) as f64 > MAX_ATTEMPTS;
        if hopeless {
            let (class, draws) = (examples.class.to_owned(), draws + spent.plain_draws(runs));
            return Err(Error::RarelyAccepted { class, accepted, draws, wanted: self.hypotheses });
        }
        Ok(())
    }

    fn draw_batch(
        &self,
        examples: &Examples,
        chain: &mut Chain,
        Shortcut { opening, runs }: &mut Shortcut,
        index: u64,
        control: &Control,
    ) -> runtime::Result<Batch> {
        let mut rng = random::generator(self.seed, index);
        let mut batch = Batch::default();
        while batch.effort.draws < BATCH_DRAWS
            && !self.is_late()
            && self.most_steps.is_none_or(|most| batch.effort.steps < most)
        {
            batch.effort.passed_over += opening.draw(*runs, &mut rng);
            batch.effort.steps += chain.draw_after(opening.steps(), &mut rng, control)?;
            batch.effort.draws += 1;
            control.check()?;
            if examples.admit(chain.intent()) {
                batch.accepted.push((chain.intent().clone(), batch.effort));
            }
        }
        Ok(batch)
    }
}

/// The batches of the next wave: as many as the acceptance rate so far asks for, but capped, since
/// that estimate is rough.
fn batches_to_run(spent: Effort, accepted: u64, missing: u64) -> u64 {
    let attempts = spent.attempts().max(1) as f64;
    let share = (missing as f64 / accepted.max(1) as f64).min(8.0).min(WAVE_ATTEMPTS / attempts);
    (share * spent.draws as f64) as u64 / BATCH_DRAWS + 2
}

impl Induced {
    pub(super) fn new(control: &Control) -> runtime::Result<Self> {
        let memory = control.reserve(0)?;
        let intents = BTreeMap::new();
        Ok(Self { intents, counts: ChainCounts::default(), out_of_time: false, memory })
    }

    /// Takes the batch up to the draw that brings the accepted ones to `wanted`, and returns the
    /// effort of the part taken.
    fn absorb(&mut self, batch: Batch, wanted: u64) -> runtime::Result<Effort> {
        let mut spent = Effort::default();
        for (intent, effort) in
            batch.accepted.into_iter().take((wanted - self.counts.accepted) as usize)
        {
            self.add(intent)?;
            self.counts.accepted += 1;
            spent = effort;
        }
        Ok(if self.counts.accepted < wanted { batch.effort } else { spent })
    }

    pub(super) fn add(&mut self, intent: BitSet) -> runtime::Result<()> {
        if !self.intents.contains_key(&intent) {
            self.memory.grow(intent_bytes(intent.universe()))?;
        }
        *self.intents.entry(intent).or_default() += 1;
        Ok(())
    }
}

/// The bytes of an intent, with its share of the collection that holds it.
pub(super) fn intent_bytes(attributes: usize) -> usize {
    8 * fca::bits::words_for(attributes) + 96
}
