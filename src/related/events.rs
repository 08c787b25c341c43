//! The rows along one path, by entity and time.

use std::ops::Range;

use super::derivation::MICROS_PER_SECOND;
use super::{Clock, InputKind, Path, Window};
use crate::runtime::{Control, Result, parallel, sorting};
use crate::table::{Dictionary, MICROS_PER_DAY, NULL_CODE};

/// Sums keep this many digits of a typical number, after its first.
const DIGITS: i32 = 6;

/// One input of all events. A number that is missing is NaN, and a date is its microseconds.
pub(super) enum Values {
    Numbers(Vec<f64>),
    Labels(Dictionary, Vec<u32>),
    /// It had too many labels to keep.
    Forgotten,
}

/// Events as they arrive.
#[derive(Default)]
pub struct Unsorted {
    entities: Vec<u32>,
    times: Vec<i64>,
    inputs: Vec<Values>,
}

pub struct Events {
    /// The place of each entity's first event, and then the number of events.
    starts: Vec<u32>,
    pub(super) times: Vec<i64>,
    pub(super) inputs: Vec<Values>,
}

impl Values {
    fn bytes(&self) -> usize {
        match self {
            Self::Numbers(numbers) => 8 * numbers.len(),
            Self::Labels(labels, codes) => labels.bytes() + 4 * codes.len(),
            Self::Forgotten => 0,
        }
    }

    fn label_bytes(&self) -> usize {
        if let Self::Labels(labels, _) = self { labels.bytes() } else { 0 }
    }

    fn gathered(&self, events: &[u32]) -> Self {
        match self {
            Self::Numbers(numbers) => Self::Numbers(gathered(numbers, events)),
            Self::Labels(labels, codes) => Self::Labels(labels.clone(), gathered(codes, events)),
            Self::Forgotten => Self::Forgotten,
        }
    }
}

fn gathered<T: Copy>(values: &[T], events: &[u32]) -> Vec<T> {
    events.iter().map(|&it| values[it as usize]).collect()
}

impl Path {
    /// When an event happened, given the keys of its times. Beside a timestamp, a date counts as the end of its day.
    #[inline]
    pub fn event_time(&self, keys: impl Iterator<Item = Option<i64>>) -> Option<i64> {
        let day_end = if self.is_daily() { 0 } else { MICROS_PER_DAY - 1 };
        let mut latest = if self.times.is_empty() { 0 } else { i64::MIN };
        for (time, key) in self.times.iter().zip(keys) {
            let later = if time.clock == Clock::Date { day_end } else { 0 };
            latest = latest.max(time.clock.micros(key?)?.saturating_add(later));
        }
        Some(latest)
    }

    /// The microseconds of an input's date. One that an event looks up counts only if it had passed by the event's time.
    #[inline]
    pub fn known_date(&self, input: usize, key: i64, time: i64) -> Option<f64> {
        let InputKind::Date(clock) = self.inputs[input].kind else { return None };
        clock.micros(key).filter(|&it| self.is_lookup() || it <= time).map(|it| it as f64)
    }
}

impl Unsorted {
    pub fn new(path: &Path) -> Self {
        let empty = |kind: InputKind| match kind.is_label() {
            true => Values::Labels(Dictionary::default(), Vec::new()),
            false => Values::Numbers(Vec::new()),
        };
        let inputs = path.inputs.iter().map(|it| empty(it.kind)).collect();
        Self { entities: Vec::new(), times: Vec::new(), inputs }
    }

