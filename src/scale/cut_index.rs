//! Finds a key's level among cuts in a few steps, without branching on the key.

const BUCKET_BITS: u32 = 9;

/// The cuts' range is divided into equal buckets, and only a window of cuts as wide as the fullest
/// bucket is searched. For small integers that is a single cut.
pub struct CutIndex {
    cuts: Vec<i64>,
    least: i64,
    /// A bucket spans 2 to this power keys.
    shift: u32,
    /// Per bucket, the first cut of its window.
    starts: Vec<u32>,
    window: usize,
}

impl CutIndex {
    /// `cuts` are increasing.
    pub fn new(cuts: &[i64]) -> Self {
        let (least, most) = (cuts.first().copied().unwrap_or(0), cuts.last().copied().unwrap_or(0));
        let shift = (u64::BITS - most.abs_diff(least).leading_zeros()).saturating_sub(BUCKET_BITS);
        let mut sizes = vec![0; (most.abs_diff(least) >> shift) as usize + 1];
        cuts.iter().for_each(|cut| sizes[(cut.abs_diff(least) >> shift) as usize] += 1);
        let window = sizes.iter().copied().max().unwrap_or(0);
        let starts =
            sizes.iter().scan(0, |before, size| Some(std::mem::replace(before, *before + size)));
        let starts = starts.map(|start: usize| start.min(cuts.len() - window) as u32).collect();
        Self { cuts: cuts.to_vec(), least, shift, starts, window }
    }

    /// The number of cuts that do not exceed `key`.
    #[inline(always)]
    pub fn level(&self, key: i64) -> u32 {
        let bucket = key.max(self.least).wrapping_sub(self.least) as u64 >> self.shift;
        let start = self.starts[bucket.min(self.starts.len() as u64 - 1) as usize];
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
