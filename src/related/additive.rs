//! A rough additive model on binned columns. What it leaves unexplained shows which column to add next.

use hashbrown::HashMap;

use crate::runtime::simd;
use crate::table::{Dictionary, NULL_CODE};

/// The bins of a column. The first bin is for NULL.
const BINS: usize = 32;
pub const PERIODS: usize = 8;
/// The share of its best step that a column takes at once.
const RATE: f32 = 0.7;
const RIDGE: f32 = 3.0;
/// The most thresholds of a step function. Each after the first must gain `THRESHOLD_PRICE`, in
/// units of noise.
const MOST_THRESHOLDS: usize = 5;
const THRESHOLD_PRICE: f32 = 10.0;

pub struct Binned {
    bins: Vec<u8>,
    is_ordered: bool,
}

pub struct Output {
    values: Vec<f32>,
    is_class: bool,
}

#[derive(Clone)]
pub struct Additive<'a> {
    output: &'a Output,
    weights: &'a [f32],
    scores: Vec<f32>,
    /// Each row's gradient and curvature.
    pub gradients: Vec<[f32; 2]>,
    /// The variance of a gradient, for each unit of curvature.
    noise: f32,
}

/// What a column would add to the scores.
#[derive(Clone, Copy, Default)]
pub struct Steps {
    /// The gain as a squared z-score, which takes the rows to be independent.
    pub gain: f32,
    by_bin: [f32; BINS],
}

impl Binned {
    /// The bins are narrow at both ends, where rare values may matter. `None` if all rows fall into
    /// one bin.
    pub fn of_numbers(numbers: &[f32]) -> Option<Self> {
        const SAMPLED: usize = 400;
        let some = numbers.iter().step_by(numbers.len().div_ceil(SAMPLED).max(1));
        let mut sample = Vec::from_iter(some.copied().filter(|it| !it.is_nan()));
        sample.sort_unstable_by(f32::total_cmp);
        let mut cuts = sample.clone();
        cuts.dedup();
        if cuts.len() > BINS - 2 {
            let place = |cut: usize| {
                let share = (cut as f32 + 0.5) / (BINS - 2) as f32;
                (share * share * (3.0 - 2.0 * share) + share) / 2.0 * sample.len() as f32
            };
            cuts = (0..BINS - 2).map(|cut| sample[place(cut) as usize]).collect();
            cuts.dedup();
        }
        let mut bins = Vec::from_iter(numbers.iter().map(|it| u8::from(!it.is_nan())));
        simd::dispatch(
            #[inline(always)]
            || {
                for (bins, numbers) in bins.chunks_mut(32).zip(numbers.chunks(32)) {
                    let (mut values, mut above) = ([0.0f32; 32], [0u32; 32]);
                    values[..numbers.len()].copy_from_slice(numbers);
                    for &cut in &cuts {
                        for lane in 0..32 {
                            above[lane] += u32::from(values[lane] > cut);
                        }
                    }
                    for (bin, above) in bins.iter_mut().zip(above) {
                        *bin += above as u8;
                    }
                }
            },
        );
        Self::varying(bins, true)
    }

    /// The commonest labels get bins of their own.
    pub fn of_labels(
        labels: &Dictionary,
        codes: impl Iterator<Item = u32> + Clone,
    ) -> Option<Self> {
        const LEAST_ROWS: u32 = 5;
        let mut counts = HashMap::<u32, u32>::new();
        codes
            .clone()
            .filter(|&it| it != NULL_CODE)
            .for_each(|it| *counts.entry(it).or_default() += 1);
        let mut common = Vec::from_iter(counts.into_iter().filter(|it| it.1 >= LEAST_ROWS));
        common.sort_unstable_by_key(|&(code, rows)| (std::cmp::Reverse(rows), labels.get(code)));
        let bins: HashMap<u32, u8> = common.iter().map(|it| it.0).zip(2..BINS as u8).collect();
        let bin = |code| bins.get(&code).copied().unwrap_or(u8::from(code != NULL_CODE));
        Self::varying(codes.map(bin).collect(), false)
    }

