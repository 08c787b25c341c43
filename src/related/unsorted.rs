//! Events as they arrive, and their sorting.

use std::ops::Range;

use super::events::Values;
use super::{Events, Fingerprint, InputKind, Path};
use crate::runtime::{Control, Result, parallel, sorting};
use crate::table::{Dictionary, NULL_CODE, renumber};

const EVENTS_PER_TASK: usize = 1 << 16;

#[derive(Default)]
pub struct Unsorted {
    /// The entities of the events that are settled. The later events have only their `keys` so far.
    entities: Vec<u32>,
    keys: Vec<Fingerprint>,
    times: Vec<i64>,
    inputs: Vec<Values>,
}

impl Unsorted {
    pub fn new(path: &Path) -> Self {
        let empty = |kind: InputKind| match kind.is_label() {
            true => Values::Labels(Dictionary::default(), Vec::new()),
            false => Values::Numbers(Vec::new()),
        };
        let inputs = path.inputs.iter().map(|it| empty(it.kind)).collect();
        Self { inputs, ..Self::default() }
    }

    /// Starts an event. Each input must then get its value.
    #[inline]
    pub fn push(&mut self, key: Fingerprint, time: i64) {
        self.keys.push(key);
        self.times.push(time);
    }

    #[inline]
    pub fn push_number(&mut self, input: usize, number: Option<f64>) {
        if let Values::Numbers(numbers) = &mut self.inputs[input] {
            numbers.push(number.unwrap_or(f64::NAN));
        }
    }

    #[inline]
    pub fn push_label(&mut self, input: usize, label: Option<&[u8]>) {
        if let Values::Labels(labels, codes) = &mut self.inputs[input] {
            codes.push(label.map_or(NULL_CODE, |it| labels.intern(it)));
        }
    }

    /// The keys of the events that have no entity yet.
    pub fn unsettled(&self) -> impl ExactSizeIterator<Item = Fingerprint> {
        self.keys.iter().copied()
    }

    /// Gives each unsettled event an entity, or drops it. `entity` takes the event's place among
    /// the unsettled ones, and its time.
    pub fn settle(&mut self, entity: impl Fn(usize, i64) -> Option<u32>) {
        let first = self.entities.len();
        let entities = Vec::from_iter(
            self.times[first..].iter().enumerate().map(|(place, &time)| entity(place, time)),
        );
        self.entities.extend(entities.iter().flatten());
        self.keys.clear();
        if self.entities.len() < self.times.len() {
            self.retain_from(first, |place| entities[place].is_some());
        }
    }

    fn retain_from(&mut self, first: usize, stays: impl Fn(usize) -> bool + Copy) {
        keep_from(&mut self.times, first, stays);
        for input in &mut self.inputs {
            match input {
                Values::Numbers(numbers) => keep_from(numbers, first, stays),
                Values::Labels(_, codes) => keep_from(codes, first, stays),
                Values::Forgotten => {}
            }
        }
    }

    pub(super) fn has_labels_over(&self, bytes: usize) -> bool {
        self.inputs.iter().any(|it| it.label_bytes() > bytes)
    }

    /// Drops the labels that only dropped events had. An input whose labels still take more than
    /// `bytes` is free text, which tells nothing, and is dropped.
    pub(super) fn tidy_labels(&mut self, bytes: usize) {
        for input in &mut self.inputs {
            if let Values::Labels(labels, codes) = input {
                renumber(labels, codes);
            }
            if input.label_bytes() > bytes {
                *input = Values::Forgotten;
            }
        }
    }

    pub fn len(&self) -> usize {
        self.times.len()
    }

    pub fn is_empty(&self) -> bool {
        self.times.is_empty()
    }

    pub fn bytes(&self) -> usize {
        12 * self.len() + self.inputs.iter().map(Values::bytes).sum::<usize>()
    }

    /// The further bytes that sorting takes. They exceed any budget if 32 bits cannot count the
    /// events.
    pub fn sorting_bytes(&self) -> usize {
        if self.len() > i32::MAX as usize { usize::MAX / 4 } else { 12 * self.len() }
    }

