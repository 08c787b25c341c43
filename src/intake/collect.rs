//! The first stage: rows arrive, and are kept within `max_rows` and the memory budget.

use super::occurrences::Occurrences;
use super::sampler::Sampler;
use super::{Collected, RowCounts, Sample, Stage, class_of};
use crate::diagnose::TargetRule;
use crate::runtime::{self, Control};
use crate::table::{Cell, Column, ColumnSpec, Table};
use crate::task::{InputError, MAX_CLASSES, Options, Result};

/// Fewer rows are not worth thinning out before all have come.
const LEAST_TRIMMED: usize = 20_000;

pub struct Collecting {
    pub(super) rule: TargetRule,
    budget: usize,
    /// The counts of equal rows. `None` until rows have to be dropped.
    occurrences: Option<Occurrences>,
    pub(super) was_full: bool,
    /// Whether rows were sampled by their labels before the target turned out to be a quantity.
    is_spoilt: bool,
}

pub enum Finished {
    Done(Sample<Collected>),
    /// The sample would depend on the order of the rows, so they must be read again. This empty
    /// sample has learned enough to get it right.
    Again(Sample<Collecting>),
}

impl Stage for Collecting {
    fn prioritise(sample: &mut Sample<Self>, control: &Control) -> runtime::Result<()> {
        sample.sampler.prioritise(&sample.table, &mut sample.stage.occurrences, control)
    }
}

impl Sample<Collecting> {
    /// `table` has no rows yet. Its rows may take all that is available of the budget.
    pub fn new(mut table: Table, rule: TargetRule, options: &Options, control: &Control) -> Self {
        if rule.is_sure_quantity(0) {
            table.target = table.target_name().map(ColumnSpec::numbers).map(Column::new);
        }
        let budget = control.available();
        let stage =
            Collecting { rule, budget, occurrences: None, was_full: false, is_spoilt: false };
        Self {
            table,
            counts: RowCounts::default(),
            is_shrunk: false,
            findings: Vec::new(),
            sampler: Sampler::new(options),
            stage,
        }
    }

    pub fn rule(&self) -> TargetRule {
        self.stage.rule
    }

    pub fn budget(&self) -> usize {
        self.stage.budget
    }

    /// A sample like this one, before its first row.
    pub fn emptied(&self) -> Self {
        let stage =
            Collecting { occurrences: None, was_full: false, is_spoilt: false, ..self.stage };
        let (table, sampler) = (self.table.without_rows(), self.sampler.restarted());
        Self {
            table,
            counts: RowCounts::default(),
            is_shrunk: false,
            findings: Vec::new(),
            sampler,
            stage,
        }
    }

    /// Counts a row. If it returns true, the row's target and weight have been added to the table,
    /// and the caller adds the other cells.
    #[inline]
    pub fn admit(&mut self, target: Cell, weight: Cell) -> std::result::Result<bool, InputError> {
        let class = class_of(&self.table, target, weight)?;
        self.counts.add(class, 1);
        if class.is_some() {
            self.table.target.iter_mut().for_each(|column| column.cells.push(target));
            self.table.weights.iter_mut().for_each(|column| column.cells.push(weight));
            self.table.rows += 1;
        }
        Ok(class.is_some())
    }

    /// Whether the target is read as labels, and is now known not to be classes.
    #[inline]
    pub fn has_outgrown_classes(&self) -> bool {
        self.stage.rule.is_sure_quantity(self.counts.classes().len()) && !self.table.has_quantity()
    }

    /// Reads the target as a quantity from now on. Further rows must give it as keys.
    pub fn turn_to_quantity(&mut self, control: &Control) -> Result<()> {
        self.stage.is_spoilt = self.stage.occurrences.is_some();
        self.become_quantity(self.stage.rule.given, control)
    }

    /// Whether [`Self::tend`] has to pass over all rows.
    pub fn is_due(&self) -> bool {
        self.is_full()
            || self.has_outgrown_classes()
            || self.table.rows > LEAST_TRIMMED.max(self.sampler.max_rows.saturating_mul(4))
    }

    fn is_full(&self) -> bool {
        self.peak_bytes(self.stage.budget) > self.stage.budget
    }

    /// Keeps the sample within its limits, and returns whether more rows are wanted. Call it after
    /// every few rows.
    pub fn tend(&mut self, control: &Control) -> Result<bool> {
        if self.has_outgrown_classes() {
            self.turn_to_quantity(control)?;
        }
        // Sampling the latest rows at once keeps parallel readers from waiting later.
        if self.stage.occurrences.is_some() {
            Collecting::prioritise(self, control)?;
        }
        if self.is_due() {
            self.stage.was_full |= self.is_full();
            self.make_room(control)?;
        }
        Ok(!self.stage.is_spoilt && self.counts.classes().len() <= MAX_CLASSES)
    }

