//! A context in the layout that suits its density: a bit for each cell, or a number for each cross.

use std::sync::Arc;

use smallvec::SmallVec;

use super::crosses::Crosses;
use super::{BitSet, Context, Lists, bits};
use crate::runtime::{Control, Reservation, Result, simd};

/// Attributes or objects, in increasing order.
pub type Members = SmallVec<[u32; 12]>;

impl BitSet {
    pub fn of_members(universe: usize, members: &[u32]) -> Self {
        Self::from_members(universe, members.iter().map(|&member| member as usize))
    }

    pub fn members(&self) -> Members {
        self.ones().map(|member| member as u32).collect()
    }
}

/// Clones share one context.
#[derive(Clone)]
pub struct Incidence(Arc<Shared>);

struct Shared {
    layout: Layout,
    supports: Vec<u64>,
    _memory: Reservation,
}

pub(super) enum Layout {
    Bits(Arc<Context>),
    Lists(Arc<Crosses>),
}

/// A context as bits, for the searches that cannot use lists. It may lack infrequent attributes.
#[derive(Clone)]
pub struct Matrix {
    pub context: Arc<Context>,
    /// The original number of each attribute.
    attributes: Arc<[u32]>,
    _memory: Arc<Reservation>,
}

impl Matrix {
    /// The attributes among `originals` that the matrix has, in the matrix's own numbering.
    pub fn own(&self, originals: &[u32]) -> BitSet {
        let (all, universe) = (&*self.attributes, self.attributes.len());
        let own = |&original: &u32| match all.get(original as usize) {
            Some(&same) if same == original => Some(original as usize),
            _ => all.binary_search(&original).ok(),
        };
        BitSet::from_members(universe, originals.iter().filter_map(own))
    }

    #[inline(always)]
    pub fn original(&self, attribute: usize) -> u32 {
        self.attributes[attribute]
    }

    /// A set of the matrix's attributes, by their original numbers.
    pub fn originals(&self, set: &BitSet) -> Members {
        set.ones().map(|attribute| self.original(attribute)).collect()
    }
}

impl Incidence {
    /// Whether lists are smaller than a matrix and its transpose.
    pub fn is_sparse(objects: usize, supports: &[u64]) -> bool {
        const CELLS_PER_CROSS: u64 = 16;
        supports.iter().sum::<u64>() * CELLS_PER_CROSS < objects as u64 * supports.len() as u64
    }

    /// `memory` covers the context.
    pub fn of_bits(context: Context, memory: Reservation, control: &Control) -> Result<Self> {
        let mut supports = Vec::with_capacity(context.attributes());
        for column in context.columns().rows() {
            control.check()?;
            supports.push(simd::dispatch(
                #[inline(always)]
                || bits::count_common(column, column) as u64,
            ));
        }
        let layout = Layout::Bits(context.into());
        Ok(Self(Arc::new(Shared { layout, supports, _memory: memory })))
    }

    /// `rows` has each object's attributes. Any two attributes come in the same order in all rows.
    pub fn of_lists(rows: Lists, supports: Vec<u64>, control: &Control) -> Result<Self> {
        let memory = control.reserve(size_of_val(&supports[..]))?;
        let layout = Layout::Lists(Crosses::new(rows, supports.len()).into());
        Ok(Self(Arc::new(Shared { layout, supports, _memory: memory })))
    }

    pub(super) fn layout(&self) -> &Layout {
        &self.0.layout
    }

    /// Whether an object has every attribute.
    pub fn has_full_row(&self) -> bool {
        match self.layout() {
            Layout::Bits(context) => context.extent(&BitSet::full(self.attributes())).count() > 0,
            Layout::Lists(crosses) => {
                let rows = &crosses.rows;
                (0..rows.count()).any(|object| rows.get(object).len() == self.attributes())
            }
        }
    }

    pub fn objects(&self) -> usize {
        match self.layout() {
            Layout::Bits(context) => context.objects(),
            Layout::Lists(crosses) => crosses.rows.count(),
        }
    }

    pub fn attributes(&self) -> usize {
        self.supports().len()
    }

    /// How many objects have each attribute.
    pub fn supports(&self) -> &[u64] {
        &self.0.supports
    }

    /// The attributes that at least `min_support` objects have.
    pub fn frequent(&self, min_support: usize) -> Vec<u32> {
        let numbered = self.supports().iter().zip(0..);
        numbered.filter(|&(&support, _)| support >= min_support as u64).map(|it| it.1).collect()
    }

    /// g′: the attributes of one object.
    pub fn row(&self, object: usize) -> Members {
        match self.layout() {
            Layout::Bits(context) => bits::ones(context.row(object)).map(|it| it as u32).collect(),
            Layout::Lists(crosses) => crosses.row(object),
        }
    }

