//! The examples and counter-examples of one class, and which intents they admit.

use crate::fca::{BitSet, Context};
use crate::runtime::{Control, Reservation, Result};
use crate::task::Limits;

pub struct Examples<'a> {
    pub(super) class: &'a str,
    pub(super) positives: Context,
    pub(super) limits: Limits,
    pub(super) everything: &'a Context,
    /// The objects of `everything` that are in the class.
    pub(super) members: &'a BitSet,
    pub(super) negatives: BitSet,
    all_positives: BitSet,
    /// The intents of the top and the bottom, where most draws end, and whether each is admitted.
    ends: Vec<(BitSet, bool)>,
    _memory: Reservation,
}

impl<'a> Examples<'a> {
    /// `members` are the objects of the class; all others are its counter-examples.
    pub fn new(
        context: &'a Context,
        class: &'a str,
        members: &'a BitSet,
        limits: Limits,
        control: &Control,
    ) -> Result<Self> {
        let mut examples = Self {
            _memory: control.reserve(Context::bytes_for(members.count(), context.attributes()))?,
            class,
            positives: context.restricted_to(members, control)?,
            limits,
            everything: context,
            members,
            negatives: members.complement(),
            all_positives: BitSet::full(members.count()),
            ends: Vec::new(),
        };
        let ends = [examples.top(), BitSet::full(context.attributes())];
        examples.ends = ends.map(|end| (end.clone(), examples.admit(&end))).into();
        Ok(examples)
    }

    pub(super) fn top(&self) -> BitSet {
        self.positives.intent(&self.all_positives)
    }

    pub(super) fn admit(&self, intent: &[u64]) -> bool {
        match self.ends.iter().find(|(end, _)| end.iter().zip(intent).all(|(a, b)| a == b)) {
            Some(&(_, is_admitted)) => is_admitted,
            None => self.is_consistent(intent) && self.has_support(intent),
        }
    }

    pub(super) fn has_support(&self, intent: &[u64]) -> bool {
        self.positives.extent_exceeds(intent, &self.all_positives, self.limits.min_support - 1)
    }

    pub(super) fn is_consistent(&self, intent: &[u64]) -> bool {
        !self.everything.extent_exceeds(intent, &self.negatives, self.limits.max_counter_examples)
    }

    /// Whether the class can have a hypothesis at all. An intent is a subset of each of its
    /// examples, so some example must itself be consistent.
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
