//! The searches among sets that need not be closed: irredundant tests, all tests, proper premises.
//!
//! An irredundant test is a minimal hitting set of what the negatives lack. The search is Murakami
//! and Uno's MMCS: each member must keep a critical negative, one that lacks that member alone.

use std::sync::Arc;

use super::Test;
use super::examples::Examples;
use super::node::Node;
use crate::fca::selection::{self, Selection, Word};
use crate::fca::walk::{Step, Tree, Visit};
use crate::fca::{BitSet, Implication, bits};
use crate::runtime::{Buffer, Result};

/// The critical negatives of each member of a set, one list after another.
#[derive(Default)]
struct Critical {
    words: Selection,
    ends: Buffer<usize>,
}

impl Critical {
    #[inline(always)]
    fn lists(&self) -> impl Iterator<Item = &[Word]> {
        self.ends
            .iter()
            .scan(0, |start, &end| Some(&self.words[std::mem::replace(start, end)..end]))
    }
}

#[derive(Default)]
pub struct FreeNode {
    node: Node,
    critical: Critical,
}

impl FreeNode {
    /// Becomes the next child of `parent`, if it has one.
    #[inline(always)]
    fn follow<F>(
        &mut self,
        parent: &mut Self,
        examples: &Examples,
        visit: &mut Visit<F>,
    ) -> Result<bool> {
        let Some(attribute) = parent.node.next_branch() else { return Ok(false) };
        self.node.extend(&parent.node, attribute, examples, visit)?;
        let (column, control) = (examples.negatives.column(attribute), visit.control);
        let Critical { words, ends } = &mut self.critical;
        words.clear();
        ends.clear();
        for list in parent.critical.lists() {
            words.append_kept(list, |word| word.within(column), control)?;
            ends.push(words.len(), control)?;
        }
        words.append_kept(
            &parent.node.negatives,
            |word| word.bits ^ word.within(column),
            control,
        )?;
        ends.push(words.len(), control)?;
        visit.spend(2 * parent.critical.words.len())?;
        Ok(true)
    }

    /// Keeps the candidates that would have a critical negative, and would leave every member one.
    #[inline(always)]
    fn sift<F>(&mut self, examples: &Examples, visit: &mut Visit<F>) -> Result<()> {
        let critical = &self.critical;
        self.node.sift(
            examples,
            visit,
            #[inline(always)]
            |node, attribute| {
                let column = examples.negatives.column(attribute);
                !selection::is_subset(&node.negatives, column)
                    && critical.lists().all(|list| list.iter().any(|word| word.within(column) != 0))
            },
        )
    }

    #[inline(always)]
    fn length(&self) -> usize {
        self.critical.ends.len()
    }
}

/// The irredundant tests among the subsets of `within`.
pub struct IrredundantTests {
    pub examples: Arc<Examples>,
    pub within: BitSet,
    pub max_length: usize,
}

impl IrredundantTests {
    #[inline(always)]
    fn enter(&self, free: &mut FreeNode, visit: &mut Visit<Vec<Test>>) -> Result<Step> {
        let examples = &*self.examples;
        let covered = selection::weight(&free.node.negatives);
        if let Some(slack) = examples.limits.max_counter_examples.checked_sub(covered) {
            if free.critical.lists().all(|list| selection::weight(list) > slack) {
                free.node.emit(examples, visit);
            }
            return Ok(Step::Stay);
        }
        if free.length() >= self.max_length {
            return Ok(Step::Stay);
        }
        free.sift(examples, visit)?;
        free.node.branch_to_tests(examples, visit)?;
        Ok(Step::Descend)
    }
}

impl Tree for IrredundantTests {
    type Node = FreeNode;
    type Found = Vec<Test>;

    fn node_bytes(&self) -> usize {
        Node::bytes(&self.examples)
    }

    fn start(&self, root: &mut FreeNode, visit: &mut Visit<Vec<Test>>) -> Result<Step> {
        let frequent = root.node.start(&self.examples, &self.within, visit.control)?;
        if frequent { self.enter(root, visit) } else { Ok(Step::Stay) }
    }

