//! The crosses that no factor covers yet, in each layout of a context.

use std::cmp::Reverse;

use super::Concept;
use crate::fca::clarified::Clarified;
use crate::fca::selection::{self, Selection, Word};
use crate::fca::{BitMatrix, BitSet, Context, Lists, Members, bits};
use crate::runtime::{Buffer, Control, Reservation, Result, simd};

pub trait OpenCrosses {
    /// A concept, and the open crosses in its rectangle.
    type Rectangle;
    fn count(rectangle: &Self::Rectangle) -> usize;
    fn of_attribute(&mut self, attribute: u32, control: &Control) -> Result<Self::Rectangle>;
    /// The concept with one more attribute that has the most open crosses, if it has more than
    /// `rectangle` has.
    fn best_extension(
        &mut self,
        rectangle: &Self::Rectangle,
        control: &Control,
    ) -> Result<Option<Self::Rectangle>>;
    fn cover(&mut self, rectangle: Self::Rectangle) -> Concept;
}

pub struct InBits {
    context: Clarified,
    /// By attribute: the objects whose crosses are open.
    open: BitMatrix,
    /// By attribute: its closure, once that has been asked for.
    closures: Vec<Option<BitSet>>,
    memory: Reservation,
}

pub struct BitRectangle {
    extent: Selection,
    intent: BitSet,
    count: usize,
}

impl InBits {
    pub fn new(context: &Context, control: &Control) -> Result<Self> {
        let context = Clarified::of(context, control)?;
        let (mut memory, attributes) = (control.reserve(context.bytes())?, context.attributes());
        let mut open = BitMatrix::new(attributes, 64 * context.objects().len());
        (0..attributes).for_each(|it| open.row_mut(it).copy_from_slice(context.column(it)));
        let mut closures = memory.list(attributes)?;
        closures.resize(attributes, None);
        Ok(Self { context, open, closures, memory })
    }

    #[inline(always)]
    fn rectangle(&self, extent: Selection, intent: BitSet) -> BitRectangle {
        let mut count = 0;
        for attribute in intent.ones() {
            count += selection::weight_within(&extent, self.open.row(attribute));
        }
        BitRectangle { extent, intent, count }
    }

    /// The open crosses of the concept of `extent`, unless they are sure to be at most `wanted`.
    /// `live` has the attributes with open crosses in a larger extent, and `counts` those crosses.
    #[inline(always)]
    fn count_above(
        &self,
        extent: &[Word],
        live: &BitSet,
        counts: &[usize],
        wanted: usize,
        shared: &mut BitSet,
    ) -> Option<usize> {
        const WITNESSES: usize = 6;
        shared.copy_from_slice(live);
        for word in extent.iter().step_by(extent.len().div_ceil(WITNESSES)).chain(extent.last()) {
            bits::intersect(
                shared,
                self.context.row(64 * word.index as usize + word.bits.ilog2() as usize),
            );
        }
        let (support, mut bound) = (selection::weight(extent), 0);
        for attribute in shared.ones() {
            bound += counts[attribute].min(support);
        }
        for attribute in shared.ones() {
            if bound <= wanted {
                return None;
            }
            bound -= counts[attribute].min(support);
            if selection::is_subset(extent, self.context.column(attribute)) {
                bound += selection::weight_within(extent, self.open.row(attribute));
            }
        }
        (bound > wanted).then_some(bound)
    }
}

impl OpenCrosses for InBits {
    type Rectangle = BitRectangle;

    fn count(rectangle: &BitRectangle) -> usize {
        rectangle.count
    }

    fn of_attribute(&mut self, attribute: u32, control: &Control) -> Result<BitRectangle> {
        simd::dispatch(
            #[inline(always)]
            || {
                control.check()?;
                let (mut extent, attribute) = (Selection::default(), attribute as usize);
                extent.assign_within(
                    self.context.objects(),
                    self.context.column(attribute),
                    control,
                )?;
                let intent = match &mut self.closures[attribute] {
                    Some(known) => known.clone(),
                    none => {
                        self.memory.grow_by::<u64>(bits::words_for(self.context.attributes()))?;
                        none.insert(self.context.intent(&extent, control)?).clone()
                    }
                };
                Ok(self.rectangle(extent, intent))
            },
        )
    }

    fn best_extension(
        &mut self,
        from: &BitRectangle,
        control: &Control,
    ) -> Result<Option<BitRectangle>> {
        let attributes = self.context.attributes();
        simd::dispatch(
            #[inline(always)]
            || {
                let (mut counts, mut live) = (vec![0; attributes], BitSet::empty(attributes));
                for (attribute, count) in counts.iter_mut().enumerate() {
                    control.check()?;
                    *count = selection::weight_within(&from.extent, self.open.row(attribute));
                    live[attribute / 64] |= u64::from(*count > 0) << (attribute % 64);
                }
                let (mut extent, mut shared) = (Selection::default(), live.clone());
                let (mut most, mut best) = (from.count, None);
                for attribute in from.intent.complement().ones() {
                    control.check()?;
                    extent.assign_within(&from.extent, self.context.column(attribute), control)?;
                    if !extent.is_empty()
                        && let Some(count) =
                            self.count_above(&extent, &live, &counts, most, &mut shared)
                    {
                        (most, best) = (count, Some(attribute));
                    }
                }
                let Some(attribute) = best else { return Ok(None) };
                extent.assign_within(&from.extent, self.context.column(attribute), control)?;
                let intent = self.context.intent(&extent, control)?;
                Ok(Some(BitRectangle { extent, intent, count: most }))
            },
        )
    }

