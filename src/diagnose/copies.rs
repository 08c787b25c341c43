//! Tells rows that a join or a double load has copied from rows that are equal by nature.
//!
//! | rows with equal features | sign | new rows are |
//! | --- | --- | --- |
//! | separate events, such as the orders of a product | their targets differ | like the old |
//! | a lookup, such as a product's department | each kind has many rows | like the old |
//! | answers to a few questions | many rows differ in only one column | like the old |
//! | copies | none of the above, or each kind comes a multiple of times | new |

use std::collections::BTreeMap;

use hashbrown::HashMap;

use super::names_entity;
use crate::fca::BitSet;
use crate::runtime::{Control, Result, sorting};
use crate::table::entries::{Entry, runs};
use crate::table::{Cells, Column, Table, Terms, agreement};

/// A smaller share of repeated rows changes neither a model nor its score.
const HARMLESS_SHARE: f64 = 0.01;
/// This many rows can repeat by chance in a table of any size.
const HARMLESS_ROWS: f64 = 5.0;
/// Fewer distinct rows say too little about their columns.
const LEAST_KINDS: usize = 30;
/// A kind of row is a state such as "idle", and not copies, if it has more rows than the first
/// number and more than the table's rows divided by the second.
const COMMON_KIND: [usize; 2] = [32, 50];
/// The least [`Excess`] of copies: if they come in regular numbers, if they come in any numbers,
/// and if they are so many that they look like a lookup.
const EXCESS: [f64; 3] = [1.5, 10.0, 1000.0];
/// Rows with equal features are separate events if their targets differ at least this often,
/// relative to the targets of random rows.
const DISAGREEMENT: f64 = 0.15;
/// Where rows are equal by nature, at least this share of the repeated rows have another row that
/// differs from them in one column.
const NEAR_MISSES: f64 = 1.0 / 3.0;
/// The rows per kind from which a table is a lookup: if a column names the kinds, and if none does.
const ROWS_OF_LOOKUP: [usize; 2] = [4, 10];
const SAMPLED_ROWS: usize = 2048;

/// Which of some equal rows are copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Copies {
    /// The number of times that the table was loaded. The rows of one load may repeat by nature.
    Loads(usize),
    /// All equal rows but the first are copies, unless there are more than `up_to` of them.
    All { up_to: usize },
}

impl Copies {
    /// `sorted` has an entry for each row that is not known to be a copy.
    pub fn find(table: &Table, sorted: &[Entry], control: &Control) -> Result<Option<Self>> {
        let (count, up_to) =
            (runs(sorted).count(), COMMON_KIND[0].max(sorted.len() / COMMON_KIND[1]));
        let is_harmless = |rows: usize, kinds: usize| {
            kinds < LEAST_KINDS
                || ((rows - kinds) as f64) < HARMLESS_ROWS + HARMLESS_SHARE * sorted.len() as f64
        };
        if is_harmless(sorted.len(), count) {
            return Ok(None);
        } else if let Some(loads) = loads(table, sorted, control)? {
            return Ok(Some(Self::Loads(loads)));
        }
        let kinds = runs(sorted).filter(|run| run.len() <= up_to);
        let sizes = kinds.clone().map(<[Entry]>::len);
        let (rows, count) = (sizes.clone().sum(), sizes.clone().count());
        if is_harmless(rows, count) || rows >= ROWS_OF_LOOKUP[1] * count {
            return Ok(None);
        }
        let (excess, is_regular) =
            (Excess::of(table, kinds.clone(), control)?, has_peak(sizes, rows));
        let is_lookup = excess.has_names && rows >= ROWS_OF_LOOKUP[0] * count;
        let is_natural = excess.in_all < EXCESS[usize::from(!is_regular)]
            || are_events(table, kinds, control)?
            || !is_regular && (is_lookup || has_near_misses(table, sorted, control)?);
        Ok((!is_natural).then_some(Self::All { up_to }))
    }

