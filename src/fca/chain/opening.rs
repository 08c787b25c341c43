//! The first steps of a draw, on the condition that they do not end it at the top or the bottom.
//!
//! A run is the steps of one kind before a step of the other. If the objects of a run share only
//! the top's intent, both concepts are at the top by its end, wherever they were; and likewise for
//! attributes and the bottom. Runs are independent. So drawing each such run again gives exactly
//! the draws whose first runs are free of them.

use std::hint::select_unpredictable;

use rand::{Rng, SeedableRng};
use rand_xoshiro::SplitMix64;

use crate::fca::{BitMatrix, BitSet, Context, bits};
use crate::runtime::random::{self, Generator};
use crate::runtime::simd;

#[derive(Clone)]
pub struct Opening<'a> {
    /// The rows or columns that the steps of a run intersect. `first` is the number of the step
    /// that takes line 0.
    lines: &'a BitMatrix,
    first: usize,
    elements: usize,
    /// The intersection of no lines, of all of them, and of those of the run so far.
    everything: BitSet,
    end: BitSet,
    common: BitSet,
    steps: Vec<u32>,
}

impl<'a> Opening<'a> {
    /// An opening whose runs of object steps stay below the top.
    pub fn of_objects(context: &'a Context) -> Self {
        Self::new(context.rows(), 0, context.intent(&BitSet::full(context.objects())))
    }

    /// An opening whose runs of attribute steps stay above the bottom.
    pub fn of_attributes(context: &'a Context) -> Self {
        let end = context.extent(&BitSet::full(context.attributes()));
        Self::new(context.columns(), context.objects(), end)
    }

    fn new(lines: &'a BitMatrix, first: usize, end: BitSet) -> Self {
        let (elements, everything) = (lines.height() + lines.width(), BitSet::full(lines.width()));
        let common = everything.clone();
        Self { lines, first, elements, everything, end, common, steps: Vec::new() }
    }

    /// The steps that were drawn. Objects are numbered from 0, and attributes after them.
    pub fn steps(&self) -> &[u32] {
        &self.steps
    }

    /// Draws `runs` runs, each with the step that ends it. Returns the number of runs that were
    /// discarded for reaching the top or the bottom.
    pub fn draw(&mut self, runs: usize, rng: &mut Generator) -> u64 {
        self.steps.clear();
        let mut passed_over = 0;
        for _ in 0..runs {
            // The state of this generator is one word, so a copy of it can replay a run.
            let stream = SplitMix64::seed_from_u64(rng.next_u64());
            let (mut run, others) = match self.end.len() {
                1 => self.last_narrow_run::<1>(stream),
                2 => self.last_narrow_run::<2>(stream),
                _ => self.last_run(stream),
            };
            passed_over += others;
            loop {
                let line = random::below(&mut run, self.elements);
                let element = line + self.first;
                self.steps.push(element.checked_sub(self.elements).unwrap_or(element) as u32);
                if line >= self.lines.height() {
                    break;
                }
            }
        }
        passed_over
    }

    /// The start of the run that a step of the other kind ends, and the number of runs before it.
    fn last_run(&mut self, mut stream: SplitMix64) -> (SplitMix64, u64) {
        let (mut start, mut passed_over) = (stream.clone(), 0);
        self.common.copy_from_slice(&self.everything);
        simd::dispatch(
            #[inline(always)]
            || {
                while let Some(line) = self.next_line(&mut stream) {
                    bits::intersect(&mut self.common, self.lines.row(line));
                    if bits::is_subset(&self.common, &self.end) {
                        self.common.copy_from_slice(&self.everything);
                        (start, passed_over) = (stream.clone(), passed_over + 1);
                    }
                }
            },
        );
        (start, passed_over)
    }

    /// Like [`Self::last_run`], for lines of `WORDS` words. Runs are a few steps long, so a branch
    /// at the end of each would cost more than the run.
    #[inline(never)]
    fn last_narrow_run<const WORDS: usize>(&self, mut stream: SplitMix64) -> (SplitMix64, u64) {
        let [everything, end] = [&self.everything, &self.end].map(|it| bits::padded::<WORDS>(it));
        let lines = self.lines.as_arrays::<WORDS>();
        let (mut common, mut start, mut passed_over) = (everything, stream.clone(), 0);
        while let Some(line) = lines.get(random::below(&mut stream, self.elements)) {
            let mut beyond_end = 0;
            for word in 0..WORDS {
                common[word] &= line[word];
                beyond_end |= common[word] ^ end[word];
            }
            for word in 0..WORDS {
                common[word] =
                    select_unpredictable(beyond_end == 0, everything[word], common[word]);
            }
            start = select_unpredictable(beyond_end == 0, stream.clone(), start);
            passed_over += u64::from(beyond_end == 0);
        }
        (start, passed_over)
    }

    #[inline(always)]
    fn next_line(&self, stream: &mut SplitMix64) -> Option<usize> {
        Some(random::below(stream, self.elements)).filter(|&line| line < self.lines.height())
    }
}
