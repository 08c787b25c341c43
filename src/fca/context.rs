//! A formal context (G, M, I) and its derivation operators.

use super::nesting::Nesting;
use super::{BitMatrix, BitSet, bits};
use crate::runtime::{Control, Result, simd};

/// The incidence relation, kept both by object and by attribute.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Context {
    rows: BitMatrix,
    columns: BitMatrix,
    nesting: Nesting,
}

impl Context {
    /// From each object's attributes.
    pub fn from_rows(rows: BitMatrix, control: &Control) -> Result<Self> {
        let columns = rows.transposed(control)?;
        Ok(Self { nesting: Nesting::of(&columns, control)?, rows, columns })
    }

    /// From each attribute's objects.
    pub fn from_columns(columns: BitMatrix, control: &Control) -> Result<Self> {
        let rows = columns.transposed(control)?;
        Ok(Self { nesting: Nesting::of(&columns, control)?, rows, columns })
    }

    /// The bytes that a context of this shape allocates, for reserving them first.
    pub fn bytes_for(objects: usize, attributes: usize) -> usize {
        BitMatrix::bytes_for(objects, attributes)
            .saturating_add(BitMatrix::bytes_for(attributes, objects))
    }

    #[inline(always)]
    pub fn objects(&self) -> usize {
        self.rows.height()
    }

    #[inline(always)]
    pub fn attributes(&self) -> usize {
        self.columns.height()
    }

    /// g′: the attributes of one object.
    #[inline(always)]
    pub fn row(&self, object: usize) -> &[u64] {
        self.rows.row(object)
    }

    /// m′: the objects that have one attribute.
    #[inline(always)]
    pub fn column(&self, attribute: usize) -> &[u64] {
        self.columns.row(attribute)
    }

    pub fn rows(&self) -> &BitMatrix {
        &self.rows
    }

    pub fn columns(&self) -> &BitMatrix {
        &self.columns
    }

    #[inline(always)]
    pub(super) fn nesting(&self) -> &Nesting {
        &self.nesting
    }

    /// A′: the attributes that all of `objects` share.
    pub fn intent(&self, objects: &[u64]) -> BitSet {
        let mut intent = BitSet::full(self.attributes());
        simd::dispatch(
            #[inline(always)]
            || keep_common(&mut intent, objects, &self.rows, &self.columns),
        );
        intent
    }

    /// B′: the objects that have all of `attributes`.
    pub fn extent(&self, attributes: &[u64]) -> BitSet {
        let mut extent = BitSet::full(self.objects());
        self.narrow(&mut extent, 0, attributes);
        extent
    }

    /// Whether more than `limit` of `objects` have all of `attributes`. The first few objects
    /// usually settle the answer.
    pub fn extent_exceeds(&self, attributes: &[u64], objects: &[u64], limit: usize) -> bool {
        const BLOCK_WORDS: usize = 32;
        let (mut found, mut buffer) = (0, [0; BLOCK_WORDS]);
        for (index, block) in objects.chunks(BLOCK_WORDS).enumerate() {
            let words = &mut buffer[..block.len()];
            words.copy_from_slice(block);
            self.narrow(words, index * BLOCK_WORDS, attributes);
            if !bits::is_empty(words) {
                found += if limit == 0 { 1 } else { bits::count(words) };
                if found > limit {
                    return true;
                }
            }
        }
        false
    }

    /// Keeps the objects that have all of `attributes`. `words` is a part of a set of objects, from
    /// its word `first` on.
    pub fn narrow(&self, words: &mut [u64], first: usize, attributes: &[u64]) {
        simd::dispatch(
            #[inline(always)]
            || self.narrow_by_tightest(words, first, attributes),
        );
    }

    #[inline(always)]
    fn narrow_by_tightest(&self, words: &mut [u64], first: usize, attributes: &[u64]) {
        const COLUMNS_AT_ONCE: usize = 24;
        let (mut columns, mut count) = ([0; COLUMNS_AT_ONCE], 0);
        for word in 0..attributes.len() {
            for bit in bits::ones(&[self.nesting.tightest(attributes, word)]) {
                columns[count] = 64 * word + bit;
                count += 1;
                if count == COLUMNS_AT_ONCE {
                    self.columns.intersect(words, first, &columns);
                    count = 0;
                    // Once few objects are left, their rows cost less than further columns.
                    if bits::count(words) * attributes.len() <= 4 * words.len() + 32 {
                        return keep_supersets(words, first, attributes, &self.rows);
                    }
                }
            }
        }
        self.columns.intersect(words, first, &columns[..count]);
    }

