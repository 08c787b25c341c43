//! Numbers, dates and timestamps that are held as text.
//!
//! A rule casts only the texts that match [`pattern`], so the server must accept every one of
//! those under any settings, and [`key`] must accept exactly those.

use super::ordered::MICROS_PER_DAY;
use super::{NAN_KEY, Ordered, decimal_key, float_key};

const NUMBER: &str = "[-+]?[0-9]{0,40}[.]?[0-9]{1,40}([eE][-+]?[0-9][0-9]?)?";
const MOST_DIGITS: usize = 40;
/// A year from 1000 on; then the days of every month, those of the longer ones, and leap days.
const DATE: &str = "([1-9][0-9]{3}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])\
    |(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)\
    |([1-9][0-9](0[48]|[2468][048]|[13579][26])|([2468][048]|[13579][26])00)-02-29)";
const TIME: &str = "[ T]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,9})?)?";
const ZONE: &str = "(Z|[-+](0[0-9]|1[0-5])(:?[0-5][0-9])?)";

/// The types that text is read as, the narrower first.
pub const TYPES: [Ordered; 4] =
    [Ordered::Numeric, Ordered::Date, Ordered::Timestamp, Ordered::TimestampTz];

/// A regular expression for the texts that are values of the type.
pub fn pattern(ordered: Ordered) -> String {
    match ordered {
        Ordered::Date => format!("^ *{DATE} *$"),
        Ordered::Timestamp => format!("^ *{DATE}({TIME})? *$"),
        Ordered::TimestampTz => format!("^ *{DATE}{TIME}{ZONE} *$"),
        _ => format!("^ *{NUMBER} *$"),
    }
}

/// The key of the value that the server's cast gives, if the text matches [`pattern`].
pub fn key(ordered: Ordered, text: &[u8]) -> Option<i64> {
    let mut rest = Rest(without_blanks(text));
    let key = match ordered {
        Ordered::Date => rest.date()?,
        Ordered::Timestamp => {
            rest.date()? * MICROS_PER_DAY + if rest.0.is_empty() { 0 } else { rest.time()? }
        }
        Ordered::TimestampTz => rest.date()? * MICROS_PER_DAY + rest.time()? - rest.zone()?,
        _ => rest.number()?,
    };
    rest.0.is_empty().then_some(key)
}

/// The texts that stand for no value at all, without their blanks.
pub const MISSING: [&str; 2] = ["", "NaN"];

pub fn is_missing(text: &[u8]) -> bool {
    MISSING.map(str::as_bytes).contains(&without_blanks(text))
}

/// The key of a quantity, or [`NAN_KEY`] if it is missing. `None` for other text.
pub fn quantity_key(text: &[u8]) -> Option<i64> {
    match is_missing(text) {
        true => Some(NAN_KEY),
        false => decimal_key(str::from_utf8(without_blanks(text)).ok()?),
    }
}

pub fn without_blanks(text: &[u8]) -> &[u8] {
    let start = text.iter().position(|&byte| byte != b' ').unwrap_or(text.len());
    let end = text.iter().rposition(|&byte| byte != b' ').map_or(start, |last| last + 1);
    &text[start..end]
}

/// What is still to be read.
struct Rest<'a>(&'a [u8]);

impl<'a> Rest<'a> {
    fn one_of(&mut self, bytes: &[u8]) -> Option<u8> {
        let (first, rest) = self.0.split_first().filter(|(first, _)| bytes.contains(first))?;
        self.0 = rest;
        Some(*first)
    }

