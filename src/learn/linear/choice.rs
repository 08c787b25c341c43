//! Which columns get a slope, and with what weight.

use super::line::{Line, Reach};
use super::pilot::Pilot;
use super::trend::{Forecast, Forecaster};
use super::{Linear, exposure};
use crate::diagnose::is_event;
use crate::learn::Tuning;
use crate::model::{MAX_SLOPES, Method, Model, Slope};
use crate::objective::Link;
use crate::runtime::Control;
use crate::table::{Column, Scaling};
use crate::task::{InputError, Result, Task};

/// The rows of the pilot that chooses, and of the one that measures a slope which goes on beyond them.
const CHOOSING_ROWS: usize = 4096;
const MEASURING_ROWS: usize = 32_768;
const SWEEPS: usize = 60;
/// A bounded slope is preferred if its loss is within this factor of the unbounded one's.
const TIE: f64 = 1.01;
/// A column is smooth if it has at least 24 distinct values among its first 256 rows.
const SMOOTH: [usize; 2] = [24, 256];
const MOST_SMOOTH: usize = 4;
/// Without `order_by`, a table needs this many rows for a time column to be tested for a trend.
const LEAST_ROWS: usize = 200;

impl Linear {
    pub fn choose(task: &Task, tuning: &Tuning, control: &Control) -> Result<Self> {
        let (table, options) = (task.table, task.options);
        let mut linear = Self::without_lines(task)?;
        let mut lines = asked_lines(task)?;
        let is_free = options.method == Method::Weighted && task.classes.len() <= 2;
        let room = match &options.linear {
            Some(asked) if asked.is_empty() => 0,
            _ => options.max_rules.map_or(MAX_SLOPES, |it| MAX_SLOPES.min(it as usize - 1)),
        };
        let time = time_column(task)
            .filter(|&it| is_free && (room > 0 || table.columns[it].spec.is_order));
        let mut smooth = if is_free && options.linear.is_none() {
            smooth_columns(task, time, tuning)
        } else {
            Vec::new()
        };
        let mut chooser = None;
        if time.is_some() || !smooth.is_empty() {
            let hidden = Vec::from_iter(linear.hidden.iter().copied().chain(time));
            let pilot = &*chooser.insert(Pilot::new(
                task,
                CHOOSING_ROWS,
                linear.exposure,
                &hidden,
                control,
            )?);
            if let Some(line) = time.and_then(|it| Line::new(table, it, Reach::OneSpan, None)) {
                let (column, forecaster) =
                    (line.slope.column, Forecaster::new(pilot, line, tuning, control));
                let forecast = if table.columns[column].spec.is_order {
                    let asked =
                        lines.iter().map(|it| it.slope.column).chain(task.scaled.iter().copied());
                    forecaster.best(&Vec::from_iter(asked))?
                } else {
                    Forecast { has_slope: forecaster.has_trend()?, ..Forecast::default() }
                };
                linear.hidden.extend(&forecast.misleading);
                linear.misleading.clone_from(&forecast.misleading);
                smooth.retain(|it| !forecast.misleading.contains(&it.slope.column));
                let is_new = lines.iter().all(|it| it.slope.column != column);
                let has_slope = forecast.has_slope && is_new && lines.len() < room;
                // Where the slope that would do best is not allowed, the latest level is the next best.
                let has_level = forecast.has_level || forecast.has_slope && is_new && !has_slope;
                linear.hidden.retain(|&it| it != column || !has_level);
                lines.extend(has_slope.then_some(line));
            }
            let worthy = worthy_lines(pilot, &lines, smooth, tuning, control)?;
            lines.extend(worthy.into_iter().take(room.saturating_sub(lines.len())));
        }
        linear.measure(task, lines, chooser, control)
    }

