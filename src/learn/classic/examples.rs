//! The examples and counter-examples of one class, and which intents they admit.

use crate::fca::{BitSet, Context, bits};
use crate::learn::Limits;
use crate::runtime::{Control, Reservation, Result, simd};

pub struct Examples<'a> {
    pub(super) class: &'a str,
    pub(super) positives: Context,
    pub(super) limits: Limits,
    everything: &'a Context,
    /// Objects of `everything`.
    negatives: BitSet,
    all_positives: BitSet,
    _memory: Reservation,
}

impl<'a> Examples<'a> {
    /// `members` are the objects of the class; all others are its counter-examples.
    pub fn new(
        context: &'a Context,
        class: &'a str,
        members: &BitSet,
        limits: Limits,
        control: &Control,
    ) -> Result<Self> {
        Ok(Self {
            _memory: control
                .reserve(2 * Context::bytes_for(members.count(), context.attributes()))?,
            class,
            positives: context.restricted_to(members, control)?,
            limits,
            everything: context,
            negatives: members.complement(),
            all_positives: BitSet::full(members.count()),
        })
    }

    pub(super) fn admit(&self, intent: &[u64]) -> bool {
        self.has_support(intent) && self.is_consistent(intent)
    }

    pub(super) fn has_support(&self, intent: &[u64]) -> bool {
        exceeds(&self.positives, &self.all_positives, intent, self.limits.min_support - 1)
    }

    pub(super) fn is_consistent(&self, intent: &[u64]) -> bool {
        !exceeds(self.everything, &self.negatives, intent, self.limits.max_counter_examples)
    }

    /// An intent is part of each of its examples, so one of those must itself be consistent.
    pub(super) fn may_have_hypothesis(&self, control: &Control) -> Result<bool> {
        if self.positives.objects() < self.limits.min_support {
            return Ok(false);
        }
        for example in self.positives.rows().rows() {
            control.check()?;
            if self.is_consistent(example) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Whether more than `limit` of `objects` have `intent`.
///
/// It works through the objects in blocks: most intents are settled by the first one.
fn exceeds(context: &Context, objects: &[u64], intent: &[u64], limit: usize) -> bool {
    const BLOCK_WORDS: usize = 32;
    simd::dispatch(
        #[inline(always)]
        || {
            let mut found = 0;
            let mut buffer = [0; BLOCK_WORDS];
            for (index, block) in objects.chunks(BLOCK_WORDS).enumerate() {
                let extent = &mut buffer[..block.len()];
                extent.copy_from_slice(block);
                for attribute in bits::ones(intent) {
                    bits::intersect(extent, &context.column(attribute)[index * BLOCK_WORDS..]);
                    if bits::is_empty(extent) {
                        break;
                    }
                }
                found += bits::count(extent);
                if found > limit {
                    return true;
                }
            }
            false
        },
    )
}
