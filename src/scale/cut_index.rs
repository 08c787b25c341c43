//! Finds a key's level among cuts in a step or two, without branching on the key.

use crate::runtime::simd;

pub const WIDTH: usize = 16;
const CHILDREN: usize = WIDTH + 1;

/// Decreasing cuts, which vector instructions compare with a key all at once.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Node([i64; WIDTH]);

/// A search tree, stored layer by layer. It is filled up with `i64::MIN`, which exceeds no key.
pub struct CutIndex {
    nodes: Box<[Node]>,
    /// Where the search for a key below all cuts ends, were there a further layer.
    lowest: usize,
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
        Self { nodes: nodes.into(), lowest: layer_start + cuts.len() }
    }

    /// The number of cuts that do not exceed `key`.
    #[inline(always)]
    pub fn level(&self, key: i64) -> u32 {
        self.search_from(0, key)
    }

    /// The decreasing cuts that a search meets first. Up to [`WIDTH`] cuts are all among them.
    pub fn pivots(&self) -> &[i64; WIDTH] {
        &self.nodes[0].0
    }

    /// The level of a key that so many pivots exceed.
    #[inline(always)]
    pub fn level_under(&self, pivots: usize, key: i64) -> u32 {
        self.search_from(1 + pivots, key)
    }

    #[inline(always)]
    fn search_from(&self, mut place: usize, key: i64) -> u32 {
        while let Some(Node(cuts)) = self.nodes.get(place) {
            place = place * CHILDREN + 1 + simd::count_above(cuts, key);
        }
        (self.lowest - place) as u32
    }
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
                    for key in cuts.iter().flat_map(near).chain([i64::MIN, 0, i64::MAX]) {
                        assert_eq!(
                            index.level(key) as usize,
                            cuts.partition_point(|&it| it <= key)
                        );
                    }
                }
            }
        });
    }
}
