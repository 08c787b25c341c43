//! For each level of each feature, a mask of the slots whose premises that level leaves standing,
//! that is, does not fail.
//!
//! A row then costs one look-up and one AND per feature, however long the premises are.

use std::ops::Range;

use crate::fca::bits;
use crate::runtime::{Control, Reservation, Result};
use crate::scale::{Batch, Feature, Passing, Scale, Test};

pub const BLOCK_WORDS: usize = 8;
pub const BLOCK_SLOTS: usize = 64 * BLOCK_WORDS;
/// This many rows of a batch are intersected side by side, so that no AND waits for the one before.
pub const GROUP_ROWS: usize = 4;
/// The number of the mask that leaves all premises standing. It serves every level of the features
/// that nothing tests.
const UNTESTED: u32 = 0;

/// A part of a mask. It is one cache line, and blocks are combined in registers.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Block([u64; BLOCK_WORDS]);

pub struct Masks {
    /// Per feature, the first block of its level 0, and the blocks from one level to the next.
    places: Vec<(u32, u32)>,
    /// The blocks of one mask after another.
    blocks: Vec<Block>,
}

/// For each premise, the masks at which it switches between standing and failing. The time to make
/// the masks then grows with the conditions, and not with the levels that pass each condition.
pub struct Switches {
    /// Per feature, the number of the mask of its level 0.
    first_masks: Vec<u32>,
    mask_count: u32,
    /// The numbers of the masks that differ from the one before, premise after premise.
    masks: Vec<u32>,
    ends: Vec<usize>,
    failing: Vec<Range<u32>>,
}

impl Switches {
    /// Has room for this number of `premises` of the usual length.
    pub fn new(scale: &Scale, premises: usize) -> Self {
        let first_masks = vec![UNTESTED; scale.features().len()];
        let (masks, ends) = (Vec::with_capacity(8 * premises), Vec::with_capacity(premises));
        Self { first_masks, mask_count: UNTESTED + 1, masks, ends, failing: Vec::new() }
    }

    /// Adds a feature's tests to the current premise, apart from tests of items.
    #[inline]
    pub fn add_condition(&mut self, index: usize, feature: &Feature, tests: &[Test]) {
        let levels = feature.null_level() + 1;
        self.failing.clear();
        for passing in tests.iter().map(|&test| feature.passing(test)) {
            if !matches!(passing, Passing::Item(_)) {
                passing.for_each_gap(levels, |gap| self.failing.push(gap));
            }
        }
        if tests.len() > 1 {
            self.failing.sort_unstable_by_key(|gap| gap.start);
        }
        let (first, mut done) = (&mut self.first_masks[index], 0);
        if *first == UNTESTED && !self.failing.is_empty() {
            (*first, self.mask_count) = (self.mask_count, self.mask_count + levels);
        }
        for gap in &self.failing {
            if gap.end > done {
                self.masks.extend([*first + gap.start.max(done), *first + gap.end]);
                done = gap.end;
            }
        }
    }

    pub fn end_premise(&mut self) {
        self.ends.push(self.masks.len());
    }

    pub fn bytes(&self) -> usize {
        4 * self.masks.capacity() + 8 * self.ends.capacity()
    }

    /// The bytes of all masks, if each has this number of `slots`.
    pub fn mask_bytes(&self, slots: usize) -> usize {
        (self.mask_count as usize + 1) * slots.next_multiple_of(BLOCK_SLOTS) / 8
    }
}

