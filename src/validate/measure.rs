//! Measures a trained model on rows that stand for new ones.
//!
//! Held-out rows cost no further training. Where something makes them easier than new rows will be,
//! a trial trains once more without that advantage, for the score alone.

use super::overlap::overlap;
use super::{Basis, EarlierIntervals, Evidence, Fitter, Quality, Tested};
use crate::diagnose::{has_time_column, names_entity, time_column};
use crate::evaluate::{Intervals, Metrics, Outcomes, Score};
use crate::model::Model;
use crate::objective::Metric;
use crate::split::{Deal, Groups, Periods};
use crate::table::{Column, Table};
use crate::task::{Error, Result};

/// A trial holds out one of this many parts of the rows.
const PARTS: usize = 5;
/// With `order_by`, the number of the last periods that are forecast.
const FORWARD_PERIODS: usize = 3;
/// Trials go on until they have measured this many groups, or fitted `ENOUGH_WORK` rows.
const ENOUGH_GROUPS: usize = 300;
const ENOUGH_WORK: usize = 20_000;
/// A score on fewer groups than this rests mostly on luck, so trials then go on up to `MOST_WORK`
/// rows.
const LEAST_GROUPS: usize = 60;
const MOST_WORK: usize = 500_000;
/// This many rows that are alone in their groups can show that groups do not flatter the score.
const ENOUGH_ALONE: usize = 100;
/// Fewer rows cannot spare any for a trial.
const LEAST_ROWS: usize = 20;
/// The least fall of the score that confirms a suspected effect of groups or of time.
const CLEAR_FALL: f64 = 0.015;
/// The standard errors by which the score must fall to confirm a suspected effect.
const ERRORS: f64 = 2.5;
/// [`ERRORS`] for groups. They already show in the columns beyond chance, so their effect needs
/// less proof, and none if the column is named like an entity.
const ERRORS_FOR_GROUPS: f64 = 1.0;
/// Near a perfect score, a smaller fall confirms groups: this share of what the lower score lacks.
const SHARE_OF_MISSES: f64 = 0.25;

pub struct Measurer<'a> {
    pub fitter: &'a Fitter<'a>,
    pub model: &'a Model,
    pub table: &'a Table,

    /// The column that seems to name entities with several rows each.
    pub entity: Option<&'a Column>,
    /// The model's columns with their shares, largest first.
    pub importance: &'a dyn Fn() -> Vec<(usize, f64)>,
}

struct Measured {
    basis: Basis,
    outcomes: Outcomes,
    metrics: Metrics,
    scores: Vec<Score>,
}

