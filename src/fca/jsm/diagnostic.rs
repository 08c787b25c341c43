//! Diagnostic tests: the minimal sets of columns that determine the class.
//!
//! A set of columns fails if two objects of different classes agree on all of it. So diagnostic
//! tests are the irredundant tests against those pairs' *agree sets*. Few pairs matter, and they
//! are found on demand: the tests against the known pairs are tried on the whole table, and each
//! failure supplies new pairs. A set that passes is minimal, since its subsets fail on known pairs.

use std::sync::Arc;

use foldhash::fast::FixedState;
use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;

use super::examples::Examples;
use super::irredundant::IrredundantTests;
use super::{Limits, Test};
use crate::fca::clarified::{Clarified, Distinct};
use crate::fca::{BitMatrix, BitSet, bits, walk};
use crate::runtime::batches::{self, Batches};
use crate::runtime::{Buffer, Control, Reservation, Result, simd};

/// Rows between two checks for cancellation.
const BLOCK: usize = 1 << 14;

/// A many-valued context. Within a column, and among the classes, equal values have equal codes.
pub struct Table {
    columns: Vec<Vec<u32>>,
    /// One more than each column's largest code.
    radices: Vec<u64>,
    classes: Vec<u32>,
}

impl Table {
    pub fn new(columns: Vec<Vec<u32>>, classes: Vec<u32>, control: &Control) -> Result<Self> {
        let radix = |codes: &Vec<u32>| {
            control.check().map(|()| u64::from(codes.iter().copied().max().unwrap_or(0)) + 1)
        };
        Ok(Self { radices: columns.iter().map(radix).collect::<Result<_>>()?, columns, classes })
    }

    fn agree_set(&self, a: usize, b: usize) -> BitSet {
        let agree = |&column: &usize| self.columns[column][a] == self.columns[column][b];
        BitSet::from_members(self.columns.len(), (0..self.columns.len()).filter(agree))
    }

    /// Gives two rows the same key exactly when they agree on `columns`.
    fn keys(&self, columns: &BitSet, control: &Control) -> Result<Buffer<u64>> {
        let mut keys = Buffer::default();
        keys.reset(self.classes.len(), control)?;
        let mut bound = 1u64;
        for column in columns.ones() {
            control.check()?;
            let radix = self.radices[column];
            if bound.checked_mul(radix).is_none() {
                bound = renumber(&mut keys, control)?;
            }
            bound *= radix;
            let append = |(key, &code): (&mut u64, &u32)| *key = *key * radix + u64::from(code);
            simd::dispatch(
                #[inline(always)]
                || keys.iter_mut().zip(&self.columns[column]).for_each(append),
            );
        }
        Ok(keys)
    }

    /// The agree sets of some pairs on which `columns` fail, if there are any.
    fn failures(&self, columns: &BitSet, control: &Control) -> Result<Vec<BitSet>> {
        const ENOUGH: usize = 64;
        let keys = self.keys(columns, control)?;
        let (mut latest, _memory) = row_map(keys.len(), control)?;
        let mut failures = Vec::new();
        for (row, &key) in keys.iter().enumerate() {
            if row % BLOCK == 0 {
                control.check()?;
            }
            let other = latest.insert(key, row as u32).map_or(row, |other| other as usize);
            if self.classes[other] != self.classes[row] {
                failures.push(self.agree_set(other, row));
                if failures.len() == ENOUGH {
                    break;
                }
            }
        }
        Ok(failures)
    }
}

/// A map with room for `rows` keys.
fn row_map(rows: usize, control: &Control) -> Result<(HashMap<u64, u32, FixedState>, Reservation)> {
    const BYTES_PER_ROW: usize = 40;
    let memory = control.reserve(rows * BYTES_PER_ROW)?;
    Ok((HashMap::with_capacity_and_hasher(rows, FixedState::default()), memory))
}

/// Makes the keys small without changing which are equal, and returns a bound on them.
fn renumber(keys: &mut [u64], control: &Control) -> Result<u64> {
    let (mut numbers, _memory) = row_map(keys.len(), control)?;
    for block in keys.chunks_mut(BLOCK) {
        control.check()?;
        for key in block {
            let next = numbers.len() as u32;
            *key = u64::from(*numbers.entry(*key).or_insert(next));
        }
    }
    Ok(numbers.len() as u64)
}

