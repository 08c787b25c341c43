//! A small context of the rows that the rules so far explain worst.
//!
//! Its objects are a sample of rows with positive gradients followed by as many with negative ones,
//! and its attributes are a fresh choice of thresholds, labels and items.

use std::ops::Range;

use rand::Rng;
use rayon::prelude::*;

use super::Tuning;
use crate::fca::bits;
use crate::learn::weighted::data::{
    Column, Data, PACKED_ROWS, Probe, RareItems, Source, Values, packed_position,
};
use crate::runtime::random::{self, Generator};
use crate::runtime::simd::{self, Aligned, aligned};
use crate::scale::{Attribute, Axis, Nulls, Test};

/// The rows that a thread should gather for it to be worth waking.
const GATHERED_PER_TASK: usize = 4096;

#[derive(Clone, Copy)]
pub struct Candidate {
    pub attribute: Attribute,
    /// The test that exactly the other rows pass, if there is one.
    pub opposite: Option<Test>,
    /// The column of sampled levels that it tests. Rare items follow with a number each.
    pub probe: usize,
    /// Whether the feature has more levels than a sample has tests for.
    pub is_fine: bool,
    /// The sides whose rules may have it.
    pub sides: [bool; 2],
}

/// A candidate or its opposite.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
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

    /// What turns a word of the candidate's column into the literal's.
    #[inline(always)]
    pub fn flip(self) -> u64 {
        u64::from(self.is_opposite()).wrapping_neg()
    }
}

/// A rare item that leans to one side. Few seeds have it, so a search should start there.
pub struct Anchor {
    pub candidate: usize,
    strength: f32,
}

#[derive(Clone, Copy)]
pub struct SampleSize {
    /// The most rows on either side of a sample. They fill whole packed blocks.
    pub rows: usize,
    /// The thresholds or labels of a fine feature.
    pub tests: usize,
}

impl SampleSize {
    /// The rows on either side of a sample, for a table of so many `rows`.
    pub fn rows_for(rows: f64, tuning: &Tuning) -> usize {
        ((rows * tuning.sampled_share) as usize)
            .clamp(1, tuning.most_sample)
            .next_multiple_of(PACKED_ROWS)
    }
}

pub struct Sample<'a> {
    data: &'a Data<'a>,
    tuning: &'a Tuning,
    size: SampleSize,
    pub candidates: Vec<Candidate>,
    /// For each side, the strongest first.
    pub anchors: [Vec<Anchor>; 2],
    /// The words of a column; each side has half of them.
    pub words: usize,
    columns: Aligned<u64>,
    /// The sampled levels of each probe.
    levels: Aligned<u8>,
    /// Where each probe's candidates end.
    ends: Vec<usize>,
}

impl<'a> Sample<'a> {
    pub fn new(data: &'a Data, size: SampleSize, tuning: &'a Tuning) -> Self {
        let ((candidates, anchors, ends), columns, levels) =
            (Default::default(), aligned(0), aligned(0));
        Self { data, tuning, size, candidates, anchors, words: 0, columns, levels, ends }
    }

    /// The most memory that the sample can allocate.
    pub fn most_bytes(&self) -> usize {
        let (data, rows) = (self.data, 2 * self.size.rows);
        let of_items =
            |it: &RareItems| self.tuning.rare_items * rows / 8 + 12 * it.attributes.len();
        let of_probe = rows + (2 * self.size.tests + 1) * (rows / 8 + 128);
        // A learned order is in the samples of only one output of one learner.
        let is_shared = |it: &&Probe| data.columns[it.feature].learned.is_none();
        let shared = data.probes.iter().filter(is_shared).count();
        data.probes.len().min(2 * shared) * of_probe + data.rare.iter().map(of_items).sum::<usize>()
    }

    pub fn max_conditions(&self) -> usize {
        self.data.constraints.max_conditions
    }

    pub fn attribute(&self, literal: Literal) -> Attribute {
        let Candidate { attribute, opposite, .. } = self.candidates[literal.candidate()];
        let test = opposite.filter(|_| literal.is_opposite()).unwrap_or(attribute.test);
        Attribute { test, ..attribute }
    }

