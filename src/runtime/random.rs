//! The one source of randomness.
//!
//! A seed must give the same model in every release, so the generator is a named algorithm and
//! draws are derived from its raw output, not from distributions that `rand` may change.

use rand::{Rng, SeedableRng};

pub type Generator = rand_xoshiro::Xoshiro256PlusPlus;

/// One of a seed's independent streams. Parallel work takes a stream per task, not per thread.
pub fn generator(seed: u64, stream: u64) -> Generator {
    Generator::seed_from_u64(hash(seed, stream))
}

/// A well-mixed value that depends only on `seed` and `index`.
#[inline(always)]
pub fn hash(seed: u64, index: u64) -> u64 {
    let mix = |value| rand_xoshiro::SplitMix64::seed_from_u64(value).next_u64();
    mix(mix(seed) ^ index)
}

/// Uniform in `0..bound`, to within `bound` / 2⁶⁴.
#[inline(always)]
pub fn below(rng: &mut impl Rng, bound: usize) -> usize {
    ((u128::from(rng.next_u64()) * bound as u128) >> 64) as usize
}

/// Uniform in [0, 1).
#[inline(always)]
pub fn unit(rng: &mut Generator) -> f64 {
    (rng.next_u64() >> 11) as f64 / (1u64 << 53) as f64
}

/// The cheapest hash. Its highest bits are the best, and spread consecutive integers evenly.
#[inline(always)]
pub fn spread(word: u64) -> u64 {
    word.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