impl Masks {
    /// `slot_of` has each premise's slot, and `slots` fill whole blocks.
    pub fn new(
        scale: &Scale,
        switches: &Switches,
        (slot_of, slots): (&[usize], usize),
        memory: &mut Reservation,
        control: &Control,
    ) -> Result<Self> {
        memory.grow(switches.mask_bytes(slots))?;
        let (width, count) = (slots / BLOCK_SLOTS, switches.mask_count as usize);
        let mut blocks = Vec::with_capacity((count + 1) * width);
        blocks.resize(width, Block([u64::MAX; BLOCK_WORDS]));
        // The last feature's premises switch back in one extra mask after the last.
        for mask in 1..=count {
            control.check()?;
            blocks.resize((mask + 1) * width, Block([0; BLOCK_WORDS]));
        }
        let mut start = 0;
        for (&end, &slot) in switches.ends.iter().zip(slot_of) {
            control.check()?;
            for &mask in &switches.masks[std::mem::replace(&mut start, end)..end] {
                let Block(words) = &mut blocks[mask as usize * width + slot / BLOCK_SLOTS];
                words[slot / 64 % BLOCK_WORDS] ^= 1 << (slot % 64);
            }
        }
        for mask in 1..count {
            control.check()?;
            let (before, own) = blocks[(mask - 1) * width..][..2 * width].split_at_mut(width);
            for (Block(own), Block(before)) in own.iter_mut().zip(before) {
                own.iter_mut().zip(before).for_each(|(own, before)| *own ^= *before);
            }
        }
        let place = |(feature, &first): (&Feature, &u32)| {
            if first == UNTESTED {
                return (0, 0);
            }
            let start = |level: u32| (first + level) as usize * width;
            for level in [feature.other_level(), feature.null_level()] {
                let scored = start(feature.scored_level(level));
                blocks.copy_within(scored..scored + width, start(level));
            }
            (start(0) as u32, width as u32)
        };
        let places = scale.features().iter().zip(&switches.first_masks).map(place).collect();
        Ok(Self { places, blocks })
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.blocks)
    }

    /// Sets `standing` to the `candidates` that a row with these levels leaves standing. It is a
    /// kernel, for `simd::dispatch`.
    #[inline(always)]
    pub fn intersect(&self, levels: &[u32], candidates: &[u64], standing: &mut [u64]) {
        let masks = || {
            let features = self.places.iter().zip(levels);
            features.map(|(&(start, stride), &level)| [start + level * stride])
        };
        let (candidates, standing) = (candidates.as_chunks().0, standing.as_chunks_mut().0);
        let mut done = 0;
        while done < candidates.len() {
            done += match candidates.len() - done {
                1 => self.intersect_from::<1, 1>(done, masks(), candidates, standing),
                2 => self.intersect_from::<2, 1>(done, masks(), candidates, standing),
                3 => self.intersect_from::<3, 1>(done, masks(), candidates, standing),
                _ => self.intersect_from::<4, 1>(done, masks(), candidates, standing),
            };
        }
    }

    /// For each [`GROUP_ROWS`] rows of a batch, lists where the mask of each feature starts.
    /// Returns the length of a group's list. It is a kernel, for `simd::dispatch`.
    #[inline(always)]
    pub fn find(&self, batch: &Batch, masks: &mut Vec<[u32; GROUP_ROWS]>) -> usize {
        let ((levels, height), features) = (batch.columns(), self.places.len());
        masks.resize(height / GROUP_ROWS * features, [0; GROUP_ROWS]);
        for (feature, &(start, stride)) in self.places.iter().enumerate() {
            let groups = levels[feature * height..][..height].as_chunks::<GROUP_ROWS>().0;
            for (group, &levels) in groups.iter().enumerate() {
                masks[group * features + feature] = levels.map(|level| start + level * stride);
            }
        }
        features
    }

    /// Like [`Self::intersect`] for a group of rows, with its list from [`Self::find`]. `standing`
    /// gets one row's words after another.
    #[inline(always)]
    pub fn intersect_group(
        &self,
        masks: &[[u32; GROUP_ROWS]],
        candidates: &[u64],
        standing: &mut [u64],
    ) {
        let (candidates, standing) = (candidates.as_chunks().0, standing.as_chunks_mut().0);
        for block in 0..candidates.len() {
            self.intersect_from::<1, GROUP_ROWS>(
                block,
                masks.iter().copied(),
                candidates,
                standing,
            );
        }
    }

    /// Intersects `COUNT` blocks from `first` on for each of `ROWS` rows, and returns `COUNT`. For
    /// each feature, `masks` says where each row's mask starts.
    #[inline(always)]
    fn intersect_from<const COUNT: usize, const ROWS: usize>(
        &self,
        first: usize,
        masks: impl Iterator<Item = [u32; ROWS]>,
        candidates: &[[u64; BLOCK_WORDS]],
        standing: &mut [[u64; BLOCK_WORDS]],
    ) -> usize {
        let mut left =
            [std::array::from_fn::<_, COUNT, _>(|index| candidates[first + index]); ROWS];
        let blocks = &self.blocks[first..];
        for masks in masks {
            for row in 0..ROWS {
                let mask = masks[row] as usize;
                for (left, Block(mask)) in left[row].iter_mut().zip(&blocks[mask..mask + COUNT]) {
                    bits::intersect(left, mask);
                }
            }
        }
        for (row, left) in left.iter().enumerate() {
            standing[row * candidates.len() + first..][..COUNT].copy_from_slice(left);
        }
        COUNT
    }
}