impl Measurer<'_> {
    /// `held_out` is what the method held out itself, if it holds out any rows.
    pub fn run(
        &self,
        held_out: Option<Tested>,
        validation: Option<&Table>,
    ) -> Result<(Option<Quality>, Evidence)> {
        let (mut evidence, control) = (Evidence::default(), self.fitter.control);
        let mut reported = match validation {
            Some(validation) => self.on_validation(validation, &mut evidence.overlap)?,
            None => None,
        };
        let held_out = match held_out {
            None if reported.is_none() || evidence.overlap > 0 => self.hold_out()?,
            given => given,
        };
        let mut usual = None;
        if let Some(Tested { outcomes, rows }) = held_out {
            let group = self.table.group.as_ref().map(name);
            let measured =
                self.measured(group.map_or(Basis::HeldOut, Basis::NewGroups), outcomes)?;
            if reported.is_none() && self.table.time.is_none() {
                reported = self.cautious(&measured, &rows)?;
            }
            evidence.held_out.clone_from(&measured.scores);
            usual = Some(measured);
        }
        if let Some(time) = self.table.time.as_ref().filter(|_| reported.is_none()) {
            reported = self.on_later_periods(time, &mut evidence.periods)?;
        }
        let earlier = reported
            .as_ref()
            .zip(usual.as_ref())
            .and_then(|(reported, usual)| self.earlier_intervals(reported, usual));
        let Some(Measured { basis, outcomes, metrics, scores }) = reported.or(usual) else {
            return Ok((None, evidence));
        };
        let quality = Quality::new(self.model, &outcomes, metrics, control)?;
        let quality = quality.map(|it| Quality { earlier, ..it });
        Ok((quality, Evidence { basis, scores, ..evidence }))
    }

    fn measured(&self, basis: Basis, outcomes: Outcomes) -> Result<Measured> {
        let metrics = outcomes.metrics(self.model.class_of_interest(), self.fitter.control)?;
        let scores = outcomes.scores(&metrics, self.model.class_of_interest());
        Ok(Measured { basis, outcomes, metrics, scores })
    }

    /// `None` if too little of the source is left without the validation rows.
    fn on_validation(&self, validation: &Table, shared_rows: &mut u64) -> Result<Option<Measured>> {
        let (fitter, mut outcomes) = (self.fitter, Outcomes::new(self.model));
        let Some(shared) = overlap(self.table, validation, fitter.control)? else {
            return self
                .measured(Basis::Validation, Outcomes::of(self.model, validation, fitter.control)?)
                .map(Some);
        };
        *shared_rows = shared.count() as u64;
        if 3 * shared.count() > 2 * self.table.rows {
            return Ok(None);
        }
        let Some(model) = if_possible(fitter.fit_part(self.table, &shared.complement()))? else {
            return Ok(None);
        };
        outcomes
            .absorb(Outcomes::of(&model, validation, fitter.control)?, self.model.classes.len());
        self.measured(Basis::Validation, outcomes).map(Some)
    }

    /// Held-out outcomes from trials, for the methods that hold out nothing themselves.
    fn hold_out(&self) -> Result<Option<Tested>> {
        let groups = self.fitter.groups(self.table)?;
        self.trials(&groups.unwrap_or_else(|| Groups::of_single_rows(self.table.rows)))
    }

    fn trials(&self, groups: &Groups) -> Result<Option<Tested>> {
        let (Self { fitter, table, model, .. }, control) = (self, self.fitter.control);
        if table.rows < LEAST_ROWS {
            return Ok(None);
        }
        let deal = Deal::new(table, groups, fitter.seed(), control)?;
        let mut all = Tested { outcomes: Outcomes::new(model), rows: Vec::new() };
        let mut memory = control.reserve(0)?;
        for part in 0..PARTS.min(deal.groups()) {
            let split = deal.split(part, PARTS);
            let Some((_, outcomes)) = if_possible(fitter.trial(table, &split))? else { break };
            memory.grow(split.tested.count() * Outcomes::bytes_per_row(model))?;
            all.outcomes.absorb(outcomes, model.classes.len());
            all.rows.extend(split.tested.ones().map(|row| row as u32));
            let (measured, work) = ((part + 1) * groups.count / PARTS, (part + 1) * table.rows);
            let enough = if measured < LEAST_GROUPS { MOST_WORK } else { ENOUGH_WORK };
            if measured >= ENOUGH_GROUPS || work >= enough || fitter.is_late() {
                break;
            }
        }
        all.outcomes.groups = all.rows.iter().map(|&row| groups.of_row[row as usize]).collect();
        Ok((!all.rows.is_empty()).then_some(all))
    }

    fn earlier_intervals(&self, reported: &Measured, usual: &Measured) -> Option<EarlierIntervals> {
        let (Basis::Latest(time), None) = (&reported.basis, &self.table.time) else { return None };
        let column = self.table.columns.iter().position(|it| it.spec.name == *time)?;
        let last_key = self.table.columns[column].cells.present_keys().max()?;
        Some(EarlierIntervals {
            column,
            last_key,
            intervals: Intervals::of(&usual.outcomes, self.model)?,
        })
    }

    /// Forecasts of the last periods, each from the rows before it. Their main scores go to `spread`.
    ///
    /// A new period will differ from these as they do from each other, which adds to a score's error.
    fn on_later_periods(&self, time: &Column, spread: &mut Vec<f64>) -> Result<Option<Measured>> {
        let (model, periods) = (self.model, Periods::new(time, PARTS, self.fitter.control)?);
        let (mut all, mut each) = (Outcomes::new(model), Vec::new());
        let mut memory = self.fitter.control.reserve(0)?;
        for period in (1..periods.count()).rev().take(FORWARD_PERIODS) {
            let Some(measured) = self.on_period(time, &periods, period)? else { break };
            memory.grow(measured.outcomes.rows() * Outcomes::bytes_per_row(model))?;
            all.groups.extend(&measured.outcomes.groups);
            all.absorb(measured.outcomes, model.classes.len());
            each.insert(0, measured.scores);
            if self.fitter.is_late() {
                break;
            }
        }
        if each.is_empty() {
            return Ok(None);
        }
        let mut measured = self.measured(Basis::Latest(name(time)), all)?;
        let values = |metric: Metric| {
            Vec::from_iter(each.iter().filter_map(|it| Some(metric.among(it)?.value)))
        };
        for score in &mut measured.scores {
            // Over several periods a trend alone would explain much of the target, so each is scored by itself.
            let values = values(score.metric);
            let count = values.len() as f64;
            if count > 1.0 {
                score.value = values.iter().sum::<f64>() / count;
                let variance =
                    values.iter().map(|it| (it - score.value).powi(2)).sum::<f64>() / (count - 1.0);
                score.error = score.error.max((variance * (1.0 + 1.0 / count)).sqrt());
                *score.metric.place_in(&mut measured.metrics) = Some(score.value);
            }
        }
        *spread = values(Metric::main(model));
        Ok(Some(measured))
    }

    fn on_latest(&self, time: &Column) -> Result<Option<Measured>> {
        let periods = Periods::new(time, PARTS, self.fitter.control)?;
        self.on_period(time, &periods, periods.count() - 1)
    }

    /// `None` if the earlier rows give no model, or those of the period no score.
    fn on_period(
        &self,
        time: &Column,
        periods: &Periods,
        period: usize,
    ) -> Result<Option<Measured>> {
        let Self { fitter, table, model, .. } = self;
        let groups = fitter.groups(table)?;
        let split = periods.split(period, groups.as_ref(), fitter.seed());
        let trial = if_possible(fitter.trial(table, &split))?.filter(|_| split.tested.count() > 0);
        let Some((_, tested)) = trial else { return Ok(None) };
        let mut outcomes = Outcomes::new(model);
        outcomes.absorb(tested, model.classes.len());
        outcomes.groups =
            groups.iter().flat_map(|it| split.tested.ones().map(|row| it.of_row[row])).collect();
        let measured = self.measured(Basis::Latest(name(time)), outcomes)?;
        Ok(Some(measured).filter(|it| !it.scores.is_empty()))
    }

    /// The lowest score on new groups or on later rows, if it is clearly below the `usual` one.
    /// `rows` are the rows of `usual`.
    fn cautious(&self, usual: &Measured, rows: &[u32]) -> Result<Option<Measured>> {
        let (table, control) = (self.table, self.fitter.control);
        let Some(score) = Metric::main(self.model).among(&usual.scores) else { return Ok(None) };
        if self.model.hypotheses.is_empty() {
            return Ok(None);
        }
        let mut suspected = Vec::new();
        if let Some(column) = self.entity {
            let room = control.reserve(Groups::BYTES_PER_ROW * table.rows);
            let groups = room.and_then(|_memory| Groups::by_column(column, control))?;
            suspected.extend(self.on_new(&groups, Basis::NewGroups(name(column)), usual, rows)?);
        }
        if has_time_column(table)
            && !self.fitter.is_late()
            && let Some(time) = time_column(table, &(self.importance)())
        {
            let fitter = &Fitter { tuning: &self.fitter.tuning.hasty(), ..self.fitter.clone() };
            suspected.extend(Measurer { fitter, ..*self }.on_latest(time)?.map(|it| (it, false)));
        }
        let with_fall = |(measured, is_subset): (Measured, bool)| {
            let own = score.metric.among(&measured.scores)?;
            let (fall, sign) = (score.value - own.value, if is_subset { -1.0 } else { 1.0 });
            let error = (own.error.powi(2) + sign * score.error.powi(2)).max(0.0).sqrt();
            let (errors, least) = match &measured.basis {
                // Rows that are alone in their groups may be harder for other reasons.
                Basis::NewGroups(column) if !is_subset => (
                    if names_entity(column) { 0.0 } else { ERRORS_FOR_GROUPS },
                    CLEAR_FALL.min(SHARE_OF_MISSES * (1.0 - own.value)),
                ),
                _ => (ERRORS, CLEAR_FALL),
            };
            (fall > least.max(errors * error)).then_some((measured, fall))
        };
        let worst = suspected.into_iter().filter_map(with_fall).max_by(|a, b| a.1.total_cmp(&b.1));
        Ok(worst.map(|(measured, _)| measured))
    }

    /// The outcomes on groups that are new, and whether they are a part of the usual ones.
    fn on_new(
        &self,
        groups: &Groups,
        basis: Basis,
        usual: &Measured,
        rows: &[u32],
    ) -> Result<Option<(Measured, bool)>> {
        let sizes = groups.sizes();
        let is_alone = |&at: &usize| sizes[groups.of_row[rows[at] as usize] as usize] == 1;
        let alone: Vec<usize> = (0..rows.len()).filter(is_alone).collect();
        let on_alone = self.measured(basis.clone(), usual.outcomes.select(&alone))?;
        if 2 * alone.len() >= rows.len() {
            return Ok(Some((on_alone, true)));
        }
        // Rows that are alone in their groups are now a minority. They do not stand for all new
        // groups, but they can make a trial unnecessary.
        let [own, all] = [&on_alone, usual].map(|it| Metric::main(self.model).among(&it.scores));
        let is_harmless = alone.len() >= ENOUGH_ALONE
            && own
                .zip(all)
                .is_some_and(|(own, all)| all.value - own.value + own.error < CLEAR_FALL);
        if is_harmless || self.fitter.is_late() {
            return Ok(None);
        }
        self.trials(groups)?.map(|it| Ok((self.measured(basis, it.outcomes)?, false))).transpose()
    }
}

fn name(column: &Column) -> String {
    column.spec.name.clone()
}

/// Turns a trial's failure into `None`, unless it was cancelled. A part of the rows may be unfit
/// for training, as when it has one class. And a trial that lacks memory must not make the model
/// itself learn from fewer rows.
fn if_possible<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error @ Error::Stopped(_)) if !error.is_over_budget() => Err(error),
        result => Ok(result.ok()),
    }
}