    /// The slopes that a model has, measured on the task's rows.
    pub fn again(
        task: &Task,
        model: &Model,
        misleading: &[String],
        control: &Control,
    ) -> Result<Self> {
        let line = |(.., slope): (_, _, &Slope)| {
            let reach = match slope.is_bounded {
                false => Reach::Unbounded,
                true if time_column(task) == Some(slope.column) => Reach::OneSpan,
                true => Reach::Flat,
            };
            let line = Line::new(task.table, slope.column, reach, Some(slope.center))
                .map_or(*slope, |it| it.slope);
            // Only a trend moves its bounds, so that every other term stays word for word.
            Line {
                slope: if reach == Reach::OneSpan {
                    line
                } else {
                    Slope { range: slope.range, ..line }
                },
            }
        };
        let lines = model.sloped().filter(|_| task.classes.len() <= 2).map(line).collect();
        let mut linear = Self::without_lines(task)?;
        // These have no rules, and must not take a part of the slope.
        linear.hidden.extend(
            (0..task.table.columns.len())
                .filter(|&it| misleading.contains(&task.table.columns[it].spec.name)),
        );
        linear.measure(task, lines, None, control)
    }

    fn without_lines(task: &Task) -> Result<Self> {
        let exposure = exposure(task)?;
        let order = task.table.columns.iter().position(|it| it.spec.is_order);
        Ok(Self {
            exposure,
            hidden: exposure.into_iter().chain(order).collect(),
            ..Self::default()
        })
    }

    fn measure(
        mut self,
        task: &Task,
        mut lines: Vec<Line>,
        chooser: Option<Pilot>,
        control: &Control,
    ) -> Result<Self> {
        if lines.is_empty() {
            return Ok(self);
        }
        // Within the range of the rows, rules make up for a rough slope.
        let time = time_column(task);
        let goes_on = lines.iter().any(|it| !it.slope.is_bounded || Some(it.slope.column) == time);
        let rows = if goes_on { MEASURING_ROWS } else { CHOOSING_ROWS };
        let pilot = match chooser.filter(|it| it.table.rows >= rows.min(task.table.rows)) {
            Some(pilot) => pilot,
            None => Pilot::new(
                task,
                rows,
                self.exposure,
                &Vec::from_iter(self.hidden.iter().copied().chain(time)),
                control,
            )?,
        };
        let bins = Vec::from_iter(pilot.bins(&lines, &self.hidden, true));
        let sweeps = if goes_on { SWEEPS } else { SWEEPS / 4 };
        let fitted = |lines: &[Line], weights: &[f32]| {
            pilot.fit_bins(lines, &bins, weights, sweeps, control)
        };
        let (mut fit, mut weights) = (fitted(&lines, &pilot.weights)?, pilot.weights.clone());
        // A slip such as 999999 would flatten the slope, unless the target goes along with it.
        for index in 0..lines.len() {
            let line = lines[index];
            let tame = (!line.slope.is_bounded).then(|| line.tamed(task.table));
            let Some(tame) = tame.flatten() else { continue };
            let mut others = lines.clone();
            others[index] = tame;
            let loss = pilot.total_loss(&fitted(&others, &pilot.weights)?.scores);
            if loss < TIE * pilot.total_loss(&fit.scores) {
                let reach = tame.slope.reach(task.table.columns[tame.slope.column].spec.keys());
                let rows = weights.iter_mut().zip(line.distances(&pilot.table));
                rows.filter(|it| it.1.abs() > 2.0 * reach).for_each(|it| *it.0 = 0.0);
                (fit, lines) = (fitted(&others, &weights)?, others);
            }
        }
        let weighted = |(line, weight): (Line, f64)| {
            let is_allowed =
                weight.is_finite() && task.monotone.allows_slope(line.slope.column, weight);
            (line, if is_allowed { format!("{weight:.4e}").parse().unwrap_or(0.0) } else { 0.0 })
        };
        self.lines = lines.into_iter().zip(fit.weights).map(weighted).collect();
        Ok(self)
    }
}

/// A column that does not vary in these rows has no slope to measure.
fn asked_lines(task: &Task) -> Result<Vec<Line>> {
    let (table, mut lines) = (task.table, Vec::<Line>::new());
    for name in task.options.linear.iter().flatten() {
        if let classes @ 3.. = task.classes.len() {
            return Err(InputError::NeedsOneScore {
                option: "linear",
                target: task.target.clone(),
                classes,
            }
            .into());
        }
        let fits = |it: &Column| {
            it.spec.name == *name
                && Slope::fits(&it.spec)
                && task.options.exposure.as_ref() != Some(name)
        };
        let column = table.columns.iter().position(fits);
        let column = column
            .ok_or_else(|| InputError::NotNumbers { option: "linear", column: name.clone() })?;
        if lines.iter().all(|it| it.slope.column != column) {
            lines.extend(Line::new(table, column, Reach::Unbounded, None));
        }
    }
    Ok(lines)
}

