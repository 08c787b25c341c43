//! The intent, support and counter-examples of each premise, exact over all rows.
//!
//! An intent starts with all attributes, and each block of rows takes away those that one of its examples
//! lacks. Of nested thresholds only the tightest that is left needs a test, since it implies the others.

use std::hint::select_unpredictable;
use std::ops::Range;
use std::sync::OnceLock;

use rayon::prelude::*;

use super::ModelScale;
use crate::fca::{BitSet, bits};
use crate::learn::weighted::data::{
    Data, LevelRange, PACKED_ROWS, Source, packed_position, within,
};
use crate::model::Hypothesis;
use crate::runtime::simd::{self, Aligned, aligned};
use crate::runtime::{Control, Phase, Result};
use crate::scale::{Attribute, Test};

/// The rows of a block. It has fewer if its columns of bits would take more than `BLOCK_BYTES`.
const MOST_ROWS: usize = 8192;
const BLOCK_BYTES: usize = 4 << 20;
/// The hypotheses that a thread should take for it to be worth waking.
const PER_TASK: usize = 16;

/// The scale's attributes, and which of them imply each other.
struct Attributes<'a> {
    data: &'a Data<'a>,
    working: &'a [Attribute],
    /// For a threshold, the loosest one of its feature and direction. Any other attribute has itself.
    loosest: Vec<usize>,
    implied_by_previous: BitSet,
    implied_by_next: BitSet,
    /// The items that are kept as lists of positions.
    rare: BitSet,
    /// The attributes that are not rare, and imply no looser one.
    plain: BitSet,
}

/// Some rows, with a bit for each in the order of [`packed_position`]. A column is packed when it is first needed.
struct Block<'a> {
    attributes: &'a Attributes<'a>,
    window: Range<usize>,
    all: Aligned<u64>,
    of_attribute: Vec<OnceLock<Aligned<u64>>>,
    of_stratum: Vec<OnceLock<Aligned<u64>>>,
}

/// The rows of a block that an intent must hold for: `count` bits in the words from `first` on.
struct Covered<'a> {
    first: usize,
    words: &'a [u64],
    count: usize,
}

/// Fills in everything that follows from the hypotheses' classes and `premises`. Unless the strata
/// are classes, every row is an example. A rule against a class may cover none of its examples, so its
/// intent is what all its rows share.
pub fn close(
    hypotheses: &mut [Hypothesis],
    premises: &[&[Attribute]],
    scale: &ModelScale,
    data: &Data,
    has_classes: bool,
    control: &Control,
) -> Result<()> {
    let (attributes, rows) = (&Attributes::new(data, &scale.working), data.layout.len());
    let (count, mut packed) = (scale.working.len(), attributes.rare.complement());
    for (hypothesis, premise) in hypotheses.iter_mut().zip(premises) {
        control.check()?;
        (hypothesis.premise, hypothesis.intent) = (scale.attributes(premise), BitSet::full(count));
        bits::unite(&mut packed, &hypothesis.premise);
    }
    let columns = packed.count() + data.layout.strata();
    let bytes = BLOCK_BYTES.min(control.available() / 16);
    let size = (8 * bytes / columns).clamp(1, MOST_ROWS.min(rows)).next_multiple_of(PACKED_ROWS);
    // Besides the bits: what their alignment wastes, and each attribute's place in the lists.
    let _memory = control.reserve(columns * (size / 8 + 64) + 48 * count)?;
    for start in (0..rows).step_by(size) {
        let total = hypotheses.len() as u64;
        control.report(Phase::ClosingHypotheses, total * start as u64 / rows as u64, Some(total));
        let block = Block::new(attributes, start..rows.min(start + size));
        hypotheses.par_chunks_mut(PER_TASK).try_for_each(|hypotheses| {
            let mut extent = block.all.clone();
            hypotheses.iter_mut().try_for_each(|hypothesis| {
                simd::dispatch(
                    #[inline(always)]
                    || block.add_to(hypothesis, has_classes, &mut extent),
                );
                control.check()
            })
        })?;
    }
    let has_no_rows =
        |it: &&mut Hypothesis| it.support == 0 && (it.weight > 0.0 || it.counter_examples == 0);
    hypotheses.iter_mut().filter(has_no_rows).for_each(|it| it.intent.fill(0));
    Ok(())
}

