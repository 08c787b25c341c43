//! Thresholds as a person would pick them.

use crate::table::ordered::{MICROS_PER_DAY, civil_date};
use crate::table::{Ordered, float_key, key_float};

impl Ordered {
    /// A round key `t` with `low < t <= high`, given `low < high`.
    ///
    /// It lies in the middle half of the gap, so that values just beyond either end stay with
    /// their neighbours. Where the ends are adjacent round values, such as 29 and 30, it is `high`.
    pub fn round_cut(self, low: i64, high: i64) -> i64 {
        const CLOCK: [i64; 6] = [MICROS_PER_DAY, 3_600_000_000, 60_000_000, 1_000_000, 1000, 1];
        let gap = high.abs_diff(low);
        if gap <= 1 {
            return high;
        }
        // The steps start one power of ten above the gap's width. A still rounder number in the gap
        // is also the only multiple of that step there.
        let decimal = (0..19.min(gap.ilog10() + 2)).rev().map(|power| 10i64.pow(power));
        let cut = match self {
            Self::Real | Self::Double | Self::Numeric => self.round_float(low, high),
            Self::Integer => round_to_steps(low, high, decimal),
            Self::Time | Self::Interval => round_to_steps(low, high, CLOCK),
            Self::Date if low == i64::from(i32::MIN) || high == i64::from(i32::MAX) => None,
            Self::Date => month_start(low, high, 1).or_else(|| round_to_steps(low, high, [1])),
            Self::Timestamp | Self::TimestampTz if low == i64::MIN || high == i64::MAX => None,
            Self::Timestamp | Self::TimestampTz => {
                month_start(low, high, MICROS_PER_DAY).or_else(|| round_to_steps(low, high, CLOCK))
            }
        };
        cut.filter(|&cut| low < cut && cut <= high).unwrap_or(high)
    }

    /// Like [`Self::round_cut`] for numbers, but a rounder one anywhere in the gap comes first.
    pub fn roundest(self, low: i64, high: i64) -> i64 {
        // A gap holds at most one multiple of a step that is at least as wide as the gap.
        let multiple = if self == Self::Integer {
            let mut steps = (0..19).map(|power| 10i64.pow(power));
            let step = steps.find(|&step| step as u64 >= high.abs_diff(low));
            step.and_then(|step| high.div_euclid(step).checked_mul(step))
        } else {
            let (gap, high) = (key_float(high) - key_float(low), key_float(high));
            let power = libm::log10(gap).ceil();
            let spelled = format!("{}e{power}", (high / libm::pow(10.0, power) + 1e-9).floor());
            let narrow = |it: f64| if self == Self::Real { f64::from(it as f32) } else { it };
            spelled.parse().ok().map(narrow).map(float_key)
        };
        let multiple = multiple.filter(|&cut| low < cut && cut <= high);
        multiple.unwrap_or_else(|| self.round_cut(low, high))
    }

    /// The significant digits of a number beyond its first. A final 5 counts half.
    pub fn digits(self, key: i64) -> f64 {
        let label = if self.is_number() { self.label(key) } else { String::new() };
        let mantissa = label.chars().take_while(|&it| it != 'e');
        let digits = String::from_iter(mantissa.filter(char::is_ascii_digit));
        let digits = digits.trim_matches('0');
        (digits.len() as f64 - if digits.ends_with('5') { 1.5 } else { 1.0 }).max(0.0)
    }

    fn round_float(self, low: i64, high: i64) -> Option<i64> {
        let (low, high) = (key_float(low), key_float(high));
        let (gap, middle) = (high - low, low / 2.0 + high / 2.0);
        if !gap.is_normal() {
            return None;
        }
        let coarsest = libm::log10(gap).floor() as i32 + 1;
        // Powers of ten up to 10²² are exact, so these multiples have short spellings.
        (coarsest - 2..=coarsest).rev().filter(|power| power.abs() <= 22).find_map(|power| {
            let ten = (0..power.abs()).fold(1.0, |product, _| product * 10.0);
            let multiple = |count: f64| {
                let value = if power < 0 { count / ten } else { count * ten };
                if self == Self::Real { f64::from(value as f32) } else { value }
            };
            let steps = middle / multiple(1.0);
            let nearest = multiple(steps.round());
            if multiple(steps.floor()) == low && multiple(steps.ceil()) == high {
                Some(float_key(high))
            } else {
                ((nearest - middle).abs() <= gap / 4.0).then(|| float_key(nearest))
            }
        })
    }
}

fn in_middle_half(low: i128, high: i128, cut: i128) -> bool {
    (2 * cut - low - high).abs() * 2 <= high - low
}

fn round_to_steps(low: i64, high: i64, steps: impl IntoIterator<Item = i64>) -> Option<i64> {
    let (low, high) = (i128::from(low), i128::from(high));
    let cut = steps.into_iter().map(i128::from).find_map(|step| {
        let nearest = (low + high + step).div_euclid(2 * step) * step;
        // Integers that happen to be 0 and 1000 are not adjacent, but midnights a day apart are.
        let adjacent = high - low == step && high % step == 0 && (step == 1 || step % 3 == 0);
        (adjacent || in_middle_half(low, high, nearest)).then_some(nearest)
    });
    cut?.try_into().ok()
}

/// The first of the month in the middle of the gap, for keys that count `per_day` to a day.
fn month_start(low: i64, high: i64, per_day: i64) -> Option<i64> {
    let days = low.midpoint(high).div_euclid(per_day);
    let cut = (days - civil_date(days).2 + 1).checked_mul(per_day)?;
    in_middle_half(low.into(), high.into(), cut.into()).then_some(cut)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn float_cut(kind: Ordered, low: f64, high: f64) -> String {
        kind.label(kind.round_cut(float_key(low), float_key(high)))
    }

    #[test]
    fn cuts_are_round_and_central() {
        let integer_cut = |low, high| Ordered::Integer.round_cut(low, high);
        assert_eq!(integer_cut(29, 30), 30);
        assert_eq!(integer_cut(0, 1000), 500);
        assert_eq!(integer_cut(6849, 7298), 7000);
        assert_eq!(integer_cut(i64::MIN, i64::MAX), 0);
        assert_eq!(float_cut(Ordered::Double, 1.9, 3.0), "2.5");
        assert_eq!(float_cut(Ordered::Double, 5.4, 5.5), "5.5");
        assert_eq!(float_cut(Ordered::Double, 0.29871, 0.30113), "0.3");
        assert_eq!(float_cut(Ordered::Real, 0.6f32.into(), 0.7f32.into()), "0.7");
        assert_eq!(Ordered::Date.label(Ordered::Date.round_cut(20, 50)), "2000-02-01");
    }

    #[test]
    fn special_values_give_the_upper_end() {
        assert_eq!(float_cut(Ordered::Double, 1.0, f64::INFINITY), "Infinity");
        assert_eq!(float_cut(Ordered::Double, f64::INFINITY, f64::NAN), "NaN");
        assert_eq!(float_cut(Ordered::Double, f64::NEG_INFINITY, 3.0), "3");
        assert_eq!(float_cut(Ordered::Double, 1.0, 1f64.next_up()), "1.0000000000000002");
        assert_eq!(Ordered::Timestamp.round_cut(5, i64::MAX), i64::MAX);
    }
}
