//! What the guesses about a source have found. `pg` puts these into words.

#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    /// The target's distinct numbers, counted here, were taken for classes although they are many
    /// or have fractions.
    NumbersAsClasses(usize),
    /// The target lies far from all its other values in `rows` rows. The most extreme value is
    /// `farthest`. If any of these values repeat, `repeated` is the commonest with its rows.
    WildValues {
        rows: usize,
        farthest: f64,
        repeated: Option<(f64, usize)>,
    },
    /// The column names rows, and is left out.
    Identifier(String),
    /// The column's type cannot be learned from.
    Unusable(String),
    /// The column's values, and not its type or a request, decided how it is read.
    ReadByValues(String),
    Doubt(String, Doubt),
    /// The number of rows that are copies of others.
    Copies(usize),
    /// The weights count equal rows.
    FrequencyTable,
    /// Entities were left out with all their rows, since their events did not fit the memory.
    SampledEntities,
}

/// Why a column may not be read as its user expects.
#[derive(Clone, Debug, PartialEq)]
pub enum Doubt {
    /// The column numbers the rows, and is a feature only because the target moves with it.
    Counter,
    /// This mark may stand for decimals or for thousands, and was taken as `is_decimal` says.
    AmbiguousMark {
        mark: char,
        is_decimal: bool,
    },
    /// Texts that look like numbers, but follow no single notation.
    UnreadNumbers,
    /// Texts that look like dates, whose days cannot be told from their months.
    UnreadDates,
    CutText,
    CutVector,
    /// Numbers that hardly repeat are read as a set.
    NumbersAsSet,
}
