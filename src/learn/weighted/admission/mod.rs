//! Which columns rules may use.
//!
//! A search finds something in any column, even a random one. So a column is admitted only once it tells
//! more about the gradients than the best of as many random columns would: by itself, or among the rows
//! that the other conditions of a premise select.

mod evidence;

use self::evidence::{Cell, Chance, Total, evidence};
use super::Tuning;
use super::data::{BLOCK_ROWS, Data, Premise, Values};
use super::loss::{Loss, Losses};
use super::plan::Plan;
use crate::runtime::{Control, Result, parallel};

/// With this much evidence, a column needs no test against further outputs.
const CERTAIN: f64 = 40.0;

#[derive(Clone)]
pub struct Admission<'a> {
    data: &'a Data<'a>,
    tuning: &'a Tuning,
    /// By feature.
    admitted: Vec<bool>,
    reviews: u32,
    /// The evidence of the best column, less the luck of being the best.
    pub proof: f64,
}

/// The evidence for the features that are not admitted, while it is gathered.
pub struct Review {
    totals: Vec<(usize, Total)>,
    outputs: usize,
}

impl Review {
    pub fn is_decided(&self) -> bool {
        self.totals.iter().all(|it| it.1.evidence() >= CERTAIN)
    }
}

impl<'a> Admission<'a> {
    pub fn new(data: &'a Data, tuning: &'a Tuning) -> Self {
        let admitted = vec![data.layout.len() < tuning.few_rows; data.columns.len()];
        Self { data, tuning, admitted, reviews: 0, proof: 0.0 }
    }

    pub fn admitted(&self) -> &[bool] {
        &self.admitted
    }

    /// How many features of keys are admitted.
    pub fn keys(&self) -> usize {
        (0..self.admitted.len()).filter(|&it| self.admitted[it] && self.data.is_key(it)).count()
    }

    /// The same admission without the keys. A rule that lists keys explains the known rows at once, and leaves
    /// nothing to learn for rows with new keys.
    pub fn without_keys(&self) -> Self {
        let is_kept = |(feature, &admitted): (usize, &bool)| admitted && !self.data.is_key(feature);
        Self { admitted: self.admitted.iter().enumerate().map(is_kept).collect(), ..self.clone() }
    }

    /// The features that are not admitted, and that a rule could use if they were.
    fn waiting(&self) -> impl Iterator<Item = usize> {
        let is_waiting = |&feature: &usize| {
            !self.admitted[feature] && self.data.columns[feature].learned.is_none()
        };
        self.data.searched_features().filter(is_waiting)
    }

    pub fn is_empty(&self) -> bool {
        !self.admitted.contains(&true)
    }

    /// Whether a model is better than guessing, given the held-out rows' losses without and with its rules.
    pub fn bears_out(&self, plan: &Plan, loss: &dyn Loss, [baseline, fitted]: [Losses; 2]) -> bool {
        let dispersion = loss.dispersion(baseline, plan.held_out_rows);
        let gain = (baseline.loss - fitted.loss) / dispersion;
        // Few held-out rows could not gain that much.
        let needed = self.tuning.model_evidence.min(baseline.loss / dispersion / 8.0);
        // A column's evidence comes from all rows, so it decides unless the held-out rows clearly lose.
        let is_proved = !plan.has_groups
            && self.proof > self.tuning.model_proof
            && gain + self.proof > -self.tuning.model_evidence;
        self.data.layout.len() < self.tuning.few_rows || gain > needed || is_proved
    }

    pub fn is_complete(&self) -> bool {
        self.waiting().next().is_none()
    }

    /// Each review gives a random column another chance, so each asks for more.
    fn least_evidence(&self) -> f64 {
        self.tuning.column_evidence + libm::log(self.reviews.max(1).into())
    }

    /// Admits a feature together with the orders that were learned of its labels.
    fn admit(&mut self, feature: usize) {
        self.admitted[self.data.with_orders(feature)].fill(true);
    }

    pub fn review(&mut self, outputs: usize, with_keys: bool) -> Review {
        self.reviews += 1;
        let tested = self.waiting().filter(|&it| with_keys || !self.data.is_key(it));
        Review { totals: tested.map(|it| (it, Total::default())).collect(), outputs }
    }

