//! Gives each feature of an additive model few bins, with round thresholds.
//!
//! Boosting draws a feature's effect with hundreds of small steps. Neighbouring levels share a bin
//! unless the loss that this adds is worth a bin's price.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Learner, Rule, RuleSet, Setting, merged};
use crate::learn::weighted::data::{Column, GROUP, Values};
use crate::runtime::Result;
use crate::scale::{Axis, Feature, Nulls, Test};

/// A quantity's bins have this share of the price of a class's, since coarse steps show in its predictions.
const QUANTITY_PRICE: f64 = 0.05;

/// What a feature adds to the score at a level, and the derivatives of the rows that are there.
#[derive(Clone, Copy, Default)]
struct Level {
    effect: f64,
    gradient: f64,
    curvature: f64,
}

/// The loss that each detail of an effect must save.
struct Prices {
    bin: f64,
    /// Of a stretch in which an effect goes the other way.
    turn: f64,
    /// Of each digit of a threshold beyond the first: among the model's own effects, and on the rows.
    digit: [f64; 2],
}

/// A feature's effect as a constant and as tests, each with a weight of either sign.
struct Shape {
    constant: f64,
    terms: Vec<(Vec<Test>, f64)>,
}

impl Shape {
    fn size(&self) -> usize {
        self.terms.iter().filter(|it| it.1 != 0.0).count()
    }
}

/// `set` has one output, and a single feature in each premise. If it has at most `max_rules`, so has
/// the result.
pub fn binned(setting: Setting, set: &RuleSet, max_rules: usize) -> Result<RuleSet> {
    let (Setting { data, tuning, control, .. }, rules) =
        (setting, merged(set.rules.clone(), |weight| weight));
    let mut learner = Learner::new(setting, None, 0)?;
    learner.reserve(12 * data.layout.len())?;
    for group in rules.chunks(GROUP) {
        control.check()?;
        let mut quadratic = learner.quadratic(0, group);
        group.iter().enumerate().for_each(|(index, rule)| quadratic.change(index, rule.weight));
        learner.take_steps(0, &quadratic);
    }
    let loss = learner.scores.losses(&Vec::from_iter(0..data.layout.len() as u32)).loss;
    let Some(residuals) = learner.scores.focus(0) else { return Ok(set.clone()) };
    let share = if setting.loss.examples(0).is_some() { 1.0 } else { QUANTITY_PRICE };
    let price = share * (tuning.bin_evidence * residuals.chance_gain + tuning.bin_price * loss);
    let turn = tuning.detail_evidence * residuals.chance_gain;
    let prices = |factor: f64| Prices { bin: factor * price, turn, digit: [price, share * turn] };
    let derivatives = learner.scores.derivatives();

    let mut spare = max_rules.saturating_sub(rules.len());
    let mut by_feature = BTreeMap::<usize, Vec<Rule>>::new();
    for rule in rules {
        by_feature.entry(rule.premise[0].feature).or_default().push(rule);
    }
    let mut binned = RuleSet { priors: set.priors.clone(), rules: Vec::new() };
    for (feature, rules) in by_feature {
        control.check()?;
        let column = &data.columns[feature];
        let is_bound = data.constraints.monotone.binds(column.feature.column);
        let fits = |shape: &Shape| shape.size() <= spare + rules.len();
        let shape = levels(column, &rules, &derivatives).and_then(|levels| {
            let shape = |doublings| match (&column.feature.axis, prices(2f64.powi(doublings))) {
                (Axis::Nominal(_), prices) => of_labels(column, levels.clone(), prices.bin),
                (_, prices) => of_ranges(column, &levels, is_bound, &prices),
            };
            // Fewer bins of labels seldom take fewer rules.
            (0..if column.feature.axis.is_ordered() { 8 } else { 1 }).map(shape).find(fits)
        });
        let Some(shape) = shape else {
            binned.rules.extend(rules);
            continue;
        };
        spare = spare + rules.len() - shape.size();
        let Shape { constant, terms } = shape;
        binned.priors[0] += constant;
        binned.rules.extend(terms.into_iter().map(|it| Rule::on_feature(feature, it.0, it.1)));
    }
    binned.rules.retain(|rule| rule.weight > 0.0);
    Ok(binned)
}