impl<'a> Attributes<'a> {
    fn new(data: &'a Data, working: &'a [Attribute]) -> Self {
        let (count, mut loosest) = (working.len(), Vec::with_capacity(working.len()));
        let are_nested = |a: &Attribute, b: &Attribute| {
            a.feature == b.feature
                && matches!(
                    (a.test, b.test),
                    (Test::Below(_), Test::Below(_)) | (Test::AtLeast(_), Test::AtLeast(_))
                )
        };
        let [mut implied_by_previous, mut implied_by_next] = [count; 2].map(BitSet::empty);
        for run in working.chunk_by(are_nested) {
            let (first, last) = (loosest.len(), loosest.len() + run.len() - 1);
            if let Test::Below(_) = run[0].test {
                bits::insert_range(&mut implied_by_previous, first + 1..last + 1);
                loosest.resize(last + 1, last);
            } else {
                bits::insert_range(&mut implied_by_next, first..last);
                loosest.resize(last + 1, first);
            }
        }
        let is_rare = |&index: &usize| matches!(data.source(working[index]), Source::Positions(_));
        let rare = BitSet::from_members(count, (0..count).filter(is_rare));
        let is_plain = |&index: &usize| loosest[index] == index && !rare.has(index);
        let plain = BitSet::from_members(count, (0..count).filter(is_plain));
        Self { data, working, loosest, implied_by_previous, implied_by_next, rare, plain }
    }

    /// The attributes in one word of an intent that no neighbour in the intent implies.
    #[inline(always)]
    fn tightest(&self, intent: &[u64], word: usize) -> u64 {
        let neighbour = |word: usize| intent.get(word).copied().unwrap_or(0);
        let previous = intent[word] << 1 | neighbour(word.wrapping_sub(1)) >> 63;
        let next = intent[word] >> 1 | neighbour(word + 1) << 63;
        intent[word]
            & !(previous & self.implied_by_previous[word])
            & !(next & self.implied_by_next[word])
    }
}

impl<'a> Block<'a> {
    fn new(attributes: &'a Attributes, window: Range<usize>) -> Self {
        let unpacked = |count: usize| Vec::from_iter((0..count).map(|_| OnceLock::new()));
        Self {
            attributes,
            all: packed_flags(window.len(), |flags| flags.fill(1)),
            of_attribute: unpacked(attributes.working.len()),
            of_stratum: unpacked(attributes.data.layout.strata()),
            window,
        }
    }

    /// The rows that have an attribute. The bits beyond the block's last row mean nothing.
    #[inline(always)]
    fn column(&self, index: usize) -> &[u64] {
        self.of_attribute[index].get_or_init(|| {
            let (Attributes { data, working, .. }, window) = (self.attributes, &self.window);
            match data.source(working[index]) {
                Source::Levels(levels, range) => {
                    packed(&levels[window.start..], window.len(), range)
                }
                _ => packed_flags(window.len(), |flags| {
                    data.match_premises(&[&working[index..=index]], window.start, flags)
                }),
            }
        })
    }

    #[inline(always)]
    fn members(&self, stratum: usize) -> &[u64] {
        self.of_stratum[stratum].get_or_init(|| {
            let members = self.attributes.data.layout.positions_in(stratum, &self.window);
            packed_flags(self.window.len(), |flags| flags[members].fill(1))
        })
    }

