//! The sampled objects that a premise under construction covers, and what that is worth.

use std::ops::Range;

use super::{Sample, Tuning};
use crate::runtime::random::{self, Generator};

/// Sampled examples and counter-examples.
pub type Counts = [u32; 2];

/// Scores covers of a sample for one of its sides.
#[derive(Clone, Copy)]
pub struct Criterion<'a> {
    pub sample: &'a Sample<'a>,
    /// The side of the examples.
    pub side: usize,
    /// Added to both counts, which favours premises that cover more.
    pub smoothing: f32,
    /// By how much each further condition must raise the squared lead.
    pub condition_cost: f32,
    /// The share by which each further condition must raise the squared lead, on top of `condition_cost`.
    pub relative_cost: f32,
    pub tuning: &'a Tuning,
}

impl Criterion<'_> {
    #[inline(always)]
    pub fn example_words(&self) -> Range<usize> {
        let half = self.sample.words / 2;
        self.side * half..(self.side + 1) * half
    }

    /// A random word in which `objects` has examples, if there is one.
    #[inline(always)]
    pub fn word_with_examples(&self, objects: &[u64], rng: &mut Generator) -> usize {
        let words = self.example_words();
        let first = words.start + random::below(rng, words.len());
        (first..words.end).chain(words.start..first).find(|&it| objects[it] != 0).unwrap_or(first)
    }

    /// The examples and counter-examples that are in both sets.
    #[inline(always)]
    pub fn count(&self, a: &[u64], b: &[u64]) -> Counts {
        let ((a, second_a), (b, second_b)) = (a.split_at(a.len() / 2), b.split_at(a.len() / 2));
        let pairs = a.iter().zip(b).zip(second_a.iter().zip(second_b));
        // One sum holds both counts, so that the lanes of a vector are added up only once.
        let mut both = 0;
        for ((a, b), (second_a, second_b)) in pairs {
            both += u64::from((a & b).count_ones())
                | u64::from((second_a & second_b).count_ones()) << 32;
        }
        let both = both.rotate_left(32 * self.side as u32);
        [both as u32, (both >> 32) as u32]
    }

    /// √p − √n of the covered examples and counter-examples. Its square is about the fall in loss that the
    /// premise allows, in sampled rows.
    #[inline(always)]
    pub fn lead(&self, counts: Counts) -> f32 {
        let root = |count: u32| (count as i32 as f32 + self.smoothing).sqrt();
        root(counts[0]) - root(counts[1])
    }

    /// Above 0, and in the order of the lead. Positive floats order as their bits do, and integers
    /// have a vector maximum.
    #[inline(always)]
    pub fn rank(&self, counts: Counts) -> u32 {
        (self.lead(counts) + 512.0).to_bits()
    }

    /// The least lead that pays for one more condition.
    #[inline(always)]
    pub fn lead_to_beat(&self, counts: Counts) -> f32 {
        match self.lead(counts) {
            lead if lead > 0.0 => {
                (lead * lead * (1.0 + self.relative_cost) + self.condition_cost).sqrt()
            }
            lead => lead + 1e-3,
        }
    }
}