    /// Keeps the `objects` that have a literal.
    #[inline(always)]
    pub fn narrow(&self, objects: &mut [u64], literal: Literal) {
        let (column, flip) = (self.column(literal.candidate()), literal.flip());
        objects.iter_mut().zip(column).for_each(|(word, column)| *word &= column ^ flip);
    }

    /// The candidate or its opposite, if the object has one of them and its side may.
    #[inline(always)]
    pub fn literal_of(&self, candidate: usize, object: usize) -> Option<Literal> {
        let is_opposite = !bits::contains(self.column(candidate), object);
        let Candidate { opposite, sides, .. } = self.candidates[candidate];
        ((!is_opposite | opposite.is_some()) & sides[usize::from(object >= 32 * self.words)])
            .then_some(Literal::new(candidate, is_opposite))
    }

    /// The candidates of each probe, and then each rare item.
    #[inline(always)]
    pub fn by_probe(&self) -> impl Iterator<Item = Range<usize>> {
        let mut start = 0;
        self.ends.iter().map(move |&end| std::mem::replace(&mut start, end)..end)
    }

    /// The objects that have a candidate.
    #[inline(always)]
    pub fn column(&self, candidate: usize) -> &[u64] {
        &self.columns[candidate * self.words..][..self.words]
    }

    /// The sampled levels behind a candidate of an ordered feature.
    pub fn levels(&self, candidate: usize) -> &[u8] {
        let probe = self.candidates[candidate].probe;
        &self.levels[probe * self.words * 64..][..self.words * 64]
    }

    pub fn fill(
        &mut self,
        positions: &[u32],
        probes: &[Probe],
        allowed: &[bool],
        rng: &mut Generator,
    ) {
        let data = self.data;
        self.anchors.iter_mut().for_each(Vec::clear);
        self.words = positions.len() / 64;
        self.candidates.clear();
        self.ends.clear();
        // The same rows give every feature its thresholds, so those of correlated features meet.
        let pick = |_| positions[random::below(rng, positions.len())];
        let pivots: Vec<u32> = (0..self.size.tests).map(pick).collect();
        for probe in probes {
            self.choose_tests(data, *probe, &pivots, rng);
            self.ends.push(self.candidates.len());
        }
        self.gather_and_pack(probes, positions);
        for items in
            data.rare.iter().filter(|it| it.attributes.iter().any(|it| allowed[it.feature]))
        {
            self.add_sparse_items(items, positions, allowed);
        }
        for anchors in &mut self.anchors {
            anchors.sort_by(|a, b| b.strength.total_cmp(&a.strength));
        }
    }