    fn varying(bins: Vec<u8>, is_ordered: bool) -> Option<Self> {
        bins.iter().any(|&it| it != bins[0]).then_some(Self { bins, is_ordered })
    }
}

impl Output {
    pub fn of_class(is_member: impl Iterator<Item = bool>) -> Self {
        Self { values: is_member.map(f32::from).collect(), is_class: true }
    }

    /// The values are scaled to between 0 and 1, with the most extreme ones clamped, so that a few
    /// rows do not choose the columns.
    pub fn of_quantity(values: Vec<f64>) -> Self {
        let mut sorted = values.clone();
        sorted.sort_unstable_by(f64::total_cmp);
        let inner = |far: usize| Some([*sorted.get(far)?, sorted[sorted.len() - 1 - far]]);
        let ends = inner(sorted.len() / 200).filter(|it| it[0] < it[1]).or(inner(0));
        let [low, high] = ends.unwrap_or_default();
        let scaled = values
            .iter()
            .map(|it| (it.clamp(low, high) - low) / (high - low).max(f64::MIN_POSITIVE));
        Self { values: scaled.map(|it| it as f32).collect(), is_class: false }
    }
}

impl<'a> Additive<'a> {
    pub fn new(output: &'a Output, weights: &'a [f32]) -> Self {
        let sum: f64 =
            output.values.iter().zip(weights).map(|(it, weight)| f64::from(it * weight)).sum();
        let mean = (sum / weights.len() as f64) as f32;
        let start =
            if output.is_class { libm::logf((mean + 1e-6) / (1.0 + 1e-6 - mean)) } else { mean };
        let (scores, gradients) = (vec![start; weights.len()], vec![[0.0; 2]; weights.len()]);
        let mut model = Self { output, weights, scores, gradients, noise: 1.0 };
        model.renew_gradients();
        model
    }

    fn renew_gradients(&mut self) {
        let rows = self.scores.iter().zip(&self.output.values).zip(self.weights);
        let (mut squares, mut curvatures) = (1e-30, 1e-30);
        for (pair, ((&score, value), weight)) in self.gradients.iter_mut().zip(rows) {
            let (mean, curvature) = match self.output.is_class {
                true => {
                    let chance = 1.0 / (1.0 + libm::expf(-score));
                    (chance, (chance * (1.0 - chance)).max(1e-4))
                }
                false => (score, 1.0),
            };
            *pair = [weight * (value - mean), weight * curvature];
            (squares, curvatures) =
                (squares + f64::from(pair[0] * pair[0]), curvatures + f64::from(pair[1]));
        }
        self.noise = (squares / curvatures) as f32;
    }

    pub fn add(&mut self, column: &Binned, steps: &Steps) {
        for (score, &bin) in self.scores.iter_mut().zip(&column.bins) {
            *score += RATE * steps.by_bin[usize::from(bin) % BINS].clamp(-4.0, 4.0);
        }
        self.renew_gradients();
    }

    /// The sums of the gradients and curvatures in each bin.
    fn histogram(&self, column: &Binned) -> [[f32; 2]; BINS] {
        // Four separate sums: neighbouring rows often share a bin, and each addition would wait for
        // the one before.
        let mut lanes = [[[0.0f32; 2]; BINS]; 4];
        let ((bins, last_bins), (pairs, last_pairs)) =
            (column.bins.as_chunks::<4>(), self.gradients.as_chunks::<4>());
        let add =
            |sums: &mut [f32; 2], pair: &[f32; 2]| *sums = [sums[0] + pair[0], sums[1] + pair[1]];
        for (bins, pairs) in bins.iter().zip(pairs) {
            for lane in 0..4 {
                add(&mut lanes[lane][usize::from(bins[lane]) % BINS], &pairs[lane]);
            }
        }
        let [mut sums, others @ ..] = lanes;
        last_bins
            .iter()
            .zip(last_pairs)
            .for_each(|(&bin, pair)| add(&mut sums[usize::from(bin)], pair));
        others
            .iter()
            .for_each(|lane| sums.iter_mut().zip(lane).for_each(|(sums, it)| add(sums, it)));
        sums
    }

