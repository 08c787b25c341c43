//! The Shapley values of conditions in a sum of weighted conjunctions.
//!
//! Let a row meet condition i or not (aᵢ is 1 or 0), and an unknown one meet it by the chance pᵢ.
//! A conjunction of weight w then gives it w (aᵢ − pᵢ) ∫₀¹ ∏ⱼ≠ᵢ (pⱼ + t (aⱼ − pⱼ)) dt, by Owen,
//! "Multilinear extensions of games" (1972). The integrand is a polynomial, so Gauss–Legendre
//! quadrature is exact.

use std::array::from_fn;
use std::f64::consts::PI;

use crate::runtime::{checkpoint, simd};

const LANES: usize = 8;
/// The most nodes of the quadrature, which is exact for twice as many conditions. The values in a
/// longer conjunction are adjusted to add up.
const MOST_NODES: usize = 16;

type Lanes = [f64; LANES];

pub struct Conjunction {
    pub class: usize,
    pub weight: f64,
    /// Each condition with its chance pᵢ.
    pub conditions: Vec<(u32, f64)>,
}

/// Conjunctions of one class and length, one in each lane. Idle lanes have the weight 0.
struct Block {
    class: usize,
    length: usize,
    weights: Lanes,
}

/// A condition in each lane.
#[derive(Default)]
struct Step {
    chances: Lanes,
    conditions: [u32; LANES],
}

#[derive(Clone, Copy, Default)]
struct Work {
    /// aᵢ − pᵢ
    surprise: Lanes,
    product_before: Lanes,
    integral: Lanes,
}

pub struct Game {
    blocks: Vec<Block>,
    /// The steps of all blocks, one block after another.
    steps: Vec<Step>,
    /// For each count of nodes, their places and weights.
    quadratures: Vec<Vec<(f64, f64)>>,
}

impl Game {
    pub fn new(mut conjunctions: Vec<Conjunction>) -> Self {
        let shape = |it: &Conjunction| (it.conditions.len(), it.class);
        conjunctions.retain(|it| !it.conditions.is_empty());
        conjunctions.sort_by_key(shape);
        let (mut blocks, mut steps) = (Vec::new(), Vec::new());
        for alike in conjunctions.chunk_by(|a, b| shape(a) == shape(b)) {
            for members in alike.chunks(LANES) {
                let (length, class) = shape(&members[0]);
                let weights = from_fn(|lane| members.get(lane).map_or(0.0, |it| it.weight));
                blocks.push(Block { class, length, weights });
                steps.extend((0..length).map(|place| {
                    let own = from_fn(|lane| members[lane % members.len()].conditions[place]);
                    Step { conditions: own.map(|it| it.0), chances: own.map(|it| it.1) }
                }));
            }
        }
        Self { blocks, steps, quadratures: (0..=MOST_NODES).map(gauss_legendre).collect() }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.blocks) + size_of_val(&*self.steps)
    }

    /// The value of each condition, given which are `met` and a factor for each class's weights.
    pub fn values(&self, met: &[f64], factors: &[f64]) -> Vec<f64> {
        let mut values = vec![0.0; met.len()];
        let mut work = vec![Work::default(); self.blocks.last().map_or(0, |it| it.length)];
        let mut rest = &self.steps[..];
        for blocks in self.blocks.chunks(256) {
            checkpoint();
            simd::dispatch(
                #[inline(always)]
                || {
                    for block in blocks {
                        let steps = rest.split_off(..block.length).unwrap_or_default();
                        let nodes = &self.quadratures[block.length.div_ceil(2).min(MOST_NODES)];
                        let weights = from_fn(|it| block.weights[it] * factors[block.class]);
                        play(steps, weights, nodes, met, &mut work[..steps.len()], &mut values);
                    }
                },
            );
        }
        values
    }
}

#[inline(always)]
fn play(
    steps: &[Step],
    weights: Lanes,
    nodes: &[(f64, f64)],
    met: &[f64],
    work: &mut [Work],
    values: &mut [f64],
) {
    for (step, work) in steps.iter().zip(&mut *work) {
        for lane in 0..LANES {
            work.surprise[lane] = met[step.conditions[lane] as usize] - step.chances[lane];
        }
        work.integral = [0.0; LANES];
    }
    for &(t, width) in nodes {
        let mut product = [width; LANES];
        for (step, work) in steps.iter().zip(&mut *work) {
            work.product_before = product;
            product = from_fn(|it| product[it] * (step.chances[it] + t * work.surprise[it]));
        }
        product = weights;
        for (step, work) in steps.iter().zip(&mut *work).rev() {
            work.integral = from_fn(|it| work.integral[it] + work.product_before[it] * product[it]);
            product = from_fn(|it| product[it] * (step.chances[it] + t * work.surprise[it]));
        }
    }
    if steps.len() > 2 * MOST_NODES {
        (0..LANES).for_each(|lane| settle(steps, weights[lane], met, work, lane));
    }
    for (step, work) in steps.iter().zip(&*work) {
        let own: Lanes = from_fn(|lane| work.surprise[lane] * work.integral[lane]);
        for lane in 0..LANES {
            values[step.conditions[lane] as usize] += own[lane];
        }
    }
}