    /// How many rows make up one original with its copies, in a run of `equal_rows`.
    pub fn per_original(self, equal_rows: usize) -> usize {
        match self {
            Self::Loads(loads) => loads,
            Self::All { up_to } => {
                if equal_rows <= up_to {
                    equal_rows
                } else {
                    1
                }
            }
        }
    }
}

/// The number of times that the table was loaded: the largest that divides the counts of nine in
/// ten kinds of rows. `None` if an experiment's design explains those counts.
fn loads(table: &Table, sorted: &[Entry], control: &Control) -> Result<Option<usize>> {
    let mut kinds = BTreeMap::<usize, usize>::new();
    runs(sorted).for_each(|run| *kinds.entry(run.len()).or_default() += 1);
    let count: usize = kinds.values().sum();
    let divides = |&loads: &usize| {
        10 * kinds.iter().filter(|it| it.0 % loads == 0).map(|it| it.1).sum::<usize>() >= 9 * count
    };
    let commonest = kinds.iter().max_by_key(|it| it.1).map_or(1, |it| *it.0);
    let Some(loads) = (2..=commonest).rfind(|it| commonest % it == 0 && divides(it)) else {
        return Ok(None);
    };
    // A designed experiment has every combination equally often, and chance would not give four
    // different multiples.
    let excess = Excess::of(table, runs(sorted), control)?;
    let is_incomplete = excess.combinations > count as f64;
    let is_copied =
        if loads < ROWS_OF_LOOKUP[1] { is_incomplete } else { excess.without_names >= EXCESS[2] };
    Ok((is_copied || kinds.keys().filter(|&it| it % loads == 0).count() >= 4).then_some(loads))
}

/// How many times as often rows are equal as they would be if their columns were independent.
struct Excess {
    in_all: f64,
    /// The excess without the columns that name the kinds. A product's code, name and description
    /// always agree together, so their agreement proves nothing.
    without_names: f64,
    has_names: bool,
    /// The number of possible combinations of the columns' values.
    combinations: f64,
}

impl Excess {
    fn of<'a>(
        table: &Table,
        kinds: impl Iterator<Item = &'a [Entry]> + Clone,
        control: &Control,
    ) -> Result<Self> {
        let equal = agreement(kinds.clone().map(<[Entry]>::len));
        let sample = Vec::from_iter(kinds.take(SAMPLED_ROWS).map(|run| run[0].row as usize));
        let mut excess =
            Self { in_all: equal, without_names: equal, has_names: false, combinations: 1.0 };
        for column @ Column { spec, cells } in &table.columns {
            control.check()?;
            let (between_kinds, values) =
                Terms::for_rows(column, sample.len()).agreement(sample.iter().copied());
            let rate = equal + (1.0 - equal) * between_kinds;
            let may_name = matches!(cells, Cells::Labels { .. }) || names_entity(&spec.name);
            excess.in_all /= rate;
            excess.combinations *= values as f64;
            match may_name && rate < 2.0 * equal {
                true => excess.has_names = true,
                false => excess.without_names /= rate,
            }
        }
        Ok(excess)
    }
}

/// Whether rows with equal features differ in their targets, as copies never do.
fn are_events<'a>(
    table: &Table,
    kinds: impl Iterator<Item = &'a [Entry]> + Clone,
    control: &Control,
) -> Result<bool> {
    let Some(target) = &table.target else { return Ok(false) };
    let targets = Terms::new(target);
    let features = |entry: Entry| entry.digest.wrapping_sub(targets.of(entry.row as usize));
    let limit = (u64::MAX / kinds.clone().count() as u64).saturating_mul(8 * SAMPLED_ROWS as u64);
    let mut sample = Vec::from_iter(
        kinds.clone().map(|run| (features(run[0]), run.len())).filter(|it| it.0 <= limit),
    );
    sorting::sort_by_key(&mut sample, |&it| it, control)?;
    let (mut differing, mut repeats) = (0.0, 0.0);
    for alike in sample.chunk_by(|a, b| a.0 == b.0) {
        let further = alike.iter().map(|it| it.1).sum::<usize>() as f64 - 1.0;
        differing += further * (1.0 - agreement(alike.iter().map(|it| it.1)));
        repeats += further;
    }
    let by_chance =
        1.0 - targets.agreement(kinds.take(8 * SAMPLED_ROWS).map(|run| run[0].row as usize)).0;
    Ok(differing > DISAGREEMENT * by_chance * repeats)
}

