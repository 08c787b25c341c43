//! The rows along one path, by entity and time.

use std::ops::Range;

use super::derivation::MICROS_PER_SECOND;
use super::{Clock, Path, Window};
use crate::table::{Dictionary, MICROS_PER_DAY, renumber};

/// Sums keep this many digits of a typical number, after its first.
const DIGITS: i32 = 6;

/// One input of all events. A number that is missing is NaN, and a date is its microseconds.
pub(super) enum Values {
    Numbers(Vec<f64>),
    Labels(Dictionary, Vec<u32>),
    /// The input was dropped: it had too many labels to keep, or would have shown the future.
    Forgotten,
}

pub struct Events {
    /// The place of each entity's first event, and then the number of events.
    pub(super) starts: Vec<u32>,
    pub(super) times: Vec<i64>,
    pub(super) inputs: Vec<Values>,
}

impl Values {
    pub fn bytes(&self) -> usize {
        match self {
            Self::Numbers(numbers) => 8 * numbers.len(),
            Self::Labels(labels, codes) => labels.bytes() + 4 * codes.len(),
            Self::Forgotten => 0,
        }
    }

    pub fn label_bytes(&self) -> usize {
        if let Self::Labels(labels, _) = self { labels.bytes() } else { 0 }
    }

    fn gathered(&self, events: &[u32]) -> Self {
        match self {
            Self::Numbers(numbers) => Self::Numbers(gathered(numbers, events)),
            Self::Labels(labels, codes) => {
                let (mut labels, mut codes) = (labels.clone(), gathered(codes, events));
                renumber(&mut labels, &mut codes);
                Self::Labels(labels, codes)
            }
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
}

impl Events {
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

    /// Keeps only the first `entities` entities.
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

    pub(super) fn has(&self, input: usize) -> bool {
        !matches!(self.inputs[input], Values::Forgotten)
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

    /// The place of the first event in `before` that lies in the window.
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
