//! Why related tables cannot be joined to a source.

use super::*;
use crate::related::Error;

impl From<Error> for Report {
    fn from(error: Error) -> Self {
        let invalid = |message| Report::new(ERRCODE_INVALID_PARAMETER_VALUE, message);
        match error {
            Error::UnknownName { option: "times", name } => {
                Report::new(ERRCODE_UNDEFINED_TABLE, format!("option \"times\" names no related table {}", quoted(&name)))
                    .hint("Write the table's name without quotes, and with its schema if two tables share the name.")
            }
            Error::UnknownName { option, name } => {
                Report::new(ERRCODE_UNDEFINED_COLUMN, format!("column {} in \"{option}\" does not exist", quoted(&name)))
                    .hint("Write a column of a related table as table.column, without quotes, and a key of several columns as table.first,second. A derived column cannot be named.")
            }
            Error::Incomparable { child, parent } => {
                Report::new(ERRCODE_DATATYPE_MISMATCH, format!("cannot link {} to {}", quoted(&child), quoted(&parent)))
                    .detail("Both sides need as many columns, of the same types. Floats, citext and text whose collation ignores differences cannot be keys.")
                    .hint("Cast the key in a view, or take the link away by giving it null in \"links\".")
            }
            Error::AmbiguousLink { column, parents } => {
                invalid(format!("column {} could point at each of {}", quoted(&column), listed(&parents)))
                    .hint("Say in \"links\" which of these tables points at which.")
            }
            Error::Unreached { table, source } => invalid(format!("no link leads from \"{source}\" to related table \"{table}\""))
                .detail("Links are foreign keys, and columns that have the name and type of a related table's primary key.")
                .hint(format!("List the tables in between too, or give the link with the column that points first: links => '{{\"{source}.COLUMN\": \"{table}.KEY\"}}' for a lookup, and the other way round for events.")),
            Error::AmbiguousTime { table, columns } => {
                let (holder, column) = columns[0].rsplit_once('.').unwrap_or_default();
                invalid(format!("events of \"{table}\" could take their time from each of {}", listed(&columns)))
                    .hint(format!("Name the moment at which a row becomes known, such as times => '{{\"{holder}\": \"{column}\"}}'."))
            }
            Error::NotATime { option, column } => {
                Report::new(ERRCODE_DATATYPE_MISMATCH, format!("{} in \"{option}\" is no column of dates or timestamps", quoted(&column)))
                    .hint("Name such a column, or convert this one in a view.")
            }
            Error::UnreadTime { table, column } => {
                Report::new(ERRCODE_DATATYPE_MISMATCH, format!("column {} of \"{table}\" is named like a time, but is no date or timestamp", quoted(&column)))
                    .detail("Without a time all rows of the table would count, also those after \"as_of\".")
                    .hint(format!("Convert it in a view. If the rows take their time from a table that they point at, name that table's date in \"times\". If they have no time, give times => '{{\"{table}\": null}}'."))
            }
            Error::NeedsAsOf { table, column } => invalid(format!("events have a time in \"{table}.{column}\", but \"as_of\" is not given"))
                .detail("Without it the model would learn from events that came after the outcome.")
                .hint(format!("Name the source's column of the moment of prediction in \"as_of\". To count all events, give times => '{{\"{table}\": null}}'.")),
            Error::TooManyPaths { paths, steps } => Report::new(ERRCODE_PROGRAM_LIMIT_EXCEEDED, "the related tables have too many links")
                .detail(format!("At most {paths} ways lead to tables, each with at most {steps} joins."))
                .hint("List fewer tables, or take links away by giving them null in \"links\"."),
        }
    }
}
