//! The rows that a training uses: all of them, or a sample that is drawn while they stream by.
//!
//! Each row gets a pseudo-random priority from its position, and a class keeps the rows up to its
//! limit. Lowering a limit leaves a uniform sample of the class, however late it happens. The rows
//! of a quantity are all of one class.

use super::target::{TargetRule, has_weight, target_value};
use crate::fca::{BitSet, bits};
use crate::learn::Result;
use crate::learn::{InputError, MAX_CLASSES, Options};
use crate::runtime::{self, Control, random};
use crate::table::{Cell, Dictionary, Table};

/// Saving memory leaves each class this many rows, while that is at most half of the sample.
const RARE_CLASS_ROWS: usize = 1000;
/// With fewer rows of each class, an error serves better than a model.
const LEAST_CLASS_ROWS: usize = 10;

pub struct RowSample {
    /// Every row has a target, and a weight if there are any.
    pub table: Table,
    pub rows_seen: u64,
    /// The rows without a target, or with the weight 0.
    pub rows_skipped: u64,
    /// Whether the memory budget, and not only `max_rows`, removed rows.
    pub shrunk: bool,
    pub(super) rule: TargetRule,
    seed: u64,
    max_rows: usize,
    /// The class and priority of each row of `table`.
    kept: Vec<(u32, u32)>,
    classes: Dictionary,
    tallies: Vec<Tally>,
    /// The limit that `max_rows` sets for all classes.
    common_limit: u32,
}

struct Tally {
    seen: u64,
    limit: u32,
}

impl RowSample {
    /// `table` has no rows yet.
    pub fn new(table: Table, rule: TargetRule, options: &Options) -> Self {
        Self {
            table,
            rows_seen: 0,
            rows_skipped: 0,
            shrunk: false,
            rule,
            seed: options.seed as u64,
            max_rows: options.max_rows.map_or(usize::MAX, |rows| rows as usize),
            kept: Vec::new(),
            classes: Dictionary::default(),
            tallies: Vec::new(),
            common_limit: u32::MAX,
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
        sample.table = table;
        if sample.kept.len() < sample.table.rows {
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
        if class as usize == self.tallies.len() {
            self.tallies.push(Tally { seen: 0, limit: u32::MAX });
        }
        let tally = &mut self.tallies[class as usize];
        tally.seen += 1;
        let priority = (random::hash(self.seed, self.rows_seen) >> 32) as u32;
        let admitted = priority <= tally.limit.min(self.common_limit);
        if admitted {
            self.kept.push((class, priority));
        }
        admitted
    }

    pub fn bytes(&self) -> usize {
        self.table.bytes() + self.classes.bytes() + 8 * self.kept.len()
    }

    /// Whether so many rows have gathered that [`Self::trim`] is worth its time.
    pub fn is_overfull(&self) -> bool {
        self.kept.len() / 2 > self.max_rows.max(10_000)
    }

    /// Keeps `max_rows` rows.
    pub fn trim(&mut self, control: &Control) -> runtime::Result<()> {
        if self.kept.len() <= self.max_rows {
            return Ok(());
        }
        let mut order: Vec<(u32, usize)> = self.kept.iter().map(|row| row.1).zip(0..).collect();
        let (_, &mut last, _) = order.select_nth_unstable(self.max_rows - 1);
        self.common_limit = last.0;
        let rows = order[..self.max_rows].iter().map(|&(_, row)| row);
        self.retain(&BitSet::from_members(self.kept.len(), rows), control)
    }

    /// Drops about a third of the rows, sparing rare classes. It returns false if none can go.
    ///
    /// One limit serves all the common classes, so that those which a sorted source lists first
    /// are not thinned more often than the others.
    pub fn shrink(&mut self, control: &Control) -> runtime::Result<bool> {
        let before = self.kept.len();
        let mut by_class = vec![Vec::new(); self.tallies.len()];
        self.kept.iter().for_each(|&(class, priority)| by_class[class as usize].push(priority));
        let spared =
            RARE_CLASS_ROWS.min(before / (2 * by_class.len()).max(1)).max(LEAST_CLASS_ROWS);
        let (mut floors, mut surplus) = (vec![u32::MAX; by_class.len()], Vec::new());
        for (floor, mut priorities) in floors.iter_mut().zip(by_class) {
            control.check()?;
            if priorities.len() > spared {
                let (_, &mut last_spared, others) = priorities.select_nth_unstable(spared - 1);
                *floor = last_spared;
                surplus.extend_from_slice(others);
            }
        }
        let limit = match surplus.len().checked_sub(before.div_ceil(3) + 1) {
            Some(last_kept) => *surplus.select_nth_unstable(last_kept).1,
            None => 0,
        };
        for (tally, floor) in self.tallies.iter_mut().zip(floors) {
            tally.limit = tally.limit.min(limit.max(floor));
        }
        let stays =
            |&row: &usize| self.kept[row].1 <= self.tallies[self.kept[row].0 as usize].limit;
        let rows = BitSet::from_members(self.kept.len(), (0..self.kept.len()).filter(stays));
        self.retain(&rows, control)?;
        self.shrunk = true;
        Ok(self.kept.len() < before)
    }

    fn retain(&mut self, rows: &BitSet, control: &Control) -> runtime::Result<()> {
        self.kept = rows.ones().map(|row| self.kept[row]).collect();
        self.table.retain(rows, control)
    }

    /// How many rows of a class the source has.
    pub fn seen_of(&self, class: &str) -> u64 {
        self.classes.find(class.as_bytes()).map_or(0, |code| self.tallies[code as usize].seen)
    }

    pub fn has_too_many_classes(&self) -> bool {
        self.classes.len() > MAX_CLASSES
    }

    pub(super) fn classes(&self) -> &Dictionary {
        &self.classes
    }

    /// Keeps a uniform sample of the `present` rows, as one class. The others count as skipped.
    pub(super) fn merge_classes(
        &mut self,
        mut present: BitSet,
        control: &Control,
    ) -> runtime::Result<()> {
        let limit = self.tallies.iter().map(|tally| tally.limit).min().unwrap_or(u32::MAX);
        self.rows_skipped += self.seen_of("NaN");
        self.classes = [b""].into_iter().collect();
        self.tallies = vec![Tally { seen: self.rows_seen - self.rows_skipped, limit }];
        for (row, (class, priority)) in self.kept.iter_mut().enumerate() {
            *class = 0;
            if *priority > limit {
                bits::remove(&mut present, row);
            }
        }
        self.retain(&present, control)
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
    if !has_target || !table.weights.as_ref().map_or(Ok(true), |it| has_weight(weight, it))? {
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
            if sample.table.rows > 12_000 {
                assert!(sample.shrink(&Control::unlimited()).unwrap());
            }
        }
        let counts = sample.table.target.unwrap().cells.code_counts();
        assert!(counts[0].abs_diff(counts[1]) < 400, "{counts:?}");
    }

    #[test]
    fn shrinking_keeps_rare_classes() {
        let sample = stream(&Options::default(), 100_000, |sample| {
            if sample.table.rows > 6000 {
                assert!(sample.shrink(&Control::unlimited()).unwrap());
            }
        });
        let mut counts = sample.table.target.as_ref().unwrap().cells.code_counts();
        counts.sort_unstable();
        assert_eq!(counts[0], 100);
        assert!((48_000..52_000).contains(&mean_position(&sample)));
    }
}
