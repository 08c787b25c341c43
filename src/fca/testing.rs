//! Seeded inputs for property tests.

use std::sync::{Mutex, PoisonError};

use super::random::{self, Generator};
use super::{BitMatrix, BitSet, Context, Control, simd};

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

/// The results of `test` on the portable path and on the vector path.
pub fn on_both_paths<R>(mut test: impl FnMut() -> R) -> [R; 2] {
    // The switch is global, and tests run side by side.
    static SWITCH: Mutex<()> = Mutex::new(());
    let _held = SWITCH.lock().unwrap_or_else(PoisonError::into_inner);
    [true, false].map(|portable| {
        simd::set_portable_only(portable);
        test()
    })
}
