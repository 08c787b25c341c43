//! The conditions under which a retrained version replaces the active one.

use super::{Metric, Metrics};
use crate::model::Model;

pub struct Guard {
    pub metric: Metric,
    pub min_score: Option<f64>,
    pub max_drop: Option<f64>,
}

impl Guard {
    pub fn is_set(&self) -> bool {
        self.min_score.is_some() || self.max_drop.is_some()
    }

    /// Why a new model fails, if it does. `own` is its best estimate, and `compared` holds the
    /// metrics of the old and the new model on the same rows.
    pub fn objection(
        &self,
        model: &Model,
        own: &Metrics,
        compared: Option<(&Metrics, &Metrics)>,
    ) -> Option<String> {
        let (name, score) = (self.metric.name(), self.metric.of(own).unwrap_or(0.0));
        if let Some(least) = self.min_score.filter(|&least| score < least) {
            return Some(format!("{name} {score:.4} is below min_score {least}"));
        }
        if let Some((most, (old, new))) = self.max_drop.zip(compared) {
            let (old, new) = [old, new].map(|it| self.metric.of(it).unwrap_or(0.0)).into();
            if old - new > most {
                return Some(format!(
                    "{name} fell from {old:.4} to {new:.4}, by more than max_drop {most}"
                ));
            }
        }
        // Where the labels have become noise the old model is no better, so there is no drop.
        (!self.beats_guessing(model, own))
            .then(|| format!("{name} {score:.4} is no better than guessing"))
    }

    fn beats_guessing(&self, model: &Model, own: &Metrics) -> bool {
        if model.quantity.is_some() {
            return !model.hypotheses.is_empty() && own.d2.is_some_and(|d2| d2 > 0.0);
        }
        let judges_decisions = matches!(self.metric, Metric::BalancedAccuracy | Metric::F1);
        let decides =
            Metric::BalancedAccuracy.of(own).unwrap_or(0.0) > 1.0 / model.classes.len() as f64;
        let ranks = own.auc.is_none_or(|auc| auc > lucky_auc(model, own.rows));
        !model.hypotheses.is_empty() && ranks && (decides || !judges_decisions)
    }
}

/// The AUC that random scores rarely pass on this many rows: three standard errors of the
/// Mann-Whitney statistic above one half. The cap lets a good model pass on a handful of rows.
fn lucky_auc(model: &Model, rows: u64) -> f64 {
    let total: f64 = model.classes.iter().map(|class| class.rows as f64).sum();
    let shares = model.classes.iter().map(|class| class.rows as f64 / total);
    let errors = shares.map(|share| (12.0 * share * (1.0 - share) * rows as f64).sqrt().recip());
    (0.5 + 3.0 * errors.sum::<f64>() / model.classes.len() as f64).min(0.8)
}
