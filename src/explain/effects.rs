//! What each value of a column adds to the score, against the average training row.
//!
//! A rule on several columns counts for each of them with the chance that a row meets its other
//! conditions, which gives the column's partial dependence.

use std::collections::BTreeMap;

use super::attribution::{Premise, levels_meeting};
use super::partition::{Block, foreign_level};
use super::{Attribution, Cause, Selection};
use crate::model::Model;
use crate::runtime::{Control, Reservation, Result, checkpoint};
use crate::scale::{Axis, Feature};
use crate::table::{Kind, Scalar, Scaling};

/// A model's effects on its scores. Scores are log odds for two classes, and logarithms with the
/// log link.
pub struct Effects<'a> {
    /// The class of each score: the class of interest if there are two, and otherwise every class.
    pub classes: Vec<usize>,
    /// The mean of each score over the training rows, without the slopes.
    pub averages: Vec<f64>,
    /// Whether the model is additive. A row's score is then the average plus the effects of its
    /// bins.
    pub is_exact: bool,
    /// The index of each hypothesis that is a slope, and what a unit of its distance adds to the one score.
    pub slopes: Vec<(usize, f64)>,
    /// The effects, in the order of the columns.
    pub list: Vec<Effect<'a>>,
    _memory: Reservation,
}

/// The effect of one column or cause, bin by bin. Every row is in exactly one bin.
pub struct Effect<'a> {
    pub column: usize,
    /// `None` for an additive model's rule on several words, items or parts of the column.
    pub cause: Option<&'a Cause>,
    /// Labels, then ranges from low to high, then other values, then NULL. Or else the rows that meet
    /// a condition, and those that do not.
    pub bins: Vec<Bin>,
}

pub struct Bin {
    pub selection: Selection,
    /// The share of the training rows in the bin, which may be 0.
    pub share: f64,
    /// The bin's effect on each score.
    pub effects: Vec<f64>,
}

impl Effect<'_> {
    /// The column's name, with the word, position or calendar part.
    pub fn name(&self, model: &Model) -> String {
        let column = || model.scale.columns()[self.column].name.clone();
        self.cause.map_or_else(column, |cause| cause.name(&model.scale))
    }
}

/// What meeting a condition adds to scores, by their indexes.
type Gains = Vec<(usize, f64)>;

/// What a cause's conditions add to each score.
struct Sums {
    /// For each feature of the cause and each level: what the conditions on that feature alone add.
    of_levels: Vec<Vec<Vec<f64>>>,
    /// The mean over the training rows of what all the conditions add.
    means: Vec<f64>,
}

impl Attribution {
    /// The effects of a model of the `weighted` method.
    pub fn effects(&self, model: &Model, control: &Control) -> Result<Effects<'_>> {
        let of_interest = model.class_of_interest().filter(|_| model.classes.len() == 2);
        let classes = of_interest.map_or(Vec::from_iter(0..model.classes.len()), |it| vec![it]);
        let scored = |class: usize, amount: f64| match of_interest {
            Some(positive) => (0, if class == positive { amount } else { -amount }),
            None => (class, amount),
        };
        let (mut averages, is_exact) = (vec![0.0; classes.len()], self.is_additive());
        let mut add = |(score, amount): (usize, f64)| averages[score] += amount;
        model.classes.iter().enumerate().for_each(|(class, it)| add(scored(class, it.prior)));

        let mut slopes = vec![Gains::new(); self.conditions.len()];
        let mut joint: BTreeMap<&[u32], (&Premise, Gains)> = BTreeMap::new();
        let mut memory = control.reserve(4 * self.bytes())?;
        for (hypothesis, premise) in
            model.hypotheses.iter().zip(&self.premises).skip(self.causes_of_slopes.len())
        {
            control.check()?;
            let weighted = |part: f64| scored(hypothesis.class, hypothesis.weight * part);
            let shares = self.conditions_of(premise).map(|it| it.share);
            let is_single = premise.conditions.len() == 1;
            add(weighted(if is_single { shares.clone().sum() } else { premise.coverage }));
            if is_exact && premise.conditions.len() > 1 {
                let entry = joint.entry(&premise.conditions).or_insert((premise, Vec::new()));
                entry.1.push(weighted(1.0));
                continue;
            }
            for (place, &condition) in premise.conditions.iter().enumerate() {
                let others = shares.clone().enumerate().filter(|it| it.0 != place).map(|it| it.1);
                let chance = others.product::<f64>().max(premise.coverage);
                slopes[condition as usize].push(weighted(chance));
            }
        }

