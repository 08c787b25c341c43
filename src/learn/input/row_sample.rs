//! The rows that a training uses: all of them, or a sample that is drawn while they stream by.
//!
//! Each row gets a pseudo-random priority from its values, and the sample is the rows up to a limit,
//! with the first few of each class. Limits come from a fixed ladder, so the sample that fits a
//! budget is the same in whatever order rows arrive. The rows of a quantity are all of one class.

use xxhash_rust::xxh3::xxh3_64;

use super::arrange::arrange;
use super::digest::{Terms, sums, terms};
use super::identifiers::is_identifier;
use super::occurrences::Occurrences;
use super::repeats::Repeats;
use super::target::{TargetRule, has_weight, target_value};
use crate::fca::BitSet;
use crate::learn::{Error, InputError, MAX_CLASSES, Options, Result};
use crate::model::Method;
use crate::runtime::{self, Control, random};
use crate::table::{Cell, Cells, Column, Dictionary, Origin, Table, key_float, parsed};

/// Saving memory leaves each class this many rows, until little else is left.
const RARE_CLASS_ROWS: f64 = 1000.0;
/// With fewer rows of each class, an error serves better than a model.
const LEAST_CLASS_ROWS: usize = 10;
/// Each step down the ladder keeps this share of the rows.
const STEP_SHARE: f64 = 0.75;
/// The step from which rare classes lose rows too, and the last one.
const STEPS: [u32; 2] = [40, 80];

pub struct RowSample {
    /// Every row has a target, and a weight if there are any.
    pub table: Table,
    pub rows_seen: u64,
    /// The rows without a target, or with the weight 0.
    pub rows_skipped: u64,
    /// The rows that were dropped as copies of others.
    pub copies: u64,
    /// The source's distinct rows, going by the sample.
    pub distinct: u64,
    /// Whether the memory budget, and not only `max_rows`, removed rows.
    pub shrunk: bool,
    /// What the equal rows that are left are. `None` until the rows have been arranged.
    pub(in crate::learn) repeats: Option<Repeats>,
    pub(super) rule: TargetRule,
    seed: u64,
    max_rows: usize,
    may_shrink: bool,
    classes: Dictionary,
    /// The source's rows of each class.
    seen: Vec<u64>,
    /// The class of each row of `table`.
    row_classes: Vec<u32>,
    /// Those of the first rows. The others get theirs when rows have to go.
    priorities: Vec<u32>,
    occurrences: Option<Occurrences>,
    /// Whether no further rows will come.
    is_complete: bool,
    step: u32,
}

