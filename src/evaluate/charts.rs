//! Summaries of predictions that a version keeps for its report, as the rows may be gone by then.

use super::ranking::ratio;
use super::{Claim, Cutoff, Outcomes, Ranking, Residuals};
use crate::runtime::{Control, Result};

const MAX_CONFUSION_CELLS: usize = 400;
const ROC_POINTS: f64 = 40.0;
/// The cumulative shares of the rows, from the highest probability down, at which a group ends and
/// its gain is kept. They are dense at the top, where rare events are.
const SHARES: [f64; 13] = [0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0];
/// The fewest rows of a group. The share of an event among fewer is mostly luck.
const LEAST_GROUP: u64 = 20;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Charts {
    /// The largest cells: a true class of the model, a predicted one and the number of rows.
    pub confusion: Vec<(usize, Option<usize>, u64)>,
    /// False and true positive rates, from (0, 0) to (1, 1).
    pub roc: Vec<(f64, f64)>,
    /// For groups of rows: the mean probability, the share that came true, and the rows.
    /// For a quantity, the first two are the predicted and the true value.
    pub calibration: Vec<(f64, f64, u64)>,
    /// The gains by falling threshold. The last flags every row.
    pub gains: Vec<Gain>,
    /// For a quantity: the residuals of all rows, and then of groups by rising prediction.
    pub residuals: Vec<Residuals>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gain {
    pub threshold: f64,
    /// The share of the rows that the threshold flags.
    pub flagged: f64,
    pub precision: f64,
    pub recall: f64,
}

impl Charts {
    /// The curves are about `positive`. Without one, they are about each row's predicted class
    /// and whether that was right.
    pub fn of(
        outcomes: &Outcomes,
        known_classes: usize,
        positive: Option<usize>,
        control: &Control,
    ) -> Result<Self> {
        if let Some(objective) = outcomes.objective {
            return Ok(Self {
                calibration: outcomes.calibration_of_values(objective),
                residuals: outcomes.residuals(),
                ..Self::default()
            });
        }
        let cells =
            outcomes.confusion().into_iter().filter(|&((actual, _), _)| actual < known_classes);
        let mut confusion: Vec<_> =
            cells.map(|((actual, predicted), (rows, _))| (actual, predicted, rows)).collect();
        confusion.sort_by_key(|&(.., rows)| std::cmp::Reverse(rows));
        confusion.truncate(MAX_CONFUSION_CELLS);
        if outcomes.probabilities.is_empty() {
            return Ok(Self { confusion, ..Self::default() });
        }
        let claim = |row: usize| {
            let (class, actual) = (
                positive.or(outcomes.decisions[row].class()).unwrap_or(0),
                outcomes.actual[row] as usize,
            );
            Claim::new(outcomes.probability(row, class), actual == class, outcomes.weight(row))
        };
        let mut claims: Vec<Claim> = (0..outcomes.actual.len()).map(claim).collect();
        let ranking = Ranking::sort(&mut claims, control)?;
        let (calibration, gains) = by_groups(ranking);
        Ok(Self { confusion, calibration, gains, roc: thinned_roc(ranking), ..Self::default() })
    }
}

fn thinned_roc(ranking: Ranking) -> Vec<(f64, f64)> {
    let all = ranking.all();
    if all.positives == 0.0 || all.negatives == 0.0 {
        return Vec::new();
    }
    let (mut points, mut travelled) = (vec![(0.0, 0.0)], 0.0);
    for cutoff in ranking.cutoffs() {
        let (x, y) = (cutoff.negatives / all.negatives, cutoff.positives / all.positives);
        if x + y - travelled >= 2.0 / ROC_POINTS || cutoff == all {
            points.push((three_decimals(x), three_decimals(y)));
            travelled = x + y;
        }
    }
    points
}

/// The calibration of each group of rows, and the gain of flagging it together with the groups of
/// higher probability.
fn by_groups(ranking: Ranking) -> (Vec<(f64, f64, u64)>, Vec<Gain>) {
    let (mut calibration, mut gains, all) = (Vec::new(), Vec::new(), ranking.all());
    let (mut start, mut expected, mut rows) = (Cutoff::default(), 0.0, 0);
    let mut left: u64 = ranking.ties().map(|ties| ties.len() as u64).sum();
    for (ties, cutoff) in ranking.ties().zip(ranking.cutoffs()) {
        expected += ties.iter().map(|claim| claim.score() * claim.weight()).sum::<f64>();
        (rows, left) = (rows + ties.len() as u64, left - ties.len() as u64);
        let [from, to] = [start, cutoff].map(|it| it.flagged() / all.flagged());
        if left == 0
            || rows.min(left) >= LEAST_GROUP && SHARES.iter().any(|&it| from < it && it <= to)
        {
            let mean = |sum: f64| six_decimals(ratio(sum, cutoff.flagged() - start.flagged()));
            calibration.push((mean(expected), mean(cutoff.positives - start.positives), rows));
            let [threshold, flagged, precision, recall] =
                [Some(cutoff.threshold), Some(to), cutoff.precision(), cutoff.recall(all)]
                    .map(six_decimals);
            gains.push(Gain { threshold, flagged, precision, recall });
            (start, expected, rows) = (cutoff, 0.0, 0);
        }
    }
    calibration.reverse();
    (calibration, gains)
}

fn six_decimals(share: Option<f64>) -> f64 {
    (share.unwrap_or(0.0) * 1e6).round() / 1e6
}

fn three_decimals(share: f64) -> f64 {
    (share * 1000.0).round() / 1000.0
}
