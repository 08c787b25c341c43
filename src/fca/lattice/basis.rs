//! The canonical (Duquenne–Guigues) basis of implications.
//!
//! The sets that respect the implications found so far are visited in lectic order, as in
//! Janoštík, Konečný and Krajča's LinCbO. Each is an intent, or else the premise of the next
//! implication. Every step needs all earlier implications, so this search runs on one thread.

use super::Implication;
use crate::fca::clarified::Clarified;
use crate::fca::selection::{self, Selection};
use crate::fca::walk::{Step, Visit, Walker};
use crate::fca::{BitSet, Context, bits};
use crate::runtime::batches::{self, Batches};
use crate::runtime::{Buffer, Control, Reservation, Result};

/// The implications of the basis whose premises have at least `min_support` objects.
pub fn canonical_basis(
    context: &Context,
    min_support: usize,
    control: &Control,
) -> Result<Batches<Implication>> {
    let context = Clarified::of(context, control)?;
    let known = Known::new(context.attributes(), control)?;
    let mut search = Basis { context, min_support, known };
    let (mut root, mut visit) = (Node::default(), Visit::new(control));
    search.start(&mut root, &mut visit)?;
    let (first, mut walker, control) =
        (batches::of(visit.found), Walker::at(root), control.clone());
    let rest = batches::from_fn(move || {
        if walker.is_done() {
            return Ok(None);
        }
        walker
            .run(
                &control,
                #[inline(always)]
                |parent, child, visit| search.advance(parent, child, visit),
            )
            .map(Some)
    });
    Ok(Box::new(first.chain(rest)))
}

/// The implications found so far.
struct Known {
    /// Each premise, followed by its closure.
    words: Buffer<u64>,
    /// For each attribute, where the premises that have it start.
    by_attribute: Vec<Buffer<usize>>,
    /// Scratch: attributes whose implications are yet to be tried.
    pending: Vec<usize>,
    _memory: Reservation,
}

impl Known {
    fn new(attributes: usize, control: &Control) -> Result<Self> {
        let memory =
            control.reserve(attributes * (size_of::<Buffer<usize>>() + size_of::<usize>()))?;
        let by_attribute = (0..attributes).map(|_| Buffer::default()).collect();
        Ok(Self { words: Buffer::default(), by_attribute, pending: Vec::new(), _memory: memory })
    }

    fn add(&mut self, premise: &[u64], closure: &[u64], control: &Control) -> Result<()> {
        for attribute in bits::ones(premise) {
            self.by_attribute[attribute].push(self.words.len(), control)?;
        }
        self.words.append(premise, control)?;
        self.words.append(closure, control)
    }

    /// Applies the implications to `set`, an intent to which `added` was just added. Stops at the
    /// first new attribute below `added`, and returns it.
    #[inline(always)]
    fn close<F>(
        &mut self,
        set: &mut [u64],
        added: usize,
        visit: &mut Visit<F>,
    ) -> Result<Option<usize>> {
        self.pending.clear();
        self.pending.push(added);
        while let Some(attribute) = self.pending.pop() {
            visit.spend(self.by_attribute[attribute].len() * (4 + set.len()))?;
            for &start in self.by_attribute[attribute].iter() {
                let (premise, closure) = self.words[start..][..2 * set.len()].split_at(set.len());
                if premise.iter().zip(&*set).any(|(premise, set)| premise & !set != 0) {
                    continue;
                }
                for new in gained(set, closure) {
                    if new < added {
                        return Ok(Some(new));
                    }
                    self.pending.push(new);
                }
                bits::unite(set, closure);
            }
        }
        Ok(None)
    }
}

/// The members of `larger` that `set` lacks, in increasing order.
#[inline(always)]
fn gained<'a>(set: &'a [u64], larger: &'a [u64]) -> impl Iterator<Item = usize> + 'a {
    bits::ones(larger).filter(|&member| !bits::contains(set, member))
}

#[derive(Default)]
struct Node {
    intent: Buffer<u64>,
    extent: Selection,
    /// The attributes still to be tried, last first.
    untried: std::ops::Range<usize>,
    /// For an attribute that failed at this node or above, an earlier attribute that it implies. It
    /// fails again in every set that lacks the earlier one. Any other attribute has its own number
    /// here.
    brings: Buffer<u32>,
}

/// In [`Node::brings`], an attribute that leaves too little support.
const RARE: u32 = u32::MAX;

struct Basis {
    context: Clarified,
    min_support: usize,
    known: Known,
}

impl Basis {
    /// Visits the empty set.
    fn start(&mut self, root: &mut Node, visit: &mut Visit<Vec<Implication>>) -> Result<()> {
        let (attributes, control) = (self.context.attributes(), visit.control);
        root.extent.assign(self.context.objects(), control)?;
        if selection::weight(&root.extent) < self.min_support {
            return Ok(());
        }
        root.intent.reset(bits::words_for(attributes), control)?;
        root.brings
            .resize(attributes, control)?
            .iter_mut()
            .zip(0..)
            .for_each(|(brings, m)| *brings = m);
        root.untried = 0..attributes;
        self.settle(root, visit)?;
        Ok(())
    }

    /// Closes the node's set, which respects the known implications. If the set grows, that is a
    /// new implication, and the first attribute added is returned.
    #[inline(always)]
    fn settle(
        &mut self,
        node: &mut Node,
        visit: &mut Visit<Vec<Implication>>,
    ) -> Result<Option<usize>> {
        let closure = self.context.intent(&node.extent, visit.control)?;
        if *closure == *node.intent {
            return Ok(None);
        }
        let first = gained(&node.intent, &closure).next();
        let premise = BitSet::from_words(closure.universe(), &node.intent);
        self.known.add(&premise, &closure, visit.control)?;
        node.intent.copy_from_slice(&closure);
        let support = selection::weight(&node.extent);
        visit.emit(Implication { premise, closure, support }, 2 * node.intent.len());
        Ok(first)
    }

    #[inline(always)]
    fn advance(
        &mut self,
        parent: &mut Node,
        child: &mut Node,
        visit: &mut Visit<Vec<Implication>>,
    ) -> Result<Step> {
        let Node { intent, untried, brings, .. } = parent;
        let is_open = |&attribute: &usize| match brings[attribute] {
            RARE => false,
            brought => {
                !bits::contains(intent, attribute)
                    && (brought as usize == attribute || bits::contains(intent, brought as usize))
            }
        };
        let Some(attribute) = untried.rfind(is_open) else { return Ok(Step::Return) };
        let control = visit.control;
        visit.spend(4 * parent.extent.len() + brings.len())?;
        child.extent.assign_within(&parent.extent, self.context.column(attribute), control)?;
        if selection::weight(&child.extent) < self.min_support {
            brings[attribute] = RARE;
            return Ok(Step::Stay);
        }
        child.intent.assign(intent, control)?;
        bits::insert(&mut child.intent, attribute);
        let earlier = match self.known.close(&mut child.intent, attribute, visit)? {
            None => self.settle(child, visit)?.filter(|&first| first < attribute),
            earlier => earlier,
        };
        if let Some(earlier) = earlier {
            brings[attribute] = earlier as u32;
            return Ok(Step::Stay);
        }
        child.brings.assign(brings, control)?;
        child.untried = attribute + 1..brings.len();
        Ok(Step::Descend)
    }
}
