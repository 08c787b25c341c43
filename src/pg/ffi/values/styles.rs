//! Fixed settings for the server's conversions between values and text.

use std::ffi::CStr;

use pgrx::pg_sys;

use crate::pg::ffi::compat::missing;
use crate::pg::ffi::spi;

/// The variables behind `DateStyle`, `IntervalStyle`, `TimeZone`, `extra_float_digits`,
/// `bytea_output`, `array_nulls` and `quote_all_identifiers`.
struct Styles {
    date: (i32, i32),
    interval: i32,
    zone: *mut pg_sys::pg_tz,
    float_digits: i32,
    bytea: i32,
    array_nulls: bool,
    quote_all: bool,
}

impl Styles {
    /// Exchanges these values with the session's.
    fn swap(&mut self) {
        // SAFETY: only the main thread uses these variables.
        unsafe {
            std::ptr::swap(&raw mut pg_sys::DateStyle, &mut self.date.0);
            std::ptr::swap(&raw mut pg_sys::DateOrder, &mut self.date.1);
            std::ptr::swap(&raw mut pg_sys::IntervalStyle, &mut self.interval);
            std::ptr::swap(&raw mut pg_sys::session_timezone, &mut self.zone);
            std::ptr::swap(&raw mut pg_sys::extra_float_digits, &mut self.float_digits);
            std::ptr::swap(&raw mut missing::bytea_output, &mut self.bytea);
            std::ptr::swap(&raw mut pg_sys::Array_nulls, &mut self.array_nulls);
            std::ptr::swap(&raw mut pg_sys::quote_all_identifiers, &mut self.quote_all);
        }
    }
}

impl Drop for Styles {
    fn drop(&mut self) {
        self.swap();
    }
}

/// Runs `convert` with ISO dates, UTC, shortest exact floats and the other defaults.
pub fn for_any_code<T>(convert: impl FnOnce() -> T) -> T {
    let styles = [
        (c"DateStyle", c"ISO, YMD"),
        (c"IntervalStyle", c"postgres"),
        (c"TimeZone", c"GMT"),
        (c"extra_float_digits", c"1"),
        (c"bytea_output", c"hex"),
        (c"array_nulls", c"on"),
        (c"quote_all_identifiers", c"off"),
    ];
    spi::with_settings(&styles, convert)
}

/// Runs `convert` with the server's usual meanings for names such as `EST`. Loading them is slow,
/// and so is done only in a session that has chosen others.
pub fn with_usual_zone_names<T>(convert: impl FnOnce() -> T) -> T {
    const USUAL: (&CStr, &CStr) = (c"timezone_abbreviations", c"Default");
    // SAFETY: the setting exists, and has a value once the backend has started.
    let is_usual =
        unsafe { CStr::from_ptr(pg_sys::GetConfigOption(USUAL.0.as_ptr(), false, false)) }
            == USUAL.1;
    match is_usual {
        true => for_server_code(convert),
        false => spi::with_settings(&[USUAL], || for_server_code(convert)),
    }
}

/// Like [`for_any_code`], for built-in functions, which never change a setting. It sets the
/// variables directly. Predicting from a `uuid` column takes at least 3 times as long otherwise.
pub fn for_server_code<T>(convert: impl FnOnce() -> T) -> T {
    const HEXADECIMAL: i32 = 1;
    thread_local! {
        // SAFETY: GMT needs no time zone file, and the server keeps it for good.
        static UTC: *mut pg_sys::pg_tz = unsafe { pg_sys::pg_tzset(c"GMT".as_ptr()) };
    }
    let mut styles = Styles {
        date: (pg_sys::USE_ISO_DATES as i32, pg_sys::DATEORDER_YMD as i32),
        interval: pg_sys::INTSTYLE_POSTGRES as i32,
        zone: UTC.with(|zone| *zone),
        float_digits: 1,
        bytea: HEXADECIMAL,
        array_nulls: true,
        quote_all: false,
    };
    styles.swap();
    convert()
}
