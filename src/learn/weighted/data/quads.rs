//! A second copy of a small table's levels, four columns to a word.
//!
//! A sample then fetches a row of four columns at once, which is three times as fast.

use rayon::prelude::*;

use super::{Data, PACKED_ROWS, Probe, Values};
use crate::runtime::{Result, simd};

/// A table whose copy would be larger gets none, since it has better uses for the memory.
const MOST_BYTES: usize = 16 << 20;

/// Where a probe's levels have their copy.
#[derive(Clone, Copy)]
pub struct Lane {
    quad: u32,
    shift: u32,
}

impl Probe {
    pub fn shares_quad(&self, other: &Self) -> bool {
        self.lane.zip(other.lane).is_some_and(|(own, other)| own.quad == other.quad)
    }
}

impl Data<'_> {
    /// Copies the columns that the samples of all learners and outputs have.
    pub fn with_quads(mut self, budget: usize) -> Result<Self> {
        let Self { probes, columns, layout, memory, .. } = &mut self;
        let with_levels = |probe: &Probe| match &columns[probe.feature] {
            column if column.learned.is_some() => None,
            column => match &column.values {
                Values::Levels(levels) => Some(&levels[..]),
                Values::Items(_) => None,
            },
        };
        let mut shared =
            Vec::from_iter(probes.iter_mut().filter_map(|it| with_levels(it).zip(Some(it))));
        let bytes = shared.len().next_multiple_of(4) * layout.len();
        if bytes > MOST_BYTES.min(budget / 8) {
            return Ok(self);
        }
        memory.grow(bytes)?;
        let interleave = |(quad, four): (usize, &mut [(&[u8], &mut Probe)])| {
            let mut words = vec![0; layout.len()];
            for ((levels, probe), shift) in four.iter_mut().zip([0, 8, 16, 24]) {
                probe.lane = Some(Lane { quad: quad as u32, shift });
                words
                    .iter_mut()
                    .zip(*levels)
                    .for_each(|(word, &it)| *word |= u32::from(it) << shift);
            }
            words
        };
        self.quads = shared.par_chunks_mut(4).enumerate().map(interleave).collect();
        Ok(self)
    }

    /// Writes the levels at whole packed blocks of `positions`, for one probe after another. Several
    /// probes must share a quad.
    pub fn gather(&self, probes: &[Probe], positions: &[u32], sampled: &mut [u8]) {
        let Some(Lane { quad, .. }) = probes[0].lane.filter(|_| probes.len() > 1) else {
            return gather(self.levels_of(probes[0]), positions, sampled);
        };
        let mut words = [0; PACKED_ROWS];
        for (block, rows) in positions.as_chunks::<PACKED_ROWS>().0.iter().enumerate() {
            gather(&self.quads[quad as usize], rows, &mut words);
            simd::dispatch(
                #[inline(always)]
                || {
                    for (index, probe) in probes.iter().enumerate() {
                        let shift = probe.lane.map_or(0, |lane| lane.shift);
                        let start = index * positions.len() + block * PACKED_ROWS;
                        for (level, word) in sampled[start..][..PACKED_ROWS].iter_mut().zip(&words)
                        {
                            *level = (word >> shift) as u8;
                        }
                    }
                },
            );
        }
    }
}

/// A function of its own, so that the compiler knows that the slices do not overlap.
#[inline(never)]
fn gather<T: Copy>(values: &[T], positions: &[u32], sampled: &mut [T]) {
    let sampled = sampled.as_chunks_mut::<8>().0;
    for (sampled, positions) in sampled.iter_mut().zip(positions.as_chunks::<8>().0) {
        for lane in 0..8 {
            sampled[lane] = values[positions[lane] as usize];
        }
    }
}
