//! Whether a retrained version replaces the active one: a gradual change does, and an abrupt one
//! waits for a person.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use super::allowance::{Allowance, Change, Hold};
use super::turnover::Turnover;
use super::{
    ComparedRows, Fit, Objection, Rows, Undefined, Version, latest_rows, model_changes,
    source_changes,
};
use crate::evaluate::{Comparison, Outcomes, Score};
use crate::explain::Attribution;
use crate::intake::{Arranged, Sample};
use crate::objective::Metric;
use crate::runtime::{Control, Result};
use crate::table::{ColumnSpec, Table};
use crate::validate::{Basis, Evidence};

/// A column matters if it has this share of the importance in either version, or half as much as
/// the most important column.
const IMPORTANT: f64 = 0.05;
/// The standard errors from which a lead over guessing is sure. They are many, since training stops
/// where the held-out rows look best.
const ERRORS_OF_LEAD: f64 = 4.0;
/// The standard errors by which the active version must lead guessing to show whether the target
/// has changed. With fewer, it has no lead that it could lose.
const ERRORS_OF_WITNESS: f64 = 2.5;
/// A hand edit changes how a version does on its own rows, so its predictions are compared only if
/// this share of the rows is new.
const NEW_ROWS_AFTER_EDIT: f64 = 0.2;

pub struct Guard {
    pub metric: Metric,
    pub min_score: Option<f64>,
    pub max_drop: Option<f64>,
}

/// A new version, and the rows that it was made from.
pub struct Night<'a> {
    pub new: &'a Version,
    pub sample: &'a Sample<Arranged>,
    pub validation: Option<&'a Table>,
}

pub struct Active<'a> {
    pub version: &'a Version,
    /// The days since the version was trained.
    pub days: f64,
    /// What the rejected nights since the version have stored. `None` if rejections are not stored.
    pub hold: Option<&'a Hold>,
}

#[derive(Debug, Default)]
pub struct Verdict {
    /// The objections, with causes before their effects. Without any, the new version becomes
    /// active.
    pub objections: Vec<Objection>,
    /// How the new version's predictions differ from the active one's, on tonight's rows.
    pub comparison: Option<Comparison>,
    pub hold: Hold,
}

impl Guard {
    /// `active` is `None` if there is no active version that works.
    pub fn judge(
        &self,
        night: &Night,
        active: Option<&Active>,
        control: &Control,
    ) -> Result<Verdict> {
        let (new, _memory) = (night.new, control.reserve(night.sample.bytes())?);
        let (mut verdict, none) = (Verdict::default(), Evidence::default());
        let evidence = new.training.evidence.as_ref().unwrap_or(&none);
        let mut witness = None;
        if let Some(active) = active {
            (verdict, witness) = self.compare(night, active, control)?;
        }
        let old = active.map(|it| it.version);
        verdict.objections.extend(self.undefined(old, new, evidence));
        verdict.objections.extend(self.guessing(new, evidence, old.zip(witness)));
        // Objections that come from the user's own limits come first.
        verdict
            .objections
            .sort_by_key(|it| !matches!(it, Objection::ScoreMoved { max_drop: Some(_), .. }));
        verdict.objections.splice(0..0, self.below_minimum(evidence));
        Ok(verdict)
    }

