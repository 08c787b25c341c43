//! The coupled Markov chain of the VKF method, which draws random concepts.
//!
//! One concept starts at the bottom of the lattice and one at the top. Each step applies the same
//! Close-by-One operation to both, and the draw is the concept in which they meet.

use super::context::keep_common;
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
///
/// It is lazy: a run of object steps needs only the intents, and a run of attribute steps only
/// the extents, so a derivation is due only where the kind of step changes.
#[derive(Clone)]
pub struct Chain<'a> {
    context: &'a Context,
    top_intent: BitSet,
    /// Of the lower and the upper concept, as are `extents`.
    intents: [BitSet; 2],
    extents: [BitSet; 2],
    /// Whether the extents are up to date; otherwise the intents are.
    by_extent: bool,
}

impl<'a> Chain<'a> {
    pub fn new(context: &'a Context) -> Self {
        let top_intent = context.intent(&BitSet::full(context.objects()));
        Self {
            context,
            intents: [top_intent.clone(), top_intent.clone()],
            extents: [0, 1].map(|_| BitSet::empty(context.objects())),
            top_intent,
            by_extent: false,
        }
    }

    /// Draws a concept, whose intent is then [`Self::intent`], and returns the number of steps.
    pub fn draw(&mut self, rng: &mut Generator, control: &Control) -> Result<u64> {
        let (objects, attributes) = (self.context.objects(), self.context.attributes());
        simd::dispatch(
            #[inline(always)]
            || {
                let uniform_step = || match random::below(rng, objects + attributes) {
                    object if object < objects => Step::Object(object),
                    other => Step::Attribute(other - objects),
                };
                let steps = couple(self, uniform_step, control)?;
                if self.by_extent {
                    bits::fill(&mut self.intents[0], attributes);
                    self.narrow_intent(0);
                }
                Ok(steps)
            },
        )
    }

    /// The intent of the last draw.
    pub fn intent(&self) -> &BitSet {
        &self.intents[0]
    }

    #[inline(always)]
    fn narrow_intent(&mut self, concept: usize) {
        let (rows, columns) = (self.context.rows(), self.context.columns());
        keep_common(&mut self.intents[concept], &self.extents[concept], rows, columns);
    }

    #[inline(always)]
    fn narrow_extent(&mut self, concept: usize) {
        let (rows, columns) = (self.context.rows(), self.context.columns());
        // Attributes that every object has exclude nothing.
        bits::subtract(&mut self.intents[concept], &self.top_intent);
        keep_common(&mut self.extents[concept], &self.intents[concept], columns, rows);
    }
}

impl Coupling for Chain<'_> {
    #[inline(always)]
    fn restart(&mut self) {
        bits::fill(&mut self.intents[0], self.context.attributes());
        self.intents[1].copy_from_slice(&self.top_intent);
        self.by_extent = false;
    }

    #[inline(always)]
    fn apply(&mut self, step: Step) {
        for concept in 0..2 {
            match (step, self.by_extent) {
                (Step::Object(g), false) => {
                    bits::intersect(&mut self.intents[concept], self.context.row(g));
                }
                (Step::Object(g), true) => {
                    self.intents[concept].copy_from_slice(self.context.row(g));
                    self.narrow_intent(concept);
                }
                (Step::Attribute(m), true) => {
                    bits::intersect(&mut self.extents[concept], self.context.column(m));
                }
                (Step::Attribute(m), false) => {
                    self.extents[concept].copy_from_slice(self.context.column(m));
                    self.narrow_extent(concept);
                }
            }
        }
        self.by_extent = matches!(step, Step::Attribute(_));
    }

    /// The lower concept never passes the upper one, so one inclusion means equality.
    #[inline(always)]
    fn has_met(&self) -> bool {
        if self.by_extent {
            bits::is_subset(&self.extents[1], &self.extents[0])
        } else {
            bits::is_subset(&self.intents[0], &self.intents[1])
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::fca::testing::random_context;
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

    /// Moves the probability of each pair of concepts forward until next to all of it has met.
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

    #[test]
    fn laziness_changes_neither_the_draw_nor_its_steps() {
        let shapes = [(0, 0), (0, 3), (3, 0), (1, 1), (63, 65), (64, 64), (400, 30), (20, 300)];
        on_all_paths(|| {
            let mut rng = random::generator(11, 0);
            for (objects, attributes) in shapes {
                for density in [0.1, 0.6, 0.95] {
                    let context = random_context(&mut rng, objects, attributes, density);
                    let mut chain = Chain::new(&context);
                    for _ in 0..20 {
                        let (mut replay, mut pair) = (rng.clone(), bottom_and_top(&context));
                        for _ in 0..chain.draw(&mut rng, &Control::unlimited()).unwrap() {
                            assert_ne!(pair[0], pair[1]);
                            let element = random::below(&mut replay, objects + attributes);
                            pair = pair.map(|intent| close_by_one(&context, &intent, element));
                        }
                        assert_eq!(pair.each_ref(), [chain.intent(); 2]);
                    }
                }
            }
        });
    }
}
