//! How the training rows fell into the levels of a model's features: the average row that
//! explanations compare with.

use hashbrown::HashMap;
use rayon::prelude::*;

use super::partition::{counted_runs, feature_of_groups};
use crate::model::{Hypothesis, Model, Predictor};
use crate::runtime::{self, Control, checkpoint};
use crate::scale::{Attribute, Axis, Feature, Nulls, Test, Variable, Variables};
use crate::table::{Cells, Table};

/// Weights are stored as millionths of their total. The total is not stored, so no row's weight can
/// be read back.
const PARTS: f64 = 1e6;
/// About how many rows are sampled to estimate the weight that each premise covers.
const WEIGHED_ROWS: usize = 1 << 12;

#[derive(Clone, Debug, PartialEq)]
pub enum Census {
    Counts(Counts),
    /// What 0.1.0 stored: for `weighted`, the percentage of 200 rows that have each attribute.
    Percentages(Vec<u8>),
}

/// Counts of rows or, if the rows have weights, of [`PARTS`] of their total weight.
#[derive(Clone, Debug, PartialEq)]
pub struct Counts {
    /// For each feature, the count of each level. A row of a set also counts for each of its items.
    pub levels: Vec<Vec<u64>>,
    /// For each column or path with several features of labels, the count of each group of labels.
    pub groups: Vec<Vec<u64>>,
    /// With weights: the count that each hypothesis covers, in the order of the ids. A hypothesis's
    /// support cannot serve, since it counts rows.
    pub premises: Vec<u64>,
}

impl Default for Census {
    fn default() -> Self {
        Self::Percentages(Vec::new())
    }
}

impl Census {
    /// `weights` has a weight for each row of the table, or is empty.
    pub fn take(
        model: &Model,
        table: &Table,
        variables: &Variables,
        weights: &[f64],
        control: &Control,
    ) -> runtime::Result<Self> {
        let (total, unit) = match weights.iter().sum::<f64>() {
            _ if weights.is_empty() => (table.rows as f64, 1.0),
            total => (total, PARTS / total),
        };
        let count = |feature: &Feature| {
            control.check()?;
            let sums =
                variables.behind(feature).map(|Variable { cells, listed, .. }| match listed {
                    Some(rows) => {
                        let weight = |&row: &u32| weights.get(row as usize).copied().unwrap_or(1.0);
                        let rest = total - rows.iter().map(weight).sum::<f64>();
                        level_sums(feature, cells, |cell| rows.get(cell).map_or(rest, weight))
                    }
                    None if weights.is_empty() => level_sums(feature, cells, |_| 1_u32),
                    None => level_sums(feature, cells, |row| weights[row]),
                });
            Ok(Vec::from_iter(sums.into_iter().flatten().map(|sum| (sum * unit).round() as u64)))
        };
        let levels = model
            .scale
            .features()
            .par_iter()
            .with_max_len(1)
            .map(count)
            .collect::<runtime::Result<_>>();
        let groups = Vec::from_iter(counted_runs(&model.scale))
            .into_par_iter()
            .map(|run| count(&feature_of_groups(&model.scale, run)))
            .collect::<runtime::Result<_>>()?;
        let premises = weigh_premises(model, table, weights, control)?;
        Ok(Self::Counts(Counts { levels: levels?, groups, premises }))
    }

    /// The counts of groups of labels, by the first feature of their run.
    pub(super) fn groups(&self, model: &Model) -> HashMap<usize, Vec<u64>> {
        let Self::Counts(Counts { groups, .. }) = self else { return HashMap::new() };
        counted_runs(&model.scale).map(|run| run.start).zip(groups.iter().cloned()).collect()
    }

    /// For each feature, the share of the rows at each level. NULL counts at its own level, not at
    /// the one that it is scored as.
    pub(super) fn shares(&self, model: &Model) -> Vec<Vec<f64>> {
        let features = model.scale.features();
        let amounts: Vec<Vec<f64>> = match self {
            Self::Counts(Counts { levels, .. }) => {
                levels.iter().map(|it| it.iter().map(|&count| count as f64).collect()).collect()
            }
            Self::Percentages(percentages) if percentages.is_empty() => Vec::new(),
            Self::Percentages(percentages) => {
                let estimates = Estimates::new(model, percentages);
                (0..features.len()).map(|index| estimates.levels(index)).collect()
            }
        };
        let mut amounts = amounts.into_iter();
        features
            .iter()
            .map(|feature| normalised(feature, amounts.next().unwrap_or_default()))
            .collect()
    }

    /// The share of the rows on which a hypothesis fires, of `rows` in all.
    pub(super) fn coverage(&self, hypothesis: &Hypothesis, rows: f64) -> f64 {
        let weighed = match self {
            Self::Counts(counts) => counts.premises.get((hypothesis.id as usize).wrapping_sub(1)),
            Self::Percentages(_) => None,
        };
        weighed.map_or(covered_rows(hypothesis) / rows, |&parts| parts as f64 / PARTS).min(1.0)
    }
}

fn covered_rows(hypothesis: &Hypothesis) -> f64 {
    hypothesis.support as f64 + hypothesis.counter_examples as f64
}

fn level_sums<T>(feature: &Feature, cells: &Cells, weight: impl Fn(usize) -> T) -> Vec<f64>
where
    T: Copy + Default + Into<f64> + std::ops::AddAssign,
{
    let (other, null) = (feature.other_level(), feature.null_level());
    let (mut sums, has_nulls) = (vec![T::default(); null as usize + 1], cells.has_nulls());
    feature.for_each_level(cells, |row, level| {
        sums[if has_nulls && cells.is_null(row) { null } else { level } as usize] += weight(row);
    });
    if let Axis::Set(_) = feature.axis {
        let levels = feature.code_levels(cells);
        for row in 0..cells.rows() {
            checkpoint();
            let items = cells.items(row).iter().map(|&code| levels[code as usize]);
            items.filter(|&item| item < other).for_each(|item| sums[item as usize] += weight(row));
        }
    }
    sums.into_iter().map(T::into).collect()
}

