//! The derived columns that are tried.

use super::derivation::SECONDS_PER_DAY;
use super::{Condition, Derived, Events, InputKind, Measure, Path, Window};

const LATEST: [Window; 3] = [Window::Latest(1), Window::Latest(3), Window::Latest(10)];
/// Under a condition, only this many numeric inputs are summed: the first ones.
pub const SUMMED_UNDER_CONDITION: usize = 3;

/// The candidates of one path.
pub struct Candidates<'a> {
    pub place: usize,
    pub path: &'a Path,
    pub events: &'a Events,
    pub spans: &'a [u32],
}

impl Candidates<'_> {
    /// All events, and then the spans from the shortest on.
    fn windows(&self) -> impl Iterator<Item = Window> + Clone {
        [Window::All].into_iter().chain(self.spans.iter().copied().map(Window::Seconds))
    }

    /// At most four of the windows, for the measures that are costly.
    pub fn few_windows(&self) -> Vec<Window> {
        let spans = self.spans.iter().rev().skip(usize::from(self.spans.len() > 3));
        let spans = spans.step_by(self.spans.len().div_ceil(4).max(1)).take(3);
        [Window::All].into_iter().chain(spans.copied().map(Window::Seconds)).collect()
    }

    fn latest(&self) -> impl Iterator<Item = Window> + Clone {
        LATEST.into_iter().filter(|_| !self.path.times.is_empty())
    }

    pub fn inputs(&self, is_wanted: fn(InputKind) -> bool) -> impl Iterator<Item = usize> {
        (0..self.path.inputs.len())
            .filter(move |&it| is_wanted(self.path.inputs[it].kind) && self.events.has(it))
    }

    /// The candidates without conditions. Of columns that tell equally much the first is chosen, so
    /// the simplest come first.
    pub fn plain(&self) -> Vec<Derived> {
        use Measure::*;
        let mut columns = Vec::new();
        let mut add = |measure, input, windows: &mut dyn Iterator<Item = Window>| {
            columns.extend(windows.map(|window| Derived::new(self.place, measure, input, window)));
        };
        let all = || [Window::All].into_iter();
        let labels = self.inputs(InputKind::is_label);
        if self.path.is_lookup() {
            self.inputs(InputKind::is_number)
                .chain(labels)
                .for_each(|it| add(Value, Some(it), &mut all()));
        } else {
            add(Count, None, &mut self.windows());
            if !self.path.times.is_empty() {
                for measure in [SinceLast, SinceFirst, MeanGap, Overdue, Rate] {
                    add(measure, None, &mut all());
                }
                let has_days = |it: &Window| !matches!(*it, Window::Seconds(..=SECONDS_PER_DAY));
                add(ActiveDays, None, &mut self.windows().filter(has_days));
            }
            for input in self.inputs(InputKind::is_number).map(Some) {
                add(Sum, input, &mut self.windows().chain(self.latest().take(1)));
                add(Mean, input, &mut self.windows().chain(self.latest()));
                add(Least, input, &mut self.few_windows().into_iter());
                add(Greatest, input, &mut self.few_windows().into_iter());
            }
            for input in labels.filter(|&it| self.events.labels(it).is_some_and(|it| it.len() > 2))
            {
                add(Distinct, Some(input), &mut self.few_windows().into_iter());
            }
        }
        self.inputs(|it| matches!(it, InputKind::Date(_)))
            .for_each(|it| add(Age, Some(it), &mut all()));
        columns
    }

    pub fn under(&self, conditions: &[Condition]) -> Vec<Derived> {
        let column = |measure, input, window| Derived {
            conditions: conditions.to_vec(),
            ..Derived::new(self.place, measure, input, window)
        };
        let mut columns = Vec::from_iter(self.windows().map(|it| column(Measure::Count, None, it)));
        columns
            .extend(self.windows().chain(self.latest()).map(|it| column(Measure::Share, None, it)));
        columns
            .extend(self.latest().take(1).map(|_| column(Measure::SinceLast, None, Window::All)));
        for input in self.inputs(InputKind::is_number).take(SUMMED_UNDER_CONDITION) {
            columns.extend(
                self.few_windows().into_iter().map(|it| column(Measure::Sum, Some(input), it)),
            );
            columns.extend(
                self.few_windows().into_iter().map(|it| column(Measure::Mean, Some(input), it)),
            );
            columns.extend(
                self.latest().take(1).map(|_| column(Measure::Last, Some(input), Window::All)),
            );
        }
        columns
    }
}
