//! What explanations and drift name within a column: a position, a calendar part or a word.

use super::{Cell, Cells, Column, ColumnSpec, Kind, Ordered, Part, Scalar, Unit};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// A position of a vector, from 0.
    Position(u32),
    Calendar(Unit),
    Word(String),
}

impl Part {
    pub fn detail(&self) -> Option<Detail> {
        match *self {
            Self::Json(_) => None,
            Self::Position(position) => Some(Detail::Position(position)),
            Self::Calendar(unit) => Some(Detail::Calendar(unit)),
        }
    }
}

impl Detail {
    /// The name that users see, such as `v[3]`, `created (hour)` or `note (refund)`.
    pub fn name(&self, column: &str) -> String {
        match self {
            Self::Position(position) => format!("{column}[{}]", u64::from(*position) + 1),
            Self::Calendar(unit) => format!("{column} ({})", unit.name()),
            Self::Word(word) => format!("{column} ({word})"),
        }
    }

    /// The detail's value in `cell`, for people to read.
    pub fn value(&self, spec: &ColumnSpec, cell: Cell) -> Option<String> {
        match (self, cell) {
            (Self::Position(position), Cell::Vector(keys)) => {
                Some(spec.keys().label((*keys.get(*position as usize)?)?))
            }
            (Self::Calendar(unit), Cell::Key(key)) => Some(unit.of(spec.keys(), key)?.to_string()),
            (Self::Word(word), _) => Some(word.clone()),
            _ => None,
        }
    }

    /// A column of numbers with this detail of some rows. A word is 1 in the rows that have it.
    pub fn column(
        &self,
        Column { spec, cells }: &Column,
        rows: impl Iterator<Item = usize>,
    ) -> Column {
        let ordered = if let Self::Position(_) = self { spec.keys() } else { Ordered::Integer };
        let code = match (self, cells.dictionary()) {
            (Self::Word(word), Some(words)) => words.find(word.as_bytes()),
            _ => None,
        };
        let key = |row| match (self, cells) {
            (Self::Position(position), _) => cells.element(row, *position as usize),
            (Self::Calendar(unit), _) => unit.of(spec.keys(), cells.key(row)?),
            (Self::Word(_), _) if cells.is_null(row) => None,
            _ => Some(code.is_some_and(|it| cells.items(row).binary_search(&it).is_ok()).into()),
        };
        let mut cells = Cells::keys();
        rows.for_each(|row| cells.push(key(row).map_or(Cell::Null, Cell::Key)));
        Column { spec: ColumnSpec::new("", Kind::Scalar(Scalar::Ordered(ordered)), ""), cells }
    }
}
