//! Ordered types, whose values become `i64` keys that compare as PostgreSQL compares the values.

use std::borrow::Cow;
use std::cmp::Ordering;

pub const MICROS_PER_DAY: i64 = 86_400_000_000;
/// The [`float_key`] of NaN.
pub const NAN_KEY: i64 = 0x7ff8 << 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ordered {
    /// The key is the value.
    Integer,
    /// [`float_key`] of the value widened to `f64`.
    Real,
    /// The key is the [`float_key`] of the value.
    Double,
    /// The key is the [`decimal_key`] of the value.
    Numeric,
    /// Days since 2000-01-01; the ends of `i32` are the infinities.
    Date,
    /// Microseconds since midnight.
    Time,
    /// Microseconds since 2000-01-01; the ends of `i64` are the infinities.
    Timestamp,
    TimestampTz,
    /// Microseconds, with months of 30 days, saturating.
    Interval,
}

/// The key of a float: −0 equals 0, and NaN equals itself and exceeds everything.
#[inline]
pub fn float_key(value: f64) -> i64 {
    let canonical = if value.is_nan() { f64::from_bits(NAN_KEY as u64) } else { value + 0.0 };
    flip_negatives(canonical.to_bits() as i64)
}

#[inline]
pub fn key_float(key: i64) -> f64 {
    f64::from_bits(flip_negatives(key) as u64)
}

#[inline]
fn flip_negatives(bits: i64) -> i64 {
    bits ^ (bits >> 63 & i64::MAX)
}

/// The key of the largest float whose shortest spelling does not exceed the decimal `text`.
///
/// Thresholds are such spellings, so comparing keys with them is exact at any precision.
pub fn decimal_key(text: &str) -> Option<i64> {
    let nearest: f64 = text.parse().ok()?;
    let spelled_in_digits = text.ends_with(|last: char| last.is_ascii_digit());
    let too_high = match nearest {
        // Up to 15 digits survive the conversion.
        _ if text.len() <= 15 && text.bytes().all(|byte| byte.is_ascii_digit()) => false,
        f64::INFINITY => spelled_in_digits,
        finite if finite.is_finite() => compare_decimals(&finite.to_string(), text).is_gt(),
        _ => false,
    };
    Some(float_key(if too_high { nearest.next_down() } else { nearest }))
}

/// The integer key of a decimal in plain notation: its floor, saturating.
pub fn decimal_floor(text: &str) -> i64 {
    let (negative, whole, fraction) = split_decimal(text);
    let magnitude = if whole.is_empty() { 0 } else { whole.parse().unwrap_or(u64::MAX) };
    let floor = match negative {
        true => -i128::from(magnitude) - i128::from(!fraction.is_empty()),
        false => i128::from(magnitude),
    };
    floor.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

/// A decimal without the zeros that end its fraction, so that equal ones are spelled alike. `None`
/// for other text, and for a code with leading zeros.
pub fn plain_decimal(text: &str) -> Option<&str> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, "0"));
    let are_digits = |it: &str| !it.is_empty() && it.bytes().all(|byte| byte.is_ascii_digit());
    if !are_digits(whole) || !are_digits(fraction) || whole.len() > 1 && whole.starts_with('0') {
        return None;
    }
    let has_point = whole.len() < digits.len();
    let plain = if has_point { text.trim_end_matches('0').trim_end_matches('.') } else { text };
    Some(if plain == "-0" { "0" } else { plain })
}

/// The sign, and the digits on either side of the point without their padding zeros.
fn split_decimal(text: &str) -> (bool, &str, &str) {
    let digits = text.trim_start_matches('-');
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
    (text.starts_with('-') && !(whole.is_empty() && fraction.is_empty()), whole, fraction)
}

fn compare_decimals(a: &str, b: &str) -> Ordering {
    let ((a_negative, a_whole, a_fraction), (b_negative, b_whole, b_fraction)) =
        (split_decimal(a), split_decimal(b));
    let magnitude = (a_whole.len(), a_whole, a_fraction).cmp(&(b_whole.len(), b_whole, b_fraction));
    b_negative.cmp(&a_negative).then(if a_negative { magnitude.reverse() } else { magnitude })
}