/// Each level of a column, up to that of NULL. `None` for a set.
fn levels(column: &Column, rules: &[Rule], derivatives: &[[f32; 2]]) -> Option<Vec<Level>> {
    let (Values::Levels(of_rows), feature) = (&column.values, &column.feature) else { return None };
    let level = |effect| Level { effect, ..Level::default() };
    let mut levels = Vec::from_iter(effects(feature, rules.iter()).into_iter().map(level));
    for (&level, &[gradient, curvature]) in of_rows.iter().zip(derivatives) {
        levels[usize::from(level)].gradient += f64::from(gradient);
        levels[usize::from(level)].curvature += f64::from(curvature);
    }
    Some(levels)
}

/// What rules on one feature add at each of its levels, up to that of NULL.
pub fn effects<'a>(feature: &Feature, rules: impl Iterator<Item = &'a Rule>) -> Vec<f64> {
    let mut effects = vec![0.0; feature.null_level() as usize + 1];
    for Rule { aim, weight, premise } in rules {
        let tests = Vec::from_iter(premise.iter().map(|it| it.test));
        for level in feature.levels_passing(&tests) {
            effects[level as usize] += [1.0, -1.0][aim.side] * weight;
        }
    }
    effects
}

/// Labels with like effects share a bin. The constant is the effect of the labels that the feature does not list.
fn of_labels(column: &Column, mut levels: Vec<Level>, price: f64) -> Shape {
    let (has_null_test, other) =
        (column.feature.nulls == Nulls::Value, column.feature.other_level() as usize);
    if !has_null_test {
        levels[other].curvature += levels.pop().map_or(0.0, |null| null.curvature);
    }
    if levels[other].curvature == 0.0 {
        levels[other].effect = pooled(&levels[..other.max(1)]).effect;
    }
    let mut order = Vec::from_iter(0..levels.len());
    order.sort_by(|&a, &b| levels[a].effect.total_cmp(&levels[b].effect));
    let sorted = Vec::from_iter(order.iter().map(|&level| levels[level]));
    for bin in best_bins(&sorted, |_| price) {
        let effect = pooled(&sorted[bin.clone()]).effect;
        order[bin].iter().for_each(|&level| levels[level].effect = effect);
    }
    let constant = levels[other].effect;
    let term = |(level, it): (usize, &Level)| {
        let test = if level > other { Test::Null } else { Test::Equal(level as u32) };
        (vec![test], it.effect - constant)
    };
    Shape { constant, terms: levels.iter().enumerate().map(term).collect() }
}

/// The effect is cut into layers, each a range of bins. Those of a monotone one have a single bound.
fn of_ranges(column: &Column, levels: &[Level], is_bound: bool, prices: &Prices) -> Shape {
    let (feature, count) = (&column.feature, column.feature.axis.levels() as usize);
    let digits = Vec::from_iter((0..count).map(|level| column.digits_below(level)));
    let mut bins =
        best_bins(&levels[..count], |level| prices.bin + prices.digit[0] * digits[level]);
    straighten(&mut bins, &levels[..count], prices.turn);
    let of_bins = Vec::from_iter(bins.iter().map(|bin| pooled(&levels[bin.clone()])));
    for upper in 1..bins.len() {
        let step = of_bins[upper].effect - of_bins[upper - 1].effect;
        let (span, cut) = (bins[upper - 1].start..bins[upper].end, bins[upper].start);
        let cut = rounder(levels, span, cut, step, |level| prices.digit[1] * digits[level]);
        (bins[upper - 1].end, bins[upper].start) = (cut, cut);
    }
    let largest = of_bins.iter().max_by(|a, b| a.curvature.total_cmp(&b.curvature));
    let (other, null) = (levels[count], levels[count + 1]);
    let null_test = (feature.nulls == Nulls::Value).then_some(Test::Null);
    // The effect of rows that no test can select is the constant.
    let is_anchored = other.curvature > 0.0 || null.curvature > 0.0 && null_test.is_none();
    let mut constant = largest.filter(|_| !is_anchored).map_or(other.effect, |it| it.effect);
    if is_bound {
        // A layer of all bins would need bounds on both sides.
        let ends = [of_bins[0].effect, of_bins[bins.len() - 1].effect];
        constant = constant.clamp(ends[0].min(ends[1]), ends[0].max(ends[1]));
    }
    let mut terms = Vec::from_iter(null_test.map(|test| (vec![test], null.effect - constant)));
    for (layer, weight) in layers(&Vec::from_iter(of_bins.iter().map(|it| it.effect - constant))) {
        let [start, end] = [bins[layer.start].start, bins[layer.end - 1].end].map(|it| it as u32);
        let bounds = [(end < count as u32, Test::Below(end)), (start > 0, Test::AtLeast(start))];
        match Vec::from_iter(bounds.into_iter().filter(|it| it.0).map(|it| it.1)) {
            tests if !tests.is_empty() => terms.push((tests, weight)),
            _ if count > 1 => {
                terms.extend([Test::Below(1), Test::AtLeast(1)].map(|it| (vec![it], weight)))
            }
            _ => {}
        }
    }
    Shape { constant, terms }
}

