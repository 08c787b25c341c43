//! The chain on any number of attributes.
//!
//! It is lazy: a run of object steps needs only the intents, and a run of attribute steps only
//! enough of the extents to tell them apart.

use super::premise::Premise;
use super::{Step, Steps};
use crate::fca::{BitSet, Context, bits};
use crate::runtime::{Control, Result};

const LONG_RUN: usize = 4;
const STEPS_AT_ONCE: usize = 32;

#[derive(Clone)]
pub(super) struct WidePair<'a> {
    context: &'a Context,
    top: BitSet,
    bottom: BitSet,
    lower: Premise<'a>,
    upper: Premise<'a>,
    common: BitSet,
}

impl<'a> WidePair<'a> {
    pub fn new(context: &'a Context, top: BitSet) -> Self {
        let (lower, upper) = (Premise::new(context), Premise::new(context));
        let bottom = BitSet::full(context.attributes());
        Self { context, common: top.clone(), top, bottom, lower, upper }
    }

    /// Runs the chain until its concepts meet, and returns their intent.
    #[inline(always)]
    pub fn couple(&mut self, steps: &mut Steps, control: &Control) -> Result<&[u64]> {
        self.lower.rewrite(true).copy_from_slice(&self.bottom);
        self.upper.rewrite(true).copy_from_slice(&self.top);
        while let Some(mut attribute) = self.run_of_objects(steps) {
            let object = loop {
                control.check()?;
                if self.meets_after(attribute) {
                    self.upper.close_within(self.lower.closed_or(&self.bottom));
                    return Ok(self.upper.attributes());
                }
                match steps.next() {
                    Step::Object(object) => break object,
                    Step::Attribute(another) => attribute = another,
                }
            };
            self.lower.close_within(self.context.row(object));
            self.upper.close_within(self.lower.attributes());
        }
        Ok(self.upper.attributes())
    }

    /// Takes an attribute step, and returns whether the concepts have met. The lower concept never
    /// passes the upper one, so one inclusion means equality.
    #[inline(always)]
    fn meets_after(&mut self, attribute: usize) -> bool {
        if self.upper.attributes().has(attribute) {
            return false;
        }
        self.lower.add(attribute);
        self.upper.add(attribute);
        self.upper.implies(&mut self.lower)
    }

    /// Takes object steps until the concepts meet, or else returns the attribute that ends the run.
    #[inline(always)]
    fn run_of_objects(&mut self, steps: &mut Steps) -> Option<usize> {
        let (context, common) = (self.context, &mut self.common);
        let (lower, upper) = (self.lower.rewrite(true), self.upper.rewrite(true));
        // Concepts that have met stay together, so a long run is checked only now and then.
        while context.objects() > LONG_RUN * context.attributes() {
            let (before, mut objects, mut count) = (steps.clone(), [0; STEPS_AT_ONCE], 0);
            let end = loop {
                match steps.next() {
                    Step::Object(object) => objects[count] = object,
                    Step::Attribute(attribute) => break Some(attribute),
                }
                count += 1;
                if count == STEPS_AT_ONCE {
                    break None;
                }
            };
            common.copy_from_slice(lower);
            context.rows().intersect(common, 0, &objects[..count]);
            if bits::is_subset(common, upper) {
                *steps = before;
                break;
            }
            lower.copy_from_slice(common);
            bits::intersect(upper, common);
            if end.is_some() {
                return end;
            }
        }
        while !bits::is_subset(lower, upper) {
            match steps.next() {
                Step::Object(object) => {
                    bits::intersect(lower, context.row(object));
                    bits::intersect(upper, context.row(object));
                }
                Step::Attribute(attribute) => return Some(attribute),
            }
        }
        None
    }
}
