//! An old and a new model on the same rows, and how much of the new one the old one knew.

use super::{Outcomes, Score};
use crate::runtime::{Control, Result};

#[derive(Clone, Debug, Default)]
pub struct Comparison {
    pub old: Vec<Score>,
    pub new: Vec<Score>,
    /// Those of the old model, with its values shifted and scaled to match the new one's. More noise
    /// in a quantity makes a model timid, which scores better and is no new knowledge.
    pub adapted: Vec<Score>,
    /// The share of the variance of the new predictions that the old ones contain. It is about 1, or
    /// more, if the new model has only forgotten things.
    pub familiar: f64,
}

impl Comparison {
    /// Scores of one class compare only if it is the same class, so `positive` is a name.
    pub fn of(
        mut old: Outcomes,
        new: &Outcomes,
        positive: Option<&str>,
        control: &Control,
    ) -> Result<Self> {
        let scores = |outcomes: &Outcomes| {
            let class = positive.and_then(|name| outcomes.class_named(name));
            outcomes.metrics(class, control).map(|metrics| outcomes.scores(&metrics, class))
        };
        let (old_scores, shared) = (scores(&old)?, old.covariance(new, control)?);
        let adapted = if old.values.is_empty() {
            old_scores.clone()
        } else {
            let slope = (shared / old.covariance(&old, control)?).max(0.0);
            let [from, to] = [&old, new].map(Outcomes::mean_prediction);
            let least = new.values.iter().fold(f64::INFINITY, |least, it| least.min(it[1]));
            old.values.iter_mut().for_each(|[_, it]| *it = least.max(to + slope * (*it - from)));
            scores(&old)?
        };
        let familiar = shared / new.covariance(new, control)?;
        Ok(Self { old: old_scores, new: scores(new)?, adapted, familiar })
    }
}

impl Outcomes {
    fn class_named(&self, name: &str) -> Option<usize> {
        self.classes.iter().position(|class| class == name)
    }

    fn mean_prediction(&self) -> f64 {
        self.values.iter().map(|it| it[1]).sum::<f64>() / self.values.len() as f64
    }

    /// Of two predictions for the same rows. For classes, it is summed over their probabilities.
    fn covariance(&self, other: &Self, control: &Control) -> Result<f64> {
        if !self.values.is_empty() {
            let [own, others] = [self, other].map(Self::mean_prediction);
            let pairs = self.values.iter().zip(&other.values);
            let sum: f64 = pairs.map(|(a, b)| (a[1] - own) * (b[1] - others)).sum();
            return Ok(sum / self.values.len() as f64);
        }
        let (rows, mut covariance) = (self.actual.len(), 0.0);
        for (class, name) in self.classes.iter().enumerate() {
            control.check()?;
            let Some(same) = other.class_named(name) else { continue };
            let claims = (0..rows).map(|row| (self.claim(row, class), other.claim(row, same)));
            let add = |[a, b, both]: [f64; 3], (x, y): (f64, f64)| [a + x, b + y, both + x * y];
            let [a, b, both] = claims.fold([0.0; 3], add).map(|sum| sum / rows as f64);
            covariance += both - a * b;
        }
        Ok(covariance)
    }
}
