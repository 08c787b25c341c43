//! A model compiled for scoring rows.

use std::hint::select_unpredictable;

use super::hypotheses::UNITS_PER_WEIGHT;
use super::item_index::{ItemIndex, Tally};
use super::masks::{BLOCK_SLOTS, GROUP_ROWS, Masks, Switches};
use super::weights::ClassWeights;
use super::{
    Ballot, Hypothesis, KeyPlace, MOST_UNITS, Method, Model, Quantity, Slope, Undecided, to_units,
};
use crate::fca::BitSet;
use crate::objective::Link;
use crate::runtime::{Control, Reservation, Result, simd};
use crate::scale::{Batch, Leveler, Levels, Scale, Test};
use crate::table::{CellBuffer, Table};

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
    /// If a vote decides what the published rule does not: the hypotheses, and their scale.
    vote: Option<Box<(Ballot, Scale)>>,
    /// For a quantity: its description, its link, its prior and the size of a step.
    quantity: Option<(Quantity, Link, f64, f64)>,
    slopes: Vec<CompiledSlope>,
    exposure: Option<KeyPlace>,
    pub leveler: Leveler,
    /// The index of the hypothesis in each slot.
    hypothesis_in: Vec<usize>,
    /// Per class, in units.
    weights: Vec<ClassWeights>,
    preferences: Vec<i64>,
    masks: Masks,
    items: ItemIndex,
}

struct CompiledSlope {
    slope: Slope,
    place: KeyPlace,
    class: usize,
    units_per_distance: f64,
}

impl CompiledSlope {
    /// A missing value is at the centre, and adds nothing.
    #[inline(always)]
    fn units(&self, key: Option<i64>) -> i64 {
        let distance = key.map_or(0.0, |key| self.slope.distance(self.place.keys, key));
        (self.units_per_distance * distance).clamp(-MOST_UNITS, MOST_UNITS).round_ties_even() as i64
    }
}

/// The working memory of one caller.
pub struct Scoring {
    pub levels: Levels,
    fired: BitSet,
    /// Per class, in units.
    scores: Vec<i64>,
    tally: Tally,
    buffer: CellBuffer,
}

/// The scores of each row of a [`Batch`].
#[derive(Default)]
pub struct BatchScores {
    /// Row after row, each class's score in units.
    scores: Vec<i64>,
    masks: Vec<[u32; GROUP_ROWS]>,
    fired: Vec<u64>,
}

impl BatchScores {
    /// Gives `scoring` a row's scores. It does not tell which hypotheses fired.
    #[inline(always)]
    pub fn copy_row(&self, row: usize, scoring: &mut Scoring) {
        let classes = scoring.scores.len();
        match (&mut scoring.scores[..], &self.scores[row * classes..][..classes]) {
            // A copy of any length is a call, which takes longer than these.
            ([own], [found]) => *own = *found,
            ([first, second], &[one, other]) => (*first, *second) = (one, other),
            (own, found) => own.copy_from_slice(found),
        }
    }
}

/// Takes a model's hypotheses one by one, so that they need not be in memory together.
pub struct Compiler<'m> {
    model: &'m Model,
    weight_factor: f64,
    /// Each hypothesis's class, and its weight in units.
    votes: Vec<(usize, i64)>,
    slopes: Vec<CompiledSlope>,
    switches: Switches,
    /// Pairs of a `Has` attribute and the index of a hypothesis that needs it.
    needs: Vec<(u32, u32)>,
    tests: Vec<Test>,
    ballot: Option<Ballot>,
    memory: Reservation,
}

impl<'m> Compiler<'m> {
    /// Has room for `count` hypotheses. It ignores the hypotheses that the model holds.
    pub fn new(model: &'m Model, count: usize, control: &Control) -> Result<Self> {
        // Sorting the hypotheses into slots takes up to eight words for each.
        let mut memory = control.reserve_for::<[usize; 8]>(count)?;
        let (votes, needs, tests) = (memory.list(count)?, Vec::new(), Vec::new());
        let (weight_factor, switches) = (model.weight_factor(), Switches::new(&model.scale, count));
        let ballot =
            (model.undecided == Undecided::Vote).then(|| Ballot::new(&model.classes, &model.scale));
        Ok(Self {
            model,
            weight_factor,
            votes,
            slopes: Vec::new(),
            switches,
            needs,
            tests,
            ballot,
            memory,
        })
    }

    pub fn add(&mut self, hypothesis: &Hypothesis) -> Result<()> {
        let (scale, index) = (&self.model.scale, self.votes.len() as u32);
        scale.for_each_condition(&hypothesis.premise, &mut self.tests, |feature, tests| {
            self.switches.add_condition(feature, &scale.features()[feature], tests);
            for test in tests {
                if let Test::Has(item) = test {
                    self.needs.push((scale.attributes_of(feature).start as u32 + item, index));
                }
            }
        });
        self.switches.end_premise();
        if let Some(ballot) = &mut self.ballot {
            ballot.add(hypothesis.class, &hypothesis.premise, hypothesis.support);
        }
        let (class, mut weight) = (hypothesis.class, hypothesis.weight);
        if let Some(&slope) = self.model.slope_of(hypothesis)
            && let Some(place) = self.model.key_place(slope.column)
        {
            let units_per_distance = self.model.units_per_distance(std::mem::take(&mut weight));
            self.slopes.push(CompiledSlope { slope, place, class, units_per_distance });
        }
        self.votes.push((class, self.units(weight * self.weight_factor, 1e-4)));
        let bytes = self.switches.bytes() + 8 * self.needs.capacity() + 48 * self.votes.capacity();
        self.memory.resize(bytes + self.ballot.as_ref().map_or(0, Ballot::bytes))
    }

