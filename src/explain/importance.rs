//! How far each column moves predictions.
//!
//! That is the mean distance between a row's score and the score that the row would get on average
//! with other values in the column. Rules that cancel move nothing. A model keeps no rows, so the rows
//! are simulated: each cause takes its values as often as in training, whatever the others have.

use std::collections::BTreeMap;

use rand::seq::SliceRandom;
use xxhash_rust::xxh3::xxh3_64;

use super::attribution::Condition;
use super::{Attribution, Cause};
use crate::fca::bits;
use crate::model::Model;
use crate::runtime::{checkpoint, random};
use crate::scale::{Axis, Scale};

const ROWS: usize = 1024;
/// A premise that fewer simulated rows than this would meet, or fail, is not simulated. It is
/// counted on its own, from the training rows that it covers.
const LEAST_ROWS: f64 = 8.0;

type Rows = [u64; ROWS / 64];
type Shifts = Box<[f32; ROWS]>;

impl Attribution {
    /// Every column's share, largest first.
    pub fn importance(&self, model: &Model) -> Vec<(usize, f64)> {
        let mut shares = Vec::from_iter((0..model.scale.columns().len()).map(|it| (it, 0.0)));
        for (cause, share) in self.importance_of_causes(model) {
            shares[cause.column].1 += share;
        }
        shares.sort_by(|a, b| f64::total_cmp(&b.1, &a.1));
        shares
    }

    /// The share of each cause that has any, largest first.
    pub fn importance_of_causes(&self, model: &Model) -> Vec<(&Cause, f64)> {
        // In a model of 0.1.0, a condition that seems to rule out nothing may yet do so.
        const LEAST_RULED_OUT: f64 = 0.001;
        let classes = class_shares(model);
        let mut moved = Vec::from_iter(self.causes.iter().map(|cause| (cause, 0.0_f64)));
        let mut simulated = vec![Vec::new(); self.causes.len()];
        for (index, (rule, premise)) in model.hypotheses.iter().zip(&self.premises).enumerate() {
            let chance: f64 = self.conditions_of(premise).map(|it| it.share).product();
            let class = classes[rule.class];
            let size = 4.0 * class * (1.0 - class) * rule.weight.abs() * premise.coverage;
            for Condition { cause, share, .. } in self.conditions_of(premise) {
                if (ROWS as f64 * chance).min(ROWS as f64 * (1.0 - chance)) < LEAST_ROWS {
                    moved[*cause].1 += size * (1.0 - share).max(LEAST_RULED_OUT);
                } else {
                    simulated[*cause].push(index);
                }
            }
        }
        let mut meeting = vec![None; self.conditions.len()];
        for (cause, _) in self.causes.iter().zip(&simulated).filter(|it| !it.1.is_empty()) {
            self.simulate(&model.scale, cause, &mut meeting[cause.conditions.clone()]);
        }
        for (cause, rules) in simulated.iter().enumerate().filter(|it| !it.1.is_empty()) {
            moved[cause].1 += mean_distance(&self.shifts(model, cause, rules, &meeting), &classes);
        }
        for ((_, rule, slope), &cause) in model.sloped().zip(&self.causes_of_slopes) {
            let class = classes[rule.class];
            moved[cause].1 += 2.0 * class * (1.0 - class) * rule.weight.abs() * slope.spread;
        }
        moved.retain(|&(_, distance)| distance > 0.0);
        let total: f64 = moved.iter().map(|&(_, distance)| distance).sum();
        moved.iter_mut().for_each(|(_, distance)| *distance /= total);
        moved.sort_by(|a, b| b.1.total_cmp(&a.1));
        moved
    }

