//! Rows that were read for one model, as another model's columns.

use super::{Cell, Column, ColumnSpec, Ordered, Reading, Scaling, Table, float_key};
use crate::runtime::checkpoint;

impl Table {
    /// A copy of the table with the columns `specs`, and the indexes of those that the table cannot
    /// supply. These are all NULL in the copy.
    pub fn read_as(&self, specs: &[ColumnSpec]) -> (Self, Vec<usize>) {
        let (mut unreadable, mut next) = (Vec::new(), 0);
        let column = |(index, spec): (usize, &ColumnSpec)| {
            checkpoint();
            // Columns nearly always keep their order, so the search starts at the last find.
            let mut places = (next..self.columns.len()).chain(0..next);
            let found = places.find(|&it| self.columns[it].spec.name == spec.name);
            next = found.unwrap_or(next);
            let time = self.time.as_ref().filter(|it| it.spec.name == spec.name);
            found
                .map(|it| &self.columns[it])
                .or(time)
                .and_then(|it| it.read_as(spec))
                .unwrap_or_else(|| {
                    unreadable.push(index);
                    Column::of_cells(spec, std::iter::repeat_n(Cell::Null, self.rows))
                })
        };
        let columns = specs.iter().enumerate().map(column).collect();
        let (target, weights) = (self.target.clone(), self.weights.clone());
        (Self { rows: self.rows, columns, target, weights, ..Self::default() }, unreadable)
    }
}

impl Column {
    fn of_cells<'a>(spec: &ColumnSpec, cells: impl Iterator<Item = Cell<'a>>) -> Self {
        let mut column = Self::new(spec.clone());
        cells.for_each(|cell| column.cells.push(cell));
        column
    }

    fn read_as(&self, spec: &ColumnSpec) -> Option<Self> {
        let own = &self.spec;
        let (from, to) = (own.keys(), spec.keys());
        let have_keys = [own, spec].map(|it| it.scaling.uses_keys());
        let is_alike = match have_keys {
            [true, true] if from != to && from.is_number() && to.is_number() => {
                let key = |key| match (to, from.number(key)) {
                    (Ordered::Integer, number) => number.floor() as i64,
                    (_, number) => float_key(number),
                };
                let cell = |row| self.cells.key(row).map_or(Cell::Null, |it| Cell::Key(key(it)));
                return Some(Self::of_cells(spec, (0..self.cells.rows()).map(cell)));
            }
            [true, true] => from == to && own.scaling.zone() == spec.scaling.zone(),
            [true, false] if spec.scaling == Scaling::Nominal && own.kind == spec.kind => {
                let mut labels = self.clone();
                labels.read_as_labels();
                return Some(Self { spec: spec.clone(), ..labels });
            }
            [false, false] => {
                let is_vector = |it: &ColumnSpec| it.scaling == Scaling::Vector;
                own.kind == spec.kind
                    && is_vector(own) == is_vector(spec)
                    && match (&own.reading, &spec.reading) {
                        (Reading::Collated(_), Reading::Collated(_)) => true,
                        (a, b) => a == b,
                    }
            }
            _ => false,
        };
        is_alike.then(|| Self { spec: spec.clone(), cells: self.cells.clone() })
    }
}
