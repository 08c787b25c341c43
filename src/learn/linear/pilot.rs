//! A rough additive model of the first rows: some lines, and a step for each bin of the other columns.
//!
//! It is fitted by backfitting, with a Newton step for one term at a time.

use std::borrow::Cow;

use super::{Line, log_exposure};
use crate::fca::BitSet;
use crate::learn::weighted::standard;
use crate::objective::{Link, Objective};
use crate::runtime::{Control, Reservation};
use crate::scale::{CutIndex, Variable, Variables};
use crate::table::{Cells, Table};
use crate::task::{Result, Task};

const BINS: usize = 16;
/// The most bins of a variable, including the one for NULL and the rare labels.
const MOST_BINS: usize = 64;
/// Only the variables that tell most by themselves get steps.
const MOST_STEPPED: usize = 12;
/// A bin is drawn towards 0 as by so many rows.
const SHRINKING_ROWS: f32 = 3.0;
/// A fit ends when no line's standardised weight changes by as much as this in a sweep.
const SETTLED: f32 = 3e-4;

pub struct Pilot<'t> {
    pub table: Cow<'t, Table>,
    objective: Option<Objective>,
    /// Standardised, or 1 for the first class and 0 for the second.
    targets: Vec<f32>,
    pub weights: Vec<f32>,
    /// Each row's score without any term.
    start: Vec<f32>,
    /// What a score of the pilot is in the model.
    unit: f64,
    stepped: Vec<Stepped>,
    _memory: Reservation,
}

struct Stepped {
    /// The column, unless this is only a part of it.
    whole: Option<usize>,
    /// Whether this is the month of the column of `order_by`.
    is_month: bool,
    bins: Vec<u8>,
}

pub struct Fit {
    /// Of the lines, for each unit of distance and in the model's units.
    pub weights: Vec<f64>,
    /// Of all rows, those without weight too.
    pub scores: Vec<f32>,
}

impl<'t> Pilot<'t> {
    /// The rows are arranged, so the first are a fair sample. The `hidden` columns get no steps.
    pub fn new(
        task: &Task<'t>,
        rows: usize,
        exposure: Option<usize>,
        hidden: &[usize],
        control: &Control,
    ) -> Result<Self> {
        let (all, rows) = (task.table, rows.min(task.table.rows));
        let memory =
            control.reserve((all.bytes().div_ceil(all.rows) + 48 + all.columns.len()) * rows)?;
        let table = match rows == all.rows {
            true => Cow::Borrowed(all),
            false => Cow::Owned(all.select(&BitSet::from_members(all.rows, 0..rows), control)?),
        };
        let mut start = Vec::from_iter((0..rows).map(|row| log_exposure(task, exposure, row)));
        let middle = start.iter().sum::<f64>() / rows as f64;
        start.iter_mut().for_each(|it| *it = (*it - middle).clamp(-20.0, 20.0));
        let weights = task.weights.get(..rows).map_or_else(|| vec![1.0; rows], Vec::from);
        let (targets, unit) = match task.objective {
            None => (task.labels[..rows].iter().map(|&it| f32::from(it == 0)).collect(), 1.0),
            Some(objective) => {
                let standard = standard(&task.values[..rows], &weights, objective);
                let unit = if objective.link() == Link::Log { 1.0 } else { standard.spread };
                (task.values[..rows].iter().map(|&it| standard.apply(it)).collect(), unit)
            }
        };
        let start = start.into_iter().map(|it| it as f32).collect();
        let mut pilot = Self {
            table,
            objective: task.objective,
            targets,
            weights,
            start,
            unit,
            stepped: Vec::new(),
            _memory: memory,
        };
        pilot.stepped = pilot.strongest_variables(hidden, control)?;
        Ok(pilot)
    }