    pub fn steps(&self, column: &Binned) -> Steps {
        let (mut sums, mut steps) = (self.histogram(column), Steps::default());
        for taken in 0..MOST_THRESHOLDS {
            let (gain, inside, [within, beyond]) = best_split(&sums, column.is_ordered);
            let gain = gain / self.noise - if taken == 0 { 0.0 } else { THRESHOLD_PRICE };
            if gain <= 0.0 {
                break;
            }
            steps.gain += gain;
            for (bin, (total, sums)) in steps.by_bin.iter_mut().zip(&mut sums).enumerate() {
                let step = if inside >> bin & 1 == 1 { within } else { beyond };
                *total += step;
                sums[0] -= step * sums[1];
            }
        }
        steps
    }

    /// Like the steps' gain, but with the standard error that clusters of rows give.
    pub fn evidence(&self, column: &Binned, steps: &Steps, cluster_ends: &[u32]) -> f32 {
        let (mut start, mut total, mut squares) = (0, 0.0, 1e-60);
        for &end in cluster_ends {
            let rows = column.bins[start..end as usize].iter().zip(&self.gradients[start..]);
            let sum: f32 =
                rows.map(|(&bin, pair)| steps.by_bin[usize::from(bin) % BINS] * pair[0]).sum();
            (start, total, squares) =
                (end as usize, total + f64::from(sum), squares + f64::from(sum).powi(2));
        }
        steps.gain.min((total * total / squares) as f32)
    }

    /// How evenly the periods share the steps' gain: 1 if all gain alike, and 1/n if one of n gains all.
    pub fn steadiness(&self, column: &Binned, steps: &Steps, periods: &[u8]) -> f32 {
        let mut sums = [None; PERIODS];
        for ((&bin, pair), &period) in column.bins.iter().zip(&self.gradients).zip(periods) {
            *sums[usize::from(period) % PERIODS].get_or_insert(0.0) +=
                steps.by_bin[usize::from(bin) % BINS] * pair[0];
        }
        let sums = || sums.iter().flatten();
        sums().sum::<f32>().powi(2) / sums().map(|it| it * it).sum::<f32>() / sums().count() as f32
    }
}

/// The gain, the bins of one side as bits, and the steps of that side and the other. NULL may join either end of
/// an order, and a label stands alone.
fn best_split(sums: &[[f32; 2]; BINS], is_ordered: bool) -> (f32, u32, [f32; 2]) {
    let plus = |a: [f32; 2], b: [f32; 2]| [a[0] + b[0], a[1] + b[1]];
    let all = sums.iter().copied().fold([0.0; 2], plus);
    let (mut best, mut below) = ((0.0, 0, [0.0; 2]), [0.0; 2]);
    let mut consider = |side: [f32; 2], bins: u32| {
        let rest = [all[0] - side[0], (all[1] - side[1]).max(0.0)];
        let steps = [side, rest].map(|it| it[0] / (it[1] + RIDGE));
        let gain = steps[0] * side[0] + steps[1] * rest[0] - all[0] * all[0] / (all[1] + RIDGE);
        if gain > best.0 {
            best = (gain, bins, steps);
        }
    };
    consider(sums[0], 1);
    for bin in (1..BINS).filter(|&it| sums[it][1] > 0.0) {
        below = if is_ordered { plus(below, sums[bin]) } else { sums[bin] };
        let bins = if is_ordered { u32::MAX >> (BINS - 1 - bin) & !1 } else { 1 << bin };
        consider(below, bins);
        if is_ordered && sums[0][1] > 0.0 {
            consider(plus(below, sums[0]), bins | 1);
        }
    }
    best
}
