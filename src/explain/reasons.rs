//! What each cause adds to one row's prediction, against the average training row.

use std::collections::BTreeMap;

use super::attribution::{Premise, levels_meeting};
use super::shapley::{Conjunction, Game};
use super::{Attribution, Cause, Selection};
use crate::fca::{BitMatrix, bits};
use crate::model::{Method, Model, Scoring, Slope, UNITS_PER_WEIGHT};
use crate::objective::{LONGEST_LOGARITHM, Link};
use crate::runtime::{Control, Result};
use crate::scale::{Axis, Levels, Passing, Test};
use crate::table::Scaling;

pub struct Reason<'a> {
    pub cause: &'a Cause,
    pub contribution: f64,
    /// The row's side of the condition that counts most.
    pub selection: Selection,
}

pub struct Reasoner {
    game: Game,
    /// For each tested feature: its index, the first condition of its cause, and a matrix. The
    /// matrix says for each level which conditions, counted from that first one, pass in this
    /// feature.
    by_level: Vec<(usize, usize, BitMatrix)>,
    /// For each condition, 1 minus the number of features that it tests. Each feature that passes
    /// adds 1, so the sum reaches 1 only if all do.
    handicaps: Vec<f64>,
    /// The attribute and the condition of each item, increasing.
    items: Vec<(u32, usize)>,
    /// Each class's mean score over the training rows.
    averages: Vec<f64>,
}

impl Reasoner {
    pub fn new(model: &Model, attribution: &Attribution, control: &Control) -> Result<Self> {
        let of_premises = attribution.premises.iter().map(|it| 128 + 48 * it.conditions.len());
        let bytes = of_premises.sum::<usize>() + 32 * attribution.conditions.len();
        let mut memory = control.reserve(bytes)?;
        let (mut by_level, mut items) = (Vec::new(), Vec::new());
        for cause in &attribution.causes {
            let (features, first) = (model.scale.features(), cause.features.start);
            if let Some(item) = cause.item {
                let first = model.scale.attributes_of(first).start as u32;
                items.push((first + item, cause.conditions.start));
                continue;
            }
            let (mut met, conditions) = (BTreeMap::new(), cause.conditions.clone());
            for (place, condition) in attribution.conditions[conditions.clone()].iter().enumerate()
            {
                control.check()?;
                for (index, tests) in &condition.parts {
                    let levels = features[*index].null_level() as usize + 1;
                    if !met.contains_key(index) {
                        memory.grow(BitMatrix::bytes_for(levels, conditions.len()))?;
                    }
                    let met = met
                        .entry(*index)
                        .or_insert_with(|| BitMatrix::new(levels, conditions.len()));
                    levels_meeting(&features[*index], tests)
                        .for_each(|it| bits::insert(met.row_mut(it), place));
                }
            }
            by_level.extend(met.into_iter().map(|(index, met)| (index, conditions.start, met)));
        }
        let handicaps =
            attribution.conditions.iter().map(|it| 1.0 - it.parts.len() as f64).collect();
        let mut averages = Vec::from_iter(model.classes.iter().map(|class| class.prior));
        let mut conjunctions = Vec::new();
        for (hypothesis, premise) in model.hypotheses.iter().zip(&attribution.premises) {
            control.check()?;
            let (class, weight, chances) =
                (hypothesis.class, hypothesis.weight, chances(attribution, premise));
            averages[class] += weight
                * model.slope_of(hypothesis).map_or_else(|| chances.iter().product(), |it| it.mean);
            let conditions = premise.conditions.iter().copied().zip(chances).collect();
            conjunctions.push(Conjunction { class, weight, conditions });
        }
        Ok(Self { game: Game::new(conjunctions), by_level, handicaps, items, averages })
    }

    /// Roughly the memory that the reasoner holds.
    pub fn bytes(&self) -> usize {
        let matrices =
            self.by_level.iter().map(|(.., it)| BitMatrix::bytes_for(it.height(), it.width()));
        self.game.bytes()
            + size_of_val(&*self.items)
            + size_of_val(&*self.handicaps)
            + matrices.sum::<usize>()
    }

