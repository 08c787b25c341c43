//! Each file here words the errors of one part of the engine.

mod input;
mod learn;
mod related;
mod runtime;
mod strangers;
mod table;

pub use self::strangers::{refuse, refuse_text};
pub use super::ffi::report::*;
use crate::table::excerpt;

/// The value in double quotes, cut short if it is long.
pub fn quoted(value: &str) -> String {
    let start = excerpt(value, 80);
    format!("\"{start}{}\"", if start.len() < value.len() { "..." } else { "" })
}

/// The first few values, quoted, and the number of the others.
pub fn listed(values: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 12;
    let shown: Vec<String> =
        values.iter().take(SHOWN).map(|value| quoted(value.as_ref())).collect();
    match values.len().saturating_sub(SHOWN) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// `range` completes the sentence "It must be …".
pub fn out_of_range(option: &str, range: &str) -> Report {
    Report::new(ERRCODE_INVALID_PARAMETER_VALUE, format!("invalid value for \"{option}\""))
        .hint(format!("It must be {range}."))
}

pub fn over_limit(option: &str, limit: u64) -> Report {
    Report::new(ERRCODE_PROGRAM_LIMIT_EXCEEDED, format!("value for \"{option}\" is too large"))
        .detail(format!("The limit is {limit}."))
}

pub fn unknown_class(class: &str, classes: &[String]) -> Report {
    Report::new(ERRCODE_INVALID_PARAMETER_VALUE, format!("class {} does not exist", quoted(class)))
        .hint(format!("The classes are {}.", listed(classes)))
}

/// The error for rows that have none of the model's classes. Scoring them would give an accuracy of
/// 0, where the cause is nearly always the target's type.
pub fn no_known_class(relation: &str, found: &[String], known: &[String]) -> Report {
    Report::new(
        ERRCODE_DATATYPE_MISMATCH,
        format!("no row of \"{relation}\" has one of the model's classes"),
    )
    .detail(format!("It has {}, and the classes are {}.", listed(found), listed(known)))
    .hint("Give the target the type that it has in training.")
}
