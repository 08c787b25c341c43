//! The concepts that introduce an object or an attribute, their order (the AOC-poset), and the
//! objects and attributes that the lattice cannot do without.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use super::Concept;
use crate::fca::{Incidence, Members};
use crate::runtime::batches::{self, Batches};
use crate::runtime::{Control, Reservation, Result, parallel};

/// This many extents are computed side by side.
const BATCH: usize = 256;

#[derive(Clone, Debug, PartialEq)]
pub struct Introducer {
    pub concept: Concept,
    /// The attributes for which this is the highest concept.
    pub attributes: Members,
    /// The objects for which this is the lowest concept.
    pub objects: Members,
}

/// The introducers in an order in which each comes after all that are above it.
pub struct Introducers {
    pub list: Vec<Introducer>,
    /// The place of each attribute's introducer, if it is frequent enough.
    of_attribute: Vec<u32>,
    /// For each introducer, the places of those above it that introduce only objects.
    above: Vec<Members>,
    _memory: Reservation,
}

/// All the introducers, with supports of 0 where they introduce only objects.
fn gather(
    context: &Incidence,
    memory: &mut Reservation,
    control: &Control,
) -> Result<Vec<Introducer>> {
    let (mut list, mut places) =
        (Vec::new(), HashMap::<Members, usize, foldhash::fast::FixedState>::default());
    let mut place = |intent: Members, list: &mut Vec<Introducer>, memory: &mut Reservation| {
        if let Some(&known) = places.get(&intent) {
            return Result::Ok(known);
        }
        memory.grow(2 * size_of::<(Members, usize)>() + 2 * size_of_val(&intent[..]))?;
        places.insert(intent.clone(), list.len());
        let (concept, [attributes, objects]) = (Concept { intent, support: 0 }, Default::default());
        memory.push(list, Introducer { concept, attributes, objects }).map(|()| list.len() - 1)
    };
    memory.grow_by::<u32>(2 * (context.objects() + context.attributes()))?;
    for attribute in 0..context.attributes() as u32 {
        let intent = context.shared_by(&context.extent(&[attribute], control)?, 1, control)?;
        let place = place(intent, &mut list, memory)?;
        list[place].attributes.push(attribute);
        list[place].concept.support = context.supports()[attribute as usize] as usize;
    }
    for object in 0..context.objects() {
        control.check()?;
        let place = place(context.row(object), &mut list, memory)?;
        list[place].objects.push(object as u32);
    }
    Ok(list)
}

/// Visits what `work` makes of each introducer and its extent, in order.
fn with_extents<T: Send>(
    context: &Incidence,
    list: &[&Introducer],
    control: &Control,
    work: impl Fn(&Introducer, Members) -> Result<T> + Sync,
    mut visit: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let size = BATCH.min(1 + control.available() / 8 / size_of::<u32>() / context.objects().max(1));
    list.chunks(size).try_for_each(|batch| {
        let extent = |it: &&Introducer| {
            control.check().and_then(|()| work(it, context.extent(&it.concept.intent, control)?))
        };
        parallel::map(batch.iter(), extent)?.into_iter().try_for_each(&mut visit)
    })
}

fn is_subset(smaller: &[u32], larger: &[u32]) -> bool {
    let mut rest = larger.iter();
    smaller.iter().all(|it| rest.any(|own| own == it))
}

