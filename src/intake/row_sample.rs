//! The rows that a training uses: all of them, or a sample that is drawn while they stream by.

use super::arrange::{self, arrange, copied_bytes};
use super::class_counts::{ClassCounts, class_of};
use super::identifiers::is_identifier;
use super::occurrences::Occurrences;
use super::repeats::Repeats;
use super::survey::Survey;
use super::target::TargetRule;
use super::thinning::Thinning;
use crate::fca::BitSet;
use crate::model::Method;
use crate::runtime::{self, Control};
use crate::table::{Cell, Origin, Table};
use crate::task::{Error, InputError, MAX_CLASSES, Options, Result};

pub struct RowSample {
    /// Every row has a target, and a weight if there are any.
    pub table: Table,
    pub rows_seen: u64,
    /// The rows without a target, or with the weight 0.
    pub rows_skipped: u64,
    /// The source's other rows.
    pub classes: ClassCounts,
    /// The rows that were dropped as copies of others.
    pub copies: u64,
    /// The source's distinct rows, going by the sample.
    pub distinct: u64,
    /// Whether the memory budget, and not only `max_rows`, removed rows.
    pub shrunk: bool,
    /// What the equal rows that are left are. `None` until the rows have been arranged.
    pub(crate) repeats: Option<Repeats>,
    /// That of the exact values, if [`Self::compact`] has run.
    pub(crate) survey: Option<Survey>,
    pub rule: TargetRule,
    pub(super) may_shrink: bool,
    pub(super) thinning: Thinning,
}

impl RowSample {
    /// `table` has no rows yet.
    pub fn new(table: Table, rule: TargetRule, options: &Options) -> Self {
        let max_rows = options.max_rows.map_or(usize::MAX, |rows| rows as usize);
        Self {
            table,
            rows_seen: 0,
            rows_skipped: 0,
            classes: ClassCounts::default(),
            copies: 0,
            distinct: 0,
            shrunk: false,
            repeats: None,
            survey: None,
            rule,
            may_shrink: options.method == Method::Weighted,
            thinning: Thinning::new(options.seed as u64, max_rows),
        }
    }

    /// The sample that streaming the rows of `table` would give.
    pub fn of_table(
        table: Table,
        rule: TargetRule,
        options: &Options,
        control: &Control,
    ) -> Result<Self> {
        let (mut sample, mut admitted) =
            (Self::new(Table::default(), rule, options), BitSet::empty(table.rows));
        let (mut buffer, mut other_buffer) = Default::default();
        if let Some(target) = &table.target {
            for row in 0..table.rows {
                control.check()?;
                let weight = table
                    .weights
                    .as_ref()
                    .map_or(Cell::Null, |it| it.cells.get(row, &mut other_buffer));
                if sample.count(class_of(&table, target.cells.get(row, &mut buffer), weight)?) {
                    admitted.insert(row);
                }
            }
        }
        (sample.table, sample.thinning.is_complete) = (table, true);
        sample.retain(&admitted, control)?;
        Ok(sample)
    }

    /// Counts a row. If it returns true, the row's target and weight have been added to the table,
    /// and the caller adds the other cells.
    #[inline]
    pub fn admit(&mut self, target: Cell, weight: Cell) -> std::result::Result<bool, InputError> {
        let admitted = self.count(class_of(&self.table, target, weight)?);
        if admitted {
            self.table.target.iter_mut().for_each(|column| column.cells.push(target));
            self.table.weights.iter_mut().for_each(|column| column.cells.push(weight));
            self.table.rows += 1;
        }
        Ok(admitted)
    }

    #[inline]
    pub(super) fn count(&mut self, class: Option<&[u8]>) -> bool {
        self.rows_seen += 1;
        match class {
            Some(class) => self.classes.add(class, 1),
            None => self.rows_skipped += 1,
        }
        class.is_some()
    }

    /// Does the work of sampling for the latest rows. Doing it often keeps other readers busy.
    pub fn keep_up(&mut self, control: &Control) -> runtime::Result<()> {
        match self.thinning.has_begun() {
            true => self.thinning.prioritise(&self.table, self.rule.given, control),
            false => Ok(()),
        }
    }

    /// Ends the stream of rows. It returns false if the sample would depend on their order, and so
    /// has passed on to `empty` what it takes to get them right in a second stream.
    pub fn complete(&mut self, empty: &mut Self, control: &Control) -> runtime::Result<bool> {
        self.keep_up(control)?;
        Ok(self.thinning.complete(&mut empty.thinning))
    }