    /// Adds the block's rows to a hypothesis's counts, and narrows its intent. `extent` is only room.
    #[inline(always)]
    fn add_to(&self, hypothesis: &mut Hypothesis, has_classes: bool, extent: &mut [u64]) {
        let Hypothesis { class, weight, premise, intent, .. } = hypothesis;
        extent.copy_from_slice(&self.all);
        for index in premise.ones() {
            bits::intersect(extent, self.column(index));
        }
        let members = if has_classes { self.members(*class) } else { &self.all };
        let (mut covered, mut support) = (0, 0);
        let others = if *weight > 0.0 { 0 } else { u64::MAX };
        for (word, members) in extent.iter_mut().zip(members) {
            covered += u64::from(word.count_ones());
            support += u64::from((*word & members).count_ones());
            *word &= members | others;
        }
        hypothesis.support += support;
        hypothesis.counter_examples += covered - support;
        let (count, rows) = match has_classes && *weight > 0.0 {
            true => (support, self.attributes.data.layout.positions_in(*class, &self.window)),
            false => (covered, 0..self.window.len()),
        };
        let [first, end] = [rows.start / PACKED_ROWS, rows.end.div_ceil(PACKED_ROWS)]
            .map(|it| it * PACKED_ROWS / 64);
        let covered = Covered { first, words: &extent[first..end], count: count as usize };
        for word in 0..if count > 0 { intent.len() } else { 0 } {
            let doubtful = self.attributes.tightest(intent, word) & !premise[word];
            let (plain, mut lacking) = (self.attributes.plain[word], 0);
            for bit in bits::ones(&[doubtful & plain]) {
                lacking |= u64::from(!covered.all_have(self.column(64 * word + bit))) << bit;
            }
            intent[word] &= !lacking;
            for bit in bits::ones(&[doubtful & !plain]) {
                self.narrow(intent, 64 * word + bit, &covered);
            }
        }
    }

    /// Removes an attribute that one of the `covered` rows lacks, and likewise the looser thresholds.
    #[inline(always)]
    fn narrow(&self, intent: &mut BitSet, index: usize, covered: &Covered) {
        let Attributes { data, working, loosest, rare, .. } = self.attributes;
        if rare.has(index)
            && let Source::Positions(positions) = data.source(working[index])
        {
            let Covered { first, words, count } = *covered;
            let start = self.window.start + 64 * first;
            let window = start..self.window.end.min(start + 64 * words.len());
            let is_covered = |&row: &usize| bits::contains(words, packed_position(row));
            if positions.len() < count
                || within(positions, &window).filter(is_covered).count() < count
            {
                intent.remove(index);
            }
            return;
        }
        if covered.all_have(self.column(index)) {
            return;
        }
        // Mostly even the loosest threshold fails. Otherwise a bisection finds the loosest that does.
        let (mut failing, mut holding) = (index, loosest[index]);
        if !covered.all_have(self.column(holding)) {
            failing = holding;
        }
        for _ in 0..failing.abs_diff(holding).next_power_of_two().ilog2() {
            let middle = failing.midpoint(holding);
            let holds = covered.all_have(self.column(middle));
            (failing, holding) = select_unpredictable(holds, (failing, middle), (middle, holding));
        }
        bits::remove_range(intent, index.min(failing)..index.max(failing) + 1);
    }
}

impl Covered<'_> {
    /// It looks at all words, since an early exit would mostly be mispredicted.
    #[inline(always)]
    fn all_have(&self, column: &[u64]) -> bool {
        let mut lacking = 0;
        for (word, column) in self.words.iter().zip(&column[self.first..]) {
            lacking |= word & !column;
        }
        lacking == 0
    }
}

/// Of the first `rows` of `levels`, which are padded to whole packed blocks.
fn packed(levels: &[u8], rows: usize, range: LevelRange) -> Aligned<u64> {
    let mut words = aligned(rows.next_multiple_of(PACKED_ROWS) / 64);
    simd::dispatch(
        #[inline(always)]
        || range.pack(levels, &mut words),
    );
    words
}

/// The rows whose flag `mark` sets to 1.
fn packed_flags(rows: usize, mark: impl FnOnce(&mut [u8])) -> Aligned<u64> {
    let mut flags = vec![0; rows.next_multiple_of(PACKED_ROWS)];
    mark(&mut flags[..rows]);
    packed(&flags, rows, LevelRange::only(1))
}
