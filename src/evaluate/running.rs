//! Metrics of rows that arrive one by one, in parts that can be merged.

use std::borrow::Cow;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::errors::ErrorSums;
use super::metrics::{ClassTally, log_loss};
use super::ranking::{join_ties, ratio};
use super::{Claim, Metrics, Ranking};
use crate::runtime::{Buffer, Control, Reservation, Result, checkpoint};
use crate::table::Dictionary;
use crate::table::ordered::plain_decimal;

/// Fewer claims take too little memory to be worth joining.
const FEW_CLAIMS: usize = 1 << 12;

/// The bytes of labels that are not claimed from the budget. They are about as many as the rest of
/// the state has, which its owner counts.
const FEW_LABELS_BYTES: usize = 1024;

/// The state of an aggregate of metrics. Each of `errors`, `scores` and `labels` gives the metrics
/// that it can, and is `None` once the types or a row have ruled it out.
pub struct Running {
    rows: u64,
    errors: Option<ErrorSums>,
    scores: Option<Scores>,
    labels: Option<Labels>,
    budget: Control,
}

#[derive(Default)]
struct Scores {
    claims: Buffer<Claim>,
    /// How many claims were left when ties were last joined.
    joined: usize,
}

/// Labels that differ may yet be equal values, so the pairs are kept until the end.
struct Labels {
    names: Dictionary,
    weights: HashMap<(u32, Option<u32>), f64>,
    undecided: u64,
    memory: Reservation,
}

/// The state on its way to another process.
#[derive(Serialize, Deserialize)]
pub struct Part<'a> {
    rows: u64,
    errors: Option<ErrorSums>,
    claims: Option<Cow<'a, [Claim]>>,
    labels: Option<LabelsPart>,
}

#[derive(Serialize, Deserialize)]
struct LabelsPart {
    names: Vec<Vec<u8>>,
    weights: Vec<((u32, Option<u32>), f64)>,
    undecided: u64,
}

/// What the types of the true and the predicted values allow them to be.
#[derive(Clone, Copy, Default)]
pub struct Meanings {
    pub quantities: bool,
    /// An event as 0 or 1, and its score.
    pub scores: bool,
    pub labels: bool,
}

impl Part<'_> {
    pub fn meanings(&self) -> Meanings {
        let Self { errors, claims, labels, .. } = self;
        Meanings {
            quantities: errors.is_some(),
            scores: claims.is_some(),
            labels: labels.is_some(),
        }
    }
}

impl Running {
    pub fn new(meanings: Meanings, budget: Control) -> Result<Self> {
        let labels = || {
            let (names, weights, undecided) = Default::default();
            budget.reserve(0).map(|memory| Labels { names, weights, undecided, memory })
        };
        Ok(Self {
            rows: 0,
            errors: meanings.quantities.then(ErrorSums::default),
            scores: meanings.scores.then(Scores::default),
            labels: meanings.labels.then(labels).transpose()?,
            budget,
        })
    }

    /// Call this once for each row, before adding its numbers, its labels or both.
    #[inline(always)]
    pub fn count_row(&mut self) {
        self.rows += 1;
    }

    #[inline(always)]
    pub fn add_numbers(&mut self, actual: f64, predicted: f64, weight: f64) -> Result<()> {
        self.errors.iter_mut().for_each(|errors| errors.add(actual, predicted, weight));
        match &mut self.scores {
            Some(scores) if actual == 0.0 || actual == 1.0 => {
                scores.claims.push(Claim::new(predicted, actual == 1.0, weight), &self.budget)?
            }
            Some(_) => self.scores = None,
            None => {}
        }
        Ok(())
    }

    #[inline(always)]
    pub fn add_labels(
        &mut self,
        actual: &[u8],
        predicted: Option<&[u8]>,
        weight: f64,
    ) -> Result<()> {
        let Some(labels) = &mut self.labels else { return Ok(()) };
        labels.undecided += u64::from(predicted.is_none());
        labels.add(actual, predicted, weight)
    }

    pub fn labels(&self) -> Option<&Dictionary> {
        self.labels.as_ref().map(|labels| &labels.names)
    }

    pub fn forget_labels(&mut self) {
        self.labels = None;
    }

    /// The number of scores that [`Self::join_ties`] and [`Self::metrics`] have to sort.
    pub fn scores(&self) -> usize {
        self.scores.as_ref().map_or(0, |scores| scores.claims.len())
    }

    /// Whether it is time for [`Self::join_ties`]. Joining them then bounds the memory by the
    /// number of distinct scores.
    #[inline(always)]
    pub fn has_grown(&self) -> bool {
        self.scores.as_ref().is_some_and(|it| it.claims.len() >= FEW_CLAIMS.max(4 * it.joined))
    }

    pub fn join_ties(&mut self, control: &Control) -> Result<()> {
        if let Some(Scores { claims, joined }) = &mut self.scores {
            *joined = join_ties(claims, control)?;
            claims.truncate(*joined);
        }
        Ok(())
    }

