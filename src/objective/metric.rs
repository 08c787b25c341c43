//! The metrics by which models are judged: higher is better, and guessing scores badly however
//! common one class is.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    BalancedAccuracy,
    F1,
    Auc,
    AveragePrecision,
    R2,
    D2,
}

impl Metric {
    pub const ALL: [Self; 6] =
        [Self::BalancedAccuracy, Self::F1, Self::Auc, Self::AveragePrecision, Self::R2, Self::D2];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.name() == name)
    }

    pub fn name(self) -> &'static str {
        ["balanced_accuracy", "f1", "auc", "average_precision", "r2", "d2"][self as usize]
    }
}
