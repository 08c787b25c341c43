//! A small context of the rows that the rules so far explain worst.
//!
//! Its objects are a sample of one class followed by as large a sample of the other classes, and
//! its attributes are a fresh choice of thresholds, labels and items.

use rayon::prelude::*;

use super::data::{Column, Data, Probe, Source, Values};
use super::items::Items;
use super::levels::packed_position;
use crate::fca::random::{self, Generator};
use crate::fca::{bits, simd};
use crate::scale::{Attribute, Axis, Nulls, Test};

/// The most thresholds or labels of one feature.
const TESTS_PER_FEATURE: usize = 12;
/// The most rare items of one feature.
const SPARSE_ITEMS: usize = 128;
/// The bytes that a thread should gather for it to be worth waking.
const GATHERED_PER_TASK: usize = 8192;

#[derive(Clone, Copy)]
pub struct Candidate {
    pub attribute: Attribute,
    /// The test that exactly the other rows pass, if there is one.
    pub opposite: Option<Test>,
}

#[derive(Default)]
pub struct Sample {
    pub candidates: Vec<Candidate>,
    /// The words of a column; each side has half of them.
    pub words: usize,
    columns: Vec<u64>,
    /// The sampled levels of each probe.
    levels: Vec<u8>,
    /// Where each probe's candidates end.
    ends: Vec<usize>,
}

impl Sample {
    /// What a sample of `rows` rows can allocate.
    pub fn bytes_for(data: &Data, rows: usize) -> usize {
        let of_items = |column: &Column| match &column.values {
            Values::Items(items) => SPARSE_ITEMS * rows / 8 + 12 * items.tests.len(),
            Values::Levels(_) => 0,
        };
        let of_probe = rows + (2 * TESTS_PER_FEATURE + 1) * (rows / 8 + 128);
        data.probes.len() * of_probe + data.columns.iter().map(of_items).sum::<usize>()
    }

    #[inline(always)]
    pub fn column(&self, candidate: usize) -> &[u64] {
        &self.columns[candidate * self.words..][..self.words]
    }

    /// The sampled levels behind a candidate of an ordered feature.
    pub fn levels(&self, candidate: usize) -> &[u8] {
        let probe = self.ends.partition_point(|&end| end <= candidate);
        &self.levels[probe * self.words * 64..][..self.words * 64]
    }

    pub fn fill(&mut self, data: &Data, positions: &[u32], probes: &[Probe], rng: &mut Generator) {
        self.words = positions.len() / 64;
        self.candidates.clear();
        self.ends.clear();
        for probe in probes {
            self.choose_tests(data, *probe, positions, rng);
            self.ends.push(self.candidates.len());
        }
        self.gather_and_pack(data, positions);
        for (feature, column) in data.columns.iter().enumerate() {
            match &column.values {
                Values::Items(items) if items.has_sparse() => {
                    self.add_sparse_items(feature, items, positions);
                }
                _ => {}
            }
        }
    }

    fn choose_tests(&mut self, data: &Data, probe: Probe, positions: &[u32], rng: &mut Generator) {
        let Column { feature, values, is_complete, .. } = &data.columns[probe.feature];
        let mut add = |test, opposite| {
            let attribute = Attribute { feature: probe.feature, test };
            self.candidates.push(Candidate { attribute, opposite });
        };
        let Values::Levels(levels) = values else {
            return probe.item.into_iter().for_each(|item| add(item, None));
        };
        let count = feature.axis.levels();
        let is_nominal = matches!(feature.axis, Axis::Nominal(_));
        if feature.nulls == Nulls::Value {
            add(Test::Null, Some(Test::NotNull));
        } else if is_nominal && *is_complete && count == 2 {
            return add(Test::Equal(0), Some(Test::Equal(1)));
        }
        let chosen = choose_levels(levels, count, !is_nominal, positions, rng);
        for level in bits::ones(&chosen).map(|level| level as u32).take_while(|&it| it < count) {
            if is_nominal {
                add(Test::Equal(level), feature.negations.then_some(Test::Distinct(level)));
            } else if level > 0 && *is_complete {
                add(Test::AtLeast(level), Some(Test::Below(level)));
            } else if level > 0 {
                add(Test::AtLeast(level), None);
                add(Test::Below(level), None);
            }
        }
    }

