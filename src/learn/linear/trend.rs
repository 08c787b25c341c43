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
/// A shift in the very last rows comes after all `ORIGINS`. It is looked for in one more forecast, from
/// `LAST_ORIGIN` on, in which the latest level must save the share `SAVED_AFTER_SHIFT` of the loss.
const LAST_ORIGIN: f64 = 0.985;
const SAVED_AFTER_SHIFT: f64 = 0.6;
/// For the forecast from `LAST_ORIGIN`, periods also start at the last 24th, 48th and 96th of the earlier rows.
const HALVED: [usize; 3] = [24, 48, 96];
const SWEEPS: usize = 12;
/// Fewer rows cannot tell one forecast from another, nor fewer pairs that a column follows the time.
const LEAST_ROWS: usize = 20;
const MOST_FOLLOWERS: usize = 4;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Forecast {
    pub has_slope: bool,
    /// Whether rules may test the time, and so carry the latest level forward.
    pub has_level: bool,
    /// Whether the pilot does without the time's month.
    pub is_seasonless: bool,
    /// The columns that rules must not test.
    pub misleading: Vec<usize>,
}

impl Forecast {
    /// With neither term, with the level, with the slope, and with both.
    fn numbered(number: usize) -> Self {
        Self { has_slope: number >= 2, has_level: number % 2 == 1, ..Self::default() }
    }
}

pub struct Forecaster<'a> {
    pilot: &'a Pilot<'a>,
    line: Line,
    /// By row, and the rows that have a time, by rising time.
    times: Vec<f64>,
    order: Vec<usize>,
    /// One more term must save this share of the loss.
    least_gain: f64,
    control: &'a Control,
}

impl<'a> Forecaster<'a> {
    pub fn new(pilot: &'a Pilot, line: Line, tuning: &Tuning, control: &'a Control) -> Self {
        let times = Vec::from_iter(line.distances(&pilot.table));
        let cells = &pilot.table.columns[line.slope.column].cells;
        let mut order = Vec::from_iter((0..times.len()).filter(|&row| cells.key(row).is_some()));
        order.sort_unstable_by(|&a, &b| times[a].total_cmp(&times[b]).then(a.cmp(&b)));
        let least_gain = tuning.forecast_gain + 4.0 / ((1.0 - ORIGINS[0]) * order.len() as f64);
        Self { pilot, line, times, order, least_gain, control }
    }

    /// Whether a time that is not `order_by` deserves a slope. Rules may test such a time either way.
    pub fn has_trend(&self) -> Result<bool> {
        let losses = self.losses(&[Forecast::numbered(0), Forecast::numbered(2)])?;
        if !self.beats(&losses[1], &losses[0]) {
            return Ok(false);
        }
        Ok(self.beats(&losses[1], &self.losses(&[Forecast::numbered(1)])?[0]))
    }

    /// The best way to forecast along the column of `order_by`. The `asked` columns are never misleading.
    pub fn best(&self, asked: &[usize]) -> Result<Forecast> {
        let all = [0, 1, 2, 3].map(Forecast::numbered);
        let mut losses = self.losses(&all)?;
        let better = |plain: usize, more: usize| {
            if self.beats(&losses[more], &losses[plain]) { more } else { plain }
        };
        let chosen = better(better(0, 1), better(2, 3));
        let (mut best, mut least) = (all[chosen].clone(), losses[chosen].clone());
        // A slope may only make up for the part of a shift that months have taken.
        if best.has_slope && self.pilot.has_months() {
            let level = Forecast { is_seasonless: true, ..Forecast::numbered(1) };
            if !self.beats(&least, &self.losses(&[level])?[0]) {
                (best, least) = (Forecast::numbered(1), losses.swap_remove(1));
            }
        }
        for column in self.followers().filter(|it| !asked.contains(it)).take(MOST_FOLLOWERS) {
            let without =
                Forecast { misleading: [&best.misleading[..], &[column]].concat(), ..best.clone() };
            let losses = self.losses(std::slice::from_ref(&without))?.remove(0);
            if self.beats(&losses, &least) {
                (best, least) = (without, losses);
            }
        }
        best.has_level = best.has_level || self.has_shifted(&best)?;
        Ok(best)
    }

    /// Whether the very last rows are far from a forecast without the level, and much nearer to one with it.
    fn has_shifted(&self, flat: &Forecast) -> Result<bool> {
        let period = [self.time_at(LAST_ORIGIN), f64::INFINITY];
        let tested = self.order.iter().filter(|&&row| self.times[row] >= period[0]).count();
        if tested < LEAST_ROWS / 2 || tested == self.order.len() {
            return Ok(false);
        }
        let level = Forecast { has_level: true, ..flat.clone() };
        Ok(self.loss(&level, period, &HALVED)?
            < (1.0 - SAVED_AFTER_SHIFT) * self.loss(flat, period, &[])?)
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

    /// Whether the `own` losses are lower in most periods, and clearly lower in the latest and in all together.
    fn beats(&self, own: &[f64], other: &[f64]) -> bool {
        let wins = own.iter().zip(other).filter(|(own, other)| own < other).count();
        let is_clear = |from: usize| {
            let [own, other] = [own, other].map(|it| it[from..].iter().sum::<f64>());
            own < (1.0 - self.least_gain) * other
        };
        2 * wins > own.len() && is_clear(own.len() - 1) && is_clear(0)
    }

    fn time_at(&self, share: f64) -> f64 {
        let row = self.order.get((share * self.order.len() as f64) as usize);
        row.map_or(f64::INFINITY, |&row| self.times[row])
    }

    /// For each forecast, its loss in each period that has earlier rows.
    fn losses(&self, forecasts: &[Forecast]) -> Result<Vec<Vec<f64>>> {
        let periods =
            ORIGINS.array_windows().map(|it: &[f64; 2]| it.map(|share| self.time_at(share)));
        let can_test = |&[start, end]: &[f64; 2]| {
            self.order.len() >= LEAST_ROWS && self.time_at(0.0) < start && start < end
        };
        let periods = Vec::from_iter(periods.filter(can_test));
        let of_forecast =
            |forecast| periods.par_iter().map(|&period| self.loss(forecast, period, &[])).collect();
        forecasts.par_iter().map(of_forecast).collect()
    }

    fn loss(&self, forecast: &Forecast, [start, end]: [f64; 2], finer: &[usize]) -> Result<f64> {
        let Self { pilot, times, order, .. } = self;
        let earlier = order.partition_point(|&row| times[row] < start);
        let ranks = (1..PERIODS).map(|it| it * earlier / PERIODS);
        let ranks = ranks.chain(finer.iter().map(|it| earlier - earlier.div_ceil(*it)));
        let starts = Vec::from_iter(ranks.map(|rank| times[order[rank]]));
        let period = |time: &f64| starts.partition_point(|start| start <= time) as u8;
        let periods = forecast.has_level.then(|| Vec::from_iter(times.iter().map(period)));
        let mut weights = vec![0.0; times.len()];
        order[..earlier].iter().for_each(|&row| weights[row] = pilot.weights[row]);
        let lines = &[self.line][..usize::from(forecast.has_slope)];
        let bins = Vec::from_iter(periods.as_deref().into_iter().chain(pilot.bins(
            lines,
            &forecast.misleading,
            !forecast.is_seasonless,
        )));
        let fit = pilot.fit_bins(lines, &bins, &weights, SWEEPS, self.control)?;
        let tested = order[earlier..].iter().take_while(|&&row| times[row] < end);
        Ok(tested.map(|&row| pilot.loss(row, fit.scores[row])).sum())
    }
}