    #[inline(always)]
    fn advance(
        &self,
        parent: &mut FreeNode,
        child: &mut FreeNode,
        visit: &mut Visit<Vec<Test>>,
    ) -> Result<Step> {
        let exists = child.follow(parent, &self.examples, visit)?;
        if exists { self.enter(child, visit) } else { Ok(Step::Return) }
    }
}

/// All tests among the subsets of `within`.
pub struct AllTests {
    pub examples: Arc<Examples>,
    pub within: BitSet,
    pub max_length: usize,
}

impl AllTests {
    #[inline(always)]
    fn enter(&self, node: &mut Node, visit: &mut Visit<Vec<Test>>) -> Result<Step> {
        let examples = &*self.examples;
        let is_test = examples.tolerates(&node.negatives);
        if is_test {
            node.emit(examples, visit);
        }
        if bits::count(&node.set) >= self.max_length {
            return Ok(Step::Stay);
        }
        node.sift(examples, visit, |_, _| true)?;
        if is_test {
            node.branch_on_all(visit.control)?;
        } else {
            node.branch_to_tests(examples, visit)?;
        }
        Ok(Step::Descend)
    }
}

impl Tree for AllTests {
    type Node = Node;
    type Found = Vec<Test>;

    fn node_bytes(&self) -> usize {
        Node::bytes(&self.examples)
    }

    fn start(&self, root: &mut Node, visit: &mut Visit<Vec<Test>>) -> Result<Step> {
        let frequent = root.start(&self.examples, &self.within, visit.control)?;
        if frequent { self.enter(root, visit) } else { Ok(Step::Stay) }
    }

    #[inline(always)]
    fn advance(
        &self,
        parent: &mut Node,
        child: &mut Node,
        visit: &mut Visit<Vec<Test>>,
    ) -> Result<Step> {
        let Some(attribute) = parent.next_branch() else { return Ok(Step::Return) };
        child.extend(parent, attribute, &self.examples, visit)?;
        self.enter(child, visit)
    }
}

/// The minimal generators that are neither empty nor closed. Every object is both a positive and a
/// negative of `examples`: a generator is minimal when each member has a critical object.
pub struct ProperPremises {
    pub examples: Examples,
    pub max_length: usize,
}

impl ProperPremises {
    #[inline(always)]
    fn expand(&self, free: &mut FreeNode, visit: &mut Visit<Vec<Implication>>) -> Result<Step> {
        if free.length() >= self.max_length {
            return Ok(Step::Stay);
        }
        free.sift(&self.examples, visit)?;
        free.node.branch_on_all(visit.control)?;
        Ok(Step::Descend)
    }
}

impl Tree for ProperPremises {
    type Node = FreeNode;
    type Found = Vec<Implication>;

    fn node_bytes(&self) -> usize {
        Node::bytes(&self.examples)
    }

    fn start(&self, root: &mut FreeNode, visit: &mut Visit<Self::Found>) -> Result<Step> {
        let all = BitSet::full(self.examples.attributes());
        let frequent = root.node.start(&self.examples, &all, visit.control)?;
        if frequent { self.expand(root, visit) } else { Ok(Step::Stay) }
    }

    #[inline(always)]
    fn advance(
        &self,
        parent: &mut FreeNode,
        child: &mut FreeNode,
        visit: &mut Visit<Self::Found>,
    ) -> Result<Step> {
        if !child.follow(parent, &self.examples, visit)? {
            return Ok(Step::Return);
        }
        let Node { set, positives, .. } = &child.node;
        let closure = self.examples.positives.intent(positives, visit.control)?;
        if *closure != **set {
            let premise = BitSet::from_words(closure.universe(), set);
            let support = selection::weight(positives);
            visit.emit(Implication { premise, closure, support }, 2 * set.len());
        }
        self.expand(child, visit)
    }
}
