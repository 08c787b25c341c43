//! A concept's lower neighbours, and what follows from them: the lattice's edges and stability.

use std::cmp::Reverse;

use super::{Concept, concepts};
use crate::fca::clarified::Clarified;
use crate::fca::selection::{self, Selection};
use crate::fca::{BitSet, Context};
use crate::runtime::batches::{self, Batches};
use crate::runtime::{Control, Result, simd};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    pub upper: Concept,
    pub lower: Concept,
}

/// Bounds on the share of an extent's subsets that have the same intent (Buzmakov, Kuznetsov and
/// Napoli). Every other subset lies in the extent of a lower neighbour.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stability {
    pub lower: f64,
    pub upper: f64,
}

/// The covering pairs among the concepts with at least `min_support` objects.
pub fn edges(context: &Context, min_support: usize, control: &Control) -> Result<Batches<Edge>> {
    with_neighbours(context, (min_support, min_support), control, |upper, neighbours| {
        neighbours.into_iter().map(|lower| Edge { upper: upper.clone(), lower }).collect()
    })
}

/// [`concepts`], each with bounds on its stability in the whole lattice.
pub fn stable_concepts(
    context: &Context,
    min_support: usize,
    control: &Control,
) -> Result<Batches<(Concept, Stability)>> {
    with_neighbours(context, (min_support, 0), control, |concept, neighbours| {
        let share = |lower: &Concept| libm::exp2(-((concept.support - lower.support) as f64));
        let lower = (1.0 - neighbours.iter().map(share).sum::<f64>()).max(0.0);
        let upper = 1.0 - neighbours.first().map_or(0.0, share);
        vec![(concept, Stability { lower, upper })]
    })
}

/// `floors` is the least support of a concept, and of a neighbour.
fn with_neighbours<T: Send + 'static>(
    context: &Context,
    floors: (usize, usize),
    control: &Control,
    convert: fn(Concept, Vec<Concept>) -> Vec<T>,
) -> Result<Batches<T>> {
    let concepts = concepts(context, floors.0, control)?;
    let (context, control) = (Clarified::of(context, control)?, control.clone());
    let answer_bytes = context.attributes() * (context.attributes() / 4 + size_of::<Edge>());
    Ok(batches::par_flat_map(concepts, context.bytes() + answer_bytes, move |concept| {
        let neighbours = simd::dispatch(
            #[inline(always)]
            || lower_neighbours(&context, &concept.intent, floors.1, &control),
        )?;
        Ok(convert(concept, neighbours))
    }))
}

/// The largest of the extents that one more attribute leaves, largest first.
#[inline(always)]
fn lower_neighbours(
    context: &Clarified,
    intent: &BitSet,
    min_support: usize,
    control: &Control,
) -> Result<Vec<Concept>> {
    let mut extent = Selection::default();
    context.select(intent, &mut extent, control)?;
    let mut ranked = Vec::new();
    for attribute in intent.complement().ones() {
        control.check()?;
        ranked.push((
            Reverse(selection::weight_within(&extent, context.column(attribute))),
            attribute,
        ));
    }
    let is_bottom = ranked.is_empty();
    ranked.retain(|&(Reverse(support), _)| support >= min_support.max(1));
    if ranked.is_empty() && !is_bottom && min_support == 0 {
        return Ok(vec![Concept { intent: BitSet::full(intent.universe()), support: 0 }]);
    }
    ranked.sort_unstable();
    let mut memory = control.reserve(0)?;
    let mut neighbours: Vec<(Concept, &[u64])> = Vec::new();
    let mut smaller = Selection::default();
    for (Reverse(support), attribute) in ranked {
        control.check()?;
        let column = context.column(attribute);
        smaller.assign_within(&extent, column, control)?;
        match neighbours.iter_mut().find(|(_, larger)| selection::is_subset(&smaller, larger)) {
            Some((equal, _)) if equal.support == support => equal.intent.insert(attribute),
            Some(_) => {}
            None => {
                // Only the neighbours in a wide context are worth the shared counter's cost.
                if intent.len() > 16 {
                    memory.grow(2 * size_of_val(&**intent))?;
                }
                let mut intent = intent.clone();
                intent.insert(attribute);
                neighbours.push((Concept { intent, support }, column));
            }
        }
    }
    Ok(neighbours.into_iter().map(|(concept, _)| concept).collect())
}
