//! One list of weighted rules, fitted to the rows outside one fold.

use std::sync::{Mutex, PoisonError};

use rand::Rng;
use rayon::prelude::*;

use super::block::Shift;
use super::newton::Quadratic;
use super::{Rule, RuleSet, Scores, Setting};
use crate::learn::ChainCounts;
use crate::learn::weighted::admission::Admission;
use crate::learn::weighted::data::{GROUP, PACKED_ROWS, Probe};
use crate::learn::weighted::loss::Losses;
use crate::learn::weighted::search::{
    Aim, ColumnChoice, LimitCheck, Residuals, Sample, SampleSize, Search, Strategy,
};
use crate::runtime::random::{self, Generator};
use crate::runtime::{Reservation, Result};

/// Enough for the threads of a large machine.
const MOST_SAMPLES: usize = 32;
/// Outputs are searched side by side while their samples have no more rows together.
const SAMPLED_AT_ONCE: usize = 65_536;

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
    /// About how far the loss of the fitted rows has fallen, in units of noise.
    pub gained: f64,
    /// About how far the loss of the fitted rows has fallen, in the loss's own units.
    pub fallen: f64,
    /// For a single output: the one side that rules are sought for, if not both.
    pub only_side: Option<usize>,
    /// The most outputs that are searched side by side.
    pub width: usize,
    /// The samples that no search is using, kept for their memory. The last one is likely still in the cache.
    samples: Mutex<Vec<Sample<'a>>>,
    column_choice: ColumnChoice<'a>,
    pub admission: Admission<'a>,
    memory: Reservation,
}

/// What a search for the rules of one output starts from.
pub struct Request {
    pub residuals: Residuals,
    positions: Vec<u32>,
    probes: Vec<Probe>,
    /// By feature.
    allowed: Vec<bool>,
    seed: u64,
}

