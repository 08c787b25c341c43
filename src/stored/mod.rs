//! What users store: headers of model tables, exported models and contexts.
//!
//! Each format has types of its own, which never change once it is released. The engine's types are
//! free to change, and the conversions here then have to follow.

#[macro_use]
mod convert;

mod checksum;
mod context;
mod format1;
mod format3;
mod model;

pub use context::{CONTEXT_FORMAT, MAX_CONTEXT_BYTES, split_context_format};
pub use model::{FORMAT, RETIRED_KEY, given_options, read_columns, write_columns};

use crate::lifecycle::Damage;
use crate::table::excerpt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FormatError {
    /// A format that this release does not know.
    Unknown(u64),
    /// The problem, as a full sentence.
    Damaged(String),
}

impl From<Damage> for FormatError {
    fn from(damage: Damage) -> Self {
        Self::Damaged(match damage {
            Damage::Altered(id) => {
                format!("Hypothesis {id} was added, or changed in more than its weight.")
            }
            Damage::TooHeavy { id, limit } => {
                format!("With hypothesis {id}, the weights' sizes add up to more than {limit:.0e}.")
            }
        })
    }
}

impl FormatError {
    fn unreadable(problem: impl ToString) -> Self {
        // Positions refer to a text that the user never saw, and a quoted value can be huge.
        let message = problem.to_string();
        let problem = excerpt(message.split(" at line ").next().unwrap_or_default(), 200);
        Self::Damaged(format!("It cannot be read: {}.", problem.replace('`', "\"")))
    }
}
