//! Summaries of predictions that a version keeps for its report, as the rows may be gone by then.

use super::{Claim, Outcomes, Ranking};
use crate::runtime::{Control, Result};

const MAX_CONFUSION_CELLS: usize = 400;
const ROC_POINTS: f64 = 40.0;
const CALIBRATION_BINS: usize = 10;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Charts {
    /// The largest cells: a true class of the model, a predicted one and the number of rows.
    pub confusion: Vec<(usize, Option<usize>, u64)>,
    /// False and true positive rates, from (0, 0) to (1, 1).
    pub roc: Vec<(f64, f64)>,
    /// For each bin that has rows: the mean probability, the share that came true, and the rows.
    /// For a quantity, the first two are the predicted and the true value.
    pub calibration: Vec<(f64, f64, u64)>,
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
        Ok(Self {
            confusion,
            calibration: calibration(&claims),
            roc: thinned_roc(Ranking::sort(&mut claims, control)?),
        })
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

fn calibration(claims: &[Claim]) -> Vec<(f64, f64, u64)> {
    let mut bins = [(0.0, 0.0, 0.0, 0); CALIBRATION_BINS];
    for claim in claims {
        let (probability, weight) = (claim.score(), claim.weight());
        let bin = ((probability * CALIBRATION_BINS as f64) as usize).min(CALIBRATION_BINS - 1);
        let (expected, observed, total, rows) = &mut bins[bin];
        *expected += probability * weight;
        *observed += if claim.happened() { weight } else { 0.0 };
        *total += weight;
        *rows += 1;
    }
    let point = |(expected, observed, total, rows)| {
        (three_decimals(expected / total), three_decimals(observed / total), rows)
    };
    bins.into_iter().filter(|bin| bin.3 > 0).map(point).collect()
}

fn three_decimals(share: f64) -> f64 {
    (share * 1000.0).round() / 1000.0
}
