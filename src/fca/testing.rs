//! Seeded inputs for property tests.

use super::{BitMatrix, BitSet, Context};
use crate::runtime::Control;
use crate::runtime::random::{self, Generator};

pub fn random_set(rng: &mut Generator, universe: usize, density: f64) -> BitSet {
    BitSet::from_members(universe, (0..universe).filter(|_| random::unit(rng) < density))
}

pub fn random_matrix(rng: &mut Generator, height: usize, width: usize, density: f64) -> BitMatrix {
    let mut matrix = BitMatrix::new(0, width);
    (0..height).for_each(|_| matrix.push(&random_set(rng, width, density)));
    matrix
}

pub fn random_context(
    rng: &mut Generator,
    objects: usize,
    attributes: usize,
    density: f64,
) -> Context {
    let rows = random_matrix(rng, objects, attributes, density);
    Context::from_rows(rows, &Control::unlimited()).unwrap()
}
