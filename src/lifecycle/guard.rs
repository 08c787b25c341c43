//! The conditions under which a retrained version replaces the active one.

use super::{Objection, Undefined, Version, shortfall};
use crate::evaluate::{Comparison, Score};
use crate::model::Method;
use crate::objective::Metric;
use crate::validate::{Basis, Evidence};

/// A difference counts from this many standard errors on, which chance gives once in two years.
const ERRORS: f64 = 3.0;
/// A lead over guessing needs more, since training stops where the held-out rows look best.
const ERRORS_OF_LEAD: f64 = 4.0;
/// One is enough if the old version leads by so many on tonight's rows.
const ERRORS_OF_WITNESS: f64 = 2.5;
/// Two versions err alike on the same rows, which at least halves the error of their difference.
const PAIRED: f64 = 0.5;
/// The luck of its draws about doubles the error of a trial of `classic`.
const DRAWN: f64 = 2.0;
/// Without `max_drop`, a smaller drop is not worth an older model.
const USUAL_DROP: f64 = 0.01;
/// A version that does without a column has learned nothing else if this much of it is familiar.
const FAMILIAR: f64 = 2.0 / 3.0;

pub struct Guard {
    pub metric: Metric,
    pub min_score: Option<f64>,
    pub max_drop: Option<f64>,
}

/// The rows that a version can be scored on tonight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rows {
    Source,
    Validation,
}

/// A retraining's two versions.
pub struct Retraining<'a, E> {
    /// `None` if there is no active version that works.
    pub old: Option<&'a Version>,
    pub new: &'a Version,
    /// Compares a version with the new one.
    pub compare: &'a dyn Fn(&Version, Rows) -> Result<Comparison, E>,
}

impl<E> Retraining<'_, E> {
    fn before(&self) -> Option<&Evidence> {
        self.old?.training.evidence.as_ref()
    }
}

