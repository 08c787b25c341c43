//! A small context of the rows that the rules so far explain worst.
//!
//! Its objects are a sample of rows with positive gradients followed by as many with negative ones,
//! and its attributes are a fresh choice of thresholds, labels and items.

use rayon::prelude::*;

use super::Tuning;
use super::ranges::{self, DenseRange};
use crate::fca::bits;
use crate::learn::weighted::data::{
    Column, Data, Items, LevelRange, Probe, Source, Values, packed_position,
};
use crate::runtime::random::{self, Generator};
use crate::runtime::simd;
use crate::scale::{Attribute, Axis, Nulls, Test};

/// The bytes that a thread should gather for it to be worth waking.
const GATHERED_PER_TASK: usize = 8192;

#[derive(Clone, Copy)]
pub struct Candidate {
    pub attribute: Attribute,
    /// The test that exactly the other rows pass, if there is one.
    pub opposite: Option<Test>,
    /// The column of sampled levels that it tests; for a rare item, the item.
    pub probe: usize,
}

/// A candidate or its opposite.
#[derive(Clone, Copy, Default)]
pub struct Literal(u32);

impl Literal {
    #[inline(always)]
    pub fn new(candidate: usize, is_opposite: bool) -> Self {
        Self((candidate as u32) << 1 | u32::from(is_opposite))
    }

    #[inline(always)]
    pub fn candidate(self) -> usize {
        self.0 as usize >> 1
    }

    #[inline(always)]
    pub fn is_opposite(self) -> bool {
        self.0 & 1 == 1
    }
}

/// Candidates that stand out together but that few seeds have, so a search should start there.
pub struct Anchor {
    pub candidates: std::ops::Range<usize>,
    strength: f32,
}

pub struct Sample<'a> {
    data: &'a Data<'a>,
    tuning: &'a Tuning,
    pub candidates: Vec<Candidate>,
    /// For each side, the strongest first.
    pub anchors: [Vec<Anchor>; 2],
    /// The words of a column; each side has half of them.
    pub words: usize,
    columns: Vec<u64>,
    /// The sampled levels of each probe.
    levels: Vec<u8>,
    /// Where each probe's candidates end.
    ends: Vec<usize>,
}

impl<'a> Sample<'a> {
    pub fn new(data: &'a Data, tuning: &'a Tuning) -> Self {
        let (candidates, anchors, columns, levels, ends) = Default::default();
        Self { data, tuning, candidates, anchors, words: 0, columns, levels, ends }
    }

    /// What a sample of `rows` rows can allocate.
    pub fn most_bytes(&self, rows: usize) -> usize {
        let data = self.data;
        let of_items = |column: &Column| match &column.values {
            Values::Items(items) => self.tuning.rare_items * rows / 8 + 12 * items.tests.len(),
            Values::Levels(_) => 0,
        };
        let of_probe = rows + (2 * self.tuning.tests_per_feature + 1) * (rows / 8 + 128);
        data.probes.len() * of_probe + data.columns.iter().map(of_items).sum::<usize>()
    }

    pub fn attribute(&self, literal: Literal) -> Attribute {
        let Candidate { attribute, opposite, .. } = self.candidates[literal.candidate()];
        let test = opposite.filter(|_| literal.is_opposite()).unwrap_or(attribute.test);
        Attribute { test, ..attribute }
    }

    /// Keeps the `objects` that have a literal.
    #[inline(always)]
    pub fn narrow(&self, objects: &mut [u64], literal: Literal) {
        let flip = u64::from(literal.is_opposite()).wrapping_neg();
        let column = &self.columns[literal.candidate() * self.words..];
        objects.iter_mut().zip(column).for_each(|(word, column)| *word &= column ^ flip);
    }

    /// One word of each candidate's column.
    #[inline(always)]
    pub fn word_of_each(&self, word: usize) -> impl Iterator<Item = u64> {
        self.columns.chunks_exact(self.words).map(move |column| column[word])
    }

    /// All the columns, each as its two sides of `HALF` words.
    #[inline(always)]
    pub fn sides<const HALF: usize>(&self) -> &[[[u64; HALF]; 2]] {
        self.columns.as_chunks().0.as_chunks().0
    }

    /// The sampled levels behind a candidate of an ordered feature.
    pub fn levels(&self, candidate: usize) -> &[u8] {
        let probe = self.candidates[candidate].probe;
        &self.levels[probe * self.words * 64..][..self.words * 64]
    }