    /// A weight in units. Methods other than `weighted` only ask whether anything fired, and so use
    /// `otherwise`.
    fn units(&self, if_weighted: f64, otherwise: f64) -> i64 {
        to_units(if self.model.method == Method::Weighted { if_weighted } else { otherwise })
    }

    /// Roughly the bytes that [`Self::finish`] fills, which also tell how long it takes.
    pub fn bytes(&self) -> usize {
        self.switches.mask_bytes(self.votes.len()) + self.switches.bytes() + 64 * self.needs.len()
    }

    pub fn finish(mut self, control: &Control) -> Result<Predictor> {
        let model = self.model;
        let mut by_class = vec![Vec::new(); model.classes.len()];
        self.votes.iter().enumerate().for_each(|(index, &(class, _))| by_class[class].push(index));
        let (mut hypothesis_in, mut weights) = (Vec::new(), Vec::new());
        let mut slot_of = vec![0; self.votes.len()];
        for (class, members) in model.classes.iter().zip(by_class) {
            let own = Vec::from_iter(members.iter().map(|&index| self.votes[index].1));
            let prior = if model.quantity.is_some() { 0 } else { self.units(class.prior, 0.0) };
            weights.push(ClassWeights::new(prior, hypothesis_in.len(), &own));
            members.iter().zip(hypothesis_in.len()..).for_each(|(&it, slot)| slot_of[it] = slot);
            hypothesis_in.extend(members);
            hypothesis_in.resize(hypothesis_in.len().next_multiple_of(64), usize::MAX);
        }
        let slots = hypothesis_in.len().next_multiple_of(BLOCK_SLOTS);
        self.needs.iter_mut().for_each(|(_, index)| *index = slot_of[*index as usize] as u32);
        let masks =
            Masks::new(&model.scale, &self.switches, (&slot_of, slots), &mut self.memory, control)?;
        Ok(Predictor {
            slopes: self.slopes,
            exposure: model.exposure.and_then(|column| model.key_place(column)),
            leveler: Leveler::new(&model.scale)
                .requiring(model.exposure.and_then(|column| model.scale.whole_feature(column))),
            weights,
            preferences: model.classes.iter().map(|class| to_units(class.preference)).collect(),
            masks,
            items: ItemIndex::new(BitSet::from_members(slots, slot_of), self.needs),
            hypothesis_in,
            is_weighted: model.method == Method::Weighted,
            fallback: model.fallback_class(),
            vote: self.ballot.map(|ballot| Box::new((ballot, model.scale.clone()))),
            quantity: model
                .quantity
                .map(|it| (it, it.objective.link(), model.classes[0].prior, it.steps(1.0))),
        })
    }
}

impl Predictor {
    pub fn new(model: &Model, control: &Control) -> Result<Self> {
        let mut compiler = Compiler::new(model, model.hypotheses.len(), control)?;
        for hypothesis in &model.hypotheses {
            control.check()?;
            compiler.add(hypothesis)?;
        }
        compiler.finish(control)
    }

    /// The predictor's memory without the labels, which are as large as the model's.
    pub fn bytes(&self) -> usize {
        self.masks.bytes()
            + 20 * self.hypothesis_in.len()
            + self.vote.as_ref().map_or(0, |it| it.0.bytes())
    }

    pub fn scoring(&self) -> Scoring {
        Scoring {
            levels: self.leveler.levels(),
            fired: self.items.needing_none.clone(),
            scores: vec![0; self.weights.len()],
            tally: self.items.tally(),
            buffer: CellBuffer::default(),
        }
    }

    /// Fires the hypotheses on the row in `scoring.levels`, and adds up each class's score. It is a
    /// kernel, for `simd::dispatch`.
    #[inline(always)]
    pub fn score(&self, scoring: &mut Scoring) {
        let Scoring { levels, fired, scores, tally, .. } = scoring;
        let candidates = match levels.items.is_empty() {
            true => &self.items.needing_none,
            false => self.items.satisfied(&mut levels.items, tally),
        };
        self.masks.intersect(&levels.of_feature, candidates, fired);
        for (score, weights) in scores.iter_mut().zip(&self.weights) {
            [*score] = weights.scores(fired, 0);
        }
        for slope in &self.slopes {
            scores[slope.class] += slope.units(slope.place.key(levels));
        }
    }

    /// Whether a decision follows from the scores alone. A vote looks at all the row's levels.
    pub fn decides_by_scores(&self) -> bool {
        self.vote.is_none()
    }