    /// A′: the attributes that all of `objects` share.
    pub fn intent(&self, objects: &[u32], control: &Control) -> Result<Members> {
        match self.layout() {
            Layout::Bits(context) => {
                Ok(context.intent(&BitSet::of_members(context.objects(), objects)).members())
            }
            Layout::Lists(crosses) => crosses.intent(objects, control),
        }
    }

    /// Like [`Self::intent`], for objects that are known to share `least` attributes. It stops once
    /// only that many are left.
    pub fn shared_by(&self, objects: &[u32], least: usize, control: &Control) -> Result<Members> {
        let (Layout::Lists(crosses), [first, rest @ ..]) = (self.layout(), objects) else {
            return self.intent(objects, control);
        };
        let mut shared = crosses.row(*first as usize);
        for &object in rest {
            control.check()?;
            if shared.len() <= least {
                break;
            }
            let row = crosses.rows.get(object as usize).iter().copied();
            shared = row.filter(|it| shared.binary_search(it).is_ok()).collect();
            shared.sort_unstable();
        }
        Ok(shared)
    }

    /// B′: the objects that have all of `attributes`.
    pub fn extent(&self, attributes: &[u32], control: &Control) -> Result<Members> {
        match self.layout() {
            Layout::Bits(context) => {
                Ok(context.extent(&BitSet::of_members(context.attributes(), attributes)).members())
            }
            Layout::Lists(crosses) => Ok(crosses.index(control)?.extent(attributes).collect()),
        }
    }

    /// The size of the extent.
    pub fn support(&self, attributes: &[u32], control: &Control) -> Result<u64> {
        Ok(match (attributes, self.layout()) {
            (&[attribute], _) => self.supports()[attribute as usize],
            (_, Layout::Bits(context)) => {
                context.extent(&BitSet::of_members(context.attributes(), attributes)).count() as u64
            }
            (_, Layout::Lists(crosses)) => {
                crosses.index(control)?.extent(attributes).count() as u64
            }
        })
    }

    /// The context of some objects, renumbered in order, with all the attributes.
    pub fn restricted_to(&self, objects: &BitSet, control: &Control) -> Result<Self> {
        match self.layout() {
            Layout::Bits(context) => {
                let memory =
                    control.reserve(Context::bytes_for(objects.count(), context.attributes()))?;
                Self::of_bits(context.restricted_to(objects, control)?, memory, control)
            }
            Layout::Lists(crosses) => {
                let rows = &crosses.rows;
                let size = objects.ones().map(|object| rows.get(object).len()).sum();
                let kept = Lists::gather(objects.count(), size, control, |lists| {
                    for (place, object) in objects.ones().enumerate() {
                        control.check()?;
                        lists.extend(place, rows.get(object).iter().copied());
                    }
                    Ok(())
                })?;
                let mut supports = vec![0; self.attributes()];
                kept.items().iter().for_each(|&attribute| supports[attribute as usize] += 1);
                Self::of_lists(kept, supports, control)
            }
        }
    }

    /// The context as bits. It may lack the attributes that fewer than `min_support` objects have.
    pub fn matrix(&self, min_support: usize, control: &Control) -> Result<Matrix> {
        let (context, attributes, memory) = match self.layout() {
            Layout::Bits(context) => (context.clone(), self.frequent(0), control.reserve(0)?),
            Layout::Lists(crosses) => {
                let frequent = self.frequent(min_support);
                let memory = control.reserve(Context::bytes_for(self.objects(), frequent.len()))?;
                let rows = crosses.bits(&frequent, control)?;
                (Context::from_rows(rows, control)?.into(), frequent, memory)
            }
        };
        Ok(Matrix { context, attributes: attributes.into(), _memory: memory.into() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fca::testing::{in_both_layouts, random_context, random_set};
    use crate::runtime::random;

    #[test]
    fn both_layouts_derive_what_the_matrix_does() {
        let (rng, control) = (&mut random::generator(3, 1), &Control::unlimited());
        for (objects, attributes) in [(0, 0), (0, 5), (5, 0), (7, 6), (65, 64), (300, 130)] {
            for (density, share) in [(0.05, 0.01), (0.5, 0.03), (0.9, 0.2), (0.999, 1.0)] {
                let context = random_context(rng, objects, attributes, density);
                let (a, b) = (random_set(rng, objects, share), random_set(rng, attributes, share));
                for it in in_both_layouts(&context) {
                    assert_eq!(it.intent(&a.members(), control), Ok(context.intent(&a).members()));
                    let extent = context.extent(&b);
                    assert_eq!(it.extent(&b.members(), control), Ok(extent.members()));
                    assert_eq!(it.support(&b.members(), control), Ok(extent.count() as u64));
                    let some = it.restricted_to(&a, control).unwrap().matrix(0, control).unwrap();
                    assert_eq!(*some.context, context.restricted_to(&a, control).unwrap());
                }
            }
        }
    }
}