struct Refinement {
    table: Table,
    max_length: usize,
    control: Control,
    /// The agree sets known so far. None contains another.
    agree_sets: Vec<BitSet>,
    /// How many agree sets the running search started with, and how many have been found since.
    searched: usize,
    learned: usize,
    search: Batches<Test>,
    untried: Vec<Test>,
    reported: HashSet<BitSet, FixedState>,
    memory: Reservation,
}

impl Refinement {
    fn restart(&mut self) -> Result<()> {
        (self.searched, self.learned) = (self.agree_sets.len(), 0);
        self.untried.clear();
        self.search = batches::of(Vec::new());
        let all = BitSet::full(self.table.columns.len());
        let negatives = self.agree_sets.iter().map(|set| &**set);
        let examples =
            Examples::new([&*all].into_iter(), negatives, &all, Limits::default(), &self.control)?;
        let tree = IrredundantTests {
            examples: Arc::new(examples),
            within: all,
            max_length: self.max_length,
        };
        // A fixed number of walkers: which agree sets are learned depends on the batches, so the
        // batches must not depend on the free memory.
        self.search = walk::batches_by(tree, |_| 4, &self.control);
        Ok(())
    }

    fn is_refuted(&self, columns: &BitSet) -> bool {
        self.agree_sets.iter().rev().any(|agreed| bits::is_subset(columns, agreed))
    }

    fn learn(&mut self, mut failures: Vec<BitSet>) -> Result<()> {
        failures.sort_by_cached_key(|agreed| std::cmp::Reverse(agreed.count()));
        for agreed in failures {
            self.control.check()?;
            if !self.is_refuted(&agreed) {
                self.agree_sets.retain(|known| !bits::is_subset(known, &agreed));
                self.agree_sets.push(agreed);
                self.learned += 1;
            }
        }
        Ok(())
    }

    /// Tries a few candidates on the table, and returns those that pass.
    fn try_some(&mut self) -> Result<Vec<BitSet>> {
        /// The candidates tried together. The number is fixed, so that the agree sets learned do
        /// not depend on the number of threads.
        const AT_ONCE: usize = 8;
        let mut candidates = Vec::new();
        while candidates.len() < AT_ONCE
            && let Some(Test { attributes, .. }) = self.untried.pop()
        {
            self.control.check()?;
            if !self.reported.contains(&attributes) && !self.is_refuted(&attributes) {
                candidates.push(attributes);
            }
        }
        let (table, control) = (&self.table, &self.control);
        let outcomes = candidates.par_iter().map(|columns| table.failures(columns, control));
        let outcomes = outcomes.collect::<Result<Vec<_>>>()?;
        let mut passed = Vec::new();
        for (columns, failures) in candidates.into_iter().zip(outcomes) {
            if failures.is_empty() {
                self.reported.insert(columns.clone());
                passed.push(columns);
            }
            self.learn(failures)?;
        }
        let bytes_per_set = 3 * size_of::<BitSet>() + self.table.columns.len() / 8 + 32;
        self.memory.resize((self.reported.len() + self.agree_sets.len()) * bytes_per_set)?;
        Ok(passed)
    }

    fn step(&mut self) -> Result<Option<Vec<BitSet>>> {
        // Searching again only when the known agree sets have doubled keeps the repeated work
        // small.
        if self.learned > self.searched {
            self.restart()?;
        }
        if self.untried.is_empty() {
            match self.search.next() {
                Some(candidates) => self.untried = candidates?,
                None if self.learned == 0 => return Ok(None),
                None => self.restart()?,
            }
        }
        self.try_some().map(Some)
    }
}

/// The minimal sets of at most `max_length` columns on which no objects of different classes agree.
pub fn diagnostic_tests(
    table: Table,
    max_length: usize,
    control: &Control,
) -> Result<Batches<BitSet>> {
    let mut refinement = Refinement {
        table,
        max_length,
        control: control.clone(),
        agree_sets: Vec::new(),
        searched: 0,
        learned: 0,
        search: batches::of(Vec::new()),
        untried: Vec::new(),
        reported: HashSet::default(),
        memory: control.reserve(0)?,
    };
    refinement.restart()?;
    Ok(batches::from_fn(move || refinement.step()))
}

/// Two objects, as an object of the indiscernibility context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pair {
    pub objects: [u32; 2],
    pub same_class: bool,
}

