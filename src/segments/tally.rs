//! Counts segments over all rows of a source, of which the search may have seen only some.

use super::{Description, Segments};
use crate::evaluate::likely_shares;
use crate::model::{Model, Predictor};
use crate::runtime::{Control, Result};
use crate::table::{Column, Table};

/// The standard errors between a rate and its bounds. Two would do for a rule that was given in
/// advance.
const REACH: f64 = 3.0;

#[derive(Clone, Copy, Default)]
pub struct Moments {
    pub count: f64,
    /// The first value. The sums are of differences from it, so a large offset costs no precision.
    first: f64,
    sum: f64,
    squares: f64,
}

impl Moments {
    #[inline]
    pub fn add(&mut self, value: f64) {
        if self.count == 0.0 {
            self.first = value;
        }
        self.count += 1.0;
        self.sum += value - self.first;
        self.squares += (value - self.first) * (value - self.first);
    }

    pub fn mean(&self) -> f64 {
        self.first + self.sum / self.count
    }

    pub fn variance(&self) -> f64 {
        (self.squares / self.count - (self.sum / self.count).powi(2)).max(0.0)
    }
}

impl FromIterator<f64> for Moments {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut moments = Self::default();
        values.into_iter().for_each(|value| moments.add(value));
        moments
    }
}

pub struct Tally<'a> {
    model: &'a Model,
    list: &'a [Description],
    predictor: Predictor,
    all: Moments,
    segments: Vec<Moments>,
    /// Whether every value was 0 or 1.
    is_rate: bool,
}

pub struct Counted<'a> {
    pub segment: &'a Description,
    pub rows: u64,
    pub rate: f64,
    /// `None` unless the overall rate is positive.
    pub lift: Option<f64>,
    pub bounds: [f64; 2],
}

impl<'a> Tally<'a> {
    pub fn new(Segments { model, list }: &'a Segments, control: &Control) -> Result<Self> {
        let segments = vec![Moments::default(); list.len()];
        let predictor = Predictor::new(model, control)?;
        Ok(Self { model, list, predictor, all: Moments::default(), segments, is_rate: true })
    }

    /// `rows` must have the model's columns, and spell classes as the model does.
    pub fn add(&mut self, rows: &Table, control: &Control) -> Result<()> {
        let mut scoring = self.predictor.scoring();
        let mut has_fired = vec![false; self.model.hypotheses.len()];
        let values = rows.target.as_ref().map(|target| self.values(target));
        for (row, value) in values.into_iter().flatten().enumerate() {
            control.check()?;
            self.is_rate &= value == 0.0 || value == 1.0;
            self.all.add(value);
            self.predictor.score_row(rows, row, &mut scoring);
            has_fired.fill(false);
            self.predictor.fired(&scoring).for_each(|index| has_fired[index] = true);
            for (segment, rows) in self.list.iter().zip(&mut self.segments) {
                if segment.conditions.iter().all(|&(index, must)| has_fired[index] == must) {
                    rows.add(value);
                }
            }
        }
        Ok(())
    }

    fn values(&self, target: &Column) -> Vec<f64> {
        let Some(class) = self.model.positive else { return target.numbers().collect() };
        let (names, labels) = target.sorted_labels();
        let own = names.iter().position(|name| *name == self.model.classes[class].name);
        labels.into_iter().map(|label| f64::from(Some(label as usize) == own)).collect()
    }

    /// The counted segments, the best first. The search has seen the share `sampled` of the rows,
    /// and so of each group.
    pub fn findings(&self, sampled: f64) -> Vec<Counted<'a>> {
        let overall = self.all.mean();
        let finding = |(segment, rows): (&'a Description, &Moments)| {
            let (rate, spread) = (
                rows.mean(),
                (REACH * REACH + segment.luck) * (1.0 + segment.excess / sampled) / rows.count,
            );
            let [low, high] = match self.is_rate {
                true => likely_shares(rate, spread),
                false => [-1.0, 1.0].map(|side| rate + side * (spread * rows.variance()).sqrt()),
            };
            let bounds = [low.min(rate), high.max(rate)];
            let bounds = bounds.map(|it| if self.is_rate { it.clamp(0.0, 1.0) } else { it });
            let lift = (overall > 0.0).then(|| rate / overall);
            Counted { segment, rows: rows.count as u64, rate, lift, bounds }
        };
        let mut findings = Vec::from_iter(self.list.iter().zip(&self.segments).map(finding));
        let quality = |it: &Counted| (it.rows as f64).sqrt() * (it.rate - overall).abs();
        findings.sort_by(|a, b| quality(b).total_cmp(&quality(a)));
        findings
    }
}
