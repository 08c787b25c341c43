//! Entities with several rows each, such as customers, whose luck a model can learn by heart.
//!
//! An entity's luck is what its rows share in the target beyond what the features explain. A trait
//! is a feature that hardly varies within an entity.
//!
//! A column holds such entities if its values part the rows into groups that
//! - are many, and whose rows differ in some feature. Equal rows are judged by `copies`;
//! - have a name or a trait of an entity, which the categories of an ordinary feature lack;
//! - differ in the target by more than chance and a smooth effect explain.

use std::cell::LazyCell;

use super::leak::LEAK;
use super::pairs::{Contrast, LEAST_PAIRS, Pair, distance, sorted};
use super::time::{LEAST_ROWS, is_time};
use super::variance::{EVIDENCE, Sums, points};
use super::{names, names_entity};
use crate::runtime::{self, Control, checkpoint, parallel};
use crate::table::{Cells, Column, Ordered, Table, Terms};

/// Fewer groups are categories, and could not measure a model either.
const LEAST_GROUPS: usize = 30;
/// The sizes of three samples: to see whether a column has few values, to look for traits, and to
/// measure the luck of groups.
const SAMPLED_ROWS: [usize; 3] = [256, 2048, 1 << 15];
/// About the fewest distinct values in a sample, unless the column has fewer.
const SAMPLED_VALUES: f64 = 400.0;
/// A column is a trait of small groups if rows of one group differ in it at most this much,
/// relative to rows of different groups.
const TRAIT: f64 = 0.25;
/// The limit in place of [`TRAIT`] for large groups. It is stricter, since many columns vary with
/// an age or a country.
const EXACT_TRAIT: f64 = 0.01;
/// The least share of the target's variance that must be the luck of groups: if the column is named
/// like an entity, and if it is not.
const LEAST_LUCK: [f64; 2] = [0.003, 0.1];
/// The evidence that the luck of groups needs, in standard errors. It can be low, since few columns
/// get as far as this test.
const EVIDENCE_OF_LUCK: f64 = 3.0;
/// Up to this many columns, traits are tested before luck because that is quicker. The cost of
/// testing traits grows with the square of the columns.
const FEW_COLUMNS: usize = 128;

/// The place of the column that most likely holds entities, in an arranged table. `keys` are the
/// foreign keys.
pub fn entity_column(
    table: &Table,
    keys: &[String],
    control: &Control,
) -> runtime::Result<Option<usize>> {
    let Some(target) = table.target.as_ref().filter(|_| table.rows >= LEAST_ROWS) else {
        return Ok(None);
    };
    let judge = |column: &Column| {
        let is_named = is_named(column, keys);
        let is_code =
            matches!(column.cells, Cells::Labels { .. }) || column.spec.keys() == Ordered::Integer;
        control
            .check()
            .map(|()| Some((is_named, is_code, luck_of_entities(table, column, target, is_named)?)))
    };
    let found = parallel::map(table.columns.iter(), judge)?.into_iter().enumerate();
    let found = found.filter_map(|(index, merit)| Some((index, merit?)));
    Ok(found.reduce(|best, next| if next.1 > best.1 { next } else { best }).map(|best| best.0))
}

/// The places of the columns whose labels name entities, unless there is nothing else to learn from.
pub fn key_columns(table: &Table, entity: Option<usize>, keys: &[String]) -> Vec<usize> {
    let is_key = |&place: &usize| {
        let column = &table.columns[place];
        matches!(&column.cells, Cells::Labels { dictionary, .. } if dictionary.len() >= LEAST_GROUPS)
            && (entity == Some(place) || is_named(column, keys))
    };
    let places = Vec::from_iter((0..table.columns.len()).filter(is_key));
    if places.len() < table.columns.len() { places } else { Vec::new() }
}

fn is_named(column: &Column, keys: &[String]) -> bool {
    names_entity(&column.spec.name) || keys.contains(&column.spec.name)
}

