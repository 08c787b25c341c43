//! Finds a key's level among cuts in a step or two, without branching on the key.

use std::hint::black_box;

use crate::runtime::simd;

pub const WIDTH: usize = 16;
/// [`CutIndex::levels`] works on a multiple of this many keys.
pub const BATCH_LANES: usize = 16;
const CHILDREN: usize = WIDTH + 1;

/// Decreasing cuts, which vector instructions compare with a key all at once.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Node([i64; WIDTH]);

/// A search tree, stored layer by layer. It is filled up with `i64::MIN`, which exceeds no key.
pub struct CutIndex {
    nodes: Box<[Node]>,
    /// The place below the last layer at which the search for a key below all cuts ends.
    lowest: usize,
    /// The number of pivots that exceed some key.
    pivots: usize,
}

impl CutIndex {
    /// `cuts` are increasing.
    pub fn new(cuts: &[i64]) -> Self {
        // How many levels lie under each child of a layer's nodes.
        let mut span = CHILDREN.pow(cuts.len().max(1).ilog(CHILDREN));
        let (mut nodes, mut layer_start) = (Vec::new(), 0);
        while span > 0 {
            nodes.resize(layer_start, Node([i64::MIN; WIDTH]));
            nodes.extend((0..=cuts.len() / (span * CHILDREN)).map(|node| {
                Node(std::array::from_fn(|child| {
                    let higher_levels = (node * CHILDREN + child + 1) * span;
                    cuts.len().checked_sub(higher_levels).map_or(i64::MIN, |cut| cuts[cut])
                }))
            }));
            (span, layer_start) = (span / CHILDREN, layer_start * CHILDREN + 1);
        }
        let pivots = nodes[0].0.iter().filter(|&&it| it > i64::MIN).count();
        Self { nodes: nodes.into(), lowest: layer_start + cuts.len(), pivots }
    }

    /// The number of cuts that do not exceed `key`.
    #[inline(always)]
    pub fn level(&self, key: i64) -> u32 {
        self.search_from(0, key)
    }

    /// The decreasing cuts that a search meets first. Up to [`WIDTH`] cuts are all among them.
    #[inline(always)]
    pub fn pivots(&self) -> &[i64] {
        &self.nodes[0].0[..self.pivots]
    }

    /// The [`Self::level`] of each key. It is a kernel, for `simd::dispatch`.
    #[inline(always)]
    pub fn levels(&self, keys: &[i64], levels: &mut [u32]) {
        // With a single layer, a key that no pivot exceeds has this level.
        let top = self.lowest as u32 - 1;
        let vectors = levels.as_chunks_mut::<BATCH_LANES>().0;
        for (levels, keys) in vectors.iter_mut().zip(keys.as_chunks::<BATCH_LANES>().0) {
            let (keys, mut found) = (*keys, [top; BATCH_LANES]);
            for &pivot in self.pivots() {
                for lane in 0..BATCH_LANES {
                    found[lane] -= u32::from(pivot > keys[lane]);
                }
                // Without this barrier, the compiler makes vectors of several pivots for one key.
                black_box(());
            }
            *levels = found;
        }
        if self.nodes.len() > 1 {
            self.descend(keys, levels, top);
        }
    }

    /// Searches the layers below the first. On entry, each level is `top` minus the number of
    /// pivots above its key.
    #[inline(never)]
    fn descend(&self, keys: &[i64], levels: &mut [u32], top: u32) {
        let (nodes, lowest) = (&*self.nodes, self.lowest);
        simd::dispatch(
            #[inline(always)]
            move || {
                for (level, &key) in levels.iter_mut().zip(keys) {
                    *level = (lowest - search(nodes, (1 + top - *level) as usize, key)) as u32;
                }
            },
        )
    }

    /// The level of a key, given the number of `pivots` that exceed it.
    #[inline(always)]
    pub fn level_under(&self, pivots: usize, key: i64) -> u32 {
        self.search_from(1 + pivots, key)
    }

    #[inline(always)]
    fn search_from(&self, place: usize, key: i64) -> u32 {
        (self.lowest - search(&self.nodes, place, key)) as u32
    }
}

/// Descends from a node to the place below the last layer.
#[inline(always)]
fn search(nodes: &[Node], mut place: usize, key: i64) -> usize {
    while let Some(Node(cuts)) = nodes.get(place) {
        place = place * CHILDREN + 1 + simd::count_above(cuts, key);
    }
    place
}

#[cfg(test)]
mod tests {
    use rand::Rng;

    use super::*;
    use crate::runtime::random;
    use crate::runtime::testing::on_all_paths;

    #[test]
    fn a_level_counts_the_cuts_up_to_the_key() {
        on_all_paths(|| {
            let mut rng = random::generator(1, 0);
            for size in (0..36).chain(287..291).chain([700, 4912, 4913]) {
                for ends in [&[][..], &[i64::MIN, i64::MAX]] {
                    let drawn = std::iter::repeat_with(|| rng.next_u64() as i64);
                    let mut cuts = Vec::from_iter(ends.iter().copied().chain(drawn).take(size));
                    cuts.sort_unstable();
                    let index = CutIndex::new(&cuts);
                    let near = |&cut: &i64| [cut.wrapping_sub(1), cut, cut.wrapping_add(1)];
                    let mut keys = Vec::from_iter(cuts.iter().flat_map(near));
                    keys.extend([i64::MIN, i64::MAX]);
                    keys.resize(keys.len().next_multiple_of(BATCH_LANES), 0);
                    let mut levels = vec![0; keys.len()];
                    simd::dispatch(
                        #[inline(always)]
                        || index.levels(&keys, &mut levels),
                    );
                    for (&key, &level) in keys.iter().zip(&levels) {
                        let expected = cuts.partition_point(|&it| it <= key) as u32;
                        assert_eq!((index.level(key), level), (expected, expected));
                    }
                }
            }
        });
    }
}