    fn strongest_variables(&self, hidden: &[usize], control: &Control) -> Result<Vec<Stepped>> {
        let (variables, mut found) = (Variables::by_name(&self.table, control)?, Vec::new());
        let derivatives =
            self.derivatives(&self.fit(&[], &self.weights, 0, control)?.scores, &self.weights);
        for variable in variables.list.iter().filter(|it| it.listed.is_none()) {
            control.check()?;
            let whole = variable.part.is_none().then_some(variable.column);
            if let Some(bins) =
                bins(variable).filter(|_| whole.is_none_or(|it| !hidden.contains(&it)))
            {
                found.push((
                    gain(&bins, &derivatives),
                    Stepped { whole, is_month: variable.is_month_of_order(), bins },
                ));
                found.sort_by(|a, b| b.0.total_cmp(&a.0));
                found.truncate(MOST_STEPPED);
            }
        }
        Ok(found.into_iter().map(|it| it.1).collect())
    }

    fn prediction(&self, score: f32) -> f32 {
        match self.objective.map(|it| it.link()) {
            Some(Link::Identity) => score,
            Some(Link::Log) => libm::expf(score.clamp(-25.0, 25.0)),
            None => 1.0 / (1.0 + libm::expf(-score.clamp(-15.0, 15.0))),
        }
    }

    pub fn loss(&self, row: usize, score: f32) -> f64 {
        let (target, prediction) = (self.targets[row], self.prediction(score));
        f64::from(self.weights[row])
            * match self.objective {
                Some(objective) => objective.minimised(target, prediction),
                None => -libm::log(f64::from(1.0 - (target - prediction).abs()).max(1e-7)),
            }
    }

    /// Each row's gradient and curvature, times its weight.
    fn derivatives(&self, scores: &[f32], weights: &[f32]) -> Vec<[f32; 2]> {
        let predictions = Vec::from_iter(scores.iter().map(|&it| self.prediction(it)));
        let (mut gradients, mut curvatures) = (vec![0.0; scores.len()], vec![0.0; scores.len()]);
        if let Some(objective) = self.objective {
            let rows = self.targets.iter().zip(&predictions).take(256);
            let large_loss = objective
                .large_loss(&mut rows.map(|(&target, &it)| objective.minimised(target, it)));
            objective.differentiate(
                [&self.targets, &predictions],
                large_loss,
                [&mut gradients, &mut curvatures],
            );
        } else {
            for (row, chance) in predictions.iter().enumerate() {
                [gradients[row], curvatures[row]] =
                    [self.targets[row] - chance, (chance * (1.0 - chance)).max(0.01)];
            }
        }
        gradients
            .iter()
            .zip(&curvatures)
            .zip(weights)
            .map(|((g, h), weight)| [g * weight, h * weight])
            .collect()
    }

    fn longest_step(&self) -> f32 {
        if self.objective.is_some_and(|it| it.link() == Link::Identity) { f32::MAX } else { 1.0 }
    }

    /// The one change of all scores that suits the rows with these `weights` best.
    fn best_shift(&self, scores: &[f32], weights: &[f32]) -> f32 {
        const STEPS: usize = 6;
        let mut shift = 0.0;
        for _ in 0..STEPS {
            let shifted = Vec::from_iter(scores.iter().map(|it| it + shift));
            let [gradient, curvature] = sums(&self.derivatives(&shifted, weights));
            let step =
                (gradient / curvature.max(1e-30)).clamp(-self.longest_step(), self.longest_step());
            shift += step;
            if step.abs() < SETTLED {
                break;
            }
        }
        shift
    }

    /// Fits the rows by these `weights`, in at most so many `sweeps`. A column with a line gets no steps.
    pub fn fit(
        &self,
        lines: &[Line],
        weights: &[f32],
        sweeps: usize,
        control: &Control,
    ) -> Result<Fit> {
        self.fit_bins(lines, &Vec::from_iter(self.bins(lines, &[], true)), weights, sweeps, control)
    }

    pub fn has_months(&self) -> bool {
        self.stepped.iter().any(|it| it.is_month)
    }

    pub fn stepped_columns(&self) -> impl Iterator<Item = usize> {
        self.stepped.iter().filter_map(|it| it.whole)
    }

