//! Checks a derivation that was read from a header, which users can edit or forge.

use std::collections::HashSet;

use super::derivation::{MAX_PATHS, MAX_STEPS};
use super::{Condition, Derivation, Derived, Input, InputKind, Measure, Path, Step, Window};
use crate::table::{ColumnSpec, Kind};

impl Derivation {
    /// Whether the engine can rely on a derivation that came from outside, for a model with these
    /// columns.
    pub fn is_valid(&self, specs: &[ColumnSpec]) -> bool {
        let mut names = HashSet::new();
        let is_column = |column: &Derived| {
            self.paths.get(column.path).is_some_and(|path| {
                let is_it = |it: &ColumnSpec| {
                    it.name == column.name && it.kind == Kind::Scalar(column.scalar(path))
                };
                column.is_valid(path) && specs.iter().any(is_it)
            })
        };
        self.paths.len() <= MAX_PATHS
            && !self.entity.is_empty()
            && !self.columns.is_empty()
            && self.paths.iter().all(|it| it.is_valid(self.as_of.is_some()))
            && self.columns.iter().all(|it| names.insert(&it.name) && is_column(it))
    }
}

impl Path {
    fn is_valid(&self, has_as_of: bool) -> bool {
        let is_name = |name: &String| !name.is_empty() && !name.contains('\0');
        let is_column = |step: usize, name: &String| step < self.steps.len() && is_name(name);
        let is_step = |(place, step): (usize, &Step)| {
            step.from < place.max(1)
                && !step.columns.is_empty()
                && step.columns.len() == step.from_columns.len()
                && step.columns.iter().chain(&step.from_columns).all(is_name)
                && [&step.table.schema, &step.table.name].into_iter().all(is_name)
        };
        let is_input = |input: &Input| {
            is_column(input.step, &input.column)
                && (-280..=280).contains(&input.kind.decimals())
                && (has_as_of || !matches!(input.kind, InputKind::Date(_)))
        };
        (1..=MAX_STEPS).contains(&self.steps.len())
            && self.steps.iter().enumerate().all(is_step)
            && self.times.iter().all(|it| has_as_of && is_column(it.step, &it.column))
            && self.unit > 0
            && self.inputs.iter().all(is_input)
    }
}

impl Derived {
    fn is_valid(&self, path: &Path) -> bool {
        use Measure::*;
        if self.inputs().any(|it| it >= path.inputs.len()) {
            return false;
        }
        let (kind, has_time) = (self.input.map(|it| path.inputs[it].kind), !path.times.is_empty());
        let (is_whole, is_plain) = (self.window == Window::All, self.conditions.is_empty());
        let has_span = !matches!(self.window, Window::Latest(_));
        let fits = match self.measure {
            Count | Share => kind.is_none(),
            Sum | Mean => kind.is_some_and(InputKind::is_number),
            Last => has_time && kind.is_some_and(InputKind::is_number),
            Least | Greatest => is_plain && kind.is_some_and(InputKind::is_number),
            Distinct => is_plain && has_span && kind.is_some_and(InputKind::is_label),
            ActiveDays => is_plain && has_span && has_time && kind.is_none(),
            SinceFirst | SinceLast | MeanGap | Overdue | Rate => has_time && kind.is_none(),
            Value => is_plain && kind.is_some_and(|it| it.is_number() || it.is_label()),
            Age => is_plain && matches!(kind, Some(InputKind::Date(_))),
        };
        let is_condition =
            |it: &Condition| path.inputs[it.input].kind.is_label() && !it.label.contains('\0');
        fits && (has_time || is_whole)
            && !matches!(self.window, Window::Latest(0 | 1001..))
            && self.conditions.iter().all(is_condition)
            && !self.name.is_empty()
            && !self.name.contains('\0')
    }
}