impl Ordered {
    pub fn is_number(self) -> bool {
        matches!(self, Self::Integer | Self::Real | Self::Double | Self::Numeric)
    }

    /// The value of a number's key. For the other types it is the key itself.
    #[inline]
    pub fn number(self, key: i64) -> f64 {
        if matches!(self, Self::Real | Self::Double | Self::Numeric) {
            key_float(key)
        } else {
            key as f64
        }
    }

    /// The value of a number's key, if it is whole and a float holds all of its digits.
    #[inline]
    pub fn whole(self, key: i64) -> Option<i64> {
        let number = self.number(key);
        if self == Self::Integer {
            Some(key)
        } else {
            (number.fract() == 0.0 && number.abs() < 1e15).then_some(number as i64)
        }
    }

    /// The canonical spelling of a key, which PostgreSQL reads back under any settings.
    pub fn label(self, key: i64) -> String {
        match (self, key) {
            (Self::Integer, _) => key.to_string(),
            (Self::Real, _) => float_label(key_float(key) as f32),
            (Self::Double | Self::Numeric, _) => float_label(key_float(key)),
            (Self::Date, _) if key >= i32::MAX.into() => "infinity".into(),
            (Self::Date, _) if key <= i32::MIN.into() => "-infinity".into(),
            (Self::Date, _) => calendar_label(key, ""),
            (Self::Time, _) => clock_label(key.unsigned_abs()),
            (Self::Timestamp | Self::TimestampTz, i64::MAX) => "infinity".into(),
            (Self::Timestamp | Self::TimestampTz, i64::MIN) => "-infinity".into(),
            (Self::Timestamp | Self::TimestampTz, _) => self.timestamp_label(key),
            (Self::Interval, _) => interval_label(key.into()),
        }
    }