/// While the effect both rises and falls, makes one bin of the stretch that loses least by it, if that is
/// less than luck explains: `price` times the logarithm of the levels for each stretch.
fn straighten(bins: &mut Vec<Range<usize>>, levels: &[Level], price: f64) {
    loop {
        let of_bins = Vec::from_iter(bins.iter().map(|bin| pooled(&levels[bin.clone()])));
        let rises = |step: &usize| of_bins[step + 1].effect > of_bins[*step].effect;
        let steps = Vec::from_iter(0..bins.len().saturating_sub(1));
        let stretches = steps.chunk_by(|a, b| rises(a) == rises(b));
        let losses = Vec::from_iter(stretches.map(|steps| {
            let stretch = steps[0]..steps[0] + steps.len() + 1;
            let mean = pooled(&of_bins[stretch.clone()]).effect;
            let added = |it: &Level| it.curvature * (it.effect - mean).powi(2) / 2.0;
            (of_bins[stretch.clone()].iter().map(added).sum::<f64>(), stretch)
        }));
        let least = losses.iter().min_by(|a, b| a.0.total_cmp(&b.0));
        let luck = price * libm::log(1.0 + levels.len() as f64 / losses.len() as f64);
        let Some((_, stretch)) = least.filter(|it| losses.len() > 1 && it.0 < luck) else {
            return;
        };
        let whole = bins[stretch.start].start..bins[stretch.end - 1].end;
        bins.splice(stretch.clone(), [whole]);
    }
}

/// Moves the `cut` of a `step` to a cheaper place in `span`, if the rows between lose less than that
/// saves. A short model has steep steps even where the truth is smooth.
fn rounder(
    levels: &[Level],
    span: Range<usize>,
    cut: usize,
    step: f64,
    price_of: impl Fn(usize) -> f64,
) -> usize {
    let cost = |place: usize| {
        let (moved, change) = if place < cut { (place..cut, step) } else { (cut..place, -step) };
        let added = |it: &Level| (it.curvature * change / 2.0 - it.gradient) * change;
        price_of(place) + levels[moved].iter().map(added).sum::<f64>().max(0.0)
    };
    let cheaper = (span.start + 1..span.end).filter(|&place| price_of(place) < price_of(cut));
    [cut].into_iter().chain(cheaper).min_by(|&a, &b| cost(a).total_cmp(&cost(b))).unwrap_or(cut)
}

fn pooled(levels: &[Level]) -> Level {
    let curvature: f64 = levels.iter().map(|it| it.curvature).sum();
    let sum: f64 = levels.iter().map(|it| it.curvature * (it.effect - levels[0].effect)).sum();
    Level {
        effect: levels[0].effect + sum / curvature.max(f64::MIN_POSITIVE),
        gradient: 0.0,
        curvature,
    }
}

