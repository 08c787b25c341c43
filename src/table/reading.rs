//! How a column's values become those that its scale sorts.
//!
//! `pg/value/` applies a reading to each value, and `render/value.rs` writes the same reading as
//! SQL.

use super::{Kind, Notation, Ordered, Scalar, parsed};

/// The characters of a text that are read for its words, since a `tsvector` is limited to 1 MB.
pub const WORDS_CHARACTERS: usize = 50_000;
/// The most decimals that the server allows a locale's currency.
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
    /// `money` as a decimal, with the number of its decimal places.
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
    /// Text in lower case, which is how `citext` compares.
    Lowered,
    Collated(Collated),
}

/// Text as its lexemes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Words {
    /// A text search configuration of the server.
    pub configuration: CatalogName,
    /// Words such as "not", which `configuration` drops as stop words. They are looked for with the
    /// configuration `simple`.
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
    /// A new label equals nothing, and is distinct from everything.
    #[default]
    AsInSql,
    /// A new label is scored as the commonest label.
    Typical,
    Error,
    Null,
}

impl NewLabels {
    /// Whether a row with a new label gets no prediction.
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
    /// Odd values behave as they do in SQL. Contexts and models of format 1 use this.
    #[default]
    AsInSql,
    /// NaN is missing, numbers count by their value and long text is cut short. Training met no odd
    /// value, so listed rules need not mention them.
    Unseen,
    /// Odd values are read as for [`Self::Unseen`], but training met some.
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

    /// Whether the reading can give values of `kind`.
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