    /// Respells a label from another number type as this number type would spell it.
    pub fn respell(self, label: Cow<'_, [u8]>) -> Cow<'_, [u8]> {
        let text = str::from_utf8(&label).unwrap_or_default();
        let value = match self {
            Self::Real => text.parse::<f32>().map(f64::from).ok(),
            Self::Double => text.parse().ok(),
            _ => text.contains('e').then(|| text.parse().ok()).flatten(),
        };
        // Zeros and infinities are spelled alike in all types, and nothing may round to one.
        match (value.filter(|value| value.is_finite() && *value != 0.0), self) {
            (None, _) => label,
            (Some(value), Self::Real | Self::Double) => {
                self.label(float_key(value)).into_bytes().into()
            }
            (Some(value), _) => value.to_string().into_bytes().into(),
        }
    }

    fn timestamp_label(self, key: i64) -> String {
        let micros = key.rem_euclid(MICROS_PER_DAY).unsigned_abs();
        let time = match self {
            Self::TimestampTz => format!(" {}+00", clock_label(micros)),
            _ if micros == 0 => String::new(),
            _ => format!(" {}", clock_label(micros)),
        };
        calendar_label(key.div_euclid(MICROS_PER_DAY), &time)
    }
}

fn float_label<F: Copy + Into<f64> + std::fmt::Display + std::fmt::LowerExp>(value: F) -> String {
    match value.into() {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        wide if wide == 0.0 || (1e-7..1e19).contains(&wide.abs()) => value.to_string(),
        _ => format!("{value:e}"),
    }
}

/// Year, month and day. PostgreSQL's dates reach further than those of the calendar libraries.
pub fn civil_date(days_since_2000: i64) -> (i64, i64, i64) {
    const DAYS_PER_400_YEARS: i64 = 146_097;
    // Years that start in March end with their leap day.
    let days = days_since_2000 - 60;
    let day_of_era = days.rem_euclid(DAYS_PER_400_YEARS);
    let leap_days = day_of_era / 1460 - day_of_era / 36_524 + day_of_era / 146_096;
    let year_of_era = (day_of_era - leap_days) / 365;
    let day_of_year = day_of_era - (365 * year_of_era + year_of_era / 4 - year_of_era / 100);
    let months_since_march = (5 * day_of_year + 2) / 153;
    let year = 2000 + 400 * days.div_euclid(DAYS_PER_400_YEARS) + year_of_era;
    let day = day_of_year - (153 * months_since_march + 2) / 5 + 1;
    (year + months_since_march / 10, (months_since_march + 2) % 12 + 1, day)
}

fn calendar_label(days: i64, time: &str) -> String {
    let (year, month, day) = civil_date(days);
    let (year, era) = if year > 0 { (year, "") } else { (1 - year, " BC") };
    format!("{year:04}-{month:02}-{day:02}{time}{era}")
}

fn clock_label(micros: u64) -> String {
    let (seconds, fraction) = (micros / 1_000_000, micros % 1_000_000);
    let clock = format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    match fraction {
        0 => clock,
        _ => format!("{clock}.{fraction:06}").trim_end_matches('0').to_owned(),
    }
}

/// Each field carries its own sign, which every `IntervalStyle` reads alike.
pub fn interval_label(micros: i128) -> String {
    const MONTH: i128 = 30 * MICROS_PER_DAY as i128;
    let Ok(micros) = i64::try_from(micros) else {
        // The days would overflow their field, so months are used. PostgreSQL 17's infinities are
        // the extremes.
        let months = (micros / MONTH).clamp(i32::MIN.into(), i32::MAX.into());
        return match micros - months * MONTH {
            rest if rest.abs() > i64::MAX.into() => {
                if rest > 0 { "infinity" } else { "-infinity" }.into()
            }
            rest => format!("{months} mons {}", interval_label(rest)),
        };
    };
    let (days, rest) = (micros / MICROS_PER_DAY, micros % MICROS_PER_DAY);
    let clock = format!("{}{}", if rest < 0 { "-" } else { "" }, clock_label(rest.unsigned_abs()));
    let unit = if days == 1 { "day" } else { "days" };
    match (days, rest) {
        (0, _) => clock,
        (_, 0) => format!("{days} {unit}"),
        _ => format!("{days} {unit} {clock}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn float_keys_order_as_the_server_does() {
        let values = [f64::NEG_INFINITY, -1.5, -5e-324, 0.0, 5e-324, 2.0, f64::INFINITY, f64::NAN];
        assert!(values.map(float_key).is_sorted_by(|a, b| a < b));
        assert_eq!(float_key(-0.0), float_key(0.0));
        assert_eq!(float_key(-f64::NAN), float_key(f64::NAN));
        assert_eq!(key_float(float_key(-1.5)), -1.5);
    }

    #[test]
    fn long_decimals_stay_on_their_side_of_a_threshold() {
        let at_least = |text: &str, threshold| decimal_key(text).unwrap() >= float_key(threshold);
        assert!(at_least("0.1000", 0.1));
        assert!(at_least("0.10000000000000000000001", 0.1));
        assert!(!at_least("0.09999999999999999999999", 0.1));
        assert!(!at_least("-0.10000000000000000000001", -0.1));
        assert!(!at_least(&format!("-0.{}1", "0".repeat(400)), 0.0));
        assert!(!at_least(&"9".repeat(400), f64::INFINITY));
        assert!(at_least("Infinity", f64::INFINITY) && at_least("NaN", f64::NAN));
    }

    #[test]
    fn decimals_round_down_to_integers() {
        let texts = ["0", "2.9", "-2.1", "-2.00", "-0.5", "99999999999999999999999", "NaN"];
        assert_eq!(texts.map(decimal_floor), [0, 2, -3, -2, -1, i64::MAX, i64::MAX]);
        assert_eq!(decimal_floor("-Infinity"), i64::MIN);
    }

    #[test]
    fn labels_are_independent_of_settings() {
        assert_eq!(Ordered::Real.label(float_key(0.7f32.into())), "0.7");
        assert_eq!(Ordered::Double.label(float_key(1e300)), "1e300");
        assert_eq!(Ordered::Double.label(float_key(f64::NAN)), "NaN");
        assert_eq!(Ordered::Date.label(59), "2000-02-29");
        assert_eq!(Ordered::Date.label(-730_120), "0001-12-31 BC");
        assert_eq!(Ordered::TimestampTz.label(-500_000), "1999-12-31 23:59:59.5+00");
        assert_eq!(Ordered::Interval.label(-MICROS_PER_DAY * 5 / 2), "-2 days -12:00:00");
    }
}
