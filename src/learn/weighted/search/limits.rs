//! Holds premises to `min_support` and `max_counter_examples`, counted over the rows that a learner
//! fits. Counting its held-out rows too would choose rules by their labels, and inflate the accuracy.

use std::ops::Range;

use rayon::prelude::*;

use super::Proposal;
use crate::learn::weighted::data::{BLOCK_ROWS, Data, GROUP, Premise, count_flags};
use crate::runtime::{Control, Result};
use crate::scale::Attribute;
use crate::task::Limits;

/// The most conditions that may be added to shed counter-examples.
const MAX_REPAIRS: usize = 12;

#[derive(Clone, Copy, Default)]
struct Cover {
    support: usize,
    counter_examples: usize,
}

pub struct LimitCheck<'a> {
    pub data: &'a Data<'a>,
    pub limits: Limits,
    /// The positions that count as support. All others are counter-examples.
    pub examples: Range<usize>,
    /// The fold whose rows do not count.
    pub fold: Option<u8>,
    pub control: &'a Control,
}

impl LimitCheck<'_> {
    /// The proposed premise, shortened or extended from its intent until it is within the limits.
    pub fn fit(&self, Proposal { mut premise, intent }: Proposal) -> Result<Option<Premise>> {
        let Limits { min_support, max_counter_examples } = self.limits;
        let mut cover = self.covers(std::slice::from_ref(&premise))?[0];
        while cover.support < min_support {
            let purest = |cover: Cover| {
                (cover.support.min(min_support), usize::MAX - cover.counter_examples)
            };
            let Some(best) = self.best_of(shorter(&premise), |it| Some(purest(it)))? else {
                return Ok(None);
            };
            (premise, cover) = best;
        }
        for _ in 0..MAX_REPAIRS {
            if cover.counter_examples <= max_counter_examples {
                return self.without_needless(premise, cover).map(Some);
            }
            let worth = |new: Cover| {
                let shed = cover.counter_examples - new.counter_examples.max(max_counter_examples);
                let lost = cover.support - new.support + cover.support / 16 + 1;
                (new.support >= min_support && shed > 0).then_some((shed << 20) / lost)
            };
            let mut longer = longer(&premise, &intent);
            longer.retain(|premise| self.data.is_short_enough(premise));
            let Some(best) = self.best_of(longer, worth)? else { break };
            (premise, cover) = best;
        }
        Ok(None)
    }

    pub fn allows(&self, premise: &Premise) -> Result<bool> {
        let Cover { support, counter_examples } = self.count(std::slice::from_ref(premise))?[0];
        Ok(support >= self.limits.min_support
            && counter_examples <= self.limits.max_counter_examples)
    }

    fn without_needless(&self, mut premise: Premise, cover: Cover) -> Result<Premise> {
        let worth =
            |new: Cover| (new.counter_examples == cover.counter_examples).then_some(new.support);
        while let Some((short, _)) = self.best_of(shorter(&premise), worth)? {
            premise = short;
        }
        Ok(premise)
    }

    fn best_of<M: Ord>(
        &self,
        premises: Vec<Premise>,
        worth: impl Fn(Cover) -> Option<M>,
    ) -> Result<Option<(Premise, Cover)>> {
        let covers = self.covers(&premises)?;
        let judged = premises.into_iter().zip(covers).filter(|&(_, cover)| worth(cover).is_some());
        Ok(judged.max_by_key(|&(_, cover)| worth(cover)))
    }

    fn covers(&self, premises: &[Premise]) -> Result<Vec<Cover>> {
        let groups: Result<Vec<_>> = premises.par_chunks(GROUP).map(|it| self.count(it)).collect();
        Ok(groups?.into_flattened())
    }

    fn count(&self, premises: &[Premise]) -> Result<[Cover; GROUP]> {
        let premises: Vec<&[Attribute]> = premises.iter().map(Vec::as_slice).collect();
        let layout = self.data.layout;
        let mut covers = [Cover::default(); GROUP];
        let (mut buffer, mut flags) = ([0; BLOCK_ROWS], [0; BLOCK_ROWS]);
        for start in (0..layout.len()).step_by(BLOCK_ROWS) {
            self.control.check()?;
            let window = start..layout.len().min(start + BLOCK_ROWS);
            let patterns = &mut buffer[..window.len()];
            self.data.match_premises(&premises, start, patterns);
            for (pattern, &fold) in patterns.iter_mut().zip(&layout.folds[window.clone()]) {
                *pattern = if Some(fold) == self.fold { 0 } else { *pattern };
            }
            let place = |position: usize| position.clamp(window.start, window.end) - start;
            let members = place(self.examples.start)..place(self.examples.end);
            for (rule, cover) in covers.iter_mut().enumerate().take(premises.len()) {
                let flags = &mut flags[..patterns.len()];
                flags.iter_mut().zip(&*patterns).for_each(|(flag, row)| *flag = row >> rule);
                let support = count_flags(&flags[members.clone()]);
                cover.support += support;
                cover.counter_examples += count_flags(flags) - support;
            }
        }
        Ok(covers)
    }
}

/// The premise less each of its conditions, unless that leaves none.
fn shorter(premise: &[Attribute]) -> Vec<Premise> {
    let without = |index: usize| [&premise[..index], &premise[index + 1..]].concat();
    (0..premise.len()).map(without).filter(|rest| !rest.is_empty()).collect()
}

fn longer(premise: &[Attribute], intent: &[Attribute]) -> Vec<Premise> {
    let with = |attribute: &Attribute| {
        let place = premise.binary_search(attribute).err()?;
        Some([&premise[..place], &[*attribute], &premise[place..]].concat())
    };
    intent.iter().filter_map(with).collect()
}
