//! What the pilot's forecasts of later rows say about the time: whether there is a trend, whether the
//! latest level holds, and whether a column that only follows the time misleads.

use rayon::prelude::*;

use super::{Line, pilot::Pilot};
use crate::learn::Tuning;
use crate::runtime::Control;
use crate::table::Terms;
use crate::task::Result;

/// The shares of the rows at which forecasts start, and end. Each covers the rows up to the next.
const ORIGINS: [f64; 4] = [0.52, 0.68, 0.84, 1.0];
/// The rows before a forecast are cut into so many periods. The level of the last one goes on.
const PERIODS: usize = 12;
const SWEEPS: usize = 12;
/// Fewer rows cannot tell one forecast from another, nor fewer pairs that a column follows the time.
const LEAST_ROWS: usize = 20;
const MOST_FOLLOWERS: usize = 4;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Forecast {
    pub has_slope: bool,
    /// Whether rules may test the time, and so carry the latest level forward.
    pub has_level: bool,
    /// The columns that rules must not test.
    pub misleading: Vec<usize>,
}

impl Forecast {
    /// With neither term, with the level, with the slope, and with both.
    fn numbered(number: usize) -> Self {
        Self { has_slope: number >= 2, has_level: number % 2 == 1, misleading: Vec::new() }
    }
}

pub struct Forecaster<'a> {
    pilot: &'a Pilot<'a>,
    line: Line,
    /// By row, and the rows by rising time.
    times: Vec<f64>,
    order: Vec<usize>,
    /// One more term must save this share of the loss.
    least_gain: f64,
    control: &'a Control,
}

impl<'a> Forecaster<'a> {
    pub fn new(pilot: &'a Pilot, line: Line, tuning: &Tuning, control: &'a Control) -> Self {
        let times = Vec::from_iter(line.distances(&pilot.table));
        let mut order = Vec::from_iter(0..times.len());
        order.sort_unstable_by(|&a, &b| times[a].total_cmp(&times[b]).then(a.cmp(&b)));
        let least_gain = tuning.forecast_gain + 4.0 / ((1.0 - ORIGINS[0]) * times.len() as f64);
        Self { pilot, line, times, order, least_gain, control }
    }

    /// For a time that training has only noticed, and that rules test anyway.
    pub fn has_trend(&self) -> Result<bool> {
        let losses = self.losses(&[Forecast::numbered(0), Forecast::numbered(2)])?;
        if !self.beats(&losses[1], &losses[0]) {
            return Ok(false);
        }
        Ok(self.beats(&losses[1], &self.losses(&[Forecast::numbered(1)])?[0]))
    }

    /// For the column of `order_by`. The `asked` columns are never misleading.
    pub fn best(&self, asked: &[usize]) -> Result<Forecast> {
        let all = [0, 1, 2, 3].map(Forecast::numbered);
        let mut losses = self.losses(&all)?;
        let better = |plain: usize, more: usize| {
            if self.beats(&losses[more], &losses[plain]) { more } else { plain }
        };
        let chosen = better(better(0, 1), better(2, 3));
        let (mut best, mut least) = (all[chosen].clone(), losses.swap_remove(chosen));
        for column in self.followers().filter(|it| !asked.contains(it)).take(MOST_FOLLOWERS) {
            let without =
                Forecast { misleading: [&best.misleading[..], &[column]].concat(), ..best.clone() };
            let losses = self.losses(std::slice::from_ref(&without))?.remove(0);
            if self.beats(&losses, &least) {
                (best, least) = (without, losses);
            }
        }
        Ok(best)
    }

    /// The columns that have one value at each time. Rules can learn the luck of single periods from them.
    fn followers(&self) -> impl Iterator<Item = usize> {
        let pairs = self.order.array_windows().filter(|&&[a, b]| self.times[a] == self.times[b]);
        let is_known = pairs.clone().count() >= LEAST_ROWS;
        self.pilot.stepped_columns().filter(move |&column| {
            let terms = Terms::new(&self.pilot.table.columns[column]);
            is_known && pairs.clone().all(|&[a, b]| terms.of(a) == terms.of(b))
        })
    }

    /// It must do better in most periods, and clearly so in the latest and in all together.
    fn beats(&self, own: &[f64], other: &[f64]) -> bool {
        let wins = own.iter().zip(other).filter(|(own, other)| own < other).count();
        let is_clear = |from: usize| {
            let [own, other] = [own, other].map(|it| it[from..].iter().sum::<f64>());
            own < (1.0 - self.least_gain) * other
        };
        2 * wins > own.len() && is_clear(own.len() - 1) && is_clear(0)
    }

    fn time_at(&self, share: f64) -> f64 {
        let row = self.order.get((share * self.times.len() as f64) as usize);
        row.map_or(f64::INFINITY, |&row| self.times[row])
    }

    /// For each forecast, its loss in each period that has earlier rows.
    fn losses(&self, forecasts: &[Forecast]) -> Result<Vec<Vec<f64>>> {
        let periods =
            ORIGINS.array_windows().map(|it: &[f64; 2]| it.map(|share| self.time_at(share)));
        let can_test = |&[start, end]: &[f64; 2]| {
            self.times.len() >= LEAST_ROWS && self.time_at(0.0) < start && start < end
        };
        let periods = Vec::from_iter(periods.filter(can_test));
        let of_forecast =
            |forecast| periods.par_iter().map(|&period| self.loss(forecast, period)).collect();
        forecasts.par_iter().map(of_forecast).collect()
    }

    fn loss(&self, forecast: &Forecast, [start, end]: [f64; 2]) -> Result<f64> {
        let Self { pilot, times, order, .. } = self;
        let earlier = order.partition_point(|&row| times[row] < start);
        let starts = Vec::from_iter((1..PERIODS).map(|it| times[order[it * earlier / PERIODS]]));
        let period = |time: &f64| starts.partition_point(|start| start <= time) as u8;
        let periods = forecast.has_level.then(|| Vec::from_iter(times.iter().map(period)));
        let weight = |(&time, &weight): (&f64, &f32)| if time < start { weight } else { 0.0 };
        let weights = Vec::from_iter(times.iter().zip(&pilot.weights).map(weight));
        let lines = &[self.line][..usize::from(forecast.has_slope)];
        let bins = Vec::from_iter(
            periods.as_deref().into_iter().chain(pilot.bins(lines, &forecast.misleading)),
        );
        let fit = pilot.fit_bins(lines, &bins, &weights, SWEEPS, self.control)?;
        let tested = order[earlier..].iter().take_while(|&&row| times[row] < end);
        Ok(tested.map(|&row| pilot.loss(row, fit.scores[row])).sum())
    }
}