    fn gather_and_pack(&mut self, data: &Data, positions: &[u32]) {
        let Self { candidates, words, columns, levels, ends } = self;
        columns.resize(candidates.len() * *words, 0);
        levels.resize(ends.len() * positions.len(), 0);
        let (mut rest, mut start) = (&mut columns[..], 0);
        let mut tasks = Vec::with_capacity(ends.len());
        for (&end, levels) in ends.iter().zip(levels.chunks_exact_mut(positions.len())) {
            let columns;
            (columns, rest) = rest.split_at_mut((end - start) * *words);
            tasks.push((&candidates[start..end], levels, columns));
            start = end;
        }
        let tasks = tasks.into_par_iter().with_min_len(GATHERED_PER_TASK / positions.len());
        tasks.for_each(|(candidates, sampled, columns)| {
            simd::dispatch(
                #[inline(always)]
                || pack_probe(data, candidates, positions, sampled, columns),
            );
        });
    }

    /// Adds the rare items that lean most to one side.
    fn add_sparse_items(&mut self, feature: usize, items: &Items, positions: &[u32]) {
        let mut counts = vec![[0u16; 2]; items.tests.len()];
        for (side, positions) in positions.chunks(positions.len() / 2).enumerate() {
            for &position in positions {
                let items = items.sparse_at(position as usize);
                items.iter().for_each(|&item| counts[item as usize][side] += 1);
            }
        }
        let lean = |[a, b]: [u32; 2]| 16 * a.abs_diff(b).pow(2) / (a + b + 2);
        let leaning = counts.iter().zip(0u32..).filter(|(counts, _)| counts[0] != counts[1]);
        let mut best: Vec<_> =
            leaning.map(|(counts, item)| (!lean(counts.map(u32::from)), item)).collect();
        if best.len() > SPARSE_ITEMS {
            best.select_nth_unstable(SPARSE_ITEMS);
            best.truncate(SPARSE_ITEMS);
        }
        best.sort_unstable();

        // Items that were not chosen share one spare column, which saves a branch.
        let mut slots = vec![best.len() as u16; items.tests.len()];
        let start = self.columns.len();
        for (&(_, item), slot) in best.iter().zip(0..) {
            slots[item as usize] = slot;
            let attribute = Attribute { feature, test: items.tests[item as usize] };
            self.candidates.push(Candidate { attribute, opposite: None });
        }
        self.columns.resize(start + (best.len() + 1) * self.words, 0);
        for (row, &position) in positions.iter().enumerate() {
            for &item in items.sparse_at(position as usize) {
                let column = start + usize::from(slots[item as usize]) * self.words;
                bits::insert(&mut self.columns[column..], packed_position(row));
            }
        }
        self.columns.truncate(start + best.len() * self.words);
    }
}

/// All of a few levels, or those of some sampled rows, so that they follow the residuals.
fn choose_levels(
    levels: &[u8],
    count: u32,
    is_ordered: bool,
    positions: &[u32],
    rng: &mut Generator,
) -> [u64; 4] {
    if count as usize <= TESTS_PER_FEATURE {
        return [(1 << count) - 1, 0, 0, 0];
    }
    let mut chosen = [0; 4];
    for draw in 0..TESTS_PER_FEATURE {
        let level = levels[positions[random::below(rng, positions.len())] as usize];
        // A threshold lies just below or just above its row.
        let above = usize::from(is_ordered && draw % 2 == 0);
        bits::insert(&mut chosen, (usize::from(level) + above).min(255));
    }
    chosen
}

#[inline(always)]
fn pack_probe(
    data: &Data,
    candidates: &[Candidate],
    positions: &[u32],
    sampled: &mut [u8],
    columns: &mut [u64],
) {
    let columns = columns.chunks_exact_mut(positions.len() / 64);
    for (index, (candidate, column)) in candidates.iter().zip(columns).enumerate() {
        let Source::Levels(levels, range) = data.source(candidate.attribute) else { continue };
        if index == 0 {
            let eights =
                sampled.as_chunks_mut::<8>().0.iter_mut().zip(positions.as_chunks::<8>().0);
            for (sampled, positions) in eights {
                (0..8).for_each(|lane| sampled[lane] = levels[positions[lane] as usize]);
            }
        }
        range.pack(sampled, column);
    }
}