/// Shares out what the quadrature missed, in proportion to what it found.
#[cold]
fn settle(steps: &[Step], weight: f64, met: &[f64], work: &mut [Work], lane: usize) {
    let fires: f64 = steps.iter().map(|it| met[it.conditions[lane] as usize]).product();
    let expected: f64 = steps.iter().map(|it| it.chances[lane]).product();
    let found = work.iter().map(|it| it.surprise[lane] * it.integral[lane]);
    let missed = weight * (fires - expected) - found.clone().sum::<f64>();
    let size: f64 = found.map(f64::abs).sum();
    for work in work.iter_mut().filter(|_| size > 0.0) {
        work.integral[lane] +=
            work.integral[lane].abs() / size * missed * work.surprise[lane].signum();
    }
}

/// The nodes on (0, 1) with their weights: the roots of a Legendre polynomial, by Newton's method.
fn gauss_legendre(count: usize) -> Vec<(f64, f64)> {
    let n = count as f64;
    let node = |index: usize| {
        let (mut x, mut slope) = (libm::cos(PI * (index as f64 + 0.75) / (n + 0.5)), 1.0);
        for _ in 0..8 {
            let (value, before) = (1..=count).fold((1.0, 0.0), |(value, before), degree| {
                let k = degree as f64;
                (((2.0 * k - 1.0) * x * value - (k - 1.0) * before) / k, value)
            });
            slope = n * (x * value - before) / (x * x - 1.0);
            x -= value / slope;
        }
        ((1.0 - x) / 2.0, 1.0 / ((1.0 - x * x) * slope * slope))
    };
    (0..count).map(node).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::random::{self, Generator};
    use crate::runtime::testing::on_all_paths;

    const FACTORS: [f64; 2] = [1.0, -0.25];

    fn random_game(rng: &mut Generator, players: u32) -> (Vec<Conjunction>, Vec<f64>) {
        let conjunction = |index: usize| {
            let mut conditions = Vec::from_iter((0..players).map(|it| (it, random::unit(rng))));
            conditions.retain(|_| random::below(rng, 4) <= index % 4);
            Conjunction { class: index % 3 % 2, weight: random::unit(rng) - 0.5, conditions }
        };
        let conjunctions = (0..40).map(conjunction).collect();
        (conjunctions, (0..players).map(|_| f64::from(random::below(rng, 8) > 1)).collect())
    }

    /// The expected score of a row of which only some conditions are known.
    fn worth(conjunctions: &[Conjunction], met: &[f64], is_known: impl Fn(u32) -> bool) -> f64 {
        let chance =
            |&(it, chance): &(u32, f64)| if is_known(it) { met[it as usize] } else { chance };
        let worth = |it: &Conjunction| {
            FACTORS[it.class] * it.weight * it.conditions.iter().map(chance).product::<f64>()
        };
        conjunctions.iter().map(worth).sum()
    }

    #[test]
    fn values_are_the_mean_gains_over_all_orders() {
        let factorial = |n: u32| (1..=n).map(f64::from).product::<f64>();
        on_all_paths(|| {
            for players in 1..=10 {
                let (conjunctions, met) =
                    random_game(&mut random::generator(players.into(), 0), players);
                let of_set = |set: usize| worth(&conjunctions, &met, |it| set >> it & 1 == 1);
                let worths = Vec::from_iter((0..1 << players).map(of_set));
                let values = Game::new(conjunctions).values(&met, &FACTORS);
                for (player, value) in values.into_iter().enumerate() {
                    let gain = |set: usize| {
                        let orders =
                            factorial(set.count_ones()) * factorial(players - 1 - set.count_ones());
                        (worths[set | 1 << player] - worths[set]) * orders / factorial(players)
                    };
                    let without = (0..worths.len()).filter(|set| set >> player & 1 == 0);
                    assert!((value - without.map(gain).sum::<f64>()).abs() < 1e-12);
                }
            }
        });
    }

    #[test]
    fn the_values_of_long_conjunctions_add_up() {
        for (players, meets_all) in [(32, true), (33, true), (400, true), (400, false)] {
            let (mut conjunctions, mut met) = random_game(&mut random::generator(7, 0), players);
            let chances = conjunctions.iter_mut().flat_map(|it| &mut it.conditions);
            chances.for_each(|(_, chance)| *chance = libm::pow(*chance, 0.01));
            met.iter_mut().filter(|_| meets_all).for_each(|it| *it = 1.0);
            let gain = worth(&conjunctions, &met, |_| true) - worth(&conjunctions, &met, |_| false);
            let total: f64 = Game::new(conjunctions).values(&met, &FACTORS).iter().sum();
            assert!(gain.abs() > 1e-3 && (total - gain).abs() < 1e-12);
        }
    }
}
