//! NaN as a missing value.

use super::{Cells, Column, ColumnSpec, NAN_KEY, Oddities, Ordered, Reading, Scaling, Table};

impl ColumnSpec {
    /// Whether NaN can stand among the column's keys, and is then missing.
    pub fn misses_nan(&self) -> bool {
        self.oddities != Oddities::AsInSql
            && (self.scaling.uses_keys() || self.scaling == Scaling::Vector)
            && matches!(self.keys(), Ordered::Real | Ordered::Double | Ordered::Numeric)
            && matches!(self.reading, Reading::Plain | Reading::Floats)
    }
}

impl Cells {
    /// Replaces NaN with NULL, and returns whether there was any.
    fn hide_nan(&mut self) -> bool {
        match self {
            Self::Keys { keys, nulls } if keys.all().contains(&NAN_KEY) => {
                for (key, row) in keys.wide_mut().iter_mut().zip(0..).filter(|it| *it.0 == NAN_KEY)
                {
                    *key = 0;
                    nulls.insert(row);
                }
                true
            }
            Self::Vectors { elements, .. } => elements.hide_nan(),
            _ => false,
        }
    }
}

impl Column {
    /// Replaces NaN with NULL if the column treats NaN as missing, and returns whether there was
    /// any.
    pub fn hide_nan(&mut self) -> bool {
        self.spec.misses_nan() && self.cells.hide_nan()
    }
}

impl Table {
    /// Prepares the columns for training, in which NaN is missing and not, as in SQL, the largest
    /// number.
    pub fn settle_oddities(&mut self) {
        for column in &mut self.columns {
            crate::runtime::checkpoint();
            if column.spec.oddities == Oddities::AsInSql {
                column.spec.oddities = Oddities::Unseen;
            }
            if column.hide_nan() {
                column.spec.oddities = Oddities::Seen;
            }
        }
    }
}
