//! The rows that are later than all that the active version saw.
//!
//! They may be too few to move the whole source. But a rule on the time can single them out, and would then
//! decide every future prediction.

use super::allowance::Change;
use super::source_changes::FEW_ROWS;
use super::{ComparedRows, Objection, Version};
use crate::diagnose::is_time;
use crate::evaluate::{Bins, Outcomes};
use crate::intake::{Arranged, Sample};
use crate::objective::Estimate;
use crate::runtime::{Control, Result};
use crate::table::Column;

/// The gradual size of a change in the latest rows, in logarithms: a day's mean or odds may be a
/// third or three times what is expected.
const USUAL_FACTOR: f64 = 1.1;
/// The most columns of times that are looked at.
const MOST_TIMES: usize = 3;

pub fn changes(old: &Version, sample: &Sample<Arranged>, control: &Control) -> Result<Vec<Change>> {
    let (specs, mut changes) = (old.model.scale.columns(), Vec::new());
    let is_order = |name: &String| old.training.options.order_by.as_ref() == Some(name);
    let times = sample.table.columns.iter().filter(|it| is_time(it) || is_order(&it.spec.name));
    let last_seen = |time: &Column| {
        let is_same = |it: &usize| {
            (&specs[*it].name, specs[*it].keys()) == (&time.spec.name, time.spec.keys())
        };
        let Bins::Quantiles(marks) = &old.training.profiles[(0..specs.len()).find(is_same)?].bins
        else {
            return None;
        };
        marks.last().copied()
    };
    // Without `order_by`, the rows of related tables have their `as_of` as their time.
    let as_of = sample.table.time.as_ref().filter(|_| old.training.options.order_by.is_none());
    let as_of = as_of.zip(old.training.derivation.as_ref().and_then(|it| it.latest));
    for (time, last) in
        times.take(MOST_TIMES).filter_map(|it| Some((it, last_seen(it)?))).chain(as_of)
    {
        let Some(rows) = ComparedRows::later_than(sample, time, last, control)? else { continue };
        let _memory = control.reserve(rows.table.bytes())?;
        let outcomes = rows.predict(&old.model, &rows.table.read_as(specs).0, control)?;
        let change = |(class, [expected, actual], size, noise): Surprise| Change {
            subject: format!("latest rows by {}", time.spec.name),
            size,
            usual: USUAL_FACTOR,
            noise,
            objection: Objection::LatestRows {
                time: time.spec.name.clone(),
                rows: outcomes.rows(),
                class,
                expected,
                actual,
            },
        };
        let surprise =
            if old.model.quantity.is_some() { of_mean(&outcomes) } else { of_classes(&outcomes) };
        changes.extend(surprise.map(change));
    }
    Ok(changes)
}

/// A class, what was expected and found, and the size and the noise of their difference.
type Surprise = (Option<String>, [f64; 2], f64, f64);

/// The surprise in the mean of a quantity. It is a ratio, so it is `None` unless the values are
/// never negative.
fn of_mean(outcomes: &Outcomes) -> Option<Surprise> {
    let (expected, actual) = (outcomes.mean(|_, it| it), outcomes.mean(|it, _| it));
    let is_mean = outcomes.objective?.estimate() == Estimate::Mean;
    if !is_mean || expected <= 0.0 || outcomes.values.iter().any(|it| it[0] < 0.0) {
        return None;
    }
    let (rows, spread) = (outcomes.rows() as f64, outcomes.mean(|it, _| (it - actual).powi(2)));
    // A few rows often lack the rare large amounts, so a low mean is moved towards the expected
    // one.
    let smoothed = actual + expected * (FEW_ROWS / rows).min(1.0);
    let size = libm::log(if actual < expected { expected / smoothed } else { actual / expected });
    Some((None, [expected, actual], size, (spread / rows).sqrt() / smoothed))
}

/// The surprise of the class that is furthest from its expected odds.
fn of_classes(outcomes: &Outcomes) -> Option<Surprise> {
    let rows = outcomes.rows() as f64;
    let of_class = |class: usize| {
        let share = |of_row: &dyn Fn(usize) -> f64| outcomes.mean_of_rows(outcomes.rows(), of_row);
        let expected = share(&|row| outcomes.probability(row, class));
        let actual = share(&|row| f64::from(outcomes.actual[row] as usize == class));
        let odds =
            |share: f64| (share * rows + FEW_ROWS / 2.0) / ((1.0 - share) * rows + FEW_ROWS / 2.0);
        let noise = (1.0 / (expected * (1.0 - expected) * rows + 1.0)).sqrt();
        let size = libm::log(odds(actual) / odds(expected)).abs();
        (Some(outcomes.classes[class].clone()), [expected, actual], size, noise)
    };
    let classes = if outcomes.probabilities.is_empty() { 0 } else { outcomes.classes.len() };
    (0..classes).map(of_class).max_by(|a, b| (a.2 - a.3).total_cmp(&(b.2 - b.3)))
}