    fn choose_tests(&mut self, data: &Data, probe: Probe, pivots: &[u32], rng: &mut Generator) {
        let Column { feature, values, is_complete, common, .. } = &data.columns[probe.feature];
        let is_bound = data.constraints.monotone.binds(feature.column);
        let mut add = |test, opposite: Option<Test>| {
            // Under a constraint a test and its opposite are for different sides.
            for test in [test].into_iter().chain(opposite.filter(|_| is_bound)) {
                let attribute = Attribute { feature: probe.feature, test };
                self.candidates.push(Candidate {
                    attribute,
                    opposite: opposite.filter(|_| !is_bound),
                    probe: self.ends.len(),
                    is_fine: probe.is_fine,
                    sides: data.sides_of(attribute),
                });
            }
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
        let chosen = match probe.is_fine {
            true => choose_levels(levels, count, !is_nominal, pivots, rng),
            false => [(1 << count) - 1, 0, 0, 0],
        };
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

    fn gather_and_pack(&mut self, probes: &[Probe], positions: &[u32]) {
        let Self { data, candidates, words, columns, levels, ends, .. } = self;
        columns.resize(columns.len().max(candidates.len() * *words), 0);
        levels.resize(levels.len().max(probes.len() * positions.len()), 0);
        let (mut candidates, mut columns, mut levels) =
            (&candidates[..], &mut columns[..], &mut levels[..]);
        let (mut tasks, mut first, mut start) = (Vec::with_capacity(probes.len()), 0, 0);
        for probes in probes.chunk_by(Probe::shares_quad) {
            let end = ends[first + probes.len() - 1];
            let (own_candidates, own_columns, own_levels);
            (own_candidates, candidates) = candidates.split_at(end - start);
            (own_columns, columns) = columns.split_at_mut((end - start) * *words);
            (own_levels, levels) = levels.split_at_mut(probes.len() * positions.len());
            tasks.push((first, probes, own_candidates, own_levels, own_columns));
            (first, start) = (first + probes.len(), end);
        }
        let tasks = tasks.into_par_iter().with_min_len(GATHERED_PER_TASK / positions.len());
        tasks.with_max_len(1).for_each(|(first, probes, candidates, sampled, columns)| {
            data.gather(probes, positions, sampled);
            simd::dispatch(
                #[inline(always)]
                || {
                    for (candidate, column) in
                        candidates.iter().zip(columns.chunks_exact_mut(*words))
                    {
                        let levels = &sampled[(candidate.probe - first) * positions.len()..];
                        if let Source::Levels(_, range) = data.source(candidate.attribute) {
                            range.pack(levels, column);
                        }
                    }
                },
            );
        });
    }

    /// Adds the rare items that lean most to one side.
    fn add_sparse_items(&mut self, items: &RareItems, positions: &[u32], allowed: &[bool]) {
        let mut counts = vec![[0u32; 2]; items.attributes.len()];
        for (side, positions) in positions.chunks(positions.len() / 2).enumerate() {
            for &position in positions {
                let items = items.at(position as usize);
                items.iter().for_each(|&item| counts[item as usize][side] += 1);
            }
        }
        let lean = |[a, b]: [u32; 2]| 16 * u64::from(a.abs_diff(b)).pow(2) / u64::from(a + b + 2);
        let leaning = counts.iter().zip(0u32..).filter(|&(counts, item)| {
            counts[0] != counts[1] && allowed[items.attributes[item as usize].feature]
        });
        let mut best: Vec<_> = leaning.map(|(counts, item)| (!lean(*counts), item)).collect();
        if best.len() > self.tuning.rare_items {
            best.select_nth_unstable(self.tuning.rare_items);
            best.truncate(self.tuning.rare_items);
        }
        best.sort_unstable();

        // Items that were not chosen share one spare column, which saves a branch.
        let mut slots = vec![best.len() as u16; items.attributes.len()];
        let start = self.candidates.len() * self.words;
        self.columns.truncate(start);
        for (&(_, item), slot) in best.iter().zip(0..) {
            slots[item as usize] = slot;
            let attribute = items.attributes[item as usize];
            let [a, b] = counts[item as usize].map(|it| it as f32);
            let (candidate, strength) = (self.candidates.len(), (a - b) * (a - b) / (a + b + 1.0));
            self.anchors[usize::from(a < b)].push(Anchor { candidate, strength });
            let probe = self.ends.len();
            self.ends.push(candidate + 1);
            let (opposite, is_fine, sides) = (None, false, [true; 2]);
            self.candidates.push(Candidate { attribute, opposite, probe, is_fine, sides });
        }
        self.columns.resize(start + (best.len() + 1) * self.words, 0);
        for (row, &position) in positions.iter().enumerate() {
            for &item in items.at(position as usize) {
                let column = start + usize::from(slots[item as usize]) * self.words;
                bits::insert(&mut self.columns[column..], packed_position(row));
            }
        }
    }
}

/// The levels of the sampled `pivots`, so that they follow the residuals.
fn choose_levels(
    levels: &[u8],
    count: u32,
    is_ordered: bool,
    pivots: &[u32],
    rng: &mut Generator,
) -> [u64; 4] {
    let (mut chosen, above) = ([0; 4], if is_ordered { rng.next_u64() } else { 0 });
    for (index, &pivot) in pivots.iter().enumerate() {
        // A threshold lies just below or just above its row.
        let level = (usize::from(levels[pivot as usize]) + (above >> index & 1) as usize).min(255);
        // A frequent value would hide all the others.
        let is_repeat = bits::contains(&chosen, level);
        bits::insert(
            &mut chosen,
            if is_repeat { random::below(rng, count as usize) } else { level },
        );
    }
    chosen
}
