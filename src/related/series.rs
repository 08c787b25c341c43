//! Running totals over events, from which any window's measure follows in a few steps.

use std::ops::Range;

use super::derivation::MICROS_PER_SECOND;
use super::{Condition, Derived, Events, InputKind, Measure, Path, Window};
use crate::table::{MICROS_PER_DAY, NULL_CODE};

/// What a series totals. Columns with the same recipe share one series.
#[derive(Clone, PartialEq)]
pub enum Recipe {
    /// No totals are needed: the measure follows from the places of the events.
    Nothing,
    Matches(Vec<Condition>),
    Totals(Number, Vec<Condition>),
    /// The greatest of the numbers times a sign.
    Extremes(Number, f64),
    /// The labels of an input, or else the days, that are new within a window.
    News(Option<usize>, Window),
}

/// An input of numbers, with its [`InputKind::scale_and_limit`].
#[derive(Clone, Copy, PartialEq)]
pub struct Number {
    input: usize,
    pub scale: f64,
    limit: f64,
}

#[derive(Default)]
pub struct Series {
    /// The place of the event at which the totals start.
    first: usize,
    /// Before each event: how many have matched, have a number, or bring a new label.
    counts: Vec<u32>,
    sums: Vec<i128>,
    /// Before each event: how many have a label that does not come again within the window.
    ends: Vec<u32>,
    /// A binary tree of maxima, stored as an array. Its second half has the numbers themselves.
    tree: Vec<f64>,
}

/// By label: the last event that had it. It needs no clearing, since an entry is checked before it is used.
#[derive(Default)]
pub struct LastSeen(Vec<u32>);

impl Recipe {
    pub fn of(column: &Derived, path: &Path) -> Self {
        let (input, conditions) = (column.input.unwrap_or(0), column.conditions.clone());
        let number = || {
            let [scale, limit] = match path.inputs[input].kind {
                InputKind::Date(_) => [1.0, f64::MAX],
                kind => kind.scale_and_limit().map(|it| it.parse().unwrap_or(f64::NAN)),
            };
            Number { input, scale, limit }
        };
        match column.measure {
            Measure::Sum | Measure::Mean | Measure::Last => Self::Totals(number(), conditions),
            Measure::Value if path.inputs[input].kind.is_label() => Self::Nothing,
            Measure::Least => Self::Extremes(number(), -1.0),
            Measure::Greatest | Measure::Value | Measure::Age => Self::Extremes(number(), 1.0),
            Measure::Distinct | Measure::ActiveDays => Self::News(column.input, column.window),
            _ if conditions.is_empty() => Self::Nothing,
            _ => Self::Matches(conditions),
        }
    }
}

impl Series {
    pub const BYTES_PER_EVENT: usize = 20;

    /// Fills the series with the totals of some entities' events.
    pub fn fill(
        &mut self,
        recipe: &Recipe,
        events: &Events,
        entities: Range<usize>,
        seen: &mut LastSeen,
    ) {
        let span = events.of(entities.clone());
        self.first = span.start;
        match recipe {
            Recipe::Nothing => return,
            Recipe::Matches(conditions) => self.mark_matches(conditions, events, span),
            Recipe::Totals(number, conditions) => {
                self.mark_matches(conditions, events, span.clone());
                self.add_up(*number, &events.numbers(number.input)[span]);
            }
            Recipe::Extremes(number, sign) => {
                return self.grow_tree(*number, *sign, &events.numbers(number.input)[span]);
            }
            Recipe::News(input, window) => {
                self.mark_matches(&[], events, span);
                self.ends.clone_from(&self.counts);
                let longest = match window {
                    Window::Seconds(seconds) => i64::from(*seconds) * MICROS_PER_SECOND,
                    _ => i64::MAX,
                };
                for entity in entities {
                    self.unmark_repeats(
                        *input,
                        longest,
                        events,
                        events.of(entity..entity + 1),
                        seen,
                    );
                }
                accumulate(&mut self.ends);
            }
        }
        accumulate(&mut self.counts);
    }

    /// Sets `counts` to a 0, followed for each event by 1 if it meets the conditions and by 0 if
    /// not.
    fn mark_matches(&mut self, conditions: &[Condition], events: &Events, span: Range<usize>) {
        self.counts.clear();
        self.counts.resize(span.len() + 1, 1);
        self.counts[0] = 0;
        for Condition { input, label } in conditions {
            let code = events.labels(*input).and_then(|it| it.find(label.as_bytes()));
            let wanted = code.unwrap_or(NULL_CODE - 1);
            for (mark, &code) in
                self.counts[1..].iter_mut().zip(&events.codes(*input)[span.clone()])
            {
                *mark &= u32::from(code == wanted);
            }
        }
    }

