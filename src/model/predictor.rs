//! A model compiled for scoring rows.
//!
//! Each level of each feature has a mask of the hypotheses that it leaves standing, so a row
//! costs one look-up and one AND per feature, however long the premises are.

use super::hypotheses::UNITS_PER_WEIGHT;
use super::weights::ClassWeights;
use super::{Method, Model, Quantity, to_units};
use crate::fca::{BitMatrix, BitSet, bits};
use crate::runtime::{Control, Result, simd};
use crate::scale::{Leveler, Levels, Passing};
use crate::table::{CellBuffer, Table};

const BLOCK_WORDS: usize = 8;

/// A part of a mask. It is one cache line, and blocks are combined in registers.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Block([u64; BLOCK_WORDS]);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    Class(usize),
    /// No hypothesis fired.
    Undetermined,
    /// Hypotheses of several classes fired.
    Contradictory,
}

impl Decision {
    pub fn class(self) -> Option<usize> {
        if let Self::Class(class) = self { Some(class) } else { None }
    }
}

/// Hypotheses occupy *slots*: the bits of the masks, grouped so that each class has whole words.
pub struct Predictor {
    is_weighted: bool,
    fallback: Option<usize>,
    /// With its prior and the size of a step.
    quantity: Option<(Quantity, f64, f64)>,
    pub leveler: Leveler,
    /// The index of the hypothesis in each slot.
    hypothesis_in: Vec<usize>,
    /// Per class, in units.
    weights: Vec<ClassWeights>,
    preferences: Vec<i64>,
    /// Each feature that a premise tests, with the first block of its level 0.
    tested: Vec<(usize, usize)>,
    /// The blocks of one mask after another.
    masks: Vec<Block>,
    items: ItemIndex,
}

/// Finds the slots whose `Has` attributes a row has, in time that follows the row's items.
struct ItemIndex {
    needing_none: BitSet,
    /// How many items each slot needs.
    needed: Vec<u32>,
    /// Pairs of an attribute and a slot that needs it, sorted.
    needs: Vec<(u32, u32)>,
}

/// The working memory of one caller.
pub struct Scoring {
    pub levels: Levels,
    fired: BitSet,
    /// Per class, in units.
    scores: Vec<i64>,
    mask_starts: Vec<usize>,
    found: Vec<u32>,
    buffer: CellBuffer,
}

impl Predictor {
    pub fn new(model: &Model, control: &Control) -> Result<Self> {
        let mut by_class = vec![Vec::new(); model.classes.len()];
        model.hypotheses.iter().enumerate().for_each(|(index, it)| by_class[it.class].push(index));
        let is_weighted = model.method == Method::Weighted;
        let factor = model.weight_factor();
        // The other methods only ask whether anything fired.
        let units = |weight: f64, otherwise: f64| {
            to_units(if is_weighted { weight * factor } else { otherwise })
        };
        let (mut hypothesis_in, mut weights) = (Vec::new(), Vec::new());
        for (class, members) in model.classes.iter().zip(by_class) {
            let own: Vec<i64> =
                members.iter().map(|&it| units(model.hypotheses[it].weight, 1e-4)).collect();
            let prior = if model.quantity.is_some() { 0 } else { units(class.prior, 0.0) };
            weights.push(ClassWeights::new(prior, hypothesis_in.len(), &own));
            hypothesis_in.extend(members);
            hypothesis_in.resize(hypothesis_in.len().next_multiple_of(64), usize::MAX);
        }
        hypothesis_in.resize(hypothesis_in.len().next_multiple_of(64 * BLOCK_WORDS), usize::MAX);
        let mut predictor = Self {
            leveler: Leveler::new(&model.scale),
            weights,
            preferences: model.classes.iter().map(|class| to_units(class.preference)).collect(),
            items: ItemIndex {
                needing_none: BitSet::empty(hypothesis_in.len()),
                needed: vec![0; hypothesis_in.len()],
                needs: Vec::new(),
            },
            tested: Vec::new(),
            masks: Vec::new(),
            hypothesis_in,
            is_weighted,
            fallback: model.fallback_class(),
            quantity: model.quantity.map(|it| (it, model.classes[0].prior, it.steps(1.0))),
        };
        predictor.compile_premises(model, control)?;
        Ok(predictor)
    }

