//! Columns that may make held-out rows easier than new ones: customers, times and leaks.
//!
//! All are found in a small sample of an arranged table, by sorting it by a column and comparing
//! neighbours.

use hashbrown::HashSet;

use super::is_named_like_a_key;
use crate::runtime::{Control, Result, random};
use crate::table::{Cells, Column, Ordered, Table, Terms, key_float};

const SAMPLED_ROWS: usize = 2048;
/// With fewer rows, no gap between two scores could be told from noise.
const LEAST_ROWS: usize = 100;
/// And no comparison of neighbours with fewer pairs of them.
const LEAST_PAIRS: usize = 30;
/// In standard errors: many columns are looked at, and none should stand out by chance.
const EVIDENCE: f64 = 4.5;
/// Rows of one entity differ at most this much in the target, beside rows of two.
const KINDRED: f64 = 0.9;
/// And at most this much in a trait, such as a customer's age.
const TRAIT: f64 = 0.25;
/// Rows that are alike in a leaking column differ at most this much in the target.
const LEAK: f64 = 0.06;

type Pair = [usize; 2];

/// The column that most likely names entities with several rows each, such as customers.
///
/// They are many, and their rows are alike in the target. Unlike the products of a lookup, they
/// also have traits in other columns, or else a key's name and a target that varies.
pub fn entity_column<'t>(table: &'t Table, control: &Control) -> Result<Option<&'t Column>> {
    let Some(target) = table.target.as_ref().filter(|_| table.rows >= LEAST_ROWS) else {
        return Ok(None);
    };
    let mut found = Vec::new();
    for column in table.columns.iter().filter(|&it| !is_time(it)) {
        control.check()?;
        let Some([mut within, between]) = neighbours_of_many_groups(column) else { continue };
        // Equal rows would make every column look like a key.
        let differ =
            |&pair: &Pair| table.columns.iter().chain([target]).any(|it| distance(it, pair) != 0.0);
        within.retain(differ);
        if within.len() < LEAST_PAIRS {
            continue;
        }
        let contrast = |other| Contrast::of(other, &within, &between);
        let Contrast { ratio, evidence } = contrast(target);
        if ratio > KINDRED || evidence < EVIDENCE {
            continue;
        }
        let is_trait =
            |other| matches!(contrast(other), it if it.ratio <= TRAIT && it.evidence >= EVIDENCE);
        let others = table.columns.iter().filter(|&other| !std::ptr::eq(other, column));
        let has_traits = others.take_while(|_| control.check().is_ok()).any(is_trait);
        let is_key = is_named_like_a_key(&column.spec.name);
        if has_traits || is_key && ratio > LEAK {
            let is_code = !is_float(column) || matches!(column.cells, Cells::Labels { .. });
            found.push((column, (is_key, is_code), ratio));
        }
    }
    let best = found.into_iter().min_by(|a, b| b.1.cmp(&a.1).then(a.2.total_cmp(&b.2)));
    Ok(best.map(|(column, ..)| column))
}

pub fn has_time_column(table: &Table) -> bool {
    table.rows >= LEAST_ROWS && table.columns.iter().any(is_event)
}

/// The date or timestamp that the model leans on most, if it does or the target moves with it.
/// `importance` lists columns with their shares, largest first.
pub fn time_column<'t>(table: &'t Table, importance: &[(usize, f64)]) -> Option<&'t Column> {
    let target = table.target.as_ref()?;
    let mut times = importance.iter().map(|&(index, share)| (&table.columns[index], share));
    let (column, share) = times.find(|(column, _)| is_event(column))?;
    (share * table.columns.len() as f64 >= 1.0 || moves_with(target, column)).then_some(column)
}

/// An important column that alone all but determines the target.
pub fn leaking_column<'t>(table: &'t Table, importance: &[(usize, f64)]) -> Option<&'t Column> {
    const LEAST_SHARE: f64 = 0.2;
    let target = table.target.as_ref().filter(|_| table.columns.len() > 1)?;
    let rows = balanced_sample(target);
    let at_random: Vec<Pair> = rows.array_windows().copied().collect();
    let leaks = |column: &&Column| {
        let by_value = sorted(column, rows.iter().copied());
        let neighbours: Vec<Pair> = by_value.array_windows().copied().collect();
        let Contrast { ratio, evidence } = Contrast::of(target, &neighbours, &at_random);
        // A distance between numbers is the root of a squared error.
        let ratio = if table.has_quantity() { 4.0 * ratio * ratio } else { ratio };
        ratio <= LEAK && evidence >= EVIDENCE
    };
    let important = importance.iter().take_while(|&&(_, share)| share >= LEAST_SHARE);
    important.map(|&(index, _)| &table.columns[index]).find(leaks)
}

