//! A set of attributes whose extent is derived only as far as a question needs it.

use std::ops::Range;

use crate::fca::{BitSet, Context, bits};
use crate::runtime::simd;

/// Most questions are settled by the first objects. Each later block is longer.
const FIRST_BLOCK_WORDS: usize = 16;
const BLOCK_GROWTH: usize = 4;

#[derive(Clone)]
pub(super) struct Premise<'a> {
    context: &'a Context,
    attributes: BitSet,
    /// Whether `attributes` is known to be an intent.
    is_closed: bool,
    extent: BitSet,
    /// The words of `extent` that are up to date.
    derived: usize,
    /// While closing: the attributes that the closure may yet add, and those already tested.
    candidates: BitSet,
    tested: BitSet,
}

impl<'a> Premise<'a> {
    pub fn new(context: &'a Context) -> Self {
        let [attributes, candidates, tested] = [0; 3].map(|_| BitSet::empty(context.attributes()));
        let extent = BitSet::empty(context.objects());
        Self { context, attributes, is_closed: false, extent, derived: 0, candidates, tested }
    }

    #[inline(always)]
    pub fn attributes(&self) -> &BitSet {
        &self.attributes
    }

    /// The attributes if they are known to be an intent, or else `otherwise`.
    #[inline(always)]
    pub fn closed_or<'b>(&'b self, otherwise: &'b [u64]) -> &'b [u64] {
        if self.is_closed { &self.attributes } else { otherwise }
    }

    /// The attributes, to be overwritten. They must then be an intent if `is_closed`.
    #[inline(always)]
    pub fn rewrite(&mut self, is_closed: bool) -> &mut [u64] {
        (self.is_closed, self.derived) = (is_closed, 0);
        &mut self.attributes
    }

    #[inline(always)]
    pub fn add(&mut self, attribute: usize) {
        if !self.attributes.has(attribute) {
            bits::insert_range(&mut self.attributes, self.context.nesting().implied_by(attribute));
            bits::intersect(&mut self.extent[..self.derived], self.context.column(attribute));
            self.is_closed = false;
        }
    }

    /// Becomes the part of its closure that lies in the intent `bound`.
    #[inline(always)]
    pub fn close_within(&mut self, bound: &[u64]) {
        if !self.is_closed {
            for ((candidates, bound), known) in
                self.candidates.iter_mut().zip(bound).zip(&*self.attributes)
            {
                *candidates = bound & !known;
            }
            if !bits::is_empty(&self.candidates) {
                self.settle_candidates();
            }
            bits::unite(&mut self.attributes, &self.candidates);
        }
        bits::intersect(self.rewrite(true), bound);
    }

    /// Whether every object with this premise has the `other` premise too.
    #[inline(always)]
    pub fn implies(&mut self, other: &mut Self) -> bool {
        for block in blocks(self.extent.len()) {
            self.derive(&block);
            if let Some(object) = bits::ones(&self.extent[block.clone()]).next() {
                if !bits::is_subset(&other.attributes, self.context.row(64 * block.start + object))
                {
                    return false;
                }
                other.derive(&block);
                if !bits::is_subset(&self.extent[block.clone()], &other.extent[block]) {
                    return false;
                }
            }
        }
        true
    }

    #[inline(always)]
    fn derive(&mut self, block: &Range<usize>) {
        if self.derived < block.end {
            let words = &mut self.extent[self.derived..block.end];
            bits::fill(words, self.context.objects().min(64 * block.end) - 64 * self.derived);
            self.context.narrow(words, self.derived, &self.attributes);
            self.derived = block.end;
        }
    }

    /// Drops the candidates that an object of the extent lacks.
    fn settle_candidates(&mut self) {
        simd::dispatch(
            #[inline(always)]
            || self.refute_candidates(),
        );
    }

    #[inline(always)]
    fn refute_candidates(&mut self) {
        const MANY_OBJECTS: usize = 16;
        const ROWS_FIRST: usize = 4;
        let (context, words) = (self.context, self.extent.len());
        let first = 0..words.min(FIRST_BLOCK_WORDS);
        self.derive(&first);
        if bits::count(&self.extent[first.clone()]) >= MANY_OBJECTS {
            for object in bits::ones(&self.extent[first]).take(ROWS_FIRST) {
                bits::intersect(&mut self.candidates, context.row(object));
            }
            self.settle_loosest();
            if bits::is_empty(&self.candidates) {
                return;
            }
        }
        self.derive(&(0..words));
        let mut objects = bits::ones(&self.extent);
        for object in objects.by_ref().take(MANY_OBJECTS + words / self.candidates.len()) {
            bits::intersect(&mut self.candidates, context.row(object));
        }
        if objects.next().is_some() {
            self.settle_tightest();
        }
    }

    /// Tests the loosest candidate of each column. A large extent seldom implies more attributes,
    /// so one object usually refutes all the thresholds of a column.
    #[inline(always)]
    fn settle_loosest(&mut self) {
        let (context, nesting) = (self.context, self.context.nesting());
        for word in 0..self.candidates.len() {
            self.tested[word] = nesting.loosest(&self.candidates, word);
        }
        for word in 0..self.candidates.len() {
            'candidates: for bit in bits::ones(&[self.tested[word]]) {
                let candidate = 64 * word + bit;
                for block in blocks(self.extent.len()) {
                    self.derive(&block);
                    let column = &context.column(candidate)[block.clone()];
                    if bits::first_outside(&self.extent[block], column).is_some() {
                        bits::remove_range(&mut self.candidates, nesting.implying(candidate));
                        continue 'candidates;
                    }
                }
                self.candidates.remove(candidate);
                self.attributes.insert(candidate);
            }
        }
    }

    /// Tests the tightest candidate of each column. An object that lacks it usually lacks many
    /// other candidates too.
    #[inline(always)]
    fn settle_tightest(&mut self) {
        let context = self.context;
        self.tested.fill(0);
        let mut is_settled = false;
        while !is_settled {
            is_settled = true;
            for word in 0..self.candidates.len() {
                let untested =
                    context.nesting().tightest(&self.candidates, word) & !self.tested[word];
                self.tested[word] |= untested;
                for bit in bits::ones(&[untested]) {
                    let column = context.column(64 * word + bit);
                    if let Some(object) = bits::first_outside(&self.extent, column) {
                        bits::intersect(&mut self.candidates, context.row(object));
                        is_settled = false;
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn blocks(words: usize) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end;
        end = (BLOCK_GROWTH * start).max(FIRST_BLOCK_WORDS).min(words);
        (start < end).then_some(start..end)
    })
}
