//! One list of weighted rules, fitted to the rows outside one fold.

use rand::Rng;
use rayon::prelude::*;

use super::block::Shift;
use super::data::{Data, Premise};
use super::limits::Referee;
use super::merits::Merits;
use super::newton::{GROUP, Quadratic};
use super::sample::Sample;
use super::scores::{Residuals, Scores};
use super::search::{Effort, Search};
use crate::learn::{ChainCounts, Limits};
use crate::model::round_weight;
use crate::runtime::random::{self, Generator};
use crate::runtime::{Control, Reservation, Result};
use crate::scale::Attribute;

#[derive(Clone)]
pub struct Rule {
    pub class: usize,
    pub weight: f64,
    pub premise: Premise,
}

#[derive(Clone, Default)]
pub struct RuleSet {
    pub priors: Vec<f64>,
    pub rules: Vec<Rule>,
}

/// One rule for each class and premise, with the weight that the model stores.
pub fn merged(mut rules: Vec<Rule>) -> Vec<Rule> {
    rules.sort_by(|a, b| (a.class, &a.premise).cmp(&(b.class, &b.premise)));
    rules.dedup_by(|repeat, first| {
        let is_same = (repeat.class, &repeat.premise) == (first.class, &first.premise);
        first.weight += if is_same { repeat.weight } else { 0.0 };
        is_same
    });
    rules.iter_mut().for_each(|rule| rule.weight = round_weight(rule.weight));
    rules.retain(|rule| rule.weight > 0.0);
    rules
}

/// What all the learners of one training share.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub data: &'a Data,
    pub limits: Option<Limits>,
    /// The rows that a sample has on either side.
    pub sample_rows: usize,
    pub seed: u64,
    pub deadline: Option<std::time::Instant>,
    pub control: &'a Control,
}

impl Setting<'_> {
    pub fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| std::time::Instant::now() >= deadline)
    }
}

pub struct Learner<'a> {
    pub setting: Setting<'a>,
    pub set: RuleSet,
    pub scores: Scores<'a>,
    /// Increasing positions.
    pub held_out: Vec<u32>,
    /// The fold that is not fitted.
    fold: Option<u8>,
    pub counts: ChainCounts,
    pub rng: Generator,
    /// The largest residuals of a class in the last sweep.
    pub largest_mass: f64,
    /// The one of two classes that rules are sought for, if not both.
    pub only_class: Option<usize>,
    sample: Sample,
    merits: Merits<'a>,
    memory: Reservation,
}

impl<'a> Learner<'a> {
    /// `stream` tells apart the random choices of learners.
    pub fn new(setting: Setting<'a>, fold: Option<u8>, stream: u64) -> Result<Self> {
        let Setting { data, control, .. } = setting;
        let layout = &data.layout;
        let scores_bytes = Scores::bytes_for(layout) + layout.len();
        let memory =
            control.reserve(scores_bytes + Sample::bytes_for(data, 2 * setting.sample_rows))?;
        let is_fitted = |position: usize| Some(layout.folds[position]) != fold;
        let prior = |class| {
            let fitted = layout.positions(class).filter(|&position| is_fitted(position)).count();
            libm::log((fitted as f64 + 0.5) / layout.len() as f64)
        };
        let priors: Vec<f64> = (0..layout.classes()).map(prior).collect();
        Ok(Self {
            setting,
            scores: Scores::new(data, &priors, is_fitted, control)?,
            set: RuleSet { priors, rules: Vec::new() },
            held_out: (0..layout.len() as u32).filter(|&at| !is_fitted(at as usize)).collect(),
            fold,
            counts: ChainCounts::default(),
            rng: random::generator(setting.seed, stream),
            largest_mass: 0.0,
            only_class: None,
            sample: Sample::default(),
            merits: Merits::new(data, layout.scored_classes(), fold.unwrap_or(0)),
            memory,
        })
    }

    pub fn reserve(&mut self, bytes: usize) -> Result<()> {
        self.memory.grow(bytes)
    }