/// Rows in no order, with as many of a rare class as of a common one if there are so many.
fn balanced_sample(target: &Column) -> Vec<usize> {
    let mut rows: Vec<usize> = match &target.cells {
        Cells::Labels { dictionary, codes } => {
            let mut left =
                vec![(SAMPLED_ROWS / 2 / dictionary.len()).max(LEAST_PAIRS); dictionary.len()];
            let is_taken = |&row: &usize| {
                let left = &mut left[codes[row] as usize];
                std::mem::replace(left, left.saturating_sub(1)) > 0
            };
            (0..codes.len()).filter(is_taken).collect()
        }
        cells => (0..cells.rows().min(SAMPLED_ROWS)).collect(),
    };
    rows.sort_by_cached_key(|&row| random::hash(0, row as u64));
    rows
}

/// Pairs of rows with one value, and pairs with neighbouring values. `None` for a column with few
/// or large groups. Neighbours keep a smooth effect of a measurement from looking like entities.
fn neighbours_of_many_groups(column: &Column) -> Option<[Vec<Pair>; 2]> {
    const GLANCE: usize = 256;
    let (cells, rows) = (&column.cells, column.cells.rows());
    if matches!(cells, Cells::Sets { .. } | Cells::Vectors { .. }) {
        return None;
    }
    // A part of a large table still has pairs from its groups.
    let scanned = rows.min(16 * SAMPLED_ROWS).max(rows / 16);
    let (terms, present) = (Terms::new(column, 0), (0..scanned).filter(|&row| !cells.is_null(row)));
    if terms.agreement(present.clone().take(GLANCE)) * (rows as f64).sqrt().max(20.0) > 1.25 {
        return None;
    }
    // Sampling values keeps small groups whole, and the first rows of large ones suffice.
    let limit = (u64::MAX / scanned as u64).saturating_mul(4 * SAMPLED_ROWS as u64);
    let sample = present.filter(|&row| terms.of(row) <= limit);
    let sample: Vec<usize> = sample.take(2 * SAMPLED_ROWS).collect();
    // Measurements hardly ever repeat, which is seen sooner than it takes to sort them.
    let values: HashSet<u64> = sample.iter().map(|&row| terms.of(row)).collect();
    if sample.len() - values.len() < LEAST_PAIRS {
        return None;
    }
    let sample = sorted(column, sample.into_iter());
    let pairs = sample.array_windows().copied();
    let (within, between): (Vec<Pair>, _) = pairs.partition(|&[a, b]| terms.of(a) == terms.of(b));
    (between.len() >= LEAST_PAIRS).then_some([within, between])
}

/// Whether stretches of time differ in the target beyond chance, by an analysis of variance.
fn moves_with(target: &Column, time: &Column) -> bool {
    const STRETCHES: usize = 25;
    let rows = sorted(time, 0..time.cells.rows().min(8 * SAMPLED_ROWS));
    let amounts: Vec<f64> = rows.iter().map(|&row| distance(target, [0, row])).collect();
    let mean = |some: &[f64]| some.iter().sum::<f64>() / some.len() as f64;
    let center = mean(&amounts);
    let squares = |size| {
        let of_stretch = |some: &[f64]| some.len() as f64 * (mean(some) - center).powi(2);
        amounts.chunks(size).map(of_stretch).sum::<f64>()
    };
    let freedom = STRETCHES as f64 - 1.0;
    let chi_square = squares(rows.len().div_ceil(STRETCHES)) / squares(1) * rows.len() as f64;
    chi_square > freedom + EVIDENCE * (2.0 * freedom).sqrt()
}

/// How much a column differs in close pairs of rows, beside far ones.
struct Contrast {
    ratio: f64,
    /// The standard errors by which it differs less.
    evidence: f64,
}