    pub fn bytes(&self) -> usize {
        self.table.bytes() + self.classes.names().bytes() + 4 * self.thinning.priorities.len()
    }

    /// The most that the rows take until they are arranged, under this budget.
    pub fn peak_bytes(&self, budget: usize) -> usize {
        let table = &self.table;
        let held = table.bytes() + self.classes.names().bytes();
        // A longer vector pads all earlier ones.
        let vectors = table.columns.iter().filter(|it| !it.cells.positions().is_empty());
        let padding = vectors.map(|it| it.cells.bytes() / 3).sum::<usize>();
        held + padding + copied_bytes(table) + Self::working_bytes(table.rows, budget)
    }

    /// What it takes to thin out so many rows, or to arrange them.
    pub(super) fn working_bytes(rows: usize, budget: usize) -> usize {
        let thinning = Thinning::BYTES_PER_ROW * rows + Occurrences::bytes_within(budget);
        thinning.max(arrange::BYTES_PER_ROW * rows)
    }

    /// Whether so many rows have gathered that [`Self::trim`] is worth its time.
    pub fn is_overfull(&self) -> bool {
        self.table.rows / 4 > self.thinning.max_rows.max(5000)
    }

    /// Keeps the rows that `max_rows` and the last [`Self::shrink`] allow.
    pub fn trim(&mut self, control: &Control) -> runtime::Result<()> {
        if self.thinning.keeps_all(self.table.rows) {
            return Ok(());
        }
        self.thinning.prioritise(&self.table, self.rule.given, control)?;
        self.retain(&self.thinning.kept(&self.table, control)?, control)
    }

    /// Drops about a quarter of the rows, sparing rare classes. It returns false if none can go.
    pub fn shrink(&mut self, control: &Control) -> runtime::Result<bool> {
        let before = self.table.rows;
        while self.may_shrink
            && self.table.rows == before
            && let Some(step) = self.thinning.step.next()
        {
            self.thinning.step = step;
            self.trim(control)?;
        }
        self.shrunk |= self.table.rows < before;
        Ok(self.table.rows < before)
    }

    /// Drops rows until a quarter of `budget` is free for more. It fails if all of it is taken.
    pub fn make_room(&mut self, budget: usize, control: &Control) -> runtime::Result<()> {
        self.trim(control)?;
        while self.peak_bytes(budget) > budget / 4 * 3 && self.shrink(control)? {}
        match self.peak_bytes(budget) {
            needed if needed > budget => Err(runtime::Error::OverBudget { needed, budget }),
            _ => Ok(()),
        }
    }

    /// Does some work, on a smaller sample for as long as the memory budget is too small for it.
    pub fn within_budget<T>(
        &mut self,
        control: &Control,
        work: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.retry(work, Error::is_over_budget, |sample| Ok(sample.shrink(control)?))
    }

    /// [`Self::within_budget`], for errors of any type and with a way to call [`Self::shrink`].
    pub fn retry<T, E>(
        &mut self,
        mut work: impl FnMut(&mut Self) -> std::result::Result<T, E>,
        is_over_budget: impl Fn(&E) -> bool,
        shrink: impl Fn(&mut Self) -> std::result::Result<bool, E>,
    ) -> std::result::Result<T, E> {
        loop {
            let result = work(self);
            if !(result.as_ref().is_err_and(&is_over_budget) && shrink(self)?) {
                return result;
            }
        }
    }

    /// Once all rows are read: leaves out copies, and the identifiers that `is_wanted` does not ask
    /// for, and arranges the rest. It returns the identifiers' names.
    pub fn prepare(
        &mut self,
        is_wanted: impl Fn(&str) -> bool,
        control: &Control,
    ) -> Result<Vec<String>> {
        self.trim(control)?;
        let mut identifiers = Vec::new();
        // Copies hide identifiers, as identifiers hide copies.
        while matches!(self.repeats, None | Some(Repeats::Copies(_))) {
            let rows = self.rows_seen - self.copies;
            let found = self.table.columns.extract_if(.., |column| {
                runtime::checkpoint();
                column.spec.origin == Origin::Column
                    && !is_wanted(&column.spec.name)
                    && is_identifier(column, rows)
            });
            identifiers.extend(found.map(|column| column.spec.name));
            self.thinning.start_anew();
            self.within_budget(control, |sample| sample.arrange(control))?;
        }
        Ok(identifiers)
    }

