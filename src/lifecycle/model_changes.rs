//! How the active version does on tonight's rows, and how the new one differs from it.

use super::allowance::Change;
use super::turnover::Turnover;
use super::{Fit, Objection, Rows, Version};
use crate::evaluate::{Comparison, Score};
use crate::model::Method;
use crate::objective::{Estimate, Metric};
use crate::validate::{Basis, Evidence};

/// A score may always move by this much. It is the default of `max_drop`.
pub const USUAL_DROP: f64 = 0.01;
/// The active version may lose about this share of its lead over guessing, or add it to its misses.
const USUAL_LOSS_OF_LEAD: f64 = 0.2;
/// The active version's loss may rise by this share of its loss on held-out rows. For classes,
/// `LEAST_LOSS` is first added to that loss.
const USUAL_RISE_OF_LOSS: f64 = 0.05;
const LEAST_LOSS: f64 = 0.005;
/// The active version's mean prediction may be off by this share of its root mean squared error.
const USUAL_BIAS: f64 = 0.15;
/// Two seeds of a weak model differ by up to this share of its error. Those of a nearly perfect
/// model differ by its whole error on top of that.
const USUAL_DISAGREEMENT: f64 = 0.3;
/// Two versions err alike on the same rows, which at least halves the error of their difference.
pub const PAIRED: f64 = 0.5;
/// The factor on the error of a trial of `classic` or `jsm`, which their random draws and cuts
/// about double.
const DRAWN: f64 = 2.0;

/// A score between 0 for guessing and 1 for no errors.
fn skill(score: Score) -> f64 {
    (score.lead() / (1.0 - score.baseline)).clamp(0.0, 1.0)
}

/// The lowest score that a version had on rows that it had not learned from.
fn score_on_new_rows(version: &Version) -> Option<Score> {
    let (metric, evidence) = (Metric::main(&version.model), version.training.evidence.as_ref()?);
    let scores = [&evidence.scores, &evidence.held_out].map(|it| metric.among(it));
    scores.into_iter().flatten().min_by(|a, b| a.value.total_cmp(&b.value))
}

/// The fall of the active version's score. On rows that it knows it should score as it did, and on
/// new rows as it did on held-out ones.
pub fn of_active_score(old: &Version, tonight: &Fit, turnover: Turnover) -> Option<Change> {
    let (now, on_new) = (tonight.score?, score_on_new_rows(old)?);
    let on_known = old.training.baseline.as_ref().and_then(|it| it.fit.score).unwrap_or(on_new);
    let value = on_known.value + turnover.new * (on_new.value - on_known.value).min(0.0);
    let was = Score { value, ..on_known };
    // A few wild rows add to the error as much as they move the score.
    let variance = 2.0 * turnover.unshared * was.error.powi(2)
        + (now.error.powi(2) - was.error.powi(2)).max(0.0)
        + (turnover.new * on_new.error).powi(2);
    let usual = USUAL_LOSS_OF_LEAD * was.lead().max(0.0) * (1.0 - skill(was));
    Some(Change {
        subject: "active score".into(),
        size: was.value - now.value,
        usual: usual.max(USUAL_DROP / 2.0),
        noise: variance.sqrt(),
        objection: Objection::ActiveFell { was, now },
    })
}

/// The rise of the active version's loss. A score near 1 hardly moves when a model's mistakes
/// double, but its loss does.
pub fn of_active_loss(old: &Version, tonight: &Fit, turnover: Turnover) -> Option<Change> {
    let (on_known, metrics) = (old.training.baseline.as_ref()?.fit, old.metrics()?);
    let on_new = metrics.log_loss.or(metrics.error())?.max(on_known.loss);
    let expected = on_known.loss + turnover.new * (on_new - on_known.loss);
    let unit = on_new + old.model.quantity.map_or(LEAST_LOSS, |_| 1e-3 * on_known.mean.abs());
    let error_on_new = on_known.loss_error.max(on_new * 2.0 / (metrics.rows as f64).sqrt());
    let variance = 2.0 * turnover.unshared * on_known.loss_error.powi(2)
        + (tonight.loss_error.powi(2) - on_known.loss_error.powi(2)).max(0.0)
        + (turnover.new * error_on_new).powi(2);
    let name = match (metrics.log_loss, metrics.mae) {
        (Some(_), _) => "log loss",
        (_, Some(_)) => "mean absolute error",
        _ => "share of wrong decisions",
    };
    Some(Change {
        subject: "active loss".into(),
        size: (tonight.loss - expected) / unit,
        usual: USUAL_RISE_OF_LOSS,
        noise: variance.sqrt() / unit,
        objection: Objection::ActiveLoss { name, expected, now: tonight.loss },
    })
}

