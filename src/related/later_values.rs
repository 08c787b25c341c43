//! Finds the lookups whose values were written after the examples' moments.
//!
//! A date such as `updated_at` is overwritten. Where it lies after `as_of`, its value at `as_of` is
//! lost, and the loss itself reveals the future. A row all of whose dates lie after `as_of` did not
//! exist yet. The date of a row's last change may also show which other columns were overwritten.

use std::collections::BTreeMap;

use super::events::Values;
use super::overwritten::{Sighting, is_overwritten};
use super::{Clock, Histories, InputKind, Path};
use crate::diagnose::is_change;
use crate::table::{MICROS_PER_DAY, NULL_CODE};

/// A date is dropped if this share of the examples see it after `as_of`; fewer may be errors. A
/// whole table needs `SHARE_OF_ROWS`, since its only date may be that of a row's last change.
const SHARE_OF_DATES: f64 = 0.01;
const SHARE_OF_ROWS: f64 = 0.5;
/// The number of an example's latest events that are looked at.
const TELLING_EVENTS: usize = 16;

/// What a training has left out.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Later {
    /// A column of dates, as `table.column`.
    Date(String),
    /// A column whose values were written at a `date` that is left out. Both are `table.column`.
    Overwritten { column: String, date: String },
    /// All columns of this table.
    Rows(String),
}

impl Histories {
    /// Gives up the inputs that would show these examples the future.
    pub(super) fn drop_later_values(&mut self, examples: &[usize]) -> Vec<Later> {
        // Only examples with an event count for single dates. Before its first event an entity may
        // not have existed, and its dates are then rightly in the future.
        let is_timed = |path: &Path| !path.is_lookup() && !path.times.is_empty();
        let timed = Vec::from_iter(
            (0..self.events.len()).filter(|&it| is_timed(&self.derivation.paths[it])),
        );
        let has_begun = |&example: &usize| {
            timed.is_empty() || timed.iter().any(|&it| !self.seen(it, example).is_empty())
        };
        let (begun, mut found) =
            (Vec::from_iter(examples.iter().copied().filter(has_begun)), Vec::new());
        for place in 0..self.events.len() {
            let (path, mut dropped) = (&self.derivation.paths[place], Vec::new());
            for step in (0..path.steps.len()).filter(|&it| path.steps[it].is_lookup) {
                let inputs = (0..path.inputs.len()).filter(|&it| path.inputs[it].step == step);
                let dates = Vec::from_iter(
                    inputs.clone().filter(|&it| matches!(path.inputs[it].kind, InputKind::Date(_))),
                );
                if inputs.clone().count() > dates.len()
                    && self.later_share(place, &dates, examples) > SHARE_OF_ROWS
                {
                    found.push(Later::Rows(path.steps[step].table.name.clone()));
                    dropped.extend(inputs);
                    continue;
                }
                for &date in dates
                    .iter()
                    .filter(|&&it| self.later_share(place, &[it], &begun) > SHARE_OF_DATES)
                {
                    found.push(Later::Date(path.full_input_name(date)));
                    dropped.push(date);
                    // A date such as `contract_ends` lies ahead without any change.
                    let is_of_change = is_change(&path.inputs[date].column);
                    for input in inputs.clone().filter(|it| is_of_change && !dates.contains(it)) {
                        if !dropped.contains(&input)
                            && self.was_written_at(place, input, date, &begun)
                        {
                            let [column, date] = [input, date].map(|it| path.full_input_name(it));
                            found.push(Later::Overwritten { column, date });
                            dropped.push(input);
                        }
                    }
                }
            }
            dropped.into_iter().for_each(|it| self.events[place].inputs[it] = Values::Forgotten);
        }
        found.sort();
        found.dedup();
        found
    }

    /// The places of the events of a path that an example sees.
    fn seen(&self, place: usize, example: usize) -> std::ops::Range<usize> {
        let (path, as_of) = (&self.derivation.paths[place], self.examples.as_of[example]);
        let entity = self.examples.root(path.source_key()).entity(example);
        entity.map_or(0..0, |it| self.events[place].before(it, path.cutoff(as_of)))
    }

    /// The last moment of an event's date, or NaN if it has none.
    fn end(&self, place: usize, date: usize, event: usize) -> f64 {
        let is_day = self.derivation.paths[place].inputs[date].kind == InputKind::Date(Clock::Date);
        self.events[place].numbers(date)[event]
            + if is_day { (MICROS_PER_DAY - 1) as f64 } else { 0.0 }
    }

    /// Whether the values of `input` seem to have been written at `date`, where that is not before
    /// the examples' `as_of`.
    fn was_written_at(&self, place: usize, input: usize, date: usize, examples: &[usize]) -> bool {
        let (path, events) = (&self.derivation.paths[place], &self.events[place]);
        // A row counts once on each side. Beyond the first step of a lookup, many events share a
        // row or find none, so a row is known only by its date and its value.
        let is_own_row = path.is_lookup() && path.inputs[date].step == 0;
        let mut rows = BTreeMap::new();
        for &example in examples {
            for event in self.seen(place, example).rev().take(TELLING_EVENTS) {
                let value = match &events.inputs[input] {
                    Values::Numbers(numbers) => {
                        Some(numbers[event]).filter(|it| !it.is_nan()).map(f64::to_bits)
                    }
                    Values::Labels(_, codes) => {
                        Some(codes[event]).filter(|&it| it != NULL_CODE).map(u64::from)
                    }
                    Values::Forgotten => return false,
                };
                let end = self.end(place, date, event);
                let later_change =
                    Some(end).filter(|&it| it >= self.examples.as_of[example] as f64);
                let row = if is_own_row { event as u64 } else { end.to_bits() };
                rows.insert((row, value, later_change.is_some()), Sighting { value, later_change });
            }
        }
        let since = examples.iter().map(|&it| self.examples.as_of[it]).min().unwrap_or(0);
        is_overwritten(&Vec::from_iter(rows.into_values()), since as f64)
    }

    /// The share of the examples that see a row whose earliest of `dates` is not before `as_of`,
    /// among the examples that see any row.
    fn later_share(&self, place: usize, dates: &[usize], examples: &[usize]) -> f64 {
        let sees_later = |&example: &usize| {
            let earliest =
                |event| dates.iter().map(|&it| self.end(place, it, event)).fold(f64::NAN, f64::min);
            let mut seen = self.seen(place, example).rev().take(TELLING_EVENTS);
            (seen.len() > 0)
                .then(|| seen.any(|it| earliest(it) >= self.examples.as_of[example] as f64))
        };
        let verdicts = Vec::from_iter(examples.iter().filter_map(sees_later));
        verdicts.iter().filter(|&&it| it).count() as f64 / verdicts.len().max(1) as f64
    }
}
