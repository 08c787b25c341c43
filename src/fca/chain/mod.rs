//! The coupled Markov chain of the VKF method, which draws random concepts.
//!
//! One concept starts at the bottom of the lattice and one at the top. Each step applies the same
//! Close-by-One operation to both, and the draw is the concept in which they meet.

mod narrow;
mod opening;
mod premise;
mod wide;

use narrow::NarrowPair;
pub use opening::Opening;
use wide::WidePair;

use super::{BitSet, Context, bits};
use crate::runtime::random::{self, Generator};
use crate::runtime::{Control, Result, simd};

/// A Close-by-One operation on a concept (A, B).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// g gives ((A ∪ {g})″, B ∩ g′).
    Object(usize),
    /// m gives (A ∩ m′, (B ∪ {m})″).
    Attribute(usize),
}

/// Two concepts of one lattice that take the same steps.
pub trait Coupling {
    /// Puts one concept at the bottom and the other at the top.
    fn restart(&mut self);
    fn apply(&mut self, step: Step);
    fn has_met(&self) -> bool;
}

/// Runs the chain until its concepts meet, and returns the number of steps.
#[inline(always)]
pub fn couple(
    coupling: &mut impl Coupling,
    mut next_step: impl FnMut() -> Step,
    control: &Control,
) -> Result<u64> {
    coupling.restart();
    let mut steps = 0;
    while !coupling.has_met() {
        control.check()?;
        coupling.apply(next_step());
        steps += 1;
    }
    Ok(steps)
}

/// The published chain on a context, whose steps are uniform over objects and attributes.
#[derive(Clone)]
pub struct Chain<'a> {
    context: &'a Context,
    pair: Pair<'a>,
    intent: BitSet,
}

