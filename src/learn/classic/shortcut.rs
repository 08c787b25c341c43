//! Passing over the draws that are sure to be rejected.

use std::collections::BTreeSet;

use super::Examples;
use super::induction::intent_bytes;
use crate::fca::chain::Opening;
use crate::fca::{BitSet, bits};
use crate::runtime::{Control, Result, random};

/// The search settles for a smaller bound after this many derivations, or this much memory.
const MAX_DERIVATIONS: usize = 1 << 16;
const MAX_BYTES: usize = 4 << 20;

/// A way to skip rejected draws: every accepted draw begins with `runs` runs of `opening`.
#[derive(Clone)]
pub(super) struct Shortcut<'a> {
    pub opening: Opening<'a>,
    pub runs: usize,
}

impl<'a> Shortcut<'a> {
    /// A shortcut that passes over nothing.
    pub fn none(examples: &'a Examples) -> Self {
        Self { opening: Opening::of_objects(&examples.positives), runs: 0 }
    }

    /// Uses runs of the commoner kind of step, if at least half of such runs end a draw.
    pub fn find(examples: &'a Examples, control: &Control) -> Result<Self> {
        const TRIAL_RUNS: usize = 32;
        let positives = &examples.positives;
        let of_objects = positives.objects() > positives.attributes();
        let mut opening = if of_objects {
            Opening::of_objects(positives)
        } else {
            Opening::of_attributes(positives)
        };
        let (mut rng, mut passed_over) = (random::generator(0, 0), 0);
        for _ in 0..TRIAL_RUNS {
            control.check()?;
            passed_over += opening.draw(1, &mut rng) as usize;
        }
        let runs = if passed_over < TRIAL_RUNS {
            0
        } else if of_objects {
            fewest_attribute_steps(examples, control)?
        } else {
            usize::from(!examples.admit(&BitSet::full(positives.attributes())))
        };
        Ok(Self { opening, runs })
    }
}

/// A lower bound on the attribute steps of an accepted draw.
///
/// The search follows the upper concept from the top, breadth first. An object step leaves a subset
/// of the intent, so all subsets stand in for the object steps. At an empty extent the concepts
/// have met.
pub(super) fn fewest_attribute_steps(examples: &Examples, control: &Control) -> Result<usize> {
    let positives = &examples.positives;
    let top = examples.top();
    if examples.is_consistent(&top) {
        return Ok(0);
    }
    let bytes = MAX_BYTES.min(control.available() / 2);
    let _memory = control.reserve(bytes)?;
    let mut reached = Reached {
        sets: BTreeSet::from([top.clone()]),
        newest: vec![top.clone()],
        capacity: bytes / (3 * intent_bytes(positives.attributes())),
        top,
    };
    let (mut steps, mut derivations) = (1, 0);
    loop {
        for set in std::mem::take(&mut reached.newest) {
            for attribute in set.complement().ones() {
                control.check()?;
                let mut larger = set.clone();
                larger.insert(attribute);
                derivations += 1;
                if derivations > MAX_DERIVATIONS {
                    return Ok(steps);
                }
                let extent = positives.extent(&larger);
                if !bits::is_empty(&extent) {
                    let intent = positives.intent(&extent);
                    if !reached.sets.contains(&intent) && examples.is_consistent(&intent) {
                        return Ok(steps);
                    }
                    reached.add_subsets(intent);
                }
            }
        }
        steps += 1;
        if reached.is_full() || reached.newest.is_empty() {
            return Ok(steps);
        }
    }
}

/// Sets of attributes that contain the top's intent.
struct Reached {
    sets: BTreeSet<BitSet>,
    newest: Vec<BitSet>,
    capacity: usize,
    top: BitSet,
}

impl Reached {
    fn is_full(&self) -> bool {
        self.sets.len() >= self.capacity
    }

    fn add(&mut self, set: BitSet) {
        if !self.is_full() && self.sets.insert(set.clone()) {
            self.newest.push(set);
        }
    }

    fn add_subsets(&mut self, intent: BitSet) {
        let mut done = self.newest.len();
        self.add(intent);
        while done < self.newest.len() && !self.is_full() {
            let set = self.newest[done].clone();
            for attribute in set.ones() {
                if !self.top.has(attribute) {
                    let mut subset = set.clone();
                    subset.remove(attribute);
                    self.add(subset);
                }
            }
            done += 1;
        }
    }
}
