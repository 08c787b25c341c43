//! Rows in the order of their scores, and what each cut-off flags.

use serde::{Deserialize, Serialize};

use crate::runtime::{Control, Result, sorting};
use crate::table::{float_key, key_float};

/// A score, such as a probability, with whether the event happened and the row's weight.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Claim {
    key: i64,
    /// Negative where the event did not happen.
    signed_weight: f64,
}

impl Claim {
    #[inline(always)]
    pub fn new(score: f64, happened: bool, weight: f64) -> Self {
        Self { key: float_key(score), signed_weight: if happened { weight } else { -weight } }
    }

    pub fn score(self) -> f64 {
        key_float(self.key)
    }

    pub fn happened(self) -> bool {
        self.signed_weight.is_sign_positive()
    }

    pub fn weight(self) -> f64 {
        self.signed_weight.abs()
    }

    /// The sort key. It includes the weight, so that sums do not depend on the order of the rows.
    fn order(&self) -> i128 {
        i128::from(self.key) << 64 | i128::from(self.signed_weight.to_bits())
    }
}

/// The weights of the rows whose score is at least `threshold`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cutoff {
    pub threshold: f64,
    pub positives: f64,
    pub negatives: f64,
}

impl Cutoff {
    pub fn flagged(self) -> f64 {
        self.positives + self.negatives
    }

    pub fn precision(self) -> Option<f64> {
        ratio(self.positives, self.flagged())
    }

    /// `all` is the cut-off that flags every row.
    pub fn recall(self, all: Self) -> Option<f64> {
        ratio(self.positives, all.positives)
    }

    pub fn lift(self, all: Self) -> Option<f64> {
        ratio(self.precision()?, all.precision()?)
    }
}

/// Claims by rising score.
#[derive(Clone, Copy)]
pub struct Ranking<'a>(&'a [Claim]);

impl<'a> Ranking<'a> {
    pub fn sort(claims: &'a mut [Claim], control: &Control) -> Result<Self> {
        sorting::sort_by_key(claims, Claim::order, control)?;
        Ok(Self(claims))
    }

    /// The claims of each distinct score, from the highest down.
    pub(super) fn ties(self) -> impl Iterator<Item = &'a [Claim]> {
        self.0.chunk_by(|a, b| a.key == b.key).rev()
    }

    /// A cut-off for each distinct score, from the highest down.
    pub fn cutoffs(self) -> impl Iterator<Item = Cutoff> + 'a {
        let mut cutoff = Cutoff::default();
        self.ties().map(move |ties| {
            cutoff.threshold = ties[0].score();
            for claim in ties {
                cutoff.positives += claim.signed_weight.max(0.0);
                cutoff.negatives -= claim.signed_weight.min(0.0);
            }
            cutoff
        })
    }

    /// The cut-off that flags every row.
    pub fn all(self) -> Cutoff {
        self.cutoffs().last().unwrap_or_default()
    }

    /// The first cut-off to reach each of `steps` equal shares of the weight. Ties stay together.
    pub fn steps(self, steps: u32) -> impl Iterator<Item = Cutoff> + 'a {
        // Keeps rounding from hiding that a share has been reached.
        const SLACK: f64 = 1.0 + 1e-12;
        let (all, mut reached) = (self.all(), 0);
        self.cutoffs().filter(move |cutoff| {
            let step = (cutoff.flagged() / all.flagged() * f64::from(steps) * SLACK) as u32;
            std::mem::replace(&mut reached, step) < step.min(steps - 1) || *cutoff == all
        })
    }

    /// The area under the ROC curve, where a tie counts half, and the average precision.
    pub fn areas(self) -> (Option<f64>, Option<f64>) {
        // The weights are scaled to about 1, since the product of two weights may be too small for a float.
        let (mut area, mut precision, mut last) = (0.0, 0.0, Cutoff::default());
        let largest = self.0.iter().fold(f64::MIN_POSITIVE, |most, it| most.max(it.weight()));
        let unit = libm::ldexp(1.0, -libm::ilogb(largest));
        for next in self.cutoffs() {
            let next = Cutoff {
                positives: next.positives * unit,
                negatives: next.negatives * unit,
                ..next
            };
            area += (next.negatives - last.negatives) * (next.positives + last.positives) / 2.0;
            precision += (next.positives - last.positives) * next.positives / next.flagged();
            last = next;
        }
        (ratio(area, last.positives * last.negatives), ratio(precision, last.positives))
    }
}

/// Joins the claims that differ only in weight, at the start of the slice. Returns their number.
pub(super) fn join_ties(claims: &mut [Claim], control: &Control) -> Result<usize> {
    Ranking::sort(claims, control)?;
    let mut last = 0;
    for next in 1..claims.len() {
        let claim = claims[next];
        if (claim.key, claim.happened()) == (claims[last].key, claims[last].happened()) {
            claims[last].signed_weight += claim.signed_weight;
        } else {
            last += 1;
            claims[last] = claim;
        }
    }
    Ok(claims.len().min(last + 1))
}

pub(super) fn ratio(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| part / whole)
}
