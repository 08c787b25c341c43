//! A guard's objections in words.

use std::fmt::{Display, Formatter, Result};

use super::report::numbers::{amount, percent};
use crate::evaluate::{Comparison, Portion, Score, Shift};
use crate::lifecycle::{Objection, Rows, Undefined};
use crate::table::{ColumnSpec, Ordered, excerpt};

/// The first objection is the likeliest cause, and a second confirms it.
const MOST_OBJECTIONS: usize = 2;
const LONGEST_LABEL: usize = 60;

/// The first objections that say different things.
pub fn objections(all: &[Objection]) -> String {
    let mut said = Vec::from_iter(all);
    said.dedup_by(|next, last| match (next, last) {
        (Objection::Column { shift: a, .. }, Objection::Column { shift: b, .. }) => {
            a.column == b.column
        }
        (Objection::Class { .. }, Objection::Class { .. }) => true,
        (Objection::ActiveLoss { .. }, Objection::ActiveFell { .. }) => true,
        _ => false,
    });
    Vec::from_iter(said.iter().take(MOST_OBJECTIONS).map(ToString::to_string)).join("; ")
}

impl Display for Objection {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::FewerRows { was, now } => fewer(f, "rows", *was, *now),
            Self::FewerDistinctRows { was, now } => fewer(f, "distinct rows", *was, *now),
            Self::UnevenWeights { was, now } => {
                write!(
                    f,
                    "the weights are so uneven that the rows count as {now}, where they counted as {was}"
                )
            }
            Self::LatestRows { time, rows, class, expected, actual } => {
                let [expected, actual] = match class {
                    Some(_) => [*expected, *actual].map(percent),
                    None => apart(*expected, *actual),
                };
                let what = class.as_ref().map_or("the target's mean".into(), |it| {
                    format!("the share of class {}", quoted(it))
                });
                write!(
                    f,
                    "{what} is {actual} in {rows} new rows that come last by \"{time}\", where the active version expects {expected}"
                )
            }
            Self::Class { name, was: 0.0, now } => {
                write!(f, "class {} is new, with {} of the rows", quoted(name), percent(*now))
            }
            Self::Class { name, was, now } => {
                let [was, now] = [*was, *now].map(percent);
                write!(f, "class {} went from {was} to {now} of the rows", quoted(name))
            }
            Self::Column { shift, is_target } => shifted(f, shift, *is_target),
            Self::OtherReading(specs) => {
                let [was, now] = specs.each_ref().map(reading);
                write!(f, "column \"{}\" was {was} and is now {now}", specs[0].name)
            }
            Self::Leak { column, share } => write!(
                f,
                "column \"{column}\" had {} of the importance and now all but determines the target, as a leak would",
                percent(*share)
            ),
            Self::ActiveFell { was, now } => write!(
                f,
                "the active version's {} on these rows is {:.4}, where about {:.4} was expected",
                now.metric.name(),
                now.value,
                was.value
            ),
            Self::ActiveLoss { name, expected, now } => {
                let [expected, now] = apart(*expected, *now);
                write!(
                    f,
                    "the active version's {name} on these rows is {now}, where about {expected} was expected"
                )
            }
            Self::ActiveIsOff { expected, actual } => {
                let [expected, actual] = apart(*expected, *actual);
                write!(
                    f,
                    "the target's mean is {actual}, where the active version expects {expected}"
                )
            }
            Self::Disagreement(Comparison { changed: Some(changed), mean_difference, .. }) => {
                write!(
                    f,
                    "the two versions differ in {} of the decisions and by {:.2} in a row's probabilities, which is more than two seeds would",
                    percent(*changed),
                    mean_difference.unwrap_or_default()
                )
            }
            Self::Disagreement(Comparison { mean_difference, .. }) => write!(
                f,
                "the two versions' predictions differ by {} on average, which is more than two seeds would",
                amount(mean_difference.unwrap_or_default())
            ),
            Self::ScoreMoved { was, now, on, max_drop } => {
                let rows = match on {
                    Rows::Source => "held-out rows",
                    Rows::Validation => "the validation rows",
                    Rows::Refitted => "the rows of the refit",
                };
                let limit = max_drop.map_or(String::new(), |most| format!("max_drop {most} and "));
                let way = if now.value < was.value { "fell" } else { "jumped" };
                write!(f, "{} {way} from {:.4} to {:.4}", was.metric.name(), was.value, now.value)?;
                write!(f, " on {rows}, by more than {limit}chance would explain")
            }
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
        }
    }
}

fn fewer(f: &mut Formatter, what: &str, was: u64, now: u64) -> Result {
    write!(f, "the source has only {now} {what} to learn from, where it had {was}")
}

fn quoted(label: &str) -> String {
    format!("\"{}\"", excerpt(label, LONGEST_LABEL))
}

/// Two numbers, with enough digits to show their difference.
fn apart(a: f64, b: f64) -> [String; 2] {
    let unit = |it: f64| (it.abs() / 100.0).min((a - b).abs() / 10.0);
    [a, b].map(|it| super::report::numbers::to_unit(it, unit(it)))
}

fn reading(spec: &ColumnSpec) -> String {
    format!("{} on the scale \"{}\"", spec.type_name, spec.scale_name())
}

fn shifted(
    f: &mut Formatter,
    shift @ Shift { portion, was, now, .. }: &Shift,
    is_target: bool,
) -> Result {
    write!(f, "{} \"{}\" ", if is_target { "target" } else { "column" }, shift.name())?;
    let what = match portion {
        Portion::Outside(keys, was_range, range) => {
            let ([a, b], [c, d]) = (ends(*keys, *was_range), ends(*keys, *range));
            write!(f, "ranged from {a} to {b} and now from {c} to {d}")?;
            return write!(f, ", with {} of the rows outside the former range", percent(*now));
        }
        Portion::Null => "NULL".into(),
        Portion::NewLabels(Some(label)) => format!("rare or new values such as {}", quoted(label)),
        Portion::NewLabels(None) => "rare or new values".into(),
        Portion::NewLengths => "vectors of an unusual length".into(),
        Portion::Label(Some(label)) => quoted(label),
        Portion::Label(None) => "one of its common values".into(),
        Portion::Below(keys, cut) => {
            // A frequent value has its cut at the next key, which is not a round number.
            let [last, cut] = [cut.saturating_sub(1), *cut].map(|key| keys.label(key));
            if last.len() < cut.len() {
                format!("values up to {last}")
            } else {
                format!("values below {cut}")
            }
        }
    };
    write!(f, "had {what} in {} of the rows and now in {}", percent(*was), percent(*now))
}

fn ends(keys: Ordered, range: [i64; 2]) -> [String; 2] {
    match keys.is_number() && range[0] != range[1] {
        true => apart(keys.number(range[0]), keys.number(range[1])),
        false => range.map(|key| keys.label(key)),
    }
}