    fn compile_premises(&mut self, model: &Model, control: &Control) -> Result<()> {
        let (scale, slots) = (&model.scale, self.hypothesis_in.len());
        let mut memory = control.reserve(0)?;
        let mut conditions = vec![Vec::new(); scale.features().len()];
        for (slot, &index) in self.hypothesis_in.iter().enumerate() {
            let Some(hypothesis) = model.hypotheses.get(index) else { continue };
            control.check()?;
            for (feature, mut tests) in scale.conditions(&hypothesis.premise) {
                memory.grow(64 + 8 * tests.len())?;
                let first = scale.attributes_of(feature).start as u32;
                tests.retain(|&test| {
                    let Passing::Item(item) = scale.features()[feature].passing(test) else {
                        return true;
                    };
                    self.items.needs.push((first + item, slot as u32));
                    self.items.needed[slot] += 1;
                    false
                });
                if !tests.is_empty() {
                    conditions[feature].push((slot, tests));
                }
            }
            if self.items.needed[slot] == 0 {
                self.items.needing_none.insert(slot);
            }
        }
        self.items.needs.sort_unstable();

        let blocks = slots / 64 / BLOCK_WORDS;
        for (index, conditions) in conditions.iter().enumerate().filter(|(_, it)| !it.is_empty()) {
            let (feature, first) = (&scale.features()[index], self.masks.len());
            let levels = feature.null_level() + 1;
            memory.grow(BitMatrix::bytes_for(levels as usize, slots))?;
            let untested =
                BitSet::from_members(slots, conditions.iter().map(|&(slot, _)| slot)).complement();
            let untested = untested.as_chunks().0.iter().map(|&words| Block(words));
            self.masks.extend(untested.cycle().take(blocks * levels as usize));
            for (slot, tests) in conditions {
                control.check()?;
                for level in feature.levels_passing(tests) {
                    let block = first + level as usize * blocks + slot / 64 / BLOCK_WORDS;
                    bits::insert(&mut self.masks[block].0, slot % (64 * BLOCK_WORDS));
                }
            }
            let [typical, null] = [feature.scored_level(levels - 1), levels - 1]
                .map(|level| first + level as usize * blocks);
            self.masks.copy_within(typical..typical + blocks, null);
            self.tested.push((index, first));
        }
        Ok(())
    }

    /// Apart from the labels, which are as large as the model's.
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.masks) + 20 * self.hypothesis_in.len()
    }

    pub fn scoring(&self) -> Scoring {
        Scoring {
            levels: self.leveler.levels(),
            fired: self.items.needing_none.clone(),
            scores: vec![0; self.weights.len()],
            mask_starts: vec![0; self.tested.len()],
            found: vec![0; if self.items.needs.is_empty() { 0 } else { self.items.needed.len() }],
            buffer: CellBuffer::default(),
        }
    }

    /// Fires the hypotheses on the row in `scoring.levels`, and adds up each class's score.
    #[inline]
    pub fn score(&self, scoring: &mut Scoring) {
        let Scoring { levels, fired, scores, mask_starts, found, .. } = scoring;
        let has_items = !levels.items.is_empty();
        if has_items {
            fired.copy_from_slice(&self.items.needing_none);
            self.items.add_satisfied(&mut levels.items, found, fired);
        }
        simd::dispatch(
            #[inline(always)]
            || {
                let (blocks, _) = fired.as_chunks_mut::<BLOCK_WORDS>();
                let (needing_none, _) = self.items.needing_none.as_chunks::<BLOCK_WORDS>();
                for (start, &(feature, first)) in mask_starts.iter_mut().zip(&self.tested) {
                    *start = first + levels.of_feature[feature] as usize * blocks.len();
                }
                for (index, block) in blocks.iter_mut().enumerate() {
                    let mut standing = if has_items { *block } else { needing_none[index] };
                    for start in mask_starts.iter() {
                        bits::intersect(&mut standing, &self.masks[start + index].0);
                    }
                    *block = standing;
                }
                for (score, weights) in scores.iter_mut().zip(&self.weights) {
                    *score = weights.score(fired);
                }
            },
        );
    }

    /// Scores a row of a table that has the model's columns.
    pub fn score_row(&self, table: &Table, row: usize, scoring: &mut Scoring) {
        self.leveler.read_row(table, row, &mut scoring.buffer, &mut scoring.levels);
        self.score(scoring);
    }

    /// Of equal scores the first class wins.
    #[inline]
    pub fn decide(&self, scoring: &Scoring) -> Decision {
        if self.is_weighted {
            let preferred = scoring
                .scores
                .iter()
                .zip(&self.preferences)
                .map(|(score, preference)| score + preference);
            let best = preferred
                .enumerate()
                .reduce(|best, next| if next.1 > best.1 { next } else { best });
            return Decision::Class(best.map_or(0, |(class, _)| class));
        }
        let mut firing = (0..scoring.scores.len()).filter(|&class| scoring.scores[class] > 0);
        match (firing.next(), firing.next()) {
            (Some(class), None) => Decision::Class(class),
            (Some(_), Some(_)) => Decision::Contradictory,
            _ => self.fallback.map_or(Decision::Undetermined, Decision::Class),
        }
    }

    /// `None` for a model of classes.
    #[inline]
    pub fn value(&self, scoring: &Scoring) -> Option<f64> {
        self.quantity.map(|(quantity, prior, step)| quantity.value(prior, scoring.scores[0], step))
    }

    /// The softmax of the scores. It has a meaning for the `weighted` method only.
    pub fn probabilities(&self, scoring: &Scoring, probabilities: &mut Vec<f64>) {
        let top = scoring.scores.iter().max().unwrap_or(&0);
        let odds = |score: &i64| libm::exp((score - top) as f64 / UNITS_PER_WEIGHT);
        probabilities.clear();
        probabilities.extend(scoring.scores.iter().map(odds));
        let total: f64 = probabilities.iter().sum();
        probabilities.iter_mut().for_each(|probability| *probability /= total);
    }

    /// The indexes of the hypotheses that fired, by class.
    pub fn fired<'a>(&'a self, scoring: &'a Scoring) -> impl Iterator<Item = usize> + 'a {
        scoring.fired.ones().map(|slot| self.hypothesis_in[slot])
    }
}