    /// Keeps the events of the first `entities` entities.
    pub(super) fn truncate(&mut self, entities: usize) {
        let mut owners = std::mem::take(&mut self.entities);
        self.retain_from(0, |event| (owners[event] as usize) < entities);
        owners.retain(|&it| (it as usize) < entities);
        self.entities = owners;
        self.tidy_labels(usize::MAX);
    }

    pub fn sort(self, entities: usize, control: &Control) -> Result<Events> {
        let Self { entities: owners, times, mut inputs, .. } = self;
        let mut starts = vec![0u32; entities + 2];
        for some in owners.chunks(EVENTS_PER_TASK) {
            control.check()?;
            some.iter().for_each(|&it| starts[it as usize + 2] += 1);
        }
        (2..starts.len()).for_each(|it| starts[it] += starts[it - 1]);
        let mut order = vec![0u32; owners.len()];
        for (event, &owner) in (0..).zip(&owners) {
            control.check()?;
            let next = &mut starts[owner as usize + 1];
            order[*next as usize] = event;
            *next += 1;
        }
        drop(owners);
        starts.pop();

        let mut times = gather(times, &order, control)?;
        let mut rest = (&mut times[..], &mut order[..]);
        let tasks = runs(&starts, EVENTS_PER_TASK).map(|run| {
            let own = ..(starts[run.end] - starts[run.start]) as usize;
            let (times, order) = (rest.0.split_off_mut(own), rest.1.split_off_mut(own));
            (&starts[run.start..=run.end], times.unwrap_or_default(), order.unwrap_or_default())
        });
        parallel::map(tasks, |(starts, times, order)| sort_by_time(starts, times, order, control))?;
        for input in &mut inputs {
            match input {
                Values::Forgotten => {}
                Values::Numbers(numbers) => {
                    *numbers = gather(std::mem::take(numbers), &order, control)?
                }
                Values::Labels(_, codes) => {
                    *codes = gather(std::mem::take(codes), &order, control)?
                }
            }
        }
        Ok(Events { starts, times, inputs })
    }
}

fn keep_from<T: Copy>(values: &mut Vec<T>, first: usize, stays: impl Fn(usize) -> bool) {
    let mut kept = first;
    for place in first..values.len() {
        values[kept] = values[place];
        kept += usize::from(stays(place - first));
    }
    values.truncate(kept);
}

/// Sorts the events of each entity that starts at one of these places.
fn sort_by_time(
    starts: &[u32],
    times: &mut [i64],
    order: &mut [u32],
    control: &Control,
) -> Result<()> {
    let mut pairs = Vec::new();
    for [from, to] in starts.array_windows() {
        let own = (from - starts[0]) as usize..(to - starts[0]) as usize;
        let (times, order) = (&mut times[own.clone()], &mut order[own]);
        if !times.is_sorted() {
            pairs.clear();
            pairs.extend(times.iter().copied().zip(order.iter().copied()));
            sorting::sort_by_key(&mut pairs, |it| it.0, control)?;
            times
                .iter_mut()
                .zip(order)
                .zip(&pairs)
                .for_each(|((time, event), &pair)| (*time, *event) = pair);
        }
    }
    Ok(())
}

fn gather<T: Copy + Default + Send + Sync>(
    values: Vec<T>,
    order: &[u32],
    control: &Control,
) -> Result<Vec<T>> {
    let mut sorted = vec![T::default(); order.len()];
    parallel::map(
        sorted.chunks_mut(EVENTS_PER_TASK).zip(order.chunks(EVENTS_PER_TASK)),
        |(sorted, order)| {
            sorted.iter_mut().zip(order).for_each(|(it, &event)| *it = values[event as usize]);
            control.check()
        },
    )?;
    Ok(sorted)
}

/// Cuts the entities into runs of about `events` events each.
fn runs(starts: &[u32], events: usize) -> impl Iterator<Item = Range<usize>> {
    let (mut next, entities) = (0, starts.len() - 1);
    std::iter::from_fn(move || {
        let (first, end) = (next, starts[next] as usize + events);
        next = starts.partition_point(|&it| (it as usize) < end).min(entities);
        (first < entities).then_some(first..next)
    })
}