        let (mut list, scores) = (Vec::new(), classes.len());
        let bin_bytes = 160 + 8 * scores;
        for cause in &self.causes {
            control.check()?;
            let first = cause.conditions.start;
            let bins = if cause.item.is_some() {
                memory.grow(2 * bin_bytes)?;
                self.met_or_not(
                    &[first as u32],
                    self.conditions[first].share,
                    &slopes[first],
                    scores,
                )
            } else {
                for Feature { axis, .. } in &model.scale.features()[cause.features.clone()] {
                    let labels = axis.labels().into_iter().map(|it| 80 + 2 * it.0.len());
                    memory
                        .grow(bin_bytes * (axis.levels() as usize + 2) + labels.sum::<usize>())?;
                }
                let sums = self.sums(model, cause, &slopes, scores, control)?;
                if cause.features.len() == 1 {
                    memory.grow(bin_bytes * sums.of_levels[0].len())?;
                    self.by_level(model, cause, &sums)
                } else {
                    let blocks = self.blocks(&model.scale, cause);
                    memory.grow(bin_bytes * blocks.len())?;
                    self.by_block(model, cause, blocks, &sums, &slopes)
                }
            };
            list.push(Effect { column: cause.column, cause: Some(cause), bins });
        }
        for (conditions, (premise, slopes)) in joint {
            memory.grow(2 * bin_bytes)?;
            let column = self.causes[self.conditions[conditions[0] as usize].cause].column;
            let bins = self.met_or_not(conditions, premise.coverage, &slopes, scores);
            list.push(Effect { column, cause: None, bins });
        }
        list.retain(|it| it.bins.iter().flat_map(|bin| &bin.effects).any(|&effect| effect != 0.0));
        list.sort_by_key(|it| it.column);
        // Only differences between classes count, so what raises all of them raises none.
        for Bin { effects, .. } in
            list.iter_mut().flat_map(|it| &mut it.bins).filter(|_| scores > 1)
        {
            let mean = effects.iter().sum::<f64>() / scores as f64;
            effects.iter_mut().for_each(|effect| *effect -= mean);
        }
        let slopes =
            model.sloped().map(|(index, it, _)| (index, scored(it.class, it.weight).1)).collect();
        Ok(Effects { classes, averages, is_exact, slopes, list, _memory: memory })
    }

    fn met_or_not(&self, met: &[u32], share: f64, slopes: &Gains, scores: usize) -> Vec<Bin> {
        let bin = |holds: bool| {
            let mut effects = vec![0.0; scores];
            for &(score, slope) in slopes {
                effects[score] += slope * (f64::from(holds) - share);
            }
            let share = if holds { share } else { 1.0 - share };
            Bin { selection: self.meeting(met, holds), share, effects }
        };
        vec![bin(true), bin(false)]
    }

    pub(super) fn meeting(&self, conditions: &[u32], holds: bool) -> Selection {
        let conditions = conditions.iter().map(|&it| &self.conditions[it as usize]);
        let conditions = conditions.flat_map(|it| it.parts.iter().cloned());
        Selection::Meeting { conditions: conditions.collect(), holds }
    }

    fn sums(
        &self,
        model: &Model,
        cause: &Cause,
        slopes: &[Gains],
        scores: usize,
        control: &Control,
    ) -> Result<Sums> {
        let zeros = |feature: usize| vec![vec![0.0; scores]; self.shares[feature].len()];
        let mut of_levels = Vec::from_iter(cause.features.clone().map(zeros));
        let mut means = vec![0.0; scores];
        for number in cause.conditions.clone() {
            control.check()?;
            let (condition, slopes) = (&self.conditions[number], &slopes[number]);
            if let [(feature, tests)] = &condition.parts[..] {
                let sums = &mut of_levels[feature - cause.features.start];
                for level in levels_meeting(&model.scale.features()[*feature], tests) {
                    slopes.iter().for_each(|&(score, slope)| sums[level][score] += slope);
                }
            }
            slopes.iter().for_each(|&(score, slope)| means[score] += slope * condition.share);
        }
        Ok(Sums { of_levels, means })
    }

    fn by_block(
        &self,
        model: &Model,
        cause: &Cause,
        blocks: Vec<Block>,
        Sums { of_levels, means }: &Sums,
        slopes: &[Gains],
    ) -> Vec<Bin> {
        let at =
            |feature: usize, level: u32| &of_levels[feature - cause.features.start][level as usize];
        let foreign = |feature: usize| at(feature, foreign_level(&model.scale.features()[feature]));
        let of_foreign = Vec::from_iter(means.iter().enumerate().map(|(score, mean)| {
            cause.features.clone().map(|it| foreign(it)[score]).sum::<f64>() - mean
        }));
        let mut joint = Vec::from_iter(cause.conditions.clone());
        joint.retain(|&it| self.conditions[it].parts.len() > 1);
        let mut bins = Vec::<Bin>::new();
        for block in blocks {
            checkpoint();
            let mut effects = of_foreign.clone();
            for &(feature, level) in &block.levels {
                let gains = at(feature, level).iter().zip(foreign(feature));
                effects.iter_mut().zip(gains).for_each(|(it, (own, other))| *it += own - other);
            }
            for &it in &joint {
                if block.meets(&model.scale, &self.conditions[it].parts) {
                    slopes[it].iter().for_each(|&(score, slope)| effects[score] += slope);
                }
            }
            if let Some(last) = bins.last_mut().filter(|last| last.effects == effects)
                && let Selection::Levels { levels, .. } = &mut last.selection
                && let Selection::Levels { levels: next, .. } = &block.selection
            {
                (levels.end, last.share) = (next.end, last.share + block.share);
            } else {
                bins.push(Bin { selection: block.selection, share: block.share, effects });
            }
        }
        bins
    }

    fn by_level(&self, model: &Model, cause: &Cause, Sums { of_levels, means }: &Sums) -> Vec<Bin> {
        let index = cause.features.start;
        let (shares, sums) = (&self.shares[index], &of_levels[0]);
        let (feature, spec) =
            (&model.scale.features()[index], &model.scale.columns()[cause.column]);
        let (other, null) = (feature.other_level(), feature.null_level());
        let bin = |selection, level: u32, count: usize| Bin {
            selection,
            share: shares[level as usize..][..count].iter().sum(),
            effects: sums[level as usize].iter().zip(means).map(|(sum, mean)| sum - mean).collect(),
        };
        let named = if let Axis::Set(_) = feature.axis { 0 } else { other };
        let (mut bins, mut start) = (Vec::new(), 0);
        for run in sums[..named as usize].chunk_by(|a, b| feature.axis.is_ordered() && a == b) {
            let levels = start..start + run.len() as u32;
            bins.push(bin(Selection::Levels { feature: index, levels }, start, run.len()));
            start += run.len() as u32;
        }
        let is_complete = matches!(feature.axis, Axis::Interval(_))
            || spec.scaling == Scaling::Flag
            || spec.kind == Kind::Scalar(Scalar::Boolean)
                && spec.scaling == Scaling::Nominal
                && other == 2;
        if !is_complete {
            bins.push(bin(Selection::others(&model.scale, index, 0..named), other, 1));
        }
        bins.push(bin(Selection::Missing { feature: index }, null, 1));
        bins
    }
}
