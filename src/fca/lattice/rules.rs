//! Association rules.
//!
//! The search visits every frequent premise. Counting for its children also gives its support with
//! each other attribute, and so all its rules: no itemset is ever stored or looked up.

use super::covers::{Edge, edges};
use super::node::{Layout, Node};
use super::root::Root;
use crate::fca::walk::{self, Step, Tree, Visit};
use crate::fca::{Incidence, Members};
use crate::runtime::batches::{self, Batches};
use crate::runtime::{Control, Reservation, Result};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rule {
    pub premise: Members,
    pub conclusion: Members,
    /// The number of objects with both sides. The next two fields count each side alone.
    pub support: u64,
    pub premise_support: u64,
    pub conclusion_support: u64,
}

impl Rule {
    pub fn confidence(&self) -> f64 {
        confidence(self.support, self.premise_support)
    }

    /// How many times more often the conclusion holds under the premise than among all `objects`.
    pub fn lift(&self, objects: usize) -> f64 {
        self.support as f64 * objects as f64
            / (self.premise_support as f64 * self.conclusion_support as f64)
    }
}

#[inline(always)]
fn confidence(support: u64, premise_support: u64) -> f64 {
    support as f64 / premise_support as f64
}

#[derive(Clone, Copy, Debug)]
pub struct RuleLimits {
    /// A rule needs at least one object even if this is 0.
    pub min_support: usize,
    pub min_confidence: f64,
    /// The most attributes on both sides together.
    pub max_length: usize,
}

/// Every rule with a premise that is not empty and one concluded attribute.
pub fn association_rules(
    context: &Incidence,
    limits: RuleLimits,
    control: &Control,
) -> Result<Batches<Rule>> {
    let root = Root::new(context, limits.min_support.max(1), usize::MAX, control)?;
    // The rules of one premise come at once, and joining a round's rules copies them.
    let answer_bytes = root.columns() * size_of::<Rule>();
    let _memory = control.reserve(4 * answer_bytes)?;
    Ok(walk::batches(
        Premises { context: context.clone(), root, limits, answer_bytes, _memory },
        control,
    ))
}

/// Luxenburger's basis: a rule from each intent to what a lower neighbour adds to it.
pub fn rule_basis(
    context: &Incidence,
    limits: RuleLimits,
    control: &Control,
) -> Result<Batches<Rule>> {
    let edges = edges(context, limits.min_support.max(1), control)?;
    let (context, control) = (context.clone(), control.clone());
    let cost = context.objects() / 8;
    Ok(batches::par_flat_map(
        edges,
        cost,
        &control.clone(),
        move |Edge { upper, added, support }| {
            let (support, premise_support) = (support as u64, upper.support as u64);
            if confidence(support, premise_support) < limits.min_confidence
                || upper.intent.len() + added.len() > limits.max_length
            {
                return Ok(Vec::new());
            }
            let (premise, conclusion_support) =
                (upper.intent.clone(), context.support(&added, &control)?);
            Ok(vec![Rule {
                premise,
                conclusion: added,
                support,
                premise_support,
                conclusion_support,
            }])
        },
    ))
}

struct Premises {
    context: Incidence,
    root: Root,
    limits: RuleLimits,
    answer_bytes: usize,
    _memory: Reservation,
}

impl Premises {
    /// Emits the rules of the premise that `column` completes, and lays out the columns of its
    /// node. `others` has every column that shares objects with `column`. Returns whether a longer
    /// premise can have a rule.
    #[inline(always)]
    fn enter(
        &self,
        parent: &Node,
        (column, others): (usize, impl Iterator<Item = usize> + Clone),
        child: &mut Node,
        visit: &mut Visit<Vec<Rule>>,
    ) -> Result<bool> {
        let (Node { columns, supports, .. }, child) = (parent, &mut child.columns);
        let (floor, control, premise_support) = (self.root.floor, visit.control, supports[column]);
        child.intent.assign(&columns.intent, control)?;
        child.intent.push(columns.attributes[column], control)?;
        let intent = &mut *child.intent;
        let place = columns.intent.partition_point(|&it| it < columns.attributes[column]);
        intent[place..].rotate_right(1);
        let mut frequent = 0;
        for other in others.clone().filter(|&other| supports[other] >= floor && other != column) {
            let (support, attribute) = (supports[other], columns.attributes[other]);
            frequent += 1;
            if confidence(support, premise_support) >= self.limits.min_confidence {
                let (premise, conclusion) =
                    (Members::from_slice(intent), Members::from_slice(&[attribute]));
                let conclusion_support = self.context.supports()[attribute as usize];
                let rule =
                    Rule { premise, conclusion, support, premise_support, conclusion_support };
                visit.emit(rule, intent.len() / 2);
            }
        }
        let later = others.clone().filter(|&other| other > column);
        let descends = frequent >= 2
            && intent.len() + 2 <= self.limits.max_length
            && child.choose(columns, later, (floor..u64::MAX, supports), control)?;
        if descends {
            child.exclude(
                columns,
                others.filter(|&other| other < column),
                (floor, supports),
                control,
            )?;
            child.inherit_attributes(columns, control)?;
        }
        Ok(descends)
    }
}

impl Tree for Premises {
    type Node = Node;
    type Found = Vec<Rule>;

    fn node_bytes(&self) -> usize {
        self.root.node_bytes + self.answer_bytes
    }

    fn start(&self, root: &mut Node, visit: &mut Visit<Vec<Rule>>) -> Result<Step> {
        self.root.load(root, visit.control)?;
        Ok(if self.limits.max_length < 2 { Step::Stay } else { Step::Descend })
    }

    fn divide(&self, root: Node, walkers: usize, control: &Control) -> Result<Vec<Node>> {
        self.root.divide(root, walkers, control)
    }

    #[inline(always)]
    fn advance(
        &self,
        parent: &mut Node,
        child: &mut Node,
        visit: &mut Visit<Vec<Rule>>,
    ) -> Result<Step> {
        let Some(column) = parent.columns.next_candidate() else { return Ok(Step::Return) };
        let descends = if parent.layout == Layout::Dense {
            visit.spend(parent.dense.size())?;
            parent.dense.count_from(0, column, &mut parent.supports, visit.control)?;
            self.enter(parent, (column, 0..parent.columns.count), child, visit)?
        } else {
            visit.spend(parent.count_in_lists(
                &self.root.lists,
                column,
                self.root.floor,
                visit.control,
            )?)?;
            let others = parent.frequent.iter().map(|&other| other as usize);
            self.enter(parent, (column, others), child, visit)?
        };
        if !descends {
            return Ok(Step::Stay);
        }
        parent.project(column, child, visit.control)?;
        Ok(Step::Descend)
    }
}
