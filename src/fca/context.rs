//! A formal context (G, M, I) and its derivation operators.

use super::{BitMatrix, BitSet, bits};
use crate::runtime::{Control, Result, simd};

/// The incidence relation, kept both by object and by attribute.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Context {
    rows: BitMatrix,
    columns: BitMatrix,
}

impl Context {
    /// From each object's attributes.
    pub fn from_rows(rows: BitMatrix, control: &Control) -> Result<Self> {
        Ok(Self { columns: rows.transposed(control)?, rows })
    }

    /// From each attribute's objects.
    pub fn from_columns(columns: BitMatrix, control: &Control) -> Result<Self> {
        Ok(Self { rows: columns.transposed(control)?, columns })
    }

    /// What a context of this shape allocates, for reserving it first.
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

    /// A′: the attributes that all of `objects` share.
    pub fn intent(&self, objects: &[u64]) -> BitSet {
        derive(objects, &self.rows, &self.columns)
    }

    /// B′: the objects that have all of `attributes`.
    pub fn extent(&self, attributes: &[u64]) -> BitSet {
        derive(attributes, &self.columns, &self.rows)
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

fn derive(set: &[u64], lines: &BitMatrix, crossing: &BitMatrix) -> BitSet {
    let mut common = BitSet::full(lines.width());
    simd::dispatch(
        #[inline(always)]
        || keep_common(&mut common, set, lines, crossing),
    );
    common
}

/// Intersects `common` with the `lines` of the members of `set`; `crossing` is their transpose.
///
/// A few lines usually leave few candidates. Testing each of those against `set` then costs less
/// than intersecting the remaining lines.
#[inline(always)]
pub(super) fn keep_common(
    common: &mut [u64],
    set: &[u64],
    lines: &BitMatrix,
    crossing: &BitMatrix,
) {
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
    for (index, word) in common.iter_mut().enumerate() {
        for bit in bits::ones(&[*word]) {
            if !bits::is_subset(set, crossing.row(index * 64 + bit)) {
                *word &= !(1 << bit);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fca::testing::{random_context, random_set};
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
}
