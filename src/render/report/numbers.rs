//! Numbers as people read them.

use maud::{Markup, PreEscaped, html};

use crate::model::Model;
use crate::objective::Link;
use crate::table::Ordered;

/// A range of this many standard errors on either side holds the truth 19 times in 20.
pub const ERRORS: f64 = 1.96;

/// A share as a percentage. Only exactly 1 and 0 are written as 100% and 0%.
pub fn percent(share: f64) -> String {
    match share {
        0.0 | 1.0 => format!("{}%", 100.0 * share),
        0.0..0.0005 => "<0.1%".into(),
        _ => format!("{:.1}%", (100.0 * share).clamp(0.1, 99.9)),
    }
}

pub fn grouped(number: u64) -> String {
    if number < 1000 {
        number.to_string()
    } else {
        format!("{},{:03}", grouped(number / 1000), number % 1000)
    }
}

pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// A number with its digits down to the first digit of `unit`.
pub fn to_unit(value: f64, unit: f64) -> String {
    let last = (libm::log10(unit) + 1e-9).floor();
    if value == 0.0 {
        return "0".into();
    } else if !(1e-5..1e13).contains(&value.abs()) || last < -12.0 {
        let decimals = (libm::log10(value.abs()).floor() - last).clamp(0.0, 15.0) as usize;
        return format!("{value:.decimals$e}");
    }
    let digits = format!("{:.*}", -last.min(0.0) as usize, value.abs());
    let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
    let sign = if value < 0.0 { "-" } else { "" };
    format!("{sign}{}{fraction}", grouped(whole.parse().unwrap_or_default()))
}

/// Three significant digits, or all before the point.
pub fn amount(value: f64) -> String {
    to_unit(value, value.abs() / 100.0)
}

/// The exponential of a score, to the unit that `unit` gives for it, even past the range of floats.
pub fn factor(score: f64, unit: impl FnOnce(f64) -> f64) -> String {
    let factor = libm::exp(score);
    match factor.is_normal() {
        true => to_unit(factor, unit(factor)),
        false => format!("1e{:.0}", (score / std::f64::consts::LN_10).clamp(-1e9, 1e9)),
    }
}

pub fn signed(value: f64) -> String {
    format!("{}{}", if value > 0.0 { "+" } else { "" }, amount(value))
}

/// A threshold's label, with its thousands grouped if it is a number too long to be a year.
pub fn bound(label: &str) -> String {
    let (sign, digits) = label.split_at(usize::from(label.starts_with('-')));
    let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
    match whole.parse() {
        Ok(whole @ 10_000..) => format!("{sign}{}{fraction}", grouped(whole)),
        _ => label.into(),
    }
}

/// Microseconds since 2000, as a time in UTC to the second.
pub fn moment(micros: i64) -> String {
    Ordered::Timestamp.label(micros - micros % 1_000_000)
}

/// How a change of a model's score is said.
#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    /// A factor on the odds, or on a quantity whose logarithm the score is.
    Factor,
    Amount,
}

impl Change {
    pub fn of(model: &Model) -> Self {
        match model.quantity.map(|quantity| quantity.objective.link()) {
            None | Some(Link::Log) => Self::Factor,
            Some(Link::Identity) => Self::Amount,
        }
    }

    pub fn say(self, score: f64) -> Markup {
        match self {
            Self::Amount => html! { (signed(score)) },
            Self::Factor => {
                let unit = |it: f64| if it < 0.1 { it / 10.0 } else { (it / 100.0).max(0.01) };
                html! { (PreEscaped("&times;")) (factor(score, unit)) }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_keep_the_digits_that_matter() {
        let amounts = [0.0, 0.012345, -1.0, 99.96, 1234567.8, 1.5e-9, -2e100].map(amount);
        assert_eq!(amounts, ["0", "0.0123", "-1.00", "100.0", "1,234,568", "1.50e-9", "-2.00e100"]);
        assert_eq!(to_unit(1.8e9 + 0.5, 0.5), "1,800,000,000.5");
        assert_eq!(
            ["-12345.678", "2024", "12345-01-01"].map(bound),
            ["-12,345.678", "2024", "12345-01-01"]
        );
        assert_eq!([1e-9, 0.5, 0.99999].map(percent), ["<0.1%", "50.0%", "99.9%"]);
    }
}