    fn arrange(&mut self, control: &Control) -> Result<()> {
        let (before, _rows) = (self.table.rows, control.reserve(self.bytes())?);
        let (repeats, distinct) = arrange(&mut self.table, control)?;
        let sampled =
            (before as u64 + self.copies) as f64 / (self.rows_seen - self.rows_skipped) as f64;
        (self.repeats, self.distinct) = (Some(repeats), (distinct as f64 / sampled).round() as u64);
        self.copies += (before - self.table.rows) as u64;
        self.thinning.start_anew();
        Ok(())
    }

    pub(super) fn retain(&mut self, rows: &BitSet, control: &Control) -> runtime::Result<()> {
        if rows.count() == self.table.rows {
            return Ok(());
        }
        self.thinning.retain(rows);
        self.table.retain(rows, control)
    }

    pub fn has_too_many_classes(&self) -> bool {
        self.classes.names().len() > MAX_CLASSES
    }

    /// Gives each class another name. Those that get the same one become one class.
    pub fn rename_classes<'a>(&mut self, name: impl Fn(&[u8]) -> &'a [u8]) {
        self.classes = self.classes.renamed(|class| Some(name(class)));
        self.table.target.iter_mut().for_each(|target| target.respell(|label| Some(name(label))));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::{Cells, ColumnSpec, Kind, Ordered, Scalar};

    /// Row `i` holds `i`, and one row in a thousand is of the class "rare".
    fn stream(
        options: &Options,
        rows: i64,
        mut after_row: impl FnMut(&mut RowSample),
    ) -> RowSample {
        let spec = ColumnSpec::new("i", Kind::Scalar(Scalar::Ordered(Ordered::Integer)), "");
        let mut sample = RowSample::new(
            Table::new(vec![spec], Some("class"), None),
            TargetRule::SETTLED,
            options,
        );
        for row in 0..rows {
            if sample
                .admit(Cell::Label(if row % 1000 == 0 { b"rare" } else { b"usual" }), Cell::Null)
                .unwrap()
            {
                sample.table.columns[0].cells.push(Cell::Key(row));
            }
            after_row(&mut sample);
        }
        sample
    }

    fn mean_position(sample: &RowSample) -> i64 {
        let Cells::Keys { keys, .. } = &sample.table.columns[0].cells else { unreachable!() };
        keys.iter().sum::<i64>() / keys.len() as i64
    }

    #[test]
    fn max_rows_gives_one_uniform_sample_whenever_it_is_trimmed() {
        let (options, control) =
            (Options { max_rows: Some(4000), ..Options::default() }, Control::unlimited());
        let mut late = stream(&options, 100_000, |_| {});
        let mut early = stream(&options, 100_000, |sample| {
            if sample.is_overfull() {
                sample.trim(&control).unwrap();
            }
        });
        late.trim(&control).unwrap();
        early.trim(&control).unwrap();
        assert_eq!((early.table.rows, &early.table), (4000, &late.table));
        assert!((48_000..52_000).contains(&mean_position(&early)));
    }

    #[test]
    fn shrinking_is_fair_to_classes_that_come_first() {
        let table = Table::new(Vec::new(), Some("class"), None);
        let mut sample = RowSample::new(table, TargetRule::SETTLED, &Options::default());
        for row in 0..200_000 {
            let class: &[u8] = if row < 100_000 { b"early" } else { b"late" };
            sample.admit(Cell::Label(class), Cell::Null).unwrap();
            if sample.peak_bytes(150_000) > 150_000 {
                sample.make_room(150_000, &Control::unlimited()).unwrap();
            }
        }
        sample.trim(&Control::unlimited()).unwrap();
        let counts = sample.table.target.unwrap().cells.code_counts();
        assert!(counts[0].abs_diff(counts[1]) < 400, "{counts:?}");
    }

    #[test]
    fn shrinking_keeps_rare_classes() {
        let mut sample = stream(&Options::default(), 100_000, |sample| {
            if sample.peak_bytes(150_000) > 150_000 {
                sample.make_room(150_000, &Control::unlimited()).unwrap();
            }
        });
        sample.trim(&Control::unlimited()).unwrap();
        let mut counts = sample.table.target.as_ref().unwrap().cells.code_counts();
        counts.sort_unstable();
        assert_eq!(counts[0], 100);
        assert!((48_000..52_000).contains(&mean_position(&sample)));
    }
}
