//! Small contexts, and slow implementations of the definitions to test the exact queries against.

use std::collections::BTreeSet;

use super::testing::random_set;
use super::{BitMatrix, BitSet, Context, bits};
use crate::runtime::Control;
use crate::runtime::batches::{self, Batches};
use crate::runtime::random::{self, Generator};

/// A context of up to 7 attributes. Empty, full and repeated rows and columns are common, and some
/// have more objects than a word has bits.
pub fn small_context(rng: &mut Generator) -> Context {
    let attributes = random::below(rng, 8);
    let bound = [4, 12, 12, 30, 200][random::below(rng, 5)];
    let objects = random::below(rng, bound);
    let density = [0.15, 0.4, 0.6, 0.85][random::below(rng, 4)];
    repetitive_context(rng, objects, attributes, density)
}

/// A random context in which a fifth of the rows repeat an earlier one.
pub fn repetitive_context(
    rng: &mut Generator,
    objects: usize,
    attributes: usize,
    density: f64,
) -> Context {
    let mut rows = BitMatrix::new(0, attributes);
    for object in 0..objects {
        let row = match object > 0 && random::unit(rng) < 0.2 {
            true => BitSet::from_words(attributes, rows.row(random::below(rng, object))),
            false => random_set(rng, attributes, density),
        };
        rows.push(&row);
    }
    Context::from_rows(rows, &Control::unlimited()).unwrap()
}

pub fn subsets(universe: usize) -> impl Iterator<Item = BitSet> + Clone {
    (0..1 << universe).map(move |word| BitSet::from_words(universe, &[word]))
}

pub fn is_proper_subset(a: &BitSet, b: &BitSet) -> bool {
    a != b && bits::is_subset(a, b)
}

/// The members of `sets` that contain no other.
pub fn minimal(sets: &[BitSet]) -> Vec<BitSet> {
    let is_minimal = |set: &&BitSet| !sets.iter().any(|other| is_proper_subset(other, set));
    sets.iter().filter(is_minimal).cloned().collect()
}

/// Every intersection of rows.
pub fn intents(context: &Context) -> BTreeSet<BitSet> {
    let mut intents = BTreeSet::from([BitSet::full(context.attributes())]);
    for row in context.rows().rows() {
        for mut intent in intents.iter().cloned().collect::<Vec<_>>() {
            bits::intersect(&mut intent, row);
            intents.insert(intent);
        }
    }
    intents
}

pub fn in_order<T>(answer: Batches<T>) -> Vec<T> {
    batches::collect(answer, 0, &Control::unlimited()).unwrap()
}

pub fn sorted<T: Ord>(answer: Batches<T>) -> Vec<T> {
    let mut items = in_order(answer);
    items.sort();
    items
}

/// The results of `test` with 1, 2 and 5 threads.
pub fn on_thread_counts<R: Send>(test: impl Fn() -> R + Sync) -> [R; 3] {
    [1, 2, 5].map(|count| {
        rayon::ThreadPoolBuilder::new().num_threads(count).build().unwrap().install(&test)
    })
}

/// Object `g` has every attribute but `g`, so every set of attributes is an intent.
pub fn contranominal(size: usize) -> Context {
    let mut rows = BitMatrix::new(0, size);
    (0..size).for_each(|g| rows.push(&BitSet::from_members(size, [g]).complement()));
    Context::from_rows(rows, &Control::unlimited()).unwrap()
}
