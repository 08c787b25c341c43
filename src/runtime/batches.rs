//! Answers that may be exponential, delivered a piece at a time.

use std::collections::VecDeque;
use std::iter;

use rayon::prelude::*;

use super::{Control, Result};

/// An answer in batches. Each step does a bounded amount of work, and so may find nothing. The
/// order of the items does not depend on the number of threads. Stop at the first error.
pub type Batches<T> = Box<dyn Iterator<Item = Result<Vec<T>>> + Send>;

pub fn of<T: Send + 'static>(items: Vec<T>) -> Batches<T> {
    Box::new(iter::once(Ok(items)))
}

/// The batches that `step` gives until it gives `None`.
pub fn from_fn<T>(mut step: impl FnMut() -> Result<Option<Vec<T>>> + Send + 'static) -> Batches<T> {
    Box::new(iter::from_fn(move || step().transpose()))
}

pub fn filter_map<T: 'static, U>(
    source: Batches<T>,
    mut convert: impl FnMut(T) -> Option<U> + Send + 'static,
) -> Batches<U> {
    Box::new(source.map(move |batch| Ok(batch?.into_iter().filter_map(&mut convert).collect())))
}

pub fn map<T: 'static, U>(
    source: Batches<T>,
    mut convert: impl FnMut(T) -> U + Send + 'static,
) -> Batches<U> {
    filter_map(source, move |item| Some(convert(item)))
}

/// The answers that `expand` gives for the items of `source`, one after another.
pub fn flat_map<T: Send + 'static, U: 'static>(
    mut source: Batches<T>,
    mut expand: impl FnMut(T) -> Result<Batches<U>> + Send + 'static,
) -> Batches<U> {
    let mut pending = Vec::new().into_iter();
    let mut current: Batches<U> = Box::new(iter::empty());
    from_fn(move || {
        if let Some(batch) = current.next() {
            return batch.map(Some);
        }
        // What the finished answer holds goes back to the budget before the next one starts.
        current = Box::new(iter::empty());
        match pending.next() {
            Some(item) => current = expand(item)?,
            None => match source.next() {
                Some(batch) => pending = batch?.into_iter(),
                None => return Ok(None),
            },
        }
        Ok(Some(Vec::new()))
    })
}

/// Like [`flat_map`] for short answers, on all threads. `cost` is the most bytes that `expand`
/// reads or returns for one item; it decides how many items make a step.
pub fn par_flat_map<T: Send + 'static, U: Send>(
    mut source: Batches<T>,
    cost: usize,
    control: &Control,
    expand: impl Fn(T) -> Result<Vec<U>> + Send + Sync + 'static,
) -> Batches<U> {
    const BYTES_PER_STEP: usize = 64 << 20;
    let (mut pending, control) = (VecDeque::new(), control.clone());
    from_fn(move || {
        if pending.is_empty() {
            let Some(batch) = source.next() else { return Ok(None) };
            pending = batch?.into();
        }
        // The answers are held twice while they are joined, and the source needs room too.
        let bytes = BYTES_PER_STEP.min(control.available() / 8);
        let items_per_step = (bytes / cost.max(1)).clamp(2, 1024);
        let items: Vec<T> = pending.drain(..items_per_step.min(pending.len())).collect();
        let answers = items.into_par_iter().map(&expand).collect::<Result<Vec<_>>>()?;
        Ok(Some(answers.into_iter().flatten().collect()))
    })
}

/// The whole answer, if it fits in the budget. Each item owns `heap_bytes` on the heap.
pub fn collect<T>(source: Batches<T>, heap_bytes: usize, control: &Control) -> Result<Vec<T>> {
    let mut memory = control.reserve(0)?;
    let mut items = Vec::new();
    for batch in source {
        let batch = batch?;
        memory.grow(batch.len() * (2 * size_of::<T>() + heap_bytes))?;
        items.extend(batch);
    }
    Ok(items)
}