    /// Deals out the values of a cause, and notes the rows that meet each of its conditions.
    fn simulate(&self, scale: &Scale, cause: &Cause, meeting: &mut [Option<Box<Rows>>]) {
        let (index, conditions) =
            (cause.features.start, &self.conditions[cause.conditions.clone()]);
        let feature = &scale.features()[index];
        let name = xxh3_64(cause.name(scale).as_bytes());
        let mut order = Vec::from_iter(0..ROWS);
        order.shuffle(&mut random::generator(name, cause.item.map_or(0, u64::from)));
        let (mut dealt, mut below) = (0, 0.0);
        let mut deal = |share: f64, meets: &dyn Fn(&Condition) -> bool| {
            checkpoint();
            below += share;
            let end = ((below * ROWS as f64).round() as usize).min(ROWS);
            let own = &order[std::mem::replace(&mut dealt, end)..end];
            for (condition, rows) in conditions.iter().zip(&mut *meeting) {
                if !own.is_empty() && meets(condition) {
                    let rows = &mut **rows.get_or_insert_default();
                    own.iter().for_each(|&row| bits::insert(rows, row));
                }
            }
        };
        if cause.item.is_some() {
            deal(conditions[0].share, &|_| true);
        } else if cause.features.len() > 1 {
            for block in self.blocks(scale, cause) {
                deal(block.share, &|it| block.meets(scale, &it.parts));
            }
        } else {
            // A set is at one of the last two levels, whatever its items.
            let first = if let Axis::Set(items) = &feature.axis { items.len() } else { 0 };
            for (&share, level) in self.shares[index].iter().zip(0..).skip(first) {
                let level = feature.scored_level(level);
                deal(share, &|it| it.parts[0].1.iter().all(|&test| feature.holds(test, level)));
            }
        }
    }

    /// For each class with any of these `rules`: how far a cause moves each row's score from its average.
    fn shifts(
        &self,
        model: &Model,
        cause: usize,
        rules: &[usize],
        meeting: &[Option<Box<Rows>>],
    ) -> BTreeMap<usize, Shifts> {
        let mut shifts = BTreeMap::new();
        for &index in rules {
            checkpoint();
            let (rule, mut own, mut others) =
                (&model.hypotheses[index], Rows::default(), [u64::MAX; _]);
            for &condition in &self.premises[index].conditions {
                let rows = meeting[condition as usize].as_deref().copied().unwrap_or_default();
                match self.conditions[condition as usize].cause == cause {
                    true => own = rows,
                    false => bits::intersect(&mut others as &mut Rows, &rows),
                }
            }
            let share = own.iter().map(|it| it.count_ones()).sum::<u32>() as f32 / ROWS as f32;
            let shifts: &mut Shifts =
                shifts.entry(rule.class).or_insert_with(|| Box::new([0.0; _]));
            add(shifts, &others, -share * rule.weight as f32);
            bits::intersect(&mut own, &others);
            add(shifts, &own, rule.weight as f32);
        }
        shifts
    }
}

/// Each class's share of the training rows. A quantity counts as one of two equal classes, of which
/// the other has no rules.
fn class_shares(model: &Model) -> Vec<f64> {
    match &model.classes[..] {
        [_] => vec![0.5],
        classes => classes
            .iter()
            .map(|it| (it.rows as f64 + 1.0) / (model.rows() + classes.len() as f64))
            .collect(),
    }
}

/// Adds `amount` to the shifts of `rows`. There is no branch per row, so that the loop vectorises.
fn add(shifts: &mut [f32; ROWS], rows: &Rows, amount: f32) {
    let halves = rows.iter().flat_map(|&word| [word as u32, (word >> 32) as u32]);
    for (shifts, half) in shifts.as_chunks_mut::<32>().0.iter_mut().zip(halves) {
        for (bit, shift) in shifts.iter_mut().enumerate() {
            *shift += if half & 1 << bit != 0 { amount } else { 0.0 };
        }
    }
}

/// The mean distance that scores move. Only differences between classes count, and each class
/// counts by its share of the rows.
fn mean_distance(shifts: &BTreeMap<usize, Shifts>, classes: &[f64]) -> f64 {
    let mut centres = [0.0; ROWS];
    for (&class, shifts) in shifts {
        let share = classes[class] as f32;
        centres.iter_mut().zip(&**shifts).for_each(|(centre, shift)| *centre += share * shift);
    }
    let distance = |shifts: &[f32; ROWS]| {
        checkpoint();
        f64::from(shifts.iter().zip(&centres).map(|(a, b)| (a - b).abs()).sum::<f32>())
    };
    let unmoved = (1.0 - shifts.keys().map(|&class| classes[class]).sum::<f64>()).max(0.0);
    let moved: f64 = shifts.iter().map(|(&class, shifts)| classes[class] * distance(shifts)).sum();
    (moved + unmoved * distance(&[0.0; ROWS])) / ROWS as f64
}
