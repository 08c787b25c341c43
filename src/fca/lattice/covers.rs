//! A concept's lower neighbours, and what follows from them: the lattice's edges and stability.

use std::cmp::Reverse;
use std::sync::Arc;

use super::{Concept, concepts};
use crate::fca::clarified::Clarified;
use crate::fca::crosses::Crosses;
use crate::fca::incidence::Layout;
use crate::fca::selection::{self, Selection};
use crate::fca::{BitSet, Incidence, Matrix, Members};
use crate::runtime::batches::{self, Batches};
use crate::runtime::{Buffer, Control, Result, simd, sorting};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    pub upper: Arc<Concept>,
    /// What the lower concept's intent has beyond the upper's.
    pub added: Members,
    /// The support of the lower concept.
    pub support: usize,
}

impl Edge {
    pub fn lower_intent(&self) -> Members {
        let mut intent = Members::from_iter(self.upper.intent.iter().chain(&self.added).copied());
        intent.sort();
        intent
    }
}

/// Bounds on the share of an extent's subsets that have the same intent (Buzmakov, Kuznetsov and
/// Napoli). Every other subset lies in the extent of a lower neighbour.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stability {
    pub lower: f64,
    pub upper: f64,
}

/// Up to this many cells per cross, bits find neighbours sooner than lists.
const CELLS_PER_CROSS: u64 = 64;

/// The support of a lower neighbour, and the attributes that it adds.
type Neighbour = (usize, Members);

/// The covering pairs among the concepts with at least `min_support` objects.
pub fn edges(context: &Incidence, min_support: usize, control: &Control) -> Result<Batches<Edge>> {
    let attributes = context.attributes();
    with_neighbours(context, (min_support, min_support), control, move |upper, mut neighbours| {
        if neighbours.is_empty() && min_support == 0 && upper.intent.len() < attributes {
            neighbours
                .push((0, BitSet::of_members(attributes, &upper.intent).complement().members()));
        }
        let upper = Arc::new(upper);
        let edge = |(support, added)| Edge { upper: upper.clone(), added, support };
        neighbours.into_iter().map(edge).collect()
    })
}

/// [`concepts`], each with bounds on its stability in the whole lattice.
pub fn stable_concepts(
    context: &Incidence,
    min_support: usize,
    control: &Control,
) -> Result<Batches<(Concept, Stability)>> {
    let attributes = context.attributes();
    with_neighbours(context, (min_support, 0), control, move |concept, mut neighbours| {
        if neighbours.is_empty() && concept.intent.len() < attributes {
            neighbours.push((0, Members::new()));
        }
        let share = |&(support, _): &Neighbour| libm::exp2(-((concept.support - support) as f64));
        let lower = (1.0 - neighbours.iter().map(share).sum::<f64>()).max(0.0);
        let upper = 1.0 - neighbours.first().map_or(0.0, share);
        vec![(concept, Stability { lower, upper })]
    })
}

/// `floors` is the least support of a concept, and of a neighbour. `convert` gets the neighbours
/// that have objects, largest first.
fn with_neighbours<T: Send + 'static>(
    context: &Incidence,
    floors: (usize, usize),
    control: &Control,
    convert: impl Fn(Concept, Vec<Neighbour>) -> Vec<T> + Send + Sync + 'static,
) -> Result<Batches<T>> {
    let concepts = concepts(context, floors.0, control)?;
    let (context, control, floor) = (context.clone(), control.clone(), floors.1.max(1));
    let answer_bytes = context.attributes() * size_of::<Edge>();
    let frequent = context.supports().iter().filter(|&&support| support >= floor as u64);
    let cells = frequent.clone().count() as u64 * context.objects() as u64;
    let is_sparse = cells > CELLS_PER_CROSS * frequent.sum::<u64>();
    if let (Layout::Lists(crosses), true) = (context.layout(), is_sparse) {
        let crosses = crosses.clone();
        crosses.index(&control)?;
        return Ok(batches::par_flat_map(
            concepts,
            answer_bytes,
            &control.clone(),
            move |concept| {
                let is_frequent =
                    |attribute| context.supports()[attribute as usize] >= floor as u64;
                let neighbours =
                    neighbours_in_lists(&crosses, &concept, floor, is_frequent, &control)?;
                Ok(convert(concept, neighbours))
            },
        ));
    }
    let matrix = context.matrix(floor, &control)?;
    let bits = Clarified::of(&matrix.context, &control)?;
    Ok(batches::par_flat_map(
        concepts,
        bits.bytes() + answer_bytes,
        &control.clone(),
        move |concept| {
            let neighbours = simd::dispatch(
                #[inline(always)]
                || neighbours_in_bits((&bits, &matrix), &concept.intent, floor, &control),
            )?;
            Ok(convert(concept, neighbours))
        },
    ))
}