pub fn of_active_mean(
    old: &Version,
    tonight: &Fit,
    rows: usize,
    turnover: Turnover,
) -> Option<Change> {
    let is_mean = old.model.quantity?.objective.estimate() == Estimate::Mean;
    let before = old.training.baseline.as_ref().map(|it| it.fit);
    let bias = before.map(|it| it.bias).or(is_mean.then_some(0.0))?;
    let on_known = before.map_or(0.0, |it| it.rmse);
    let rmse = old.metrics().and_then(|it| it.rmse).unwrap_or(0.0).max(on_known);
    let variance = 2.0 * turnover.unshared * rmse.powi(2)
        + (tonight.rmse.powi(2) - tonight.bias.powi(2) - rmse.powi(2)).max(0.0);
    let unit = rmse.max(1e-3 * tonight.mean.abs());
    Some(Change {
        subject: "active mean".into(),
        size: (tonight.bias - bias).abs() / unit,
        usual: USUAL_BIAS,
        noise: (variance / rows as f64).sqrt() / unit,
        objection: Objection::ActiveIsOff {
            expected: tonight.mean + bias,
            actual: tonight.mean + tonight.bias,
        },
    })
}

/// How far the two versions' predictions differ. Even two seeds differ by a part of a model's
/// error, and by what each has overfitted.
pub fn of_predictions(old: &Version, comparison: &Comparison) -> Option<Change> {
    let (on_new, score) = (old.metrics()?.error()?, score_on_new_rows(old)?);
    let on_known = old.training.baseline.as_ref()?.fit.error;
    let least = match old.model.quantity {
        Some(_) => 1e-3 * comparison.other_mean?.abs(),
        None => USUAL_DROP + 10.0 / comparison.rows as f64,
    };
    let unit = on_new.max(on_known) + least;
    let usual = USUAL_DISAGREEMENT + skill(score).powi(2) + (on_new - on_known).max(0.0) / unit;
    Some(Change {
        subject: "predictions".into(),
        size: comparison.mean_difference? / unit,
        usual,
        noise: score.error / (1.0 - score.baseline),
        objection: Objection::Disagreement(*comparison),
    })
}

/// Compares the scores that the two trainings measured. The old version has seen most of tonight's
/// rows, so it cannot be scored on them fairly.
pub fn of_own_scores(
    old: &Version,
    new: &Version,
    metric: Metric,
    max_drop: Option<f64>,
) -> Vec<Change> {
    let (before, Some(tonight)) = (old.training.evidence.as_ref(), &new.training.evidence) else {
        return Vec::new();
    };
    let was = match before {
        Some(before) => metric.among(&before.held_out),
        None => score_of_first_release(old, new, metric),
    };
    let on_validation =
        |it: &Evidence| metric.among(&it.scores).filter(|_| it.basis == Basis::Validation);
    let on_shared = before.and_then(on_validation).zip(on_validation(tonight));
    let pairs = [
        (
            was.zip(metric.among(&tonight.held_out)),
            if tonight.basis == Basis::Refitted { Rows::Refitted } else { Rows::Source },
        ),
        (on_shared.filter(|_| !are_validated_apart(old, new)), Rows::Validation),
    ];
    let noise = if new.model.method == Method::Weighted { 1.0 } else { DRAWN };
    // A version without a baseline is from an earlier release, which may well have learned less.
    let counts =
        |(was, now): &(Score, Score)| now.value < was.value || old.training.baseline.is_some();
    let change =
        |(pair, rows): (Option<_>, _)| Some(of_score(pair.filter(counts)?, rows, noise, max_drop));
    pairs.into_iter().filter_map(change).collect()
}

/// Whether neither version has learned from the validation rows, so that those can judge both.
pub fn are_validated_apart(old: &Version, new: &Version) -> bool {
    new.training.evidence.as_ref().is_some_and(Evidence::is_apart)
        && old.training.evidence.as_ref().is_none_or(|it| it.overlap == 0)
}

pub fn of_score(
    (was, now): (Score, Score),
    on: Rows,
    share_of_error: f64,
    max_drop: Option<f64>,
) -> Change {
    let has_fallen = now.value < was.value;
    let max_drop = max_drop.filter(|_| has_fallen);
    let usual = USUAL_DROP.max(USUAL_LOSS_OF_LEAD / 2.0 * was.lead().max(0.0) * (1.0 - skill(was)));
    // The larger of the two errors is used, since a score near 1 has too small an error of its own.
    let (size, noise) = (
        (now.value - was.value).abs(),
        share_of_error * std::f64::consts::SQRT_2 * was.error.max(now.error),
    );
    Change {
        subject: format!("{} on {on:?}", was.metric.name()),
        // The user's limit takes the place of the usual one, and no time widens it.
        size: if max_drop.is_some_and(|most| size <= most) { 0.0 } else { size },
        usual: if max_drop.is_some() { 0.0 } else { usual },
        noise,
        objection: Objection::ScoreMoved { was, now, on, max_drop },
    }
}

/// The score of a version from 0.1.0, if it is fair to compare. That release stored no errors, and
/// let copies and shared validation rows flatter its scores.
fn score_of_first_release(old: &Version, new: &Version, metric: Metric) -> Option<Score> {
    let evidence = new.training.evidence.as_ref()?;
    let (was, own) = (old.metrics()?, metric.among(&evidence.held_out)?);
    let error = own.error * (new.metrics()?.rows as f64 / was.rows as f64).sqrt().max(1.0);
    let is_fair = !evidence.has_copies && evidence.overlap == 0;
    is_fair.then_some(Score { value: metric.of(was)?, error, ..own })
}
