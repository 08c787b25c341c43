//! One list of weighted rules, fitted to the rows outside one fold.

use rand::Rng;
use rayon::prelude::*;

use super::block::Shift;
use super::data::{Data, Premise, Probe};
use super::limits::Referee;
use super::newton::{GROUP, Quadratic};
use super::sample::Sample;
use super::scores::{Residuals, Scores};
use super::search::{Effort, Search};
use crate::fca::random::{self, Generator};
use crate::fca::{Control, Reservation, Result};
use crate::learn::{ChainCounts, Limits, round_weight};
use crate::scale::Attribute;

/// Tables with more columns than this are searched a part at a time.
const PROBES_AT_ONCE: usize = 40;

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
    pub counts: ChainCounts,
    pub rng: Generator,
    /// The largest residuals of a class in the last sweep.
    pub largest_mass: f64,
    /// The one of two classes that rules are sought for, if not both.
    pub only_class: Option<usize>,
    probes: Vec<Probe>,
    sample: Sample,
    /// How much the rules so far have gained from each feature.
    merits: Vec<f64>,
    samples: usize,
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
        let is_usable = |probe: &Probe| {
            data.columns[probe.feature].fold.is_none_or(|it| it == fold.unwrap_or(0))
        };
        let prior = |class| {
            let fitted = layout.positions(class).filter(|&position| is_fitted(position)).count();
            libm::log((fitted as f64 + 0.5) / layout.len() as f64)
        };
        let priors: Vec<f64> = (0..layout.classes()).map(prior).collect();
        Ok(Self {
            setting,
            scores: Scores::new(data, &priors, is_fitted),
            set: RuleSet { priors, rules: Vec::new() },
            held_out: (0..layout.len() as u32).filter(|&at| !is_fitted(at as usize)).collect(),
            counts: ChainCounts::default(),
            rng: random::generator(setting.seed, stream),
            largest_mass: 0.0,
            only_class: None,
            probes: data.probes.iter().copied().filter(is_usable).collect(),
            sample: Sample::default(),
            merits: vec![0.0; data.columns.len()],
            samples: 0,
            memory,
        })
    }

    pub fn reserve(&mut self, bytes: usize) -> Result<()> {
        self.memory.grow(bytes)
    }

    /// The classes whose scores are kept. Of two, the first stands for both: the rules of the
    /// second count against it.
    pub fn scored_classes(&self) -> usize {
        match self.set.priors.len() {
            2 => 1,
            classes => classes,
        }
    }

    /// Rules without weights for the class in focus.
    pub fn propose(
        &mut self,
        residuals: Residuals,
        count: usize,
        effort: Effort,
    ) -> Result<Vec<Rule>> {
        let Setting { data, sample_rows, .. } = self.setting;
        let positions = self.scores.draw(sample_rows, &mut self.rng);
        let probes = self.choose_probes();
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
        Ok((0..count).filter_map(|turn| teams[(turn + self.samples) % 2].next()).collect())
    }

    fn run(
        &self,
        mut search: Search,
        class: usize,
        count: usize,
        mut rng: Generator,
    ) -> Result<(Vec<Rule>, ChainCounts)> {
        let Setting { data, limits, control, .. } = self.setting;
        let mut rules = Vec::new();
        for _ in 0..count {
            let premise = match (search.propose(limits.is_some(), &mut rng, control)?, limits) {
                (Some(proposal), Some(limits)) => {
                    Referee { data, limits, class, control }.fit(proposal)?
                }
                (proposal, _) => proposal.map(|proposal| proposal.premise),
            };
            rules.extend(premise.map(|premise| Rule { class, weight: 0.0, premise }));
        }
        Ok((rules, search.counts))
    }

    /// All of them at first, and then mostly those that have helped.
    fn choose_probes(&mut self) -> Vec<Probe> {
        let all = &self.probes;
        self.samples += 1;
        let wanted = PROBES_AT_ONCE.max(all.len() / 8);
        if all.len() <= wanted || self.samples <= self.scored_classes() {
            return all.clone();
        }
        let merit = |probe: &Probe| self.merits[probe.feature].sqrt();
        let floor = all.iter().map(merit).sum::<f64>() / all.len() as f64 + 1e-9;
        let mut raced: Vec<(f64, Probe)> = (all.iter())
            .map(|probe| (random::unit(&mut self.rng) / (merit(probe) + floor), *probe))
            .collect();
        raced.sort_by(|a, b| a.0.total_cmp(&b.0));
        raced.into_iter().take(wanted).map(|(_, probe)| probe).collect()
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
        for attribute in &rule.premise {
            self.merits[attribute.feature] += gain;
        }
        self.counts.accepted += 1;
        self.set.rules.push(rule);
        Ok(())
    }
}
