//! The order in which training keeps the rows, and the folds that it holds out.

use std::ops::Range;

use crate::runtime::random;
use crate::split::Deal;

/// Rows in groups get more than `ENOUGH_FOLDS` only if each fold then has this many groups.
const GROUPS_PER_FOLD: usize = 20;
const ENOUGH_FOLDS: usize = 10;

/// Rows sorted by stratum: their class, or the rough size of their target. A row's place in this
/// order is its position.
#[derive(Clone)]
pub struct Layout {
    /// The table's row at each position.
    pub rows: Vec<u32>,
    /// The fold of each position.
    pub folds: Vec<u8>,
    /// The weight of each position, with a mean of 1. Empty if all count alike.
    pub weights: Vec<f32>,
    /// What slopes add to the log odds of the first class at each position. Empty without any.
    pub offsets: Vec<f32>,
    /// The first position of each stratum, and the end.
    starts: Vec<usize>,
}

impl Layout {
    pub fn new(labels: &[u32], strata: usize, weights: &[f32], folds: usize, seed: u64) -> Self {
        let mut starts = vec![0; strata + 1];
        labels.iter().for_each(|&label| starts[label as usize + 1] += 1);
        (0..strata).for_each(|stratum| starts[stratum + 1] += starts[stratum]);
        let (mut rows, mut next) = (vec![0; labels.len()], starts.clone());
        for (&label, row) in labels.iter().zip(0..) {
            rows[next[label as usize]] = row;
            next[label as usize] += 1;
        }
        let weights = rows.iter().map_while(|&row| weights.get(row as usize).copied()).collect();
        Self {
            rows,
            weights,
            offsets: Vec::new(),
            folds: stratified_folds(labels.len(), folds, seed),
            starts,
        }
    }

    /// `offsets` are by row.
    pub fn with_offsets(self, offsets: &[f32]) -> Self {
        Self {
            offsets: self
                .rows
                .iter()
                .map_while(|&row| offsets.get(row as usize).copied())
                .collect(),
            ..self
        }
    }

    pub fn with_weights(&self, weights: Vec<f32>) -> Self {
        Self { weights, ..self.clone() }
    }

    /// Keeps the rows of each group in one fold.
    pub fn dealt(mut self, deal: Option<&Deal>, folds: usize) -> Self {
        if let Some(deal) = deal {
            // One or two groups would say too little about the others.
            let folds = folds.min((deal.groups() / GROUPS_PER_FOLD).max(ENOUGH_FOLDS));
            self.folds =
                self.rows.iter().map(|&row| deal.fold(row as usize, folds) as u8).collect();
        }
        self
    }

    /// The rows of the first `folds` folds.
    pub fn held_out(&self, folds: usize) -> usize {
        self.folds.iter().filter(|&&fold| usize::from(fold) < folds).count()
    }

    pub fn bytes(&self) -> usize {
        5 * self.len() + 4 * (self.weights.len() + self.offsets.len())
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    #[inline]
    pub fn weight(&self, position: usize) -> f32 {
        self.weights.get(position).copied().unwrap_or(1.0)
    }

    pub fn strata(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn positions(&self, stratum: usize) -> Range<usize> {
        self.starts[stratum]..self.starts[stratum + 1]
    }

    /// The part of `window` that a stratum takes, counted from the window's start.
    pub fn positions_in(&self, stratum: usize, window: &Range<usize>) -> Range<usize> {
        let place = |position: usize| position.clamp(window.start, window.end) - window.start;
        place(self.starts[stratum])..place(self.starts[stratum + 1])
    }

    pub fn stratum_at(&self, position: usize) -> usize {
        self.starts.partition_point(|&start| start <= position) - 1
    }
}

/// Each run of `folds` positions has every fold once, which spreads every stratum evenly.
fn stratified_folds(rows: usize, folds: usize, seed: u64) -> Vec<u8> {
    let mut rng = random::generator(seed, 0);
    let mut order: Vec<u8> = (0..folds as u8).collect();
    let mut assigned = Vec::with_capacity(rows + folds);
    while assigned.len() < rows {
        (1..folds).for_each(|last| order.swap(last, random::below(&mut rng, last + 1)));
        assigned.extend_from_slice(&order);
    }
    assigned.truncate(rows);
    assigned
}