    /// Scores the first `rows` of a batch that has all the model's features. It
    /// is a kernel, for `simd::dispatch`.
    #[inline(always)]
    pub fn score_batch(&self, batch: &Batch, rows: usize, result: &mut BatchScores) {
        let BatchScores { scores, masks, fired } = result;
        let (candidates, classes) = (&*self.items.needing_none, self.weights.len());
        let (features, groups) = (self.masks.find(batch, masks), rows.div_ceil(GROUP_ROWS));
        fired.resize(GROUP_ROWS * candidates.len(), 0);
        scores.resize(groups * GROUP_ROWS * classes, 0);
        for group in 0..groups {
            self.masks.intersect_group(&masks[group * features..][..features], candidates, fired);
            let scores = &mut scores[group * GROUP_ROWS * classes..];
            for (class, weights) in self.weights.iter().enumerate() {
                let sums = weights.scores::<GROUP_ROWS>(fired, candidates.len());
                for (row, sum) in sums.into_iter().enumerate() {
                    scores[row * classes + class] = sum;
                }
            }
        }
        for slope in &self.slopes {
            let own = scores.chunks_exact_mut(classes);
            for (scores, key) in own.zip(slope.place.keys_in(batch)) {
                scores[slope.class] += slope.units(key);
            }
        }
    }

    /// Scores a row of a table that has the model's columns.
    pub fn score_row(&self, table: &Table, row: usize, scoring: &mut Scoring) {
        simd::dispatch(
            #[inline(always)]
            || {
                self.leveler.read_row(table, row, &mut scoring.buffer, &mut scoring.levels);
                self.score(scoring);
            },
        );
    }

    /// Among equal scores, the first class wins.
    #[inline(always)]
    pub fn decide(&self, scoring: &Scoring) -> Decision {
        if self.is_weighted {
            let mut best = (0, i64::MIN);
            for (class, (score, preference)) in
                scoring.scores.iter().zip(&self.preferences).enumerate()
            {
                let own = (class, score + preference);
                best = select_unpredictable(own.1 > best.1, own, best);
            }
            return Decision::Class(best.0);
        }
        self.decide_by_firing(scoring)
    }

    fn decide_by_firing(&self, scoring: &Scoring) -> Decision {
        let mut firing = (0..scoring.scores.len()).filter(|&class| scoring.scores[class] > 0);
        match (firing.next(), firing.next()) {
            (Some(class), None) => Decision::Class(class),
            _ if let Some((ballot, scale)) = self.vote.as_deref() => {
                Decision::Class(ballot.count(&scoring.levels.attributes(scale)).class)
            }
            (Some(_), Some(_)) => Decision::Contradictory,
            _ => self.fallback.map_or(Decision::Undetermined, Decision::Class),
        }
    }

    /// `None` for a model of classes.
    #[inline(always)]
    pub fn value(&self, scoring: &Scoring) -> Option<f64> {
        let (quantity, link, prior, step) = self.quantity?;
        let value =
            quantity.bounded(link.prediction(quantity.score(prior, scoring.scores[0], step)));
        Some(self.exposure.map_or(value, |it| value * it.exposure(&scoring.levels)))
    }

    /// The softmax of the scores. It has a meaning for the `weighted` method only.
    pub fn probabilities(&self, scoring: &Scoring, probabilities: &mut Vec<f64>) {
        let top = scoring.scores.iter().max().unwrap_or(&0);
        let odds = |score: &i64| libm::exp((score - top) as f64 / UNITS_PER_WEIGHT);
        probabilities.clear();
        if let [first, second] = scoring.scores[..] {
            // The higher score's odds are 1. A branch on which score is higher would be
            // mispredicted.
            let lower = odds(&first.min(second));
            probabilities.extend(select_unpredictable(first < second, [lower, 1.0], [1.0, lower]));
        } else {
            probabilities.extend(scoring.scores.iter().map(odds));
        }
        let total: f64 = probabilities.iter().sum();
        probabilities.iter_mut().for_each(|probability| *probability /= total);
    }

    /// The indexes of the hypotheses that a prediction rests on: those that fired or, if none did
    /// and there is a vote, the nearest.
    pub fn deciding(&self, scoring: &Scoring) -> Vec<usize> {
        match (Vec::from_iter(self.fired(scoring)), self.vote.as_deref()) {
            (fired, Some((ballot, scale))) if fired.is_empty() => {
                ballot.voters(&scoring.levels.attributes(scale)).0
            }
            (fired, _) => fired,
        }
    }

    /// The indexes of the hypotheses that fired, by class.
    pub fn fired<'a>(&'a self, scoring: &'a Scoring) -> impl Iterator<Item = usize> + 'a {
        scoring.fired.ones().map(|slot| self.hypothesis_in[slot])
    }
}

impl Scoring {
    /// Per class, in units.
    pub fn scores(&self) -> &[i64] {
        &self.scores
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fca::bits;
    use crate::model::{Class, round_weight};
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
            undecided: Undecided::Null,
            slopes: Vec::new(),
            exposure: None,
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
