//! What a source has lost since the active version was trained: rows, classes or a column's values.

use super::Training;
use super::{Objection, Version};
use crate::evaluate::{Bins, DetailProfile, Profile};
use crate::explain::Attribution;
use crate::table::Detail;
use crate::validate::Evidence;

/// With less than this share of the rows, a load has failed.
const LEAST_ROWS: f64 = 0.25;
/// A class or a column with less than this share of its rows is lost.
const LEAST_LEFT: f64 = 0.1;
/// Fewer rows than this may be missing by chance.
const ENOUGH_ROWS: f64 = 10.0;
/// A column matters with this share of the importance, or with half as much as the first.
const IMPORTANT: f64 = 0.1;
/// Even a column of noise gets some importance.
const IMPORTANCE_LEFT: f64 = 0.5;

pub fn between(old: &Version, new: &Version) -> Option<Objection> {
    let (before, tonight) = (old.training.evidence.as_ref(), new.training.evidence.as_ref());
    let rows = |it: &Version| it.training.rows_seen.saturating_sub(it.training.rows_skipped);
    let too_few =
        |was: u64, now: u64| ((now as f64) < LEAST_ROWS * was as f64).then_some((was, now));
    // Copies are not missed, and do not make up for rows that are missing.
    let had_copies = |it: &&Evidence| it.copies > 0 || it.has_copies;
    too_few(before.filter(had_copies).map_or(rows(old), |it| it.distinct), rows(new))
        .map(|(was, now)| Objection::TooFewRows { was, now })
        .or_else(|| lost_values(old, new))
        .or_else(|| {
            let tonight = tonight.filter(had_copies)?;
            let (was, now) = too_few(before?.distinct, tonight.distinct)?;
            Some(Objection::TooFewDistinctRows { was, now })
        })
}

fn lost_values(old: &Version, new: &Version) -> Option<Objection> {
    let growth =
        |rows: fn(&Training) -> u64| rows(&new.training) as f64 / rows(&old.training) as f64;
    let is_lost = |was: u64, now: u64, growth: f64| {
        let expected = was as f64 * growth.min(1.0);
        expected >= ENOUGH_ROWS && (now as f64) < LEAST_LEFT * expected
    };
    let rows = |name| new.model.class_index(name).map_or(0, |it| new.model.classes[it].rows);
    let classes = old
        .model
        .classes
        .iter()
        .filter(|class| is_lost(class.rows, rows(&class.name), growth(|it| it.rows_used)));
    let classes = Vec::from_iter(classes.map(|class| class.name.clone()));
    if !classes.is_empty() {
        return Some(Objection::LostClasses(classes));
    }
    let lost = |&(column, _): &(usize, f64)| {
        let now =
            place_in(new, old, column).map_or(0, |it| telling_values(&new.training.profiles[it]));
        is_lost(telling_values(&old.training.profiles[column]), now, growth(profiled_rows))
    };
    let columns = important_columns(old).into_iter().filter(lost);
    let columns = Vec::from_iter(columns.map(|it| name_of(old, it.0).to_owned()));
    (!columns.is_empty()).then_some(Objection::LostColumns(columns))
}

/// Profiles leave out copies.
fn profiled_rows(training: &Training) -> u64 {
    let distinct = training.evidence.as_ref().filter(|it| it.has_copies).map(|it| it.distinct);
    distinct.unwrap_or(u64::MAX).min(training.rows_used)
}

/// A column that mattered and has most of its importance taken from it, as when a faulty join has
/// mixed up its values.
pub fn unused_column<'v>(old: &'v Version, new: &Version) -> Option<&'v str> {
    let now = importance(new);
    let is_unused = |&(column, share): &(usize, f64)| {
        let place = place_in(new, old, column);
        now.iter().all(|&(other, left)| Some(other) != place || left < IMPORTANCE_LEFT * share)
    };
    important_columns(old).into_iter().find(is_unused).map(|(column, _)| name_of(old, column))
}

fn importance(Version { model, training, .. }: &Version) -> Vec<(usize, f64)> {
    Attribution::new(model, &training.census).importance(model)
}

fn important_columns(version: &Version) -> Vec<(usize, f64)> {
    let mut columns = importance(version);
    let least = columns.first().map_or(0.0, |&(_, share)| IMPORTANT.min(share / 2.0));
    columns.retain(|&(_, share)| share > least);
    columns
}

fn name_of(version: &Version, column: usize) -> &str {
    &version.model.scale.columns()[column].name
}

/// Where the new version has a column of the old one.
fn place_in(new: &Version, old: &Version, column: usize) -> Option<usize> {
    new.model.scale.columns().iter().position(|it| it.name == name_of(old, column))
}

/// The values outside a column's fullest bin, be that NULL or a default.
fn telling_values(profile: &Profile) -> u64 {
    let Profile { bins, counts, .. } = profile;
    // The bin before that of NULL holds all the rare labels, which differ from each other.
    let is_mixed = |bin| matches!(bins, Bins::Labels(_)) && bin + 2 == counts.len();
    let fullest = counts.iter().enumerate().filter(|it| !is_mixed(it.0)).map(|it| *it.1).max();
    let own = values(profile) - fullest.unwrap_or(0);
    // A vector has bins only for its positions, and those count a sample.
    let of_position = |it: &DetailProfile| {
        let share = telling_values(&it.profile) as f64 / values(&it.profile).max(1) as f64;
        matches!(it.detail, Detail::Position(_)).then_some((share * values(profile) as f64) as u64)
    };
    profile.details.iter().filter_map(of_position).fold(own, u64::max)
}

fn values(profile: &Profile) -> u64 {
    profile.counts.iter().fold(0, |sum, &count| sum.saturating_add(count))
}
