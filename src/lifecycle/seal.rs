//! Tells the edits of a stored model that are supported from those that damage it.

use super::Version;
use super::version::MAX_ROWS;
use crate::evaluate::digest32;
use crate::fca::BitSet;
use crate::model::{Hypothesis, MAX_TOTAL_WEIGHT};

/// An edit that a stored model does not support.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Damage {
    /// The hypothesis with this id was added, or changed in more than its weight.
    Altered(i32),
    /// With hypothesis `id`, the sizes of the weights add up to more than `limit`.
    TooHeavy { id: i32, limit: f64 },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Seal {
    /// A digest of each hypothesis without its weight, by id.
    pub hypotheses: Vec<u32>,
    pub weights: u32,
}

impl Seal {
    /// The ids are 1, 2, 3 and so on.
    pub fn of(hypotheses: &[Hypothesis]) -> Self {
        let mut words = Vec::new();
        let structures = hypotheses.iter().map(|it| digest_structure(it, &mut words));
        Self { hypotheses: structures.collect(), weights: digest_weights(hypotheses) }
    }

    pub fn has_weights_of(&self, hypotheses: &[Hypothesis]) -> bool {
        self.weights == digest_weights(hypotheses)
    }
}

/// Checks stored hypotheses in any order. Some may have been deleted or reweighted, but any other
/// edit is damage.
pub struct Inspection<'v> {
    version: &'v Version,
    seen: BitSet,
    weight_factor: f64,
    total_weight: f64,
    words: Vec<u64>,
}

impl<'v> Inspection<'v> {
    pub fn new(version: &'v Version) -> Self {
        let seen = BitSet::empty(version.seal.hypotheses.len());
        let weight_factor = version.model.weight_factor();
        Self { version, seen, weight_factor, total_weight: 0.0, words: Vec::new() }
    }

    pub fn check(&mut self, hypothesis: &Hypothesis) -> Result<(), Damage> {
        let Version { model, seal, .. } = self.version;
        let Hypothesis { id, class, intent, premise, .. } = hypothesis;
        let index = (*id as usize).wrapping_sub(1);
        let is_original = seal.hypotheses.get(index)
            == Some(&digest_structure(hypothesis, &mut self.words))
            && !self.seen.has(index)
            && *class < model.classes.len()
            && hypothesis.support.max(hypothesis.counter_examples) <= MAX_ROWS
            && [intent.universe(), premise.universe()] == [model.scale.attributes().len(); 2];
        if !is_original {
            return Err(Damage::Altered(*id));
        }
        self.seen.insert(index);
        if let Some(slope) = model.slope_of(hypothesis) {
            // What a slope adds to a score is capped, but the product before the cap must be
            // finite.
            let reach = slope.reach(model.scale.columns()[slope.column].keys()).max(1.0);
            let limit = 1e290 / self.weight_factor / reach;
            return (hypothesis.weight.abs() <= limit)
                .then_some(())
                .ok_or(Damage::TooHeavy { id: *id, limit });
        }
        self.total_weight += hypothesis.weight.abs() * self.weight_factor;
        if self.total_weight.is_nan() || self.total_weight > MAX_TOTAL_WEIGHT {
            return Err(Damage::TooHeavy { id: *id, limit: MAX_TOTAL_WEIGHT / self.weight_factor });
        }
        Ok(())
    }
}

fn digest_structure(hypothesis: &Hypothesis, words: &mut Vec<u64>) -> u32 {
    let Hypothesis { class, intent, premise, support, counter_examples, .. } = hypothesis;
    words.clear();
    for part in [&[*class as u64, *support, *counter_examples][..], intent, premise] {
        words.extend(part.iter().map(|word| word.to_le()));
    }
    digest32(bytemuck::cast_slice(words))
}

fn digest_weights(hypotheses: &[Hypothesis]) -> u32 {
    let weights = hypotheses.iter().flat_map(|hypothesis| (hypothesis.weight + 0.0).to_le_bytes());
    digest32(&weights.collect::<Vec<u8>>())
}