fn weigh_premises(
    model: &Model,
    table: &Table,
    weights: &[f64],
    control: &Control,
) -> runtime::Result<Vec<u64>> {
    if weights.is_empty() {
        return Ok(Vec::new());
    }
    let predictor = Predictor::new(model, control)?;
    let (mut scoring, mut sums) = (predictor.scoring(), vec![[0.0; 2]; model.hypotheses.len()]);
    let mut all = [0.0; 2];
    for row in (0..table.rows).step_by((table.rows / WEIGHED_ROWS) | 1) {
        control.check()?;
        predictor.score_row(table, row, &mut scoring);
        let add = |sum: &mut [f64; 2]| *sum = [sum[0] + weights[row], sum[1] + 1.0];
        predictor.fired(&scoring).for_each(|index| add(&mut sums[index]));
        add(&mut all);
    }
    let parts = |(hypothesis, [weight, rows]): (&Hypothesis, [f64; 2])| {
        let heaviness = if rows > 0.0 { weight / all[0] * (all[1] / rows) } else { 1.0 };
        (PARTS * heaviness * covered_rows(hypothesis) / table.rows as f64).round() as u64
    };
    Ok(model.hypotheses.iter().zip(sums).map(parts).collect())
}

/// Turns a feature's amounts by level into shares. If they are unknown, all ordinary levels are
/// taken to be equally common.
fn normalised(feature: &Feature, mut amounts: Vec<f64>) -> Vec<f64> {
    let (other, is_set) = (feature.other_level() as usize, matches!(feature.axis, Axis::Set(_)));
    let total = |amounts: &[f64]| amounts[if is_set { other } else { 0 }..].iter().sum::<f64>();
    if amounts.len() != other + 2 || total(&amounts) == 0.0 {
        amounts = vec![1.0; other];
        let of_other = if is_set { 2.0 } else { f64::from(other == 0) };
        amounts.extend([of_other, f64::from(feature.nulls == Nulls::Value)]);
    }
    let total = total(&amounts);
    amounts.into_iter().map(|amount| (amount / total).min(1.0)).collect()
}

/// The shares of attributes in a model of 0.1.0.
struct Estimates<'a> {
    model: &'a Model,
    percentages: &'a [u8],
    /// The shares of the attributes that are the whole premise of a hypothesis, whose support gives
    /// them exactly.
    exact: HashMap<Attribute, f64>,
}

impl<'a> Estimates<'a> {
    fn new(model: &'a Model, percentages: &'a [u8]) -> Self {
        let rows = model.rows();
        let exact = |hypothesis: &Hypothesis| {
            let [(feature, tests)] = &model.scale.conditions(&hypothesis.premise)[..] else {
                return None;
            };
            let &[test] = &tests[..] else { return None };
            Some((Attribute { feature: *feature, test }, covered_rows(hypothesis) / rows))
        };
        Self { model, percentages, exact: model.hypotheses.iter().filter_map(exact).collect() }
    }

    fn levels(&self, index: usize) -> Vec<f64> {
        let feature = &self.model.scale.features()[index];
        let exact = |test| self.exact.get(&Attribute { feature: index, test }).copied();
        let rough = |test| {
            let attribute = self.model.scale.index_of(Attribute { feature: index, test })?;
            Some(f64::from(*self.percentages.get(attribute)?) / 100.0)
        };
        let share = |test, opposite, both: f64| {
            let known = exact(test).or_else(|| Some(both - exact(opposite)?));
            known.or_else(|| rough(test)).unwrap_or(0.0).clamp(0.0, 1.0)
        };
        let present = match (feature.nulls, rough(Test::Below(1)), rough(Test::AtLeast(1))) {
            (Nulls::Absent, Some(low), Some(high)) => (low + high).min(1.0),
            _ => 1.0 - share(Test::Null, Test::NotNull, 1.0),
        };
        let levels = 0..feature.other_level();
        let mut shares: Vec<f64> = match &feature.axis {
            Axis::Nominal(_) => {
                levels.map(|it| share(Test::Equal(it), Test::Distinct(it), 1.0)).collect()
            }
            Axis::Set(_) => levels.map(|it| share(Test::Has(it), Test::Has(it), 1.0)).collect(),
            Axis::Interval(_) | Axis::Order(_) => {
                let below = |it| share(Test::Below(it), Test::AtLeast(it), present).min(present);
                let ends = levels.skip(1).map(below).chain([present]);
                let step = |start: &mut f64, end: f64| {
                    let share = (end - *start).max(0.0);
                    *start += share;
                    Some(share)
                };
                ends.scan(0.0, step).collect()
            }
            Axis::Taxonomy(groups) => {
                let (mut own, mut upwards) = (vec![0.0; groups.len()], Vec::from_iter(levels));
                upwards.sort_by_key(|&group| groups[group as usize].members.len());
                for group in upwards {
                    let members = groups[group as usize].members.iter();
                    let below: f64 = members.map(|&member| own[member as usize]).sum();
                    let within = share(Test::Within(group), Test::Within(group), 1.0);
                    own[group as usize] = (within - below).max(0.0);
                }
                own
            }
        };
        let named = if let Axis::Set(_) = feature.axis { 0.0 } else { shares.iter().sum() };
        shares.extend([(present - named).max(0.0), 1.0 - present]);
        shares
    }
}
