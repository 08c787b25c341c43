//! Finds a key's level among cuts in a few steps, without branching on the key.

/// The range of the cuts is divided into at most 2 to this power parts.
const PART_BITS: u32 = 4;
/// And the range of the cuts in a part into buckets: about 2 to this power for each cut.
const BUCKET_BITS: u32 = 2;

/// Only a window of cuts as wide as the fullest bucket is searched, which for small integers is a
/// single cut. Floats need the parts: their keys lie in a cluster for each sign, and 0 far from both.
pub struct CutIndex {
    cuts: Vec<i64>,
    whole: Grid,
    parts: Vec<Grid>,
    /// Per bucket, the first cut of its window.
    starts: Vec<u32>,
    window: usize,
}

/// Cells of equal width. The first and the last also take all keys beyond them.
#[derive(Clone, Copy)]
struct Grid {
    least: i64,
    /// A cell spans 2 to this power keys.
    shift: u32,
    /// The number of the first cell, and how many follow it.
    first: u32,
    further: u32,
}

impl Grid {
    /// At most `2^bits` cells from the first of `cuts` to the last.
    fn over(cuts: &[i64], bits: u32, first: usize) -> Self {
        let (least, most) = (cuts.first().copied().unwrap_or(0), cuts.last().copied().unwrap_or(0));
        let shift = (u64::BITS - most.abs_diff(least).leading_zeros()).saturating_sub(bits);
        Self { least, shift, first: first as u32, further: (most.abs_diff(least) >> shift) as u32 }
    }

    #[inline(always)]
    fn cell(&self, key: i64) -> usize {
        let offset = key.max(self.least).wrapping_sub(self.least) as u64 >> self.shift;
        self.first as usize + offset.min(self.further.into()) as usize
    }
}

impl CutIndex {
    /// `cuts` are increasing.
    pub fn new(cuts: &[i64]) -> Self {
        let (whole, mut parts, mut sizes) =
            (Grid::over(cuts, PART_BITS, 0), Vec::new(), Vec::new());
        let mut rest = cuts;
        for part in 0..=whole.further as usize {
            let own;
            (own, rest) = rest.split_at(rest.partition_point(|&cut| whole.cell(cut) == part));
            let grid = Grid::over(own, own.len().max(1).ilog2() + 1 + BUCKET_BITS, sizes.len());
            sizes.resize(sizes.len() + grid.further as usize + 1, 0);
            own.iter().for_each(|&cut| sizes[grid.cell(cut)] += 1);
            parts.push(grid);
        }
        let window = sizes.iter().copied().max().unwrap_or(0);
        let starts =
            sizes.iter().scan(0, |before, size| Some(std::mem::replace(before, *before + size)));
        let starts = starts.map(|start: usize| start.min(cuts.len() - window) as u32).collect();
        Self { cuts: cuts.to_vec(), whole, parts, starts, window }
    }

    /// The number of cuts that do not exceed `key`.
    #[inline(always)]
    pub fn level(&self, key: i64) -> u32 {
        let start = self.starts[self.parts[self.whole.cell(key)].cell(key)];
        start + self.cuts[start as usize..][..self.window].partition_point(|&cut| cut <= key) as u32
    }
}

#[cfg(test)]
mod tests {
    use rand::Rng;

    use super::*;
    use crate::runtime::random;

    #[test]
    fn a_level_counts_the_cuts_up_to_the_key() {
        let mut rng = random::generator(1, 0);
        for size in [0, 1, 2, 30, 700] {
            for spread in [0, 20, 52, 60] {
                let mut key = || rng.next_u64() as i64 >> (spread + random::below(&mut rng, 4));
                let mut cuts: Vec<i64> = (0..size).map(|_| key()).collect();
                cuts.sort_unstable();
                cuts.dedup();
                let index = CutIndex::new(&cuts);
                let near = cuts.iter().flat_map(|cut| [cut - 1, *cut, cut + 1]);
                for key in near.chain([i64::MIN, 0, i64::MAX]) {
                    assert_eq!(
                        index.level(key) as usize,
                        cuts.iter().filter(|&&cut| cut <= key).count()
                    );
                }
            }
        }
    }
}
