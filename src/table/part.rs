//! The parts of a column that are variables of their own.

use super::ordered::{MICROS_PER_DAY, civil_date};
use super::{Cells, Codebook, KeyList, Ordered, json};

/// The most positions of a vector that are read, which is also pgvector's limit.
pub const MAX_POSITIONS: usize = 16_000;

/// A part of a column. A column's variables are sorted in the order of this type.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Json(json::Part),
    /// A position of a vector, from 0.
    Position(u32),
    Calendar(Unit),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unit {
    Hour,
    /// The day of the week, from 1 for Monday.
    Weekday,
    Day,
    Month,
}

impl Unit {
    pub const ALL: [Self; 4] = [Self::Hour, Self::Weekday, Self::Day, Self::Month];

    pub fn name(self) -> &'static str {
        match self {
            Self::Hour => "hour",
            Self::Weekday => "weekday",
            Self::Day => "day",
            Self::Month => "month",
        }
    }

    /// This part of a date or timestamp. The infinities have none.
    #[inline]
    pub fn of(self, ordered: Ordered, key: i64) -> Option<i64> {
        const SATURDAY: i64 = 5;
        let days = ordered.day(key)?;
        Some(match self {
            Self::Hour => key.rem_euclid(MICROS_PER_DAY) / (MICROS_PER_DAY / 24),
            Self::Weekday => (days + SATURDAY).rem_euclid(7) + 1,
            Self::Day => civil_date(days).2,
            Self::Month => civil_date(days).1,
        })
    }

    /// This part of each row.
    pub fn cells(self, ordered: Ordered, moments: &Cells) -> Cells {
        let Cells::Keys { keys, nulls } = moments else { return Cells::keys() };
        let code = |key: i64| self.of(ordered, key).map_or(0, |part| part as u16 + 1);
        let mut codes: Vec<u16> = match keys {
            KeyList::Wide(keys) => keys.iter().map(|&key| code(key)).collect(),
            KeyList::Coded(codes, book) => {
                let new = Vec::from_iter(book.keys.iter().map(|&key| code(key)));
                codes.iter().map(|&old| new[usize::from(old)]).collect()
            }
        };
        nulls.rows().for_each(|row| codes[row] = 0);
        let nulls = (0..codes.len()).filter(|&row| codes[row] == 0).collect();
        let book = Codebook::of_range(0, 31).expect("a month has few days");
        Cells::Keys { keys: KeyList::Coded(codes, book.into()), nulls }
    }
}

impl Ordered {
    pub fn has_calendar(self) -> bool {
        matches!(self, Self::Date | Self::Timestamp | Self::TimestampTz)
    }

    /// The days from 2000-01-01 to a finite date or timestamp.
    #[inline]
    pub fn day(self, key: i64) -> Option<i64> {
        match self {
            Self::Date => (i64::from(i32::MIN) < key && key < i32::MAX.into()).then_some(key),
            _ => (i64::MIN < key && key < i64::MAX).then(|| key.div_euclid(MICROS_PER_DAY)),
        }
    }
}
