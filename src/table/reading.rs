//! How a column's values become those that its scale sorts.
//!
//! The server's side does each reading to a row, and a rule says the same in SQL.

use super::{Kind, Ordered, Scalar};

/// Only so many characters of a text are read for its words, since a `tsvector` is limited to 1 MB.
pub const WORDS_CHARACTERS: usize = 50_000;
/// The server takes a locale's currency to have at most so many decimals.
const MAX_DECIMALS: u8 = 10;

/// An object of the catalog, by name, since OIDs change when a database is restored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CatalogName {
    pub schema: String,
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Reading {
    #[default]
    Plain,
    /// `money` as a decimal with so many places.
    Money(u8),
    /// Text as the number, date or timestamp that it spells; see [`super::parsed`].
    Parsed,
    /// Text as its lexemes, by this text search configuration.
    Words(CatalogName),
    /// A type that has a cast to `real[]`, as pgvector's types have.
    Floats,
    /// In lower case, which is how `citext` compares.
    Lowered,
    Collated(Collated),
}

/// Text whose collation calls different strings equal. It is read as the label that it equals.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Collated {
    pub collation: CatalogName,
    /// One spelling for each value that is known.
    pub labels: Vec<String>,
}

/// What becomes of values that SQL's comparisons misread or refuse: NaN, a number of another type
/// than the column's, text that is too long for a `tsvector`, a moment at the ends of time, and a
/// vector whose subscripts do not start at 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Oddities {
    /// What SQL does with them. So it is in contexts, and in the models of format 1.
    #[default]
    AsInSql,
    /// NaN is missing, numbers count by their value and text is cut short. Training met no such
    /// value, so listed rules need not speak of them.
    Unseen,
    /// The same, and training met some.
    Seen,
}

impl Reading {
    /// Whether it gives values of this kind.
    pub fn gives(&self, kind: Kind) -> bool {
        use Ordered::{Date, Numeric, Real, Timestamp, TimestampTz};
        let text = if let Kind::Scalar(it) | Kind::Array(it) = kind { Some(it) } else { None };
        match self {
            Self::Plain => true,
            Self::Money(decimals) => kind.ordered() == Some(Numeric) && *decimals <= MAX_DECIMALS,
            Self::Parsed => {
                matches!(kind.ordered(), Some(Numeric | Date | Timestamp | TimestampTz))
            }
            Self::Words(_) => kind == Kind::Lexemes,
            Self::Floats => kind == Kind::Array(Scalar::Ordered(Real)),
            Self::Lowered => matches!(text, Some(Scalar::Other | Scalar::CollatedText)),
            Self::Collated(_) => text == Some(Scalar::CollatedText),
        }
    }
}