    /// Compares the new version with the active one. Also returns how the active version does on
    /// tonight's rows, if it can read them.
    fn compare(
        &self,
        night: &Night,
        active: &Active,
        control: &Control,
    ) -> Result<(Verdict, Option<Fit>)> {
        let (old, new, rows) =
            (active.version, night.new, ComparedRows::of(night.sample, control)?);
        let both = new.training.baseline.as_ref().zip(old.training.baseline.as_ref());
        let growth = new.training.rows_seen as f64 / old.training.rows_seen as f64;
        let turnover =
            both.map_or(Turnover::COMPLETE, |(now, was)| now.sketch.since(&was.sketch, growth));
        let allowance = Allowance { turnover, days: active.days, hold: active.hold };
        let _memory = control.reserve(rows.table.bytes())?;
        let (as_before, unreadable) = rows.table.read_as(old.model.scale.columns());
        let shares = LazyCell::new(|| [old, new].map(importance));
        let matters = |column: &str| shares.iter().any(|it| is_important(it, column));

        let mut changes = source_changes::of_rows(old, new, turnover);
        changes.extend(source_changes::of_classes(old, new, turnover));
        changes.extend(source_changes::of_target(old, &rows.table, turnover));
        let mut is_readable = true;
        for (index, spec) in old.model.scale.columns().iter().enumerate() {
            control.check()?;
            if !unreadable.contains(&index) {
                let mut own = source_changes::of_column(old, &as_before, index, turnover);
                own.retain(|it| allowance.is_abrupt(it) && matters(&spec.name));
                changes.append(&mut own);
            } else if is_important(&shares[0], &spec.name) {
                is_readable = false;
                changes.extend(other_reading(old, spec, &rows.table));
            }
        }
        changes.extend(new_leak(old, new, || &shares[0]));
        let (mut comparison, mut witness) = (None, None);
        if is_readable {
            changes.extend(latest_rows::changes(old, night.sample, control)?);
            let (before, tonight) = (
                rows.predict(&old.model, &as_before, control)?,
                rows.predict(&new.model, &rows.table, control)?,
            );
            let fit = *witness.insert(Fit::of(&old.model, &before, control)?);
            let compared = comparison.insert(Comparison::of(
                &tonight,
                &before,
                new.model.name_of_interest(),
                control,
            )?);
            if !old.is_edited() || turnover.changed >= NEW_ROWS_AFTER_EDIT {
                let fall = model_changes::of_active_score(old, &fit, turnover);
                changes.extend(fall.filter(|it| self.max_drop.is_none_or(|most| it.size > most)));
                changes.extend(model_changes::of_active_loss(old, &fit, turnover));
                changes.extend(model_changes::of_active_mean(old, &fit, rows.table.rows, turnover));
                changes.extend(model_changes::of_predictions(old, compared));
            }
            changes.extend(self.on_validation(night, old, control)?);
        }
        changes.extend(model_changes::of_own_scores(old, new, self.metric, self.max_drop));
        changes.retain(|it| allowance.is_abrupt(it));
        if allowance.is_drift(&changes) {
            changes.clear();
        }
        let hold = allowance.next_hold(&changes);
        let objections = changes.into_iter().map(|it| it.objection).collect();
        Ok((Verdict { objections, comparison, hold }, witness))
    }

    /// The fall of the score from the old version to the new one, on the same validation rows.
    fn on_validation(
        &self,
        night: &Night,
        old: &Version,
        control: &Control,
    ) -> Result<Option<Change>> {
        let (new, metric) = (night.new, self.metric);
        let Some(rows) = night.validation.filter(|_| model_changes::are_validated_apart(old, new))
        else {
            return Ok(None);
        };
        let _memory = control.reserve(2 * rows.bytes())?;
        let outcomes =
            Outcomes::of(&old.model, &rows.read_as(old.model.scale.columns()).0, control)?;
        let was = metric.among(&outcomes.scores_for(new.model.name_of_interest(), control)?);
        let now = new.training.evidence.as_ref().and_then(|it| metric.among(&it.scores));
        // A rise is no objection: doing better on rows that neither version has seen is the purpose
        // of retraining.
        let fall = was.zip(now).filter(|(was, now)| now.value < was.value);
        Ok(fall.map(|it| {
            model_changes::of_score(it, Rows::Validation, model_changes::PAIRED, self.max_drop)
        }))
    }

    fn undefined(
        &self,
        old: Option<&Version>,
        new: &Version,
        evidence: &Evidence,
    ) -> Option<Objection> {
        let rows = new.metrics().map_or(0, |metrics| metrics.rows);
        let on_validation = evidence.basis == Basis::Validation;
        let on = if on_validation { Rows::Validation } else { Rows::Source };
        let is_expected = on_validation
            || self.min_score.or(self.max_drop).is_some()
            || old.is_some_and(|old| old.metrics().is_some());
        let cause = match rows {
            _ if self.metric.among(&evidence.scores).is_some() => return None,
            0 if !is_expected => return None,
            0 => Undefined::NoRows,
            _ if new.model.quantity.is_some() => Undefined::ConstantTarget,
            _ => Undefined::MissingClass,
        };
        Some(Objection::Undefined { metric: self.metric, rows, on, cause })
    }

