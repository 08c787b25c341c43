//! The log loss of classes.
//!
//! A row's state is each class's odds, and then their total. Of two classes only the odds of the
//! first against the second are kept.

use std::ops::Range;

use super::{Derivatives, Loss, Losses, State};
use crate::learn::weighted::data::Layout;
use crate::runtime::simd;

/// Odds stay within these, far from the ends of `f32`.
const ODDS: [f32; 2] = [1e-18, 1e18];
/// Probabilities count as no less in a loss, so that one row cannot decide it.
const LEAST_PROBABILITY: f64 = 1e-6;

pub struct Softmax<'a> {
    /// Its strata are the classes.
    pub layout: &'a Layout,
}

impl Softmax<'_> {
    fn is_binary(&self) -> bool {
        self.layout.strata() == 2
    }

    /// The constant with which the offsets give the first class its share, by Newton's method.
    fn log_odds_beside_offsets(&self, mut log_odds: f64, is_fitted: &dyn Fn(usize) -> bool) -> f64 {
        const STEPS: usize = 6;
        let (layout, members) = (self.layout, self.layout.positions(0));
        for _ in 0..STEPS {
            let (mut gradient, mut curvature) = (0.0, 0.01);
            for position in (0..layout.len()).filter(|&it| is_fitted(it)) {
                let chance =
                    1.0 / (1.0 + libm::exp(-log_odds - f64::from(layout.offsets[position])));
                let weight = f64::from(layout.weight(position));
                gradient += weight * (f64::from(members.contains(&position)) - chance);
                curvature += weight * chance * (1.0 - chance);
            }
            log_odds += (gradient / curvature).clamp(-2.0, 2.0);
        }
        log_odds
    }

    #[inline]
    fn probability(&self, state: &State, row: usize, class: usize) -> f32 {
        match self.is_binary() {
            true => [state.values[row], 1.0][class] / (1.0 + state.values[row]),
            false => (state.column(class)[row] / state.column(self.outputs())[row]).min(1.0),
        }
    }
}

impl Loss for Softmax<'_> {
    fn outputs(&self) -> usize {
        if self.is_binary() { 1 } else { self.layout.strata() }
    }

    fn priors(&self, is_fitted: &dyn Fn(usize) -> bool) -> Vec<f64> {
        let prior = |class| {
            let fitted = self.layout.positions(class).filter(|&it| is_fitted(it));
            let weight: f64 = fitted.map(|it| f64::from(self.layout.weight(it))).sum();
            libm::log((weight + 0.5) / self.layout.len() as f64)
        };
        let mut priors = Vec::from_iter((0..self.layout.strata()).map(prior));
        if !self.layout.offsets.is_empty() {
            priors[0] = priors[1] + self.log_odds_beside_offsets(priors[0] - priors[1], is_fitted);
        }
        priors
    }

    fn state(&self, priors: &[f64]) -> Vec<f32> {
        let odds: Vec<f32> = priors.iter().map(|&prior| libm::expf(prior as f32)).collect();
        match odds[..] {
            [first, second] => vec![first / second],
            _ => [&odds[..], &[odds.iter().sum()]].concat(),
        }
    }

    fn is_multiplicative(&self) -> bool {
        true
    }

    fn shift(&self, state: &mut State, class: usize, rows: Range<usize>, factors: &[f32]) {
        let (odds, totals) = state.values.split_at_mut(self.outputs() * state.window.len());
        let odds = &mut odds[class * state.window.len()..][rows.clone()];
        simd::dispatch(
            #[inline(always)]
            || match totals.get_mut(rows) {
                None => odds.iter_mut().zip(factors).for_each(|(it, by)| *it = bounded(*it * by)),
                Some(totals) => {
                    for ((odds, total), factor) in odds.iter_mut().zip(totals).zip(factors) {
                        let others = *total - *odds;
                        *odds = bounded(*odds * factor);
                        *total = *odds + if others > 0.0 { others } else { 0.0 };
                    }
                }
            },
        );
    }

    /// Turns odds into probabilities, which undoes the drift of the totals.
    fn tidy(&self, state: &mut State) {
        let (odds, totals) = state.values.split_at_mut(self.outputs() * state.window.len());
        if totals.is_empty() {
            return;
        }
        simd::dispatch(
            #[inline(always)]
            || {
                totals.fill(0.0);
                for class in odds.chunks_exact(totals.len()) {
                    totals.iter_mut().zip(class).for_each(|(total, odds)| *total += odds);
                }
                totals.iter_mut().for_each(|total| *total = 1.0 / *total);
                for class in odds.chunks_exact_mut(totals.len()) {
                    class.iter_mut().zip(&*totals).for_each(|(it, by)| *it = bounded(*it * by));
                }
                totals.fill(1.0);
            },
        );
    }

    /// The true curvature is |g| − g². It vanishes for a confident error, and a step taken by it
    /// overshoots. Taking off only half of g² is cautious where rows are noisy, and exact where not.
    fn differentiate(&self, state: &State, class: usize, rows: Range<usize>, into: Derivatives) {
        let (odds, members) = (
            &state.column(class)[rows.clone()],
            state.within(&rows, &self.layout.positions(class)),
        );
        simd::dispatch(
            #[inline(always)]
            || {
                let negated = |share: f32| if share < 1.0 { -share } else { -1.0 };
                let cells = into.gradients.iter_mut().zip(odds);
                if self.is_binary() {
                    cells.for_each(|(gradient, odds)| *gradient = negated(odds / (1.0 + odds)));
                } else {
                    let cells = cells.zip(&state.column(self.outputs())[rows]);
                    cells.for_each(|((gradient, odds), total)| *gradient = negated(odds / total));
                }
                into.gradients[members].iter_mut().for_each(|gradient| *gradient += 1.0);
                for (curvature, gradient) in into.curvatures.iter_mut().zip(&*into.gradients) {
                    *curvature = gradient.abs() - gradient * gradient / 2.0;
                }
            },
        );
    }

    fn examples(&self, class: usize) -> Option<Range<usize>> {
        Some(self.layout.positions(class))
    }

    fn reach(&self, _: f64, _: f64) -> f64 {
        1.0
    }

    fn dispersion(&self, _: Losses, _: usize) -> f64 {
        1.0
    }

    fn longest_step(&self) -> f64 {
        2.0
    }

    fn predict(&self, state: &State, row: usize, into: &mut Vec<f64>) {
        into.extend(
            (0..self.layout.strata()).map(|it| f64::from(self.probability(state, row, it))),
        );
    }

    fn losses(&self, state: &State, positions: &[u32]) -> Losses {
        // One logarithm serves many rows.
        let (mut log, mut product, mut errors) = (0.0, 1.0, 0);
        let mut class = self.layout.stratum_at(state.window.start);
        for position in positions.iter().map(|&position| position as usize) {
            while self.layout.positions(class).end <= position {
                class += 1;
            }
            let own = f64::from(self.probability(state, position - state.window.start, class));
            let weight = f64::from(self.layout.weight(position));
            errors += usize::from(own <= 0.5);
            if weight == 1.0 {
                product *= own.max(LEAST_PROBABILITY);
            } else {
                log -= weight * libm::log(own.max(LEAST_PROBABILITY));
            }
            if product < 1e-290 {
                log -= libm::log(std::mem::replace(&mut product, 1.0));
            }
        }
        Losses { loss: log - libm::log(product), errors }
    }
}

#[inline(always)]
fn bounded(odds: f32) -> f32 {
    odds.clamp(ODDS[0], ODDS[1])
}
