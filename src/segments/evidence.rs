//! What is left to explain, and whether a segment explains more of it than luck would.

use std::ops::Range;

use super::clusters::Clusters;
use super::condition::luck_of_picking;
use super::search::Segment;
use super::tally::Moments;
use crate::learn::weighted::Data;

/// The standard errors that confirm a segment on the held-out rows. Noise gets this far once in a
/// hundred times.
const CONFIRMING: f64 = 2.33;
/// The share of a quantity's values at either end that [`Evidence::tame`] caps.
const TAIL: f64 = 0.02;
/// The fewest rows that a condition must leave out. One that leaves out fewer describes those rows,
/// and not a segment.
const LEAST_LEFT_OUT: f64 = 10.0;

pub struct Evidence<'a> {
    data: &'a Data<'a>,
    values: Vec<f32>,
    /// Whether there are two values, of which only the higher is sought.
    is_rate: bool,
    all: Moments,
    /// By position: whether an earlier segment has the row.
    is_covered: Vec<bool>,
    /// For each side: the mean that a new segment must pass. `leads` has each position's lead over
    /// this mean.
    baselines: [f64; 2],
    leads: [Vec<f32>; 2],
    /// The number of conditions that a search can choose from.
    choices: usize,
    clusters: Option<Clusters>,
}

impl<'a> Evidence<'a> {
    pub fn new(
        data: &'a Data,
        values: Vec<f32>,
        is_rate: bool,
        clusters: Option<Clusters>,
    ) -> Self {
        let levels = data.columns.iter().map(|it| 2.0 * f64::from(it.feature.null_level()));
        let mut evidence = Self {
            data,
            is_rate,
            clusters,
            all: values.iter().map(|&it| f64::from(it)).collect(),
            is_covered: vec![false; values.len()],
            values,
            baselines: [0.0; 2],
            leads: Default::default(),
            choices: levels.sum::<f64>() as usize,
        };
        evidence.update();
        evidence
    }

    pub fn sides(&self) -> Range<usize> {
        0..if self.is_rate { 1 } else { 2 }
    }

    /// Each position's lead over the baseline, in standard deviations. It is 0 for covered rows, so
    /// they only dilute a later segment.
    pub fn leads(&self, side: usize) -> &[f32] {
        &self.leads[side]
    }

    pub fn cover(&mut self, segment: &Segment) {
        segment.positions.iter().for_each(|&it| self.is_covered[it as usize] = true);
        self.update();
    }

    /// Caps the extreme values of a quantity, whose noise can hide a shift of many rows.
    pub fn tame(&mut self) {
        if self.is_rate {
            return;
        }
        let (mut values, last) = (self.values.clone(), self.values.len() - 1);
        let tail = (TAIL * last as f64) as usize;
        let [low, high] =
            [tail, last - tail].map(|rank| *values.select_nth_unstable_by(rank, f32::total_cmp).1);
        if low < high {
            self.values.iter_mut().for_each(|value| *value = value.clamp(low, high));
            self.all = self.values.iter().map(|&it| f64::from(it)).collect();
            self.update();
        }
    }

    /// Recomputes the baselines and leads. A baseline is the overall mean or that of the uncovered
    /// rows, whichever is harder to pass. Otherwise the rest of the table would be a segment too.
    fn update(&mut self) {
        let open = self.of_open(0..self.values.len() as u32).mean();
        self.baselines = [open.max(self.all.mean()), open.min(self.all.mean())];
        let unit = 1.0 / self.all.variance().sqrt().max(f64::MIN_POSITIVE);
        for side in self.sides() {
            let (baseline, unit) = (self.baselines[side], [unit, -unit][side]);
            let lead = |(&value, &is_covered): (&f32, &bool)| match is_covered {
                true => 0.0,
                false => ((f64::from(value) - baseline) * unit) as f32,
            };
            self.leads[side] = self.values.iter().zip(&self.is_covered).map(lead).collect();
        }
    }

    fn of_open(&self, positions: impl Iterator<Item = u32>) -> Moments {
        let open = positions.filter(|&it| !self.is_covered[it as usize]);
        open.map(|it| f64::from(self.values[it as usize])).collect()
    }

    pub fn overlaps_little(&self, segment: &Segment) -> bool {
        let covered = segment.positions.iter().filter(|&&it| self.is_covered[it as usize]).count();
        3 * covered <= segment.positions.len()
    }

    /// The standard errors that the best of all rules with this number of conditions seldom reaches
    /// by chance.
    pub fn luck(&self, conditions: usize) -> f64 {
        (luck_of_picking(1, self.choices) * conditions as f64).sqrt()
    }

    /// See [`Clusters::excess`].
    pub fn excess(&self, positions: impl Iterator<Item = u32>) -> f64 {
        self.clusters.as_ref().map_or(0.0, |it| it.excess(positions))
    }

    /// The standard errors by which some rows pass the baseline. Taking the larger of their own
    /// variance and the overall one keeps a few lucky rows from counting for much.
    fn standing(&self, positions: impl Iterator<Item = u32> + Clone, side: usize) -> f64 {
        let (rows, design_effect) = (self.of_open(positions.clone()), 1.0 + self.excess(positions));
        let lead = [1.0, -1.0][side] * (rows.mean() - self.baselines[side]);
        lead * (rows.count / design_effect / rows.variance().max(self.all.variance())).sqrt()
    }

    /// Whether the segment stands out among the held-out rows.
    pub fn is_confirmed(&self, segment: &Segment) -> bool {
        let held_out =
            segment.positions.iter().filter(|&&it| self.data.layout.folds[it as usize] == 0);
        let rows = self.of_open(held_out.clone().copied());
        // Without this floor, one row of a very rare class would confirm a segment.
        let is_fluke = self.is_rate && rows.count < 3.0;
        !is_fluke
            && self.standing(held_out.copied(), segment.side) > CONFIRMING
            && self.overlaps_little(segment)
    }

    /// Whether `segment`, which was found on all rows, may replace the `confirmed` one. It must
    /// hold in the held-out rows too, and either cover mostly the same rows or beat both
    /// `confirmed` and the luck of any search.
    pub fn may_replace(&self, segment: &Segment, confirmed: &Segment) -> bool {
        let shared =
            segment.positions.iter().filter(|it| confirmed.positions.binary_search(it).is_ok());
        let is_alike = 2 * shared.count() > segment.positions.len().max(confirmed.positions.len());
        let [standing, its_standing] =
            [segment, confirmed].map(|it| self.standing(it.positions.iter().copied(), it.side));
        self.is_confirmed(segment)
            && (is_alike || standing > self.luck(segment.conditions.len()).max(its_standing))
    }

    /// The standard errors by which a segment's rows lead the rows that a `wider` segment adds.
    pub fn contrast(&self, segment: &Segment, wider: &Segment) -> f64 {
        let leads = self.leads(segment.side);
        let [inside, all] = [segment, wider].map(|it| {
            Moments::from_iter(it.positions.iter().map(|&at| f64::from(leads[at as usize])))
        });
        let added = all.count - inside.count;
        let design_effect = 1.0 + self.excess(segment.positions.iter().copied());
        let error = (design_effect * all.variance() * added / (inside.count * all.count)).sqrt();
        if error > 0.0 && added >= LEAST_LEFT_OUT {
            (inside.mean() - all.mean()) / error
        } else {
            0.0
        }
    }
}