impl Introducers {
    /// The introducers with at least `min_support` objects.
    pub fn new(context: &Incidence, min_support: usize, control: &Control) -> Result<Self> {
        let mut memory = control.reserve(0)?;
        let mut list = gather(context, &mut memory, control)?;
        // An introducer is below a concept only if its first object is in that concept's extent.
        let (mut by_first, mut empty) = (memory.list::<Members>(context.objects())?, None);
        by_first.resize(context.objects(), Members::new());
        for (it, place) in list.iter().zip(0..) {
            control.check()?;
            let first = match it.objects.first() {
                Some(&object) => Some(object),
                None => context.extent(&it.attributes[..1], control)?.first().copied(),
            };
            match first {
                Some(object) => by_first[object as usize].push(place),
                None => empty = Some(place),
            }
        }
        let of_objects = Vec::from_iter(list.iter().filter(|it| it.attributes.is_empty()));
        let lower = |upper: &Introducer, extent: Members| {
            let near = extent.iter().flat_map(|&object| &by_first[object as usize]).chain(&empty);
            let is_lower = |&&place: &&u32| {
                let Introducer { concept: Concept { intent, .. }, objects, .. } =
                    &list[place as usize];
                intent.len() > upper.concept.intent.len()
                    && (!objects.is_empty() || is_subset(&upper.concept.intent, intent))
            };
            Ok((extent.len(), Members::from_iter(near.filter(is_lower).copied())))
        };
        let mut found = memory.list(of_objects.len())?;
        with_extents(context, &of_objects, control, lower, |it| {
            memory.grow_by::<u32>(3 * it.1.len()).map(|()| found.push(it))
        })?;
        let of_objects =
            Vec::from_iter((0..list.len()).filter(|&it| list[it].attributes.is_empty()));
        of_objects.iter().zip(&found).for_each(|(&it, found)| list[it].concept.support = found.0);
        let mut numbered = Vec::from_iter(list.into_iter().enumerate());
        numbered.sort_unstable_by_key(|(place, it)| (Reverse(it.concept.support), *place));
        let (mut new_places, mut above) = (vec![0; numbered.len()], memory.list(numbered.len())?);
        numbered.iter().zip(0..).for_each(|((old, _), new)| new_places[*old] = new);
        above.resize(numbered.len(), Members::new());
        for (upper, (_, lower)) in of_objects.into_iter().zip(found) {
            control.check()?;
            lower
                .iter()
                .for_each(|&it| above[new_places[it as usize] as usize].push(new_places[upper]));
        }
        let mut list = Vec::from_iter(numbered.into_iter().map(|(_, it)| it));
        let mut of_attribute = vec![0; context.attributes()];
        for (it, place) in list.iter().zip(0..) {
            it.attributes.iter().for_each(|&attribute| of_attribute[attribute as usize] = place);
        }
        list.truncate(list.partition_point(|it| it.concept.support >= min_support));
        Ok(Self { list, of_attribute, above, _memory: memory })
    }

    fn all_above(&self, place: usize) -> impl Iterator<Item = u32> {
        let of_attributes =
            self.list[place].concept.intent.iter().map(|&it| self.of_attribute[it as usize]);
        of_attributes
            .filter(move |&it| it as usize != place)
            .chain(self.above[place].iter().copied())
    }

    /// For each introducer in turn, the increasing places of those directly above it.
    pub fn covers(self: Arc<Self>, control: &Control) -> Batches<(usize, Members)> {
        let (control, mut next, mut ruled_out_for) =
            (control.clone(), 0, vec![usize::MAX; self.list.len()]);
        batches::from_fn(move || {
            let places = next..self.list.len().min(next + 16 * BATCH);
            next = places.end;
            let covers = places.map(|place| {
                let mut above = Vec::from_iter(self.all_above(place));
                above.sort_unstable();
                let mut covers = Members::new();
                // The lowest come first, and rule out all that are above them.
                for upper in above.into_iter().rev() {
                    if std::mem::replace(&mut ruled_out_for[upper as usize], place) != place {
                        control.check()?;
                        covers.push(upper);
                        self.all_above(upper as usize)
                            .for_each(|it| ruled_out_for[it as usize] = place);
                    }
                }
                covers.reverse();
                Ok((place, covers))
            });
            Ok(Some(covers.collect::<Result<Vec<_>>>()?).filter(|it| !it.is_empty()))
        })
    }
}

/// The first of each set of equal objects and of equal attributes, unless it is the intersection of
/// others. Both lists are increasing.
pub fn irreducibles(context: &Incidence, control: &Control) -> Result<[Vec<u32>; 2]> {
    let mut memory = control.reserve(0)?;
    let (list, mut kept) = (gather(context, &mut memory, control)?, [Vec::new(), Vec::new()]);
    let without = |all: &[u32], own: &[u32]| {
        Members::from_iter(all.iter().copied().filter(|it| own.binary_search(it).is_err()))
    };
    let judge = |it: &Introducer, extent: Members| {
        let (intent, mut own) = (&it.concept.intent, [it.objects.first(), it.attributes.first()]);
        if own[0].is_some()
            && context.shared_by(&without(&extent, &it.objects), intent.len(), control)?.len()
                == intent.len()
        {
            own[0] = None;
        }
        if own[1].is_some()
            && context.support(&without(intent, &it.attributes), control)? == extent.len() as u64
        {
            own[1] = None;
        }
        Ok(own.map(|it| it.copied()))
    };
    with_extents(context, &Vec::from_iter(&list), control, judge, |own| {
        kept.iter_mut().zip(own).for_each(|(kept, own)| kept.extend(own));
        Ok(())
    })?;
    kept.iter_mut().for_each(|it| it.sort_unstable());
    Ok(kept)
}
