//! Tables that list each kind of row once, with its count as the weight.
//!
//! Holding out such a row would hide everything that is known about its kind. So training sees the
//! rows that were counted, and holds out some of each kind.

use super::arrange::gather;
use crate::fca::{BitMatrix, BitSet, bits};
use crate::model::Model;
use crate::runtime::{self, Control, random, sorting};
use crate::scale::Variables;
use crate::table::digest::{Terms, digests, example_digests};
use crate::table::{Cell, Column, ColumnSpec, Table, float_key};
use crate::task::Result;

const MOST_KINDS: usize = 20_000;
/// Beyond this, each row stands for several.
const MOST_ROWS: f64 = 100_000.0;
/// The rows that would agree with each one by chance, had they been sampled and not counted.
const LEAST_DENSITY: f64 = 0.2;
/// So few rows are a list of cases even if a column never repeats.
const FEW_KINDS: usize = 32;

/// The rows that an arranged table has counted, in no order, if it is a frequency table.
pub fn counted_rows(table: &Table, control: &Control) -> runtime::Result<Option<Table>> {
    if !is_frequency_table(table, control)? {
        return Ok(None);
    }
    let counts: Vec<f64> = table.weights.iter().flat_map(Column::numbers).collect();
    // They may take an eighth of the memory.
    let bytes_per_row = table.bytes() / table.rows + 64;
    let most = MOST_ROWS.min((control.available() / 8 / bytes_per_row) as f64);
    let share = (most / counts.iter().sum::<f64>()).min(1.0);
    let pieces = |row: u32| (counts[row as usize] * share).ceil().max(1.0);
    let places =
        |row: u32| (0..pieces(row) as u64).map(move |it| (random::hash(row.into(), it), row));
    let mut entries: Vec<(u64, u32)> = (0..table.rows as u32).flat_map(places).collect();
    sorting::sort_by_key(&mut entries, |&entry| entry, control)?;
    let rows: Vec<u32> = entries.into_iter().map(|(_, row)| row).collect();
    let mut counted = Table { rows: rows.len(), weights: None, ..table.clone() };
    for column in counted.all_columns_mut() {
        gather(column, &rows, &mut Vec::new(), control)?;
    }
    let mut weights = Column::new(ColumnSpec::numbers(""));
    for &row in &rows {
        let weight = counts[row as usize] / pieces(row);
        weights.cells.push(Cell::Key(float_key(weight)));
    }
    Ok(Some(Table { weights: Some(weights), ..counted }))
}

/// Its weights are whole, and no row repeats although the columns allow few combinations.
fn is_frequency_table(table: &Table, control: &Control) -> runtime::Result<bool> {
    let counts = || table.weights.iter().flat_map(Column::numbers);
    if table.rows > MOST_KINDS
        || table.group.is_some()
        || table.time.is_some()
        || counts().any(|count| count.fract() != 0.0)
        || counts().all(|count| count == 1.0)
    {
        return Ok(false);
    }
    let distinct = |mut digests: Vec<u64>| {
        digests.sort_unstable();
        digests.dedup();
        digests.len()
    };
    let mut density = table.rows as f64;
    for column in table.columns.iter().chain(table.target.iter().filter(|_| table.has_quantity())) {
        control.check()?;
        let least = if table.rows <= FEW_KINDS { 1.0 / table.rows as f64 } else { 0.0 };
        density *= Terms::new(column, 0).agreement(0..table.rows).max(least);
    }
    // A quantity with one row for each combination holds means, whose noise would be learned.
    let holds_means = table.has_quantity()
        && distinct(digests(&table.columns, 0..table.rows, control)?) == table.rows;
    Ok(density >= LEAST_DENSITY
        && !holds_means
        && distinct(example_digests(table, control)?) == table.rows)
}

impl Model {
    /// Makes supports count the rows of `table`, in which each kind of row occurs once.
    pub(crate) fn count_rows_of(&mut self, table: &Table, control: &Control) -> Result<()> {
        let attributes = self.scale.attributes().len();
        let _memory =
            control.reserve(BitMatrix::bytes_for(attributes + self.classes.len(), table.rows))?;
        let extents = self.scale.extents(&Variables::of(table, control)?, control)?;
        let mut members = BitMatrix::new(self.classes.len(), table.rows);
        for (row, label) in table.target.iter().flat_map(|it| it.sorted_labels().1).enumerate() {
            bits::insert(
                members.row_mut(if table.has_quantity() { 0 } else { label as usize }),
                row,
            );
        }
        for (class, members) in self.classes.iter_mut().zip(members.rows()) {
            class.rows = bits::count(members) as u64;
        }
        for hypothesis in &mut self.hypotheses {
            control.check()?;
            let mut extent = BitSet::full(table.rows);
            hypothesis.premise.ones().for_each(|it| bits::intersect(&mut extent, extents.row(it)));
            hypothesis.support = bits::count_common(&extent, members.row(hypothesis.class)) as u64;
            hypothesis.counter_examples = extent.count() as u64 - hypothesis.support;
        }
        Ok(())
    }
}
