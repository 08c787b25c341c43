//! Finds the lookups whose values were written after the examples' moments.
//!
//! A date such as `updated_at` is overwritten. Where it lies after `as_of`, its value at `as_of` is
//! lost, and the loss itself reveals the future. A row all of whose dates lie after `as_of` did not
//! exist yet.

use super::events::Values;
use super::{Clock, Histories, InputKind, Path};
use crate::table::MICROS_PER_DAY;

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
                for date in dates
                    .into_iter()
                    .filter(|&it| self.later_share(place, &[it], &begun) > SHARE_OF_DATES)
                {
                    found.push(Later::Date(path.full_input_name(date)));
                    dropped.push(date);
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

    /// The share of the examples that see a row whose earliest of `dates` is not before `as_of`,
    /// among the examples that see any row.
    fn later_share(&self, place: usize, dates: &[usize], examples: &[usize]) -> f64 {
        let (path, events) = (&self.derivation.paths[place], &self.events[place]);
        let end = |input: usize, event: usize| {
            let is_day = path.inputs[input].kind == InputKind::Date(Clock::Date);
            events.numbers(input)[event] + if is_day { (MICROS_PER_DAY - 1) as f64 } else { 0.0 }
        };
        let sees_later = |&example: &usize| {
            let earliest = |event| dates.iter().map(|&it| end(it, event)).fold(f64::NAN, f64::min);
            let mut seen = self.seen(place, example).rev().take(TELLING_EVENTS);
            (seen.len() > 0)
                .then(|| seen.any(|it| earliest(it) >= self.examples.as_of[example] as f64))
        };
        let verdicts = Vec::from_iter(examples.iter().filter_map(sees_later));
        verdicts.iter().filter(|&&it| it).count() as f64 / verdicts.len().max(1) as f64
    }
}
