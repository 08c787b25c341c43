//! Depth-first search that pauses, runs on several threads, and always finds in the same order.
//!
//! The tree is shared out among walkers, each with a stack of its own. In a round every walker
//! does the same amount of counted work. Between rounds, idle places go to the oldest nodes of
//! other walkers' stacks. Neither step looks at a clock or at the number of threads.

use std::iter;

use rayon::prelude::*;

use crate::runtime::batches::Batches;
use crate::runtime::{Control, Result, simd};

/// The work of one walker in one round, in words read: well under a millisecond.
const WORK_PER_ROUND: usize = 1 << 19;
const MAX_WALKERS: usize = 32;
/// About the most bytes that one walker finds in a round, including the copies made to pass them
/// on.
const FOUND_BYTES: usize = 1 << 20;
/// Searches with large nodes have fewer walkers, so that one node of each fits in this many bytes.
const BYTES_FOR_WALKERS: usize = 32 << 20;

pub enum Step {
    /// The new node has children.
    Descend,
    /// The new node is a leaf, or there is none this time.
    Stay,
    /// The parent has no more children.
    Return,
}

pub trait Tree: Send + Sync + 'static {
    /// Holds all that its subtree needs. Nodes are overwritten and reused, to keep their buffers.
    type Node: Default + Send;
    type Found: Default + Send;

    /// About the size of the largest node, in bytes.
    fn node_bytes(&self) -> usize;

    /// Visits the root.
    fn start(&self, root: &mut Self::Node, visit: &mut Visit<Self::Found>) -> Result<Step>;

    /// Shares the root's children among at most `walkers` nodes, if the root can be copied.
    fn divide(&self, root: Self::Node, _walkers: usize, _: &Control) -> Result<Vec<Self::Node>> {
        Ok(vec![root])
    }

    /// Visits the next child of `parent`. To be vectorised it must be `#[inline(always)]`.
    fn advance(
        &self,
        parent: &mut Self::Node,
        child: &mut Self::Node,
        visit: &mut Visit<Self::Found>,
    ) -> Result<Step>;
}

/// One walker's round.
pub struct Visit<'a, Found> {
    pub control: &'a Control,
    pub found: Found,
    work: usize,
}

impl<'a, Found: Default> Visit<'a, Found> {
    pub fn new(control: &'a Control) -> Self {
        Self { control, found: Found::default(), work: 0 }
    }
}

impl<Found> Visit<'_, Found> {
    /// Counts work, in words read, and notices a cancellation.
    #[inline(always)]
    pub fn spend(&mut self, work: usize) -> Result<()> {
        self.work += work;
        self.control.check()
    }

    #[inline(always)]
    pub fn is_over(&self) -> bool {
        self.work >= WORK_PER_ROUND
    }
}

impl<T> Visit<'_, Vec<T>> {
    /// Hands over an item that owns `words` words on the heap. It counts as much work, which keeps
    /// batches small.
    #[inline(always)]
    pub fn emit(&mut self, item: T, words: usize) {
        self.work += 32 * (words + 8);
        self.found.push(item);
    }
}

/// A position in a search.
pub struct Walker<Node> {
    /// The path from the oldest node, then spare nodes.
    nodes: Vec<Node>,
    depth: usize,
}

impl<Node: Default> Walker<Node> {
    pub fn at(node: Node) -> Self {
        Self { nodes: vec![node], depth: 1 }
    }

    pub fn is_done(&self) -> bool {
        self.depth == 0
    }

    /// Walks for one round. To be vectorised, `advance` must be `#[inline(always)]`.
    pub fn run<Found: Default>(
        &mut self,
        control: &Control,
        mut advance: impl FnMut(&mut Node, &mut Node, &mut Visit<Found>) -> Result<Step>,
    ) -> Result<Found> {
        const WORK_PER_STEP: usize = 16;
        simd::dispatch(
            #[inline(always)]
            || {
                let mut visit = Visit::new(control);
                while !self.is_done() && !visit.is_over() {
                    visit.spend(WORK_PER_STEP)?;
                    if self.nodes.len() == self.depth {
                        self.nodes.push(Node::default());
                    }
                    let (path, spare) = self.nodes.split_at_mut(self.depth);
                    match advance(&mut path[self.depth - 1], &mut spare[0], &mut visit)? {
                        Step::Descend => self.depth += 1,
                        Step::Stay => {}
                        Step::Return => self.depth -= 1,
                    }
                }
                Ok(visit.found)
            },
        )
    }
}

/// Gives the oldest nodes walkers of their own, until there are `wanted` or none can be split.
fn share_out<Node: Default>(walkers: &mut Vec<Walker<Node>>, wanted: usize) {
    walkers.retain(|walker| !walker.is_done());
    while walkers.len() < wanted {
        let deepest = walkers.iter_mut().max_by_key(|walker| walker.depth);
        let Some(walker) = deepest.filter(|walker| walker.depth > 1) else { return };
        walker.depth -= 1;
        let oldest = walker.nodes.remove(0);
        walkers.push(Walker::at(oldest));
    }
}

/// How many walkers the memory allows at once. The number changes the batches, but not their items.
pub fn affordable(control: &Control) -> usize {
    (control.available() / FOUND_BYTES).max(2)
}

/// What each walker found, round by round. A round comes in parts of `at_once` walkers.
pub fn rounds<T: Tree>(
    tree: T,
    at_once: fn(&Control) -> usize,
    control: &Control,
) -> impl Iterator<Item = Result<Vec<T::Found>>> + Send + use<T> {
    let control = control.clone();
    let wanted = (BYTES_FOR_WALKERS / tree.node_bytes().max(1)).clamp(2, MAX_WALKERS);
    let mut started = false;
    let (mut walkers, mut done) = (Vec::new(), 0);
    iter::from_fn(move || {
        if !started {
            started = true;
            let (mut root, mut visit) = (T::Node::default(), Visit::new(&control));
            let roots = tree.start(&mut root, &mut visit).and_then(|step| match step {
                Step::Descend => tree.divide(root, wanted, &control),
                _ => Ok(Vec::new()),
            });
            return Some(roots.map(|roots| {
                walkers.extend(roots.into_iter().map(Walker::at));
                vec![visit.found]
            }));
        }
        if done == 0 {
            share_out(&mut walkers, wanted);
        }
        let part = done..walkers.len().min(done + at_once(&control));
        done = if part.end < walkers.len() { part.end } else { 0 };
        let run = |walker: &mut Walker<T::Node>| {
            walker.run(
                &control,
                #[inline(always)]
                |parent, child, visit| tree.advance(parent, child, visit),
            )
        };
        (!part.is_empty()).then(|| walkers[part].par_iter_mut().with_max_len(1).map(run).collect())
    })
}

/// The items that the search of `tree` emits.
pub fn batches<Item, T: Tree<Found = Vec<Item>>>(tree: T, control: &Control) -> Batches<Item> {
    batches_by(tree, affordable, control)
}

pub fn batches_by<Item, T: Tree<Found = Vec<Item>>>(
    tree: T,
    at_once: fn(&Control) -> usize,
    control: &Control,
) -> Batches<Item> {
    let join = |parts: Vec<Vec<Item>>| {
        let mut items = Vec::with_capacity(parts.iter().map(Vec::len).sum());
        parts.into_iter().for_each(|mut part| items.append(&mut part));
        items
    };
    Box::new(rounds(tree, at_once, control).map(move |round| round.map(join)))
}