impl<'a> Learner<'a> {
    /// `stream` tells apart the random choices of learners.
    pub fn new(setting: Setting<'a>, fold: Option<u8>, stream: u64) -> Result<Self> {
        let Setting { data, loss, tuning, control, .. } = setting;
        let (layout, sample_rows) = (data.layout, 2 * setting.sample_size.rows);
        let width = (SAMPLED_AT_ONCE / sample_rows).clamp(1, loss.outputs().min(MOST_SAMPLES));
        let sample = Sample::new(data, setting.sample_size, tuning);
        // Besides the scores: the held-out rows, and a review's gradients.
        let scores_bytes = Scores::bytes_for(layout.len(), loss) + 6 * layout.len();
        let memory = control.reserve(scores_bytes + width * sample.most_bytes())?;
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
            gained: 0.0,
            fallen: 0.0,
            only_side: None,
            width,
            samples: Mutex::new(vec![sample]),
            column_choice: ColumnChoice::new(data, loss.outputs(), fold.unwrap_or(0), tuning),
            admission: Admission::new(data, tuning),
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

    /// Samples the rows for the output in focus. A scout is a search for columns to admit, so it sees all.
    pub fn request(&mut self, residuals: Residuals, is_scout: bool) -> Request {
        let (Setting { sample_size, tuning, .. }, output) = (self.setting, residuals.output);
        // Where few rows are left to explain, a larger sample would only repeat those.
        let telling = tuning.rows_per_unexplained_row * residuals.mass / residuals.typical;
        let rows = (SampleSize::rows_for(telling, tuning) + PACKED_ROWS).min(sample_size.rows);
        let allowed = Vec::from_iter(self.admission.admitted().iter().map(|&it| it || is_scout));
        let probes = match is_scout {
            true => self.column_choice.all(output, &allowed),
            false => self.column_choice.choose(output, &allowed, &mut self.rng),
        };
        let positions = self.scores.draw(output, rows, &mut self.rng);
        Request { residuals, positions, probes, allowed, seed: self.rng.next_u64() }
    }

    pub fn held_out_losses(&mut self) -> Losses {
        self.scores.losses(&self.held_out)
    }

    /// What the evidence that a rule needs is multiplied by. Where little is real, most of what a search
    /// finds is luck. The first rule has the evidence with which its column was admitted.
    pub fn doubt(&self) -> f64 {
        let faint = if self.set.rules.is_empty() { 0.0 } else { self.setting.faint_gain() };
        1.0 + (faint / self.gained.max(self.admission.proof).max(1.0)).min(2.0).powi(2)
    }

    /// Up to `count` rules without weights for each request. All searches are independent tasks.
    pub fn propose(
        &mut self,
        requests: &[Request],
        count: usize,
        strategy: Strategy,
    ) -> Result<Vec<Vec<Rule>>> {
        let Setting { data, sample_size, tuning, .. } = self.setting;
        let samples = || self.samples.lock().unwrap_or_else(PoisonError::into_inner);
        let of_request = |request| {
            let mut sample =
                samples().pop().unwrap_or_else(|| Sample::new(data, sample_size, tuning));
            let found = self.search(request, &mut sample, count, strategy);
            samples().push(sample);
            found
        };
        let found: Result<Vec<_>> = requests.par_iter().with_max_len(1).map(of_request).collect();
        let (rules, counts): (_, Vec<_>) = found?.into_iter().unzip();
        counts.into_iter().for_each(|counts| self.counts += counts);
        Ok(rules)
    }

    fn search(
        &self,
        &Request { residuals, ref positions, ref probes, ref allowed, seed }: &Request,
        sample: &mut Sample<'a>,
        count: usize,
        strategy: Strategy,
    ) -> Result<(Vec<Rule>, ChainCounts)> {
        let Setting { data, loss, tuning, control, .. } = self.setting;
        control.check()?;
        sample.fill(positions, probes, allowed, &mut random::generator(seed, u64::MAX));
        // The limits speak of a class's examples, which a rule against the class does not have.
        let may_lower = loss.outputs() == 1 || self.setting.limits.is_none();
        let sides = if may_lower && self.only_side.is_none() { 2 } else { 1 };
        let searches = (count / GROUP).next_multiple_of(sides).max(sides);
        let run = |index: usize| {
            let side = self.only_side.unwrap_or((index + seed as usize % 2) % sides);
            let anchors = (index / sides..).step_by(searches / sides);
            let search = Search::new(data, sample, side, anchors, strategy, residuals, tuning);
            let aim = Aim { output: residuals.output, side };
            self.run(search, aim, count.div_ceil(searches), random::generator(seed, index as u64))
        };
        let found: Vec<_> =
            (0..searches).into_par_iter().with_max_len(1).map(run).collect::<Result<_>>()?;
        let mut counts = ChainCounts::default();
        found.iter().for_each(|(_, own)| counts += *own);
        let mut found: Vec<_> = found.into_iter().map(|(rules, _)| rules.into_iter()).collect();
        Ok(((0..count).filter_map(|turn| found[turn % searches].next()).collect(), counts))
    }

    fn run(
        &self,
        mut search: Search,
        aim: Aim,
        count: usize,
        mut rng: Generator,
    ) -> Result<(Vec<Rule>, ChainCounts)> {
        let (control, limit_check) = (self.setting.control, self.limit_check(aim));
        let mut rules = Vec::with_capacity(count);
        for _ in 0..count {
            let proposal = search.propose(limit_check.is_some(), &mut rng, control)?;
            let premise = match (proposal, &limit_check) {
                (Some(proposal), Some(limit_check)) => limit_check.fit(proposal)?,
                (proposal, _) => proposal.map(|proposal| proposal.premise),
            };
            rules.extend(premise.map(|premise| Rule { aim, weight: 0.0, premise }));
        }
        Ok((rules, search.finish()))
    }

    /// The loss as a function of the weights of a group of rules for an output.
    pub fn quadratic(&mut self, output: usize, rules: &[Rule]) -> Quadratic {
        self.scores.quadratic(output, rules)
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