impl RowSample {
    /// `table` has no rows yet.
    pub fn new(table: Table, rule: TargetRule, options: &Options) -> Self {
        Self {
            table,
            rows_seen: 0,
            rows_skipped: 0,
            copies: 0,
            distinct: 0,
            shrunk: false,
            repeats: None,
            rule,
            seed: options.seed as u64,
            max_rows: options.max_rows.map_or(usize::MAX, |rows| rows as usize),
            may_shrink: options.method == Method::Weighted,
            classes: Dictionary::default(),
            seen: Vec::new(),
            row_classes: Vec::new(),
            priorities: Vec::new(),
            occurrences: None,
            is_complete: false,
            step: 0,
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
                if sample.offer(class_of(&table, target.cells.get(row, &mut buffer), weight)?) {
                    admitted.insert(row);
                }
            }
        }
        (sample.table, sample.is_complete) = (table, true);
        if sample.row_classes.len() < sample.table.rows {
            sample.table.retain(&admitted, control)?;
        }
        Ok(sample)
    }

    /// Counts a row. If it returns true, the row's target and weight have been added to the table,
    /// and the caller adds the other cells.
    #[inline]
    pub fn admit(&mut self, target: Cell, weight: Cell) -> std::result::Result<bool, InputError> {
        let admitted = self.offer(class_of(&self.table, target, weight)?);
        if admitted {
            self.table.target.iter_mut().for_each(|column| column.cells.push(target));
            self.table.weights.iter_mut().for_each(|column| column.cells.push(weight));
            self.table.rows += 1;
        }
        Ok(admitted)
    }

    #[inline]
    fn offer(&mut self, class: Option<&[u8]>) -> bool {
        self.rows_seen += 1;
        let Some(class) = class else {
            self.rows_skipped += 1;
            return false;
        };
        let class = self.classes.intern(class);
        if class as usize == self.seen.len() {
            self.seen.push(0);
        }
        self.seen[class as usize] += 1;
        self.row_classes.push(class);
        true
    }

    /// Ends the stream of rows. It returns false if the sample would depend on their order, and so
    /// has passed on to `empty` what it takes to get them right in a second stream.
    pub fn complete(&mut self, empty: &mut Self, control: &Control) -> runtime::Result<bool> {
        if self.occurrences.is_some() {
            self.prioritise(control)?;
        }
        self.is_complete = true;
        empty.occurrences = self.occurrences.take().and_then(|mut it| it.restart().then_some(it));
        Ok(empty.occurrences.is_none())
    }

    pub fn bytes(&self) -> usize {
        self.table.bytes() + self.classes.bytes() + 8 * self.table.rows
    }

    /// Whether so many rows have gathered that [`Self::trim`] is worth its time.
    pub fn is_overfull(&self) -> bool {
        self.table.rows / 4 > self.max_rows.max(5000)
    }

    /// Keeps the rows that `max_rows` and the last [`Self::shrink`] allow.
    pub fn trim(&mut self, control: &Control) -> runtime::Result<()> {
        if self.step == 0 && self.table.rows <= self.max_rows {
            return Ok(());
        }
        self.prioritise(control)?;
        let limits = self.limits(control)?;
        let stays = |&(priority, row): &(u32, u32)| {
            priority <= limits[self.row_classes[row as usize] as usize]
        };
        let mut kept: Vec<_> = self.priorities.iter().copied().zip(0..).filter(stays).collect();
        if kept.len() > self.max_rows {
            kept.select_nth_unstable(self.max_rows);
            kept.truncate(self.max_rows);
        }
        let rows = kept.into_iter().map(|(_, row)| row as usize);
        self.retain(&BitSet::from_members(self.table.rows, rows), control)
    }

    /// Drops about a quarter of the rows, sparing rare classes. It returns false if none can go.
    pub fn shrink(&mut self, control: &Control) -> runtime::Result<bool> {
        let before = self.table.rows;
        while self.may_shrink && self.table.rows == before && self.step < STEPS[1] {
            self.step += 1;
            self.trim(control)?;
        }
        self.shrunk |= self.table.rows < before;
        Ok(self.table.rows < before)
    }

    /// Drops rows until a quarter of `bytes` is free for more. It returns false if all are taken.
    pub fn make_room(&mut self, bytes: usize, control: &Control) -> runtime::Result<bool> {
        self.trim(control)?;
        while self.bytes() > bytes / 4 * 3 && self.shrink(control)? {}
        Ok(self.bytes() <= bytes)
    }

    /// Does some work, on a smaller sample for as long as the memory budget is too small for it.
    pub fn within_budget<T>(
        &mut self,
        control: &Control,
        mut work: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<T> {
        loop {
            let result = work(self);
            if !(result.as_ref().is_err_and(Error::is_over_budget) && self.shrink(control)?) {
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
            self.forget_priorities();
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
        self.forget_priorities();
        self.row_classes = match self.table.target.as_ref().map(|it| &it.cells) {
            Some(Cells::Labels { dictionary, codes }) => {
                let classes: Vec<u32> =
                    dictionary.iter().map(|it| self.classes.intern(it)).collect();
                codes.iter().map(|&code| classes[code as usize]).collect()
            }
            _ => vec![0; self.table.rows],
        };
        Ok(())
    }

    /// The rows that are left had luck with the old ones, so the next must be independent of them.
    fn forget_priorities(&mut self) {
        self.seed = random::hash(self.seed, 0);
        (self.priorities, self.occurrences, self.step) = (Vec::new(), None, 0);
    }

    fn prioritise(&mut self, control: &Control) -> runtime::Result<()> {
        let (table, first) = (&self.table, self.priorities.len());
        if first == table.rows {
            return Ok(());
        }
        let others = table.weights.iter().chain(&table.group).chain(&table.time);
        let mut terms = terms(table.columns.iter().chain(others));
        // A target that is read as labels may turn into numbers at any row.
        let key = |label: &[u8]| self.rule.given.key(label).map_or(xxh3_64(label), |it| it as u64);
        terms.extend(table.target.iter().map(|it| Terms::with_labels(it, usize::MAX, key)));
        let digests = sums(&terms, first..table.rows, control)?;
        let occurrences = match &mut self.occurrences {
            Some(occurrences) => occurrences,
            none => none.insert(Occurrences::new(control)?),
        };
        loop {
            let priority = |(digest, number): (&u64, u32)| {
                (random::hash(self.seed ^ digest, number.into()) >> 32) as u32
            };
            let numbers = occurrences.number(&digests, control)?;
            self.priorities.extend(digests.iter().zip(numbers).map(priority));
            if !(self.is_complete && occurrences.restart()) {
                break;
            }
            self.priorities.clear();
        }
        self.occurrences.take_if(|_| self.is_complete);
        Ok(())
    }

    /// The highest priority that each class keeps at this step.
    fn limits(&self, control: &Control) -> runtime::Result<Vec<u32>> {
        let share = |steps: u32| libm::pow(STEP_SHARE, steps.into());
        let common = (share(self.step) * f64::from(u32::MAX)) as u32;
        let spared = (RARE_CLASS_ROWS * share(self.step.saturating_sub(STEPS[0]))) as usize;
        let spared = spared.max(LEAST_CLASS_ROWS);
        let mut by_class = vec![Vec::new(); self.seen.len()];
        for (&class, &priority) in self.row_classes.iter().zip(&self.priorities) {
            by_class[class as usize].push(priority);
        }
        let limit = |mut priorities: Vec<u32>| {
            control.check().map(|()| match priorities.len() > spared {
                true => common.max(*priorities.select_nth_unstable(spared - 1).1),
                false => u32::MAX,
            })
        };
        by_class.into_iter().map(limit).collect()
    }

    fn retain(&mut self, rows: &BitSet, control: &Control) -> runtime::Result<()> {
        if rows.count() == self.table.rows {
            return Ok(());
        }
        for list in [&mut self.row_classes, &mut self.priorities] {
            *list = rows.ones().map_while(|row| list.get(row).copied()).collect();
        }
        self.table.retain(rows, control)
    }

    /// How many rows of a class the source has.
    pub fn seen_of(&self, class: &str) -> u64 {
        self.classes.find(class.as_bytes()).map_or(0, |code| self.seen[code as usize])
    }

    pub fn has_too_many_classes(&self) -> bool {
        self.classes.len() > MAX_CLASSES
    }

    pub(super) fn classes(&self) -> &Dictionary {
        &self.classes
    }

    pub fn class_names(&self) -> impl Iterator<Item = &[u8]> {
        self.classes.iter()
    }

    /// Gives each class another name. Those that get the same one become one class.
    pub fn rename_classes<'a>(&mut self, name: impl Fn(&[u8]) -> &'a [u8]) {
        let old = std::mem::take(&mut self.classes);
        let new = Vec::from_iter(old.iter().map(|class| self.classes.intern(name(class))));
        let seen = std::mem::replace(&mut self.seen, vec![0; self.classes.len()]);
        seen.into_iter().zip(&new).for_each(|(rows, &class)| self.seen[class as usize] += rows);
        self.row_classes.iter_mut().for_each(|class| *class = new[*class as usize]);
        self.table.target.iter_mut().for_each(|target| target.respell(|label| Some(name(label))));
    }

    /// Keeps a uniform sample of the `present` rows, as one class. The others count as skipped.
    pub(super) fn merge_classes(
        &mut self,
        present: &BitSet,
        control: &Control,
    ) -> runtime::Result<()> {
        let missing = self.classes.iter().zip(&self.seen).filter(|it| parsed::is_missing(it.0));
        self.rows_skipped += missing.map(|(_, rows)| rows).sum::<u64>();
        self.classes = [b""].into_iter().collect();
        self.seen = vec![self.rows_seen - self.rows_skipped];
        self.row_classes.fill(0);
        self.retain(present, control)?;
        self.trim(control)
    }
}

/// The class that a row is sampled in. `None` for a row that does not count.
#[inline(always)]
pub fn class_of<'a>(
    table: &Table,
    target: Cell<'a>,
    weight: Cell,
) -> std::result::Result<Option<&'a [u8]>, InputError> {
    // A row without a target needs no weight, and one of weight 0 may have any target.
    let has_target = !matches!(target, Cell::Null);
    let number = if let Cell::Key(key) = weight { Some(key_float(key)) } else { None };
    let counts = |weights: &Column| has_weight(number, &weights.spec.name);
    if !has_target || !table.weights.as_ref().map_or(Ok(true), counts)? {
        return Ok(None);
    }
    Ok(match (target, &table.target) {
        (Cell::Label(class), _) => Some(class),
        (_, Some(column)) => target_value(target, column)?.map(|_| &b""[..]),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::{ColumnSpec, Kind, Ordered, Scalar};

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
            if sample.bytes() > 150_000 {
                assert!(sample.make_room(150_000, &Control::unlimited()).unwrap());
            }
        }
        sample.trim(&Control::unlimited()).unwrap();
        let counts = sample.table.target.unwrap().cells.code_counts();
        assert!(counts[0].abs_diff(counts[1]) < 400, "{counts:?}");
    }

    #[test]
    fn shrinking_keeps_rare_classes() {
        let mut sample = stream(&Options::default(), 100_000, |sample| {
            if sample.bytes() > 150_000 {
                assert!(sample.make_room(150_000, &Control::unlimited()).unwrap());
            }
        });
        sample.trim(&Control::unlimited()).unwrap();
        let mut counts = sample.table.target.as_ref().unwrap().cells.code_counts();
        counts.sort_unstable();
        assert_eq!(counts[0], 100);
        assert!((48_000..52_000).contains(&mean_position(&sample)));
    }
}
