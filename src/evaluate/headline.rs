//! The metric by which a model is judged, and its quality in one number.

use super::Metrics;
use crate::model::{Method, Model};
use crate::objective::Metric;

impl Metric {
    /// The metric that a training reports.
    pub fn main(model: &Model) -> Self {
        match model.quantity {
            Some(quantity) => quantity.objective.metric(),
            None if model.method == Method::Weighted => Self::Auc,
            None => Self::BalancedAccuracy,
        }
    }

    pub fn suits(self, model: &Model) -> bool {
        match self {
            Self::R2 | Self::D2 => model.quantity.is_some(),
            Self::Auc | Self::AveragePrecision => Self::main(model) == Self::Auc,
            Self::BalancedAccuracy | Self::F1 => model.quantity.is_none(),
        }
    }

    pub fn place_in(self, it: &mut Metrics) -> &mut Option<f64> {
        match self {
            Self::BalancedAccuracy => &mut it.balanced_accuracy,
            Self::F1 => &mut it.f1,
            Self::Auc => &mut it.auc,
            Self::AveragePrecision => &mut it.average_precision,
            Self::R2 => &mut it.r2,
            Self::D2 => &mut it.d2,
        }
    }

    pub fn of(self, it: &Metrics) -> Option<f64> {
        [it.balanced_accuracy, it.f1, it.auc, it.average_precision, it.r2, it.d2][self as usize]
    }
}

impl Metrics {
    /// The share of wrong decisions, or the mean absolute error.
    pub fn error(&self) -> Option<f64> {
        self.accuracy.map(|it| 1.0 - it).or(self.mae)
    }
}

/// A model's quality in one number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Headline {
    pub metric: Metric,
    pub score: Option<f64>,
    /// What guessing scores.
    pub baseline: f64,
}

impl Headline {
    pub fn of(model: &Model, metrics: Option<&Metrics>) -> Self {
        let metric = Metric::main(model);
        let baseline = match metric {
            Metric::Auc => 0.5,
            Metric::BalancedAccuracy => 1.0 / model.classes.len() as f64,
            _ => 0.0,
        };
        Self { metric, score: metrics.and_then(|it| metric.of(it)), baseline }
    }
}