fn luck_of_entities(
    table: &Table,
    column: &Column,
    target: &Column,
    is_named: bool,
) -> Option<f64> {
    if !matches!(column.cells, Cells::Keys { .. } | Cells::Labels { .. }) || is_time(column) {
        return None;
    }
    let terms = Terms::for_rows(column, SAMPLED_ROWS[1]);
    // A part of a large table still has pairs from its groups.
    let scanned = table.rows.min(SAMPLED_ROWS[2]).max(table.rows / 16);
    let present = table.original_rows().take(scanned).filter(|&row| !column.cells.is_null(row));
    let (agreement, values) = terms.agreement(present.clone().take(SAMPLED_ROWS[0]));
    if values < LEAST_GROUPS {
        return None;
    }
    // Sampling values keeps small groups whole, and the first rows of large ones suffice.
    let sample = |rows: usize| {
        let share = (rows as f64 / scanned as f64).max(SAMPLED_VALUES * agreement);
        let limit = (share * u64::MAX as f64) as u64;
        sorted(column, present.clone().filter(|&row| terms.of(row) <= limit).take(rows))
    };
    let is_together = |&a: &usize, &b: &usize| terms.of(a) == terms.of(b);
    let neighbours = sample(SAMPLED_ROWS[1]);
    let (mut within, between): (Vec<Pair>, Vec<Pair>) =
        neighbours.array_windows().partition(|[a, b]| is_together(a, b));
    within.retain(|&pair| table.columns.iter().any(|it| distance(it, pair) != 0.0));
    // One group may have all the pairs that differ, as the key 0 of rows without an entity does.
    let varied = within.chunk_by(|a, b| is_together(&a[0], &b[0])).count();
    if within.len() < LEAST_PAIRS || 2 * varied < LEAST_GROUPS {
        return None;
    }
    let are_large = agreement * (table.rows as f64).sqrt() > 1.25;
    let others = || table.columns.iter().filter(|&other| !std::ptr::eq(other, column));
    let has_trait = LazyCell::new(|| others().any(|it| is_trait(it, &within, &between, are_large)));
    if table.columns.len() <= FEW_COLUMNS && !(is_named || *has_trait) {
        return None;
    }
    let rows = sample(SAMPLED_ROWS[2]);
    let mut rest = &points(target, &rows)[..];
    let groups = rows.chunk_by(is_together).filter_map(|group| rest.split_off(..group.len()));
    let luck = share_of_luck(&Vec::from_iter(groups.map(Sums::from_iter)))?;
    if luck < LEAST_LUCK[usize::from(!is_named)] {
        return None;
    }
    // A product's key and its department are a lookup, whose new rows are like the old.
    let is_lookup = luck > 1.0 - LEAK && !names::is_person(&column.spec.name);
    (is_named && !is_lookup || *has_trait).then_some(luck)
}

fn is_trait(column: &Column, within: &[Pair], between: &[Pair], are_large: bool) -> bool {
    checkpoint();
    // A category's code and its name agree, and prove nothing.
    if are_large && !matches!(column.cells, Cells::Keys { .. }) {
        return false;
    }
    // A few pairs refute nearly every column.
    let contrast = |pairs: usize| {
        let [close, far] = [within, between].map(|all| &all[..pairs.min(all.len())]);
        Contrast::of(column, close, far)
    };
    let most = if are_large { EXACT_TRAIT } else { TRAIT };
    contrast(2 * LEAST_PAIRS).ratio <= 3.0 * most
        && matches!(contrast(usize::MAX), it if it.ratio <= most && it.evidence >= EVIDENCE)
}

/// The share of the target's variance by which neighbouring groups differ. `None` if chance
/// explains it.
fn share_of_luck(groups: &[Sums]) -> Option<f64> {
    let (rows, pairs) = (groups.iter().map(|it| it.rows).sum::<f64>(), groups.len() as f64 - 1.0);
    let freedom = rows - groups.len() as f64;
    let within = groups.iter().map(Sums::spread).sum::<f64>() / freedom;
    // If groups have no luck, the distance of two means times their `size` is `within` on average.
    let size = |[a, b]: &[Sums; 2]| 1.0 / (1.0 / a.rows + 1.0 / b.rows);
    let between =
        groups.array_windows().map(|it| size(it) * it[0].distance(&it[1])).sum::<f64>() / pairs;
    let luck = (between - within) * pairs / (2.0 * groups.array_windows().map(size).sum::<f64>());
    let evidence = libm::log(between / within) / (3.0 / pairs + 2.0 / freedom).sqrt();
    (evidence >= EVIDENCE_OF_LUCK).then(|| luck / (luck + within))
}