impl Guard {
    /// Why the new version fails, if it does.
    pub fn objection<E>(&self, retraining: &Retraining<E>) -> Result<Option<Objection>, E> {
        let (&Retraining { old, new, .. }, none) = (retraining, Evidence::default());
        let evidence = new.training.evidence.as_ref().unwrap_or(&none);
        let mut objection = old
            .and_then(|old| shortfall::between(old, new))
            .or_else(|| self.undefined(old, new, evidence))
            .or_else(|| self.below_minimum(evidence));
        // A model may rank well and still decide for one class only.
        let judges_decisions = matches!(self.metric, Metric::BalancedAccuracy | Metric::F1);
        let decisions = judges_decisions.then_some(Metric::BalancedAccuracy);
        for metric in [Metric::main(&new.model)].into_iter().chain(decisions) {
            if objection.is_none() {
                objection =
                    guessed_score(metric, retraining, evidence)?.map(no_better_than_guessing);
            }
        }
        match old {
            Some(old) if objection.is_none() => self.drop(retraining, old, evidence),
            _ => Ok(objection),
        }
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

    fn drop<E>(
        &self,
        retraining: &Retraining<E>,
        old: &Version,
        evidence: &Evidence,
    ) -> Result<Option<Objection>, E> {
        let (metric, tolerance) = (self.metric, self.max_drop.unwrap_or(USUAL_DROP));
        let before = retraining.before();
        if evidence.is_apart() && before.is_none_or(|it| it.overlap == 0) {
            let was = metric.among(&(retraining.compare)(old, Rows::Validation)?.old);
            let pair = was.zip(metric.among(&evidence.scores));
            let fall = pair.filter(|&(was, own)| is_clear(was, own, tolerance, PAIRED));
            return Ok(fall.map(|pair| self.fell(pair, Rows::Validation, None)));
        }
        // The old version has seen most of tonight's rows, so each stands on its own score.
        let was_held_out = match before {
            Some(before) => metric.among(&before.held_out),
            None => self.score_of_first_release(old, retraining.new, evidence),
        };
        let on_validation =
            |it: &Evidence| metric.among(&it.scores).filter(|_| it.basis == Basis::Validation);
        let pairs = [
            (was_held_out.zip(metric.among(&evidence.held_out)), Rows::Source),
            (before.and_then(on_validation).zip(on_validation(evidence)), Rows::Validation),
        ];
        let noise = if retraining.new.model.method == Method::Classic { DRAWN } else { 1.0 };
        for (pair, rows) in pairs {
            let Some((was, own)) = pair.filter(|&(was, own)| is_clear(was, own, tolerance, noise))
            else {
                continue;
            };
            // A lower score may be that of a changed world, where the old version does worse still.
            // A trial has not seen the validation rows, so only the model can have learned of it.
            let tonight = (retraining.compare)(old, rows)?;
            let now = if rows == Rows::Source { Some(own) } else { metric.among(&tonight.new) };
            let or_guess = |it: Score| Score { value: it.value.max(it.baseline), ..it };
            let pair = now.zip(metric.among(&tonight.adapted).map(or_guess));
            let is_better = pair.is_some_and(|(now, old)| is_clear(now, old, USUAL_DROP, 1.0));
            let unused = shortfall::unused_column(old, retraining.new);
            if !is_better || unused.is_some() && tonight.familiar >= FAMILIAR {
                return Ok(Some(self.fell((was, own), rows, unused)));
            }
        }
        Ok(None)
    }

    /// 0.1.0 stored no errors, and let copies and shared validation rows flatter its scores.
    fn score_of_first_release(
        &self,
        old: &Version,
        new: &Version,
        evidence: &Evidence,
    ) -> Option<Score> {
        let (was, own) = (old.metrics()?, self.metric.among(&evidence.held_out)?);
        let error = own.error * (new.metrics()?.rows as f64 / was.rows as f64).sqrt().max(1.0);
        let is_fair = !evidence.has_copies && evidence.overlap == 0;
        is_fair.then_some(Score { value: self.metric.of(was)?, error, ..own })
    }

    fn fell(&self, (was, now): (Score, Score), on: Rows, unused: Option<&str>) -> Objection {
        Objection::Fell { was, now, on, max_drop: self.max_drop, unused: unused.map(String::from) }
    }
}

/// The new version's score, if guessing could have given it.
fn guessed_score<E>(
    metric: Metric,
    retraining: &Retraining<E>,
    evidence: &Evidence,
) -> Result<Option<Score>, E> {
    let Some(own) = metric.among(evidence.fairest()) else { return Ok(None) };
    if own.lead() <= own.error || retraining.new.model.hypotheses.is_empty() {
        return Ok(Some(own));
    }
    // A weak model must not fail on every night that luck is against it. The old version shows
    // whether the labels still mean what they did.
    if let Some(old) = retraining.old.filter(|_| own.lead() <= ERRORS_OF_LEAD * own.error) {
        let witness = metric.among(&(retraining.compare)(old, Rows::Source)?.old);
        if witness.is_none_or(|it| it.lead() <= ERRORS_OF_WITNESS * it.error) {
            return Ok(Some(own));
        }
    }
    // Rules that know each customer by heart do well on held-out rows, whatever the labels.
    let is_by_heart = matches!(evidence.basis, Basis::NewGroups(_) | Basis::NewRows);
    let was = retraining.before().and_then(|it| metric.among(&it.scores));
    let has_fallen = |own: &Score| was.is_some_and(|was| is_clear(was, *own, USUAL_DROP, 1.0));
    let on_new = metric.among(&evidence.scores).filter(|_| is_by_heart);
    Ok(on_new.filter(|own| own.lead() <= ERRORS * own.error && has_fallen(own)))
}

fn no_better_than_guessing(score: Score) -> Objection {
    Objection::NoBetterThanGuessing { score, is_within_noise: score.lead() > USUAL_DROP }
}

impl Evidence {
    /// Whether the scores are on validation rows that the source does not have.
    fn is_apart(&self) -> bool {
        self.basis == Basis::Validation && self.overlap == 0
    }

    /// A trial never learns the newest rows, so it would miss a change that the model has learned.
    fn fairest(&self) -> &[Score] {
        if self.is_apart() || self.held_out.is_empty() { &self.scores } else { &self.held_out }
    }
}

/// Whether `high` is above `low` by more than the tolerance, and more than noise explains.
fn is_clear(high: Score, low: Score, tolerance: f64, share_of_error: f64) -> bool {
    let error = (high.error * high.error + low.error * low.error).sqrt();
    high.value - low.value > tolerance.max(ERRORS * share_of_error * error)
}
