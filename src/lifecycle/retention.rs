//! Which versions of a model a retraining deletes.

use super::{Status, Version};

/// Stands for the time at which a version left production, if none was recorded, as in 0.1.0.
const LONG_AGO: f64 = 0.0;

/// A version's place in a model's history.
#[derive(Clone, Copy, Debug)]
pub struct Standing {
    pub number: i32,
    pub active: bool,
    /// Whether a guard rejected the version, and nobody has activated it since.
    pub rejected: bool,
    pub retired_at: Option<f64>,
}

impl Standing {
    pub fn of(version: &Version, number: i32, active: bool) -> Self {
        let Version { training, retired_at, .. } = version;
        let rejected = training.status == Status::Rejected && !active && retired_at.is_none();
        let is_held_back = training.status == Status::HeldBack;
        let retired_at = retired_at.or((!rejected && !is_held_back).then_some(LONG_AGO));
        Self { number, active, rejected, retired_at }
    }
}

impl Version {
    /// Whether no retraining would give the version again: it has no source, as after an import, or
    /// a person stored it inactive or edited it. The version must have its hypotheses.
    pub fn is_irreplaceable(&self) -> bool {
        self.source().is_none() || self.training.status == Status::HeldBack || self.is_edited()
    }
}

/// All versions but the newest `keep` accepted ones, the newest `keep` rejected ones, the active
/// one and the one that it replaced.
///
/// `history` is oldest first. It ends with the new version, and shows the others as they were
/// before that was stored.
pub fn expired(history: &[Standing], keep: usize) -> Vec<i32> {
    let is_replaced_now = history.last().is_some_and(|new| new.active)
        && history.iter().filter(|version| version.active).count() > 1;
    // Among equal times, the newest version is the best guess.
    let time = |version: &Standing| version.retired_at.unwrap_or(f64::MIN);
    let candidates = history.iter().filter(|it| !it.active && !it.rejected && !is_replaced_now);
    let replaced = candidates.max_by(|a, b| time(a).total_cmp(&time(b))).map(|it| it.number);
    let mut newer = [0, 0];
    let is_expired = |version: &&Standing| {
        newer[usize::from(version.rejected)] += 1;
        newer[usize::from(version.rejected)] > keep
            && !version.active
            && Some(version.number) != replaced
    };
    history.iter().rev().filter(is_expired).map(|version| version.number).collect()
}