impl Contrast {
    fn of(column: &Column, close: &[Pair], far: &[Pair]) -> Self {
        let [(close, close_variance), (far, far_variance)] = [close, far].map(|pairs| {
            let add = |(sum, squares), it: f64| (sum + it, squares + it * it);
            let (sum, squares) = pairs.iter().map(|&it| distance(column, it)).fold((0.0, 0.0), add);
            let count = pairs.len() as f64;
            (sum / count, (squares / count - (sum / count).powi(2)).max(0.0) / count)
        });
        match far > 0.0 && (far + close + far_variance + close_variance).is_finite() {
            // Neighbouring pairs share a row, which adds to their variance.
            true => Self {
                ratio: close / far,
                evidence: (far - close) / (1.5 * (close_variance + far_variance)).sqrt(),
            },
            false => Self { ratio: 1.0, evidence: 0.0 },
        }
    }
}

/// Between numbers their difference, and otherwise 1 if the values differ. A missing number says
/// nothing.
fn distance(column: &Column, [a, b]: Pair) -> f64 {
    match &column.cells {
        Cells::Keys { nulls, .. } if nulls.has(a) || nulls.has(b) => 0.0,
        Cells::Keys { keys, .. } if is_float(column) => {
            (key_float(keys[a]) - key_float(keys[b])).abs()
        }
        Cells::Keys { keys, .. } => keys[a].abs_diff(keys[b]) as f64,
        Cells::Labels { codes, .. } => f64::from(codes[a] != codes[b]),
        Cells::Vectors { positions, .. } => {
            f64::from(positions.iter().any(|cells| cells.key(a) != cells.key(b)))
        }
        cells => f64::from(cells.items(a) != cells.items(b)),
    }
}

/// Equal values keep their order, which is random.
fn sorted(column: &Column, rows: impl Iterator<Item = usize>) -> Vec<usize> {
    let value = |row: usize| match &column.cells {
        cells @ Cells::Keys { .. } => cells.key(row).unwrap_or(i64::MIN),
        // Common labels have low codes, and may be alike for that.
        Cells::Labels { codes, .. } => random::hash(0, codes[row].into()) as i64,
        Cells::Sets { nulls, .. } | Cells::Vectors { nulls, .. } => nulls[row].into(),
    };
    let mut entries: Vec<(i64, u32)> = rows.map(|row| (value(row), row as u32)).collect();
    entries.sort_by_key(|&(value, _)| value);
    entries.into_iter().map(|(_, row)| row as usize).collect()
}

fn is_float(column: &Column) -> bool {
    matches!(column.spec.kind.ordered(), Some(Ordered::Real | Ordered::Double | Ordered::Numeric))
}

/// New rows are not about people who were born later.
fn is_event(column: &Column) -> bool {
    let name = column.spec.name.to_lowercase();
    is_time(column) && !["birth", "born", "dob"].iter().any(|word| name.contains(word))
}

/// Dates and timestamps, and the numbers that stand in for them.
fn is_time(column: &Column) -> bool {
    use Ordered::{Date, Timestamp, TimestampTz};
    let cells @ Cells::Keys { .. } = &column.cells else { return false };
    match column.spec.kind.ordered() {
        Some(Date | Timestamp | TimestampTz) => true,
        Some(ordered) if ordered.is_number() => {
            let number = |key| if is_float(column) { key_float(key) } else { key as f64 };
            let mut present = (0..cells.rows().min(SAMPLED_ROWS)).filter_map(|row| cells.key(row));
            longest_cycle(&column.spec.name)
                .is_some_and(|cycle| present.any(|key| number(key) > cycle))
        }
        _ => false,
    }
}

/// For a number that is named like a time: the most that it reaches if it is a duration or comes
/// round again, as the day of a month does. Beyond that it counts on, or is an epoch or `20240131`.
fn longest_cycle(name: &str) -> Option<f64> {
    let name = name.to_lowercase();
    match (&*name, name.rsplit('_').next()?) {
        ("day", _) => Some(31.0),
        ("week" | "month" | "period", _) => Some(12.0),
        (_, "at" | "date" | "epoch" | "time" | "timestamp" | "ts") => Some(1e7),
        _ => None,
    }
}
