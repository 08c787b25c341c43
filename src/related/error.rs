//! Why the related tables cannot be joined to the source.

#[derive(Clone, Debug, PartialEq)]
pub enum Error {
    /// An entry of this option names no table or column that is there.
    UnknownName {
        option: &'static str,
        name: String,
    },
    /// The two sides of a link differ in the number or the types of their columns, or the columns
    /// cannot be keys.
    Incomparable {
        child: String,
        parent: String,
    },
    /// Several tables have a primary key of this column's name.
    AmbiguousLink {
        column: String,
        parents: Vec<String>,
    },
    Unreached {
        table: String,
        source: String,
    },
    /// Each of these columns could be the time of the table's events.
    AmbiguousTime {
        table: String,
        columns: Vec<String>,
    },
    NotATime {
        option: &'static str,
        column: String,
    },
    /// A table of events has no time, but a column that is named like one.
    UnreadTime {
        table: String,
        column: String,
    },
    NeedsAsOf {
        table: String,
        column: String,
    },
    TooManyPaths {
        paths: usize,
        steps: usize,
    },
}
