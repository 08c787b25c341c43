//! The search for JSM-hypotheses: intents of the positives that are tests.
//!
//! It is Close-by-One on the positives, which branches only on attributes that lead away from a
//! negative. For the minimal hypotheses it stops at the first test on each path.

use std::sync::Arc;

use super::Test;
use super::examples::Examples;
use super::node::Node;
use crate::fca::walk::{Step, Tree, Visit};
use crate::fca::{BitSet, bits, selection};
use crate::runtime::{Buffer, Result};

pub struct Hypotheses {
    pub examples: Arc<Examples>,
    pub minimal: bool,
    pub max_length: usize,
}

#[derive(Default)]
pub struct ClosedNode {
    node: Node,
    /// Attributes whose intents belong to other branches.
    excluded: Buffer<u32>,
}

impl Hypotheses {
    /// Closes the node's set, reports it if it is wanted, and chooses its branches.
    #[inline(always)]
    fn enter(&self, node: &mut Node, visit: &mut Visit<Vec<Test>>) -> Result<Step> {
        let examples = &*self.examples;
        node.sift(
            examples,
            visit,
            #[inline(always)]
            |node, attribute| {
                let shared =
                    selection::is_subset(&node.positives, examples.positives.column(attribute));
                if shared {
                    bits::insert(&mut node.set, attribute);
                    node.negatives.intersect(examples.negatives.column(attribute));
                }
                !shared
            },
        )?;
        if bits::count(&node.set) > self.max_length {
            return Ok(Step::Stay);
        }
        if !examples.tolerates(&node.negatives) {
            node.branch_to_tests(examples, visit)?;
        } else if self.minimal {
            if !examples.can_generalise(&node.set, visit)? {
                node.emit(examples, visit);
            }
            return Ok(Step::Stay);
        } else {
            node.emit(examples, visit);
            node.branch_on_all(visit.control)?;
        }
        // Rare attributes go first: once excluded, they seldom turn up in a closure.
        let support = |m: u32| {
            selection::weight_within(&node.positives, examples.positives.column(m as usize))
        };
        let mut ranked = Vec::with_capacity(node.branches.len());
        for &attribute in node.branches.iter() {
            visit.spend(node.positives.len())?;
            ranked.push((support(attribute), attribute));
        }
        ranked.sort_unstable();
        node.branches.iter_mut().rev().zip(ranked).for_each(|(branch, ranked)| *branch = ranked.1);
        Ok(Step::Descend)
    }
}

impl Tree for Hypotheses {
    type Node = ClosedNode;
    type Found = Vec<Test>;

    fn node_bytes(&self) -> usize {
        Node::bytes(&self.examples)
    }

    fn start(&self, root: &mut ClosedNode, visit: &mut Visit<Vec<Test>>) -> Result<Step> {
        let all = BitSet::full(self.examples.attributes());
        if !root.node.start(&self.examples, &all, visit.control)? {
            return Ok(Step::Stay);
        }
        self.enter(&mut root.node, visit)
    }

    #[inline(always)]
    fn advance(
        &self,
        parent: &mut ClosedNode,
        child: &mut ClosedNode,
        visit: &mut Visit<Vec<Test>>,
    ) -> Result<Step> {
        let Some(attribute) = parent.node.next_branch() else { return Ok(Step::Return) };
        let examples = &*self.examples;
        child.node.extend(&parent.node, attribute, examples, visit)?;
        child.excluded.clear();
        for &excluded in parent.excluded.iter() {
            visit.spend(8 + child.node.positives.len())?;
            let column = examples.positives.column(excluded as usize);
            if selection::is_subset(&child.node.positives, column) {
                return Ok(Step::Stay);
            }
            if selection::reaches(&child.node.positives, column, examples.limits.min_support) {
                child.excluded.push(excluded, visit.control)?;
            }
        }
        parent.excluded.push(attribute as u32, visit.control)?;
        self.enter(&mut child.node, visit)
    }
}