#[derive(Clone)]
enum Pair<'a> {
    OneWord(Box<NarrowPair<'a, 1>>),
    TwoWords(Box<NarrowPair<'a, 2>>),
    Wide(Box<WidePair<'a>>),
}

impl<'a> Chain<'a> {
    pub fn new(context: &'a Context) -> Self {
        let top = context.intent(&BitSet::full(context.objects()));
        let pair = match top.len() {
            1 => Pair::OneWord(Box::new(NarrowPair::new(context, &top))),
            2 => Pair::TwoWords(Box::new(NarrowPair::new(context, &top))),
            _ => Pair::Wide(Box::new(WidePair::new(context, top.clone()))),
        };
        Self { context, pair, intent: top }
    }

    /// About the most bytes that a chain on `context` allocates.
    pub fn bytes_for(context: &Context) -> usize {
        let closures = match bits::words_for(context.attributes()) {
            1 => NarrowPair::<1>::BYTES,
            2 => NarrowPair::<2>::BYTES,
            _ => 0,
        };
        closures + 2 * context.attributes() + context.objects() / 2
    }

    /// Draws a concept, whose intent is then [`Self::intent`], and returns the number of steps.
    pub fn draw(&mut self, rng: &mut Generator, control: &Control) -> Result<u64> {
        self.draw_after(&[], rng, control)
    }

    /// A draw that begins with the steps of an [`Opening`].
    pub fn draw_after(
        &mut self,
        opening: &[u32],
        rng: &mut Generator,
        control: &Control,
    ) -> Result<u64> {
        let (objects, attributes) = (self.context.objects(), self.context.attributes());
        let mut steps = Steps { opening, rng: rng.clone(), taken: 0, objects, attributes };
        let intent = &mut self.intent;
        match &mut self.pair {
            Pair::OneWord(pair) => pair.couple(&mut steps, intent, control)?,
            Pair::TwoWords(pair) => pair.couple(&mut steps, intent, control)?,
            Pair::Wide(pair) => simd::dispatch(
                #[inline(always)]
                || pair.couple(&mut steps, control).map(|met| intent.copy_from_slice(met)),
            )?,
        }
        *rng = steps.rng;
        Ok(steps.taken as u64)
    }

    /// The intent of the last draw.
    pub fn intent(&self) -> &BitSet {
        &self.intent
    }
}

#[derive(Clone)]
struct Steps<'a> {
    opening: &'a [u32],
    rng: Generator,
    taken: usize,
    objects: usize,
    attributes: usize,
}

impl Steps<'_> {
    #[inline(always)]
    fn next(&mut self) -> Step {
        let element = match self.opening.get(self.taken) {
            Some(&element) => element as usize,
            None => random::below(&mut self.rng, self.objects + self.attributes),
        };
        self.taken += 1;
        element.checked_sub(self.objects).map_or(Step::Object(element), Step::Attribute)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::fca::testing::{random_context, scaled_context};
    use crate::runtime::testing::on_all_paths;

    /// The intent after a step, by the definition.
    fn close_by_one(context: &Context, intent: &BitSet, element: usize) -> BitSet {
        let mut next = intent.clone();
        match element.checked_sub(context.objects()) {
            None => bits::intersect(&mut next, context.row(element)),
            Some(attribute) => next.insert(attribute),
        }
        context.closure(&next)
    }

    fn bottom_and_top(context: &Context) -> [BitSet; 2] {
        let attributes = context.attributes();
        [BitSet::full(attributes), context.closure(&BitSet::empty(attributes))]
    }

    /// The distribution of draws. Moves the probability of each pair of concepts forward, step by
    /// step, until nearly all pairs have met.
    fn exact_distribution(context: &Context) -> BTreeMap<BitSet, f64> {
        let elements = context.objects() + context.attributes();
        let mut met = BTreeMap::new();
        let mut apart = BTreeMap::from([(bottom_and_top(context), 1.0)]);
        while apart.values().sum::<f64>() > 1e-7 {
            for (pair, probability) in std::mem::take(&mut apart) {
                if pair[0] == pair[1] {
                    *met.entry(pair[0].clone()).or_default() += probability;
                    continue;
                }
                for element in 0..elements {
                    let next = pair.each_ref().map(|intent| close_by_one(context, intent, element));
                    *apart.entry(next).or_default() += probability / elements as f64;
                }
            }
        }
        met
    }

    #[test]
    fn draws_follow_the_exact_distribution() {
        const DRAWS: f64 = 40_000.0;
        let mut rng = random::generator(10, 0);
        for (objects, attributes, density) in [(4, 4, 0.5), (6, 4, 0.6), (3, 7, 0.5), (5, 5, 0.8)] {
            let context = random_context(&mut rng, objects, attributes, density);
            let mut chain = Chain::new(&context);
            let mut seen = BTreeMap::<BitSet, f64>::new();
            for _ in 0..DRAWS as usize {
                chain.draw(&mut rng, &Control::unlimited()).unwrap();
                *seen.entry(chain.intent().clone()).or_default() += 1.0;
            }
            let exact = exact_distribution(&context);
            assert!(seen.keys().all(|intent| exact.contains_key(intent)));
            for (intent, probability) in exact {
                let deviation = (DRAWS * probability * (1.0 - probability)).sqrt();
                let error = seen.get(&intent).unwrap_or(&0.0) - DRAWS * probability;
                assert!(error.abs() <= 4.5 * deviation + 1.0, "{intent:?} is off by {error}");
            }
        }
    }

    fn check_draws(context: &Context, rng: &mut Generator) {
        let (mut chain, elements) = (Chain::new(context), context.objects() + context.attributes());
        for _ in 0..20 {
            let (mut replay, mut pair) = (rng.clone(), bottom_and_top(context));
            for _ in 0..chain.draw(rng, &Control::unlimited()).unwrap() {
                assert_ne!(pair[0], pair[1]);
                let element = random::below(&mut replay, elements);
                pair = pair.map(|intent| close_by_one(context, &intent, element));
            }
            assert_eq!(pair.each_ref(), [chain.intent(); 2]);
            assert_eq!(*rng, replay);
        }
    }

    #[test]
    fn laziness_changes_neither_the_draw_nor_its_steps() {
        let shapes =
            [(0, 0), (0, 3), (3, 0), (1, 1), (63, 65), (64, 64), (400, 30), (20, 300), (700, 130)];
        on_all_paths(|| {
            let mut rng = random::generator(11, 0);
            for (objects, attributes) in shapes {
                for density in [0.1, 0.6, 0.95] {
                    check_draws(&random_context(&mut rng, objects, attributes, density), &mut rng);
                }
            }
            for objects in [5, 200, 1500, 5000] {
                for levels in [3, 20, 70] {
                    let columns = [(levels, true), (9, false), (levels, true), (levels, false)];
                    check_draws(&scaled_context(&mut rng, objects, &columns), &mut rng);
                }
            }
        });
    }
}