    /// The first `top` reasons of a scored row: those for `class` and then those against it, each
    /// strongest first. A quantity's are ranked by their size alone.
    pub fn reasons<'a>(
        &self,
        model: &Model,
        attribution: &'a Attribution,
        scoring: &Scoring,
        class: usize,
        top: usize,
    ) -> Vec<Reason<'a>> {
        let met = self.met(&scoring.levels);
        let factors = self.factors(model, scoring, class);
        let values = self.game.values(&met, &factors);
        let total =
            |cause: &'a Cause| (cause, values[cause.conditions.clone()].iter().sum::<f64>());
        let (mut totals, mut sides) =
            (Vec::from_iter(attribution.causes.iter().map(total)), Vec::new());
        for ((_, rule, slope), &cause) in model.sloped().zip(&attribution.causes_of_slopes) {
            let Some(place) = model.key_place(slope.column) else { continue };
            let distance = place.distance(slope, &scoring.levels);
            let (cause, total) = &mut totals[cause];
            let own = factors[rule.class] * rule.weight * (distance - slope.mean);
            if own.abs() > total.abs() && place.key(&scoring.levels).is_some() {
                let Slope { column, center, .. } = *slope;
                sides.push((*cause, Selection::Side { column, center, is_above: distance >= 0.0 }));
            }
            *total += own;
        }
        // Rules that cancel out leave a rounding error, which is no reason.
        let noise = 1e-14 * values.iter().map(|it| it.abs()).fold(0.0, f64::max);
        totals.retain(|&(_, total)| total.abs() > noise);
        let is_against = |total: f64| model.quantity.is_none() && total < 0.0;
        let rank = |&(cause, total): &(&Cause, f64)| {
            (is_against(total), !total.abs().to_bits(), cause.conditions.start)
        };
        if top < totals.len() {
            totals.select_nth_unstable_by_key(top, rank);
            totals.truncate(top);
        }
        totals.sort_unstable_by_key(rank);
        let reason = |(cause, contribution): (&'a Cause, f64)| {
            let strongest_tests = |feature: usize| {
                let tests = |condition: usize| {
                    let parts = &attribution.conditions[condition].parts;
                    parts.iter().find(|it| it.0 == feature).map(|it| &it.1[..])
                };
                let (mut most, mut strongest) = (f64::NEG_INFINITY, None);
                for condition in cause.conditions.clone() {
                    let push = values[condition] * contribution.signum();
                    if push >= most && (cause.features.len() == 1 || tests(condition).is_some()) {
                        (most, strongest) = (push, Some(condition));
                    }
                }
                strongest.and_then(tests).unwrap_or_default()
            };
            let (first, row) = (cause.conditions.start, &scoring.levels);
            let selection = if let Some((_, side)) = sides.iter().find(|it| it.0 == cause) {
                side.clone()
            } else if cause.item.is_some() {
                attribution.meeting(&[first as u32], met[first] == 1.0)
            } else {
                // The first feature that knows the row's value describes it for the whole cause.
                let knows =
                    |&it: &usize| row.of_feature[it] < model.scale.features()[it].other_level();
                let feature = cause.features.clone().find(knows).unwrap_or(cause.features.start);
                side(model, feature, || strongest_tests(feature), row)
            };
            Reason { cause, contribution, selection }
        };
        totals.into_iter().map(reason).collect()
    }

    /// 1 for each condition that the row meets, and 0 for the others.
    fn met(&self, levels: &Levels) -> Vec<f64> {
        let mut met = self.handicaps.clone();
        for (feature, first, by_level) in &self.by_level {
            let places = bits::ones(by_level.row(levels.of_feature[*feature] as usize));
            places.for_each(|place| met[first + place] += 1.0);
        }
        met.iter_mut().for_each(|it| *it = it.max(0.0));
        for item in &levels.items {
            if let Ok(found) = self.items.binary_search_by_key(item, |it| it.0) {
                met[self.items[found].1] = 1.0;
            }
        }
        met
    }

    /// The factor by which each class's score enters the explained number. Where that number is not
    /// linear in the scores, the factors are the slopes of a chord from the average row to this
    /// one, so that reasons add up.
    fn factors(&self, model: &Model, scoring: &Scoring, class: usize) -> Vec<f64> {
        if let Some(quantity) = model.quantity {
            let logarithm = |score: f64| score.clamp(-LONGEST_LOGARITHM, LONGEST_LOGARITHM);
            let (prior, average) = (model.classes[0].prior, self.averages[0]);
            let score = quantity.score(prior, scoring.scores()[0], quantity.steps(1.0));
            let exposure = model.exposure.and_then(|it| model.key_place(it));
            return vec![match quantity.objective.link() {
                Link::Log => {
                    chord_of_exp(logarithm(score), logarithm(average))
                        * exposure.map_or(1.0, |it| it.exposure(&scoring.levels))
                }
                Link::Identity if score == average => 1.0,
                Link::Identity => {
                    (quantity.bounded(score) - quantity.bounded(average)) / (score - average)
                }
            }];
        }
        let mut factors = vec![-1.0; model.classes.len()];
        if model.method == Method::Weighted && model.classes.len() > 2 {
            // Sato's and Vartia's weights: the logarithmic means of each rival's two chances.
            let scores = scoring.scores().iter().map(|&units| units as f64 / UNITS_PER_WEIGHT);
            let now = log_chances_of_rivals(scores.collect(), class);
            let usually = log_chances_of_rivals(self.averages.clone(), class);
            for rival in 0..factors.len() {
                factors[rival] =
                    if rival == class { 0.0 } else { chord_of_exp(now[rival], usually[rival]) };
            }
            let total: f64 = factors.iter().sum();
            factors.iter_mut().for_each(|factor| *factor /= -total);
        }
        factors[class] = 1.0;
        factors
    }
}