    fn below_minimum(&self, evidence: &Evidence) -> Option<Objection> {
        let (score, least) = (self.metric.among(&evidence.scores)?, self.min_score?);
        (score.value < least).then_some(Objection::BelowMinimum { score, least })
    }

    /// Objects if the new version is no better than guessing. A weak model must not be rejected on
    /// every unlucky night, so `witness` has the active version's fit on tonight's rows. If that
    /// keeps its lead, the target still means what it did.
    fn guessing(
        &self,
        new: &Version,
        evidence: &Evidence,
        witness: Option<(&Version, Fit)>,
    ) -> Option<Objection> {
        let own = Metric::main(&new.model).among(evidence.fairest())?;
        let is_guess = match witness {
            None => own.lead() <= own.error || new.model.hypotheses.is_empty(),
            Some((old, tonight)) => {
                let known = old.training.baseline.as_ref().and_then(|it| it.fit.score);
                let known = known
                    .or_else(|| own.metric.among(old.training.evidence.as_ref()?.fairest()))?;
                let keeps_lead =
                    |it: &Score| it.lead() > (ERRORS_OF_WITNESS * it.error).min(known.lead() / 2.0);
                own.lead() <= ERRORS_OF_LEAD * own.error
                    && known.lead() > ERRORS_OF_WITNESS * known.error
                    && !tonight.score.as_ref().is_some_and(keeps_lead)
            }
        };
        // A model may rank well and still decide for one class only.
        let judges_decisions = matches!(self.metric, Metric::BalancedAccuracy | Metric::F1)
            && self.metric != own.metric;
        let decisions = Metric::BalancedAccuracy.among(evidence.fairest());
        let decisions = decisions.filter(|it| judges_decisions && it.lead() <= it.error);
        is_guess.then_some(own).or(decisions).map(|score| Objection::NoBetterThanGuessing {
            score,
            is_within_noise: score.lead() > model_changes::USUAL_DROP,
        })
    }
}

type Shares<'v> = BTreeMap<&'v str, f64>;

fn importance(Version { model, training, .. }: &Version) -> Shares<'_> {
    let shares = Attribution::new(model, &training.census).importance(model);
    shares
        .into_iter()
        .map(|(column, share)| (&*model.scale.columns()[column].name, share))
        .collect()
}

fn is_important(shares: &Shares, column: &str) -> bool {
    let largest = shares.values().copied().fold(0.0, f64::max);
    shares.get(column).is_some_and(|&share| share > IMPORTANT.min(largest / 2.0))
}

/// A change of which any amount is abrupt.
fn outright(subject: String, objection: Objection) -> Change {
    Change { subject, size: f64::INFINITY, usual: 0.0, noise: 0.0, objection }
}

/// Earlier releases read some columns in other ways, which is no change of the source.
fn other_reading(old: &Version, was: &ColumnSpec, tonight: &Table) -> Option<Change> {
    old.training.baseline.as_ref()?;
    let now = tonight.columns.iter().find(|it| it.spec.name == was.name)?.spec.clone();
    let objection = Objection::OtherReading(Box::new([was.clone(), now]));
    Some(outright(format!("reading of {}", was.name), objection))
}

/// A leak in a column that was not important before. In a column that was, the test for leaks
/// merely passes on some nights and fails on others.
fn new_leak<'s>(
    old: &Version,
    new: &Version,
    former: impl Fn() -> &'s Shares<'s>,
) -> Option<Change> {
    let column = new.training.evidence.as_ref()?.leak.as_ref()?;
    let was_known = old.training.evidence.as_ref().is_some_and(|it| it.leak.is_some());
    let share = former().get(&**column).copied().unwrap_or(0.0);
    (!was_known && !is_important(former(), column)).then(|| {
        outright(format!("leak of {column}"), Objection::Leak { column: column.clone(), share })
    })
}