/// Whether far more kinds of rows occur some particular number of times than independent draws
/// allow.
///
/// However common each kind is, draws give a mixture of Poisson distributions. By Cauchy and
/// Schwarz, the numbers f of kinds with r rows then have r f(r)² ≤ (r + 1) f(r − 1) f(r + 1).
fn has_peak(sizes: impl Iterator<Item = usize>, rows: usize) -> bool {
    const SIZES: usize = 64;
    /// The factor by which the bound must be exceeded. Real tables with natural repeats exceed it
    /// up to four times.
    const FAR: f64 = 10.0;
    /// The margin for noise in the square root of a count, whose standard error is 0.5.
    const NOISE: f64 = 1.25;
    let mut kinds = [0.0f64; SIZES];
    sizes.filter(|&size| size < SIZES).for_each(|size| kinds[size] += 1.0);
    (2..SIZES - 1).any(|size| {
        let excess = |noise: f64| {
            let moved = |size: usize, by: f64| ((kinds[size] + 0.5).sqrt() + by).max(0.0).powi(2);
            let bound = (1.0 + 1.0 / size as f64) * moved(size - 1, noise) * moved(size + 1, noise);
            moved(size, -noise).powi(2) / bound
        };
        size as f64 * kinds[size] >= HARMLESS_SHARE * rows as f64
            && excess(0.0) > FAR
            && excess(NOISE) > 1.0
    })
}

/// Whether many repeated rows have another row that differs in only one column. Columns that depend
/// on each other make both equal and nearly equal rows likelier, while copying makes only equal
/// ones.
fn has_near_misses(table: &Table, sorted: &[Entry], control: &Control) -> Result<bool> {
    const TRIED: usize = 200;
    let mut left: Vec<Entry> =
        runs(sorted).filter(|run| run.len() > 1).map(|run| run[0]).take(TRIED).collect();
    let allowed = (1.0 - NEAR_MISSES) * left.len() as f64;
    for column in &table.columns {
        control.check()?;
        let terms = Terms::new(column);
        let rest = |&Entry { digest, row }: &Entry| digest.wrapping_sub(terms.of(row as usize));
        let mut alike: HashMap<u64, u32> = left.iter().map(|it| (rest(it), 0)).collect();
        // Most rows match no entry of `alike`, which a bit set shows faster than the map.
        let sieve = BitSet::from_members(1 << 16, alike.keys().map(|&it| usize::from(it as u16)));
        let rests = runs(sorted).map(|run| rest(&run[0]));
        for rest in rests.filter(|&it| sieve.has(usize::from(it as u16))) {
            alike.get_mut(&rest).into_iter().for_each(|count| *count += 1);
        }
        left.retain(|it| alike[&rest(it)] == 1);
        if left.len() as f64 <= allowed {
            return Ok(true);
        }
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::random;

    #[test]
    fn copying_makes_a_peak_and_drawing_does_not() {
        for seed in 0..200 {
            let mut rng = random::generator(seed, 0);
            let mut draw = |bound| random::below(&mut rng, bound);
            let (rows, mut sizes) = (500 + draw(3000), vec![0; 1000 << draw(6)]);
            for _ in 0..rows {
                let among = if seed % 2 == 0 { sizes.len() } else { 1 + draw(sizes.len()) };
                sizes[draw(among)] += 1;
            }
            sizes.retain(|&size| size > 0);
            assert!(!has_peak(sizes.iter().copied(), rows), "seed {seed}");
            assert!(has_peak(sizes.iter().map(|size| 2 * size), 2 * rows), "seed {seed}");
            let joined: Vec<usize> = (0..rows).map(|_| 1 + draw(5)).collect();
            assert!(has_peak(joined.iter().copied(), joined.iter().sum()), "seed {seed}");
        }
    }
}
