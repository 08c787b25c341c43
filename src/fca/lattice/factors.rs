//! Boolean factors: few concepts whose rectangles cover the crosses.
//!
//! They are those of GreConD (Belohlavek and Vychodil, 2010). A factor starts from the concept of
//! one attribute, and takes in further attributes while it then covers more of the crosses that are
//! still open. Of attributes that cover as many, the first wins.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Concept;
use super::open_crosses::{InBits, InLists, OpenCrosses};
use crate::fca::Incidence;
use crate::fca::incidence::Layout;
use crate::runtime::batches::{self, Batches};
use crate::runtime::{Control, Result};

const LARGEST_BATCH: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub struct Factor {
    pub concept: Concept,
    /// The share of all crosses that this factor covers together with the factors before it.
    pub covered: f64,
}

/// The factors up to the first with which the share `coverage` is covered.
pub fn factors(context: &Incidence, coverage: f64, control: &Control) -> Result<Batches<Factor>> {
    match context.layout() {
        Layout::Bits(bits) => greedy(InBits::new(bits, control)?, context, coverage, control),
        Layout::Lists(lists) => greedy(
            InLists::new(&lists.rows, context.attributes(), control)?,
            context,
            coverage,
            control,
        ),
    }
}

fn greedy<Open: OpenCrosses + Send + 'static>(
    mut open: Open,
    context: &Incidence,
    coverage: f64,
    control: &Control,
) -> Result<Batches<Factor>> {
    let (all, control) = (context.supports().iter().sum::<u64>(), control.clone());
    let mut memory = control.reserve(0)?;
    // What an attribute's concept covers can only shrink, so an old count is an upper bound.
    let mut bounds = BinaryHeap::from(memory.list(context.attributes())?);
    bounds
        .extend(context.frequent(1).into_iter().map(|attribute| (usize::MAX, Reverse(attribute))));
    let mut covered = 0;
    let mut next = move || {
        let _held = &memory;
        if covered == all || covered as f64 / all as f64 >= coverage {
            return Ok(None);
        }
        let mut factor = loop {
            let (_, Reverse(attribute)) = bounds.pop().expect("an open cross has an attribute");
            let factor = open.of_attribute(attribute, &control)?;
            let entry = (Open::count(&factor), Reverse(attribute));
            let is_best = bounds.peek().is_none_or(|next| *next < entry);
            bounds.extend(Some(entry).filter(|it| it.0 > 0));
            if is_best {
                break factor;
            }
        };
        while let Some(larger) = open.best_extension(&factor, &control)? {
            factor = larger;
        }
        covered += Open::count(&factor) as u64;
        Result::Ok(Some(Factor {
            concept: open.cover(factor),
            covered: covered as f64 / all as f64,
        }))
    };
    // Handing a batch over takes longer than a small context's factor. Doubling keeps the search
    // lazy.
    let mut size = 1;
    Ok(batches::from_fn(move || {
        let batch =
            std::iter::from_fn(|| next().transpose()).take(size).collect::<Result<Vec<_>>>()?;
        size = (2 * size).min(LARGEST_BATCH);
        Ok(Some(batch).filter(|it| !it.is_empty()))
    }))
}