/// The column of `order_by`. Without that option a quantity takes a column of event times, the first by name.
fn time_column(task: &Task) -> Option<usize> {
    let columns = task.table.columns.iter().enumerate().filter(|it| Slope::fits(&it.1.spec));
    let found = match &task.options.order_by {
        Some(name) => columns.clone().find(|it| it.1.spec.name == *name),
        None if task.objective.is_none() || task.table.rows < LEAST_ROWS => None,
        None => {
            let times =
                columns.filter(|&(index, it)| is_event(it) && !task.scaled.contains(&index));
            times.min_by_key(|(_, it)| (!it.spec.keys().has_calendar(), &it.spec.name))
        }
    };
    found.map(|it| it.0)
}

/// The columns with many values that go far along with a quantity, the closest first.
fn smooth_columns(task: &Task, time: Option<usize>, tuning: &Tuning) -> Vec<Line> {
    let is_plain = task.options.max_conditions != Some(1) && !task.options.has_limits();
    if !is_plain
        || task.table.rows < tuning.smooth_rows
        || task.objective.is_none_or(|it| it.link() == Link::Log)
    {
        return Vec::new();
    }
    let closeness = |(index, Column { spec, cells }): (usize, &Column)| {
        let is_free = spec.scaling == Scaling::Interval
            && spec.keys().is_number()
            && !spec.is_order
            && Some(index) != time
            && !task.scaled.contains(&index)
            // Monotone rules could not take anything back where the line is too steep.
            && !task.monotone.binds(index);
        let rows = if is_free { task.table.rows.min(SMOOTH[1]) } else { 0 };
        let mut pairs = Vec::from_iter(
            (0..rows)
                .filter_map(|row| Some([spec.keys().number(cells.key(row)?), task.values[row]])),
        );
        let means =
            [0, 1].map(|side| pairs.iter().map(|it| it[side]).sum::<f64>() / pairs.len() as f64);
        let product = |a: usize, b: usize| {
            pairs.iter().map(|it| (it[a] - means[a]) * (it[b] - means[b])).sum::<f64>()
        };
        let closeness = product(0, 1) / product(0, 0) * (product(0, 1) / product(1, 1));
        let is_complete = 10 * pairs.len() >= 9 * rows;
        pairs.sort_unstable_by(|a, b| a[0].total_cmp(&b[0]));
        pairs.dedup_by_key(|it| it[0]);
        (is_complete && pairs.len() >= SMOOTH[0] && closeness >= tuning.smooth_closeness)
            .then_some((closeness, index))
    };
    let mut found = Vec::from_iter(task.table.columns.iter().enumerate().filter_map(closeness));
    found.sort_by(|a, b| {
        b.0.total_cmp(&a.0)
            .then_with(|| task.table.columns[a.1].spec.name.cmp(&task.table.columns[b.1].spec.name))
    });
    found
        .into_iter()
        .take(MOST_SMOOTH)
        .filter_map(|it| Line::new(task.table, it.1, Reach::Flat, None))
        .collect()
}

/// The `smooth` lines whose effect is straight, and large beside the noise. Rules would need many steps for it.
fn worthy_lines(
    pilot: &Pilot,
    chosen: &[Line],
    smooth: Vec<Line>,
    tuning: &Tuning,
    control: &Control,
) -> Result<Vec<Line>> {
    let mut worthy = Vec::new();
    for line in smooth {
        let lines = [&[line][..], chosen, &worthy].concat();
        let fit = pilot.fit(&lines, &pilot.weights, SWEEPS / 4, control)?;
        let [left, bend] = pilot.bend(&fit, &line);
        let effect = pilot.total_loss(&pilot.without_line(&fit, &line, fit.weights[0])) - left;
        worthy.extend(
            (effect > tuning.smooth_effect * left && bend < tuning.smooth_bend * effect)
                .then_some(line),
        );
    }
    Ok(worthy)
}