    /// `noise` is the variance that chance gives the lead of one sampled row.
    pub fn fill(&mut self, positions: &[u32], probes: &[Probe], noise: f32, rng: &mut Generator) {
        let Self { data, tuning, .. } = *self;
        self.anchors.iter_mut().for_each(Vec::clear);
        self.words = positions.len() / 64;
        self.candidates.clear();
        self.ends.clear();
        for probe in probes {
            self.choose_tests(data, *probe, positions, rng);
            self.ends.push(self.candidates.len());
        }
        self.gather_and_pack(data, positions);
        let first = random::below(rng, probes.len());
        let in_turn = (first..probes.len()).chain(0..first).map(|at| (at, probes[at].feature));
        let is_fine = |&(_, feature): &(usize, usize)| {
            let axis = &data.columns[feature].feature.axis;
            matches!(axis, Axis::Interval(_)) && axis.levels() as usize > tuning.tests_per_feature
        };
        for (probe, feature) in in_turn.filter(is_fine).take(tuning.range_features) {
            self.add_ranges(data, probe, feature, noise);
        }
        for (feature, column) in data.columns.iter().enumerate() {
            match &column.values {
                Values::Items(items) if items.has_sparse() => {
                    self.add_sparse_items(feature, items, positions);
                }
                _ => {}
            }
        }
        for anchors in &mut self.anchors {
            anchors.sort_by(|a, b| b.strength.total_cmp(&a.strength));
        }
    }

    fn add_ranges(&mut self, data: &Data, probe: usize, index: usize, noise: f32) {
        let feature = &data.columns[index].feature;
        let sampled = &self.levels[probe * self.words * 64..][..self.words * 64];
        let found = ranges::find(sampled, feature.axis.levels(), self.tuning.range_lead);
        for (DenseRange { levels, strength }, anchors) in found.into_iter().zip(&mut self.anchors) {
            if strength < self.tuning.range_evidence * noise {
                continue;
            }
            let first = self.candidates.len();
            let lower = (levels.start > 0).then_some(Test::AtLeast(levels.start));
            let upper = (levels.end < feature.axis.levels()).then_some(Test::Below(levels.end));
            for test in lower.into_iter().chain(upper) {
                let attribute = Attribute { feature: index, test };
                self.candidates.push(Candidate { attribute, opposite: None, probe });
                let start = self.columns.len();
                self.columns.resize(start + self.words, 0);
                simd::dispatch(
                    #[inline(always)]
                    || LevelRange::passing(feature, test).pack(sampled, &mut self.columns[start..]),
                );
            }
            anchors.push(Anchor { candidates: first..self.candidates.len(), strength });
        }
    }

    fn choose_tests(&mut self, data: &Data, probe: Probe, positions: &[u32], rng: &mut Generator) {
        let Column { feature, values, is_complete, common, .. } = &data.columns[probe.feature];
        let mut add = |test, opposite| {
            let attribute = Attribute { feature: probe.feature, test };
            self.candidates.push(Candidate { attribute, opposite, probe: self.ends.len() });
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
        let chosen = choose_levels(
            levels,
            count,
            self.tuning.tests_per_feature,
            !is_nominal,
            positions,
            rng,
        );
        for level in bits::ones(&chosen).map(|level| level as u32).take_while(|&it| it < count) {
            if is_nominal {
                let is_common = bits::contains(common, level as usize);
                add(Test::Equal(level), is_common.then_some(Test::Distinct(level)));
            } else if level > 0 && *is_complete {
                add(Test::AtLeast(level), Some(Test::Below(level)));
            } else if level > 0 {
                add(Test::AtLeast(level), None);
                add(Test::Below(level), None);
            }
        }
    }

    fn gather_and_pack(&mut self, data: &Data, positions: &[u32]) {
        let Self { candidates, words, columns, levels, ends, .. } = self;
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
        if best.len() > self.tuning.rare_items {
            best.select_nth_unstable(self.tuning.rare_items);
            best.truncate(self.tuning.rare_items);
        }
        best.sort_unstable();

        // Items that were not chosen share one spare column, which saves a branch.
        let mut slots = vec![best.len() as u16; items.tests.len()];
        let start = self.columns.len();
        for (&(_, item), slot) in best.iter().zip(0..) {
            slots[item as usize] = slot;
            let attribute = Attribute { feature, test: items.tests[item as usize] };
            let [a, b] = counts[item as usize].map(f32::from);
            let (first, strength) = (self.candidates.len(), (a - b) * (a - b) / (a + b + 1.0));
            self.anchors[usize::from(a < b)]
                .push(Anchor { candidates: first..first + 1, strength });
            self.candidates.push(Candidate { attribute, opposite: None, probe: item as usize });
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
    wanted: usize,
    is_ordered: bool,
    positions: &[u32],
    rng: &mut Generator,
) -> [u64; 4] {
    if count as usize <= wanted {
        return [(1 << count) - 1, 0, 0, 0];
    }
    let mut chosen = [0; 4];
    for draw in 0..wanted {
        let level = levels[positions[random::below(rng, positions.len())] as usize];
        // A threshold lies just below or just above its row.
        let level = (usize::from(level) + usize::from(is_ordered && draw % 2 == 0)).min(255);
        // A frequent value would hide all the others.
        let is_repeat = bits::contains(&chosen, level);
        bits::insert(
            &mut chosen,
            if is_repeat { random::below(rng, count as usize) } else { level },
        );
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
            let last = levels.len() - 1;
            for (sampled, &position) in sampled.iter_mut().zip(positions) {
                *sampled = levels[last.min(position as usize)];
            }
        }
        range.pack(sampled, column);
    }
}