    fn add_up(&mut self, Number { scale, limit, .. }: Number, numbers: &[f64]) {
        let mut sum = 0;
        self.sums.clear();
        self.sums.push(0);
        self.sums.extend(self.counts[1..].iter_mut().zip(numbers).map(|(mark, number)| {
            *mark &= u32::from(number.abs() <= limit);
            sum += i128::from(nearest(number * scale) * i64::from(*mark));
            sum
        }));
    }

    fn grow_tree(&mut self, Number { limit, .. }: Number, sign: f64, numbers: &[f64]) {
        let leaf = |it: &f64| if it.abs() <= limit { it * sign } else { f64::NEG_INFINITY };
        self.tree.clear();
        self.tree.resize(numbers.len(), 0.0);
        self.tree.extend(numbers.iter().map(leaf));
        for node in (1..numbers.len()).rev() {
            self.tree[node] = larger(self.tree[2 * node], self.tree[2 * node + 1]);
        }
    }

    /// Two events with one label that follow each other within the window's length count once. The window
    /// holds both exactly if the later is before its end and the earlier is not before its start.
    fn unmark_repeats(
        &mut self,
        input: Option<usize>,
        longest: i64,
        events: &Events,
        own: Range<usize>,
        seen: &mut LastSeen,
    ) {
        let (times, codes) = (&events.times, input.map(|it| events.codes(it)));
        let labels = input.and_then(|it| events.labels(it)).map_or(0, |it| it.len());
        seen.0.resize(labels.max(seen.0.len()), 0);
        let day = |event: usize| times[event].div_euclid(MICROS_PER_DAY);
        for event in own.clone() {
            let (mark, earlier) = (event - self.first + 1, own.start..event);
            let before = match codes {
                None => earlier.last().filter(|&it| day(it) == day(event)),
                Some(codes) if codes[event] == NULL_CODE => {
                    (self.counts[mark], self.ends[mark]) = (0, 0);
                    None
                }
                Some(codes) => {
                    let last = std::mem::replace(&mut seen.0[codes[event] as usize], event as u32);
                    Some(last as usize)
                        .filter(|it| earlier.contains(it) && codes[*it] == codes[event])
                }
            };
            if let Some(before) =
                before.filter(|&it| times[event].saturating_sub(times[it]) <= longest)
            {
                (self.counts[mark], self.ends[before - self.first + 1]) = (0, 0);
            }
        }
    }

    #[inline(always)]
    pub fn count(&self, span: &Range<usize>) -> u32 {
        self.counts[span.end - self.first] - self.counts[span.start - self.first]
    }

    #[inline(always)]
    pub fn sum(&self, span: &Range<usize>) -> f64 {
        let sum = self.sums[span.end - self.first] - self.sums[span.start - self.first];
        i64::try_from(sum).map_or_else(|_| wide_as_float(sum), |it| it as f64)
    }

    #[inline(always)]
    pub fn distinct(&self, span: &Range<usize>) -> u32 {
        self.counts[span.end - self.first] - self.ends[span.start - self.first]
    }

    /// The places of the first and the last match in a span that has one.
    pub fn outer_matches(&self, span: &Range<usize>) -> [usize; 2] {
        let counts = &self.counts[span.start - self.first..=span.end - self.first];
        let reaching = |count: u32| span.start + counts.partition_point(|&it| it < count) - 1;
        [reaching(counts[0] + 1), reaching(counts[span.len()])]
    }

    /// NaN if the span has no number.
    #[inline]
    pub fn greatest(&self, span: &Range<usize>) -> f64 {
        let leaves = self.tree.len() / 2;
        let (mut low, mut high) =
            (leaves + span.start - self.first, leaves + span.end - self.first);
        let mut greatest = f64::NEG_INFINITY;
        while low < high {
            greatest = larger(greatest, larger(self.tree[low], self.tree[high - 1]));
            (low, high) = (low.div_ceil(2), high / 2);
        }
        if greatest.is_finite() { greatest } else { f64::NAN }
    }
}

#[inline(always)]
fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// Rounds as the server casts a float to `bigint`. It avoids `round_ties_even`, which is a function
/// call on the baseline processor.
#[inline(always)]
fn nearest(number: f64) -> i64 {
    const WHOLE_FROM: f64 = (1u64 << 52) as f64;
    let shift = WHOLE_FROM.copysign(number);
    (if number.abs() < WHOLE_FROM { number + shift - shift } else { number }) as i64
}

#[cold]
#[inline(never)]
fn wide_as_float(sum: i128) -> f64 {
    sum as f64
}

fn accumulate(marks: &mut [u32]) {
    let mut total = 0;
    for mark in marks {
        total += *mark;
        *mark = total;
    }
}
