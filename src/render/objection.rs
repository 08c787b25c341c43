//! A guard's objection in words, which complete the sentence "Its …".

use std::fmt::{Display, Formatter, Result};

use crate::evaluate::Score;
use crate::lifecycle::{Objection, Rows, Undefined};

impl Display for Objection {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::TooFewRows { was, now } => too_few(f, "rows", *was, *now),
            Self::TooFewDistinctRows { was, now } => too_few(f, "distinct rows", *was, *now),
            Self::LostClasses(names) => lost(f, "the rows of class", names),
            Self::LostColumns(names) => lost(f, "the values of column", names),
            Self::Undefined { metric, rows, on, cause } => {
                let kind = if *on == Rows::Validation { "validation" } else { "held-out" };
                write!(f, "{} is undefined, since ", metric.name())?;
                match cause {
                    Undefined::NoRows => write!(f, "there are no {kind} rows to measure on"),
                    Undefined::ConstantTarget => {
                        write!(f, "the target does not vary in the {rows} {kind} rows")
                    }
                    Undefined::MissingClass => write!(f, "the {rows} {kind} rows lack a class"),
                }
            }
            Self::BelowMinimum { score, least } => {
                write!(f, "{} {:.4} is below min_score {least}", score.metric.name(), score.value)
            }
            Self::NoBetterThanGuessing {
                score: Score { metric, value, error, .. },
                is_within_noise,
            } => {
                write!(f, "{} {value:.4} is no better than guessing", metric.name())?;
                match is_within_noise {
                    true => write!(f, ", given its standard error of {error:.4}"),
                    false => Ok(()),
                }
            }
            Self::Fell { was, now, on, max_drop, unused } => {
                let rows =
                    if *on == Rows::Source { "held-out rows" } else { "the validation rows" };
                let limit = max_drop.map_or(String::new(), |most| format!("max_drop {most} and "));
                write!(f, "{} fell from {:.4} to {:.4}", was.metric.name(), was.value, now.value)?;
                write!(f, " on {rows}, by more than {limit}chance would explain")?;
                unused
                    .iter()
                    .try_for_each(|it| write!(f, ", and column \"{it}\" has lost its effect"))
            }
        }
    }
}

fn too_few(f: &mut Formatter, what: &str, was: u64, now: u64) -> Result {
    write!(f, "source has only {now} {what} to learn from, where it had {was}")
}

fn lost(f: &mut Formatter, what: &str, names: &[String]) -> Result {
    write!(f, "source has lost all or most of {what} \"{}\"", names[0])?;
    if names.len() > 1 { write!(f, " and of {} more", names.len() - 1) } else { Ok(()) }
}