    /// Once the rows have filled the budget, a quarter of it is kept free for more.
    fn make_room(&mut self, control: &Control) -> runtime::Result<()> {
        let Collecting { budget, was_full, .. } = self.stage;
        self.trim(control)?;
        while was_full && self.peak_bytes(budget) > budget / 4 * 3 && self.shrink(control)? {}
        match self.peak_bytes(budget) {
            needed if needed > budget => Err(runtime::Error::OverBudget { needed, budget }),
            _ => Ok(()),
        }
    }

    pub fn finish(mut self, control: &Control) -> Result<Finished> {
        self.tend(control)?;
        if self.stage.is_spoilt {
            return Ok(Finished::Again(self.emptied()));
        }
        self.check_class_count()?;
        // How much room is left must not depend on which rows came last.
        self.make_room(control)?;
        let occurrences =
            self.stage.occurrences.take().and_then(|mut it| it.restart().then_some(it));
        if occurrences.is_some() {
            let mut again = self.emptied();
            again.stage.occurrences = occurrences;
            return Ok(Finished::Again(again));
        }
        let rule = self.stage.rule;
        Ok(Finished::Done(self.advance(Collected { rule })))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnose::TargetType;
    use crate::table::{Cells, Kind, Ordered, Scalar, float_key};

    /// Streams the numbers, each with a target, and tends the sample after each `every` rows.
    fn collect(
        numbers: &[i64],
        target: fn(i64) -> i64,
        max_rows: Option<i64>,
        budget: usize,
        every: usize,
    ) -> Table {
        let (options, control) =
            (Options { max_rows, ..Options::default() }, &Control::new(budget));
        let spec = ColumnSpec::new("i", Kind::Scalar(Scalar::Ordered(Ordered::Integer)), "");
        let rule = TargetRule::new(TargetType::Double, &options, None);
        let mut sample =
            Sample::new(Table::new(vec![spec], Some("y"), None), rule, &options, control);
        loop {
            for some in numbers.chunks(every) {
                for &number in some {
                    let (label, key) =
                        (target(number).to_string(), float_key(target(number) as f64));
                    let cell = if sample.table.has_quantity() {
                        Cell::Key(key)
                    } else {
                        Cell::Label(label.as_bytes())
                    };
                    assert_eq!(sample.admit(cell, Cell::Null), Ok(true));
                    sample.table.columns[0].cells.push(Cell::Key(number));
                }
                if !sample.tend(control).unwrap() {
                    break;
                }
            }
            match sample.finish(control).unwrap() {
                Finished::Done(sample) => return sample.table,
                Finished::Again(again) => sample = again,
            }
        }
    }

    fn sorted(cells: &Cells) -> Vec<i64> {
        let mut keys = Vec::from_iter(cells.present_keys());
        keys.sort_unstable();
        keys
    }

    #[test]
    fn the_sample_is_uniform_and_the_same_in_any_order() {
        let targets: [fn(i64) -> i64; 3] =
            [|it| it / 50_000, |it| it % 1000, |it| (it - 99_000).max(0)];
        for (case, target) in (0..12).zip(targets.into_iter().cycle()) {
            let (max_rows, budget) = [(Some(4000), usize::MAX), (None, 300_000)][case / 3 % 2];
            // In half of the cases, rows repeat.
            let forward = Vec::from_iter(
                (0..100_000).map(|it| if case < 6 || it % 3 > 0 { it } else { it / 900 * 900 }),
            );
            let backward = Vec::from_iter(forward.iter().rev().copied());
            let [first, second] = [(forward, 100), (backward, 777)].map(|(numbers, every)| {
                sorted(&collect(&numbers, target, max_rows, budget, every).columns[0].cells)
            });
            assert_eq!(first, second, "case {case}");
            assert!(first.len() == 4000 || max_rows.is_none() && first.len() > 4000);
            let mean = first.iter().sum::<i64>() / first.len() as i64;
            // So small a budget cannot number equal rows, and samples them together.
            let slack = if case < 9 { 3000 } else { 9000 };
            assert!((mean - 50_000).abs() < slack, "case {case}: {mean}");
        }
    }

    #[test]
    fn shrinking_keeps_rare_classes() {
        let table = collect(
            &Vec::from_iter(0..100_000),
            |it| i64::from(it % 1000 == 0),
            None,
            150_000,
            100,
        );
        assert!(table.rows < 10_000);
        assert_eq!(table.target.unwrap().cells.code_counts().into_iter().min(), Some(100));
    }
}