    fn cover(&mut self, BitRectangle { extent, intent, .. }: BitRectangle) -> Concept {
        for attribute in intent.ones() {
            let open = self.open.row_mut(attribute);
            extent.iter().for_each(|word| open[word.index as usize] &= !word.bits);
        }
        Concept { intent: intent.members(), support: selection::weight(&extent) }
    }
}

pub struct InLists {
    /// Each object's attributes in increasing order, and each attribute's objects.
    rows: Lists,
    columns: Lists,
    /// By cross, in the order of `rows`.
    is_covered: Buffer<bool>,
    /// By object.
    open_counts: Buffer<usize>,
    /// By attribute: the open crosses of its objects within one extent. All 0 between uses.
    bounds: Buffer<usize>,
}

pub struct ListRectangle {
    extent: Vec<u32>,
    intent: Members,
    count: usize,
}

impl InLists {
    pub fn new(rows: &Lists, attributes: usize, control: &Control) -> Result<Self> {
        let columns = rows.transposed(attributes, control)?;
        let rows = columns.transposed(rows.count(), control)?;
        let (mut is_covered, mut open_counts, mut bounds) =
            <(Buffer<_>, Buffer<_>, Buffer<_>)>::default();
        is_covered.reset(rows.items().len(), control)?;
        (0..rows.count())
            .try_for_each(|object| open_counts.push(rows.get(object).len(), control))?;
        bounds.reset(attributes, control)?;
        Ok(Self { rows, columns, is_covered, open_counts, bounds })
    }

    /// The numbers of the crosses of some objects that all have these attributes.
    fn crosses<'a>(
        rows: &'a Lists,
        extent: &'a [u32],
        intent: &'a [u32],
    ) -> impl Iterator<Item = (usize, usize)> {
        extent.iter().flat_map(move |&object| {
            let (object, start) = (object as usize, rows.span(0..object as usize).len());
            intent
                .iter()
                .map(move |it| (object, start + rows.get(object).partition_point(|own| own < it)))
        })
    }

    /// The concept of an extent that has objects, which are known to share `least` attributes.
    fn rectangle(&self, extent: Vec<u32>, least: usize) -> ListRectangle {
        let mut intent = Members::from_slice(self.rows.get(extent[0] as usize));
        for &object in &extent[1..] {
            if intent.len() == least {
                break;
            }
            intent.retain(|it| self.rows.get(object as usize).binary_search(it).is_ok());
        }
        let count =
            Self::crosses(&self.rows, &extent, &intent).filter(|it| !self.is_covered[it.1]).count();
        ListRectangle { extent, intent, count }
    }
}

impl OpenCrosses for InLists {
    type Rectangle = ListRectangle;

    fn count(rectangle: &ListRectangle) -> usize {
        rectangle.count
    }

    fn of_attribute(&mut self, attribute: u32, control: &Control) -> Result<ListRectangle> {
        control.check().map(|()| self.rectangle(self.columns.get(attribute as usize).to_vec(), 1))
    }

    fn best_extension(
        &mut self,
        from: &ListRectangle,
        control: &Control,
    ) -> Result<Option<ListRectangle>> {
        let mut met = Vec::new();
        for &object in from.extent.iter().filter(|&&it| self.open_counts[it as usize] > 0) {
            control.check()?;
            for &attribute in self.rows.get(object as usize) {
                let bound = &mut self.bounds[attribute as usize];
                met.extend((*bound == 0).then_some(attribute));
                *bound += self.open_counts[object as usize];
            }
        }
        let bounded =
            met.into_iter().map(|it| (std::mem::take(&mut self.bounds[it as usize]), Reverse(it)));
        let mut options = Vec::from_iter(
            bounded.filter(|it| it.0 > from.count && from.intent.binary_search(&it.1.0).is_err()),
        );
        options.sort_unstable_by_key(|&it| Reverse(it));
        let (mut most, mut best) = ((from.count, Reverse(0)), None);
        for option @ (_, Reverse(attribute)) in options {
            control.check()?;
            if option < most {
                break;
            }
            let mut sets = [&from.extent[..], self.columns.get(attribute as usize)];
            sets.sort_by_key(|it| it.len());
            let extent = sets[0].iter().copied().filter(|it| sets[1].binary_search(it).is_ok());
            let rectangle = self.rectangle(extent.collect(), from.intent.len() + 1);
            if (rectangle.count, option.1) > most {
                (most, best) = ((rectangle.count, option.1), Some(rectangle));
            }
        }
        Ok(best)
    }

    fn cover(&mut self, ListRectangle { extent, intent, .. }: ListRectangle) -> Concept {
        for (object, cross) in Self::crosses(&self.rows, &extent, &intent) {
            self.open_counts[object] -=
                usize::from(!std::mem::replace(&mut self.is_covered[cross], true));
        }
        Concept { intent, support: extent.len() }
    }
}
