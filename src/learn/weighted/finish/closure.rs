//! The intent, support and counter-examples of each premise, exact over all rows.
//!
//! A test of a range of levels is in an intent if the lowest and the highest level of the examples
//! pass it, so one pass over a feature settles all its thresholds.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;

use super::ModelScale;
use crate::fca::{BitSet, bits};
use crate::learn::weighted::data::{
    BLOCK_ROWS, Data, GROUP, LevelRange, Source, Values, count_flags, within,
};
use crate::model::Hypothesis;
use crate::runtime::{Control, Phase, Result, simd};
use crate::scale::{Attribute, Passing, Test};

/// The most hypotheses of a task, which share each block of rows while it is in the cache.
const AT_ONCE: usize = 8 * GROUP;
/// Those of a small model are cut into about this many tasks.
const LEAST_TASKS: usize = 8;
/// The bytes of the widest one.
const VECTOR: usize = 64;
/// Memory is claimed for this many, so that the claim does not depend on the threads.
const MOST_TASKS: usize = 32;

/// A feature's tests of ranges.
struct Ranged<'a> {
    levels: &'a [u8],
    /// Attributes of which each passes more levels than the one before, or each fewer.
    runs: Vec<Range<usize>>,
    /// For each level, the highest that passes some test together with it.
    reach: [u8; 256],
}