/// A concept's lower neighbours: the maximal extents among those that one more attribute leaves.
#[inline(always)]
fn neighbours_in_bits(
    (context, matrix): (&Clarified, &Matrix),
    intent: &[u32],
    floor: usize,
    control: &Control,
) -> Result<Vec<Neighbour>> {
    let (intent, mut extent) = (matrix.own(intent), Selection::default());
    context.select(&intent, &mut extent, control)?;
    let mut ranked = Vec::new();
    for attribute in intent.complement().ones() {
        control.check()?;
        ranked.push((
            Reverse(selection::weight_within(&extent, context.column(attribute))),
            attribute,
        ));
    }
    ranked.retain(|&(Reverse(support), _)| support >= floor);
    ranked.sort_unstable();
    let mut neighbours: Vec<(Neighbour, &[u64])> = Vec::new();
    let mut smaller = Selection::default();
    for (Reverse(support), attribute) in ranked {
        control.check()?;
        let column = context.column(attribute);
        smaller.assign_within(&extent, column, control)?;
        match neighbours.iter_mut().find(|(_, larger)| selection::is_subset(&smaller, larger)) {
            Some(((equal, added), _)) if *equal == support => {
                added.push(matrix.original(attribute))
            }
            Some(_) => {}
            None => neighbours
                .push(((support, Members::from_slice(&[matrix.original(attribute)])), column)),
        }
    }
    Ok(neighbours.into_iter().map(|(neighbour, _)| neighbour).collect())
}

/// A concept's lower neighbours. A column can be contained only in columns that its first object
/// has, so few columns are compared.
fn neighbours_in_lists(
    crosses: &Crosses,
    concept: &Concept,
    floor: usize,
    is_frequent: impl Fn(u32) -> bool,
    control: &Control,
) -> Result<Vec<Neighbour>> {
    let row = |object: u32| {
        let is_open = |it: &u32| is_frequent(*it) && concept.intent.binary_search(it).is_err();
        crosses.rows.get(object as usize).iter().copied().filter(is_open)
    };
    let cross = |attribute: u32, object: u32| u64::from(attribute) << 32 | u64::from(object);
    let attribute_of = |column: &[u64]| (column[0] >> 32) as u32;
    let mut all = Buffer::default();
    for object in crosses.index(control)?.extent(&concept.intent) {
        control.check()?;
        row(object).try_for_each(|attribute| all.push(cross(attribute, object), control))?;
    }
    sorting::sort_by_key(&mut all, |&cross| cross, control)?;
    let columns = all.chunk_by(|a, b| a >> 32 == b >> 32).filter(|column| column.len() >= floor);
    let (columns, mut neighbours) = (Vec::from_iter(columns), Vec::new());
    'columns: for column in &columns {
        control.check()?;
        let (own, mut added) = (attribute_of(column), Members::new());
        for attribute in row(column[0] as u32) {
            let found = columns.binary_search_by_key(&attribute, |it| attribute_of(it));
            let Some(other) = found.ok().map(|index| columns[index]) else { continue };
            let has = |&it: &u64| other.binary_search(&cross(attribute, it as u32)).is_ok();
            if attribute == own || other.len() >= column.len() && column.iter().all(has) {
                if other.len() > column.len() || attribute < own {
                    continue 'columns;
                }
                added.push(attribute);
            }
        }
        added.sort_unstable();
        neighbours.push((column.len(), added));
    }
    neighbours.sort_by_key(|&(support, _)| Reverse(support));
    Ok(neighbours)
}
