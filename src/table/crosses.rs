//! Contexts that are given cross by cross, so that an object takes several rows.

use super::{Cell, CellBuffer, Cells, Column, Error, NULL_CODE, Origin, Result, Table};
use crate::runtime::{Control, sorting};

impl Table {
    pub fn is_made_of_crosses(&self) -> bool {
        matches!(&self.columns[..], [column] if column.spec.origin == Origin::Crosses)
            && self.key.is_some()
    }

    /// One row per key, in order of first appearance, with the items of all its rows. Rows
    /// without a key only declare attributes.
    pub fn united_by_key(&self, control: &Control) -> Result<Self> {
        let (
            Some(Column { cells: Cells::Labels { dictionary: names, codes: objects }, .. }),
            [items],
        ) = (&self.key, &self.columns[..])
        else {
            return Ok(self.clone());
        };
        let mut united = Self::new(self.specs(), self.target_name(), self.key_name());
        united.columns[0].cells.declare_items_of(&items.cells);
        let mut rows: Vec<(u32, u32)> =
            objects.iter().copied().zip(0..).filter(|it| it.0 != NULL_CODE).collect();
        sorting::sort_by_key(&mut rows, |&pair| pair, control)?;
        let (mut all, mut buffer) = (CellBuffer::default(), CellBuffer::default());
        for rows in rows.chunk_by(|a, b| a.0 == b.0) {
            control.check()?;
            let (object, rows) = (rows[0].0, rows.iter().map(|&(_, row)| row as usize));
            all.texts.clear();
            for row in rows.clone() {
                if let Cell::Items(some) = items.cells.get(row, &mut buffer) {
                    some.iter().for_each(|item| all.texts.push(item));
                }
            }
            united.columns[0].cells.push(Cell::Items(&all.texts));
            united.key.iter_mut().for_each(|key| key.cells.push(Cell::Label(names.get(object))));
            if let (Some(Column { cells: Cells::Labels { dictionary, codes }, .. }), Some(target)) =
                (&self.target, &mut united.target)
            {
                let mut classes = rows.map(|row| codes[row]).filter(|&code| code != NULL_CODE);
                let class = classes.next();
                if let Some((first, second)) =
                    class.zip(classes.find(|&other| Some(other) != class))
                {
                    let labels = [dictionary.text(first), dictionary.text(second)];
                    return Err(Error::ConflictingLabels { object: names.text(object), labels });
                }
                target
                    .cells
                    .push(class.map_or(Cell::Null, |code| Cell::Label(dictionary.get(code))));
            }
            united.rows += 1;
        }
        Ok(united)
    }
}
