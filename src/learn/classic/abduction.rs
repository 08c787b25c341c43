//! Abduction: a hypothesis for each example that induction left unexplained.

use super::{Examples, Induced, Induction};
use crate::fca::{BitSet, bits};
use crate::runtime::random::{self, Generator};
use crate::runtime::{Control, Phase, Result};

/// The other examples that an unexplained one is compared with, unless it lacks support.
const PARTNERS: usize = 256;

pub(super) fn explain_the_rest(
    examples: &Examples,
    induction: &Induction,
    induced: &mut Induced,
    control: &Control,
) -> Result<()> {
    let positives = &examples.positives;
    let mut unexplained = BitSet::full(positives.objects());
    for intent in induced.intents.keys() {
        control.check()?;
        bits::subtract(&mut unexplained, &positives.extent(intent));
    }
    // The draws' streams count up from zero.
    let mut rng = random::generator(induction.seed, u64::MAX);
    for example in 0..positives.objects() {
        if !unexplained.has(example) {
            continue;
        }
        if induction.is_late() {
            induced.out_of_time = true;
            break;
        }
        control.report(Phase::ExplainingExamples, example as u64, Some(positives.objects() as u64));
        if let Some(intent) = explain(examples, example, &mut rng, control)? {
            bits::subtract(&mut unexplained, &positives.extent(&intent));
            induced.add(intent)?;
        }
    }
    Ok(())
}

/// Climbs from the example's own concept by the object steps that keep it consistent.
fn explain(
    examples: &Examples,
    example: usize,
    rng: &mut Generator,
    control: &Control,
) -> Result<Option<BitSet>> {
    let positives = &examples.positives;
    let mut intent = BitSet::from_words(positives.attributes(), positives.row(example));
    control.check()?;
    if !examples.is_consistent(&intent) {
        return Ok(None);
    }
    let step_with = |intent: &mut BitSet, partner: usize| {
        let mut shared = intent.clone();
        bits::intersect(&mut shared, positives.row(partner));
        if shared != *intent && examples.is_consistent(&shared) {
            *intent = shared;
        }
        control.check()
    };
    for _ in 0..PARTNERS.min(2 * positives.objects()) {
        step_with(&mut intent, random::below(rng, positives.objects()))?;
    }
    if !examples.has_support(&intent) {
        (0..positives.objects()).try_for_each(|partner| step_with(&mut intent, partner))?;
    }
    Ok(examples.has_support(&intent).then_some(intent))
}
