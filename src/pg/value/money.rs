//! `money`, which is a count of the currency's smallest units.

use pgrx::pg_sys;

use super::SqlType;
use crate::table::ordered::plain_decimal;
use crate::table::{decimal_key, float_key};

/// The amount, spelled as an equal `numeric` is.
pub fn label(units: i64, decimals: u8) -> String {
    let digits = format!("{:01$}", units.unsigned_abs(), usize::from(decimals) + 1);
    let (whole, fraction) = digits.split_at(digits.len() - usize::from(decimals));
    let amount = format!("{}{whole}.{fraction}0", if units < 0 { "-" } else { "" });
    plain_decimal(&amount).unwrap_or(&amount).to_owned()
}

/// The key of an equal `numeric`.
#[inline]
pub fn key(units: i64, decimals: u8) -> i64 {
    match units.unsigned_abs() < 10_u64.pow(f64::DIGITS) {
        true => float_key(units as f64 / 10_u64.pow(decimals.into()) as f64),
        false => decimal_key(&label(units, decimals)).unwrap_or_default(),
    }
}

/// The label of a decimal, or of an amount as the session prints it.
pub fn respell(text: &str, decimals: u8) -> Option<String> {
    let printed = || SqlType::of(pg_sys::MONEYOID).try_parse(text).ok();
    let plain = plain_decimal(text).map(str::to_owned);
    plain.or_else(|| Some(label(printed()?.word() as i64, decimals)))
}