    /// Starts an event. Each input must then get its value.
    #[inline]
    pub fn push(&mut self, entity: u32, time: i64) {
        self.entities.push(entity);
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

    /// Ends the labels of each input that has more than so many bytes of them. They are free text, and tell nothing.
    pub(super) fn forget_labels_over(&mut self, bytes: usize) {
        for input in self.inputs.iter_mut().filter(|it| it.label_bytes() > bytes) {
            *input = Values::Forgotten;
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

    /// What sorting takes besides. It is beyond any budget if 32 bits cannot count the events.
    pub fn sorting_bytes(&self) -> usize {
        if self.len() > i32::MAX as usize { usize::MAX / 4 } else { 8 * self.len() }
    }

    /// Keeps the events of the first so many entities.
    pub(super) fn truncate(&mut self, entities: usize) {
        fn keep<T>(values: &mut Vec<T>, owners: &[u32], entities: usize) {
            let mut owners = owners.iter();
            values.retain(|_| owners.next().is_some_and(|&it| (it as usize) < entities));
            values.shrink_to_fit();
        }
        keep(&mut self.times, &self.entities, entities);
        for input in &mut self.inputs {
            match input {
                Values::Forgotten => {}
                Values::Numbers(numbers) => keep(numbers, &self.entities, entities),
                Values::Labels(labels, codes) => {
                    keep(codes, &self.entities, entities);
                    crate::table::renumber(labels, codes);
                }
            }
        }
        self.entities.retain(|&it| (it as usize) < entities);
    }

    pub fn sort(self, entities: usize, control: &Control) -> Result<Events> {
        const EVENTS_PER_TASK: usize = 1 << 16;
        let Self { entities: owners, mut times, mut inputs } = self;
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

        let mut rest = &mut order[..];
        let tasks = Events::runs(&starts, EVENTS_PER_TASK).map(|run| {
            let own = rest.split_off_mut(..(starts[run.end] - starts[run.start]) as usize);
            (&starts[run.start..=run.end], own.unwrap_or_default())
        });
        parallel::map(tasks, |(starts, order)| {
            starts.array_windows().try_for_each(|[from, to]| {
                let own = &mut order[(from - starts[0]) as usize..(to - starts[0]) as usize];
                sorting::sort_by_key(own, |&it| times[it as usize], control)
            })
        })?;
        times = gather(&times, &order, control)?;
        for input in &mut inputs {
            match input {
                Values::Forgotten => {}
                Values::Numbers(numbers) => *numbers = gather(numbers, &order, control)?,
                Values::Labels(_, codes) => *codes = gather(codes, &order, control)?,
            }
        }
        Ok(Events { starts, times, inputs })
    }
}

/// [`gathered`], on threads.
fn gather<T: Copy + Default + Send + Sync>(
    values: &[T],
    order: &[u32],
    control: &Control,
) -> Result<Vec<T>> {
    const PER_TASK: usize = 1 << 16;
    let mut sorted = vec![T::default(); order.len()];
    parallel::map(sorted.chunks_mut(PER_TASK).zip(order.chunks(PER_TASK)), |(sorted, order)| {
        sorted.iter_mut().zip(order).for_each(|(it, &event)| *it = values[event as usize]);
        control.check()
    })?;
    Ok(sorted)
}

impl Events {
    /// Cuts the entities into runs of about so many events.
    fn runs(starts: &[u32], events: usize) -> impl Iterator<Item = Range<usize>> {
        let (mut next, entities) = (0, starts.len() - 1);
        std::iter::from_fn(move || {
            let (first, end) = (next, starts[next] as usize + events);
            next = starts.partition_point(|&it| (it as usize) < end).min(entities);
            (first < entities).then_some(first..next)
        })
    }

    pub fn len(&self) -> usize {
        self.times.len()
    }

    pub fn is_empty(&self) -> bool {
        self.times.is_empty()
    }

    pub fn bytes(&self) -> usize {
        4 * self.starts.len()
            + 8 * self.len()
            + self.inputs.iter().map(Values::bytes).sum::<usize>()
    }

    pub(super) fn entities(&self) -> usize {
        self.starts.len() - 1
    }

    /// Keeps the first so many entities.
    pub(super) fn truncate(&mut self, entities: usize) {
        fn cut<T>(values: &mut Vec<T>, length: usize) {
            values.truncate(length);
            values.shrink_to_fit();
        }
        let events = self.starts[entities] as usize;
        cut(&mut self.starts, entities + 1);
        cut(&mut self.times, events);
        for input in &mut self.inputs {
            match input {
                Values::Numbers(numbers) => cut(numbers, events),
                Values::Labels(_, codes) => cut(codes, events),
                Values::Forgotten => {}
            }
        }
    }

    /// The places of some entities' events.
    #[inline]
    pub fn of(&self, entities: Range<usize>) -> Range<usize> {
        self.starts[entities.start] as usize..self.starts[entities.end] as usize
    }

    pub fn labels(&self, input: usize) -> Option<&Dictionary> {
        if let Values::Labels(labels, _) = &self.inputs[input] { Some(labels) } else { None }
    }

    pub(super) fn codes(&self, input: usize) -> &[u32] {
        if let Values::Labels(_, codes) = &self.inputs[input] { codes } else { &[] }
    }

    pub(super) fn numbers(&self, input: usize) -> &[f64] {
        if let Values::Numbers(numbers) = &self.inputs[input] { numbers } else { &[] }
    }

    /// The places of an entity's events before a [`Path::cutoff`].
    #[inline]
    pub(super) fn before(&self, entity: usize, cutoff: i64) -> Range<usize> {
        let own = self.of(entity..entity + 1);
        own.start..own.start + self.times[own].partition_point(|&it| it < cutoff)
    }

    /// The place of the first of those events that lies in a window.
    #[inline]
    pub(super) fn window_start(&self, before: Range<usize>, cutoff: i64, window: Window) -> usize {
        let (start, times) = (before.start, &self.times[before]);
        let from = |times: &[i64], first: i64| times.partition_point(|&it| it < first);
        start
            + match window {
                Window::All => 0,
                Window::Seconds(seconds) => {
                    from(times, cutoff.saturating_sub(i64::from(seconds) * MICROS_PER_SECOND))
                }
                Window::Latest(count) => (0..count).fold(times.len(), |end, _| {
                    times[..end].last().map_or(0, |&last| from(&times[..end], last))
                }),
            }
    }

    /// A copy of some spans of events, each as an entity.
    pub(super) fn select(&self, spans: impl Iterator<Item = Range<usize>>) -> Self {
        let (mut starts, mut events) = (vec![0], Vec::new());
        for span in spans {
            events.extend(span.start as u32..span.end as u32);
            starts.push(events.len() as u32);
        }
        let input = |it: &Values| it.gathered(&events);
        Self {
            starts,
            times: gathered(&self.times, &events),
            inputs: self.inputs.iter().map(input).collect(),
        }
    }

    /// The decimals that suit the median size of an input's numbers.
    pub(super) fn decimals(&self, input: usize) -> i32 {
        let mut by_exponent = [0usize; 2048];
        for number in self.numbers(input).iter().filter(|it| it.is_normal()) {
            by_exponent[(number.abs().to_bits() >> 52) as usize] += 1;
        }
        let mut left = by_exponent.iter().sum::<usize>().div_ceil(2);
        let reaches_median = |&count: &usize| {
            left = left.saturating_sub(count);
            count > 0 && left == 0
        };
        let median = by_exponent.iter().position(reaches_median).unwrap_or(1023) as f64 - 1023.0;
        (DIGITS - (median * std::f64::consts::LOG10_2).floor() as i32).clamp(-280, 280)
    }
}
