//! Computes the derived columns of one path.

use std::ops::Range;

use super::derivation::{MICROS_PER_SECOND, place_of};
use super::series::{LastSeen, Recipe, Series};
use super::{Derived, Events, Measure, Path, Window};
use crate::table::{MICROS_PER_DAY, NULL_CODE};

pub struct Calculator {
    path: Path,
    pub(super) recipes: Vec<Recipe>,
    pub(super) windows: Vec<Window>,
    pub(super) formulas: Vec<Formula>,
}

/// A derived column, with the places of its recipe and its window.
pub(super) struct Formula {
    measure: Measure,
    input: usize,
    pub recipe: usize,
    pub window: usize,
}

/// The series of some entities' events, one for each recipe.
#[derive(Default)]
pub struct Prepared {
    entities: Range<usize>,
    series: Vec<Series>,
    starts: Vec<usize>,
    seen: LastSeen,
}

impl Calculator {
    pub fn new<'d>(path: &Path, columns: impl Iterator<Item = &'d Derived>) -> Self {
        let (mut recipes, mut windows) = (Vec::new(), Vec::new());
        let formula = |column: &Derived| Formula {
            measure: column.measure,
            input: column.input.unwrap_or(0),
            recipe: place_of(&mut recipes, Recipe::of(column, path)),
            window: place_of(&mut windows, column.window),
        };
        let formulas = columns.map(formula).collect();
        Self { path: path.clone(), recipes, windows, formulas }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The most bytes that [`Prepared`] takes for this number of events.
    pub fn prepared_bytes(&self, events: usize) -> usize {
        self.recipes.len() * Series::BYTES_PER_EVENT * events
    }

    pub fn prepare(&self, events: &Events, entities: Range<usize>, prepared: &mut Prepared) {
        if prepared.entities == entities {
            return;
        }
        let Prepared { series, seen, .. } = prepared;
        series.resize_with(self.recipes.len(), Series::default);
        for (series, recipe) in series.iter_mut().zip(&self.recipes) {
            crate::runtime::checkpoint();
            series.fill(recipe, events, entities.clone(), seen);
        }
        prepared.entities = entities;
    }

    pub fn compute_without_events(&self, values: &mut Vec<f64>) {
        values.extend(self.formulas.iter().map(|it| of_nothing(it.measure)));
    }

    /// Adds each column's value to `values`, for an entity that has been prepared, or for one without events.
    pub fn compute(
        &self,
        events: &Events,
        prepared: &mut Prepared,
        (entity, as_of): (Option<usize>, i64),
        values: &mut Vec<f64>,
    ) {
        let cutoff = self.path.cutoff(as_of);
        let before = entity.map_or(0..0, |it| events.before(it, cutoff));
        let Prepared { series, starts, .. } = prepared;
        series.resize_with(self.recipes.len(), Series::default);
        starts.clear();
        starts
            .extend(self.windows.iter().map(|&it| events.window_start(before.clone(), cutoff, it)));
        values.extend(self.formulas.iter().map(|it| {
            self.value(it, &series[it.recipe], events, starts[it.window]..before.end, as_of)
        }));
    }

    /// A column's value over the events of a window. NaN stands for NULL. `render/related.rs`
    /// computes the same in SQL.
    #[inline(always)]
    pub(super) fn value(
        &self,
        formula: &Formula,
        series: &Series,
        events: &Events,
        span: Range<usize>,
        as_of: i64,
    ) -> f64 {
        use Measure::*;
        let (measure, recipe) = (formula.measure, &self.recipes[formula.recipe]);
        if span.is_empty() {
            return of_nothing(measure);
        }
        let count = || match recipe {
            Recipe::Nothing => span.len() as f64,
            _ => series.count(&span).into(),
        };
        match (measure, recipe) {
            (Count, _) => count(),
            (Share, _) => count() / span.len() as f64,
            (Sum, Recipe::Totals(number, _)) => series.sum(&span) / number.scale,
            (Mean, Recipe::Totals(number, _)) => series.sum(&span) / count() / number.scale,
            (Distinct | ActiveDays, _) => series.distinct(&span).into(),
            (Age, _) => days_since(series.greatest(&span), as_of),
            (_, Recipe::Extremes(_, sign)) => sign * series.greatest(&span),
            (Value, _) => last_label(events, formula.input, span),
            _ if count() == 0.0 => f64::NAN,
            (Last, _) => last_number(series, events, formula.input, span),
            (_, Recipe::Nothing) => {
                self.pace(measure, events, [span.start, span.end - 1], count(), as_of)
            }
            _ => self.pace(measure, events, series.outer_matches(&span), count(), as_of),
        }
    }

    /// The measures that follow from the ages of the first and the last of `count` events.
    fn pace(
        &self,
        measure: Measure,
        events: &Events,
        outer: [usize; 2],
        count: f64,
        as_of: i64,
    ) -> f64 {
        let (cutoff, unit) =
            (self.path.cutoff(as_of), i64::from(self.path.unit) * MICROS_PER_SECOND);
        let [first, last] = outer.map(|it| (cutoff.saturating_sub(events.times[it]) / unit) as f64);
        let over = |top: f64, bottom: f64| if bottom == 0.0 { f64::NAN } else { top / bottom };
        match measure {
            Measure::SinceFirst => first,
            Measure::SinceLast => last,
            Measure::MeanGap => over(first - last, count - 1.0),
            Measure::Overdue => over(last * (count - 1.0), first - last),
            _ => count / (first + 1.0),
        }
    }
}

#[inline]
fn of_nothing(measure: Measure) -> f64 {
    use Measure::{ActiveDays, Count, Distinct, Sum};
    if matches!(measure, Count | Sum | Distinct | ActiveDays) { 0.0 } else { f64::NAN }
}

/// The whole days from a date to `as_of`. A date at or after `as_of`, such as that of a later
/// cancellation, was not known then and gives NULL.
fn days_since(micros: f64, as_of: i64) -> f64 {
    match micros.is_nan() || micros as i64 >= as_of {
        true => f64::NAN,
        false => (as_of.saturating_sub(micros as i64) / MICROS_PER_DAY) as f64,
    }
}

/// The number of the latest matching event, or the greatest of several at that time. `span` must
/// have a match.
fn last_number(series: &Series, events: &Events, input: usize, span: Range<usize>) -> f64 {
    let [_, last] = series.outer_matches(&span);
    let tied = (span.start..=last).rev().take_while(|&it| events.times[it] == events.times[last]);
    let matches = tied.filter(|&it| series.count(&(it..it + 1)) > 0);
    matches.map(|it| events.numbers(input)[it]).fold(f64::NAN, f64::max)
}

/// A lookup has one row, unless its key is no longer unique. Then the last label in byte order is taken, as in SQL.
fn last_label(events: &Events, input: usize, span: Range<usize>) -> f64 {
    let codes = events.codes(input)[span].iter().filter(|&&it| it != NULL_CODE);
    let last = codes.max_by_key(|&&it| events.labels(input).map(|labels| labels.get(it)));
    last.map_or(f64::NAN, |&it| it.into())
}