    /// Adds what the `gradients` of one output tell.
    pub fn weigh(&self, review: &mut Review, gradients: &[f32], control: &Control) -> Result<()> {
        let (chance, outputs) = (Chance::of(gradients.iter().copied()), review.outputs);
        let open = review.totals.iter_mut().filter(|it| it.1.evidence() < CERTAIN);
        parallel::map(open, |(feature, total)| {
            total.add(chance.shapes(&self.data.columns[*feature], gradients), outputs);
            control.check()
        })
        .map(drop)
    }

    /// Admits the best, and tells whether there were any. The more columns are real, the less luck it
    /// takes to explain the next one, down to a floor.
    pub fn conclude(&mut self, Review { totals, .. }: Review) -> bool {
        let mut ranked = Vec::from_iter(totals.iter().map(|it| (it.1.evidence(), it.0)));
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        // The items of a set depend on each other, which its evidence does not allow for.
        let has_levels =
            |it: &&(f64, usize)| matches!(self.data.columns[it.1].values, Values::Levels(_));
        let luck = libm::log(ranked.len() as f64);
        self.proof =
            ranked.iter().find(has_levels).map_or(self.proof, |it| self.proof.max(it.0 - luck));
        let own = |&it: &usize| self.admitted[it] && self.data.columns[it].learned.is_none();
        let known = (0..self.admitted.len()).filter(own).count();
        let passes = |&rank: &usize| {
            let odds = (ranked.len() - rank) as f64 / (known + rank + 2) as f64;
            ranked[rank].0 > self.least_evidence() + libm::log(odds.max(1.0))
        };
        let count = (0..ranked.len()).rfind(passes).map_or(0, |rank| rank + 1);
        // Labels get an order only if they differ beyond chance.
        let data = self.data;
        let is_real = |&(rank, &(_, feature)): &(usize, _)| {
            rank < count || data.with_orders(feature).len() > 1
        };
        let real = Vec::from_iter(ranked.iter().enumerate().filter(is_real).map(|it| it.1.1));
        real.iter().for_each(|&feature| self.admit(feature));
        !real.is_empty()
    }

    pub fn has_newcomer(&self, premise: &Premise) -> bool {
        premise.iter().any(|it| !self.admitted[it.feature])
    }

    /// The surprise that a search over all columns finds by luck in a premise.
    pub fn luck_of(&self, premise: &Premise) -> f64 {
        let probes = self.data.probes.len().max(2) as f64;
        let choices =
            |feature: usize| probes * f64::from(self.data.columns[feature].feature.axis.levels());
        self.tuning.search_luck
            * premise.iter().map(|it| libm::log(choices(it.feature))).sum::<f64>()
    }

    /// Admits each feature of a premise that matters among the rows that the rest of it selects, and tells
    /// whether there was any.
    pub fn hear(
        &mut self,
        premise: &Premise,
        gradients: &[f32],
        control: &Control,
    ) -> Result<bool> {
        let mut has_admitted = false;
        for feature in premise.iter().map(|it| it.feature) {
            if self.admitted[feature] {
                continue;
            }
            let rest = Vec::from_iter(premise.iter().copied().filter(|it| it.feature != feature));
            let (mut patterns, mut inside) = (vec![0; gradients.len()], Cell::default());
            for (block, patterns) in patterns.chunks_mut(BLOCK_ROWS).enumerate() {
                control.check()?;
                self.data.match_premises(&[&rest, premise], block * BLOCK_ROWS, patterns);
            }
            let rows = || patterns.iter().zip(gradients);
            for (_, &gradient) in rows().filter(|it| it.0 & 2 != 0) {
                inside = inside.plus(Cell { rows: 1.0, sum: gradient.into() });
            }
            let chance = Chance::of(rows().filter(|it| *it.0 != 0).map(|it| *it.1));
            let surprise = chance.surprise(inside) - self.luck_of(premise);
            if evidence(surprise) > self.least_evidence() {
                (has_admitted, self.proof) = (true, self.proof.max(evidence(surprise)));
                self.admit(feature);
            }
        }
        Ok(has_admitted)
    }
}
