//! Passes the rows that several processes read on to the one that keeps the sample.

use hashbrown::HashMap;

use super::RowSample;
use crate::runtime::Control;
use crate::table::{
    Cell, Cells, Column, ColumnSpec, Kind, Oddities, ParcelReader, ParcelWriter, Table,
};
use crate::task::{Options, Result};

impl RowSample {
    /// Moves the rows into a parcel. `sender` tells this process from the others.
    pub fn send(&mut self, sender: usize, parcel: &mut ParcelWriter) {
        parcel.bytes.clear();
        parcel.number(sender);
        parcel.number(self.table.has_quantity().into());
        parcel.number(std::mem::take(&mut self.rows_skipped) as usize);
        self.rows_seen = self.classes.total();
        parcel.rows(&mut self.table);
        for (index, column) in self.table.columns.iter().enumerate() {
            if column.spec.oddities == Oddities::Seen {
                parcel.number(index);
            }
        }
    }
}

/// The latest rows of each sender.
pub struct Inbox {
    empty: Table,
    tables: HashMap<usize, Table>,
}

impl Inbox {
    /// `empty` is the table that the senders start with.
    pub fn new(empty: Table) -> Self {
        Self { empty, tables: HashMap::new() }
    }

    /// Adds the rows of a parcel to the sample, as if it had read them itself.
    pub fn deliver(&mut self, parcel: &[u8], to: &mut RowSample, control: &Control) -> Result<()> {
        let mut parcel = ParcelReader(parcel);
        let rows = self.tables.entry(parcel.number()).or_insert_with(|| self.empty.clone());
        // Each process finds out for itself that the target is a quantity.
        let is_quantity = parcel.number() != 0;
        if is_quantity && !rows.has_quantity() {
            rows.target = rows.target_name().map(ColumnSpec::numbers).map(Column::new);
        }
        let skipped = parcel.number() as u64;
        to.rows_seen += skipped;
        to.rows_skipped += skipped;
        parcel.rows(rows);
        while !parcel.0.is_empty() {
            to.table.columns[parcel.number()].spec.oddities = Oddities::Seen;
        }
        if is_quantity && !to.table.has_quantity() || to.has_outgrown_classes() {
            to.become_quantity(control)?;
        }
        if is_quantity == to.table.has_quantity() {
            return to.absorb(rows, control);
        }
        let mut late = RowSample::of_table(rows.clone(), to.rule, &Options::default(), control)?;
        late.become_quantity(control)?;
        to.rows_seen += late.rows_skipped;
        to.rows_skipped += late.rows_skipped;
        to.absorb(&late.table, control)
    }
}

impl RowSample {
    /// All of the rows count, and have the target in the form that the sample has it.
    fn absorb(&mut self, rows: &Table, control: &Control) -> Result<()> {
        let mut buffer = Default::default();
        if let Some(target) = &rows.target {
            for row in 0..rows.rows {
                self.count(Some(match target.cells.get(row, &mut buffer) {
                    Cell::Label(class) => class,
                    _ => b"",
                }));
            }
        }
        for (Column { spec, cells }, added) in self.table.all_columns_mut().zip(rows.all_columns())
        {
            let length = added.cells.positions().len();
            if length > cells.positions().len() {
                drop(control.reserve(2 * cells.growth(0, length))?);
            }
            let items = |it: &Cells| it.dictionary().map(|items| items.len());
            // Positions must keep their codes.
            if spec.kind == Kind::Bits && items(cells) < items(&added.cells) {
                cells.declare_items_of(&added.cells);
            }
            cells.extend(&added.cells, 0..rows.rows);
        }
        self.table.rows += rows.rows;
        Ok(())
    }
}