/// The runs of levels with the least sum of added loss and of the prices of their lower ends.
fn best_bins(levels: &[Level], price_of: impl Fn(usize) -> f64) -> Vec<Range<usize>> {
    // For the levels before each end: the least sum, with the next price, and the last bin's start.
    let mut best = vec![(0.0, 0)];
    for end in 1..=levels.len() {
        let (mut sums, mut least) = ([0.0; 3], (f64::INFINITY, 0));
        for (start, &Level { effect, curvature, .. }) in levels[..end].iter().enumerate().rev() {
            let moment = curvature * effect;
            sums = [sums[0] + curvature, sums[1] + moment, sums[2] + moment * effect];
            let added = (sums[2] - sums[1] * sums[1] / sums[0].max(f64::MIN_POSITIVE)) / 2.0;
            if best[start].0 + added <= least.0 {
                least = (best[start].0 + added, start);
            }
        }
        best.push((least.0 + if end < levels.len() { price_of(end) } else { 0.0 }, least.1));
    }
    let ends = std::iter::successors(Some(levels.len()), |&end| Some(best[end].1));
    let mut bins = Vec::from_iter(ends.take_while(|&end| end > 0).map(|end| best[end].1..end));
    bins.reverse();
    bins
}

/// Ranges whose weights add up to the `heights`: layers of the hills above 0, and of the dips below.
fn layers(heights: &[f64]) -> Vec<(Range<usize>, f64)> {
    let mut layers = Vec::new();
    for sign in [1.0, -1.0] {
        // The start and the top of each open layer, from the lowest.
        let mut open: Vec<(usize, f64)> = Vec::new();
        let clipped = heights.iter().map(|height| (sign * height).max(0.0));
        for (at, height) in clipped.chain([0.0]).enumerate() {
            let mut start = at;
            while let Some((first, top)) = open.pop_if(|layer| layer.1 >= height) {
                let floor = open.last().map_or(0.0, |layer| layer.1).max(height);
                layers.push((first..at, sign * (top - floor)));
                start = first;
            }
            open.push((start, height));
        }
    }
    layers.retain(|layer| layer.1 != 0.0);
    layers
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::random;

    #[test]
    fn no_other_bins_cost_less() {
        let rng = &mut random::generator(1, 0);
        for count in (1..10).cycle().take(200) {
            let level = |_| Level {
                effect: random::unit(rng),
                gradient: 0.0,
                curvature: random::below(rng, 4) as f64,
            };
            let levels = Vec::from_iter((0..count).map(level));
            let price_of = |level: usize| 0.02 * (1 + level % 3) as f64;
            let cost = |bin: Range<usize>| {
                let (levels, price) = (&levels[bin.clone()], price_of(bin.start));
                let added = |it: &Level| it.curvature * (it.effect - pooled(levels).effect).powi(2);
                price + levels.iter().map(added).sum::<f64>() / 2.0
            };
            let of_cuts = |cuts: usize| {
                let ends = (0..=count).filter(|&it| it % count == 0 || cuts >> it & 1 == 1);
                Vec::from_iter(ends).windows(2).map(|ends| cost(ends[0]..ends[1])).sum::<f64>()
            };
            let least = (0..1 << count).map(of_cuts).fold(f64::MAX, f64::min);
            let found: f64 = best_bins(&levels, price_of).into_iter().map(cost).sum();
            assert!((found - least).abs() < 1e-9);
        }
    }

    #[test]
    fn a_faint_turn_goes_and_a_clear_one_stays() {
        let straightened = |effects: [f64; 5]| {
            let levels = effects.map(|effect| Level { effect, gradient: 0.0, curvature: 100.0 });
            let mut bins = Vec::from_iter((0..5).map(|level| level..level + 1));
            straighten(&mut bins, &levels, 3.0);
            bins
        };
        assert_eq!(straightened([0.0, 0.5, 0.4, 1.0, 1.01]), [0..1, 1..3, 3..4, 4..5]);
        assert_eq!(straightened([0.0, 0.5, 1.0, 0.5, 0.6]), [0..1, 1..2, 2..3, 3..5]);
    }

    #[test]
    fn layers_add_up_to_the_heights() {
        let rng = &mut random::generator(2, 0);
        for count in (1..12).cycle().take(300) {
            let heights = Vec::from_iter((0..count).map(|_| random::below(rng, 7) as f64 - 3.0));
            let layers = layers(&heights);
            let height =
                |at| layers.iter().filter(|it| it.0.contains(&at)).map(|it| it.1).sum::<f64>();
            assert_eq!(Vec::from_iter((0..count).map(height)), heights);
            assert!(layers.len() <= heights.iter().filter(|&&it| it != 0.0).count());
        }
    }
}