impl Scoring {
    /// Per class, in units.
    pub(super) fn scores(&self) -> &[i64] {
        &self.scores
    }
}

impl ItemIndex {
    /// `found` holds a zero per slot, before and after.
    fn add_satisfied(&self, items: &mut Vec<u32>, found: &mut [u32], satisfied: &mut BitSet) {
        items.sort_unstable();
        items.dedup();
        let slots_needing = |&item: &u32| {
            let rest = &self.needs[self.needs.partition_point(|&(needed, _)| needed < item)..];
            rest.iter()
                .take_while(move |&&(needed, _)| needed == item)
                .map(|&(_, slot)| slot as usize)
        };
        for slot in items.iter().flat_map(slots_needing) {
            found[slot] += 1;
            if found[slot] == self.needed[slot] {
                satisfied.insert(slot);
            }
        }
        items.iter().flat_map(slots_needing).for_each(|slot| found[slot] = 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Class, Hypothesis, round_weight};
    use crate::runtime::random;
    use crate::runtime::testing::on_all_paths;
    use crate::scale::{Scale, Variables};
    use crate::table::testing::mixed_table;

    fn random_model(table: &Table, seed: u64, hypotheses: i32) -> Model {
        let variables = Variables::of(table, &Control::unlimited()).unwrap();
        let features = variables
            .list
            .iter()
            .map(|it| it.feature(it.plain_axis(9, &Control::unlimited()).unwrap(), true));
        let scale = Scale::new(table.specs(), features.collect()).unwrap();
        let mut rng = random::generator(seed, 1);
        let attributes = scale.attributes().len();
        let hypothesis = |id| {
            // Neighbouring attributes test the same feature, which exercises their merging.
            let start = random::below(&mut rng, attributes);
            let spread = if id % 2 == 0 { 12 } else { attributes };
            let members =
                (0..id % 5).map(|_| (start + random::below(&mut rng, spread)) % attributes);
            let premise = BitSet::from_members(attributes, members);
            let (class, any) = (random::below(&mut rng, 3), random::unit(&mut rng) - 0.2);
            let weight = [any, round_weight(any), round_weight(any), round_weight(any * 1e5)]
                [id as usize % 4];
            Hypothesis {
                id,
                class,
                weight,
                intent: premise.clone(),
                premise,
                support: 0,
                counter_examples: 0,
            }
        };
        let class = |name: &str| Class { name: name.into(), rows: 1, prior: -0.5, preference: 0.0 };
        Model {
            method: Method::Weighted,
            target: "class".into(),
            classes: ["a", "b", "c"].map(class).into(),
            positive: None,
            quantity: None,
            hypotheses: (1..=hypotheses).map(hypothesis).collect(),
            scale,
        }
    }

    #[test]
    fn a_hypothesis_fires_exactly_when_the_row_has_its_premise() {
        on_all_paths(|| {
            for (seed, hypotheses) in [(1, 0), (2, 1), (3, 64), (4, 195), (5, 3000)] {
                let model = random_model(&mixed_table(seed, 12), seed, hypotheses);
                let predictor = Predictor::new(&model, &Control::unlimited()).unwrap();
                let (unseen, mut scoring) = (mixed_table(seed + 100, 80), predictor.scoring());
                for row in 0..unseen.rows {
                    predictor.score_row(&unseen, row, &mut scoring);
                    let attributes = scoring.levels.attributes(&model.scale);
                    let fires = |&index: &usize| {
                        bits::is_subset(&model.hypotheses[index].premise, &attributes)
                    };
                    let expected: Vec<usize> = (0..model.hypotheses.len()).filter(fires).collect();
                    let mut fired: Vec<usize> = predictor.fired(&scoring).collect();
                    fired.sort_unstable();
                    assert_eq!(fired, expected);
                    let mut scores = [to_units(-0.5); 3];
                    for hypothesis in expected.iter().map(|&index| &model.hypotheses[index]) {
                        scores[hypothesis.class] += to_units(hypothesis.weight);
                    }
                    assert_eq!(scoring.scores, scores);
                }
            }
        });
    }
}
