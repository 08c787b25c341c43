//! Where a premise starts: in the intent of a concept that the chain draws.
//!
//! Several badly predicted rows may have in common what no single condition hints at, such as a
//! parity. A start that was not chosen for its own gain also leads to other rules than greed does.

use super::draw::SeededChain;
use super::{Criterion, Draft, Literal, MOST_CONDITIONS, Strategy};
use crate::learn::ChainCounts;
use crate::runtime::random::{self, Generator};
use crate::runtime::simd::{Aligned, aligned};
use crate::runtime::{Control, Result};

/// Turning to a seed takes as long as several draws.
const DRAWS_PER_SEED: usize = 8;

pub struct Starter {
    chain: SeededChain,
    /// Of the last concept, and of the best.
    intent: Vec<Literal>,
    best_intent: Vec<Literal>,
    extent: Aligned<u64>,
    draws: usize,
    /// The lead at which a concept is taken as a whole.
    standing_out: f32,
    pub counts: ChainCounts,
}

impl Starter {
    pub fn new() -> Self {
        let (chain, intent, best_intent, counts) = Default::default();

        let extent = aligned(0);
        Self { chain, intent, best_intent, extent, draws: 0, standing_out: 0.0, counts }
    }

    /// For another search. `noise` is the variance that chance gives each sampled row.
    pub fn prepare(&mut self, criterion: &Criterion, strategy: &Strategy, noise: f64) {
        self.draws = strategy.draws;
        // The best of many draws stands out by chance.
        let luck = 2.0 * libm::log(self.draws.max(1) as f64);
        let evidence = criterion.tuning.concept_evidence + luck;
        self.standing_out = (evidence * noise.max(1.0) / 2.0).sqrt() as f32;
        self.extent.resize(criterion.sample.words, 0);
        self.chain.forget();
        self.counts = ChainCounts::default();
    }

    /// Starts `draft` from the best of some concepts of the `open` examples: from as much of its
    /// intent as pays if it stands out, and otherwise from one attribute.
    #[inline(always)]
    pub fn start(
        &mut self,
        draft: &mut Draft,
        criterion: &Criterion,
        open: &[u64],
        rng: &mut Generator,
        control: &Control,
    ) -> Result<()> {
        if self.draw_best(criterion, open, rng, control)? > self.standing_out {
            draft.start(criterion, &self.best_intent, open);
            draft.thin(criterion, open);
            if draft.len() <= MOST_CONDITIONS.min(criterion.sample.max_conditions()) {
                return Ok(());
            }
        }
        let intent =
            if self.best_intent.is_empty() { self.chain.attributes() } else { &self.best_intent };
        let first = intent.get(random::below(rng, intent.len())).copied();
        draft.start(criterion, first.as_slice(), open);
        Ok(())
    }

    /// Returns the highest lead of the drawn concepts and of those just above them.
    #[inline(always)]
    fn draw_best(
        &mut self,
        criterion: &Criterion,
        open: &[u64],
        rng: &mut Generator,
        control: &Control,
    ) -> Result<f32> {
        let mut best = f32::MIN;
        self.best_intent.clear();
        for draw in 0..self.draws {
            if draw % DRAWS_PER_SEED == 0 {
                control.check()?;
                let word = criterion.word_with_examples(open, rng);
                self.chain.restrict(criterion.sample, word, open[word], rng);
            }
            self.counts.draws += 1;
            self.counts.steps += self.chain.draw(criterion.tuning, rng, control)?;
            let mut is_low = true;
            while is_low {
                is_low = self.chain.climb(rng);
                self.counts.steps += 1;
                self.chain.intent(&mut self.intent);
                let lead = self.lead(criterion, open);
                if lead > best {
                    best = lead;
                    std::mem::swap(&mut self.best_intent, &mut self.intent);
                }
            }
        }
        Ok(best)
    }

    /// The lead of the last intent, counted in the whole sample.
    #[inline(always)]
    fn lead(&mut self, criterion: &Criterion, open: &[u64]) -> f32 {
        if !(1..=MOST_CONDITIONS).contains(&self.intent.len()) {
            return f32::MIN;
        }
        self.extent.copy_from_slice(open);
        for &literal in &self.intent {
            criterion.sample.narrow(&mut self.extent, literal);
        }
        criterion.lead(criterion.count(&self.extent, &self.extent))
    }
}
