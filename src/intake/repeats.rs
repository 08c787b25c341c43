//! Tells rows that a join or a double load has copied from rows that are equal by nature.

use hashbrown::HashMap;

use super::entries::{Entry, runs};
use super::identifiers::is_named_like_a_key;
use crate::fca::BitSet;
use crate::runtime::{Control, Result};
use crate::table::digest::{Terms, agreement};
use crate::table::{Cells, Column, Table};

/// A smaller share of repeated rows changes neither a model nor its score.
const HARMLESS_SHARE: f64 = 0.01;
/// Below this share, copies flatter the score but hardly harm the model.
const HARMFUL_SHARE: f64 = 0.2;
/// Fewer distinct rows say too little about their columns.
const LEAST_DISTINCT: usize = 30;
/// Equal rows are so by chance up to the first of these excesses, and copies from the second.
const EXCESS: [f64; 2] = [10.0, 1000.0];
/// Less is enough if their numbers are not such as chance gives.
const EXCESS_IF_REGULAR: [f64; 2] = [1.5, 30.0];
/// Where rows are equal by nature, this share of them also has a row that differs in one column.
const NEAR_MISSES: f64 = 1.0 / 3.0;
/// With this many rows of each kind, a table may well be a lookup or a design.
const ROWS_PER_KIND: usize = 10;
pub const SAMPLED_ROWS: usize = 2048;
/// They tell a rate above `COMMON` well enough.
const FIRST_ROWS: usize = 256;
const COMMON: f64 = 0.02;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Repeats {
    /// New rows will repeat old ones as often as these repeat each other.
    #[default]
    Natural,
    /// They may be copies. They are learned from, but must not vouch for each other.
    Doubtful,
    /// Of equal rows, one in so many is an original.
    Copies(usize),
}

impl Repeats {
    /// `sorted` has an entry for every row, and `sample` lists some rows in no order.
    pub fn of(table: &Table, sorted: &[Entry], sample: &[u32], control: &Control) -> Result<Self> {
        let sizes = || runs(sorted).map(<[Entry]>::len);
        let distinct = sizes().count();
        let surplus = 1.0 - distinct as f64 / table.rows as f64;
        if distinct < LEAST_DISTINCT || surplus < HARMLESS_SHARE {
            return Ok(Self::Natural);
        }
        let excess = Excess::of(table, agreement(sizes(), table.rows), sample, control)?;
        let is_dense = table.rows >= ROWS_PER_KIND * distinct;
        let is_regular = !is_dense && has_peak(sizes(), table.rows);
        let [by_chance, not_by_chance] = if is_regular { EXCESS_IF_REGULAR } else { EXCESS };
        let is_beyond = |limit| !(is_dense && excess.has_names) && excess.without_names >= limit;
        let loads = sizes().fold(0, greatest_common_divisor);
        Ok(if excess.in_all < by_chance {
            Self::Natural
        } else if loads > 1 && sizes().any(|size| size > loads) && is_beyond(by_chance) {
            Self::Copies(loads)
        } else if !is_regular && has_near_misses(table, sorted, control)? {
            Self::Natural
        } else if surplus >= HARMFUL_SHARE && is_beyond(not_by_chance) {
            Self::Copies(usize::MAX)
        } else {
            Self::Doubtful
        })
    }
}

/// How many times as often rows are equal as they would be if their columns were independent.
struct Excess {
    in_all: f64,
    /// A product's code, its name and its description agree as one, so they prove nothing.
    without_names: f64,
    has_names: bool,
}

impl Excess {
    fn of(table: &Table, equal: f64, sample: &[u32], control: &Control) -> Result<Self> {
        let mut excess = Self { in_all: equal, without_names: equal, has_names: false };
        for column @ Column { spec, cells } in &table.columns {
            control.check()?;
            let (terms, rows) = (Terms::new(column, 0), sample.iter().map(|&row| row as usize));
            let rough = terms.agreement(rows.clone().take(FIRST_ROWS));
            let rate = equal.max(if rough > COMMON { rough } else { terms.agreement(rows) });
            let may_name = matches!(cells, Cells::Labels { .. }) || is_named_like_a_key(&spec.name);
            excess.in_all /= rate;
            match may_name && rate < 2.0 * equal {
                true => excess.has_names = true,
                false => excess.without_names /= rate,
            }
        }
        Ok(excess)
    }
}

/// Whether far more kinds of rows have some size than independent draws allow.
///
/// However common each kind is, draws give a mixture of Poisson distributions. By Cauchy and Schwarz,
/// the numbers f of kinds with r rows then have r f(r)² ≤ (r + 1) f(r − 1) f(r + 1).
fn has_peak(sizes: impl Iterator<Item = usize>, rows: usize) -> bool {
    const SIZES: usize = 64;
    /// Real tables with natural repeats exceed the bound up to four times.
    const FAR: f64 = 10.0;
    /// The root of a count has the standard error 0.5.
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

/// Columns that depend on each other make equal rows likelier than their rates predict. But they
/// make nearly equal rows likelier too, which copying does not.
fn has_near_misses(table: &Table, sorted: &[Entry], control: &Control) -> Result<bool> {
    const TRIED: usize = 200;
    let mut left: Vec<Entry> =
        runs(sorted).filter(|run| run.len() > 1).map(|run| run[0]).take(TRIED).collect();
    let allowed = (1.0 - NEAR_MISSES) * left.len() as f64;
    for (place, column) in table.columns.iter().enumerate() {
        control.check()?;
        let terms = Terms::new(column, place);
        let rest = |&Entry { digest, row }: &Entry| digest.wrapping_sub(terms.of(row as usize));
        let mut alike: HashMap<u64, u32> = left.iter().map(|it| (rest(it), 0)).collect();
        // Most rows are alike to none, which a few bits show sooner than the map.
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

fn greatest_common_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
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