    /// B″: the smallest intent that contains `attributes`.
    pub fn closure(&self, attributes: &[u64]) -> BitSet {
        self.intent(&self.extent(attributes))
    }

    /// The context of some objects, renumbered in order, with all the attributes.
    pub fn restricted_to(&self, objects: &[u64], control: &Control) -> Result<Self> {
        Self::from_rows(self.rows.select(bits::ones(objects)), control)
    }
}

/// Intersects `common` with the `lines` of the members of `set`; `crossing` is their transpose.
///
/// A few lines usually leave few candidates. Testing each of those against `set` then costs less
/// than intersecting the remaining lines.
#[inline(always)]
fn keep_common(common: &mut [u64], set: &[u64], lines: &BitMatrix, crossing: &BitMatrix) {
    const LINES_INTERSECTED_FIRST: usize = 6;
    let mut members = bits::ones(set);
    for member in members.by_ref().take(LINES_INTERSECTED_FIRST) {
        bits::intersect(common, lines.row(member));
    }
    if members.clone().next().is_none() {
        return;
    }
    if bits::count(set) * common.len() <= bits::count(common) * set.len() {
        for member in members {
            bits::intersect(common, lines.row(member));
        }
        return;
    }
    keep_supersets(common, 0, set, crossing);
}

/// Keeps the candidates whose lines contain `set`. They start at word `first` of their universe.
#[inline(always)]
fn keep_supersets(candidates: &mut [u64], first: usize, set: &[u64], lines: &BitMatrix) {
    for (index, word) in candidates.iter_mut().enumerate() {
        for bit in bits::ones(&[*word]) {
            if !bits::is_subset(set, lines.row((first + index) * 64 + bit)) {
                *word &= !(1 << bit);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fca::testing::{random_context, random_set, scaled_context};
    use crate::runtime::random;

    #[test]
    fn derivation_operators_follow_their_definitions() {
        let mut rng = random::generator(3, 0);
        for (objects, attributes) in [(0, 0), (0, 5), (5, 0), (7, 6), (65, 64), (300, 130)] {
            for (density, share) in [(0.5, 0.03), (0.9, 0.2), (0.98, 0.5), (0.999, 1.0)] {
                let context = random_context(&mut rng, objects, attributes, density);
                let has = |g: usize, m: usize| bits::contains(context.row(g), m);
                let a = random_set(&mut rng, objects, share);
                let b = random_set(&mut rng, attributes, share);
                let intent = (0..attributes).filter(|&m| a.ones().all(|g| has(g, m)));
                let extent = (0..objects).filter(|&g| b.ones().all(|m| has(g, m)));
                assert!(context.intent(&a).ones().eq(intent));
                assert!(context.extent(&b).ones().eq(extent));
            }
        }
    }

    #[test]
    fn nested_attributes_have_the_extent_of_their_tightest() {
        let mut rng = random::generator(4, 0);
        for (objects, levels, columns) in [(9, 70, 3), (700, 150, 2), (2500, 4, 40), (64, 1, 70)] {
            let context = scaled_context(&mut rng, objects, &vec![(levels, true); columns]);
            for round in 0..60 {
                let mut b = random_set(&mut rng, context.attributes(), [0.01, 0.5, 1.0][round % 3]);
                for _ in 0..round % 5 {
                    bits::intersect(&mut b, context.row(random::below(&mut rng, objects)));
                }
                let extent = (0..objects).filter(|&g| bits::is_subset(&b, context.row(g)));
                let extent = BitSet::from_members(objects, extent);
                assert_eq!(context.extent(&b), extent);
                let some = random_set(&mut rng, objects, 0.5);
                let count = bits::count_common(&extent, &some);
                assert!(!context.extent_exceeds(&b, &some, count));
                assert!(count == 0 || context.extent_exceeds(&b, &some, count - 1));
            }
        }
    }
}
