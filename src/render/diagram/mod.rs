//! A concept lattice as a line diagram with reduced labels.
//!
//! Each attribute is written once, at the highest concept that has it, and each object at the
//! lowest. A concept's intent is read off upwards and its extent downwards.

mod dot;
mod label;
mod layout;
mod svg;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use self::label::Label;
use crate::fca::Incidence;
use crate::fca::lattice::{self, Concept, Introducer, Introducers};
use crate::runtime::{Control, Result};

/// More concepts than this cannot be told apart in a picture.
pub const MAX_CONCEPTS: usize = 200;

struct Node {
    attributes: Label,
    objects: Label,
    support: usize,
}

pub struct Diagram {
    /// Every node comes after those above it.
    nodes: Vec<Node>,
    /// Each edge's upper and lower node, sorted.
    edges: Vec<(usize, usize)>,
}

impl Diagram {
    /// The concepts with at least `min_support` objects, unless there are too many.
    pub fn new(
        context: &Incidence,
        min_support: usize,
        attribute_name: impl Fn(usize) -> String,
        object_name: impl Fn(usize) -> String,
        control: &Control,
    ) -> Result<Option<Self>> {
        let mut concepts: Vec<Concept> = Vec::new();
        for batch in lattice::concepts(context, min_support, control)? {
            concepts.extend(batch?);
            if concepts.len() > MAX_CONCEPTS {
                return Ok(None);
            }
        }
        concepts.sort_by_cached_key(|it| (Reverse(it.support), it.intent.clone()));
        let numbers: BTreeMap<&[u32], usize> =
            concepts.iter().map(|it| &*it.intent).zip(0..).collect();
        let node = |it: &Concept| Node {
            attributes: Label::default(),
            objects: Label::default(),
            support: it.support,
        };
        let mut nodes: Vec<Node> = concepts.iter().map(node).collect();
        for attribute in 0..context.attributes() {
            control.check()?;
            let has = |it: &Concept| it.intent.binary_search(&(attribute as u32)).is_ok();
            if let Some(highest) = concepts.iter().position(has) {
                nodes[highest].attributes.add(|| attribute_name(attribute));
            }
        }
        for object in 0..context.objects() {
            control.check()?;
            if let Some(&lowest) = numbers.get(&*context.row(object)) {
                nodes[lowest].objects.add(|| object_name(object));
            }
        }
        let mut edges = Vec::new();
        for batch in lattice::edges(context, min_support, control)? {
            edges.extend(
                batch?.iter().map(|it| (numbers[&*it.upper.intent], numbers[&*it.lower_intent()])),
            );
        }
        edges.sort_unstable();
        Ok(Some(Self { nodes, edges }))
    }

    /// Like [`Self::new`], with only the concepts that introduce an object or an attribute.
    pub fn of_introducers(
        context: &Incidence,
        min_support: usize,
        attribute_name: impl Fn(usize) -> String,
        object_name: impl Fn(usize) -> String,
        control: &Control,
    ) -> Result<Option<Self>> {
        let poset = Arc::new(Introducers::new(context, min_support, control)?);
        if poset.list.len() > MAX_CONCEPTS {
            return Ok(None);
        }
        let label = |members: &[u32], name: &dyn Fn(usize) -> String| {
            let mut label = Label::default();
            members.iter().for_each(|&it| label.add(|| name(it as usize)));
            label
        };
        let node = |it: &Introducer| Node {
            attributes: label(&it.attributes, &attribute_name),
            objects: label(&it.objects, &object_name),
            support: it.concept.support,
        };
        let (nodes, mut edges) = (poset.list.iter().map(node).collect(), Vec::new());
        for batch in poset.covers(control) {
            for (lower, uppers) in batch? {
                edges.extend(uppers.iter().map(|&upper| (upper as usize, lower)));
            }
        }
        edges.sort_unstable();
        Ok(Some(Self { nodes, edges }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fca::testing::in_both_layouts;
    use crate::fca::{BitSet, Context, naive};
    use crate::runtime::random;

    pub fn numbered(context: &Context) -> Option<Diagram> {
        let [_, context] = &in_both_layouts(context);
        Diagram::new(context, 0, |m| m.to_string(), |g| g.to_string(), &Control::unlimited())
            .unwrap()
    }

    #[test]
    fn reduced_labels_give_back_the_context() {
        for seed in 0..300 {
            let rng = &mut random::generator(seed, 6);
            let context = naive::repetitive_context(rng, seed as usize % 9, seed as usize % 7, 0.5);
            let Diagram { nodes, edges } = numbered(&context).unwrap();
            let numbers = |label: &Label| {
                Vec::from_iter(label.names().iter().map(|name| name.parse().unwrap()))
            };
            let own =
                |node: &Node| BitSet::from_members(context.attributes(), numbers(&node.attributes));
            let mut intents: Vec<BitSet> = nodes.iter().map(own).collect();
            for (upper, lower) in edges {
                intents[upper]
                    .clone()
                    .ones()
                    .for_each(|attribute| intents[lower].insert(attribute));
            }
            let mut objects = 0;
            for (node, intent) in nodes.iter().zip(intents) {
                assert!(
                    numbers(&node.objects)
                        .into_iter()
                        .all(|object| *context.row(object) == *intent)
                );
                assert_eq!(context.extent(&intent).count(), node.support);
                objects += node.objects.names().len();
            }
            assert_eq!(objects, context.objects());
        }
    }

    #[test]
    fn a_lattice_too_large_to_read_is_refused_at_once() {
        assert!(numbered(&naive::contranominal(7)).is_some());
        assert!(numbered(&naive::contranominal(100)).is_none());
    }
}
