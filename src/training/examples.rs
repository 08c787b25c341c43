//! The rows as the learner sees them: one example for each independent observation.
//!
//! A row and its copies are one example, with their whole weight; as several, their noise would
//! pass for evidence. A row of a frequency table is several examples; held out as one, it would
//! hide all that is known about its kind. Either way every row counts as much as it does in the
//! source.

use std::borrow::Cow;

use crate::diagnose::is_frequency_table;
use crate::fca::BitSet;
use crate::intake::{Arranged, Sample};
use crate::model::{Method, Model, Predictor};
use crate::runtime::{Control, Reservation, Result, parallel, random, sorting};
use crate::table::{Column, Table};
use crate::task::Options;

/// The most examples that a frequency table is expanded to. Beyond this, each example stands for
/// several rows.
const MOST_COUNTED: f64 = 100_000.0;

pub struct Examples<'t> {
    pub table: Cow<'t, Table>,
    pub is_counted: bool,
    _memory: Reservation,
}

impl<'t> Examples<'t> {
    pub fn of(sample: &'t Sample<Arranged>, options: &Options, control: &Control) -> Result<Self> {
        let (mut memory, mut table) =
            (control.reserve(sample.bytes())?, Cow::Borrowed(&sample.table));
        // Limits on hypotheses speak of the rows as they are, and only `weighted` takes weights.
        let may_differ = options.method == Method::Weighted && !options.has_limits();
        if may_differ && table.originals.is_some() {
            memory.grow((table.bytes().div_ceil(table.rows) + 8) * table.original_count())?;
            table = Cow::Owned(merge_copies(&table, control)?);
        }
        let is_counted = may_differ
            && !sample.is_shrunk
            && sample.table.weights.is_some()
            && is_frequency_table(&table, control)?;
        if is_counted {
            table = Cow::Owned(count_out(&table, control)?);
            memory.grow(table.bytes())?;
        }
        Ok(Self { table, is_counted, _memory: memory })
    }
}

fn merge_copies(table: &Table, control: &Control) -> Result<Table> {
    let mut weights = Vec::<f64>::new();
    let own = table.weights.iter().flat_map(Column::numbers).chain(std::iter::repeat(1.0));
    for (row, weight) in own.take(table.rows).enumerate() {
        match weights.last_mut().filter(|_| table.is_copy(row)) {
            Some(sum) => *sum += weight,
            None => weights.push(weight),
        }
    }
    let are_needed = table.weights.is_some() || weights.iter().any(|&it| it != weights[0]);
    let merged = table.select(&BitSet::from_members(table.rows, table.original_rows()), control)?;
    Ok(Table {
        weights: are_needed.then(|| Column::of_numbers(weights.into_iter())),
        originals: None,
        ..merged
    })
}

/// Expands a frequency table into the rows that it has counted, in random order.
fn count_out(table: &Table, control: &Control) -> Result<Table> {
    let counts: Vec<f64> = table.weights.iter().flat_map(Column::numbers).collect();
    // The examples may take an eighth of the memory.
    let most =
        MOST_COUNTED.min((control.available() / 8 / (table.bytes() / table.rows + 64)) as f64);
    let share = (most / counts.iter().sum::<f64>()).min(1.0);
    let pieces = |row: u32| (counts[row as usize] * share).ceil().max(1.0);
    let places =
        |row: u32| (0..pieces(row) as u64).map(move |it| (random::hash(row.into(), it), row));
    let mut entries: Vec<(u64, u32)> = (0..table.rows as u32).flat_map(places).collect();
    sorting::sort_by_key(&mut entries, |&entry| entry, control)?;
    let rows: Vec<u32> = entries.into_iter().map(|(_, row)| row).collect();
    let mut counted = Table { weights: None, ..table.clone() };
    counted.gather(&rows, control)?;
    let weights = Column::of_numbers(rows.iter().map(|&row| counts[row as usize] / pieces(row)));
    Ok(Table { weights: Some(weights), ..counted })
}

impl Model {
    /// Makes classes and supports count the rows of `table`, and not the examples made of them.
    pub(super) fn count_rows_of(&mut self, table: &Table, control: &Control) -> Result<()> {
        const TASKS: usize = 16;
        let labels =
            table.target.as_ref().filter(|_| !table.has_quantity()).map(|it| it.sorted_labels().1);
        let class = |row: usize| labels.as_ref().map_or(0, |labels| labels[row] as usize);
        let (predictor, per_task) = (Predictor::new(self, control)?, table.rows.div_ceil(TASKS));
        let count = |first: usize| {
            let (mut counts, mut scoring) =
                (vec![[0; 2]; self.hypotheses.len()], predictor.scoring());
            for row in first..table.rows.min(first + per_task) {
                control.check()?;
                if row == first || !table.is_copy(row) {
                    predictor.score_row(table, row, &mut scoring);
                }
                predictor.fired(&scoring).for_each(|it| {
                    counts[it][usize::from(self.hypotheses[it].class != class(row))] += 1
                });
            }
            Result::Ok(counts)
        };
        let parts = parallel::map((0..table.rows).step_by(per_task), count)?;
        for (index, hypothesis) in self.hypotheses.iter_mut().enumerate() {
            [hypothesis.support, hypothesis.counter_examples] =
                [0, 1].map(|side| parts.iter().map(|it| it[index][side]).sum());
        }
        self.classes.iter_mut().for_each(|class| class.rows = 0);
        (0..table.rows).for_each(|row| self.classes[class(row)].rows += 1);
        Ok(())
    }
}
