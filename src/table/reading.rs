//! How a column's values become those that its scale sorts.
//!
//! The server's side does each reading to a row, and a rule says the same in SQL.

use super::{Kind, Notation, Ordered, Scalar, parsed};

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

impl CatalogName {
    pub fn built_in(name: &str) -> Self {
        Self { schema: "pg_catalog".into(), name: name.into() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Reading {
    #[default]
    Plain,
    /// `money` as a decimal with so many places.
    Money(u8),
    /// Text as the number, date or timestamp that it spells; see [`super::parsed`].
    Parsed,
    /// Text as the number that it spells in this notation.
    Formatted(Notation),
    Words(Words),
    /// Text that has no spaces between its words, as its [`pairs`].
    Pairs,
    /// A type that has a cast to `real[]`, as pgvector's types have.
    Floats,
    /// A JSON array, whose elements are missing unless they are numbers. A lone number is an array
    /// of one, as it is for the operator `->`.
    JsonNumbers,
    /// In lower case, which is how `citext` compares.
    Lowered,
    Collated(Collated),
}

/// Text as its lexemes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Words {
    /// Of the server's text search.
    pub configuration: CatalogName,
    /// Words such as "not", which that drops. A text has them if the configuration `simple` says so.
    pub kept: Vec<String>,
}

/// The letters of a text that are not ASCII, and each two letters or digits that stand side by side.
pub fn pairs(text: &str) -> impl Iterator<Item = &str> {
    // Unicode does not count all the marks of Thai as letters.
    let parts =
        text.split(|it: char| !(it.is_alphanumeric() || ('\u{e00}'..'\u{f00}').contains(&it)));
    parts.flat_map(|part| {
        part.char_indices().flat_map(move |(start, letter)| {
            let (rest, width) = (&part[start..], letter.len_utf8());
            let pair = rest[width..].chars().next().map(|next| &rest[..width + next.len_utf8()]);
            (width > 1).then(|| &rest[..width]).into_iter().chain(pair)
        })
    })
}

/// What becomes of a label that training never met.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NewLabels {
    /// It equals nothing, and is distinct from everything.
    #[default]
    AsInSql,
    /// It is scored as the commonest label.
    Typical,
    Error,
    Null,
}

impl NewLabels {
    /// Whether a row that has one gets no prediction.
    pub fn are_refused(self) -> bool {
        matches!(self, Self::Error | Self::Null)
    }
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
    pub fn is_parsed(&self) -> bool {
        matches!(self, Self::Parsed | Self::Formatted(_))
    }

    pub fn has_words(&self) -> bool {
        matches!(self, Self::Words(_) | Self::Pairs)
    }

    /// The key of a text, for a reading that [`Self::is_parsed`] and gives values of this type.
    pub fn key(&self, ordered: Ordered, text: &[u8]) -> Option<i64> {
        match self {
            Self::Formatted(notation) => notation.key(text),
            _ => parsed::key(ordered, text),
        }
    }

    /// Whether it gives values of this kind.
    pub fn gives(&self, kind: Kind) -> bool {
        use Ordered::{Date, Numeric, Real, Timestamp, TimestampTz};
        let text = if let Kind::Scalar(it) | Kind::Array(it) = kind { Some(it) } else { None };
        match self {
            Self::Plain => true,
            Self::Money(decimals) => {
                text == Some(Scalar::Ordered(Numeric)) && *decimals <= MAX_DECIMALS
            }
            Self::Parsed => {
                matches!(kind.ordered(), Some(Numeric | Date | Timestamp | TimestampTz))
            }
            Self::Formatted(notation) => kind.ordered() == Some(Numeric) && notation.is_valid(),
            Self::Words(_) | Self::Pairs => kind == Kind::Lexemes,
            Self::Floats => kind == Kind::Array(Scalar::Ordered(Real)),
            Self::JsonNumbers => kind == Kind::Array(Scalar::Ordered(Numeric)),
            Self::Lowered => matches!(text, Some(Scalar::Other | Scalar::CollatedText)),
            Self::Collated(_) => text == Some(Scalar::CollatedText),
        }
    }
}