    /// The bins of each variable that gets steps beside these lines.
    pub fn bins(
        &self,
        lines: &[Line],
        left_out: &[usize],
        has_months: bool,
    ) -> impl Iterator<Item = &[u8]> {
        let is_taken = |column: usize| {
            left_out.contains(&column) || lines.iter().any(|it| it.slope.column == column)
        };
        self.stepped
            .iter()
            .filter(move |it| !it.whole.is_some_and(is_taken) && (has_months || !it.is_month))
            .map(|it| &it.bins[..])
    }

    /// Terms take their steps in order, lines first. Of two that say the same, the earlier keeps the effect,
    /// so no season stands in for a trend.
    pub fn fit_bins(
        &self,
        lines: &[Line],
        stepped: &[&[u8]],
        weights: &[f32],
        sweeps: usize,
        control: &Control,
    ) -> Result<Fit> {
        let (shift, longest) = (self.best_shift(&self.start, weights), self.longest_step());
        let mut scores = Vec::from_iter(self.start.iter().map(|it| it + shift));
        let standardised = |it: &Line| {
            Vec::from_iter(it.distances(&self.table).map(|far| (far / it.slope.spread) as f32))
        };
        let distances = Vec::from_iter(lines.iter().map(standardised));
        let (mut slopes, mut steps) =
            (vec![0.0_f32; lines.len()], vec![[0.0; MOST_BINS]; stepped.len()]);
        for sweep in 0..sweeps {
            control.check()?;
            let (mut rows, before) = (self.derivatives(&scores, weights), slopes.clone());
            for (slope, distances) in slopes.iter_mut().zip(&distances) {
                *slope += step_line(distances, longest, &mut rows, &mut scores);
            }
            let ridge = SHRINKING_ROWS * sums(&rows)[1]
                / weights.iter().filter(|&&it| it > 0.0).count() as f32;
            for (&bins, steps) in stepped.iter().zip(&mut steps) {
                let mut changes = [0.0; MOST_BINS];
                for (bin, [gradient, curvature]) in sums_by_bin(bins, &rows).into_iter().enumerate()
                {
                    changes[bin] = ((gradient - ridge * steps[bin])
                        / (curvature + ridge).max(1e-30))
                    .clamp(-longest, longest);
                    steps[bin] += changes[bin];
                }
                for ((row, score), &bin) in rows.iter_mut().zip(&mut scores).zip(bins) {
                    let change = changes[usize::from(bin) % MOST_BINS];
                    (row[0], *score) = (row[0] - row[1] * change, *score + change);
                }
            }
            if sweep >= 3 && slopes.iter().zip(before).all(|(now, was)| (now - was).abs() < SETTLED)
            {
                break;
            }
        }
        let weight =
            |(slope, line): (&f32, &Line)| f64::from(*slope) * self.unit / line.slope.spread;
        Ok(Fit { weights: slopes.iter().zip(lines).map(weight).collect(), scores })
    }

    /// The loss that a fit leaves, and how much of it steps of a line's own column would still save.
    pub fn bend(&self, fit: &Fit, line: &Line) -> [f64; 2] {
        let own = self.stepped.iter().find(|it| it.whole == Some(line.slope.column));
        let saved =
            own.map_or(0.0, |it| gain(&it.bins, &self.derivatives(&fit.scores, &self.weights)));
        [self.total_loss(&fit.scores), saved.into()]
    }

    pub fn total_loss(&self, scores: &[f32]) -> f64 {
        scores.iter().enumerate().map(|(row, &score)| self.loss(row, score)).sum()
    }

    /// The scores of a fit whose line has this `weight`, with the line made flat.
    pub fn without_line(&self, fit: &Fit, line: &Line, weight: f64) -> Vec<f32> {
        let flat = |(score, distance): (&f32, f64)| {
            score - ((distance - line.slope.mean) * weight / self.unit) as f32
        };
        fit.scores.iter().zip(line.distances(&self.table)).map(flat).collect()
    }
}

fn sums(rows: &[[f32; 2]]) -> [f32; 2] {
    let add = |[a, b]: [f64; 2], row: &[f32; 2]| [a + f64::from(row[0]), b + f64::from(row[1])];
    rows.iter().fold([0.0; 2], add).map(|it| it as f32)
}

