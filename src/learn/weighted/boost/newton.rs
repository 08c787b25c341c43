//! Newton steps for a group of rules and the prior of their output.

use crate::learn::weighted::data::GROUP;
use crate::learn::weighted::loss::Loss;

/// The sums of the rows' gradients and curvatures, as `[gradient, curvature]`.
#[derive(Clone, Default)]
pub struct Sums {
    all: [f64; 2],
    /// Over the rows on which both rules fire.
    both: [[[f64; 2]; GROUP]; GROUP],
}

/// A row's gradient above its curvature, so that one addition sums both.
#[inline(always)]
pub fn pack_row(gradient: i32, curvature: i32) -> i64 {
    i64::from(gradient) << 32 | i64::from(curvature as u32)
}

#[inline(always)]
pub fn gradient_of(packed: i64) -> i32 {
    (packed >> 32) as i32
}

impl Sums {
    /// From the sum of the packed rows that have each pattern of firing rules, and what a
    /// whole number stands for in either half.
    #[inline(always)]
    pub fn of_patterns(bins: &mut [i64; 1 << GROUP], units: [f64; 2]) -> Self {
        // Afterwards a bin also holds the rows of all the patterns that include its own.
        for rule in 0..GROUP {
            for pair in bins.chunks_exact_mut(2 << rule) {
                let (without, with) = pair.split_at_mut(1 << rule);
                without.iter_mut().zip(with).for_each(|(sum, more)| *sum += *more);
            }
        }
        let unpack = |pattern: usize| {
            [
                (bins[pattern] >> 32) as f64 * units[0],
                (bins[pattern] & 0xffff_ffff) as f64 * units[1],
            ]
        };
        let both = std::array::from_fn(|a| std::array::from_fn(|b| unpack(1 << a | 1 << b)));
        Self { all: unpack(0), both }
    }

    pub fn plus(mut self, other: Self) -> Self {
        let sums = self.both.as_flattened_mut().iter_mut().chain([&mut self.all]);
        for (sum, more) in sums.zip(other.both.as_flattened().iter().chain([&other.all])) {
            *sum = [sum[0] + more[0], sum[1] + more[1]];
        }
        self
    }
}

/// The loss near the present scores, with the prior following every step of a rule.
pub struct Quadratic {
    gradient: [f64; GROUP],
    curvature: [[f64; GROUP]; GROUP],
    /// How far the prior moves against a rule's step.
    coupling: [f64; GROUP],
    signs: [f64; GROUP],
    longest_step: f64,
    /// What has been taken so far, as changes of the output.
    pub steps: [f64; GROUP],
    pub prior_step: f64,
    pub prior_curvature: f64,
}

impl Quadratic {
    /// A rule's sign is negative if its weight lowers the output.
    pub fn new(sums: &Sums, signs: [f64; GROUP], longest_step: f64) -> Self {
        let [all_gradient, all_curvature] = sums.all;
        let all_curvature = all_curvature + 0.01;
        let own: [_; GROUP] = std::array::from_fn(|rule| sums.both[rule][rule]);
        let coupling = own.map(|[_, curvature]| curvature / all_curvature);
        let centred = |a: usize, b: usize| sums.both[a][b][1] - own[a][1] * coupling[b];
        Self {
            gradient: std::array::from_fn(|rule| own[rule][0] - coupling[rule] * all_gradient),
            curvature: std::array::from_fn(|a| std::array::from_fn(|b| centred(a, b))),
            coupling,
            signs,
            longest_step,
            steps: [0.0; GROUP],
            prior_curvature: all_curvature,
            prior_step: (all_gradient / all_curvature)
                .clamp(-longest_step / 2.0, longest_step / 2.0),
        }
    }

    /// The best change of a rule's weight under a ridge penalty, and by how much it lowers the loss.
    pub fn best_change(&self, rule: usize, weight: f64, ridge: f64) -> (f64, f64) {
        self.pulled_change(rule, weight, ridge, 1.0)
    }

    /// Like [`Self::best_change`], but the penalty pulls towards 0 on only the share `pull` of the weight so far.
    pub fn pulled_change(&self, rule: usize, weight: f64, ridge: f64, pull: f64) -> (f64, f64) {
        let slope = self.signs[rule] * self.gradient[rule] - ridge * pull * weight;
        let curvature = self.curvature(rule) + ridge;
        let taken = self.signs[rule] * self.steps[rule];
        let change = (slope / curvature)
            .min(self.longest_step - taken)
            .max(-self.longest_step - taken)
            .max(-weight);
        (change, change * (slope - curvature * change / 2.0))
    }

    pub fn change(&mut self, rule: usize, change: f64) {
        let step = self.signs[rule] * change;
        self.steps[rule] += step;
        self.prior_step -= self.coupling[rule] * step;
        for (gradient, curvature) in self.gradient.iter_mut().zip(self.curvature[rule]) {
            *gradient -= curvature * step;
        }
    }

    /// What the steps do to a row's state, for each pattern of firing rules.
    pub fn changes(&self, loss: &dyn Loss) -> [f32; 1 << GROUP] {
        changes(self.prior_step, self.steps, loss)
    }

    pub fn curvature(&self, rule: usize) -> f64 {
        self.curvature[rule][rule].max(0.0)
    }
}

pub fn changes(prior_step: f64, steps: [f64; GROUP], loss: &dyn Loss) -> [f32; 1 << GROUP] {
    let multiplies = loss.is_multiplicative();
    let change = |step: f64| if multiplies { libm::expf(step as f32) } else { step as f32 };
    let mut changes = [change(prior_step); 1 << GROUP];
    for (rule, step) in steps.map(change).into_iter().enumerate() {
        let (without, with) = changes.split_at_mut(1 << rule);
        for (with, without) in with.iter_mut().zip(without) {
            *with = if multiplies { *without * step } else { *without + step };
        }
    }
    changes
}