/// The conditions' shares, all raised to the one power that makes their product the premise's
/// coverage. The power is 1 for independent columns, and a half for two copies of one.
fn chances(attribution: &Attribution, premise: &Premise) -> Vec<f64> {
    const LEAST: f64 = 1e-9;
    let shares = attribution.conditions_of(premise).map(|condition| condition.share.max(LEAST));
    let (logarithm, coverage) = (shares.clone().map(libm::log).sum::<f64>(), premise.coverage);
    match premise.conditions.len() {
        1 => vec![coverage],
        count if logarithm > -LEAST => vec![libm::pow(coverage, 1.0 / count as f64); count],
        _ => {
            let power = libm::log(coverage.max(LEAST)) / logarithm;
            shares.map(|share| libm::pow(share, power)).collect()
        }
    }
}

/// (eᵃ − eᵇ) / (a − b)
fn chord_of_exp(a: f64, b: f64) -> f64 {
    let gap = (a - b).abs();
    libm::exp(a.max(b)) * if gap > 0.0 { -libm::expm1(-gap) / gap } else { 1.0 }
}

fn log_chances_of_rivals(mut scores: Vec<f64>, class: usize) -> Vec<f64> {
    scores[class] = f64::NEG_INFINITY;
    let top = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let total = libm::log(scores.iter().map(|score| libm::exp(score - top)).sum());
    scores.into_iter().map(|score| score - top - total).collect()
}

/// The row's own label, or the values around its own that `tests` do not tell from it.
fn side<'a>(
    model: &Model,
    feature: usize,
    tests: impl FnOnce() -> &'a [Test],
    row: &Levels,
) -> Selection {
    let (own, level) = (&model.scale.features()[feature], row.of_feature[feature]);
    let other = own.other_level();
    if level > other {
        return Selection::Missing { feature };
    }
    // The ranks of a learned order mean nothing to a reader, and may hold thousands of labels.
    let is_learned = matches!(own.axis, Axis::Order(_))
        && !matches!(model.scale.columns()[own.column].scaling, Scaling::Order(_));
    if is_learned && level < other {
        let label = &own.axis.labels_at(level)[row.places[feature] as usize];
        return Selection::Labels { feature, labels: vec![label.clone()] };
    }
    if level < other && !own.axis.is_ordered() {
        return Selection::Levels { feature, levels: level..level + 1 };
    }
    let of_values =
        tests().iter().filter(|&&test| test < Test::Null).map(|&test| own.passing(test));
    if level == other {
        let named = |passing| match passing {
            Passing::AllBut { level, .. } => vec![level],
            _ => passing.ranges().flatten().collect(),
        };
        let mut but = match own.axis {
            _ if is_learned => Vec::new(),
            Axis::Order(_) => Vec::from_iter(0..other),
            _ => of_values.flat_map(named).collect(),
        };
        but.sort_unstable();
        but.dedup();
        return Selection::others(&model.scale, feature, but);
    }
    let mut levels = 0..other;
    for bound in of_values.flat_map(Passing::ranges).flat_map(|range| [range.start, range.end]) {
        match bound <= level {
            true => levels.start = levels.start.max(bound),
            false => levels.end = levels.end.min(bound),
        }
    }
    Selection::Levels { feature, levels }
}
