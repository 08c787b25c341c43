//! Passes the rows that several processes read on to the one that keeps the sample.

use hashbrown::HashMap;

use super::{Collecting, Sample};
use crate::runtime::Control;
use crate::table::{Cells, Column, ColumnSpec, Kind, Oddities, ParcelReader, ParcelWriter, Table};
use crate::task::{Options, Result};

impl Sample<Collecting> {
    /// Moves the rows into a parcel. `sender` tells this process from the others.
    pub fn send(
        &mut self,
        sender: usize,
        parcel: &mut ParcelWriter,
        control: &Control,
    ) -> Result<()> {
        parcel.bytes.clear();
        parcel.number(sender);
        parcel.number(self.table.has_quantity().into());
        parcel.number(self.counts.skipped as usize);
        parcel.rows(&mut self.table);
        let odd =
            self.table.columns.iter().enumerate().filter(|it| it.1.spec.oddities == Oddities::Seen);
        odd.for_each(|(index, _)| parcel.number(index));
        if self.has_outgrown_classes() {
            self.turn_to_quantity(control)?;
        }
        self.counts.skipped = 0;
        Ok(())
    }

    /// Adds `rows`. All of them must count, and must have the target in the same form as the
    /// sample.
    fn absorb(&mut self, rows: &Table) {
        match rows.target.as_ref().map(|target| &target.cells) {
            Some(Cells::Labels { dictionary, codes }) => {
                codes.iter().for_each(|&code| self.counts.add(Some(dictionary.get(code)), 1))
            }
            _ => self.counts.add(Some(b""), rows.rows as u64),
        }
        for (Column { spec, cells }, added) in self.table.all_columns_mut().zip(rows.all_columns())
        {
            let items = |it: &Cells| it.dictionary().map(|items| items.len());
            // Positions must keep their codes.
            if spec.kind == Kind::Bits && items(cells) < items(&added.cells) {
                cells.declare_items_of(&added.cells);
            }
            cells.extend(&added.cells, 0..rows.rows);
        }
        self.table.rows += rows.rows;
    }
}

/// The latest rows of each sender.
pub struct Inbox {
    empty: Table,
    tables: HashMap<usize, Table>,
}

impl Inbox {
    pub fn new(sample: &Sample<Collecting>) -> Self {
        Self { empty: sample.table.without_rows(), tables: HashMap::new() }
    }

    /// Adds the rows of a parcel to the sample, as if it had read them itself.
    pub fn deliver(
        &mut self,
        parcel: &[u8],
        to: &mut Sample<Collecting>,
        control: &Control,
    ) -> Result<()> {
        let mut parcel = ParcelReader(parcel);
        let rows = self.tables.entry(parcel.number()).or_insert_with(|| self.empty.clone());
        // Each process finds out for itself that the target is a quantity.
        let is_quantity = parcel.number() != 0;
        if is_quantity && !rows.has_quantity() {
            rows.target = rows.target_name().map(ColumnSpec::numbers).map(Column::new);
        }
        if is_quantity && !to.table.has_quantity() {
            to.turn_to_quantity(control)?;
        }
        to.counts.skipped += parcel.number() as u64;
        parcel.rows(rows);
        while !parcel.0.is_empty() {
            to.table.columns[parcel.number()].spec.oddities = Oddities::Seen;
        }
        if is_quantity == to.table.has_quantity() {
            to.absorb(rows);
        } else {
            let mut late =
                Sample::of_table(rows.clone(), to.stage.rule, &Options::default(), control)?;
            late.become_quantity(to.stage.rule.given, control)?;
            to.counts.skipped += late.counts.skipped;
            to.absorb(&late.table);
        }
        Ok(())
    }
}
