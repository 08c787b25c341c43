//! How tonight's source differs from the one that the active version saw.

use std::collections::BTreeSet;
use std::mem::discriminant;

use super::allowance::Change;
use super::turnover::Turnover;
use super::{Objection, Version};
use crate::diagnose::is_time;
use crate::evaluate::{Portion, Shift};
use crate::related::Derived;
use crate::table::Table;
use crate::validate::Evidence;

/// The gradual loss of rows, in logarithms: a source may lose nearly a fifth of them.
const USUAL_LOSS_OF_ROWS: f64 = 0.2;
/// The gradual loss of effective rows, in logarithms. It is large, since one heavy row can halve
/// their number.
const USUAL_LOSS_OF_WEIGHED_ROWS: f64 = 1.0;
/// The gradual shift of a class, in log odds: its share may move by about a fifth.
const USUAL_SHIFT_OF_CLASS: f64 = 0.2;
/// The share of a column's values that may move in a gradual change.
const USUAL_SHIFT_OF_COLUMN: f64 = 0.08;
/// This many rows may come or go by chance, however rare their kind is.
pub const FEW_ROWS: f64 = 5.0;
/// A class's shift is ignored if it moves fewer than this share of the rows outside the largest
/// class.
const SMALL_CLASS: f64 = 0.02;
/// A class has vanished if it had twice `FEW_ROWS`, and less than this share of them is left.
const LEAST_LEFT: f64 = 0.1;

pub fn of_rows(old: &Version, new: &Version, turnover: Turnover) -> Vec<Change> {
    let change = |subject: &str, was: u64, now: u64, objection| Change {
        subject: subject.into(),
        size: libm::log(was as f64 / now as f64),
        usual: USUAL_LOSS_OF_ROWS,
        noise: (2.0 * turnover.unshared / was as f64).sqrt(),
        objection,
    };
    let rows = |it: &Version| it.training.rows_seen.saturating_sub(it.training.rows_skipped);
    let [before, tonight] = [old, new].map(|it| it.training.evidence.as_ref());
    // Losing copies is no loss of rows, and new copies do not make up for rows that are missing.
    let had_copies = |it: &&Evidence| it.copies > 0 || it.has_copies;
    let (was, now) = (before.filter(had_copies).map_or(rows(old), |it| it.distinct), rows(new));
    let mut changes = vec![change("rows", was, now, Objection::FewerRows { was, now })];
    if let Some((before, tonight)) = before.zip(tonight.filter(had_copies)) {
        let (was, now) = (before.distinct, tonight.distinct);
        changes.push(change("distinct rows", was, now, Objection::FewerDistinctRows { was, now }));
    }
    let effective = |it: &Version| it.training.baseline.as_ref()?.effective_rows;
    if let Some((was, now)) = effective(old).zip(effective(new)) {
        let change = change("weights", was, now, Objection::UnevenWeights { was, now });
        changes.push(Change { usual: USUAL_LOSS_OF_WEIGHED_ROWS, ..change });
    }
    changes
}

/// The change of each class's share. Classes that appear or vanish come first.
pub fn of_classes(old: &Version, new: &Version, turnover: Turnover) -> Vec<Change> {
    if new.model.quantity.is_some() {
        return Vec::new();
    }
    let counts = [old, new].map(rows_by_class);
    let totals = counts.each_ref().map(|it| it.iter().sum::<f64>());
    let outside_largest = totals[0] - counts[0].iter().copied().fold(0.0, f64::max);
    let names =
        BTreeSet::from_iter([old, new].iter().flat_map(|it| &it.model.classes).map(|it| &it.name));
    let spellings =
        BTreeSet::from_iter(old.model.classes.iter().map(|it| plain_spelling(&it.name)));
    // The shares are compared in as many rows as the smaller sample has without its copies.
    let rows = independent_rows(old).min(independent_rows(new));
    let change = |name: &String| {
        let share = |side: usize| {
            [old, new][side]
                .model
                .class_index(name)
                .map_or(0.0, |it| counts[side][it] / totals[side])
        };
        let [was, now] = [0, 1].map(share);
        let odds = |share: f64| (share * rows + FEW_ROWS) / ((1.0 - share) * rows + FEW_ROWS);
        let variance = |share: f64| 1.0 / (share * (1.0 - share) * rows + FEW_ROWS);
        // A third class changes what the model's probabilities and rules mean, however rare it is.
        let is_intruder = was == 0.0
            && old.model.class_index(name).is_none()
            && (old.model.classes.len() == 2 || spellings.contains(&plain_spelling(name)));
        let has_vanished = was * rows >= 2.0 * FEW_ROWS && now < LEAST_LEFT * was;
        let matters = (now - was).abs() * totals[0] >= SMALL_CLASS * outside_largest;
        let size = match is_intruder || has_vanished {
            true => f64::INFINITY,
            false => f64::from(matters) * libm::log(odds(now) / odds(was)).abs(),
        };
        Change {
            subject: format!("class {name}"),
            size,
            usual: USUAL_SHIFT_OF_CLASS,
            noise: (turnover.unshared * (variance(was) + variance(now))).sqrt(),
            objection: Objection::Class { name: name.clone(), was, now },
        }
    };
    let mut changes = Vec::from_iter(names.into_iter().map(change));
    changes.sort_by(|a, b| b.size.total_cmp(&a.size));
    changes
}

