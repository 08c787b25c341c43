//! Newton steps on the logistic loss for a group of rules and their class's prior.

/// The rules that are weighed together: a bit of a byte each.
pub const GROUP: usize = 8;

/// Gradients and curvatures are summed as whole multiples of 2⁻¹⁸, so that no sum depends on its
/// order.
pub const FRACTION_BITS: u32 = 18;
pub const ONE: f64 = (1 << FRACTION_BITS) as f64;

/// No step moves a score further; the quadratic model of the loss does not hold beyond.
const MAX_STEP: f64 = 2.0;

/// The sums of the rows' gradients and curvatures, as `[gradient, curvature]`.
#[derive(Clone, Default)]
pub struct Sums {
    all: [i64; 2],
    /// Over the rows on which both rules fire.
    both: [[[i64; 2]; GROUP]; GROUP],
}

/// Of a fixed-point number between 0 and 1.
#[inline(always)]
pub fn square(size: u32) -> u32 {
    ((size >> 3) * (size >> 3)) >> (FRACTION_BITS - 6)
}

/// A row's gradient above its curvature, so that one addition sums both.
///
/// The true curvature is |g| − g². It vanishes for a confident error, and a step taken by it
/// overshoots. Taking off only half of g² is cautious where rows are noisy, and exact where not.
#[inline(always)]
pub fn pack_row(residual: i32) -> i64 {
    let size = residual.unsigned_abs();
    i64::from(residual) << 32 | i64::from(size - square(size) / 2)
}

impl Sums {
    /// From the sum of the packed rows that have each pattern of firing rules.
    #[inline(always)]
    pub fn of_patterns(bins: &mut [i64; 1 << GROUP]) -> Self {
        // Afterwards a bin also holds the rows of all the patterns that include its own.
        for rule in 0..GROUP {
            for pair in bins.chunks_exact_mut(2 << rule) {
                let (without, with) = pair.split_at_mut(1 << rule);
                without.iter_mut().zip(with).for_each(|(sum, more)| *sum += *more);
            }
        }
        let unpack = |pattern: usize| [bins[pattern] >> 32, bins[pattern] & 0xffff_ffff];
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
    /// What has been taken so far, as changes of the class's score.
    pub steps: [f64; GROUP],
    pub prior_step: f64,
}

impl Quadratic {
    /// A rule's sign is negative if its weight counts against the class of the `sums`.
    pub fn new(sums: &Sums, signs: [f64; GROUP]) -> Self {
        let real = |sum: [i64; 2]| sum.map(|part| part as f64 / ONE);
        let [all_gradient, all_curvature] = real(sums.all);
        let all_curvature = all_curvature + 0.01;
        let own: [_; GROUP] = std::array::from_fn(|rule| real(sums.both[rule][rule]));
        let coupling = own.map(|[_, curvature]| curvature / all_curvature);
        let centred = |a: usize, b: usize| real(sums.both[a][b])[1] - own[a][1] * coupling[b];
        Self {
            gradient: std::array::from_fn(|rule| own[rule][0] - coupling[rule] * all_gradient),
            curvature: std::array::from_fn(|a| std::array::from_fn(|b| centred(a, b))),
            coupling,
            signs,
            steps: [0.0; GROUP],
            prior_step: (all_gradient / all_curvature).clamp(-1.0, 1.0),
        }
    }

    /// The best change of a rule's weight under a ridge penalty, and by how much it lowers the loss.
    pub fn best_change(&self, rule: usize, weight: f64, ridge: f64) -> (f64, f64) {
        let slope = self.signs[rule] * self.gradient[rule] - ridge * weight;
        let curvature = self.curvature[rule][rule].max(0.0) + ridge;
        let taken = self.signs[rule] * self.steps[rule];
        let change = (slope / curvature).min(MAX_STEP - taken).max(-MAX_STEP - taken).max(-weight);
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

    /// What the steps multiply the class's odds by, for each pattern of firing rules.
    pub fn factors(&self) -> [f32; 1 << GROUP] {
        let mut factors = [libm::expf(self.prior_step as f32); 1 << GROUP];
        for (rule, &step) in self.steps.iter().enumerate() {
            let factor = libm::expf(step as f32);
            let (without, with) = factors.split_at_mut(1 << rule);
            with.iter_mut().zip(without).for_each(|(with, without)| *with = *without * factor);
        }
        factors
    }
}
