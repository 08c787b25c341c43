//! New weights for rules that stay as they are.
//!
//! The old weights hold what the old rows said, with all the caution of a training, and a free fit would
//! throw that away. So a weight goes only a share of the way to its best value, unless the rows leave no
//! doubt that it must go further. No weight changes its sign, which keeps a model monotone.

use super::block::Shift;
use super::newton::Quadratic;
use super::{Rule, RuleSet, Scores};
use crate::learn::weighted::Tuning;
use crate::learn::weighted::data::{Data, GROUP};
use crate::learn::weighted::loss::Loss;
use crate::learn::weighted::search::Residuals;
use crate::runtime::{Control, Phase, Result};

const MOST_SWEEPS: usize = 12;
/// All weights together shrink or grow in steps of these factors, and so many of them.
const FACTORS: [f64; 2] = [0.8, 1.25];
const MOST_FACTORS: usize = 64;
/// With a lower `freedom`, too few rows have changed for all weights to be out of date together.
const MUCH_FREEDOM: f64 = 0.1;
const SETTLED_PRIOR: f64 = 0.01;

#[derive(Clone, Copy)]
pub struct Reweighing<'a> {
    pub data: &'a Data<'a>,
    pub loss: &'a dyn Loss,
    pub tuning: &'a Tuning,
    /// The share of the way that a weight goes without clear evidence.
    pub freedom: f64,
    pub control: &'a Control,
}

impl Reweighing<'_> {
    fn scores(&self, set: &RuleSet) -> Result<Scores<'_>> {
        let mut scores = Scores::new(self.data, self.loss, &set.priors, |_| true, self.control)?;
        let same_output = |a: &Rule, b: &Rule| a.aim.output == b.aim.output;
        for group in set.rules.chunk_by(same_output).flat_map(|it| it.chunks(GROUP)) {
            self.control.check()?;
            scores.add(group);
        }
        Ok(scores)
    }

    /// Multiplies all weights by one factor, if that clearly helps. It takes very many steps of single
    /// weights to follow a new unit, or noisier classes.
    fn rescale(&self, set: &mut RuleSet) -> Result<()> {
        let Self { data, loss, tuning, control, .. } = *self;
        let _memory = control.reserve_for::<u32>(data.layout.len())?;
        let all = Vec::from_iter(0..data.layout.len() as u32);
        let scaled = |set: &RuleSet, factor: f64| {
            let mut set = set.clone();
            set.transform(factor, 0.0);
            let mut scores = self.scores(&set)?;
            for _ in 0..MOST_SWEEPS {
                let mut longest = 0.0_f64;
                // The prior of a class without rows would fall for ever.
                for output in (0..loss.outputs())
                    .filter(|&it| loss.examples(it).is_none_or(|it| !it.is_empty()))
                {
                    control.check()?;
                    let quadratic = scores.quadratic(output, &[]);
                    set.priors[output] += quadratic.prior_step;
                    longest = longest.max(quadratic.prior_step.abs());
                    scores.shift(Shift { output, changes: quadratic.changes(loss) });
                }
                if longest < SETTLED_PRIOR {
                    break;
                }
            }
            Result::Ok((set, scores.losses(&all)))
        };
        let mut best = scaled(set, 1.0)?;
        // On rows that it has learned from, a model of classes always gains by more confidence.
        let factors = if loss.examples(0).is_some() { &FACTORS[..1] } else { &FACTORS };
        for &factor in factors {
            for _ in 0..MOST_FACTORS {
                let next = scaled(&best.0, factor)?;
                let chance = tuning.refit_errors.powi(2) / 2.0 * loss.dispersion(next.1, all.len());
                if best.1.loss - next.1.loss <= chance {
                    break;
                }
                best = next;
            }
        }
        *set = best.0;
        Ok(())
    }

    /// The rules are sorted by their outputs.
    pub fn run(&self, set: &mut RuleSet) -> Result<()> {
        let Self { data, loss, tuning, control, .. } = *self;
        let _memory = control.reserve(Scores::bytes_for(data.layout.len(), loss))?;
        if self.freedom >= MUCH_FREEDOM {
            self.rescale(set)?;
        }
        let (old, mut scores) = (set.clone(), self.scores(set)?);
        for sweep in 0..MOST_SWEEPS {
            control.report(Phase::WeighingHypotheses, sweep as u64, None);
            let (mut evidence, mut first) = (0.0, 0);
            for output in 0..loss.outputs() {
                let own = first..set.rules.partition_point(|it| it.aim.output <= output);
                first = own.end;
                // An output without rules still has its prior.
                for start in (own.start..own.end.max(own.start + 1)).step_by(GROUP) {
                    control.check()?;
                    let Some(residuals) = scores.focus(output) else { break };
                    let group = start..own.end.min(start + GROUP);
                    let mut quadratic = scores.quadratic(output, &set.rules[group.clone()]);
                    evidence += self.step(
                        &mut quadratic,
                        &mut set.rules[group.clone()],
                        &old.rules[group],
                        residuals,
                    );
                    set.priors[output] += quadratic.prior_step;
                    scores.shift(Shift { output, changes: quadratic.changes(loss) });
                }
            }
            if evidence < tuning.settled_refit * set.rules.len().max(GROUP) as f64 {
                break;
            }
        }
        Ok(())
    }

    /// Returns about the square of the standard errors by which the weights have moved.
    fn step(
        &self,
        quadratic: &mut Quadratic,
        rules: &mut [Rule],
        old: &[Rule],
        residuals: Residuals,
    ) -> f64 {
        let (tuning, noise) = (self.tuning, residuals.chance_gain);
        let held = |way: f64, curvature: f64| {
            // Rows that the model knows have had their say, so few new ones need more evidence.
            let doubt = tuning.refit_errors
                * (noise / curvature / (self.freedom / MUCH_FREEDOM).min(1.0)).sqrt();
            way.signum() * (self.freedom * way.abs()).max(way.abs() - doubt)
        };
        quadratic.prior_step = held(quadratic.prior_step, quadratic.prior_curvature);
        let mut evidence = quadratic.prior_step.powi(2) * quadratic.prior_curvature / noise;
        let ridge = tuning.refit_ridge * residuals.ridge(tuning);
        // A rare rule of a skewed quantity needs its large weight.
        let pull = if self.loss.examples(0).is_some() { 1.0 } else { 0.0 };
        for (index, (rule, old)) in rules.iter_mut().zip(old).enumerate() {
            let (best, curvature) = (
                rule.weight + quadratic.pulled_change(index, rule.weight, ridge, pull).0,
                quadratic.curvature(index) + ridge,
            );
            let change = old.weight + held(best - old.weight, curvature) - rule.weight;
            quadratic.change(index, change);
            rule.weight += change;
            evidence += change * change * curvature / noise;
        }
        evidence
    }
}