fn plain_spelling(name: &str) -> String {
    name.trim().to_lowercase()
}

fn rows_by_class(Version { model, training, .. }: &Version) -> Vec<f64> {
    let of_source = |class| training.baseline.as_ref()?.classes.get(class).copied();
    let rows = model.classes.iter().enumerate();
    rows.map(|(index, class)| of_source(index).unwrap_or(class.rows) as f64).collect()
}

fn independent_rows(Version { training, .. }: &Version) -> f64 {
    let distinct = training.evidence.as_ref().filter(|it| it.has_copies).map(|it| it.distinct);
    distinct.unwrap_or(u64::MAX).min(training.rows_used) as f64
}

pub fn of_target(old: &Version, rows: &Table, turnover: Turnover) -> Vec<Change> {
    let profile = old.training.baseline.as_ref().and_then(|it| it.target.as_ref());
    let shifts = profile.zip(rows.target.as_ref()).map(|(profile, target)| profile.shifts(target));
    of_shifts(shifts.unwrap_or_default(), turnover, true)
}

/// `rows` have the columns of the old version, and `index` is one of them.
pub fn of_column(old: &Version, rows: &Table, index: usize, turnover: Turnover) -> Vec<Change> {
    let column = &rows.columns[index];
    let mut shifts = old.training.profiles[index].shifts(column);
    let (training, name) = (&old.training, &column.spec.name);
    let is_age =
        training.derivation.as_ref().and_then(|it| it.find(name)).is_some_and(Derived::is_age);
    // Dates and ages rise as time passes. Only a fall counts, or a range that has collapsed.
    if is_time(column) || is_age || training.options.order_by.as_ref() == Some(name) {
        shifts.retain(|it| match it.portion {
            Portion::Below(..) => it.now > it.was,
            Portion::Outside(keys, was, now) => {
                let span = |[first, last]: [i64; 2]| keys.number(last) - keys.number(first);
                span(now) < LEAST_LEFT * span(was)
            }
            _ => true,
        });
    }
    of_shifts(shifts, turnover, false)
}

/// Of shifts of one kind, the larger come first.
fn of_shifts(mut shifts: Vec<Shift>, turnover: Turnover, is_target: bool) -> Vec<Change> {
    for alike in shifts.chunk_by_mut(|a, b| discriminant(&a.portion) == discriminant(&b.portion)) {
        alike.sort_by(|a, b| (b.now - b.was).abs().total_cmp(&(a.now - a.was).abs()));
    }
    let change = |shift: Shift| {
        let Shift { was, now, counted: [then, tonight], .. } = shift;
        let scale = (2.0 * shift.varied).clamp(1.0 / tonight, 1.0);
        let share = (was + now) / 2.0;
        // A profile counts all of a large source, of which tonight's rows are only a sample.
        let inverse_rows =
            turnover.unshared * 2.0 / then.max(tonight) + (1.0 / tonight - 1.0 / then).abs();
        let kind = match shift.portion {
            Portion::Null => "NULL",
            Portion::Label(_) | Portion::Below(..) => "values",
            _ => "new values",
        };
        Change {
            subject: format!("{kind} of {}", shift.name()),
            size: ((now - was).abs() - FEW_ROWS / tonight) / scale,
            usual: USUAL_SHIFT_OF_COLUMN,
            noise: (share * (1.0 - share) * inverse_rows).sqrt() / scale,
            objection: Objection::Column { shift, is_target },
        }
    };
    shifts.into_iter().map(change).collect()
}