/// The scale's attributes, by the way in which they are checked.
struct Attributes<'a> {
    data: &'a Data<'a>,
    /// For each attribute, the levels that pass it if it is ranged.
    ranges: Vec<LevelRange>,
    ranged: Vec<Ranged<'a>>,
    /// The rare items, with their positions.
    rare: Vec<(usize, &'a [u32])>,
    /// All others, each as a premise. They are matched in groups.
    grouped: Vec<(usize, &'a [Attribute])>,
}

/// Some rows, and the attributes of each group that they have.
struct Block {
    window: Range<usize>,
    /// Empty until it is needed.
    of_group: Vec<Vec<u8>>,
}

/// What all examples so far have.
#[derive(Default)]
struct Shared {
    /// The ranged features of which they may share a test, with their lowest and highest level.
    bounds: Vec<(u32, [u8; 2])>,
    rare: Vec<u32>,
    /// The groups of which they share attributes, with a bit for each of those.
    groups: Vec<(u32, u8)>,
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
    let (attributes, layout) = (&Attributes::new(data, &scale.working), data.layout);
    let at_once = (hypotheses.len() / LEAST_TASKS).clamp(GROUP, AT_ONCE).next_multiple_of(GROUP);
    let count = hypotheses.len().div_ceil(at_once);
    let _memory = control.reserve(attributes.bytes_per_task() * count.min(MOST_TASKS))?;
    let (total, done) = (hypotheses.len() as u64, AtomicU64::new(0));
    let tasks = hypotheses.par_chunks_mut(at_once).zip(premises.par_chunks(at_once));
    tasks.with_min_len(count.div_ceil(MOST_TASKS)).with_max_len(1).try_for_each(
        |(hypotheses, premises)| {
            let done = done.fetch_add(hypotheses.len() as u64, Ordering::Relaxed);
            control.report(Phase::ClosingHypotheses, done, Some(total));
            let mut shared: Vec<Option<Shared>> = hypotheses.iter().map(|_| None).collect();
            let (mut patterns, mut flags) = ([0; BLOCK_ROWS], [0; BLOCK_ROWS]);
            let mut block = Block {
                window: 0..0,
                of_group: vec![Vec::new(); attributes.grouped.len().div_ceil(GROUP)],
            };
            for start in (0..layout.len()).step_by(BLOCK_ROWS) {
                control.check()?;
                let window = start..layout.len().min(start + BLOCK_ROWS);
                block.window = window.clone();
                block.of_group.iter_mut().for_each(Vec::clear);
                let patterns = &mut patterns[..window.len()];
                for (index, (hypothesis, shared)) in
                    hypotheses.iter_mut().zip(&mut shared).enumerate()
                {
                    if index % GROUP == 0 {
                        let group = &premises[index..premises.len().min(index + GROUP)];
                        data.match_premises(group, start, patterns);
                    }
                    let members = match has_classes {
                        true => layout.positions_in(hypothesis.class, &window),
                        false => 0..window.len(),
                    };
                    simd::dispatch(
                        #[inline(always)]
                        || {
                            let (all_flags, rows) = (&mut flags, window.len());
                            let flags = &mut all_flags[..rows];
                            for (flag, pattern) in flags.iter_mut().zip(&*patterns) {
                                *flag =
                                    u8::from(pattern & 1 << (index % GROUP) != 0).wrapping_neg();
                            }
                            let support = count_flags(&flags[members.clone()]);
                            let others = count_flags(&flags[..members.start])
                                + count_flags(&flags[members.end..]);
                            hypothesis.support += support as u64;
                            hypothesis.counter_examples += others as u64;
                            let (closed, count) = match hypothesis.weight > 0.0 {
                                true => (members, support),
                                false => (0..rows, support + others),
                            };
                            if count > 0 {
                                let shared = shared.get_or_insert_with(|| attributes.all());
                                attributes.narrow(shared, &mut block, closed, all_flags, count);
                            }
                        },
                    );
                }
            }
            for ((hypothesis, shared), premise) in hypotheses.iter_mut().zip(shared).zip(premises) {
                hypothesis.premise = scale.attributes(premise);
                hypothesis.intent = attributes.intent(shared.unwrap_or_default());
            }
            Ok(())
        },
    )
}

impl<'a> Attributes<'a> {
    fn new(data: &'a Data, working: &'a [Attribute]) -> Self {
        let sources: Vec<Source> = working.iter().map(|&it| data.source(it)).collect();
        let (mut ranged, mut last) = (Vec::<Ranged>::new(), None);
        let (mut rare, mut grouped) = (Vec::new(), Vec::new());
        for (index, (&Attribute { feature, test }, source)) in
            working.iter().zip(&sources).enumerate()
        {
            let column = &data.columns[feature];
            let (Source::Levels(levels, _), Values::Levels(_), Passing::Range(passing)) =
                (source, &column.values, column.feature.passing(test))
            else {
                match *source {
                    Source::Positions(positions) => rare.push((index, positions)),
                    _ => grouped.push((index, &working[index..=index])),
                }
                continue;
            };
            if last.replace(feature) != Some(feature) {
                ranged.push(Ranged { levels, runs: Vec::new(), reach: [0; 256] });
            }
            let Some(Ranged { runs, reach, .. }) = ranged.last_mut() else { continue };
            match (runs.last_mut(), working[index.saturating_sub(1)].test, test) {
                (Some(run), Test::Below(_), Test::Below(_))
                | (Some(run), Test::AtLeast(_), Test::AtLeast(_)) => run.end += 1,
                _ => runs.push(index..index + 1),
            }
            let highest = &mut reach[passing.start as usize];
            *highest = (passing.end as u8).wrapping_sub(1).max(*highest);
        }
        for Ranged { reach, .. } in &mut ranged {
            (1..256).for_each(|level| reach[level] = reach[level].max(reach[level - 1]));
        }
        let range = |source: &Source| match *source {
            Source::Levels(_, range) => range,
            _ => LevelRange::only(0),
        };
        Self { data, ranges: sources.iter().map(range).collect(), ranged, rare, grouped }
    }

    fn bytes_per_task(&self) -> usize {
        let groups = self.grouped.len().div_ceil(GROUP);
        AT_ONCE * 8 * (self.ranged.len() + groups) + BLOCK_ROWS * groups + 4 * self.rare.len()
    }

    fn all(&self) -> Shared {
        Shared {
            bounds: (0..self.ranged.len() as u32).map(|it| (it, [u8::MAX, 0])).collect(),
            rare: (0..self.rare.len() as u32).collect(),
            groups: (0..self.grouped.len().div_ceil(GROUP) as u32)
                .map(|it| (it, u8::MAX))
                .collect(),
        }
    }

    /// Takes in the `members` of the block whose flags are set, which are `count`.
    #[inline(always)]
    fn narrow(
        &self,
        shared: &mut Shared,
        block: &mut Block,
        members: Range<usize>,
        flags: &mut [u8; BLOCK_ROWS],
        count: usize,
    ) {
        // Whole vectors leave no rows over that would be taken one by one.
        let whole = members.start / VECTOR * VECTOR..members.end.next_multiple_of(VECTOR);
        flags[whole.start..members.start].fill(0);
        flags[members.end..whole.end].fill(0);
        let (start, mut kept) = (block.window.start, 0);
        for index in 0..shared.bounds.len() {
            let (feature, [mut lowest, mut highest]) = shared.bounds[index];
            let Ranged { levels, reach, .. } = &self.ranged[feature as usize];
            for (&level, &flag) in levels[start + whole.start..].iter().zip(&flags[whole.clone()]) {
                (lowest, highest) = (lowest.min(level | !flag), highest.max(level & flag));
            }
            shared.bounds[kept] = (feature, [lowest, highest]);
            kept += usize::from(highest <= reach[usize::from(lowest)]);
        }
        shared.bounds.truncate(kept);
        let (window, flags) = (start + members.start..start + members.end, &flags[members.clone()]);
        kept = 0;
        for index in 0..shared.groups.len() {
            let (group, mut common) = shared.groups[index];
            let patterns = &self.patterns(block, group as usize)[members.clone()];
            for (pattern, flag) in patterns.iter().zip(flags) {
                common &= pattern | !flag;
            }
            shared.groups[kept] = (group, common);
            kept += usize::from(common != 0);
        }
        shared.groups.truncate(kept);
        shared.rare.retain(|&item| {
            let positions = self.rare[item as usize].1;
            positions.len() >= count
                && within(positions, &window).filter(|&at| flags[at] != 0).count() == count
        });
        shared.rare.shrink_to_fit();
    }

    fn group(&self, group: usize) -> &[(usize, &'a [Attribute])] {
        &self.grouped[GROUP * group..self.grouped.len().min(GROUP * (group + 1))]
    }

    fn patterns<'b>(&self, block: &'b mut Block, group: usize) -> &'b [u8] {
        let patterns = &mut block.of_group[group];
        if patterns.is_empty() {
            patterns.resize(block.window.len(), 0);
            let premises: Vec<_> = self.group(group).iter().map(|it| it.1).collect();
            self.data.match_premises(&premises, block.window.start, patterns);
        }
        patterns
    }

    fn intent(&self, Shared { bounds, rare, groups }: Shared) -> BitSet {
        let rare = rare.into_iter().map(|item| self.rare[item as usize].0);
        let mut intent = BitSet::from_members(self.ranges.len(), rare);
        for (group, common) in groups {
            let group = self.group(group as usize);
            bits::ones(&[common.into()]).for_each(|bit| intent.insert(group[bit].0));
        }
        for (feature, [lowest, highest]) in bounds {
            let holds = |range: &LevelRange| range.contains(lowest) & range.contains(highest);
            for run in &self.ranged[feature as usize].runs {
                let ranges = &self.ranges[run.clone()];
                let first = holds(&ranges[0]);
                let change = run.start + ranges.partition_point(|it| holds(it) == first);
                let held = if first { run.start..change } else { change..run.end };
                bits::insert_range(&mut intent, held);
            }
        }
        intent
    }
}