/// The pairs of objects with the columns that they agree on. Its irredundant tests for the pairs
/// of the same class are the table's diagnostic tests.
///
/// This is the paper's Figure 2 with one correction: each object is also paired with itself, or
/// else a diagnostic test that tells all objects apart would have no positive example.
pub fn indiscernibility(table: &Table, control: &Control) -> Result<(Vec<Pair>, BitMatrix)> {
    let (objects, width) = (table.classes.len(), table.columns.len());
    let count = objects.saturating_mul(objects + 1) / 2;
    let bytes =
        BitMatrix::bytes_for(count, width).saturating_add(count.saturating_mul(size_of::<Pair>()));
    let _memory = control.reserve(bytes.saturating_mul(3))?;
    let all_pairs = (0..objects).flat_map(|a| (a..objects).map(move |b| (a, b)));
    let mut conflicts = BitMatrix::new(0, width);
    for (a, b) in all_pairs.clone().filter(|&(a, b)| table.classes[a] != table.classes[b]) {
        control.check()?;
        conflicts.push(&table.agree_set(a, b));
    }
    let conflicts = Distinct::new(conflicts.rows(), &BitSet::full(width), control)?;
    let conflicts = Clarified::new(&conflicts, 1, control)?;
    let (mut pairs, mut rows) = (Vec::new(), BitMatrix::new(0, width));
    for (a, b) in all_pairs {
        control.check()?;
        let (agreed, same_class) = (table.agree_set(a, b), table.classes[a] == table.classes[b]);
        if !same_class || conflicts.support(&agreed, control)? == 0 {
            pairs.push(Pair { objects: [a as u32, b as u32], same_class });
            rows.push(&agreed);
        }
    }
    Ok((pairs, rows))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fca::jsm::Class;
    use crate::fca::{Context, naive};
    use crate::runtime::random;

    /// Codes are multiples of `spread`, which can make keys overflow.
    fn random_table(seed: u64, rows: usize, columns: usize, spread: u32) -> Table {
        let rng = &mut random::generator(seed, 5);
        let mut column = |values: usize| {
            let values = 1 + random::below(rng, values);
            (0..rows).map(|_| random::below(rng, values) as u32 * spread).collect()
        };
        let columns = (0..columns).map(|_| column(3 + rows / 4)).collect();
        Table::new(columns, column(3), &Control::unlimited()).unwrap()
    }

    fn naive_tests(table: &Table) -> Vec<BitSet> {
        let determines = |columns: &BitSet| {
            let mut class_of = std::collections::BTreeMap::new();
            table.classes.iter().enumerate().all(|(row, class)| {
                let values =
                    Vec::from_iter(columns.ones().map(|column| table.columns[column][row]));
                *class_of.entry(values).or_insert(class) == class
            })
        };
        naive::minimal(&Vec::from_iter(naive::subsets(table.columns.len()).filter(determines)))
    }

    #[test]
    fn diagnostic_tests_follow_their_definition() {
        for seed in 0..3000 {
            let (rows, columns) =
                if seed % 100 == 0 { (200, 10) } else { (seed as usize % 17, seed as usize % 7) };
            let table = random_table(seed, rows, columns, [1, 1, 50_000_000][seed as usize % 3]);
            let max_length = [usize::MAX, usize::MAX, 0, 2, 3][seed as usize / 7 % 5];
            let mut expected = naive_tests(&table);
            expected.retain(|test| test.count() <= max_length);
            let answer = diagnostic_tests(table, max_length, &Control::unlimited()).unwrap();
            assert_eq!(naive::sorted(answer), expected, "seed {seed}");
        }
    }

    #[test]
    fn the_irredundant_tests_of_the_pairs_are_the_diagnostic_tests() {
        let control = Control::unlimited();
        for seed in 0..2000 {
            let table = random_table(seed, 1 + seed as usize % 11, seed as usize % 7, 1);
            let (pairs, rows) = indiscernibility(&table, &control).unwrap();
            let same = BitSet::from_members(
                pairs.len(),
                (0..pairs.len()).filter(|&at| pairs[at].same_class),
            );
            let context = Context::from_rows(rows, &control).unwrap();
            let tests =
                Class::new(&context, (&same, &same.complement()), Limits::default(), &control)
                    .unwrap()
                    .irredundant_tests();
            assert_eq!(
                naive::sorted(batches::map(tests, |test| test.attributes)),
                naive_tests(&table)
            );
        }
    }

    #[test]
    fn the_order_does_not_depend_on_the_threads() {
        let tests =
            || diagnostic_tests(random_table(3, 60, 16, 1), usize::MAX, &Control::unlimited());
        let [one, two, five] = naive::on_thread_counts(|| naive::in_order(tests().unwrap()));
        assert!(one.len() > 100 && one == two && one == five);
    }
}
