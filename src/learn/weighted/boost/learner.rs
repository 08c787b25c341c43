//! One list of weighted rules, fitted to the rows outside one fold.

use rand::Rng;
use rayon::prelude::*;

use super::block::Shift;
use super::newton::Quadratic;
use super::{Rule, RuleSet, Scores, Setting};
use crate::learn::ChainCounts;
use crate::learn::weighted::data::GROUP;
use crate::learn::weighted::search::{
    Aim, ColumnChoice, Effort, LimitCheck, Residuals, Sample, Search,
};
use crate::runtime::random::{self, Generator};
use crate::runtime::{Reservation, Result};
use crate::scale::Attribute;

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
    /// The largest residuals of an output in the last sweep.
    pub largest_mass: f64,
    /// For a single output: the one side that rules are sought for, if not both.
    pub only_side: Option<usize>,
    sample: Sample<'a>,
    column_choice: ColumnChoice<'a>,
    memory: Reservation,
}

impl<'a> Learner<'a> {
    /// `stream` tells apart the random choices of learners.
    pub fn new(setting: Setting<'a>, fold: Option<u8>, stream: u64) -> Result<Self> {
        let Setting { data, loss, tuning, control, .. } = setting;
        let (layout, sample) = (data.layout, Sample::new(data, tuning));
        let scores_bytes = Scores::bytes_for(layout.len(), loss) + layout.len();
        let memory = control.reserve(scores_bytes + sample.most_bytes(2 * setting.sample_rows))?;
        let is_fitted = |position: usize| Some(layout.folds[position]) != fold;
        let priors = loss.priors(&is_fitted);
        Ok(Self {
            setting,
            scores: Scores::new(data, loss, &priors, is_fitted, control)?,
            set: RuleSet { priors, rules: Vec::new() },
            held_out: (0..layout.len() as u32).filter(|&at| !is_fitted(at as usize)).collect(),
            fold,
            counts: ChainCounts::default(),
            rng: random::generator(setting.seed, stream),
            largest_mass: 0.0,
            only_side: None,
            sample,
            column_choice: ColumnChoice::new(data, loss.outputs(), fold.unwrap_or(0), tuning),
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
    pub fn limit_check(&self, aim: Aim) -> Option<LimitCheck<'a>> {
        let (Setting { data, loss, limits, control, .. }, fold) = (self.setting, self.fold);
        let (mut limits, rows) = (limits?, data.layout.len());
        let fitted = if fold.is_some() { rows - self.held_out.len() } else { rows };
        limits.min_support = limits.min_support.saturating_mul(fitted).div_ceil(rows);
        // The examples of a single output lie at the start, and those of its other side follow.
        let examples = loss
            .examples(aim.output)
            .map_or(0..rows, |it| [it.clone(), it.end..rows][aim.side].clone());
        Some(LimitCheck { data, limits, examples, fold, control })
    }

    /// Rules without weights for the output in focus.
    pub fn propose(
        &mut self,
        residuals: Residuals,
        count: usize,
        effort: Effort,
    ) -> Result<Vec<Rule>> {
        let (Setting { data, loss, tuning, sample_rows, .. }, output) =
            (self.setting, residuals.output);
        self.setting.control.check()?;
        let positions = self.scores.draw(output, sample_rows, &mut self.rng);
        let probes = self.column_choice.choose(output, &mut self.rng);
        let noise = residuals.noise(positions.len()).max(1.0);
        self.sample.fill(&positions, &probes, noise as f32, &mut self.rng);
        let seed = self.rng.next_u64();
        let team = |team: usize| {
            let side = if loss.outputs() == 1 { self.only_side.unwrap_or(team) } else { 0 };
            let search = Search::new(data, &self.sample, side, effort, residuals, tuning);
            self.run(search, Aim { output, side }, count / 2, random::generator(seed, team as u64))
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
        aim: Aim,
        count: usize,
        mut rng: Generator,
    ) -> Result<(Vec<Rule>, ChainCounts)> {
        let (control, limit_check) = (self.setting.control, self.limit_check(aim));
        let mut rules = Vec::new();
        for _ in 0..count {
            let premise =
                match (search.propose(limit_check.is_some(), &mut rng, control)?, &limit_check) {
                    (Some(proposal), Some(limit_check)) => limit_check.fit(proposal)?,
                    (proposal, _) => proposal.map(|proposal| proposal.premise),
                };
            rules.extend(premise.map(|premise| Rule { aim, weight: 0.0, premise }));
        }
        Ok((rules, search.counts))
    }

    /// The loss as a function of the weights of a group of rules for the output in focus.
    pub fn quadratic(&mut self, rules: &[Rule]) -> Quadratic {
        let premises: Vec<&[Attribute]> = rules.iter().map(|rule| &rule.premise[..]).collect();
        let mut signs = [1.0; GROUP];
        for (sign, rule) in signs.iter_mut().zip(rules) {
            *sign = [1.0, -1.0][rule.aim.side];
        }
        Quadratic::new(&self.scores.sum_by_rule(&premises), signs, self.setting.loss.longest_step())
    }

    /// Applies the steps taken on the last [`Self::quadratic`] to the scores.
    pub fn take_steps(&mut self, output: usize, quadratic: &Quadratic) {
        self.set.priors[output] += quadratic.prior_step;
        self.scores.shift(Shift { output, changes: quadratic.changes(self.setting.loss) });
    }

    pub fn keep(&mut self, rule: Rule, gain: f64) -> Result<()> {
        self.reserve(3 * (size_of::<Rule>() + size_of_val(&rule.premise[..])))?;
        self.column_choice.credit(rule.aim.output, &rule.premise, gain);
        self.counts.accepted += 1;
        self.set.rules.push(rule);
        Ok(())
    }
}