    pub fn fit_all_rows(&mut self) {
        self.fold = None;
        self.scores.fit_all_rows();
    }

    /// `None` if the user has set no limits.
    pub fn referee(&self, class: usize) -> Option<Referee<'a>> {
        let (Setting { data, limits, control, .. }, fold) = (self.setting, self.fold);
        let (mut limits, rows) = (limits?, data.layout.len());
        let fitted = if fold.is_some() { rows - self.held_out.len() } else { rows };
        limits.min_support = limits.min_support.saturating_mul(fitted).div_ceil(rows);
        Some(Referee { data, limits, class, fold, control })
    }

    pub fn scored_classes(&self) -> usize {
        self.setting.data.layout.scored_classes()
    }

    /// Rules without weights for the class in focus.
    pub fn propose(
        &mut self,
        residuals: Residuals,
        count: usize,
        effort: Effort,
    ) -> Result<Vec<Rule>> {
        let Setting { data, sample_rows, .. } = self.setting;
        self.setting.control.check()?;
        let positions = self.scores.draw(sample_rows, &mut self.rng);
        let probes = self.merits.choose(residuals.class, &mut self.rng);
        let noise = residuals.noise(positions.len()).max(1.0);
        self.sample.fill(data, &positions, &probes, noise as f32, &mut self.rng);
        let seed = self.rng.next_u64();
        let team = |team: usize| {
            let side = if self.scored_classes() == 1 { self.only_class.unwrap_or(team) } else { 0 };
            let search = Search::new(data, &self.sample, side, effort, residuals);
            self.run(
                search,
                residuals.class + side,
                count / 2,
                random::generator(seed, team as u64),
            )
        };
        let teams: Vec<_> = (0..2).into_par_iter().map(team).collect::<Result<_>>()?;
        teams.iter().for_each(|(_, counts)| self.counts += *counts);
        // The teams take turns, since earlier rules have the first claim on the residuals.
        let mut teams: Vec<_> = teams.into_iter().map(|(rules, _)| rules.into_iter()).collect();
        Ok((0..count).filter_map(|turn| teams[(turn + seed as usize % 2) % 2].next()).collect())
    }

    fn run(
        &self,
        mut search: Search,
        class: usize,
        count: usize,
        mut rng: Generator,
    ) -> Result<(Vec<Rule>, ChainCounts)> {
        let (control, referee) = (self.setting.control, self.referee(class));
        let mut rules = Vec::new();
        for _ in 0..count {
            let premise = match (search.propose(referee.is_some(), &mut rng, control)?, &referee) {
                (Some(proposal), Some(referee)) => referee.fit(proposal)?,
                (proposal, _) => proposal.map(|proposal| proposal.premise),
            };
            rules.extend(premise.map(|premise| Rule { class, weight: 0.0, premise }));
        }
        Ok((rules, search.counts))
    }

    /// The loss as a function of the weights of a group of rules for the class in focus.
    pub fn quadratic(&mut self, class: usize, rules: &[Rule]) -> Quadratic {
        let premises: Vec<&[Attribute]> = rules.iter().map(|rule| &rule.premise[..]).collect();
        let mut signs = [1.0; GROUP];
        for (sign, rule) in signs.iter_mut().zip(rules) {
            *sign = if rule.class == class { 1.0 } else { -1.0 };
        }
        Quadratic::new(&self.scores.sum_by_rule(&premises), signs)
    }

    /// Applies the steps taken on the last [`Self::quadratic`] to the scores.
    pub fn take_steps(&mut self, class: usize, quadratic: &Quadratic) {
        self.set.priors[class] += quadratic.prior_step;
        self.scores.shift(Shift { class, factors: quadratic.factors() });
    }

    pub fn keep(&mut self, rule: Rule, gain: f64) -> Result<()> {
        self.reserve(3 * (size_of::<Rule>() + size_of_val(&rule.premise[..])))?;
        self.merits.credit(&rule, gain);
        self.counts.accepted += 1;
        self.set.rules.push(rule);
        Ok(())
    }
}