fn sums_by_bin(bins: &[u8], rows: &[[f32; 2]]) -> [[f32; 2]; MOST_BINS] {
    // Neighbouring rows often share a bin, and would wait for each other's sum.
    let mut lanes = [[[0.0; 2]; MOST_BINS]; 4];
    let mut add = |lane: usize, bin: u8, row: &[f32; 2]| {
        let sum = &mut lanes[lane][usize::from(bin) % MOST_BINS];
        sum[0] += row[0];
        sum[1] += row[1];
    };
    let ((bins, last_bins), (rows, last_rows)) = (bins.as_chunks::<4>(), rows.as_chunks::<4>());
    for (bins, rows) in bins.iter().zip(rows) {
        (0..4).for_each(|lane| add(lane, bins[lane], &rows[lane]));
    }
    last_bins.iter().zip(last_rows).for_each(|(&bin, row)| add(0, bin, row));
    std::array::from_fn(|bin| [0, 1].map(|it| lanes.iter().map(|lane| lane[bin][it]).sum()))
}

/// The loss that a step for each bin would save.
fn gain(bins: &[u8], rows: &[[f32; 2]]) -> f32 {
    let ridge = SHRINKING_ROWS * sums(rows)[1] / rows.len() as f32;
    sums_by_bin(bins, rows)
        .iter()
        .map(|[gradient, curvature]| gradient * gradient / (curvature + ridge).max(1e-30) / 2.0)
        .sum()
}

/// Moves a line and the constant together, and returns the change of the line's weight.
fn step_line(distances: &[f32], longest: f32, rows: &mut [[f32; 2]], scores: &mut [f32]) -> f32 {
    let mut sums = [0.0_f64; 5];
    for (&distance, &[gradient, curvature]) in distances.iter().zip(&*rows) {
        let terms = [
            gradient,
            curvature,
            gradient * distance,
            curvature * distance,
            curvature * distance * distance,
        ];
        sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += f64::from(term));
    }
    let [gradient, curvature, along, moment, squares] = sums;
    let middle = moment / curvature.max(1e-30);
    let variance = (squares - middle * moment).max(1e-6 * squares).max(1e-30);
    let slope =
        (((along - middle * gradient) / variance) as f32).clamp(-longest / 2.0, longest / 2.0);
    let constant =
        ((gradient / curvature.max(1e-30)) as f32).clamp(-longest, longest) - slope * middle as f32;
    for ((row, score), distance) in rows.iter_mut().zip(scores).zip(distances) {
        let change = constant + slope * distance;
        (row[0], *score) = (row[0] - row[1] * change, *score + change);
    }
    slope
}

/// A bin for each row. Sets have none.
fn bins(Variable { cells, .. }: &Variable) -> Option<Vec<u8>> {
    const OTHER: u8 = MOST_BINS as u8 - 1;
    match &**cells {
        Cells::Keys { .. } => {
            let mut sample = Vec::from_iter(cells.present_keys().take(16 * BINS));
            sample.sort_unstable();
            let mut cuts = sample.clone();
            cuts.dedup();
            if cuts.len() > 2 * BINS {
                cuts = sample.iter().copied().step_by(sample.len().div_ceil(BINS)).collect();
                cuts.dedup();
            }
            let cuts = CutIndex::new(cuts.get(1..)?);
            Some(
                (0..cells.rows())
                    .map(|row| cells.key(row).map_or(OTHER, |it| cuts.level(it) as u8))
                    .collect(),
            )
        }
        Cells::Labels { codes, dictionary } => {
            let (counts, mut bins) = (cells.code_counts(), vec![OTHER; dictionary.len()]);
            let mut common = Vec::from_iter(0..dictionary.len());
            common.sort_unstable_by_key(|&code| {
                (std::cmp::Reverse(counts[code]), dictionary.get(code as u32))
            });
            common.into_iter().zip(0..OTHER).for_each(|(code, bin)| bins[code] = bin);
            Some(
                codes
                    .iter()
                    .map(|&code| bins.get(code as usize).copied().unwrap_or(OTHER))
                    .collect(),
            )
        }
        _ => None,
    }
}