    pub fn part(&self) -> Part<'_> {
        let labels = self.labels.as_ref().map(|labels| LabelsPart {
            names: labels.names.iter().map(Vec::from).collect(),
            weights: labels.weights.iter().map(|(&pair, &weight)| (pair, weight)).collect(),
            undecided: labels.undecided,
        });
        let claims = self.scores.as_ref().map(|scores| Cow::Borrowed(&*scores.claims));
        Part { rows: self.rows, errors: self.errors, claims, labels }
    }

    pub fn merge(&mut self, other: &Part) -> Result<()> {
        self.rows += other.rows;
        self.errors = self.errors.zip(other.errors).map(|(own, other)| own.merged(other));
        match self.scores.as_mut().zip(other.claims.as_ref()) {
            Some((own, other)) => own.claims.append(other, &self.budget)?,
            None => self.scores = None,
        }
        let Some((own, other)) = self.labels.as_mut().zip(other.labels.as_ref()) else {
            self.labels = None;
            return Ok(());
        };
        own.undecided += other.undecided;
        let name = |code: u32| &other.names[code as usize][..];
        other.weights.iter().try_for_each(|&((actual, predicted), weight)| {
            checkpoint();
            own.add(name(actual), predicted.map(name), weight)
        })
    }

    /// `classes` must be made from [`Self::labels`].
    pub fn metrics(&mut self, classes: &Classes, control: &Control) -> Result<Metrics> {
        let mut metrics = Metrics { rows: self.rows, ..Metrics::default() };
        if let Some(Scores { claims, .. }) = &mut self.scores {
            (metrics.auc, metrics.average_precision) = Ranking::sort(claims, control)?.areas();
            if claims.iter().all(|claim| (0.0..=1.0).contains(&claim.score())) {
                of_probabilities(claims, &mut metrics, control)?;
            }
        }
        if let Some(labels) = &self.labels {
            labels.tally(classes).fill(classes.positive(), &mut metrics);
            metrics.undetermined = labels.undecided;
        }
        self.errors.iter().for_each(|errors| errors.fill(&mut metrics));
        Ok(metrics)
    }
}

/// The classes that some labels stand for.
#[derive(Default)]
pub struct Classes {
    names: Dictionary,
    of_label: Vec<usize>,
}

impl Classes {
    /// Takes the name of each label's class. If `truths_count_alike`, as when a boolean is compared
    /// with the text of a prediction, `true` and `1` are one class.
    pub fn new<'a>(classes: impl Iterator<Item = &'a [u8]>, truths_count_alike: bool) -> Self {
        let (mut names, classes) = (Dictionary::default(), Vec::from_iter(classes));
        let truths: Option<Vec<_>> =
            classes.iter().map(|it| truth_value(it).filter(|_| truths_count_alike)).collect();
        let spelled = truths.unwrap_or(classes);
        let of_label = spelled.into_iter().map(|it| names.intern(it) as usize).collect();
        Self { names, of_label }
    }
}

fn truth_value(name: &[u8]) -> Option<&'static [u8]> {
    let name = str::from_utf8(name).ok()?;
    match plain_decimal(name).unwrap_or(name) {
        "true" | "1" => Some(b"true"),
        "false" | "0" => Some(b"false"),
        _ => None,
    }
}

impl Classes {
    /// The class of `true`, if all classes are truth values. If no row has it, it is one past the
    /// last class.
    fn positive(&self) -> Option<usize> {
        let truths: Vec<_> = self.names.iter().map(truth_value).collect::<Option<_>>()?;
        let is_two = truths.len() < 2 || truths.len() == 2 && truths[0] != truths[1];
        is_two.then(|| truths.iter().position(|&it| it == b"true").unwrap_or(truths.len()))
    }
}

impl Labels {
    #[inline(always)]
    fn add(&mut self, actual: &[u8], predicted: Option<&[u8]>, weight: f64) -> Result<()> {
        let find = |label| self.names.find(label);
        let pair = find(actual).zip(predicted.map_or(Some(None), |it| find(it).map(Some)));
        match pair.and_then(|pair| self.weights.get_mut(&pair)) {
            Some(sum) => *sum += weight,
            None => self.add_pair(actual, predicted, weight)?,
        }
        Ok(())
    }

    #[cold]
    fn add_pair(&mut self, actual: &[u8], predicted: Option<&[u8]>, weight: f64) -> Result<()> {
        let held = self.names.bytes() + self.weights.allocation_size();
        // The tables grow by doubling.
        let bytes = 2 * (held + actual.len() + predicted.map_or(0, <[u8]>::len));
        self.memory.resize(bytes.saturating_sub(FEW_LABELS_BYTES))?;
        let pair = (self.names.intern(actual), predicted.map(|it| self.names.intern(it)));
        self.weights.insert(pair, weight);
        Ok(())
    }

    fn tally(&self, classes: &Classes) -> ClassTally {
        let (mut tally, mut pairs) =
            (ClassTally::new(classes.names.len() + 1), Vec::from_iter(&self.weights));
        // A hash table's order differs from run to run, and so would the sums.
        pairs.sort_unstable_by_key(|&(&pair, _)| pair);
        let class = |label: u32| classes.of_label[label as usize];
        for (&(actual, predicted), &weight) in pairs {
            tally.add(class(actual), predicted.map(class), weight);
        }
        tally
    }
}

/// Fills in the metrics of scores that are probabilities. An event is predicted where it is the
/// likelier outcome.
fn of_probabilities(claims: &[Claim], metrics: &mut Metrics, control: &Control) -> Result<()> {
    let (mut tally, mut loss, mut total) = (ClassTally::new(2), 0.0, 0.0);
    for claim in claims {
        control.check()?;
        let (chance, weight) = (claim.score(), claim.weight());
        tally.add(claim.happened().into(), Some((chance > 0.5).into()), weight);
        loss += weight * log_loss(if claim.happened() { chance } else { 1.0 - chance });
        total += weight;
    }
    tally.fill(Some(1), metrics);
    metrics.log_loss = ratio(loss, total);
    Ok(())
}