    fn digits(&mut self, most: usize) -> &'a str {
        let count = self.0.iter().take(most).take_while(|byte| byte.is_ascii_digit()).count();
        str::from_utf8(self.0.split_off(..count).unwrap_or_default()).unwrap_or_default()
    }

    fn field(&mut self, digits: usize, least: i64, most: i64) -> Option<i64> {
        let text = Some(self.digits(digits)).filter(|text| text.len() == digits)?;
        text.parse().ok().filter(|value| (least..=most).contains(value))
    }

    fn number(&mut self) -> Option<i64> {
        let whole_text = self.0;
        let sign = if self.one_of(b"-+") == Some(b'-') { "-" } else { "" };
        let whole = self.digits(2 * MOST_DIGITS);
        let fraction = match self.one_of(b".") {
            Some(_) if whole.len() > MOST_DIGITS => return None,
            Some(_) => Some(self.digits(MOST_DIGITS)).filter(|digits| !digits.is_empty())?,
            None if whole.is_empty() => return None,
            None => "",
        };
        let exponent: isize = match self.one_of(b"eE").map(|_| self.one_of(b"-+")) {
            Some(Some(b'-')) => -self.digits(2).parse().ok()?,
            Some(_) => self.digits(2).parse().ok()?,
            None => 0,
        };
        // A decimal of up to 15 digits is the shortest spelling of its nearest float.
        if whole.len() + fraction.len() <= f64::DIGITS as usize {
            return str::from_utf8(whole_text).ok()?.parse().ok().map(float_key);
        }
        let zeros = "0".repeat(exponent.unsigned_abs());
        let digits = format!("{zeros}{whole}{fraction}{zeros}");
        let (whole, fraction) =
            digits.split_at((zeros.len() + whole.len()).saturating_add_signed(exponent));
        decimal_key(&format!("{sign}0{whole}.{fraction}0"))
    }

    /// Days since 2000-01-01.
    fn date(&mut self) -> Option<i64> {
        let year = self.field(4, 1000, 9999)?;
        let month = self.one_of(b"-").and_then(|_| self.field(2, 1, 12))?;
        let length = first_day(year, month + 1) - first_day(year, month);
        let day = self.one_of(b"-").and_then(|_| self.field(2, 1, length))?;
        Some(first_day(year, month) + day - 1)
    }

    /// Microseconds since midnight.
    fn time(&mut self) -> Option<i64> {
        let hours = self.one_of(b" T").and_then(|_| self.field(2, 0, 23))?;
        let minutes = self.one_of(b":").and_then(|_| self.field(2, 0, 59))?;
        let mut micros = (60 * hours + minutes) * 60_000_000;
        if self.one_of(b":").is_some() {
            micros += self.field(2, 0, 59)? * 1_000_000;
            if self.one_of(b".").is_some() {
                let digits = Some(self.digits(9)).filter(|digits| !digits.is_empty())?;
                let fraction = digits.parse::<f64>().ok()? / 10u32.pow(digits.len() as u32) as f64;
                micros += (fraction * 1e6).round_ties_even() as i64;
            }
        }
        Some(micros)
    }

    /// Microseconds east of Greenwich.
    fn zone(&mut self) -> Option<i64> {
        let sign = match self.one_of(b"Z-+")? {
            b'Z' => return Some(0),
            b'-' => -1,
            _ => 1,
        };
        let hours = self.field(2, 0, 15)?;
        let has_minutes = self.one_of(b":").is_some() || !self.0.is_empty();
        let minutes = if has_minutes { self.field(2, 0, 59)? } else { 0 };
        Some(sign * (60 * hours + minutes) * 60_000_000)
    }
}

/// The days from 2000-01-01 to the start of a month, which may be the 13th.
fn first_day(year: i64, month: i64) -> i64 {
    const DAYS_BEFORE_2000: i64 = 730_425;
    // Years that start in March end with their leap day.
    let (year, month) = if month < 3 { (year - 1, month + 9) } else { (year, month - 3) };
    365 * year + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 - DAYS_BEFORE_2000
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::random;

    #[test]
    fn a_label_reads_back_as_its_key() {
        let mut rng = random::generator(1, 0);
        for _ in 0..20_000 {
            let day = random::below(&mut rng, 3_000_000) as i64 - 365_000;
            let moment = day * MICROS_PER_DAY + random::below(&mut rng, 86_400_000) as i64 * 1000;
            let number = (random::unit(&mut rng) - 0.5) * libm::exp10((day % 30) as f64);
            for (ordered, wanted) in TYPES.into_iter().zip([float_key(number), day, moment, moment])
            {
                let label = ordered.label(wanted);
                assert_eq!(key(ordered, label.as_bytes()), Some(wanted), "{label}");
            }
        }
    }

    #[test]
    fn other_text_has_no_key() {
        let texts = ["", "-", ".", "1.", "1e", "1e100", "1 2", "NaN", "2023-02-29", "2024-04-31"];
        for (text, ordered) in texts.into_iter().flat_map(|text| TYPES.map(|it| (text, it))) {
            assert_eq!(key(ordered, text.as_bytes()), None, "{text}");
        }
    }
}
