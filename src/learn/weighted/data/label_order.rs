//! Orders the labels of a column that has many by how much they favour a class, or by their mean.
//!
//! One threshold on such an order does the work of a rule for every label. It is learned from
//! the target, so each learner gets its own, made without the rows that it holds out.

use std::ops::Range;

use super::axes::most_frequent;
use super::{Layout, Tuning};
use crate::runtime::{Control, Result};
use crate::scale::{Axis, Variable};
use crate::table::Cells;

/// The most labels in an order; the rarest are left out.
const MAX_LABELS: usize = 20_000;
/// Only so many of the largest classes get an order, since each takes a byte for every row.
const MAX_ORDERS: usize = 128;
/// A column of at most this many labels never gets an order.
const NAMED_ONE_BY_ONE: usize = 3;

/// A label's code, its rows, and the sum of their targets, which for a class are 0 and 1.
#[derive(Clone, Copy)]
struct Tally {
    code: u32,
    rows: f64,
    members: f64,
}

/// An order for each class that the labels tell something about, or one for the `values` of a
/// quantity.
pub fn orders(
    variable: &Variable,
    layout: &Layout,
    values: &[f32],
    fold: u8,
    tuning: &Tuning,
    control: &Control,
) -> Result<Vec<(usize, Axis)>> {
    let Cells::Labels { dictionary, codes } = &*variable.cells else { return Ok(Vec::new()) };
    // Where no rule may name the commonest label, only an order can say "any other" in one rule.
    let unnamed = variable.unnamed_label();
    let few_labels = if unnamed.is_some() { NAMED_ONE_BY_ONE } else { tuning.few_labels };
    if dictionary.len() <= few_labels || variable.has_fixed_axis() {
        return Ok(Vec::new());
    }

    let sum = |positions: Range<usize>, amount: &dyn Fn(usize) -> f32| {
        let mut sums = vec![0.0; dictionary.len()];
        for position in positions.filter(|&position| layout.folds[position] != fold) {
            let code = codes[layout.rows[position] as usize];
            sums.get_mut(code as usize)
                .into_iter()
                .for_each(|sum| *sum += f64::from(amount(position)));
        }
        sums
    };
    let rows: Vec<u32> = sum(0..layout.len(), &|_| 1.0).into_iter().map(|it| it as u32).collect();
    let repeated = (0..dictionary.len() as u32).filter(|&code| rows[code as usize] > 1);
    let labels = variable.sort_codes(most_frequent(repeated.collect(), &rows, MAX_LABELS));
    let mut classes: Vec<usize> = (0..layout.strata()).collect();
    if classes.len() == 2 || !values.is_empty() {
        classes.truncate(1);
    }
    classes.sort_by_key(|&class| std::cmp::Reverse(layout.positions(class).len()));
    classes.truncate(MAX_ORDERS);
    let mut axes = Vec::new();
    for class in classes {
        control.check()?;
        let (members, squares) = match values {
            [] => (sum(layout.positions(class), &|_| 1.0), None),
            _ => {
                let squares = values.iter().map(|&it| f64::from(it * it)).sum::<f64>();
                (sum(0..layout.len(), &|at| values[at]), Some(squares / values.len() as f64))
            }
        };
        let tally = |&code: &u32| Tally {
            code,
            rows: rows[code as usize].into(),
            members: members[code as usize],
        };
        let spell = |rank: Vec<u32>| {
            let named = rank.into_iter().filter(|&code| Some(code) != unnamed);
            named.map(|code| dictionary.text(code)).collect()
        };
        let ranks = ranks(labels.iter().map(tally).collect(), squares, few_labels, tuning);
        if ranks.len() > 1 {
            axes.push((class, Axis::Order(ranks.into_iter().map(spell).collect())));
        }
    }
    Ok(axes)
}

/// The codes in groups of about equally many rows, or nothing if the labels differ by chance.
/// `squares` is the mean square of a quantity.
fn ranks(
    mut tallies: Vec<Tally>,
    squares: Option<f64>,
    few_labels: usize,
    tuning: &Tuning,
) -> Vec<Vec<u32>> {
    let rows: f64 = tallies.iter().map(|it| it.rows).sum();
    let share = tallies.iter().map(|it| it.members).sum::<f64>() / rows;
    let surplus = |tally: &Tally| tally.members - share * tally.rows;
    let spread: f64 = tallies.iter().map(|it| surplus(it) * surplus(it) / it.rows).sum();
    let freedom = tallies.len() as f64 - 1.0;
    let excess = spread / (squares.unwrap_or(share) - share * share) - freedom;
    let differs =
        tallies.len() > few_labels && excess > tuning.order_evidence * (2.0 * freedom).sqrt();
    if !differs {
        return Vec::new();
    }
    // Empirical Bayes: the less the labels differ, the more rows one needs to leave the middle.
    let effect = |tally: &Tally| surplus(tally) / (tally.rows + rows / excess);
    tallies.sort_by(|a, b| effect(a).total_cmp(&effect(b)));
    // Labels near the middle would lengthen every list and change little. The ends always stay.
    let size = |tally: &Tally| tally.rows * effect(tally).abs();
    let typical = tallies.iter().map(|it| size(it) * effect(it).abs()).sum::<f64>()
        / tallies.iter().map(size).sum::<f64>();
    let ends = [tallies[0].code, tallies[tallies.len() - 1].code];
    tallies
        .retain(|it| ends.contains(&it.code) || effect(it).abs() >= tuning.least_effect * typical);
    let rows: f64 = tallies.iter().map(|it| it.rows).sum();
    let (mut ranks, mut passed) = (vec![Vec::new(); tuning.order_ranks + 1], 0.0);
    for equals in tallies.chunk_by(|a, b| effect(a) == effect(b)) {
        let size: f64 = equals.iter().map(|it| it.rows).sum();
        let rank = ((passed + size / 2.0) / rows * tuning.order_ranks as f64) as usize;
        // What lies below the middle never shares a rank with what lies above.
        ranks[rank.min(tuning.order_ranks - 1) + usize::from(effect(&equals[0]) > 0.0)]
            .extend(equals.iter().map(|it| it.code));
        passed += size;
    }
    ranks.retain(|rank| !rank.is_empty());
    ranks
}
